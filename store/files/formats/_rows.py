"""A CSV file as spreadsheets save it. Every cell is the text that it shows."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from store.files.formats._document import encoding_of, invalid, read_bytes
from store.program import MAX_BYTES, did_you_mean

MAX_ROWS = 100_000
_TOTALS = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|합계|合計):?", re.IGNORECASE)


class Sheet(NamedTuple):
    """`rows` is by the numbers that a spreadsheet gives them."""

    rows: dict[int, dict[str, str]]
    separator: str


def read_rows(path: Path, names: Collection[str]) -> Sheet:
    """The header must be among `names`."""
    text = _text_of(path)
    # A parameter's name has no separator in it, so the header shows which one the file uses.
    first = text.lstrip().partition("\n")[0]
    separator = next((each for each in "\t;,|" if each in first), ",")
    lines = _lines(text, separator, is_spaced=f"{separator} " in first, source=str(path))

    source, rows = str(path), dict[int, dict[str, str]]()
    filled = ((n, cells) for n, cells in lines if any(map(str.strip, cells)))
    header = [_name(cell, names, source) for cell in next(filled, (0, []))[1]]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise invalid(source, f"the column '{repeated[0]}' is there twice")
    width = len(header) - next((n for n, name in enumerate(reversed(header)) if name), 0)
    for number, cells in filled:
        if len(cells) < width:
            raise invalid(source, f"row {number} has {len(cells)} cells, and the header {width}")
        if any(
            cell.strip() and not name for name, cell in zip_longest(header, cells, fillvalue="")
        ):
            advice = "Name its column, or put a text that has the separator in quotes."
            raise invalid(source, f"row {number} has a cell under no header. {advice}")
        rows[number] = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        if len(rows) > MAX_ROWS:
            raise invalid(source, f"has more than the limit of {MAX_ROWS:,} rows")
    if not rows:
        raise invalid(
            source, "has no rows. Its first line names the parameters, and each other is a run."
        )
    number, last = next(reversed(rows.items()))
    label = next((cell.strip() for cell in last.values() if cell.strip()), "")
    if len(rows) > 1 and _TOTALS.fullmatch(label):
        cause = f"row {number} seems to hold totals. Remove it, or if it is a run, move it up."
        raise invalid(source, cause)
    return Sheet(rows, separator)


def _text_of(path: Path) -> str:
    content = read_bytes(path)
    try:
        text = unicodedata.normalize("NFC", content.decode(encoding_of(content)))
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise invalid(str(path), 'is not UTF-8 text. Save it as "CSV UTF-8".') from None
    return re.sub(r"\r\n?", "\n", re.sub(r'^"?sep=."?\s*?[\r\n]+', "", text))


def _lines(
    text: str, separator: str, *, is_spaced: bool, source: str
) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)
    file = io.StringIO(text)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        yield from enumerate(reader, 1)
    except csv.Error as error:
        raise invalid(
            source, f"this is not CSV: {error}. Check its quotes.", reader.line_num
        ) from None


def _name(cell: str, names: Collection[str], source: str) -> str:
    name = cell.strip()
    alike = [each for each in names if each.casefold() == name.casefold()]
    if not name or name in names:
        return name
    if len(alike) != 1:
        hint = did_you_mean(name, names) or f" Parameters: {', '.join(names) or 'none'}."
        raise invalid(source, f"the column '{name[:80]}' is no parameter of the program.{hint}")
    return alike[0]
