"""Excel workbooks. A sheet becomes a scratch CSV file, so that titles and blank rows are handled once."""

import csv
import itertools
import zipfile
from typing import Any

from logloss.core.errors import Fix, InputError
from logloss.core.extras import require
from logloss.sources.files.database import Database, reason
from logloss.sources.files.delimited import DelimitedFile
from logloss.sources.files.dialect import Dialect
from logloss.sources.files.file import File

LARGEST_WORKBOOK = 500_000_000  # bytes, unpacked; a sheet is held in memory while it is converted


class Sheet(DelimitedFile):
    def __init__(self, file: File, database: Database, wanted: str | None) -> None:
        name, rows = _read_sheet(file, wanted)
        path = database.scratch_file()
        with path.open("w", encoding="utf-8", newline="") as copy:
            writer = csv.writer(copy, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerows(map(_text, row) for row in rows)
        self.line_word = f"sheet {name}, row"
        super().__init__(File(file.name, path), database.threads, Dialect("\t"), ".")


def _read_sheet(file: File, wanted: str | None) -> tuple[str, list[list[Any]]]:
    require("xlsx")
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                    problem = f"The workbook unpacks to more than the limit of {LARGEST_WORKBOOK // 10**6} MB."
                    raise InputError(problem, "Save the sheet as CSV.", place=file.name)
        with (
            file.path.open("rb") as stream,
            CalamineWorkbook.from_filelike(stream) as workbook,
        ):
            shown = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            named = [name for name in workbook.sheet_names if name.casefold() == (wanted or "").casefold()]
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in named or shown]
    except (CalamineError, zipfile.BadZipFile) as error:
        problem = f"Cannot be read as a workbook: {reason(error)}."
        raise InputError(problem, "Save a workbook as xlsx, or unpack an archive.", place=file.name) from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        problem = f"The workbook has {len(tables)} sheets with a table: {', '.join(sheet.name for sheet in tables)}."
        problem = f"No sheet is called {wanted!r}. {problem}" if wanted else problem
        raise InputError(problem, Fix("Name one with {sheet=}."), place=file.name)
    rows: list[list[Any]] = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
    merges = tables[0].merged_cell_ranges
    filled = [any(cell != "" for cell in row) for row in rows] if merges else []
    for (top, left), (bottom, right) in merges:
        if left == right and top < len(rows) and left < len(rows[top]):  # A merge across columns is a title.
            for row in itertools.compress(rows[top + 1 : bottom + 1], filled[top + 1 : bottom + 1]):
                row[left] = rows[top][left]
    return tables[0].name, rows


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # Excel has no integers.
        return str(int(value))
    text = str(getattr(value, "value", value))  # An error such as #REF! has its text there.
    return " ".join(text.splitlines())  # One line for each row keeps the sheet's row numbers.
