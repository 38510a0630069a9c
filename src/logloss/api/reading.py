"""From the keywords of the table functions to a survey of their sources."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from logloss.errors import InputError
from logloss.options import Options, check_options
from logloss.tables.request import Columns, Request
from logloss.tables.scan import open_scan

if TYPE_CHECKING:
    from logloss.api.survey import Survey


class TableOptions(Request, Options, total=False):
    """The keywords of `evaluate_table`."""

    truth_file: Any
    progress: Callable[[int, float], None] | None


def split(keywords: TableOptions) -> tuple[Request, Options]:
    """What is said of the table, and what of the scoring."""
    given = {name: value for name, value in keywords.items() if name not in ("truth_file", "progress")}
    request = {name: given.pop(name) for name in Request.__optional_keys__ & given.keys()}
    check_options(given)
    if given.get("sample_weight") is not None:
        raise InputError("A table's weights are one of its columns.", "Name it with weight=.")
    return cast(Request, request), cast(Options, given)


@contextlib.contextmanager
def open_survey(
    sources: Sequence[Any], keywords: TableOptions, models: Sequence[Columns] | None = ()
) -> Iterator["Survey"]:
    """With `models` None, a single source has a model for each set of columns that could be one."""
    request, options = split(keywords)
    if not sources:
        raise TypeError("Give at least one source.")
    if models and request.get("proba"):
        raise InputError("The probabilities are named twice.", "Pass only one of models= and proba=.")
    models = [models] if isinstance(models, str) else models
    with open_scan(sources, request, options, truth_file=keywords.get("truth_file"), models=models) as scan:
        # Imported only now, so that Numba, and SciPy for the interval, load while the file is being read.
        import scipy.special  # noqa: F401

        from logloss.api.survey import Survey

        yield Survey(scan, keywords.get("progress"))
