"""What the product's own front ends ask of a `Repository`, beyond what is promised to users."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import func, select, union_all

from store.program import Fingerprint, Program, Target
from store.repository._admission import Stamp, stamp
from store.repository._entries import Entry, Retirement, parse_entry
from store.repository._erasure import Choice, Erased, erase_runs
from store.repository._health import Health, Standing, standings, summaries
from store.repository._listings import Paging, list_repairs, list_versions
from store.repository._past import blocked_on, earlier_targets, fingerprints_for, past_of
from store.repository._proofs import checkpoint_of
from store.repository._queue import QueueTables
from store.repository._repository import Repository
from store.repository._reviews import Decision, alike_to, decide_all
from store.repository._runs import find_stored, run_view
from store.repository._tables import IS_ROLLBACK, pruned, records, repairs, reviews, runs, versions
from store.repository._versions import add_version, version_of, view_of
from store.repository._views import Repair, Run, Summary, Version
from store.repository._waiting import waiting
from store.rules import Barred, barred_by


class Start(NamedTuple):
    """What a run of a version starts from."""

    version: Version
    fingerprints: Mapping[int, Fingerprint]
    barred: Sequence[Barred]
    blocked: Mapping[str, str]


class Addition(NamedTuple):
    """A program to add. The head must still be `base`, and `source` names an imported file."""

    program: Program
    base: int
    source: str = ""


def start_of(repository: Repository, name: str, number: int | None = None) -> Start:
    """Raises now, before anything is done, if the run could not be stored."""
    repository._make_current()
    with repository._reading() as ledger:
        found = version_of(ledger, name, number)
        found.assert_active()
        return Start(
            view_of(ledger, found.seq, found.entry, found.content),
            fingerprints_for(ledger, found),
            barred_by(past_of(ledger, found.entry.program)),
            blocked_on(ledger, found.entry),
        )


def earlier_targets_of(
    repository: Repository, version: Version, index: int, *, past_fixes: bool = False
) -> list[Target]:
    with repository._reading() as ledger:
        return earlier_targets(
            ledger, version_of(ledger, version.program, version.version), index, past_fixes
        )


def decide_in(
    repository: Repository, ids: Sequence[int], decision: Decision, by: Stamp, *, alike: bool
) -> list[Run]:
    """All of them, or none."""
    with repository._writing() as ledger:
        return decide_all(ledger, ids, decision, by, alike=alike)


def queue_of(repository: Repository, name: str | None = None) -> list[tuple[Run, int]]:
    """The latest run of each entry, and how many runs the entry has."""
    with repository._reading() as ledger:
        return [(run_view(ledger, twins[-1]), len(twins)) for twins in waiting(ledger, name)]


def alike_in(repository: Repository, run: Run) -> list[Run]:
    with repository._reading() as ledger:
        return alike_to(ledger, run)


def repairs_among(
    repository: Repository, names: Sequence[str] | None, paging: Paging, **filters: Any
) -> list[Repair]:
    with repository._reading() as ledger:
        return list_repairs(ledger, None, paging, among=names, **filters)


def rollback_of(repository: Repository, version: Version) -> Version | None:
    """The first rollback that went back behind this version."""
    with repository._reading() as ledger:
        later = list_versions(ledger, version.program, Paging(after=version.id), IS_ROLLBACK)
    return next((each for each in later if (each.restores or 0) < version.version), None)


def retirement_of(repository: Repository, name: str) -> Retirement | None:
    """If the program is retired. It is among the records that no index names."""
    indexed = union_all(*(select(t.c.seq) for t in (versions, runs, repairs, reviews, pruned)))
    with repository._reading() as ledger:
        if not version_of(ledger, name).retired:
            return None
        rest = select(records.c.seq).except_(indexed.subquery().select())
        seqs = sorted(ledger.connection.scalars(rest), reverse=True)
        entries = map(parse_entry, seqs, ledger.bodies(seqs))
        return next((e for e in entries if e.type == "retirement" and e.program == name), None)


def add_all(
    repository: Repository, additions: Sequence[Addition], actor: str | None, reason: str
) -> list[Version]:
    """All of them, or none."""
    with repository._writing() as ledger:
        by = stamp(actor, reason)
        return [add_version(ledger, each.program, each.base, by, each.source) for each in additions]


def erase_in(repository: Repository, choice: Choice, by: Stamp | None) -> Erased:
    """Without a stamp, only say what would go."""
    with repository._writing() if by else repository._reading() as ledger:
        erased = erase_runs(ledger, choice, by)
    if by:
        repository._db.wipe()
    return erased


def was_imported_from(version: Version, file: str) -> bool:
    entry = version._entry
    if entry.rules > 1:
        return entry.source == file
    return f"{entry.reason}; ".startswith(f"imported from {file}; ")  # its only trace back then


def find_run(repository: Repository, run_id: str) -> Run | None:
    with repository._reading() as ledger:
        stored = find_stored(ledger, run_id)
        return run_view(ledger, stored) if stored else None


def standings_in(repository: Repository, search: str = "") -> list[Standing]:
    with repository._reading() as ledger:
        return standings(ledger, search)


def overview_of(
    repository: Repository, search: str, health: Health | None, after: str | None, limit: int
) -> tuple[list[Standing], list[Summary]]:
    """Every program that matches the search, and one page of those with this health."""
    with repository._reading() as ledger:
        everything = standings(ledger, search)
        return everything, list(summaries(ledger, everything, health, after, limit))


def records_before(
    repository: Repository, before: int | None, limit: int
) -> list[tuple[int, Entry]]:
    """The newest first, each with its number."""
    with repository._reading() as ledger:
        seqs = range(ledger.size)[:before][::-1][:limit]
        return [
            (seq, parse_entry(seq, body))
            for seq, body in zip(seqs, ledger.bodies(seqs), strict=True)
        ]


def file_of(repository: Repository) -> Path | None:
    return repository._db.path


def identity_of(repository: Repository) -> str:
    """The same for a store however its address is spelled, and another for a restored copy."""
    if path := file_of(repository):
        return str(path.resolve())
    with repository._reading() as ledger:
        name = ledger.connection.scalar(select(func.current_database()))
        return f"{checkpoint_of(ledger).origin} {name}"


def queue_tables(repository: Repository, library_schema: str) -> QueueTables:
    return QueueTables(repository._db, library_schema)
