"""What a program's history means for its next run: what is barred, and what passing runs saw."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError
from pydantic_core import from_json
from sqlalchemy import bindparam, exists, func, select

from store.program import (
    Fingerprint,
    Fingerprints,
    Program,
    RunRecord,
    Step,
    StepFingerprint,
    Target,
    align,
    new_salt,
    target_of,
    unchanged,
)
from store.repository._admission import as_data, validated
from store.repository._blobs import get_blob, put_blob
from store.repository._database import Damaged
from store.repository._entries import Review, VersionEntry
from store.repository._ledger import Ledger
from store.repository._runs import find_stored, stored_runs, whole_record
from store.repository._tables import IS_ROLLBACK, pruned, repairs, reviews, runs, versions
from store.repository._versions import Found, find_version, version_of
from store.rules import Past, Rejection, Undone, target_key

_VERSIONS_BACK = 200
_EDITS = (
    select(versions.c.seq)
    .where(versions.c.program == bindparam("name"), versions.c.kind == "edit")
    .where(versions.c.seq < bindparam("size"))
)
_LAST_EDIT = func.coalesce(
    _EDITS.order_by(versions.c.version.desc()).limit(1).correlate(None).scalar_subquery(), 0
)
_REJECTED = select(reviews.c.seq).where(
    reviews.c.program == bindparam("name"),
    reviews.c.decision == "rejected",
    reviews.c.seq < bindparam("size"),
)
_ROLLBACKS = select(versions.c.seq).where(
    versions.c.program == bindparam("name"), IS_ROLLBACK, versions.c.seq < bindparam("size")
)
_LAST_FINGERPRINTS = (
    select(runs.c.version, runs.c.fingerprints)
    .where(runs.c.program == bindparam("name"), runs.c.version <= bindparam("version"))
    .where(runs.c.fingerprints.is_not(None))
    .where(~exists().where(pruned.c.digest == runs.c.fingerprints))
    .order_by(runs.c.version.desc(), runs.c.seq.desc())
    .limit(1)
)
# A held repair's fingerprint is that of its own target, so the last run without one is needed too.
_LAST_FULL_FINGERPRINTS = _LAST_FINGERPRINTS.where(
    runs.c.archive != "held",
    (runs.c.archive == "committed") | ~exists().where(repairs.c.run_id == runs.c.run_id),
)


def past_of(ledger: Ledger, name: str) -> Past:
    """The rejections and rollbacks since the program's last edit."""
    asked, rejections, undone = (
        {"name": name, "size": ledger.size},
        list[Rejection](),
        list[Undone](),
    )
    rejected, rollbacks = (
        ledger.connection.scalars(q, asked).all() for q in (_REJECTED, _ROLLBACKS)
    )
    if not rejected and not rollbacks:
        return Past()
    edit = ledger.connection.scalar(select(_LAST_EDIT), asked)
    seqs = [seq for seq in rejected if seq > edit]
    for seq, review in zip(seqs, ledger.read(Review, seqs), strict=True):
        rejections += _rejections(ledger, seq, review)
    for rollback in ledger.read(VersionEntry, [seq for seq in rollbacks if seq > edit]):
        restored = version_of(ledger, name, rollback.version).definition
        for number in range((rollback.restores or 0) + 1, rollback.version):
            undone.append(Undone(version_of(ledger, name, number).definition, restored))
    return Past(tuple(rejections), tuple(undone))


def _rejections(ledger: Ledger, seq: int, review: Review) -> Iterator[Rejection]:
    stored = find_stored(ledger, review.run_id)
    if not stored:
        raise Damaged(f"The run {review.run_id} is missing")
    record = whole_record(ledger, stored) or stored.hashed
    of_next = {"program": record.program, "version": record.base_version + 1}
    stale = any(each < seq for each in ledger.seqs(select(versions.c.seq).filter_by(**of_next)))
    for entry, attempt in zip(stored.repairs, record.repairs, strict=False):
        key = target_key(target) if (target := attempt.new_target) else entry.target_key or ""
        if not attempt.known:
            yield Rejection(attempt.step_index, key, target, stale)


def earlier_targets(ledger: Ledger, version: Found, index: int, past_fixes: bool) -> list[Target]:
    """The targets that a step had, the latest first, back to its last edit.

    What a rollback dropped is passed over. With `past_fixes`, an edit that a run verified is too.
    """
    found, step = dict[Target, None](), version.definition.steps[index]
    for _ in range(_VERSIONS_BACK):
        entry = version.entry
        if entry.version == 1:
            break
        older = version_of(ledger, entry.program, entry.restores or entry.version - 1)
        old, new = older.definition.steps, version.definition.steps
        if entry.kind == "edit":
            paired = (i for i, j in align(old, new) if j == index and i is not None)
            kept = (i for i in paired if old[i] == step or (past_fixes and entry.run_id))
            if (index := next(kept, -1)) < 0:
                break
        version, step = older, old[index]
        found |= dict.fromkeys(filter(None, [target_of(step)]))
    return list(found)


def blocked_on(ledger: Ledger, version: VersionEntry) -> dict[str, str]:
    """Rule 13: the guesses whose request the gate has stopped since this version last passed."""
    of_version = (runs.c.program == version.program, runs.c.version == version.version)
    passes = select(func.max(runs.c.seq)).where(*of_version, runs.c.task == "passed")
    last_pass = ledger.connection.scalar(passes) or 0
    guessed = select(runs.c.seq).join(repairs, runs.c.run_id == repairs.c.run_id)
    seqs = ledger.seqs(
        guessed.where(*of_version, runs.c.seq > last_pass, repairs.c.status == "failed")
    )
    blocked = {}
    for stored in stored_runs(ledger, sorted(set(seqs))):
        record = whole_record(ledger, stored)
        for each in record.repairs if record else ():
            if each.new_target and each.gate and each.gate.stopped:
                blocked[target_key(each.new_target)] = each.gate.words
    return blocked


def fingerprints_for(ledger: Ledger, version: Found) -> dict[int, Fingerprint]:
    """The latest fingerprint of each step. It follows its step through edits of other steps."""
    name = version.entry.program
    rows = [
        ledger.connection.execute(query, {"name": name, "version": newest}).first()
        for newest in filter(None, (version.entry.version, version.entry.restores))
        for query in (_LAST_FINGERPRINTS, _LAST_FULL_FINGERPRINTS)
    ]
    found: dict[int, Fingerprint] = {}
    for row in dict.fromkeys(filter(None, rows)):
        seen = _read(ledger, row.fingerprints)
        then = find_version(ledger, name, row.version + 1 if seen.edited else row.version)
        if then and seen.edited in ("", then.entry.digest):
            found = _followed(seen, then.definition, version.definition) | found
    return found


def _followed(seen: Fingerprints, then: Program, now: Program) -> dict[int, Fingerprint]:
    """The fingerprints of one definition's steps, for the steps of another that act alike."""
    old = list(map(_what_it_does, then.steps))
    new = list(map(_what_it_does, now.steps))
    for each in seen.steps:
        if each.target_key and each.step_index < len(old):
            old[each.step_index] = (old[each.step_index][0], each.target_key)
    places = dict(unchanged(old, new))
    return {places[e.step_index]: e.fingerprint for e in seen.steps if e.step_index in places}


def _what_it_does(step: Step) -> tuple[str, str]:
    target = target_of(step)
    return step.action, target_key(target) if target else str(step)


def put_fingerprints(
    ledger: Ledger,
    run: RunRecord,
    seen: Mapping[int, Fingerprint],
    keys: Mapping[int, str],
    edited: str,
) -> str:
    """Runs that saw the same share one copy."""
    steps = (
        StepFingerprint.model_construct(
            step_index=i, fingerprint=seen[i], target_key=keys.get(i, "")
        )
        for i in sorted(seen)
    )
    given = Fingerprints.model_construct(steps=tuple(steps), salt=new_salt(), edited=edited)
    asked = {"name": run.program, "version": run.base_version}
    last = ledger.connection.execute(_LAST_FINGERPRINTS, asked).first()
    before = from_json(get_blob(ledger.connection, last.fingerprints.hex())) if last else {}
    data = as_data(given)
    if last and before.get("salt") and before | {"salt": ""} == data | {"salt": ""}:
        return str(last.fingerprints.hex())
    return put_blob(ledger.connection, validated(Fingerprints, data).canonical())


def _read(ledger: Ledger, digest: bytes) -> Fingerprints:
    try:
        return Fingerprints.model_validate_json(get_blob(ledger.connection, digest.hex()))
    except ValidationError:  # the first release stored them unchecked
        return Fingerprints(steps=())
