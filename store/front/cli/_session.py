"""What the runs of one command share: the browser, the store, and how results are told."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._options import open_store
from store.front.cli._output import emit, progress_bar, say, warn
from store.front.cli._telling import tell_of_a_search, tell_progress, tell_result
from store.program import counted

if TYPE_CHECKING:
    from store.front.tasks import FailOn, Job, NotRun, RowBatch, RowResult, RunResult, Told

_LONGEST_LIST = 200  # characters of row numbers in a line of advice


class Session:
    def __init__(self, ctx: click.Context, given: dict[str, Any]) -> None:
        self._ctx = ctx
        self._as_json = given.pop("as_json")
        self._junit = given.pop("junit")
        self._summary = given.pop("summary")
        self._fail_on: FailOn = given.pop("fail_on")
        self.progress = None if self._as_json else tell_progress
        self.narrate = (lambda words: None) if self._as_json else tell_of_a_search
        self._write_reports([])  # so that a wrong path costs no run, and no older report stands
        from store.browser import Browser

        self.browser = ctx.with_resource(Browser(headed=given["headed"]))  # while the rest loads
        self.options = flags.run_options(**given)
        self.repository = open_store()

    def printing(self) -> contextlib.AbstractContextManager[object]:
        """What a repairer prints must not end up inside the JSON."""
        return contextlib.redirect_stdout(sys.stderr if self._as_json else sys.stdout)

    def end_with(self, result: "RunResult") -> None:
        told = self._told(result.program, result)
        if self._as_json:
            emit(result.plain())
        else:
            tell_result(result, told.stop, told.diffs)
        self._exit([told])

    def run_all(self, runs: "list[Job]", jobs: int) -> None:
        from store.front.tasks import counts, run_batch

        def done(_: int, result: "RunResult | NotRun") -> bool:
            self._tell(self._told(result.program, result))
            return True

        with self.printing():
            results = run_batch(self.repository, runs, self.browser, jobs=jobs, done=done)
        told = [self._told(each.program, each) for each in results]
        if self._as_json:
            emit([each.plain() for each in results])
        else:
            say(counts(told), bold=True)
        self._exit(told)

    def run_rows(
        self,
        name: str,
        file: Path,
        *,
        only: set[int] | None,
        restart: bool,
        results_file: Path | None,
        jobs: int,
    ) -> None:
        from store.front.tasks import RowBatch, counts, results_as_csv

        batch = RowBatch(self.repository, name, self.options, file)
        for number in sorted((only or set()) - {row.number for row in batch.rows}):
            raise click.UsageError(f"{file} has no row {number} to run. The header is row 1.")
        if results_file:
            options.write_file(results_file, "")  # so that a wrong path costs no run
        finished: list[int] = []

        def going_on(earlier: "list[RowResult]") -> None:
            finished.extend(each.row.number for each in earlier)
            _tell_of_earlier_rows(earlier)

        def done(each: "RowResult") -> None:
            finished.append(each.row.number)
            told = self._told(f"{name}, row {each.row.number}", each.result)
            if _exit_status(each.result) or told.mark or each.result.plain()["outputs"]:
                self._tell(told)
            advance(len(finished), len(only or batch.rows))

        with self.printing(), progress_bar("Rows") as advance:
            results = batch.run(
                self.browser, jobs=jobs, only=only, restart=restart, going_on=going_on, done=done
            )
        if results_file:
            options.write_file(results_file, results_as_csv(results))
        told = [self._told(f"{name}, row {each.row.number}", each.result) for each in results]
        with self.printing():
            _advise_on_rows(batch, results)
        if self._as_json:
            emit([_plain_row(each) for each in results])
        else:
            say(counts(told), bold=True)
        self._exit(told)

    def _told(self, name: str, result: "RunResult | NotRun") -> "Told":
        from store.front.tasks import NotRun, Told
        from store.front.wording import diffs_of, stopped_in

        if isinstance(result, NotRun):
            return Told(name, result)
        stop = stopped_in(self.repository, result.record)
        return Told(name, result, stop, diffs_of(self.repository, result.stored))

    def _tell(self, told: "Told") -> None:
        from store.front.tasks import NotRun

        if self._as_json:
            return
        say(told.name, bold=True)
        if isinstance(told.result, NotRun):
            say(f"Not run: {told.result.error.message} [{told.result.error.code}]", "failed")
        else:
            tell_result(told.result, told.stop, told.diffs)
        say()

    def _exit(self, results: "list[Told]") -> None:
        self._write_reports(results)
        statuses = {1 if e.fails(self._fail_on) else _exit_status(e.result) for e in results}
        self._ctx.exit(1 if 1 in statuses else max(statuses))

    def _write_reports(self, results: "list[Told]") -> None:
        if self._junit or self._summary:
            from store.front.tasks import as_junit, as_markdown

            if self._junit:
                options.write_file(self._junit, as_junit(results, self._fail_on))
            if self._summary:
                options.write_file(self._summary, as_markdown(results))


def _tell_of_earlier_rows(earlier: "list[RowResult]") -> None:
    rows = counted(len(earlier), "row")
    warn(
        f"An earlier batch of these rows did not end. Going on without {rows} that it had passed "
        f"or written for: {_listed(earlier)}. --restart sends them again."
    )


def _advise_on_rows(batch: "RowBatch", results: "list[RowResult]") -> None:
    from store.front.tasks import MAX_FAILED_WRITES, as_ranges

    failed = [each for each in results if not each.passed]
    if unsure := [each for each in failed if each.wrote]:
        say(f"These rows failed after a write, so check them on the site: {_listed(unsure)}.")
    if batch.gave_up:
        say(f"The batch stopped, since {MAX_FAILED_WRITES} rows in a row failed after a write.")
    unsent = as_ranges([each.row.number for each in failed if not each.wrote])
    if unsent and not batch.has_ended:
        say("The same command goes on with the rows that sent no write.")
    elif len(unsent) > _LONGEST_LIST:
        say("Many rows failed before any write. --results FILE.csv says which.")
    elif unsent:
        say(f"To run the rows again that failed before any write: --only-rows {unsent}")


def _listed(results: "list[RowResult]") -> str:
    from store.front.tasks import as_ranges

    text = as_ranges([each.row.number for each in results])
    return (
        text
        if len(text) <= _LONGEST_LIST
        else text[:_LONGEST_LIST].rpartition(",")[0] + " and more"
    )


def _plain_row(each: "RowResult") -> dict[str, Any]:
    own = {"row": each.row.number, "params": each.row.options.params, "wrote": each.wrote}
    return each.result.plain() | own


def _exit_status(result: "RunResult | NotRun") -> int:
    from store.front.tasks import NotRun

    if isinstance(result, NotRun):
        return 2
    if result.task == "failed":
        return 1
    return 0 if result.stored else 3
