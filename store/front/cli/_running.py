"""Commands that run programs."""

import sys
from pathlib import Path
from typing import Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._output import say
from store.front.cli._rows import run_rows
from store.front.cli._session import Session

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


@click.command()
@flags.programs
@flags.jobs
@flags.rows
@click.option("--results", type=options.FILE, help="Write what became of each row, as CSV.")
@click.option("--trace", type=options.FOLDER, help="Write Playwright's trace of a failed run here.")
@flags.mend
@flags.agent
@_of_a_run
@click.pass_context
def run(
    ctx: click.Context,
    /,
    names: tuple[str, ...],
    everything: bool,
    jobs: int,
    results: Path | None,
    **given: Any,
) -> None:
    """Run programs, repair what the rules allow, and archive the results.

    NAME@N runs an old version, without repair. A secret comes from $STORE_PARAM_<NAME>.
    """
    patterns = flags.patterns(names, everything)
    rows = flags.row_selection(names, given)
    if results and not rows:
        raise click.UsageError("--results needs --rows or --resume.")
    if results and rows and rows.path and rows.path.resolve() == results.resolve():
        raise click.UsageError("--results would replace the file of rows. Name another.")
    session = Session(ctx, given)
    from store.front.tasks import Job, execute, is_pattern, options_for, select_programs

    repository, chosen = session.repository, session.options
    if rows:
        run_rows(session, names[0], rows, results, jobs)
    elif len(names) == 1 and not is_pattern(names[0]):
        with session.printing():
            result = execute(
                repository,
                names[0],
                chosen,
                browser=session.browser,
                progress=None if session.as_json else session.step_printer(names[0]),
                narrate=session.narrate,
            )
        session.end_with(result)
    else:
        selected = select_programs(repository, patterns)
        runs = list(map(Job, selected, options_for(repository, selected, chosen)))
        session.run_all(runs, jobs)


@click.command()
@click.argument("name")
@flags.mend
@click.option("--resume", is_flag=True, help="Begin with the moves of the last unfinished fix.")
@_of_a_run
@click.pass_context
def fix(ctx: click.Context, /, name: str, resume: bool, **given: Any) -> None:
    """Run a program, and mend it where it stops, with the page still open.

    At a stop it reads lines: find TEXT, use N or TARGET, insert STEP, replace STEP, skip, back N,
    undo, wait, expect CONDITION, record, point and quit. With --mend it searches first, and asks
    only what it must. If the whole task then passes, the changes become one edit.
    """
    session = Session(ctx, given)
    from store.front.tasks import fix as run_and_mend

    def read() -> str | None:
        click.echo("fix> ", nl=False)
        line = sys.stdin.buffer.readline().decode(errors="backslashreplace")
        if not (sys.stdin.isatty() and line):
            say(line.strip())
        return line or None

    with session.printing():
        talk: dict[str, Any] = {"read": read, "tell": say, "progress": session.step_printer(name)}
        talk["resume"] = resume
        result = run_and_mend(session.repository, name, session.options, session.browser, **talk)
    session.end_with(result)
