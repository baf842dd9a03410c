"""What a program's history means for its next run: earlier targets, and what runs saw."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
    digest_of,
    new_salt,
    pair_steps,
    target_of,
    unchanged,
)
from store.repository.database._tables import pruned, repairs, runs
from store.repository.history._blocking import blocked_changes
from store.repository.history._runs import stored_runs, whole_record
from store.repository.ledger._admission import as_data, validated
from store.repository.ledger._entries import VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import Found, find_version, version_of, view_of
from store.repository.ledger._views import Version
from store.rules import BlockedChange, target_key

_VERSIONS_BACK = 200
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


class Start(NamedTuple):
    """What a run of a version starts from."""

    version: Version
    fingerprints: Mapping[int, Fingerprint]
    blocked: Sequence[BlockedChange]
    stopped_guesses: Mapping[str, str]
    salt: str  # the same for all programs of a store, so that their baselines can be compared


def start_of(ledger: Ledger, name: str, number: int | None = None) -> Start:
    found = version_of(ledger, name, number)
    found.assert_active()
    return Start(
        view_of(ledger, found.seq, found.entry, found.content),
        fingerprints_for(ledger, found),
        blocked_changes(ledger, found.entry.program, found.entry.version),
        stopped_guesses_of(ledger, found.entry),
        digest_of(b"salt" + next(ledger.bodies([0])))[:32],
    )


def earlier_targets(ledger: Ledger, of: Version, index: int) -> list[Target]:
    """The targets that a step had, the latest first, back to the last edit that no run verified.

    What a rollback dropped is passed over.
    """
    version = version_of(ledger, of.program, of.version)
    found: list[Target | None] = []
    for _ in range(_VERSIONS_BACK):
        entry = version.entry
        if entry.version == 1:
            break
        older = version_of(ledger, entry.program, entry.restores or entry.version - 1)
        old, new = older.definition.steps, version.definition.steps
        if entry.kind == "edit":
            before = next(i for i, j in pair_steps(old, new) if j == index)
            if before is None or not (entry.run_id or old[before] == new[index]):
                break
            index = before
        version = older
        found.append(target_of(old[index]))
    return list(dict.fromkeys(filter(None, found)))


def _may_depend_on_its_values(record: RunRecord) -> bool:
    """Whether the stopped request could be right in a run with other parameters."""
    has_values = any("://" not in each for each in record.params.values())
    stopped = [each for each in record.differences if each.fate == "stopped"]
    labels = {re.sub(r"\d+", "", label) for each in stopped for label in (each.old, each.new)}
    return has_values and len(labels) == 1


def stopped_guesses_of(ledger: Ledger, version: VersionEntry) -> dict[str, str]:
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
        for each in record.repairs if record and not _may_depend_on_its_values(record) else ():
            if each.new_target and each.gate and each.gate.stopped:
                blocked[target_key(each.new_target)] = each.gate.words
    return blocked


def fingerprints_for(
    ledger: Ledger, version: Found, before: int | None = None
) -> dict[int, Fingerprint]:
    """The latest fingerprint of each step, or the latest `before` that record of the ledger.

    A fingerprint follows its step through edits of other steps.
    """
    earlier = [] if before is None else [runs.c.seq < before]
    name = version.entry.program
    rows = [
        ledger.connection.execute(query.where(*earlier), {"name": name, "version": newest}).first()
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
    """Carry fingerprints over to the steps of `now` that have the same action and target."""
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
    """Store what a run saw, and return its digest. Runs that saw the same share one copy."""
    steps = (
        StepFingerprint.model_construct(
            step_index=i, fingerprint=seen[i], target_key=keys.get(i, "")
        )
        for i in sorted(seen)
    )
    given = Fingerprints.model_construct(steps=tuple(steps), salt=new_salt(), edited=edited)
    asked = {"name": run.program, "version": run.base_version}
    last = ledger.connection.execute(_LAST_FINGERPRINTS, asked).first()
    before = from_json(ledger.blobs.get(last.fingerprints.hex())) if last else {}
    data = as_data(given)
    if last and before.get("salt") and before | {"salt": ""} == data | {"salt": ""}:
        return str(last.fingerprints.hex())
    return ledger.blobs.put(validated(Fingerprints, data).canonical())


def _read(ledger: Ledger, digest: bytes) -> Fingerprints:
    try:
        return Fingerprints.model_validate_json(ledger.blobs.get(digest.hex()))
    except ValidationError:  # the first release stored them unchecked
        return Fingerprints(steps=())
