"""Finding one thing inside a session: a version, a run, or the targets that a person barred."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from store.program._definition import Program
from store.program._errors import ProgramError, did_you_mean
from store.program._guard import Barred, patch_target
from store.program._steps import target_of
from store.repository import _blobs
from store.repository._database import Session, Statement, damaged
from store.repository._entries import RepairEntry, Review, RunEntry, VersionEntry
from store.repository._ledger import RECORD_COLUMNS, STATUS_AFTER, parse, read_range, records_of
from store.repository._tables import IS_ROLLBACK, programs, records, reviews, runs, versions
from store.repository._views import Run, run_view

_OF_PROGRAM = versions.c.program == bindparam("name")
_VERSION = _blobs.with_chain(
    select(*RECORD_COLUMNS, programs.c.retired)
    .select_from(versions)
    .join(programs, programs.c.name == versions.c.program)
    .join(records, records.c.seq == versions.c.seq)
    .where(_OF_PROGRAM),
    versions.c.digest,
    _blobs.LINKS,
)
_HEAD = Statement(_VERSION.where(versions.c.version == programs.c.head))
_NUMBERED = Statement(_VERSION.where(versions.c.version == bindparam("version")))
_RUN = Statement(records_of(runs).where(runs.c.run_id == bindparam("run")))
_REVIEW = Statement(records_of(reviews).where(reviews.c.run_id == bindparam("run")))
_LAST_EDIT = Statement(
    select(versions.c.seq)
    .where(_OF_PROGRAM, versions.c.version <= bindparam("head"), versions.c.kind == "edit")
    .order_by(versions.c.version.desc())
    .limit(1)
)
_ROLLBACKS = Statement(
    records_of(versions).where(_OF_PROGRAM, IS_ROLLBACK, versions.c.seq < bindparam("until"))
)
_REJECTED = Statement(
    select(reviews.c.seq, reviews.c.run_id)
    .where(reviews.c.program == bindparam("name"), reviews.c.decision == "rejected")
    .where(reviews.c.seq < bindparam("until"))
)
NOW = 2**53


class Found(NamedTuple):
    seq: int
    entry: VersionEntry
    blob: _blobs.Blob
    retired: bool

    @property
    def content(self) -> bytes:
        return self.blob.content

    def program(self) -> Program:
        return Program.model_validate_json(self.content)


def find_version(session: Session, name: str, version: int | None = None) -> Found | None:
    if not (name.isprintable() or _storable(name)) or not 0 <= (version or 0) < 2**31:
        return None
    row = session.one(_HEAD if version is None else _NUMBERED, name=name, version=version)
    if row is None:
        return None
    entry = parse(VersionEntry, *row[:3])
    return Found(row[0], entry, _blobs.assemble(entry.digest, row[4:]), bool(row[3]))


def version_of(session: Session, name: str, version: int | None = None) -> Found:
    if found := find_version(session, name, version):
        return found
    if head := find_version(session, name):
        latest = head.entry.version
        raise ProgramError(
            "PROGRAM_UNKNOWN", f"'{name}' has versions 1 to {latest}, not {version}."
        )
    names = (row[0] for row in session.all(select(programs.c.name).limit(10_000)))
    raise ProgramError(
        "PROGRAM_UNKNOWN",
        f"No program is named '{name}' in {session.database.label}.{did_you_mean(name, names)} "
        "`store list` shows the programs, and `store add FILE` stores one.",
    )


def find_run(session: Session, run_id: str) -> Run | None:
    row = session.one(_RUN, run=run_id) if _storable(run_id) else None
    return run_at(session, *row) if row else None


def run_at(session: Session, seq: int, codec: str, body: bytes) -> Run:
    entry = parse(RunEntry, seq, codec, body)
    rows = read_range(session, seq + 1, seq + entry.repairs) if entry.repairs else []
    if len(rows) != entry.repairs:
        raise damaged(f"A repair of record {seq} is missing")
    review = find_review(session, entry.run.run_id) if entry.archive == "held" else None
    repairs = [parse(RepairEntry, *row[:3]) for row in rows]
    return run_view(seq, entry, repairs, review and STATUS_AFTER[review.decision], review)


def find_review(session: Session, run_id: str) -> Review | None:
    row = session.one(_REVIEW, run=run_id)
    return parse(Review, *row) if row else None


def barred_targets(session: Session, name: str, head: int, until: int = NOW) -> list[Barred]:
    """Rule 11: what was rejected or rolled back since the last edit, ahead of record `until`."""
    rejected, rollbacks = (session.all(q, name=name, until=until) for q in (_REJECTED, _ROLLBACKS))
    edit = (rejected or rollbacks) and session.one(_LAST_EDIT, name=name, head=head)
    since = edit[0] if edit else 0
    barred: list[Barred] = []
    for run_id in (run_id for seq, run_id in rejected if seq > since):
        run = find_run(session, run_id)
        attempts = run.repairs if run else ()
        barred += [Barred(a.step_index, a.new_target) for a in attempts if a.new_target]
    for row in (row for row in rollbacks if row[0] > since):
        rollback = parse(VersionEntry, *row)
        restored = version_of(session, name, rollback.version).program()
        for number in range((rollback.restores or 0) + 1, rollback.version):
            barred += _undone(version_of(session, name, number).program(), restored)
    return barred


def _undone(dropped: Program, restored: Program) -> list[Barred]:
    undone = []
    for index, (step, kept) in enumerate(zip(dropped.steps, restored.steps, strict=False)):
        target, kept_target = target_of(step), target_of(kept)
        if target and kept_target and step != kept and patch_target(step, kept_target) == kept:
            undone.append(Barred(index, target))
    return undone


def _storable(text: str) -> bool:
    return not any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text)
