"""Commands that run programs, and show or recover their runs."""

import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.cli import _options as options
from store.cli import _run_options as flags
from store.cli._options import open_store
from store.cli._output import emit, listing, paged, report, say, warn, when
from store.cli._telling import task_of, tell_progress, tell_result, tell_run

if TYPE_CHECKING:
    from store.repository import Run
    from store.service import NotRun, RunResult


@click.command()
@flags.programs
@flags.jobs
@click.option("--junit", type=options.FILE, help="Also write the results as JUnit XML.")
@click.option("--summary", type=options.FILE, help="Also write a Markdown summary of repairs.")
@flags.inputs
@flags.repair
@flags.repairers
@flags.browser
@options.changes
@click.pass_context
def run(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    everything: bool,
    jobs: int,
    junit: Path | None,
    summary: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run programs, repair what the rules allow, and archive the results.

    NAME@N runs an old version, without repair. A secret comes from $STORE_PARAM_<NAME>.
    """
    patterns = flags.patterns(names, everything)
    if junit or summary:  # so that a wrong path costs no run, and no older report is left standing
        _write_reports([], junit, summary)
    from store.browser import Browser

    browser = ctx.with_resource(Browser(headed=given["headed"]))  # launches while the rest loads
    from store.service import execute, is_pattern, run_batch, select_programs

    chosen, repository = flags.run_options(**given), open_store()
    single = len(names) == 1 and not is_pattern(names[0])
    results: list[RunResult | NotRun]
    # What a repairer prints must not end up inside the JSON.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        if single:
            progress = None if as_json else tell_progress
            result = execute(repository, names[0], chosen, browser=browser, progress=progress)
            results = [result]
            if not as_json:
                tell_result(result)
        else:
            selected = select_programs(repository, patterns)
            done = (lambda _: None) if as_json else _tell_one
            results = run_batch(repository, selected, chosen, browser, jobs=jobs, done=done)
    if junit or summary:
        _write_reports(results, junit, summary)
    plain = [each.plain() for each in results]
    if as_json:
        emit(plain[0] if single else plain)
    elif not single:
        passed = sum(each["task"] == "passed" for each in plain)
        say(f"{passed} passed, {len(plain) - passed} failed", bold=True)
    statuses = {_exit_status(each) for each in results}
    ctx.exit(1 if 1 in statuses else max(statuses))


def _write_reports(
    results: "list[RunResult | NotRun]", junit: Path | None, summary: Path | None
) -> None:
    from store.service import as_junit, as_markdown

    for path, writer in ((junit, as_junit), (summary, as_markdown)):
        if path:
            options.write_file(path, writer(results))


def _tell_one(result: "RunResult | NotRun") -> None:
    say(result.program, bold=True)
    if isinstance(result, tuple):
        say(f"Not run: {result.error.message} [{result.error.code}]", "failed")
    else:
        tell_result(result)
    say()


def _exit_status(result: "RunResult | NotRun") -> int:
    if isinstance(result, tuple):
        return 2
    return 1 if result.task == "failed" else 0 if result.stored else 3


@click.command()
@click.argument("which", metavar="[NAME|ID]", required=False)
@options.limit
@options.tabulates
def runs(which: str | None, limit: int | None, **form: bool) -> None:
    """List runs, or show one step by step."""
    from store.repository import find_run

    repository = open_store()
    if found := which and find_run(repository, which):
        record = found.record
        if form["as_json"]:
            emit(_plain(found) | {"record": record.plain()})
        else:
            tell_run(found, repository.get(record.program, record.base_version).definition)
        return
    columns: dict[str, Any] = {
        "run": lambda r: r.record.run_id,
        "program": lambda r: f"{r.record.program}@{r.record.base_version}",
        "when (UTC)": lambda r: when(r.record.started),
        "task": lambda r: task_of(r.record),
        "archive": lambda r: r.archive,
        "error": lambda r: r.record.error.code if r.record.error else "",
    }
    found_runs = paged(partial(repository.runs, which), limit, whole=any(form.values()))
    listing(found_runs, columns, _plain, empty="No runs. `store run NAME` makes one.", **form)


def _plain(stored: "Run") -> dict[str, Any]:
    from store.service import RunResult

    record = stored.record
    facts = {"id": stored.id, "started": record.started, "actor": record.actor}
    review = stored.review and stored.review.plain()
    return RunResult(record, stored, stored.refusal).plain() | facts | {"review": review}


@click.command()
@options.reports
@click.pass_context
def recover(ctx: click.Context, as_json: bool) -> None:
    """Store the runs that a crash or a database failure left in their journals."""
    from store.service import recover as recover_journals

    stored, problems = recover_journals(open_store())
    lines = [
        f"Stored run {r.record.run_id} of {r.record.program}: "
        f"task {task_of(r.record)}, archive {r.archive}."
        for r in stored
    ]
    value = {"stored": [_plain(each) for each in stored], "problems": problems}
    report(as_json, value, "\n".join(lines) or "Nothing to recover.")
    for problem in problems:
        warn(problem)
    ctx.exit(1 if problems else 0)
