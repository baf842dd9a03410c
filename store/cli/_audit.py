"""Commands that ask about repairs, and decide on held ones."""

from functools import partial
from typing import Any, get_args

import click

from store.cli import _options as options
from store.cli._options import open_store
from store.cli._output import listing, paged, report, when
from store.cli._programs import announce_all
from store.program import Status


@click.command()
@click.argument("name", required=False)
@click.option("--status", type=click.Choice(get_args(Status)), help="Only this status.")
@click.option("--proposer", help="Only this proposer, such as built-in or wait.")
@click.option("--since", type=options.Moment(), help="From this time on (UTC).")
@click.option("--until", type=options.Moment(end_of_day=True), help="Up to this time (UTC).")
@options.limit
@options.tabulates
def repairs(
    name: str | None, limit: int | None, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List proposals and learned waits, whatever became of them."""
    columns: dict[str, Any] = {
        "id": lambda r: r.id,
        "program": lambda r: f"{r.program}@{r.base_version}",
        "step": lambda r: r.step_index + 1,
        "status": lambda r: r.status,
        "old target": lambda r: r.old_target,
        "new target": lambda r: r.new_target or "",
        "proposer": lambda r: r.proposer,
        "when (UTC)": lambda r: when(r.at),
    }
    if as_csv:
        columns |= {
            "run": lambda r: r.run_id,
            "refusal": lambda r: r.refusal.code if r.refusal else "",
        }
    found = paged(partial(open_store().repairs, name, **filters), limit, whole=as_json or as_csv)
    listing(
        found, columns, lambda r: r.plain(), as_json=as_json, as_csv=as_csv, empty="No repairs."
    )


_BARRED = "It is not tried again until an edit."
_held = options.several(
    click.argument("ids", type=int, nargs=-1, required=True, metavar="ID..."),
    click.option(
        "--alike", is_flag=True, help="Also the same change on the same site in other programs."
    ),
    options.changes,
)


@click.command()
@_held
def approve(
    ids: tuple[int, ...], alike: bool, as_json: bool, reason: str, actor: str | None
) -> None:
    """Commit held repairs, each with the other repairs of its run."""
    from store.repository import decide_in, stamp

    repository = open_store()
    runs = decide_in(repository, ids, "approved", stamp(actor, reason), alike=alike)
    made = [repository.get(each.record.program, each.version + 1) for each in runs]
    announce_all([(each, True) for each in made], as_json, single=len(ids) == 1 and not alike)


@click.command()
@_held
def reject(
    ids: tuple[int, ...], alike: bool, as_json: bool, reason: str, actor: str | None
) -> None:
    """Reject held repairs, each with the other repairs of its run."""
    from store.repository import decide_in, own_repairs, stamp

    repository, lines, rejected = open_store(), list[str](), list[int]()
    for run in decide_in(repository, ids, "rejected", stamp(actor, reason), alike=alike):
        own, name = own_repairs(run), run.record.program
        told = f"Rejected repair {', '.join(str(each.id) for each in own)} of {name}."
        if own[0].status != "rejected":
            lines.append(f"Repair {own[0].id} is committed already, by a run with the same change.")
            continue
        stale = repository.get(name).version != run.version
        lines.append(f"{told} {'It was superseded, so this bars nothing.' if stale else _BARRED}")
        rejected += [each.id for each in own]
    report(as_json, {"rejected": rejected}, "\n".join(lines))


@click.command()
@click.argument("name", metavar="NAME[@N]")
@options.tabulates
def blame(name: str, **form: bool) -> None:
    """Show which version last changed each step, and why."""
    from store.program import split_version

    repository = open_store()
    version = repository.get(*split_version(name))
    blamed = repository.blame(version.program, version.version)
    rows = list(enumerate(zip(version.definition.steps, blamed, strict=True)))
    columns: dict[str, Any] = {
        "step": lambda row: row[0] + 1,
        "action": lambda row: row[1][0],
        "version": lambda row: row[1][1].version,
        "kind": lambda row: row[1][1].kind,
        "when (UTC)": lambda row: when(row[1][1].at),
        "actor": lambda row: row[1][1].actor,
        "reason": lambda row: row[1][1].reason,
    }

    def plain(row: Any) -> dict[str, Any]:
        return {"step_index": row[0], "step": row[1][0].plain(), **row[1][1].plain()}

    listing(rows, columns, plain, empty="", **form)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--at-least", type=click.IntRange(1, 10**9), default=2, help="Committed repairs. Default: 2."
)
@options.tabulates
def unstable(name: str | None, at_least: int, **form: bool) -> None:
    """List steps that keep being repaired, or that live on an earlier target."""
    columns: dict[str, Any] = {
        "program": lambda u: u.program,
        "step": lambda u: u.step_index + 1,
        "repairs": lambda u: u.repairs,
        "flips": lambda u: u.flips,
        "runs by an earlier target": lambda u: u.known,
        "targets": lambda u: " | ".join(map(str, u.targets)),
    }
    found = open_store().unstable(name, at_least=at_least)
    listing(
        found,
        columns,
        lambda u: u.plain() | {"known": u.known},
        empty="No step keeps being repaired.",
        **form,
    )
