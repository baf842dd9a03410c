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
    from store.repository import BatchRow, Round

_LONGEST_LIST = 200  # characters of row numbers in a line of advice
_ROWS_TO_NAME = {
    "failed after a write": "These rows failed after a write, so check them on the site",
    "unknown": "These rows have started, and have no result yet. Check the site",
    "to send again": "You named these rows, and they have not been sent again yet",
    "left out": "These rows were not chosen, and have not run in this batch",
}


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
        _advise(batch, selection.path, results_path)
    if command.as_json:
        emit_all(_plain(batch, row) for row in batch.own_rows())
    else:
        say(summary, bold=True)
    batch.end()  # this comes last, so that a killed command can be run again
    command.exit(status)


def tell_what_is_left_out(round: "Round") -> None:
    from store.repository import ranges_in_words

    if round.sent:
        warn(
            f"Continuing the batch {round.batch.id}. These rows have passed or may have written, "
            f"and are not sent again: {ranges_in_words(round.sent)}."
        )
    if round.erased:
        erased = ranges_in_words(round.erased)
        warn(f"These rows cannot run, since their values were erased: {erased}.")
    if round.is_reordered:
        warn("The file is in another order. Rows keep the numbers that they had in the first one.")


def _advise(batch: "RowBatch", rows_path: Path | None, results_path: Path | None) -> None:
    """Name the rows that need attention, and then the command that goes on with them."""
    from store.front.tasks import MAX_FAILED_WRITES
    from store.repository import as_ranges, ranges_in_words

    numbers = defaultdict[str, list[int]](list)
    waiting, needs_its_file = batch.still_waiting(), False
    for row in batch.own_rows():
        if row.number in waiting and not row.has_sent_nothing:
            numbers["to send again"].append(row.number)
        elif row.state != "done" and (row.stored or not row.has_sent_nothing):
            numbers[row.state].append(row.number)
        may_run = row.has_sent_nothing or row.number in waiting
        needs_its_file |= bool(may_run and row.stored and row.stored.cleaned)
    numbers["left out"] = [row.number for row in batch.left_out_rows()]

    for kind, sentence in _ROWS_TO_NAME.items():
        if numbers[kind]:
            say(f"{sentence}: {ranges_in_words(as_ranges(numbers[kind]))}.")
    if batch.gave_up:
        say(f"The batch stopped, since {MAX_FAILED_WRITES} rows in a row failed after a write.")

    def command(*flags: str, with_the_file: bool) -> str:
        file = ["--rows", str(rows_path or "FILE")] if with_the_file else []
        results = ["--results", str(results_path)] if results_path else []
        return shlex.join(["store", "run", batch.name, *file, *flags, *results])

    resume = command("--resume", with_the_file=needs_its_file)
    early = ranges_in_words(as_ranges(numbers["failed before a write"]), limit=None)
    if numbers["not begun"] or len(early) > _LONGEST_LIST:
        say(f"To run the rows that have sent nothing: {resume}")
    elif batch.was_interrupted or numbers["to send again"]:
        say(f"To finish the batch: {resume}")
    elif early:
        say(f"To retry the rows that failed before any write: {resume}")
        corrected = command("--only-rows", early, with_the_file=True)
        say(f"If you correct them in the file first: {corrected}")
    else:
        return
    say("Add any -p, --db or run options that you used.")


def _plain(batch: "RowBatch", row: "BatchRow") -> dict[str, Any]:
    own = {"batch": batch.batch.id, "params": batch.shown_values_of(row)}
    return batch.result_of(row).plain() | own | row.plain()
