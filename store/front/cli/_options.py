"""Options that many commands share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from store.program import writing_to

if TYPE_CHECKING:
    from store.repository import Repository

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    if value:
        ctx.meta["db" if param.name == "db" else "json"] = value
    return value


def several(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


db = click.option(
    "--db",
    metavar="PATH|URL",
    expose_value=False,
    callback=_remember,
    help="The store. Default: $STORE_DB, then store.db.",
)
json_flag = click.option(
    "--json", "as_json", is_flag=True, callback=_remember, help="Print one JSON value."
)
reports = several(db, json_flag)
tabulates = several(reports, click.option("--csv", "as_csv", is_flag=True, help="Print CSV."))
actor = click.option(
    "--actor",
    envvar="STORE_ACTOR",
    help="Who is recorded in the history. Default: $STORE_ACTOR, then your user name.",
)
changes = several(
    reports,
    click.option("--reason", default="", help="The reason to record in the history."),
    actor,
)
limit = click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help="Show only the newest N. By default a table shows 100.",
)


def open_store(*, create: bool = False, upgrade: bool = False) -> "Repository":
    """Open the store that --db or $STORE_DB names. It is closed when the command ends."""
    from store.repository import Repository

    def tell_of_backup() -> None:
        if repository.backup:
            click.echo(f"Upgraded the store. Its backup is {repository.backup}.", err=True)

    ctx = click.get_current_context()
    repository = ctx.with_resource(Repository(ctx.meta.get("db"), create=create, upgrade=upgrade))
    ctx.call_on_close(tell_of_backup)
    return repository


class Moment(click.ParamType):  # type: ignore[type-arg]
    """An ISO date or time, in UTC unless it has an offset.

    With `end_of_day`, a date without a time means the last moment of that day.
    """

    name = "date"

    def __init__(self, *, end_of_day: bool = False) -> None:
        self._end_of_day = end_of_day

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            moment = datetime.fromisoformat(value)
            if self._end_of_day and re.fullmatch(r"[\d-]{8,10}", value):
                moment = datetime.combine(moment, time.max)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not like 2026-03-01 or 2026-03-01T14:30+09:00", param, ctx)


period = several(
    click.option("--since", type=Moment(), help="Only from this date or time on (UTC)."),
    click.option(
        "--until", type=Moment(end_of_day=True), help="Only up to this date or time (UTC)."
    ),
)


def write_file(path: Path, text: str) -> None:
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
