"""Running a batch of rows at the terminal.

Results are read back from the store, so a large batch does not keep them in memory.
"""

import contextlib
import os
import shlex
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from store.front.cli._output import emit_all, progress_bar, say, warn
from store.front.cli._run_command import RunCommand, exit_status

if TYPE_CHECKING:
    from store.front.tasks import NotRun, RowBatch, RowSelection, RunResult, Told
    from store.repository import BatchRow, Ranges, Round

_LONGEST_LIST = 200  # characters of row numbers in a line of advice


def run_rows(
    command: RunCommand, name: str, selection: "RowSelection", results_path: Path | None, jobs: int
) -> None:
    from store.front.tasks import ResultsFile, RowBatch, assert_results_fit
    from store.front.wording import rows_in_words
    from store.repository import count_of, find_batch

    repository = command.repository
    if results_path:
        assert_results_fit(results_path)
    batch = RowBatch(repository, name, command.options, selection, os.environ)
    tell_what_is_left_out(batch.round)
    results = ResultsFile(results_path, repository, batch) if results_path else None
    finished = 0

    def told(row: "BatchRow", result: "RunResult | NotRun | None" = None) -> "Told":
        return command.told(f"{name}, row {row.number}", result or batch.result_of(row))

    def after(row: "BatchRow", result: "RunResult | NotRun") -> None:
        nonlocal finished
        each = told(row, result)
        if exit_status(result) or each.mark or result.plain()["outputs"]:
            command.tell(each)
        if results:
            results.after(row)
        finished += 1
        advance(finished, count_of(batch.round.due))

    with command.printing(), progress_bar("Rows") as advance, contextlib.ExitStack() as stack:
        if results:
            stack.enter_context(contextlib.closing(results)).write()
        before = results.before if results else lambda row: None
        batch.run(command.browser, jobs, before=before, after=after)
        if results:
            results.write()

    command.browser.close()
    status, summary = command.conclude(map(told, batch.own_rows()))
    with command.printing():
        if now := repository.read(find_batch, batch.batch.id):
            say(f"Batch {now.id}: {rows_in_words(now)}.")
        _advise(batch)
    if command.as_json:
        emit_all(_plain(batch, row) for row in batch.own_rows())
    else:
        say(summary, bold=True)
    batch.end()  # this comes last, so that a killed command can be run again
    command.exit(status)


def tell_what_is_left_out(round: "Round") -> None:
    if round.sent:
        warn(
            f"Continuing the batch {round.batch.id}. These rows have passed or may have written, "
            f"and are not sent again: {_listed(round.sent)}."
        )
    if round.erased:
        warn(f"These rows cannot run, since their values were erased: {_listed(round.erased)}.")
    if round.is_reordered:
        warn("The file is in another order. Rows keep the numbers that they had in the first one.")


def _advise(batch: "RowBatch") -> None:
    from store.front.tasks import MAX_FAILED_WRITES
    from store.repository import as_ranges

    numbers = defaultdict[str, list[int]](list)
    needs_its_file = False
    for row in batch.own_rows():
        if row.state != "done" and (row.stored or not row.has_sent_nothing):
            numbers[row.state].append(row.number)
        needs_its_file |= bool(row.has_sent_nothing and row.stored and row.stored.cleaned)
    rows = {state: as_ranges(each) for state, each in numbers.items()}

    if late := rows.get("failed after a write"):
        say(f"These rows failed after a write, so check them on the site: {_listed(late)}.")
    if unknown := rows.get("unknown"):
        say(f"These rows have started, and have no result yet. Check the site: {_listed(unknown)}.")
    if batch.gave_up:
        say(f"The batch stopped, since {MAX_FAILED_WRITES} rows in a row failed after a write.")

    early = rows.get("failed before a write", ())
    flags = "--rows FILE --resume" if needs_its_file else "--resume"
    resume = f"store run {shlex.quote(batch.name)} {flags}"
    if "not begun" in rows or len(_in_full(early)) > _LONGEST_LIST:
        say(f"To run the rows that have sent nothing: {resume}")
    elif early:
        say(f"To retry the rows that failed before any write: {resume}")
        say(f"If you change the file first, run just those with --only-rows {_in_full(early)}")


def _in_full(ranges: "Ranges") -> str:
    """Return row numbers as --only-rows takes them, such as 3,17-20."""
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in ranges)


def _listed(ranges: "Ranges") -> str:
    text = _in_full(ranges)
    if len(text) <= _LONGEST_LIST:
        return text
    return text[:_LONGEST_LIST].rpartition(",")[0] + " and more"


def _plain(batch: "RowBatch", row: "BatchRow") -> dict[str, Any]:
    own = {"batch": batch.batch.id, "params": batch.values_of(row)}
    return batch.result_of(row).plain() | own | row.plain()
