"""The list of changes as a CSV file that Excel opens as it is."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator

from store.front.wording import CHANGE_COLUMNS
from store.program import inert, printable
from store.repository import Paging, Repository, Wanted, list_changes

_AT_ONCE = 500
_MAX_CELL = 32_000  # characters; Excel breaks a row at a longer cell than 32,767


def changes_as_csv(repository: Repository, wanted: Wanted) -> Iterator[bytes]:
    """Return the file in chunks. The first page is read now, so a wrong filter raises here."""
    page = repository.read(list_changes, wanted, Paging(_AT_ONCE, after=-1))

    def chunks() -> Iterator[bytes]:
        nonlocal page
        yield codecs.BOM_UTF8 + _encoded([CHANGE_COLUMNS])  # by that mark, Excel knows UTF-8
        while page:
            yield _encoded((str(cell(each)) for cell in CHANGE_COLUMNS.values()) for each in page)
            page = repository.read(list_changes, wanted, Paging(_AT_ONCE, after=page[-1].id))

    return chunks()


def _encoded(rows: Iterable[Iterable[str]]) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerows(map(_cell, row) for row in rows)
    return file.getvalue().encode()


def _cell(text: str) -> str:
    if len(text) > _MAX_CELL:
        text = text[:_MAX_CELL] + "… (too long for a cell: `store changes --json` has it all)"
    return inert(printable(text))
