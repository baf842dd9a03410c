"""Changing the archive. Each method is one transaction, and only ever appends."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from store.program._bytes import changed_steps, changes_expect
from store.program._definition import Program
from store.program._element import Fingerprint
from store.program._errors import ProgramError
from store.program._guard import assert_target_repair
from store.program._record import RunRecord
from store.program._verdict import judge
from store.repository import _blobs
from store.repository._admission import assert_readable, canonical, checked, signed, unverifiable
from store.repository._entries import (
    Kind,
    RetirementEntry,
    Review,
    VersionEntry,
)
from store.repository._evidence import append_run, store_pictures
from store.repository._ledger import Writer, writing
from store.repository._lookups import Found, barred_targets, find_run, find_version, version_of
from store.repository._outcome import Head, decide
from store.repository._reads import Reads
from store.repository._views import Run, Version


class Writes(Reads):
    def add(
        self,
        program: Program,
        *,
        reason: str = "",
        actor: str | None = None,
        base: int | None = None,
    ) -> Version:
        """Store a new program, or an edit of one. The head's own definition makes no version.

        With `base`, the head must still be that version (0 for a program that must be new).
        """
        content = canonical(Program, program)
        with writing(self._db) as writer:
            head = find_version(writer.session, program.name)
            if head and head.content == content:
                return self._version(head)
            if base is not None and base != (head.entry.version if head else 0):
                raise _conflict(f"'{program.name}' has changed meanwhile. Start from its head.")
            kind: Kind = "edit" if head else "add"
            return self._append(writer, program.name, head, content, kind, actor, reason)

    def rollback(
        self, name: str, to: int | None = None, *, reason: str = "", actor: str | None = None
    ) -> Version:
        """Make an earlier definition the head again, as a new version. By default the last one."""
        with writing(self._db) as writer:
            head = version_of(writer.session, name)
            number = max(head.entry.version - 1, 1) if to is None else to
            content = version_of(writer.session, name, number).content
            if content == head.content:
                raise _conflict(
                    f"The head of '{name}' already has the definition of version {number}."
                )
            return self._append(
                writer, name, head, content, "rollback", actor, reason, restores=number
            )

    def commit_repair(self, candidate: Program, record: RunRecord) -> Run:
        """Store a run, and make its candidate the next version if the record earns that.

        The result's `archive` is committed, held, conflict, or unchanged for a duplicate. A record
        that the rules refuse is kept as history, and raises `ProgramError`.
        """
        record = checked(record)
        base = self.get(record.program, record.base_version).definition
        if (
            not isinstance(candidate, Program)
            or len(candidate.steps) != len(base.steps)
            or vars(candidate.model_copy(update={"steps": base.steps})) != vars(base)
        ):
            raise ProgramError(
                "PROGRAM_REPAIR_NOT_TARGET_ONLY", "A repair may only change targets."
            )
        for old, new in zip(base.steps, candidate.steps, strict=True):
            if vars(old) != vars(new):
                assert_target_repair(old, new)
        if candidate.digest != record.candidate_digest:
            raise unverifiable("The record is bound to another candidate.")
        run = self._archive(record, {}, ())
        if run.record != record:
            raise unverifiable("Another run is already stored under this id.")
        if run.refusal:
            raise ProgramError(run.refusal.code, run.refusal.message, run.refusal.step_index)
        if record.task != "passed" or not record.repairs:
            raise unverifiable("The record shows no repair after which the whole task passed.")
        return run

    def archive(
        self,
        record: RunRecord,
        *,
        fingerprints: Mapping[int, Fingerprint] | None = None,
        pictures: Iterable[bytes] = (),
    ) -> Run:
        """Store any run, passed or failed, and commit what it earned. A run id is stored once."""
        return self._archive(checked(record), fingerprints or {}, pictures)

    def approve(self, repair_id: int, *, reason: str = "", actor: str | None = None) -> Version:
        """Commit all the repairs of a held run, if the rules and the head still allow it."""
        with writing(self._db) as writer:
            run = self._review(writer, repair_id, "approved", actor, reason)
            record, session = run.record, writer.session
            head = version_of(session, record.program)
            if head.entry.version != record.base_version:
                raise _conflict(
                    f"The repair was made on version {record.base_version}, and the head is now "
                    f"{head.entry.version}. Run the program again."
                )
            name, facts = record.program, {"run_id": record.run_id}
            barred = barred_targets(session, name, record.base_version)
            content = judge(head.program(), record, barred).candidate.canonical()
            return self._append(writer, name, head, content, "repair", actor, reason, **facts)

    def reject(self, repair_id: int, *, reason: str = "", actor: str | None = None) -> Run:
        """Reject all the repairs of a held run. Their targets are not tried again until an edit."""
        with writing(self._db) as writer:
            run = self._review(writer, repair_id, "rejected", actor, reason)
        return self.get_run(run.record.run_id)

    def retire(
        self, name: str, *, undo: bool = False, reason: str = "", actor: str | None = None
    ) -> None:
        """Stop a program from running and changing. Its history stays."""
        with writing(self._db) as writer:
            if version_of(writer.session, name).retired == undo:
                facts = {"type": "retirement", "program": name, "retired": not undo}
                writer.append(signed(RetirementEntry, actor, reason, **facts))

    def _runnable(self, name: str, version: int | None) -> Version:
        with self._db.query() as session:
            found = version_of(session, name, version)
        _assert_active(found)
        return self._version(found)

    def _review(
        self, writer: Writer, repair_id: int, decision: str, actor: str | None, reason: str
    ) -> Run:
        repair = self.get_repair(repair_id)
        if repair.status != "held":
            raise _conflict(f"Repair {repair_id} is {repair.status}; only a held one is reviewed.")
        facts = {"program": repair.program, "run_id": repair.run_id, "decision": decision}
        writer.append(signed(Review, actor, reason, type="review", **facts))
        return self.get_run(repair.run_id)

    def _archive(
        self, record: RunRecord, fingerprints: Mapping[int, Fingerprint], pictures: Iterable[bytes]
    ) -> Run:
        name = record.program
        with writing(self._db) as writer:
            session = writer.session
            if stored := find_run(session, record.run_id):
                return stored
            base = head = version_of(session, name)
            if head.entry.version != record.base_version:
                base = version_of(session, name, record.base_version)
            if base.entry.digest != record.base_digest:
                raise unverifiable(f"Version {record.base_version} here is not the record's base.")
            now = Head(head.entry.version, head.entry.digest, head.retired)
            outcome = decide(
                record, now, base.program, partial(barred_targets, session, name, now.version)
            )
            store_pictures(writer, record, pictures)
            run = append_run(writer, record, outcome, fingerprints)
            if outcome.candidate:
                steps = ", ".join(str(attempt.step_index + 1) for attempt in record.repairs)
                reason = record.reason or f"repaired step {steps}"
                content, facts = outcome.candidate.canonical(), {"run_id": record.run_id}
                self._append(writer, name, head, content, "repair", record.actor, reason, **facts)
            return run

    def _append(
        self,
        writer: Writer,
        name: str,
        head: Found | None,
        content: bytes,
        kind: Kind,
        actor: str | None,
        reason: str,
        /,
        **facts: Any,
    ) -> Version:
        pairs = changed_steps(head.content, content) if head else None
        assert_readable(content, pairs)
        if head:
            _assert_active(head)
            facts["previous_digest"] = head.entry.digest
            facts["changes_expect"] = changes_expect(head.content, content, pairs)
        facts["digest"] = _blobs.put(writer.session, content, like=head.blob if head else None)
        facts |= {"program": name, "version": head.entry.version + 1 if head else 1, "kind": kind}
        entry = signed(VersionEntry, actor, reason, type="version", **facts)
        return Version(writer.append(entry), entry, self._content, content)


def _assert_active(found: Found) -> None:
    if found.retired:
        name = found.entry.program
        raise ProgramError(
            "PROGRAM_RETIRED", f"'{name}' is retired. `store retire --undo` revives it."
        )


def _conflict(message: str) -> ProgramError:
    return ProgramError("PROGRAM_CONFLICT", message)
