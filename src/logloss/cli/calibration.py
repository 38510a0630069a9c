"""`logloss calibration`."""

from typing import Any

from logloss.cli.flags import Files, Json, with_shared_flags
from logloss.cli.output import print_result
from logloss.cli.progress import progress_bar


@with_shared_flags
def calibration(files: Files, *, json: Json = False, **keywords: Any) -> None:
    """Say whether probabilities can be taken at face value.

    If not, it says how they are off and what that costs.

    \b
    Examples:
      logloss calibration predictions.csv --cluster user_id
      logloss calibration ads.parquet --truth clicks --trials impressions --proba p_click
    """
    from logloss.api.tables import calibration_table

    with progress_bar() as progress:
        result = calibration_table(files, progress=progress, **keywords)
    print_result(result, as_json=json)
