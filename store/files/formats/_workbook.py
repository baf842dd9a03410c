"""The sheets of an .xlsx file. openpyxl reads the cells, and `_cell_formats` shows them."""

import io
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import openpyxl

from store.files.formats._cell_formats import UnknownFormat, as_shown
from store.files.formats._document import invalid

_MAX_UNPACKED = 100_000_000  # bytes
_MAX_CELLS = 2_000_000  # of a sheet, from its first cell to its last
_SAVE_AS_CSV = 'Or save the sheet as "CSV UTF-8".'


@dataclass(frozen=True)
class Worksheet:
    """openpyxl gives either the results of formulas or their text, so the file is read twice."""

    source: str
    results: Any
    formulas: Any

    def typed_lines(self) -> Iterator[tuple[int, list[str]]]:
        """Only the cells that are text, which is enough to find a header."""
        for number, row in enumerate(self.results.iter_rows(values_only=True), 1):
            yield number, [value for value in row if isinstance(value, str)]

    def shown_lines(self, first: int) -> Iterator[tuple[int, list[str]]]:
        self._assert_no_merged_rows(first)
        self._assert_no_hidden_column(first)
        for number, row in enumerate(self.results.iter_rows(min_row=first), first):
            cells = [unicodedata.normalize("NFC", self._shown(cell)) for cell in row]
            if any(cells) and self.results.row_dimensions[number].hidden:
                advice = "Show it, or remove it if it is not to run."
                raise invalid(self.source, f"row {number} is hidden or filtered out. {advice}")
            yield number, cells

    def _assert_no_hidden_column(self, header: int) -> None:
        """A person may hide a column to leave it out, or only to get it off the screen."""
        hidden = [each for each in self.results.column_dimensions.values() if each.hidden]
        for cell in self.results[header]:
            if cell.value and any(each.min <= cell.column <= each.max for each in hidden):
                advice = "Show it, or remove it if its values are not to be used."
                raise invalid(self.source, f"the column {cell.column_letter} is hidden. {advice}")

    def _assert_no_merged_rows(self, header: int) -> None:
        """A merged cell is shown in each of its rows, but only the first row holds the value."""
        for area in self.results.merged_cells.ranges:
            is_filled = self.results.cell(area.min_row, area.min_col).value is not None
            if is_filled and header < area.min_row < area.max_row:
                advice = "Unmerge them, and give each row its own value."
                raise invalid(self.source, f"the cells {area.coord} are merged. {advice}")

    def _shown(self, cell: Any) -> str:
        place = f"the cell {cell.coordinate}"
        if cell.data_type == "e":
            raise invalid(self.source, f"{place} shows the error {cell.value}")
        is_a_formula = self.formulas[cell.coordinate].data_type == "f"
        if is_a_formula and cell.value is None and cell.data_type == "n":
            advice = "Open the file in a spreadsheet, and save it."
            raise invalid(self.source, f"{place} has a formula, and no saved result. {advice}")
        try:
            return as_shown(cell.value, cell.number_format)
        except UnknownFormat as error:
            raise invalid(self.source, f"{place} {error} {_SAVE_AS_CSV}") from None


def open_sheets(content: bytes, source: str) -> dict[str, Worksheet]:
    """The visible sheets, by name."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_too_large = sum(each.file_size for each in archive.infolist()) > _MAX_UNPACKED
        books = [] if is_too_large else [_load(content, data_only=each) for each in (True, False)]
    except Exception:  # openpyxl has no error class of its own for a damaged file
        raise invalid(source, 'is not an .xlsx file. Save it as that, or as "CSV UTF-8".') from None
    if is_too_large:
        raise invalid(source, f"unpacks to more than the limit of {_MAX_UNPACKED:,} bytes")

    sheets = {}
    for results, formulas in zip(*(each.worksheets for each in books), strict=True):
        if results.max_row * results.max_column > _MAX_CELLS:
            cause = f"the sheet '{results.title}' spans more than {_MAX_CELLS:,} cells."
            raise invalid(source, f"{cause} Delete its empty rows and columns. {_SAVE_AS_CSV}")
        if results.sheet_state == "visible":
            sheets[results.title] = Worksheet(source, results, formulas)
    if not sheets:
        raise invalid(source, "has no sheet of cells")
    return sheets


def _load(content: bytes, *, data_only: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of features that do not change a cell's text
        return openpyxl.load_workbook(io.BytesIO(content), data_only=data_only, keep_links=False)
