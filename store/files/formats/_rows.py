"""A file of rows: CSV, or an Excel workbook. Every cell is the text that a spreadsheet shows."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from store.files.formats._document import encoding_of, invalid, read_bytes
from store.files.formats._totals import find_a_subtotal, why_it_holds_totals, why_it_holds_units
from store.program import MAX_BYTES, ProgramError, did_you_mean

MAX_ROWS = 100_000
_MAX_TITLE_ROWS = 20  # above the header, not counting empty ones
_SEPARATORS = ",\t;|"

Line = tuple[int, list[str]]  # its number in a spreadsheet, and its cells


class Sheet(NamedTuple):
    """`rows` is keyed by row number, as a spreadsheet shows it."""

    rows: dict[int, dict[str, str]]
    separator: str


def read_rows(path: Path, names: Collection[str]) -> Sheet:
    """The header is the first row that has one of `names`, and may have no other text."""
    source, content = str(path), read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        return Sheet(_rows(_lines_of_a_workbook(content, names, source), names, source), ",")

    text = _text_of(content, source)
    separator = max(_SEPARATORS, key=lambda each: _width_of_header(text, each, names))
    if not _width_of_header(text, separator, names):  # so that the error quotes a single column
        separator = max(_SEPARATORS, key=text.lstrip().partition("\n")[0].count)

    header = _header_in(_lines(text, separator, source), names)
    header_at, cells = header or (0, [])
    is_spaced = any(cell.startswith(" ") for cell in cells[1:])
    lines = _lines(text, separator, source, is_spaced=is_spaced)
    return Sheet(_rows(lines, names, source, header_at), separator)


def _lines_of_a_workbook(content: bytes, names: Collection[str], source: str) -> Iterable[Line]:
    from store.files.formats._workbook import open_sheets

    sheets = open_sheets(content, source)
    headers = {name: _header_in(each.typed_lines(), names) for name, each in sheets.items()}
    fitting = [name for name, header in headers.items() if header]
    if len(fitting) > 1:
        cause = f"the sheets '{fitting[0]}' and '{fitting[1]}' both have rows. Hide or remove one."
        raise invalid(source, cause)
    name = fitting[0] if fitting else next(iter(sheets))
    return sheets[name].shown_lines(first=(headers[name] or (1,))[0])


def _rows(
    lines: Iterable[Line], names: Collection[str], source: str, header_at: int = 0
) -> dict[int, dict[str, str]]:
    filled = ((number, cells) for number, cells in _filled(lines) if number >= header_at)
    header = [_name(cell, names, source) for cell in next(filled, (0, []))[1]]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise invalid(source, f"the column '{repeated[0]}' is there twice")
    width = max((place for place, name in enumerate(header, 1) if name), default=0)

    rows = {}
    for number, cells in filled:
        if len(cells) < width:
            raise invalid(source, f"row {number} has {len(cells)} cells, and the header {width}")
        pairs = list(zip_longest(header, cells, fillvalue=""))
        if any(cell.strip() and not name for name, cell in pairs):
            advice = "Name its column, or put a text that has the separator in quotes."
            raise invalid(source, f"row {number} has a cell under no header. {advice}")
        if all(cell.strip().casefold() == name.casefold() for name, cell in pairs):
            raise invalid(source, f"row {number} repeats the header. Remove one of the two.")
        rows[number] = {name: cell for name, cell in pairs if name}
        if len(rows) > MAX_ROWS:
            raise invalid(source, f"has more than the limit of {MAX_ROWS:,} rows")

    if not rows:
        raise invalid(source, "has no rows. A header names the parameters, and each row is a run.")
    if reason := why_it_holds_totals(list(rows.values())):
        advice = "Remove it, or if it is a run, move it up."
        raise invalid(source, f"row {max(rows)} seems to hold totals: {reason}. {advice}")
    if reason := why_it_holds_units(list(rows.values())):
        advice = "Remove it, or if it is a run, move it down."
        raise invalid(source, f"row {min(rows)} seems to hold units: {reason}. {advice}")
    if subtotal := find_a_subtotal(list(rows.values())):
        place, reason = subtotal
        number = list(rows)[place]
        advice = "Remove every subtotal. If it is a run, move it or reword it."
        raise invalid(source, f"row {number} seems to hold a subtotal: {reason}. {advice}")
    return rows


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return ((number, cells) for number, cells in lines if any(map(str.strip, cells)))


def _header_in(lines: Iterable[Line], names: Collection[str]) -> Line | None:
    top = islice(_filled(lines), _MAX_TITLE_ROWS + 1)
    return next((line for line in top if _count_of_names(line[1], names)), None)


def _width_of_header(text: str, separator: str, names: Collection[str]) -> int:
    """How many parameters the header names, if this is the separator."""
    with suppress(ProgramError):
        if header := _header_in(_lines(text, separator, "", is_spaced=True), names):
            return _count_of_names(header[1], names)
    return 0


def _count_of_names(cells: list[str], names: Collection[str]) -> int:
    return len({cell.strip().casefold() for cell in cells} & {name.casefold() for name in names})


def _text_of(content: bytes, source: str) -> str:
    try:
        text = unicodedata.normalize("NFC", content.decode(encoding_of(content)))
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise invalid(source, 'is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from None
    return re.sub(r"\r\n?", "\n", re.sub(r'^"?sep=."?\s*?[\r\n]+', "", text))


def _lines(text: str, separator: str, source: str, *, is_spaced: bool = False) -> Iterator[Line]:
    csv.field_size_limit(MAX_BYTES)
    file = io.StringIO(text)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        yield from enumerate(reader, 1)
    except csv.Error as error:
        cause = f"this is not CSV: {error}. Check its quotes."
        raise invalid(source, cause, reader.line_num) from None


def _name(cell: str, names: Collection[str], source: str) -> str:
    name = cell.strip()
    alike = [each for each in names if each.casefold() == name.casefold()]
    if not name or name in names:
        return name
    if len(alike) != 1:
        hint = did_you_mean(name, names) or f" Parameters: {', '.join(names) or 'none'}."
        raise invalid(source, f"the column '{name[:80]}' is no parameter of the program.{hint}")
    return alike[0]
