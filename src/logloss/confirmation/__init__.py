"""The rows of a table must confirm what was guessed about its columns. A flag, or a name that says so, decides."""

from logloss.confirmation.guesses import guess_check
from logloss.confirmation.other_labels import other_label_checks
from logloss.confirmation.summary_rows import summary_row_checks
from logloss.scoring.driver import Check
from logloss.sources.tables.request import Request
from logloss.sources.tables.source import TableSource


def checks_for(source: TableSource, request: Request, models_named: bool) -> list[Check]:
    """The checks for a source, with those first whose advice is most to the point."""
    return [
        *summary_row_checks(source, request),
        *other_label_checks(source),
        guess_check(source, request, models_named),
    ]
