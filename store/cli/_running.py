"""Commands that run programs."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.cli import _options as options
from store.cli import _run_options as flags
from store.cli._options import open_store
from store.cli._output import emit, progress_bar, say
from store.cli._telling import tell_progress, tell_result

if TYPE_CHECKING:
    from store.engine import RunOptions
    from store.service import FailOn, NotRun, RunResult, Told

_outcome = options.several(
    click.option("--junit", type=options.FILE, help="Also write the results as JUnit XML."),
    click.option("--summary", type=options.FILE, help="Also write a Markdown summary."),
    click.option(
        "--fail-on",
        type=click.Choice(["held", "repair"]),
        help="Exit with 1 if a run was held, or if it needed any new repair.",
    ),
)
_of_a_run = options.several(
    _outcome, flags.inputs, flags.repair, flags.repairers, flags.browser, options.changes
)


def _row_numbers(_: click.Context, __: click.Parameter, text: str | None) -> set[int] | None:
    try:
        return None if text is None else {int(each) for each in text.split(",")}
    except ValueError:
        raise click.BadParameter("give row numbers, such as 3,17") from None


@click.command()
@flags.programs
@flags.jobs
@click.option("--rows", type=options.FILE, help="A CSV file: one run for each of its rows.")
@click.option("--only-rows", metavar="N,N", callback=_row_numbers, help="Only these of the rows.")
@flags.mend
@_of_a_run
@click.pass_context
def run(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    everything: bool,
    jobs: int,
    rows: Path | None,
    only_rows: set[int] | None,
    **given: Any,
) -> None:
    """Run programs, repair what the rules allow, and archive the results.

    NAME@N runs an old version, without repair. A secret comes from $STORE_PARAM_<NAME>.
    """
    patterns = flags.patterns(names, everything)
    if (rows and len(names) != 1) or (only_rows and not rows):
        raise click.UsageError("--rows takes one program, and --only-rows needs --rows.")
    session = _Session(ctx, given)
    from store.service import execute, is_pattern, options_for, select_programs

    repository, chosen = session.repository, session.options
    if rows:
        session.run_rows(names[0], rows, only_rows, jobs)
    elif len(names) == 1 and not is_pattern(names[0]):
        with session.printing():
            result = execute(
                repository, names[0], chosen, browser=session.browser, progress=session.progress
            )
        session.end_with(result)
    else:
        selected = select_programs(repository, patterns)
        runs = list(zip(selected, options_for(repository, selected, chosen), strict=True))
        session.run_all(runs, jobs)


@click.command()
@click.argument("name")
@_of_a_run
@click.pass_context
def fix(ctx: click.Context, /, name: str, **given: Any) -> None:
    """Run a program, and mend it where it stops, with the page still open.

    At a stop it reads lines: find TEXT, use N or TARGET, insert STEP, record, point, skip, expect
    CONDITION and quit. If the whole task then passes, the changes become one edit.
    """
    session = _Session(ctx, given)
    from store.service import fix as run_and_mend

    def read() -> str | None:
        click.echo("fix> ", nl=False)
        line = sys.stdin.buffer.readline().decode(errors="replace")
        if not (sys.stdin.isatty() and line):
            say(line.strip())
        return line or None

    with session.printing():
        talk: dict[str, Any] = {"read": read, "tell": say, "progress": tell_progress}
        result = run_and_mend(session.repository, name, session.options, session.browser, **talk)
    session.end_with(result)


class _Session:
    """What the runs of one command share: the browser, the store, and how results are told."""

    def __init__(self, ctx: click.Context, given: dict[str, Any]) -> None:
        self._ctx, self._as_json = ctx, given.pop("as_json")
        self._junit, self._summary = given.pop("junit"), given.pop("summary")
        self._fail_on: FailOn = given.pop("fail_on")
        self.progress = None if self._as_json else tell_progress
        self._write_reports([])  # so that a wrong path costs no run, and no older report stands
        from store.browser import Browser

        self.browser = ctx.with_resource(Browser(headed=given["headed"]))  # while the rest loads
        self.options, self.repository = flags.run_options(**given), open_store()

    def printing(self) -> contextlib.AbstractContextManager[object]:
        """What a repairer prints must not end up inside the JSON."""
        return contextlib.redirect_stdout(sys.stderr if self._as_json else sys.stdout)

    def end_with(self, result: "RunResult") -> None:
        told = self._told(result.program, result)
        emit(result.plain()) if self._as_json else tell_result(result, told.stop, told.diffs)
        self._exit([told])

    def run_all(self, runs: "list[tuple[str, RunOptions]]", jobs: int) -> None:
        from store.service import counts, run_batch

        def done(_: int, result: "RunResult | NotRun") -> None:
            self._tell(self._told(result.program, result))

        with self.printing():
            results = run_batch(self.repository, runs, self.browser, jobs=jobs, done=done)
        told = [self._told(each.program, each) for each in results]
        emit([each.plain() for each in results]) if self._as_json else say(counts(told), bold=True)
        self._exit(told)

    def run_rows(self, name: str, file: Path, only: set[int] | None, jobs: int) -> None:
        from store.service import counts, options_by_row, run_batch

        rows = options_by_row(self.repository, name, self.options, file)
        for number in sorted((only or set()) - rows.keys()):
            raise click.UsageError(f"{file} has no row {number} to run. The header is row 1.")
        numbers, finished = sorted(only or rows), dict[int, "Told"]()

        def done(index: int, result: "RunResult | NotRun") -> None:
            told = finished[numbers[index]] = self._told(f"{name}, row {numbers[index]}", result)
            if _exit_status(result) or told.mark or result.plain()["outputs"]:
                self._tell(told)
            advance(len(finished), len(numbers))

        with self.printing(), progress_bar("Rows") as advance:
            runs = [(name, rows[number]) for number in numbers]
            run_batch(self.repository, runs, self.browser, jobs=jobs, done=done, first_alone=True)
        told = [finished[number] for number in numbers]
        plain = [
            {"row": n, "params": rows[n].params, **finished[n].result.plain()} for n in numbers
        ]
        if self._as_json:
            emit(plain)
        else:
            if failed := ",".join(str(each["row"]) for each in plain if each["task"] == "failed"):
                say(f"Check what the failed rows did. To run only them again: --only-rows {failed}")
            say(counts(told), bold=True)
        self._exit(told)

    def _told(self, name: str, result: "RunResult | NotRun") -> "Told":
        from store.service import Told, diffs_of, stopped_in

        if isinstance(result, tuple):
            return Told(name, result)
        stop = stopped_in(self.repository, result.record)
        return Told(name, result, stop, diffs_of(self.repository, result.stored))

    def _tell(self, told: "Told") -> None:
        if self._as_json:
            return
        say(told.name, bold=True)
        if isinstance(result := told.result, tuple):
            say(f"Not run: {result.error.message} [{result.error.code}]", "failed")
        else:
            tell_result(result, told.stop, told.diffs)
        say()

    def _exit(self, results: "list[Told]") -> None:
        self._write_reports(results)
        statuses = {
            1 if each.fails(self._fail_on) else _exit_status(each.result) for each in results
        }
        self._ctx.exit(1 if 1 in statuses else max(statuses))

    def _write_reports(self, results: "list[Told]") -> None:
        if self._junit or self._summary:
            from store.service import as_junit, as_markdown

            if self._junit:
                options.write_file(self._junit, as_junit(results, self._fail_on))
            if self._summary:
                options.write_file(self._summary, as_markdown(results))


def _exit_status(result: "RunResult | NotRun") -> int:
    if isinstance(result, tuple):
        return 2
    return 1 if result.task == "failed" else 0 if result.stored else 3
