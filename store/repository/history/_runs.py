"""Reading a run: its record, its repairs, its evidence, and what has become of it since."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import ValidationError
from sqlalchemy import bindparam, select

from store.program import Attempt, Code, ProgramError, RunRecord, Status, target_of
from store.repository.database._database import Damaged
from store.repository.database._tables import repairs, reviews, runs
from store.repository.history._batches import batch_of_run
from store.repository.history._undone import undone_in
from store.repository.ledger._admission import is_storable
from store.repository.ledger._blobs import dropped_by
from store.repository.ledger._entries import Erasure, Evidence, RepairEntry, Review, RunEntry
from store.repository.ledger._ledger import STATUS_AFTER, Ledger
from store.repository.ledger._versions import find_version, version_of
from store.repository.ledger._views import Repair, Run, Version
from store.rules import Archive

_RUN = select(runs.c.seq).where(runs.c.run_id == bindparam("run"), runs.c.seq < bindparam("size"))


_STATUSES = select(repairs.c.status).where(repairs.c.run_id == bindparam("run"))
_DECIDED = set(STATUS_AFTER.values())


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
    entries = iter(ledger.read(RepairEntry, following))
    return [Stored(seq, entry, list(islice(entries, entry.repairs))) for seq, entry in pairs]


def find_stored(ledger: Ledger, run_id: str) -> Stored | None:
    seqs = ledger.seqs(_RUN, run=run_id, size=ledger.size) if is_storable(run_id) else []
    for stored in stored_runs(ledger, seqs):
        if stored.entry.run.run_id != run_id:
            raise Damaged(f"Record {stored.seq} is not what its index says")
        return stored
    return None


def whole_record(ledger: Ledger, stored: Stored) -> RunRecord | None:
    """Return the run's full record, or None if its evidence was erased."""
    digest = stored.entry.evidence
    if not digest:
        return stored.hashed
    content = ledger.blobs.find(digest)
    if content is None and dropped_by(ledger.connection, digest) is not None:
        return None
    try:
        return Evidence.model_validate_json(content or b"").run
    except ValidationError:
        raise Damaged(f"The evidence of record {stored.seq} is missing or unreadable") from None


def find_run(ledger: Ledger, run_id: str) -> Run | None:
    stored = find_stored(ledger, run_id)
    return run_view(ledger, stored) if stored else None


def origin_of_edit(ledger: Ledger, version: Version) -> Literal["fix", "proposal"] | None:
    """Whether a person made this edit in `store fix`, or a run proposed it."""
    stored = find_stored(ledger, version.run_id) if version.run_id else None
    if not stored or version.kind != "edit":
        return None
    return "proposal" if stored.entry.run.mend else "fix"


def get_run(ledger: Ledger, run_id: str) -> Run:
    if run := find_run(ledger, run_id):
        return run
    raise ProgramError(Code.UNKNOWN, f"No run has the id '{run_id}'. See `store runs`.")


def run_views(ledger: Ledger, seqs: Sequence[int]) -> list[Run]:
    found = stored_runs(ledger, seqs)
    with ledger.blobs.fetched(each.entry.evidence for each in found if each.entry.evidence):
        return [run_view(ledger, each) for each in found]


def run_view(ledger: Ledger, stored: Stored, record: RunRecord | None = None) -> Run:
    entry = stored.entry
    record = record or whole_record(ledger, stored)
    review = _review_of(ledger, entry.run.run_id) if entry.archive == "held" else None
    erasure = None
    if record is None:
        erasure = _erasure_of(ledger, entry)
        record = _as_committed(ledger, stored, review)
    if len(record.repairs) != len(stored.repairs):
        raise Damaged(f"The evidence of record {stored.seq} is another run's")
    run = Run.model_construct(
        id=stored.seq,
        at=entry.at,
        record=record,
        archive=entry.archive,
        fate=review.decision if review else _unreviewed_fate(ledger, entry),
        version=entry.version,
        held_because=entry.held_because,
        refusal=entry.refusal,
        review=review,
        erasure=erasure,
        batch=batch_of_run(ledger, record.run_id) if record.row else None,
    )
    return run.copy_with(repairs=tuple(_repairs_of(ledger, run, stored)))


def _repairs_of(ledger: Ledger, run: Run, stored: Stored) -> Iterator[Repair]:
    record, review = run.record, run.review

    def undone(attempt: Attempt) -> int | None:
        index = None if run.is_an_edit else attempt.step_index  # an edit may have moved the steps
        return undone_in(ledger, record.program, record.base_version + 1, index)

    for place, (entry, attempt) in enumerate(zip(stored.repairs, record.repairs, strict=True)):
        status = entry.status
        decided: tuple[str | None, ...] = (entry.at, record.actor, record.reason)
        if status == "held":
            waits: Status = "held" if run.fate == "held" else "superseded"
            status = STATUS_AFTER[review.decision] if review else waits
            decided = (review.at, review.actor, review.reason) if review else (None, None, None)
        yield Repair.model_construct(
            id=run.id + 1 + place,
            status=status,
            program=record.program,
            base_version=record.base_version,
            run_id=record.run_id,
            at=entry.at,
            decided_at=decided[0],
            decided_by=decided[1],
            decided_because=decided[2],
            by_the_rules=entry.status != "held" and not (run.is_an_edit and status == "committed"),
            undone_in=undone(attempt) if status == "committed" else None,
            erased=run.erasure is not None,
            spared=bool(review and review.steps and attempt.step_index not in review.steps),
            **vars(attempt),
        )


def _unreviewed_fate(ledger: Ledger, entry: RunEntry) -> Archive | Literal["superseded"]:
    run = entry.run
    if entry.archive != "held":
        return entry.archive
    head = version_of(ledger, run.program)
    following = find_version(ledger, run.program, run.base_version + 1)
    was_approved = following and following.entry.run_id == run.run_id
    if was_approved or set(ledger.connection.scalars(_STATUSES, {"run": run.run_id})) & _DECIDED:
        raise Damaged(f"The review of run {run.run_id} is missing")
    return "superseded" if head.retired or head.entry.version != run.base_version else "held"


def _review_of(ledger: Ledger, run_id: str) -> Review | None:
    seqs = ledger.seqs(select(reviews.c.seq).where(reviews.c.run_id == run_id))
    return next((each for each in ledger.read(Review, seqs) if each.run_id == run_id), None)


def _erasure_of(ledger: Ledger, entry: RunEntry) -> Erasure:
    [erasure] = ledger.read(Erasure, [dropped_by(ledger.connection, entry.evidence or "") or 0])
    return erasure


def _as_committed(ledger: Ledger, stored: Stored, review: Review | None) -> RunRecord:
    """Return an erased run's outline, with the targets and steps from the version that it made."""
    run = stored.hashed
    was_duplicate = any(each.status == "duplicate" for each in stored.repairs)
    was_approved = review is not None and review.decision != "rejected"
    if not (stored.entry.archive == "committed" or was_approved or was_duplicate):
        return run
    number = stored.entry.version + 1 if was_approved else stored.entry.version
    made = version_of(ledger, run.program, number)
    targets = dict(enumerate(map(target_of, made.definition.steps)))
    attempts = (
        a.copy_with(new_target=targets.get(a.step_index)) if a.is_a_change else a
        for a in run.repairs
    )
    return run.copy_with(
        repairs=tuple(attempts),
        candidate_digest=made.entry.digest,
        edited=made.definition if made.entry.kind == "edit" else None,
    )
