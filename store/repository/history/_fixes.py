"""What earlier runs have found out about a break, for a run that meets the same one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select

from store.program import Fingerprint, Program, RunRecord, Target, same_apart_from_wait
from store.repository.database._tables import reviews, runs, versions
from store.repository.history._past import fingerprints_for
from store.repository.history._runs import Stored, stored_runs, whole_record
from store.repository.history._undone import undone_in
from store.repository.history._waiting import waiting
from store.repository.ledger._entries import VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import version_of
from store.repository.ledger._views import Version

_LOOKED_AT = 100  # of the newest approvals, edits, repairs or failed runs


class ApprovedFix(NamedTuple):
    """A run whose change a person approved or made, with the fingerprints before and after."""

    base: Program
    made: Program
    record: RunRecord
    before: Mapping[int, Fingerprint]
    after: Mapping[int, Fingerprint]


def approved_fixes(ledger: Ledger, name: str, scope: Sequence[str]) -> list[ApprovedFix]:
    """Return the approved fixes of other programs on these origins, the newest first."""
    approvals = (
        select(runs.c.seq)
        .join(reviews, reviews.c.run_id == runs.c.run_id)
        .where(reviews.c.decision == "approved")
        .order_by(reviews.c.seq.desc())
    )
    seqs = {*ledger.seqs(approvals.limit(_LOOKED_AT))}
    seqs |= {each.seq for each in _runs_that_made(ledger, "edit")}
    # A repair is a person's decision if they allowed its request.
    seqs |= {each.seq for each in _runs_that_made(ledger, "repair") if each.entry.run.differences}

    found = []
    for stored in reversed(stored_runs(ledger, sorted(seqs))):
        if record := _usable_record(ledger, stored, name, scope):
            base, made = (
                version_of(ledger, record.program, record.base_version + n) for n in (0, 1)
            )
            before = fingerprints_for(ledger, base, before=stored.seq)
            after = fingerprints_for(ledger, made)
            found.append(ApprovedFix(base.definition, made.definition, record, before, after))
    return found


def renames(ledger: Ledger, name: str, scope: Sequence[str], old: Target) -> list[Target]:
    """Return the targets that replaced `old` in repairs of other programs on these origins."""
    found: list[Target | None] = []
    for stored in _runs_that_made(ledger, "repair"):
        if any(same_apart_from_wait(each.repair.old_target, old) for each in stored.repairs):
            record = _usable_record(ledger, stored, name, scope)
            repairs = (each for each in (record.repairs if record else ()) if each.is_a_change)
            found += [e.new_target for e in repairs if same_apart_from_wait(e.old_target, old)]
    return [each for each in dict.fromkeys(found) if each and not same_apart_from_wait(each, old)]


def waiting_edit(ledger: Ledger, version: Version) -> RunRecord | None:
    """The newest edit of this version that a search or an agent has proposed."""
    records = (each.latest for each in waiting(ledger, version.program))
    proposed = (each for each in records if each.record.mend or each.record.agent)
    newest = max((e for e in proposed if e.record.edited), key=lambda e: e.id, default=None)
    return newest.record if newest else None


def unfinished_fix(ledger: Ledger, version: Version) -> RunRecord | None:
    """The newest failed run of this version that had changed the program."""
    failed = select(runs.c.seq).filter_by(program=version.program, version=version.version)
    failed = failed.where(runs.c.task == "failed").order_by(runs.c.seq.desc()).limit(_LOOKED_AT)
    records = (whole_record(ledger, each) for each in stored_runs(ledger, ledger.seqs(failed)))
    return next((each for each in records if each and each.edited), None)


def _usable_record(
    ledger: Ledger, stored: Stored, name: str, scope: Sequence[str]
) -> RunRecord | None:
    """Return the run's record, if this program can learn from it.

    Return None if the run is of this same program or of another site, or was undone or erased.
    """
    record = None if stored.entry.run.program == name else whole_record(ledger, stored)
    if not record or not set(record.scope) & set(scope):
        return None
    return None if undone_in(ledger, record.program, record.base_version + 1) else record


def _runs_that_made(ledger: Ledger, kind: str) -> list[Stored]:
    newest = select(versions.c.seq).where(versions.c.kind == kind).order_by(versions.c.seq.desc())
    made = ledger.read(VersionEntry, ledger.seqs(newest.limit(_LOOKED_AT)))
    run_ids = [each.run_id for each in made if each.run_id]
    return stored_runs(ledger, ledger.seqs(select(runs.c.seq).where(runs.c.run_id.in_(run_ids))))
