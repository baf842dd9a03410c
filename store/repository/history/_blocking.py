"""Rule 11: what people have ruled out for a program, by a rejection or a rollback."""

from collections.abc import Iterator

from sqlalchemy import bindparam, func, select

from store.program import Program, RunRecord, align, target_of, unchanged
from store.repository.database._database import Damaged
from store.repository.database._tables import IS_ROLLBACK, reviews, versions
from store.repository.history._runs import Stored, find_stored, whole_record
from store.repository.ledger._entries import Review, VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import version_of
from store.rules import (
    ANY_CHANGE,
    BlockedChange,
    Past,
    Rejection,
    Traits,
    UndoneDefinition,
    move_key,
    target_key,
)

_OF_PROGRAM = (versions.c.program == bindparam("name"), versions.c.seq < bindparam("size"))
_ROLLBACKS = select(versions.c.seq).where(*_OF_PROGRAM, IS_ROLLBACK).order_by(versions.c.seq)
_LAST_EDIT = select(func.max(versions.c.seq)).where(*_OF_PROGRAM, versions.c.kind == "edit")
_CHANGES_OF_PROCEDURE = (
    select(versions.c.version)
    .where(*_OF_PROGRAM, versions.c.kind != "repair", versions.c.version > bindparam("after"))
    .where(versions.c.version <= bindparam("until"))
    .order_by(versions.c.version)
)
_REJECTED = select(reviews.c.seq).where(
    reviews.c.program == bindparam("name"),
    reviews.c.decision == "rejected",
    reviews.c.seq < bindparam("size"),
)


def blocked_changes(ledger: Ledger, name: str, number: int) -> list[BlockedChange]:
    """The blocks on one version's steps.

    Each follows its step from version to version, until an edit gives that step another target.
    """
    starts: dict[int, list[BlockedChange]] = {}  # by the version that their step indexes refer to
    for review in ledger.read(Review, ledger.seqs(_REJECTED, name=name, size=ledger.size)):
        if not review.twin_of:
            stored = _reviewed(ledger, review)
            blocks = _rejected(ledger, stored, f"{review.actor} rejected it{_because(review)}")
            wrong = (each for each in blocks if not review.steps or each.step_index in review.steps)
            starts.setdefault(stored.entry.run.base_version, []).extend(wrong)
    for entry in ledger.read(VersionEntry, ledger.seqs(_ROLLBACKS, name=name, size=ledger.size)):
        starts.setdefault(entry.version, []).extend(_rolled_back(ledger, entry))
    if not starts:
        return []
    later = ledger.seqs(
        _CHANGES_OF_PROCEDURE, name=name, size=ledger.size, after=min(starts), until=number
    )
    blocked: list[BlockedChange] = []
    for version in sorted({*later, *(each for each in starts if each <= number)}):
        if blocked and version in later:
            blocked = _followed(ledger, name, version, blocked)
        blocked += starts.get(version, ())
    return blocked


def past_of(ledger: Ledger, name: str) -> Past:
    """Return what is blocked under versions 1 and 2 of the rules, where any edit lifts a block."""
    asked = {"name": name, "size": ledger.size}
    rejected = ledger.seqs(_REJECTED, **asked)
    rollbacks = ledger.seqs(_ROLLBACKS, **asked)
    if not rejected and not rollbacks:
        return Past()
    last_edit = ledger.connection.scalar(_LAST_EDIT, asked) or 0
    rejections: list[Rejection] = []
    for seq in (each for each in rejected if each > last_edit):
        [review] = ledger.read(Review, [seq])
        rejections += _rejections(ledger, seq, _reviewed(ledger, review))
    undone = [
        UndoneDefinition(dropped, version_of(ledger, name, rollback.version).definition)
        for rollback in ledger.read(VersionEntry, [seq for seq in rollbacks if seq > last_edit])
        for dropped in _dropped_by(ledger, rollback)
    ]
    return Past(tuple(rejections), tuple(undone))


def _followed(
    ledger: Ledger, name: str, number: int, blocked: list[BlockedChange]
) -> list[BlockedChange]:
    version = version_of(ledger, name, number)
    old, new = version_of(ledger, name, number - 1).definition, version.definition
    if version.entry.kind == "rollback":
        places = _aligned_steps(old, new)
    else:
        places = _with_the_same_target(old, new)
    return [e._replace(step_index=places[e.step_index]) for e in blocked if e.step_index in places]


def _with_the_same_target(old: Program, new: Program) -> dict[int, int]:
    before, after = (
        [target_key(target) if (target := target_of(step)) else str(step) for step in each.steps]
        for each in (old, new)
    )
    places = dict(unchanged(before, after))
    for index, key in enumerate(before):
        if index not in places and after.count(key) == 1:  # the step has moved
            places[index] = after.index(key)
    return places


def _aligned_steps(old: Program, new: Program) -> dict[int, int]:
    return {i: j for i, j in align(old.steps, new.steps) if i is not None and j is not None}


def _rejected(ledger: Ledger, stored: Stored, why: str) -> Iterator[BlockedChange]:
    record = whole_record(ledger, stored)
    if record is None:
        yield from _rejected_and_erased(stored, why)
        return
    for move in record.moves:
        if move.origin is not None:
            yield BlockedChange(move.origin, move_key(move), move.target, why)
    origins = _origins(ledger, record)
    for each in record.repairs:
        if each.new_target and each.is_a_change and each.step_index in origins:
            key = target_key(each.new_target)
            yield BlockedChange(origins[each.step_index], key, each.new_target, why)


def _rejected_and_erased(stored: Stored, why: str) -> Iterator[BlockedChange]:
    """Yield the blocks of a rejected run whose evidence was erased.

    Where the rejected target is no longer known, every change to that step is blocked.
    """
    for each in stored.repairs:
        if each.repair.is_a_change:
            yield BlockedChange(each.repair.step_index, each.target_key or ANY_CHANGE, None, why)
    for move in stored.entry.run.moves:
        if move.origin is not None:
            yield BlockedChange(move.origin, ANY_CHANGE, None, why)


def _origins(ledger: Ledger, record: RunRecord) -> dict[int, int]:
    """For each step of the run, its index in the base version."""
    base = version_of(ledger, record.program, record.base_version).definition
    return _with_the_same_target(record.edited or base, base)


def _rolled_back(ledger: Ledger, rollback: VersionEntry) -> Iterator[BlockedChange]:
    restored = version_of(ledger, rollback.program, rollback.version).definition
    why = f"{rollback.actor} rolled it back"
    for dropped in _dropped_by(ledger, rollback):
        for i, j in _aligned_steps(dropped, restored).items():
            target, kept = target_of(dropped.steps[i]), target_of(restored.steps[j])
            if target and kept and target != kept:
                yield BlockedChange(j, target_key(target), target, why)
    # Moves that gave no step another target: an answer, an inserted step, a dropped one.
    made = version_of(ledger, rollback.program, (rollback.restores or 0) + 1).entry
    blocks_moves = Traits.ROLLBACKS_BLOCK_MOVES.under(rollback.rules)
    stored = find_stored(ledger, made.run_id) if made.run_id and blocks_moves else None
    if stored and stored.entry.run.moves:
        yield from _rejected(ledger, stored, why)


def _dropped_by(ledger: Ledger, rollback: VersionEntry) -> Iterator[Program]:
    for number in range((rollback.restores or 0) + 1, rollback.version):
        yield version_of(ledger, rollback.program, number).definition


def _because(review: Review) -> str:
    return f' ("{review.reason}")' if review.reason else ""


def _reviewed(ledger: Ledger, review: Review) -> Stored:
    if stored := find_stored(ledger, review.run_id):
        return stored
    raise Damaged(f"The run {review.run_id} is missing")


def _rejections(ledger: Ledger, seq: int, stored: Stored) -> Iterator[Rejection]:
    record = whole_record(ledger, stored) or stored.hashed
    of_next = {"program": record.program, "version": record.base_version + 1}
    stale = any(each < seq for each in ledger.seqs(select(versions.c.seq).filter_by(**of_next)))
    for entry, attempt in zip(stored.repairs, record.repairs, strict=False):
        key = target_key(target) if (target := attempt.new_target) else entry.target_key or ""
        if not attempt.known:
            yield Rejection(attempt.step_index, key, target, stale)
