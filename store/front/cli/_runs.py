"""Commands that show and recover runs."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import emit, listing, paged, report, say, warn, when
from store.front.cli._telling import task_of, tell_run

if TYPE_CHECKING:
    from store.repository import Batch, BatchRow, Repository, Run

_BATCHES_LISTED = 20


@click.command()
@click.argument("which", metavar="[NAME|ID]", required=False)
@click.option(
    "--task", type=click.Choice(["passed", "failed"]), help="Only runs whose task had this result."
)
@click.option("--batches", is_flag=True, help="List only batches, however old.")
@options.period
@options.limit
@options.tabulates
def runs(
    which: str | None, limit: int | None, batches: bool, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List runs and batches, or show one: a run step by step, a batch row by row."""
    from store.repository import Paging, find_batch, find_run, list_batches, list_single_runs

    repository, form = open_store(), {"as_json": as_json, "as_csv": as_csv}
    warn_of_old_batches(repository)
    if batches:
        period = filters["since"], filters["until"]
        _list_batches(repository.read(list_batches, which, Paging(limit), *period), form)
        return
    if found := which and repository.read(find_run, which):
        _show_run(repository, found, as_json=as_json)
        return
    if batch := which and repository.read(find_batch, which):
        _list_rows(repository, batch, form)
        return

    columns: dict[str, Any] = {
        "run": lambda r: r.record.run_id,
        "program": lambda r: f"{r.record.program}@{r.record.base_version}",
        "when (UTC)": lambda r: when(r.record.started),
        "task": lambda r: task_of(r.record),
        "archive": lambda r: r.fate,
        "row": lambda r: r.record.row or "",
        "error": lambda r: r.record.error.code if r.record.error else "",
        "content": lambda r: "erased" if r.erasure else "",
    }
    if any(form.values()) or any(filters.values()):
        found_runs = paged(
            partial(repository.runs, which, **filters), limit, whole=any(form.values())
        )
        listing(found_runs, columns, _plain, empty="No such runs.", **form)
        return

    single = paged(partial(repository.read, list_single_runs, which), limit, whole=False)
    recent = repository.read(list_batches, which, Paging(limit or _BATCHES_LISTED))
    empty = "No single runs." if recent else "No runs. `store run NAME` makes one."
    listing(single, columns, _plain, empty=empty, **form)
    for each in recent:
        say(_in_a_line(each))
    if len(recent) == _BATCHES_LISTED:
        say("`store runs --batches` lists older batches too.")


def warn_of_old_batches(repository: "Repository") -> None:
    from store.repository import has_batches_to_upgrade

    if repository.read(has_batches_to_upgrade):
        warn("This leaves out the store's batches. `store upgrade` moves them into its history.")


def _show_run(repository: "Repository", run: "Run", *, as_json: bool) -> None:
    from store.front.wording import changes_in_words, view_of

    view, record = view_of(repository, run), run.record
    if not as_json:
        tell_run(view, run)
        return
    scene = record.scene and record.scene.model_dump(mode="json")
    shown = {"steps": [each.plain() for each in view.steps], "changes": changes_in_words(view)}
    emit(_plain(run) | shown | {"scene": scene, "record": record.plain()})


def _list_batches(found: "list[Batch]", form: dict[str, bool]) -> None:
    from store.front.wording import batch_in_words

    columns: dict[str, Any] = {
        "batch": lambda each: each.id,
        "program": lambda each: each.program,
        "when (UTC)": lambda each: when(each.at),
        "actor": lambda each: each.actor,
        "rows": batch_in_words,
    }
    listing(found, columns, lambda each: each.plain(), empty="No batches.", **form)


def _in_a_line(batch: "Batch") -> str:
    from store.front.wording import batch_in_words

    began = f"{when(batch.at)} UTC, by {batch.actor}"
    return f"Batch {batch.id} of {batch.program}, {began}: {batch_in_words(batch)}"


def _list_rows(repository: "Repository", batch: "Batch", form: dict[str, bool]) -> None:
    from store.front.tasks import each_row

    columns: dict[str, Any] = {
        "row": lambda row: row.number,
        "state": lambda row: row.state,
        "wrote": lambda row: row.wrote,
        "run": lambda row: row.run_id or "",
        "values": lambda row: row.values_in_words,
    }
    if not any(form.values()):
        say(_in_a_line(batch), bold=True)

    def plain(row: "BatchRow") -> dict[str, Any]:
        return row.plain() | {"params": row.stored and row.stored.values}

    listing(each_row(repository, batch.id), columns, plain, empty="", **form)


def _plain(stored: "Run") -> dict[str, Any]:
    from store.front.tasks import RunResult

    record = stored.record
    facts = {"id": stored.id, "started": record.started, "actor": record.actor}
    review = stored.review and stored.review.plain()
    return (
        RunResult(record, stored, stored.refusal).plain()
        | facts
        | {"review": review, "erased": stored.erasure is not None}
    )


@click.command()
@options.reports
@click.pass_context
def recover(ctx: click.Context, as_json: bool) -> None:
    """Store the runs that a crash or a database failure left in their journals."""
    from store.run import recover as recover_journals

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
