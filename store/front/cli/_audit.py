"""Commands that ask about repairs, and decide on held ones."""

from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import listing, paged, report, say, when
from store.front.cli._programs import announce_all
from store.program import Status, counted

if TYPE_CHECKING:
    from store.repository import Changed, Run


@click.command()
@click.argument("name", required=False)
@click.option("--status", type=click.Choice(get_args(Status)), help="Only this status.")
@click.option("--proposer", help="Only repairs from this proposer, such as built-in or wait.")
@options.period
@options.limit
@options.tabulates
def repairs(
    name: str | None, limit: int | None, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List proposed repairs and learned waits, with the status of each."""
    from store.front.wording import status_of

    columns: dict[str, Any] = {
        "id": lambda r: r.id,
        "program": lambda r: f"{r.program}@{r.base_version}",
        "step": lambda r: r.step_index + 1,
        "status": status_of,
        "old target": lambda r: r.old_target,
        "new target": lambda r: r.new_target or ("(erased)" if r.erased else ""),
        "proposer": lambda r: r.proposer,
        "when (UTC)": lambda r: when(r.decided_at or r.at),
        "decided by": lambda r: "(the rules)" if r.by_the_rules else r.decided_by or "",
        "because": lambda r: r.decided_because or "",
        "undone in": lambda r: f"{r.program}@{r.undone_in}" if r.undone_in else "",
        "content": lambda r: "erased" if r.erased else "",
    }
    if as_csv:
        columns |= {
            "ran (UTC)": lambda r: when(r.at),
            "run": lambda r: r.run_id,
            "refusal": lambda r: r.refusal.code if r.refusal else "",
        }
    found = paged(partial(open_store().repairs, name, **filters), limit, whole=as_json or as_csv)
    form = {"as_json": as_json, "as_csv": as_csv}
    listing(found, columns, lambda r: r.plain(), empty="No repairs.", **form)
    if not as_json:
        click.echo("Edits and fixes are not repairs. `store changes` lists all.", err=True)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--kind",
    type=click.Choice(["add", "edit", "repair", "rollback", "retirement", "rejection"]),
    help="Only this kind. edit covers edits by hand, by `store fix`, by --mend and by agents.",
)
@click.option("--person", help="Only what this person proposed or decided.")
@options.period
@options.limit
@options.tabulates
def changes(
    name: str | None, limit: int | None, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List every change: who proposed and decided it, when, why, and its evidence."""
    from store.front.wording import CHANGE_COLUMNS
    from store.repository import Paging, Wanted, list_changes

    repository, wanted = open_store(), Wanted(name, **filters)

    def fetch(**paging: int) -> "list[Changed]":
        return repository.read(list_changes, wanted, Paging(**paging))

    found = paged(fetch, limit, whole=as_json or as_csv)
    form = {"as_json": as_json, "as_csv": as_csv}
    listing(found, CHANGE_COLUMNS, lambda c: c.plain(), empty="No such changes.", **form)


_held = options.several(
    click.argument("ids", nargs=-1, required=True, metavar="ID..."),
    click.option(
        "--alike",
        is_flag=True,
        help="Also decide the same change in other programs for the same site.",
    ),
    options.changes,
)


@click.command()
@_held
def approve(
    ids: tuple[str, ...], alike: bool, as_json: bool, reason: str, actor: str | None
) -> None:
    """Approve held repairs or edits, and store them as new versions.

    ID is the id of a repair or of a run, as `store held` lists it.
    """
    from store.repository import approve_all, stamp

    repository = open_store()
    runs = repository.write(approve_all, ids, stamp(actor, reason), alike=alike)
    made = [repository.get(each.record.program, each.version + 1) for each in runs]
    announce_all([(each, True) for each in made], as_json, single=len(ids) == 1 and not alike)


@click.command()
@_held
@click.option(
    "--step",
    "steps",
    type=click.IntRange(1, 10**6),
    multiple=True,
    help="The step whose repair is wrong. The run's other repairs may be tried again. Repeatable.",
)
def reject(
    ids: tuple[str, ...],
    alike: bool,
    steps: tuple[int, ...],
    as_json: bool,
    reason: str,
    actor: str | None,
) -> None:
    """Reject held repairs or edits, so that they are not tried again.

    ID is the id of a repair or of a run, as `store held` lists it.
    """
    from store.repository import own_repairs, reject_all, stamp

    if steps and len(ids) > 1:
        raise click.UsageError("--step takes one ID. --alike covers other programs.")
    by, indexes = stamp(actor, reason), {number - 1 for number in steps}
    runs = open_store().write(reject_all, ids, by, alike=alike, steps=indexes)
    lines = []
    for run in runs:
        numbers = ", ".join(str(each.id) for each in own_repairs(run) if not each.spared)
        what = f"the edit of run {run.record.run_id}" if run.is_an_edit else f"repair {numbers}"
        lines.append(f"Rejected {what} of {run.record.program}. It is not tried again.")
        spared = (each for each in own_repairs(run) if each.spared)
        lines += (f"The next run may repair step {each.step_index + 1} again." for each in spared)
    rejected = [each.id for run in runs for each in own_repairs(run)]
    run_ids = [each.record.run_id for each in runs]
    report(as_json, {"rejected": rejected, "runs": run_ids}, "\n".join(lines))


@click.command()
@click.argument("name", required=False)
@options.tabulates
def held(name: str | None, **form: bool) -> None:
    """List the repairs and edits that wait for review."""
    from store.front.tasks import RunResult
    from store.front.wording import changes_in_words, view_of
    from store.repository import waiting

    repository = open_store()
    entries = repository.read(waiting, name and repository.get(name).program)
    replays = {each.latest.id: each.replays for each in entries}

    def in_words(run: "Run") -> list[str]:
        return changes_in_words(view_of(repository, run))

    def plain(run: "Run") -> dict[str, Any]:
        added = {"changes": in_words(run), "replays": replays[run.id]}
        return RunResult(run.record, run).plain() | added

    columns: dict[str, Any] = {
        "id": lambda run: run.held_id,
        "program": lambda run: f"{run.record.program}@{run.version}",
        "change": lambda run: "; ".join(in_words(run)),
        "held because": lambda run: "; ".join(run.held_because),
        "passed by replay": lambda run: replays[run.id] if run.is_an_edit else "",
        "last run (UTC)": lambda run: when(run.at),
    }
    if any(form.values()) or not entries:
        listing([each.latest for each in entries], columns, plain, empty="Nothing waits.", **form)
        return
    for entry in entries:
        run = entry.latest
        say(f"{run.held_id}  {run.record.program}@{run.version}", bold=True)
        for line in in_words(run):
            say(f"  {line}")
        by_replay = f", {entry.replays} passed by replay" if entry.replays else ""
        runs = f"{counted(len(entry.runs), 'run')}{by_replay}, the last at {when(run.at)} UTC"
        say(f"  Held, because {'; '.join(run.held_because)}. {runs}.\n")
    say("Decide with `store approve ID` or `store reject ID`.")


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
    "--at-least",
    type=click.IntRange(1, 10**9),
    default=2,
    help="How many committed repairs make a step unstable. Default: 2.",
)
@options.tabulates
def unstable(name: str | None, at_least: int, **form: bool) -> None:
    """List steps that keep being repaired, or that pass only with an earlier target."""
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
