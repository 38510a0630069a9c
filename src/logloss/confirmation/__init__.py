"""The rows of a table must confirm what was guessed about its columns. A flag, or a name that says so, decides."""

from logloss.confirmation.guesses import guess_checks
from logloss.confirmation.summary_rows import summary_row_checks
from logloss.confirmation.witnesses import witness_checks
from logloss.scoring.driver import Check
from logloss.sources.tables.request import Request
from logloss.sources.tables.source import TableSource


def checks_for(source: TableSource, request: Request, models_named: bool) -> list[Check]:
    """Those whose advice is most to the point come first. Without a truth, nothing was guessed."""
    if not source.layout.truth.names:
        return []
    return [
        *summary_row_checks(source, request),
        *witness_checks(source),
        *guess_checks(source, request, models_named),
    ]
