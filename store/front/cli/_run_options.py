"""The options of a run, as flags and as `RunOptions`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.front.cli._options import FILE, FOLDER, several
from store.program import Code, ProgramError

if TYPE_CHECKING:
    from store.front.tasks import RowSelection
    from store.run import RunOptions

_LOOKUP = click.IntRange(0, 30_000)

programs = several(
    click.argument("names", nargs=-1, metavar="NAME[@N]|PATTERN..."),
    click.option(
        "--all", "everything", is_flag=True, help="Run every program that is not retired."
    ),
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    default=1,
    help="How many runs may go on at once. Default: 1.",
)
_params = several(
    click.option(
        "-p",
        "--param",
        "pairs",
        multiple=True,
        metavar="KEY=VALUE",
        help="Set a parameter. Repeatable.",
    ),
    click.option("--params-file", type=FILE, help="A JSON or YAML mapping of parameters."),
)
waits = several(
    click.option("--lookup-wait", "lookup_wait_ms", type=_LOOKUP, metavar="MS",
                 help="How long a step waits for its target. Default: 2000."),
    click.option("--max-lookup-wait", "max_lookup_wait_ms", type=_LOOKUP, metavar="MS",
                 help="The longest wait for a target that is late, and the longest wait that a "
                 "step may learn. Default: 10000."),
    click.option("--expect-wait", "expect_wait_ms", type=click.IntRange(0, 3_600_000), metavar="MS",
                 help="How long conditions may take to become true. Default: 10000."),
)  # fmt: skip
inputs = several(_params, waits)
certificates = click.option(
    "--ignore-certificate-errors",
    is_flag=True,
    help="Accept an invalid TLS certificate, such as a staging site's self-signed one.",
)
browser = several(
    certificates,
    click.option("--headed", is_flag=True, help="Show the browser."),
    click.option(
        "--storage-state",
        type=FILE,
        help="Start from a saved login: a Playwright storage state file.",
    ),
    click.option(
        "--out",
        "downloads",
        type=FOLDER,
        help="The folder for downloads. Default: the current one.",
    ),
)
repair = several(
    click.option("--no-repair", is_flag=True, help="Never repair, and never learn a wait."),
    click.option("--review", is_flag=True, help="Hold every repair for a person's approval."),
    click.option(
        "--propose-only", is_flag=True, help="Stop before a repaired action, and show it."
    ),
    click.option("--no-pictures", is_flag=True, help="Take no screenshots of a repair."),
)
disposable = click.option(
    "--disposable",
    multiple=True,
    metavar="ORIGIN",
    help="A test site whose data does not matter. Requests that differ from those of the last "
    "passing run may be sent to it. `store run` uses this only with --mend. Repeatable.",
)
mend = several(
    click.option(
        "--mend",
        is_flag=True,
        help="If no repair helps, search for an edit of the steps, and hold it for review.",
    ),
    disposable,
)
agent = click.option(
    "--agent",
    metavar="PROVIDER:NAME",
    help="With --mend: the model that takes over if the search finds no edit.",
)
repairers = several(
    click.option("--repairer", "repairers", multiple=True, metavar="WHO",
                 help="Who proposes repairs: built-in (the default), ask, model:PROVIDER:NAME or "
                 "MODULE:CALLABLE. Repeat it to try several in order."),
    click.option("--model-timeout", type=click.FloatRange(0, 3_600, min_open=True), default=60,
                 metavar="SECONDS", help="How long a model may take to answer. Default: 60."),
)  # fmt: skip


def _row_numbers(_: click.Context, __: click.Parameter, text: str | None) -> set[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\s*\d{1,6}(-\d{1,6})?\s*(,\s*\d{1,6}(-\d{1,6})?\s*)*", text):
        raise click.BadParameter("give row numbers, such as 3,17-20")
    ranges = [sorted(map(int, each.split("-"))) for each in text.split(",")]
    return {number for each in ranges for number in range(each[0], each[-1] + 1)}


rows = several(
    click.option("--rows", type=FILE, help="A CSV or .xlsx file: one run for each of its rows."),
    click.option("--only-rows", metavar="N,N-N", callback=_row_numbers,
                 help="Run only these rows, even if they were sent before."),
    click.option("--resume", is_flag=True,
                 help="Continue the last batch with the rows that have sent nothing."),
    click.option("--restart", is_flag=True,
                 help="Abandon an unfinished batch, and send every row of the file."),
)  # fmt: skip


def row_selection(names: Sequence[str], given: dict[str, Any]) -> "RowSelection | None":
    """Remove the options about rows from `given`, and return them.

    Return None if none of them was passed.
    """
    path, only, resume, restart = map(given.pop, ("rows", "only_rows", "resume", "restart"))
    if not (path or only or resume or restart):
        return None
    if resume and restart:
        raise click.UsageError("Pass --resume or --restart, not both.")
    if not (path or resume):
        raise click.UsageError("--only-rows and --restart need --rows.")
    if len(names) != 1:
        raise click.UsageError("--rows and --resume take one program.")
    from store.front.tasks import RowSelection

    return RowSelection(path, only, resume, restart)


def patterns(names: Sequence[str], everything: bool) -> Sequence[str]:
    if everything == bool(names):
        raise click.UsageError("Name a program, or pass --all.")
    return names or ["*"]


def run_options(
    *,
    pairs: Sequence[str] = (),
    params_file: Path | None = None,
    repairers: Sequence[str] = (),
    model_timeout: float = 60,
    no_repair: bool = False,
    no_pictures: bool = False,
    **flags: Any,
) -> "RunOptions":
    from store.front.tasks import load_repairers
    from store.run import RunOptions

    if not all("=" in pair for pair in pairs):
        raise click.UsageError("-p takes KEY=VALUE.")
    params = _read_params(params_file) if params_file else {}
    return RunOptions(
        params=params | dict(pair.split("=", 1) for pair in pairs),
        repair=not no_repair,
        pictures=not no_pictures,
        agent_timeout_seconds=model_timeout,
        repairer=load_repairers(repairers, model_timeout),
        **{key: value for key, value in flags.items() if value is not None},
    )


def _read_params(file: Path) -> dict[str, str]:
    from store.files.formats import parse_json, parse_yaml, read_bytes

    content, source = read_bytes(file), str(file)
    data = parse_json(content, source) if file.suffix == ".json" else parse_yaml(content, source)[0]
    if not isinstance(data, dict) or not all(
        isinstance(each, str | bool) for each in data.values()
    ):
        raise ProgramError(Code.INVALID, f"{file} must map each parameter's name to its text.")
    return {
        key: str(each).lower() if isinstance(each, bool) else str(each)
        for key, each in data.items()
    }
