"""What all the runs of one command share: the browser, the store, and the printing of results."""

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._options import open_store
from store.front.cli._output import emit, say
from store.front.cli._telling import StepPrinter, tell_of_a_search, tell_result
from store.program import ProgramError

if TYPE_CHECKING:
    from store.front.tasks import FailOn, Job, NotRun, RunResult, Told
    from store.front.wording import RunView


class RunCommand:
    def __init__(self, ctx: click.Context, given: dict[str, Any]) -> None:
        self._ctx = ctx
        self.as_json = given.pop("as_json")
        self._junit = given.pop("junit")
        self._summary = given.pop("summary")
        self._fail_on: FailOn = given.pop("fail_on")
        self.narrate = (lambda words: None) if self.as_json else tell_of_a_search
        # A wrong path then fails before any run, and an older report is replaced.
        self._write_reports([])
        from store.browser import Browser

        # The browser starts while the other modules load.
        self.browser = ctx.with_resource(Browser(headed=given["headed"]))
        self.options = flags.run_options(**given)
        self.repository = open_store()

    def printing(self) -> contextlib.AbstractContextManager[object]:
        """With --json, send prints to standard error, so that a repairer cannot spoil the JSON."""
        return contextlib.redirect_stdout(sys.stderr if self.as_json else sys.stdout)

    def step_printer(self, name: str) -> StepPrinter:
        from store.program import split_version

        return StepPrinter(self.repository.get(*split_version(name)).definition)

    def end_with(self, result: "RunResult") -> None:
        told = self.told(result.program, result)
        if self.as_json:
            emit(result.plain())
        else:
            tell_result(result, self._view(result))
        self.exit(self.conclude([told])[0])

    def run_all(self, runs: "list[Job]", jobs: int) -> None:
        from store.front.tasks import run_batch

        def done(result: "RunResult | NotRun") -> None:
            self.tell(self.told(result.program, result))

        with self.printing():
            results = run_batch(self.repository, runs, self.browser, jobs=jobs, done=done)
        status, summary = self.conclude(self.told(each.program, each) for each in results)
        if self.as_json:
            emit([each.plain() for each in results])
        else:
            say(summary, bold=True)
        self.exit(status)

    def told(self, name: str, result: "RunResult | NotRun") -> "Told":
        from store.front.tasks import NotRun, Told
        from store.front.wording import diffs_of, stopped_in

        if isinstance(result, NotRun):
            return Told(name, result)
        stop = stopped_in(self.repository, result.record)
        return Told(name, result, stop, diffs_of(self.repository, result.stored))

    def tell(self, told: "Told") -> None:
        from store.front.tasks import NotRun

        if self.as_json:
            return
        say(told.name, bold=True)
        if isinstance(told.result, NotRun):
            say(f"Not run: {told.result.error.message} [{told.result.error.code}]", "failed")
        else:
            tell_result(told.result, self._view(told.result))
        say()

    def conclude(self, results: "Iterable[Told]") -> tuple[int, str]:
        """Write the reports. Returns the exit status, and a line that counts the results."""
        from store.front.tasks import counts

        if self._junit or self._summary:
            results = list(results)
            self._write_reports(results)
        statuses = {0}

        def noting_its_status(each: "Told") -> "Told":
            statuses.add(1 if each.fails(self._fail_on) else exit_status(each.result))
            return each

        summary = counts(map(noting_its_status, results))
        return 1 if 1 in statuses else max(statuses), summary

    def exit(self, status: int) -> None:
        self._ctx.exit(status)

    def _view(self, result: "RunResult") -> "RunView | None":
        """Return None if the store cannot be reached, so that the result is still printed."""
        from store.front.wording import RunView

        record = result.record
        with contextlib.suppress(ProgramError):
            base = self.repository.get(record.program, record.base_version).definition
            return RunView(record, base, result.stored)
        return None

    def _write_reports(self, results: "list[Told]") -> None:
        if self._junit or self._summary:
            from store.front.tasks import as_junit, as_markdown

            if self._junit:
                options.write_file(self._junit, as_junit(results, self._fail_on))
            if self._summary:
                options.write_file(self._summary, as_markdown(results))


def exit_status(result: "RunResult | NotRun") -> int:
    from store.front.tasks import NotRun

    if isinstance(result, NotRun):
        return 2
    if result.task == "failed":
        return 1
    return 0 if result.stored else 3
