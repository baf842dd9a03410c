"""Commands that drop content, and leave the ledger's records as they are."""

import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import listing, report, when
from store.program import counted, printable

if TYPE_CHECKING:
    from store.repository import Erased


@click.command()
@click.option(
    "--before",
    type=options.Moment(),
    help="Delete screenshots from before this time. Default: a year ago.",
)
@options.changes
def prune(before: datetime | None, as_json: bool, reason: str, actor: str | None) -> None:
    """Delete old screenshots, and keep their digests.

    The screenshots of held repairs are not deleted.
    """
    cutoff = before or datetime.now(UTC) - timedelta(days=365)
    count = open_store().prune(cutoff, reason=reason, actor=actor)
    report(
        as_json, {"pictures": count}, f"Dropped {count:,} pictures from before {cutoff:%Y-%m-%d}."
    )


@click.command()
@options.tabulates
def erasures(**form: bool) -> None:
    """List the erasures: who erased which runs, when and why."""
    from store.repository import list_erasures

    found = [{"id": id} | each.plain() for id, each in open_store().read(list_erasures)]
    columns: dict[str, Any] = {
        "record": lambda each: each["id"],
        "when (UTC)": lambda each: when(each["at"]),
        "actor": lambda each: each["actor"],
        "reason": lambda each: each.get("reason", ""),
        "runs": lambda each: " ".join(each["runs"]),
    }
    listing(found, columns, dict, empty="Nothing was erased.", **form)


@click.command()
@click.option("--run", "runs", multiple=True, metavar="ID", help="Erase this run. Repeatable.")
@click.option(
    "--containing",
    metavar="TEXT",
    help="Erase the runs that contain this text, in any letter case.",
)
@click.option("--before", type=options.Moment(), help="Erase the runs that began before this time.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@options.changes
@click.pass_context
def erase(ctx: click.Context, /, dry_run: bool, yes: bool, as_json: bool, **given: Any) -> None:
    """Permanently erase the parameters and page content that runs have stored.

    It exits with 1 if a held run, a running job or a journal still has the content.
    """
    from store.front.tasks import erase as erase_from

    repository = open_store()
    if not (dry_run or yes) and sys.stdin.isatty():
        plan = erase_from(repository, dry_run=True, **given)
        click.echo(printable(_told(plan, "This would erase")), err=True)
        click.confirm("It cannot be undone. Erase?", abort=True, err=True)
    erased = erase_from(repository, dry_run=dry_run, **given)
    report(as_json, erased.model_dump(), _told(erased, "This would erase" if dry_run else "Erased"))
    ctx.exit(0 if erased.is_complete or dry_run else 1)


def _told(erased: "Erased", verb: str) -> str:
    lines = [
        f"{verb} the content of {counted(len(erased.runs), 'run')}, with the evidence of "
        f"{counted(erased.repairs, 'repair')} and {counted(erased.pictures, 'picture')}."
    ]
    if erased.rows:
        lines.append(f"{verb} the values of {counted(erased.rows, 'row')} in batches.")
    notes = {
        "The runs": erased.runs,
        "Queued jobs that have it, and are cancelled with it": erased.cancelled_jobs,
        "Not erased, since these jobs are running. Erase again after them": erased.running_jobs,
        "Not erased from these journals. Erase again after their runs have ended, or delete one "
        "that `store recover` cannot read": erased.journals,
        "Not erased until someone approves or rejects these held repairs and edits": erased.held,
        "Records that cannot be erased (definitions, reasons, older runs)": erased.out_of_reach,
        "These files may have the content too": erased.files,
    }
    for label, items in notes.items():
        more = f" and {len(items) - 20:,} more (see --json)" if len(items) > 20 else ""
        lines += [f"{label}: {', '.join(map(str, items[:20]))}{more}."] if items else []
    if erased.unfinished:
        lines.append("An earlier erasure has left its bytes in the files. Any erase finishes that.")
    return "\n".join(lines)
