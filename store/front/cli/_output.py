"""Printing to the terminal.

Text from programs and sites is escaped, so that it cannot act as markup, a terminal command or a
spreadsheet formula.
"""

import contextlib
import csv
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import click

from store.program import inert, printable

if TYPE_CHECKING:
    from store.program import Change

_PAGE, _TABLE_ROWS = 500, 100
_COLOURS = {
    **dict.fromkeys(("passed", "committed", "approved"), "green"),
    **dict.fromkeys(("held", "conflict", "interrupted", "changed", "skipped"), "yellow"),
    **dict.fromkeys(("failed", "refused", "rejected", "lost", "error"), "red"),
}


class _Listed(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T")
L = TypeVar("L", bound=_Listed)


def say(text: str = "", colour: str | None = None, *, bold: bool = False) -> None:
    try:
        click.secho(printable(text), fg=_COLOURS.get(colour or "", colour), bold=bold or None)
    except OSError:  # the reader has gone, or its disk is full: the task must still go on
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal has closed
        click.secho(printable(text), fg="red", err=True)


def emit(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2))


def emit_all(values: Iterable[Any]) -> None:
    """Print a JSON list, with only one item in memory at a time."""
    separator = "["
    for value in values:
        sys.stdout.write(f"{separator}\n  {json.dumps(value, ensure_ascii=False)}")
        separator = ","
    click.echo("[]" if separator == "[" else "\n]")


def report(as_json: bool, value: Any, text: str) -> None:
    emit(value) if as_json else say(text)


def when(time: str | None) -> str:
    return time[:19].replace("T", " ") if time else ""


def paged(fetch: Callable[..., list[L]], limit: int | None, *, whole: bool) -> Iterator[L]:
    """Return the newest `limit` items. With `whole` and no limit, return all, page by page."""
    if limit or not whole:
        items = fetch(limit=limit or _TABLE_ROWS)
        if not limit and len(items) == _TABLE_ROWS:
            click.echo(f"The newest {_TABLE_ROWS}; --limit, --json or --csv shows more.", err=True)
        return iter(items)

    def pages(page: list[L]) -> Iterator[L]:
        while page:
            yield from page
            page = fetch(limit=_PAGE, after=page[-1].id) if len(page) == _PAGE else []

    return pages(fetch(limit=_PAGE, after=-1))  # an unknown name fails before anything is printed


def listing(
    items: Iterable[T],
    columns: dict[str, Callable[[T], object]],
    plain: Callable[[T], Any],
    *,
    as_json: bool,
    as_csv: bool,
    empty: str,
) -> None:
    rows = ([printable(str(cell(item))) for cell in columns.values()] for item in items)
    if as_json:
        emit_all(map(plain, items))
    elif as_csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(inert, row) for row in rows)
    elif table := list(rows):
        _table(list(columns), table)
    else:
        say(empty)


def _table(headers: Sequence[str], rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        short = all(len(row[index]) <= 20 for row in rows)
        table.add_column(header, overflow="fold", no_wrap=short)
    for row in rows:
        table.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def show_changes(changes: "Sequence[Change]") -> None:
    from store.program import as_text

    for change in changes:
        say(change.place + ("  (changes an expect)" if change.changes_expect else ""), bold=True)
        for sign, value, colour in (("-", change.old, "red"), ("+", change.new, "green")):
            if value is not None:
                say(f"  {sign} {as_text(value)}", colour)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; in a log, a line for every 100,000 records."""
    if not sys.stderr.isatty():
        yield (
            lambda done, total: (
                None if done % 100_000 else click.echo(f"{label}: {done:,} of {total:,}", err=True)
            )
        )
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
