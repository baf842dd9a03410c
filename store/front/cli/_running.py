"""Commands that run programs."""

import sys
from pathlib import Path
from typing import Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._output import say
from store.front.cli._rows import run_rows
from store.front.cli._run_command import RunCommand

_outcome = options.several(
    click.option("--junit", type=options.FILE, help="Also write the results as JUnit XML."),
    click.option("--summary", type=options.FILE, help="Also write a Markdown summary."),
    click.option(
        "--fail-on",
        type=click.Choice(["held", "repair"]),
        help="Exit with 1 if a run was held for review (held), or needed any new repair (repair).",
    ),
)
_of_a_run = options.several(
    _outcome, flags.inputs, flags.repair, flags.repairers, flags.browser, options.changes
)


@click.command()
@flags.programs
@flags.jobs
@flags.rows
@click.option("--results", type=options.FILE, help="Write the result of each row to this CSV file.")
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
    command = RunCommand(ctx, given)
    from store.front.tasks import Job, execute, is_pattern, options_for, select_programs

    repository, chosen = command.repository, command.options
    if rows:
        run_rows(command, names[0], rows, results, jobs)
    elif len(names) == 1 and not is_pattern(names[0]):
        with command.printing():
            result = execute(
                repository,
                names[0],
                chosen,
                browser=command.browser,
                progress=None if command.as_json else command.step_printer(names[0]),
                narrate=command.narrate,
            )
        command.end_with(result)
    else:
        selected = select_programs(repository, patterns)
        runs = list(map(Job, selected, options_for(repository, selected, chosen)))
        command.run_all(runs, jobs)


@click.command()
@click.argument("name")
@flags.mend
@click.option("--resume", is_flag=True, help="First replay the changes of the last unfinished fix.")
@_of_a_run
@click.pass_context
def fix(ctx: click.Context, /, name: str, resume: bool, **given: Any) -> None:
    """Run a program, and fix it where it stops, with the page still open.

    When the run stops, type one of these commands: find TEXT, use N or TARGET, insert STEP, replace
    STEP, skip, back N, undo, wait, expect CONDITION, record, point or quit. With --mend it first
    searches for a fix, and asks you only where it cannot go on. If the whole task then passes, your
    changes are stored as one edit.
    """
    command = RunCommand(ctx, given)
    from store.front.tasks import fix as run_and_mend

    def read() -> str | None:
        click.echo("fix> ", nl=False)
        line = sys.stdin.buffer.readline().decode(errors="backslashreplace")
        if not (sys.stdin.isatty() and line):
            say(line.strip())
        return line or None

    with command.printing():
        talk: dict[str, Any] = {"read": read, "tell": say, "progress": command.step_printer(name)}
        talk["resume"] = resume
        result = run_and_mend(command.repository, name, command.options, command.browser, **talk)
    command.end_with(result)
