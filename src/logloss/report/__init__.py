"""Plots and the HTML report. They only show what the layers below have worked out."""

import importlib.util

for _module in ("jinja2", "matplotlib"):
    if importlib.util.find_spec(_module) is None:
        raise ModuleNotFoundError(
            f"Plots and reports need {_module}. Install it with: pip install jinja2 matplotlib", name=_module
        )
