"""The command that takes the report of a run from another executor."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import emit
from store.front.cli._telling import StepPrinter, tell_result
from store.program import ProgramError

if TYPE_CHECKING:
    from store.front.tasks import RunResult
    from store.program import Report, RunRecord
    from store.repository import Repository

_ERROR = re.compile(rb'"error"\s*:\s*"(?:[^"\\]|\\.)*+"')
# Each escape in JSON text. The group is half of a surrogate pair, standing alone.
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@options.changes
@click.pass_context
def submit(ctx: click.Context, file: str, as_json: bool, reason: str, actor: str | None) -> None:
    """Store a run that another executor made, and commit its repair if the rules allow.

    FILE is a report in JSON, or - for standard input. `store schema --report` describes it. The
    exit statuses are those of `store run`, and a refused repair also exits with 1.
    """
    report = _read(file)
    from store.front.wording import RunView
    from store.repository import record_from, stamp

    repository = open_store()
    record = repository.read(record_from, report, stamp(actor, reason))
    program = repository.get(record.program, record.base_version).definition
    result = _archive(repository, record)
    if as_json:
        emit(result.plain())
    else:
        for step in result.record.steps:
            StepPrinter(program)(program, step)
        tell_result(result, RunView(result.record, program, result.stored))

    if result.task == "failed" or (result.stored and result.stored.refusal):
        ctx.exit(1)
    ctx.exit(0 if result.stored else 3)


def _read(file: str) -> "Report":
    from store.files.formats import parse_json, read_bytes, read_stream
    from store.program import report_from

    source = "The standard input" if file == "-" else file
    content = read_stream(sys.stdin.buffer, source) if file == "-" else read_bytes(Path(file))
    return report_from(parse_json(_ERROR.sub(_without_half_pairs, content), source))


def _without_half_pairs(error: re.Match[bytes]) -> bytes:
    """Replace each lone surrogate in an error message, so that the report can still be read.

    JavaScript leaves one when it cuts a text inside an emoji.
    """
    return _ESCAPE.sub(lambda each: rb"\ufffd" if each[1] else each[0], error[0])


def _archive(repository: "Repository", record: "RunRecord") -> "RunResult":
    from store.front.tasks import RunResult
    from store.program import Failure

    try:
        stored = repository.archive_reported(record)
    except ProgramError as error:
        if not error.is_the_stores:
            raise
        message = f"{error.message} Keep the report, and submit it again."
        return RunResult(record, None, Failure(code=error.code, message=message))
    return RunResult(stored.record, stored, stored.refusal)
