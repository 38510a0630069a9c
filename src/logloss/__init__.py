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
    from logloss.api.table_analyses import calibration_table as calibration_table
    from logloss.api.table_analyses import compare_table as compare_table
    from logloss.api.table_analyses import explain_table as explain_table
    from logloss.api.tables import evaluate_table as evaluate_table
    from logloss.core.errors import InputError as InputError
    from logloss.core.options import Options as Options
    from logloss.report.page import write_report as write_report
    from logloss.report.plots import plot_by_class as plot_by_class
    from logloss.report.plots import plot_by_group as plot_by_group
    from logloss.report.plots import plot_loss as plot_loss
    from logloss.report.plots import plot_reliability as plot_reliability
    from logloss.summary.records import Summary as Summary

# Names load on first use, so that `logloss --help` needs no Numba and a call on arrays needs no DuckDB.
_MODULE_OF = {
    "Calibration": "analysis.calibration",
    "Comparison": "analysis.comparison",
    "Explanation": "analysis.explanation",
    "InputError": "core.errors",
    "Options": "core.options",
    "Summary": "summary.records",
    "Tally": "api.streaming",
    "calibration": "api.analyses",
    "calibration_table": "api.table_analyses",
    "compare": "api.analyses",
    "compare_table": "api.table_analyses",
    "d2_log_loss_score": "api.streaming",
    "evaluate": "api.streaming",
    "evaluate_table": "api.tables",
    "explain": "api.analyses",
    "explain_table": "api.table_analyses",
    "log_loss": "api.metrics",
    "plot_by_class": "report.plots",
    "plot_by_group": "report.plots",
    "plot_loss": "report.plots",
    "plot_reliability": "report.plots",
    "row_losses": "api.metrics",
    "scorer": "api.scoring",
    "write_report": "report.page",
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
