"""A batch of rows at the terminal. Results are read back from the store, and not kept."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.front.cli._output import emit_all, progress_bar, say, warn
from store.front.cli._session import Session, exit_status
from store.program import counted

if TYPE_CHECKING:
    from store.front.tasks import RowBatch, Told

_LONGEST_LIST = 200  # characters of row numbers in a line of advice


def run_rows(
    session: Session,
    name: str,
    path: Path,
    *,
    only: set[int] | None,
    restart: bool,
    results_path: Path | None,
    jobs: int,
) -> None:
    from store.front.tasks import ResultsFile, RowBatch, RowFile, counts

    file = RowFile(session.repository, name, session.options, path, os.environ)
    batch = RowBatch(session.repository, file, only, restart=restart)
    results = ResultsFile(results_path, batch) if results_path else None
    if results:
        results.write(is_final=False)  # so that a wrong path costs no run
    tell_of_rows_sent_earlier(batch.sent_earlier)
    finished = len(batch.sent_earlier)

    def told(number: int) -> "Told":
        return session.told(f"{name}, row {number}", batch.result_of(number, batch.places[number]))

    def done(number: int) -> None:
        nonlocal finished
        each = told(number)
        if exit_status(each.result) or each.mark or each.result.plain()["outputs"]:
            session.tell(each)
        if results:
            results.after_a_row()
        finished += 1
        advance(finished, len(batch.places))

    with session.printing(), progress_bar("Rows") as advance:
        batch.run(session.browser, jobs, done)
        if results:
            results.write(is_final=True)
        _advise(batch)
    if session.as_json:
        emit_all(_plain_rows(batch))
    else:
        say(counts(map(told, batch.places)), bold=True)

    # The batch ends last: a command that is killed before that can be given again.
    session.browser.close()
    try:
        session.exit(map(told, batch.places))
    except click.exceptions.Exit:
        batch.end()
        raise


def tell_of_rows_sent_earlier(numbers: list[int]) -> None:
    if numbers:
        warn(
            f"An earlier batch of these rows did not end. Going on without "
            f"{counted(len(numbers), 'row')} that it had passed or written for: "
            f"{_listed(numbers)}. --restart sends them again."
        )


def _advise(batch: "RowBatch") -> None:
    from store.front.tasks import MAX_FAILED_WRITES, as_ranges

    failed = {number: each for number, each in batch.places.items() if each.state != "done"}
    if unsure := [number for number, each in failed.items() if each.wrote]:
        say(f"These rows failed after a write, so check them on the site: {_listed(unsure)}.")
    if batch.gave_up:
        say(f"The batch stopped, since {MAX_FAILED_WRITES} rows in a row failed after a write.")

    unsent = as_ranges([number for number, each in failed.items() if not each.wrote])
    if unsent and (batch.gave_up or batch.was_interrupted):
        say("The same command goes on with the rows that sent no write.")
    elif len(unsent) > _LONGEST_LIST:
        say("Many rows failed before any write. --results FILE.csv says which.")
    elif unsent:
        say(f"To run the rows again that failed before any write: --only-rows {unsent}")


def _listed(numbers: list[int]) -> str:
    from store.front.tasks import as_ranges

    text = as_ranges(numbers)
    if len(text) <= _LONGEST_LIST:
        return text
    return text[:_LONGEST_LIST].rpartition(",")[0] + " and more"


def _plain_rows(batch: "RowBatch") -> Iterator[dict[str, Any]]:
    for number, place in batch.places.items():
        own = {"row": number, "params": batch.file.options_of(number).params, "batch": place.batch}
        yield batch.result_of(number, place).plain() | own | {"wrote": bool(place.wrote)}
