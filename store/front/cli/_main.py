"""The entry point. Commands import what they need when they run, so that each starts quickly."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Any

import click

from store.front.cli import (
    _audit,
    _authoring,
    _custody,
    _demo,
    _erasing,
    _fleet,
    _healing,
    _programs,
    _running,
    _runs,
    _serving,
    _submitting,
)
from store.front.cli._output import emit, warn
from store.program import Code, ProgramError

JOBS = {
    "Every day": "run fix heal list runs repairs held approve reject serve",
    "Make programs": "demo record import add pull suggest edit check show schema",
    "History": "changes log diff blame unstable rollback retire report",
    "Audit": "verify checkpoint prove export erasures",
    "Look after the store": "recover restore erase prune upgrade",
    "Other executors, workers and agents": "submit enqueue worker jobs mcp",
}


class _Store(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                lines = [
                    (f"{n:10}", self.commands[n].get_short_help_str(200)) for n in names.split()
                ]
                formatter.write_dl(lines)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProgramError as error:
            warn(f"error: {error.message} [{error.code}]")
            if ctx.meta.get("json"):
                facts = {
                    "code": error.code,
                    "message": error.message,
                    "step_index": error.step_index,
                }
                emit({"error": facts})
            ctx.exit(1 if error.code == Code.STORE_VERIFY_FAILED else 2)


@click.group(cls=_Store, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="program-store")
@click.option("--db", metavar="PATH|URL", help="The store. Default: $STORE_DB, then store.db.")
@click.pass_context
def store(ctx: click.Context, db: str | None) -> None:
    """A versioned store of browser programs, with their repair history.

    Start with `store demo`. A program is a saved browser task. A repair gives one step a new
    target, and is kept only if the whole task then passes. Any other change is an edit, which only
    a person commits. A change that waits for a person's review is "held".

    Exit status: 0 done, 1 the task or the verification failed, 2 bad usage or input, 3 the task
    passed but its record was not stored.
    """
    ctx.meta["db"] = db


for _module in (
    _programs,
    _authoring,
    _running,
    _healing,
    _runs,
    _submitting,
    _audit,
    _custody,
    _erasing,
    _serving,
    _fleet,
    _demo,
):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            store.add_command(_command)


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # so that a stopped run leaves its record
        signal.signal(stop, signal.default_int_handler)
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them is slow
    gc.set_threshold(50_000)  # imports make many objects, and hardly any garbage
    atexit.register(gc.freeze)  # or Python would spend 0.2 s on collecting them as it exits
    store(prog_name="store")
