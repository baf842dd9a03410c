"""Verification: replay the ledger from its first record, and compare everything else with it.

For each record, in order:
1. it is there, and decodes;
2. its hashes are those of the Merkle tree so far;
3. the rows derived from it are the ones in the tables;
4. the content that it names is there, under its digest;
5. it follows from the records before it, and a repair still passes the rules.
At the end:
6. the ledger's head, the programs' heads and the tables' sizes agree, and so does the checkpoint.

Memory holds one page of records and one head per program, whatever the length of the history.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json
from sqlalchemy import BigInteger, bindparam, func, select

from store.program._bytes import changed_steps, changes_expect
from store.program._definition import Program
from store.program._errors import ProgramError
from store.program._verdict import judge
from store.repository import _blobs
from store.repository import _tables as t
from store.repository._checkpoint import Checkpoint, unverified
from store.repository._codecs import MAX_CHAIN, decode, ends_of
from store.repository._database import Row, Session, Statement
from store.repository._entries import (
    Entry,
    RepairEntry,
    RetirementEntry,
    Review,
    RunEntry,
    VersionEntry,
    entry_adapter,
    pictures_of,
)
from store.repository._ledger import (
    PAGE,
    STATUS_AFTER,
    body_of,
    derived_rows,
    program_change,
    read_frontier,
    read_range,
)
from store.repository._lookups import barred_targets, find_review, find_run, version_of
from store.repository._merkle import Frontier
from store.repository._outcome import Head, decide
from store.repository._views import whole_record

Progress = Callable[[int, int], None]

_FIRST, _LAST = (bindparam(name, 0, type_=BigInteger) for name in ("first", "last"))
_INDEXED = {
    table: Statement(select(table).where(table.c.seq.between(_FIRST, _LAST)))
    for table in (t.versions, t.runs, t.repairs, t.reviews)
}
_DEFINITIONS = Statement(
    select(t.versions.c.seq, t.blobs.c.codec, t.blobs.c.data, t.blobs.c.base)
    .join(t.blobs, t.blobs.c.digest == t.versions.c.digest)
    .where(t.versions.c.seq.between(_FIRST, _LAST))
)
_PRUNED = Statement(
    select(t.pruned.c.seq).where(t.pruned.c.digest == bindparam("digest"), t.pruned.c.seq >= _FIRST)
)


def verify(session: Session, checkpoint: Checkpoint | None, progress: Progress | None) -> Frontier:
    replay = _Replay(session, checkpoint)
    try:
        size = read_frontier(session).size
        for first in range(0, size, PAGE):
            replay.page(first, min(first + PAGE, size) - 1)
            if progress:
                progress(replay.frontier.size, size)
        replay.finish()
    except ProgramError as error:
        if error.code.startswith("STORE_") and error.code != "STORE_DAMAGED":
            raise
        raise replay.fault(error.message.partition(". Restore")[0]) from None
    return replay.frontier


class _Replay:
    def __init__(self, session: Session, checkpoint: Checkpoint | None) -> None:
        self.session, self.checkpoint = session, checkpoint
        self.frontier = Frontier()
        self.seq: int | None = None
        self.counts: Counter[Any] = Counter()
        self.programs: dict[str, dict[str, Any]] = {}
        self.digests: dict[str, str] = {}
        self.run: tuple[int, RunEntry, list[RepairEntry]] | None = None
        self.owed: tuple[str, str, str] | None = None  # the version that a run or review calls for
        self.last = ("", b"", 0)  # a definition's digest, content and number of bases
        self.intact = lru_cache(1024)(lambda digest: bool(_blobs.get(session, digest)))

    def fault(self, cause: str) -> ProgramError:
        return unverified(
            cause if self.seq is None else f"Record {self.seq} is the first bad one: {cause}"
        )

    def require(self, holds: object, cause: str) -> None:
        if not holds:
            raise self.fault(cause)

    def page(self, first: int, last: int) -> None:
        session, span = self.session, {"first": first, "last": last}
        rows = {row[0]: row for row in read_range(session, first, last)}
        indexed = {
            table: {row[0]: row for row in session.all(query, **span)}
            for table, query in _INDEXED.items()
        }
        validate = entry_adapter().validator.validate_json
        definitions = {row[0]: row[1:] for row in session.all(_DEFINITIONS, **span)}
        for seq in range(first, last + 1):
            self.seq = seq
            self.require(seq in rows, "it is missing")  # 1
            body = body_of(*rows[seq][:3])
            self.require(self.frontier.append(body) == rows[seq][3], "its hash differs")  # 2
            try:
                entry = validate(body)
            except ValidationError:
                raise self.fault("it is not a record of any known kind") from None
            self._derived(seq, entry, indexed)  # 3
            self._follows(seq, entry, definitions.get(seq, (None, None, None)))  # 4, 5
            if self.checkpoint and self.checkpoint.size == seq + 1:
                self.checkpoint.assert_root(self.frontier.root())

    def _derived(self, seq: int, entry: Entry, indexed: dict[Any, dict[int, Row]]) -> None:
        held = isinstance(entry, RepairEntry) and entry.status == "held"
        if held and (review := find_review(self.session, getattr(entry, "run_id", ""))):
            entry = entry.model_copy(update={"status": STATUS_AFTER[review.decision]})
        for table, row in derived_rows(seq, entry):
            self.counts[table] += 1
            if table is t.pruned:
                same = (seq,) in self.session.all(_PRUNED, digest=row[0], first=seq)
            else:
                same = indexed[table].get(seq) == row
            if not same:
                raise self.fault(f"its row in '{table.name}' is missing or altered")

    def _follows(self, seq: int, entry: Entry, definition: Row) -> None:
        owed, self.owed = self.owed, None
        self.require(not owed or isinstance(entry, VersionEntry), "a repair's version is missing")
        self.require(
            isinstance(entry, RepairEntry) == bool(self.run), "a run's repairs are not whole"
        )
        if isinstance(entry, VersionEntry):
            self._version(seq, entry, definition, owed)
        elif isinstance(entry, RunEntry):
            self._head(entry.run.program)
            self.require(
                not entry.fingerprints or self.intact(entry.fingerprints), "no fingerprints"
            )
            self.run = (seq, entry, [])
        elif isinstance(entry, RepairEntry) and self.run:
            self._pictures(seq, entry)
            self.run[2].append(entry)
        elif isinstance(entry, Review):
            self._review(seq, entry)
        elif isinstance(entry, RetirementEntry):
            self._head(entry.program)
        if self.run and len(self.run[2]) == self.run[1].repairs:
            self._run(*self.run)
            self.run = None
        if change := program_change(seq, entry):
            self.programs[change[0]][change[1]] = change[2]

    def _version(self, seq: int, entry: VersionEntry, row: Row, owed: object) -> None:
        name, previous = entry.program, self.digests.get(entry.program)
        if previous is None:
            self.programs[name] = {"id": seq, "head": 0, "retired": 0, "last_run": None}
        self.require(
            entry.version == self.programs[name]["head"] + 1, "its version number is out of turn"
        )
        self.require(entry.previous_digest == previous, "it names the wrong previous definition")
        self.require((entry.kind == "add") == (previous is None), "its kind is wrong")
        earned = (name, entry.run_id, entry.digest) if entry.kind == "repair" else None
        self.require(earned == owed, "no verified run led to this definition")
        if entry.kind == "rollback":
            self.require(
                0 < (entry.restores or 0) < entry.version, "it restores no earlier version"
            )
            restored = version_of(self.session, name, entry.restores).entry.digest
            self.require(restored == entry.digest, "it differs from the version that it restores")
        self._definition(entry, row)
        self.digests[name] = entry.digest

    def _definition(self, entry: VersionEntry, row: Row) -> None:
        name, previous = entry.program, entry.previous_digest
        if previous and previous != self.last[0]:
            self._load(previous)
        _, old, bases = self.last if previous else ("", b"", 0)
        codec, data, base = row
        ends = (0, 0)
        # Most definitions are stored as a splice of the previous one, which is at hand.
        if previous and (codec, base) == ("splice", bytes.fromhex(previous)) and bases < MAX_CHAIN:
            new = _blobs.checked(entry.digest, decode(codec, data, old))
            self.last, ends = (entry.digest, new, bases + 1), ends_of(data)
        else:
            new = self._load(entry.digest)
        try:
            pairs = changed_steps(old, new, *ends)
            if pairs is None:
                self.require(from_json(new)["name"] == name, "its definition is another program's")
            changed = bool(previous) and changes_expect(old, new, pairs)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self.fault("its definition is not a program") from None
        self.require(changed == entry.changes_expect, "its mark for a changed expect is wrong")

    def _load(self, digest: str) -> bytes:
        blob = _blobs.load(self.session, digest)
        self.last = (digest, blob.content, blob.bases)
        return blob.content

    def _run(self, seq: int, entry: RunEntry, repairs: list[RepairEntry]) -> None:
        self.seq, record = seq, whole_record(entry, repairs)
        name, head = record.program, self._head(record.program)
        self.require(0 < record.base_version <= head.version, "its base version did not exist")
        base = head.digest
        if record.base_version != head.version:
            base = version_of(self.session, name, record.base_version).entry.digest
        self.require(base == record.base_digest, "it is bound to another definition")
        mine = (name, record.base_version, record.run_id)
        self.require(
            all((r.program, r.base_version, r.run_id) == mine for r in repairs), "a stray repair"
        )
        outcome = decide(
            record,
            head,
            lambda: self._program(base),
            lambda: barred_targets(self.session, name, head.version, seq),
        )
        if outcome[:3] != (entry.archive, [each.status for each in repairs], entry.version):
            cause = (
                outcome.refusal.message if outcome.refusal else f"They give '{outcome.archive}'."
            )
            raise self.fault(f"the rules do not give the stored result '{entry.archive}'. {cause}")
        if outcome.archive == "committed":
            self.owed = (name, record.run_id, record.candidate_digest)

    def _review(self, seq: int, review: Review) -> None:
        run = find_run(self.session, review.run_id)
        if not run or run.id > seq or (run.archive, run.record.program) != ("held", review.program):
            raise self.fault("it reviews a run that was not held")
        if review.decision == "approved":
            head = self._head(review.program)
            self.require(head.version == run.record.base_version, "the head was not the run's base")
            barred = barred_targets(self.session, review.program, head.version, seq)
            judge(self._program(head.digest), run.record, barred)
            self.owed = (review.program, review.run_id, run.record.candidate_digest)

    def _pictures(self, seq: int, entry: RepairEntry) -> None:
        for digest in pictures_of(entry.repair):
            there = _blobs.get_picture(self.session, digest) is not None
            pruned = there or self.session.one(_PRUNED, digest=bytes.fromhex(digest), first=seq)
            self.require(pruned, f"the picture {digest[:12]} is missing, and was never pruned")

    def _head(self, name: str) -> Head:
        self.require(name in self.programs, "its program did not exist")
        state = self.programs[name]
        return Head(state["head"], self.digests[name], bool(state["retired"]))

    def _program(self, digest: str) -> Program:
        try:
            return Program.model_validate_json(_blobs.get(self.session, digest))
        except ValidationError:
            raise self.fault("its base is not a program") from None

    def finish(self) -> None:  # 6
        session, size = self.session, self.frontier.size
        self.require(not self.run and not self.owed, "the records that must follow it are missing")
        self.seq = None
        if self.checkpoint:
            self.checkpoint.assert_reached(size)
        head = read_frontier(session)
        same = (head.size, head.packed()) == (size, self.frontier.packed())
        self.require(same, "The ledger's head differs from its records")
        self.counts.update({t.records: size, t.programs: len(self.programs), t.ledger: 1})
        for table in (t.ledger, t.records, t.programs, t.pruned, *_INDEXED):
            count = session.all(select(func.count()).select_from(table))[0][0]
            self.require(
                count == self.counts[table], f"'{table.name}' has rows that no record explains"
            )
        for name, *columns in session.all(select(t.programs)):
            state = list(self.programs.get(name, {}).values())
            self.require(
                columns == state, f"The row of {name!r} in 'programs' differs from its records"
            )
        if session.database.path:  # commands read through the indexes
            report = session.all("PRAGMA integrity_check(1)")[0][0]
            self.require(report == "ok", f"SQLite reports: {report}")
