"""`store demo`: the real commands, on a site of our own."""

import contextlib
import tempfile
from pathlib import Path

import click

from store.front.cli._options import FILE
from store.front.cli._output import say
from store.program import Code, ProgramError

_RUN = "run save-a-note --lookup-wait 500 --max-lookup-wait 2000"
# Each part has the site's release, what to say, and commands with their expected exit statuses.
_TOUR = [
    (1, "Store a program and run it.", [("add save-a-note.yaml", 0), (_RUN, 0)]),
    (
        2,
        'The site renames "Save" to "Keep it". The name does not prove that it is the same button, '
        "but it sends the same request. The task passes, and only then is the repair committed.",
        [(_RUN, 0)],
    ),
    (
        3,
        'Now "Keep it safe" stands there. It would even pass the condition, but it locks the note. '
        "Its request is stopped before it leaves.",
        [(_RUN, 1)],
    ),
    (
        4,
        "The button moves into a menu. A repair cannot add a step, but --mend searches for an edit "
        "that sends the same request. A person then approves it.",
        [(f"{_RUN} --mend --expect-wait 1000", 0), ("approve RUN_ID", 0), (_RUN, 0)],
    ),
    (
        4,
        "The history has all of it.",
        [(line, 0) for line in ("log save-a-note", "diff save-a-note", "repairs", "verify")],
    ),
]


@click.command()
@click.option("--keep", type=FILE, metavar="FILE", help="Keep the demo's store in this new file.")
@click.option("--headed", is_flag=True, help="Show the browser.")
@click.pass_context
def demo(ctx: click.Context, keep: Path | None, headed: bool) -> None:
    """See a pass, a repair, a stopped guess, a proposed edit and the history, on a local site."""
    from store.front.demo import PROGRAM, DemoSite

    if keep and keep.exists():
        raise ProgramError(Code.INVALID, f"{keep} exists. Name a new file.")
    program = PROGRAM.read_text(encoding="utf-8")
    database = str(keep.absolute()) if keep else "store.db"
    with DemoSite() as site, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("save-a-note.yaml").write_text(program.replace("SITE", site.url), encoding="utf-8")
        for number, (site.release, text, commands) in enumerate(_TOUR, 1):
            say(f"\n{number}. {text}", "cyan", bold=True)
            for line, expected in commands:
                line = line.replace("RUN_ID", _held_in(database)) if "RUN_ID" in line else line
                say(f"\n$ store {line}", bold=True)
                extra = ["--headed"] if headed and line.startswith("run") else []
                arguments = ["--db", database, *line.split(), *extra]
                status = ctx.find_root().command.main(arguments, standalone_mode=False) or 0
                if status != expected:
                    ctx.exit(status or 1)


def _held_in(database: str) -> str:
    from store.repository import Repository

    with Repository(database) as repository:
        return repository.held()[0].held_id
