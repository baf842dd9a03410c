"""What people have decided lately, for a search that meets the same step in another program."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select

from store.program import Fingerprint, Program, RunRecord
from store.repository.database._tables import reviews, runs, versions
from store.repository.history._past import fingerprints_for
from store.repository.history._runs import Stored, stored_runs, whole_record
from store.repository.ledger._entries import VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import rollback_of, version_of

_LOOKED_AT = 100  # of the newest approvals, edits and repairs


class Precedent(NamedTuple):
    """A run whose change a person approved or made, with what its steps remember."""

    base: Program
    made: Program
    record: RunRecord
    fingerprints: Mapping[int, Fingerprint]


def precedents(ledger: Ledger, scope: Sequence[str]) -> list[Precedent]:
    """On these origins, the newest first. What was rolled back or erased is none."""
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
        record = whole_record(ledger, stored)
        if not record or not set(record.scope) & set(scope):
            continue
        if rollback_of(ledger, record.program, record.base_version + 1):
            continue
        made = version_of(ledger, record.program, record.base_version + 1)
        base = version_of(ledger, record.program, record.base_version).definition
        found.append(Precedent(base, made.definition, record, fingerprints_for(ledger, made)))
    return found


def _runs_that_made(ledger: Ledger, kind: str) -> list[Stored]:
    newest = select(versions.c.seq).where(versions.c.kind == kind).order_by(versions.c.seq.desc())
    made = ledger.read(VersionEntry, ledger.seqs(newest.limit(_LOOKED_AT)))
    run_ids = [each.run_id for each in made if each.run_id]
    return stored_runs(ledger, ledger.seqs(select(runs.c.seq).where(runs.c.run_id.in_(run_ids))))
