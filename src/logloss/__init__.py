"""Exact log loss at memory speed: score arrays and files, explain differences, compare models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logloss.api.arrays import calibration as calibration
    from logloss.api.arrays import compare as compare
    from logloss.api.arrays import evaluate as evaluate
    from logloss.api.arrays import explain as explain
    from logloss.api.metrics import d2_log_loss_score as d2_log_loss_score
    from logloss.api.metrics import log_loss as log_loss
    from logloss.api.metrics import row_losses as row_losses
    from logloss.api.report import write_report as write_report
    from logloss.api.scorer import scorer as scorer
    from logloss.api.tables import calibration_table as calibration_table
    from logloss.api.tables import compare_table as compare_table
    from logloss.api.tables import evaluate_table as evaluate_table
    from logloss.api.tables import explain_table as explain_table
    from logloss.api.tally import Tally as Tally
    from logloss.api.torchmetrics import LogLossMetric as LogLossMetric
    from logloss.core.errors import InputError as InputError
    from logloss.core.options import Options as Options
    from logloss.explanation.explanation import Explanation as Explanation
    from logloss.render.plots import plot_by_class as plot_by_class
    from logloss.render.plots import plot_by_group as plot_by_group
    from logloss.render.plots import plot_loss as plot_loss
    from logloss.render.plots import plot_reliability as plot_reliability
    from logloss.stats.calibration import Calibration as Calibration
    from logloss.stats.comparison import Comparison as Comparison
    from logloss.stats.summary import Summary as Summary

# Names load on first use, so that `logloss --help` needs no Numba and a call on arrays needs no DuckDB.
_MODULE_OF = {
    "Calibration": "stats.calibration",
    "Comparison": "stats.comparison",
    "Explanation": "explanation.explanation",
    "InputError": "core.errors",
    "Options": "core.options",
    "Summary": "stats.summary",
    "Tally": "api.tally",
    "calibration": "api.arrays",
    "calibration_table": "api.tables",
    "compare": "api.arrays",
    "compare_table": "api.tables",
    "d2_log_loss_score": "api.metrics",
    "evaluate": "api.arrays",
    "evaluate_table": "api.tables",
    "explain": "api.arrays",
    "explain_table": "api.tables",
    "log_loss": "api.metrics",
    "plot_by_class": "render.plots",
    "plot_by_group": "render.plots",
    "plot_loss": "render.plots",
    "plot_reliability": "render.plots",
    "row_losses": "api.metrics",
    "scorer": "api.scorer",
    "write_report": "api.report",
}
__all__ = list(_MODULE_OF)
_MODULE_OF["LogLossMetric"] = "api.torchmetrics"  # It needs torchmetrics, which `import *` must not.


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'logloss' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"logloss.{_MODULE_OF[name]}"), name)
        return globals()[name]
