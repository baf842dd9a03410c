"""Storing a run with its repairs, fingerprints and pictures."""

from collections.abc import Iterable, Mapping

from sqlalchemy import bindparam, select

from store.program._element import Fingerprint, Fingerprints, StepFingerprint
from store.program._model import digest_of, timestamp
from store.program._record import RunRecord
from store.repository import _blobs
from store.repository._admission import unverifiable
from store.repository._database import Statement
from store.repository._entries import (
    RepairEntry,
    RunEntry,
    pictures_of,
)
from store.repository._ledger import Writer
from store.repository._outcome import Outcome
from store.repository._tables import runs
from store.repository._views import Run, run_view

_LAST_FINGERPRINTS = Statement(
    select(runs.c.fingerprints)
    .where(runs.c.program == bindparam("name"), runs.c.fingerprints.is_not(None))
    .order_by(runs.c.seq.desc())
    .limit(1)
)


def append_run(
    writer: Writer, record: RunRecord, outcome: Outcome, fingerprints: Mapping[int, Fingerprint]
) -> Run:
    entry = RunEntry(
        type="run",
        at=timestamp(),
        run=record.model_copy(update={"repairs": ()}),
        repairs=len(record.repairs),
        archive=outcome.archive,
        version=outcome.version,
        held_because=outcome.held_because,
        refusal=outcome.refusal,
        fingerprints=_store_fingerprints(writer, record, outcome, fingerprints),
    )
    facts = {key: getattr(record, key) for key in ("program", "base_version", "run_id")}
    repairs = [
        RepairEntry(type="repair", at=entry.at, status=status, repair=attempt, **facts)
        for attempt, status in zip(record.repairs, outcome.statuses, strict=True)
    ]
    seq = writer.append(entry)
    for repair in repairs:
        writer.append(repair)
    return run_view(seq, entry, repairs, None, None)


def _store_fingerprints(
    writer: Writer, record: RunRecord, outcome: Outcome, fingerprints: Mapping[int, Fingerprint]
) -> str | None:
    unproven = {a.step_index for a in record.repairs if outcome.version == record.base_version}
    kept = tuple(
        StepFingerprint(step_index=index, fingerprint=fingerprint)
        for index, fingerprint in sorted(fingerprints.items())
        if index not in unproven
    )
    if record.task != "passed" or outcome.refusal or not kept:
        return None
    last = writer.session.one(_LAST_FINGERPRINTS, name=record.program)
    content = Fingerprints(steps=kept).canonical()
    return _blobs.put(
        writer.session, content, _blobs.load(writer.session, last[0].hex()) if last else None
    )


def store_pictures(writer: Writer, record: RunRecord, pictures: Iterable[bytes]) -> None:
    given = {digest_of(picture): picture for picture in pictures}
    for digest in (digest for attempt in record.repairs for digest in pictures_of(attempt)):
        if digest not in given:
            raise unverifiable(f"The record names the picture {digest[:12]}, which was not given.")
        _blobs.put_picture(writer.session, given[digest])
