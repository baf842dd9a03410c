"""Storing a run, and its repairs as a new version if the rules allow that."""

from collections.abc import Iterable, Mapping

from store.program import Code, Fingerprint, ProgramError, RunRecord, digest_of, new_salt, timestamp
from store.repository.history._cases import case_of
from store.repository.history._past import put_fingerprints
from store.repository.history._runs import Stored, find_stored, run_view
from store.repository.ledger._admission import stamp
from store.repository.ledger._blobs import put_picture
from store.repository.ledger._entries import Entry, Evidence, Kind, RepairEntry, RunEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import append_version, version_of
from store.repository.ledger._views import Run
from store.rules import Outcome, candidate_of, decide, outline, target_key


def archive_run(
    ledger: Ledger,
    record: RunRecord,
    fingerprints: Mapping[int, Fingerprint],
    pictures: Iterable[bytes],
) -> Run:
    """Store the run, and its repairs as a version only if the whole task passed (rules 7-10)."""
    if stored := find_stored(ledger, record.run_id):
        return run_view(ledger, stored)
    head = version_of(ledger, record.program)
    case = case_of(ledger, record, head, record.rules)
    outcome = decide(case)
    stored = _append_run(ledger, record, outcome, fingerprints, pictures)
    if outcome.archive == "committed":
        steps = ", ".join(str(a.step_index + 1) for a in record.repairs if a.is_a_change)
        reason = "made with `store fix`" if record.edited else f"repaired step {steps}"
        by, candidate = (
            stamp(record.actor, record.reason or reason),
            candidate_of(case.base, record),
        )
        kind: Kind = "edit" if record.edited else "repair"
        append_version(ledger, head, candidate, kind, by, run_id=record.run_id)
    return run_view(ledger, stored, record)


def _append_run(
    ledger: Ledger,
    record: RunRecord,
    outcome: Outcome,
    fingerprints: Mapping[int, Fingerprint],
    pictures: Iterable[bytes],
) -> Stored:
    given, hashed = {digest_of(png): png for png in pictures}, outline(record)
    for digest in record.pictures:
        if digest not in given:
            message = f"The record names the picture {digest[:12]}, which was not given."
            raise ProgramError(Code.UNVERIFIABLE, message)
        put_picture(ledger.connection, given[digest])
    entry = RunEntry(
        type="run",
        at=timestamp(),
        rules=record.rules,
        run=hashed.copy_with(repairs=()),
        repairs=len(record.repairs),
        archive=outcome.archive,
        version=outcome.version,
        held_because=outcome.held_because,
        refusal=outcome.refusal,
        fingerprints=_put_proven(ledger, record, outcome, fingerprints),
        evidence=ledger.blobs.put(Evidence(salt=new_salt(), run=record).canonical()),
    )
    repairs = [
        RepairEntry(
            type="repair",
            at=entry.at,
            rules=record.rules,
            program=record.program,
            base_version=record.base_version,
            run_id=record.run_id,
            status=outcome.statuses[n],
            repair=hashed.repairs[n],
        )
        for n in range(len(record.repairs))
    ]
    seq = ledger.size
    records: list[Entry] = [entry, *repairs]
    ledger.append_all((each, each.canonical()) for each in records)
    return Stored(seq, entry, repairs)


def _put_proven(
    ledger: Ledger, record: RunRecord, outcome: Outcome, fingerprints: Mapping[int, Fingerprint]
) -> str | None:
    """Store the fingerprints of a passed run, and return their digest. Else return None.

    The fingerprint of a held repair is stored with its target's key, so it is used only once the
    repair is approved.
    """
    if record.task != "passed" or outcome.refusal or not fingerprints:
        return None
    unstored = outcome.version == record.base_version
    if record.edited and unstored:
        is_held = outcome.archive == "held"
        digest = record.candidate_digest
        return put_fingerprints(ledger, record, fingerprints, {}, digest) if is_held else None
    pending = [each for each in record.repairs if unstored and each.is_a_change]
    keys = {each.step_index: target_key(each.new_target) for each in pending if each.new_target}
    return put_fingerprints(ledger, record, fingerprints, keys, "")
