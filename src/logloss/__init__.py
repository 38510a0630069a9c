"""Exact log loss at memory speed: score arrays and files, explain differences, compare models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logloss.analysis.calibration import Calibration as Calibration
    from logloss.analysis.comparison import Comparison as Comparison
    from logloss.analysis.explanation import Explanation as Explanation
    from logloss.api.analyses import calibration as calibration
    from logloss.api.analyses import compare as compare
    from logloss.api.analyses import explain as explain
    from logloss.api.metrics import log_loss as log_loss
    from logloss.api.metrics import row_losses as row_losses
    from logloss.api.scoring import scorer as scorer
    from logloss.api.streaming import Tally as Tally
    from logloss.api.streaming import d2_log_loss_score as d2_log_loss_score
    from logloss.api.streaming import evaluate as evaluate
    from logloss.api.tables import evaluate_table as evaluate_table
    from logloss.errors import InputError as InputError
    from logloss.options import Options as Options
    from logloss.summary.records import Summary as Summary

# Names load on first use, so that `logloss --help` needs no Numba and a call on arrays needs no DuckDB.
_MODULE_OF = {
    "explain": "api.analyses",
    "compare": "api.analyses",
    "calibration": "api.analyses",
    "Explanation": "analysis.explanation",
    "Comparison": "analysis.comparison",
    "Calibration": "analysis.calibration",
    "InputError": "errors",
    "Options": "options",
    "Summary": "summary.records",
    "Tally": "api.streaming",
    "d2_log_loss_score": "api.streaming",
    "evaluate": "api.streaming",
    "evaluate_table": "api.tables",
    "log_loss": "api.metrics",
    "row_losses": "api.metrics",
    "scorer": "api.scoring",
}
__all__ = list(_MODULE_OF)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'logloss' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"logloss.{_MODULE_OF[name]}"), name)
        return globals()[name]
