"""Reading a run: its record, its repairs, its evidence, and what has become of it since."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import bindparam, select

from store.program import RunRecord, target_of
from store.repository._admission import is_storable
from store.repository._blobs import dropped_by, find_blob
from store.repository._database import Damaged
from store.repository._entries import Erasure, Evidence, RepairEntry, Review, RunEntry
from store.repository._ledger import STATUS_AFTER, Ledger
from store.repository._tables import reviews, runs
from store.repository._versions import find_version
from store.repository._views import Repair, Run

_RUN = select(runs.c.seq).where(runs.c.run_id == bindparam("run"), runs.c.seq < bindparam("size"))


class Stored(NamedTuple):
    """The records of one run."""

    seq: int
    entry: RunEntry
    repairs: list[RepairEntry]

    @property
    def hashed(self) -> RunRecord:
        """What the ledger holds: the outline, or from the first release the whole record."""
        return self.entry.run.copy_with(repairs=tuple(r.repair for r in self.repairs))


def stored_runs(ledger: Ledger, seqs: Sequence[int]) -> list[Stored]:
    pairs = list(zip(seqs, ledger.read(RunEntry, seqs), strict=True))
    following = [seq + 1 + n for seq, entry in pairs for n in range(entry.repairs)]
    repairs = iter(ledger.read(RepairEntry, following))
    return [Stored(seq, entry, list(islice(repairs, entry.repairs))) for seq, entry in pairs]


def find_stored(ledger: Ledger, run_id: str) -> Stored | None:
    seqs = ledger.seqs(_RUN, run=run_id, size=ledger.size) if is_storable(run_id) else []
    for stored in stored_runs(ledger, seqs):
        if stored.entry.run.run_id != run_id:
            raise Damaged(f"Record {stored.seq} is not what its index says")
        return stored
    return None


def whole_record(ledger: Ledger, stored: Stored) -> RunRecord | None:
    """None if its evidence was erased."""
    digest = stored.entry.evidence
    if not digest:
        return stored.hashed
    content = find_blob(ledger.connection, digest)
    if content is None and dropped_by(ledger.connection, digest) is not None:
        return None
    try:
        return Evidence.model_validate_json(content or b"").run
    except ValidationError:
        raise Damaged(f"The evidence of record {stored.seq} is missing or unreadable") from None


def run_view(ledger: Ledger, stored: Stored, record: RunRecord | None = None) -> Run:
    seq, entry, run = stored.seq, stored.entry, stored.entry.run
    record, erasure = record or whole_record(ledger, stored), None
    review = _review_of(ledger, run.run_id) if entry.archive == "held" else None
    if record is None:
        erasure = _erasure_of(ledger, entry)
        record = _with_committed_targets(ledger, stored.hashed)
    if len(record.repairs) != len(stored.repairs):
        raise Damaged(f"The evidence of record {seq} is another run's")
    if review:
        held = STATUS_AFTER[review.decision]
    else:
        head = entry.archive == "held" and find_version(ledger, run.program)
        moved = head and (head.retired or head.entry.version != run.base_version)
        held = "superseded" if moved else "held"
    repairs = (
        Repair.model_construct(
            id=seq + 1 + n,
            status=held if each.status == "held" else each.status,
            program=run.program,
            base_version=run.base_version,
            run_id=run.run_id,
            at=each.at,
            **vars(record.repairs[n]),
        )
        for n, each in enumerate(stored.repairs)
    )
    return Run.model_construct(
        id=seq,
        at=entry.at,
        record=record,
        archive=entry.archive,
        version=entry.version,
        held_because=entry.held_because,
        refusal=entry.refusal,
        repairs=tuple(repairs),
        review=review,
        erasure=erasure,
    )


def _review_of(ledger: Ledger, run_id: str) -> Review | None:
    seqs = ledger.seqs(select(reviews.c.seq).where(reviews.c.run_id == run_id))
    return next((each for each in ledger.read(Review, seqs) if each.run_id == run_id), None)


def _erasure_of(ledger: Ledger, entry: RunEntry) -> Erasure:
    [erasure] = ledger.read(Erasure, [dropped_by(ledger.connection, entry.evidence or "") or 0])
    return erasure


def _with_committed_targets(ledger: Ledger, run: RunRecord) -> RunRecord:
    """An outline has no new targets, but the version that the run made has them."""
    made = find_version(ledger, run.program, run.base_version + 1) if run.repairs else None
    if not made or made.entry.digest != run.candidate_digest or run.task != "passed":
        return run
    targets = dict(enumerate(map(target_of, made.definition.steps)))
    repairs = (
        a if a.known else a.copy_with(new_target=targets.get(a.step_index)) for a in run.repairs
    )
    return run.copy_with(repairs=tuple(repairs))
