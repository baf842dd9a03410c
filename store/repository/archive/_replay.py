"""Whether each record follows from those before it. docs/storage.md numbers what must hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from store.program import Program, RunRecord, changes_a_condition
from store.repository.archive._replay_batches import BatchReplay
from store.repository.database._database import Damaged
from store.repository.history._cases import case_of
from store.repository.history._runs import Stored, find_stored, whole_record
from store.repository.ledger._batch_entries import BatchEntry, BatchRecord, RowsEntry
from store.repository.ledger._blobs import dropped_by, find_picture
from store.repository.ledger._entries import Entry, Review, VersionEntry, named_content
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import Found, version_of
from store.repository.ledger._views import parse_definition
from store.rules import (
    Case,
    Traits,
    judge_edit_outline,
    judge_outline,
    outline,
    rules_of,
    target_key,
)

_PARSED = 32  # how many parsed definitions are cached


@dataclass
class _ProgramSoFar:
    id: int
    seq: int
    entry: VersionEntry
    retired: bool = False
    has_blocks: bool = False  # a person has rejected or rolled back something


class _Earned(NamedTuple):
    """The run whose version must come next, with its whole record unless that is erased."""

    stored: Stored
    record: RunRecord | None


def require(holds: object, cause: str) -> None:
    if not holds:
        raise Damaged(cause)


class LedgerReplay:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.programs: dict[str, _ProgramSoFar] = {}
        self.erased_repairs = 0
        self._rules = 1
        self._definition = lru_cache(_PARSED)(self._read_definition)
        self._run: Stored | None = None  # until all its repairs have come
        self._earned: _Earned | None = None
        self._batches = BatchReplay()
        self._erasures: set[int] = set()  # records that must be erasures, since evidence is gone

    def follow(self, seq: int, entry: Entry) -> None:
        earned, self._earned = self._earned, None
        require(entry.rules >= self._rules, "it claims older rules than the record before it")
        require(not earned or entry.type == "version", "the version of a committed run is missing")
        require((entry.type == "repair") == bool(self._run), "a run and its repairs do not match")
        require(
            entry.type == "erasure" or seq not in self._erasures,
            "it drops evidence, and is not an erasure",
        )
        self._rules = entry.rules
        if entry.type == "version":
            self._version(seq, entry, earned)
        elif entry.type == "run":
            self._run = Stored(seq, entry, [])
        elif entry.type == "repair" and self._run:
            self._run.repairs.append(entry)
        elif entry.type == "review":
            self._review(entry)
        elif entry.type == "retirement":
            self._program(entry.program).retired = entry.retired
        elif isinstance(entry, BatchRecord):
            self._batch(seq, entry)
        if self._run and len(self._run.repairs) == self._run.entry.repairs:
            self._whole_run(self._run)
            self._run = None

    def finish(self) -> None:
        require(not self._run and not self._earned, "The records that must come last are missing")

    def _batch(self, seq: int, entry: BatchRecord) -> None:
        self._batches.follow(entry)  # 10
        if isinstance(entry, BatchEntry):
            self._program(entry.program)
        for _, digest in entry.rows if isinstance(entry, RowsEntry) else ():  # 7
            if self.ledger.blobs.find(digest) is None:
                self._erasures.add(self._dropped_later(digest, seq))

    def _version(self, seq: int, entry: VersionEntry, earned: _Earned | None) -> None:
        known, new = self.programs.get(entry.program), self._definition(entry.digest)
        last = known.entry if known else None
        require(
            entry.version == (last.version + 1 if last else 1), "its version is out of turn"
        )  # 1
        require(
            entry.previous_digest == (last and last.digest),
            "it names the wrong previous definition",
        )
        require((entry.kind == "add") == (last is None), "its kind is wrong")
        require(new.name == entry.program, "its definition is another program's")
        if entry.kind == "rollback":  # 2
            require(0 < (entry.restores or 0) < entry.version, "it restores no earlier version")
            restored = version_of(self.ledger, entry.program, entry.restores).entry.digest
            require(restored == entry.digest, "it differs from the version that it restores")
        old = self._definition(last.digest) if last else new
        has_a_run = bool(entry.run_id) and Traits.HAS_VERIFIED_EDITS.under(entry.rules)
        mended = entry.kind == "edit" and has_a_run  # 3
        changed = (changes_a_condition if mended else rules_of(entry.rules).changes_expect)(
            old, new
        )
        require(changed == entry.changes_expect, "its mark for a changed expect is wrong")
        is_verified = entry.kind == "repair" or has_a_run  # 6
        require(is_verified == bool(earned), "no verified run led to this definition")
        if earned:
            self._earned_by(earned, entry, old, new)
        known = self.programs.setdefault(entry.program, _ProgramSoFar(seq, seq, entry))
        known.seq, known.entry = seq, entry
        known.has_blocks |= entry.kind == "rollback"

    def _earned_by(self, earned: _Earned, entry: VersionEntry, old: Program, new: Program) -> None:
        run = earned.record or earned.stored.hashed
        names_its_candidate = earned.record or not Traits.OUTLINES_HIDE_TARGETS.under(run.rules)
        is_its_own = (run.program, run.run_id) == (entry.program, entry.run_id) and (
            not names_its_candidate or run.candidate_digest == entry.digest
        )
        require(is_its_own, "no verified run led to this definition")
        was_held = earned.stored.entry.archive == "held"
        if earned.record:
            require(entry.kind == ("edit" if run.edited else "repair"), "its kind is wrong")
        elif entry.kind == "edit":
            judge_edit_outline(old, run, new)
            require(was_held or not run.mend, "its run needed a review")
        else:
            require(not judge_outline(old, run, new) or was_held, "its run needed a review")

    def _whole_run(self, stored: Stored) -> None:
        entry, run = stored.entry, stored.entry.run
        mine = (run.program, run.base_version, run.run_id)  # 4
        own = all((r.program, r.base_version, r.run_id) == mine for r in stored.repairs)
        require(own, "a repair that follows this run belongs to another")
        require(run.rules == entry.rules, "it names two versions of the rules")
        is_an_outline = Traits.STORES_OUTLINES.under(entry.rules)
        require(bool(entry.evidence) == is_an_outline, "it is stored in another version's form")
        require(
            run.base_version <= self._program(run.program).entry.version, "its base did not exist"
        )
        record = whole_record(self.ledger, stored)
        self._content(stored, record)  # 7
        case = self._case(record or stored.hashed, entry.rules)
        if record is None:
            self.erased_repairs += entry.repairs
            on_head = case.head.version == run.base_version and not case.head.retired
            require(
                on_head or entry.archive not in ("committed", "held"), "its base was not the head"
            )
        else:
            self._judge(stored, case)  # 5
        if entry.archive == "committed":
            self._earned = _Earned(stored, record)

    def _judge(self, stored: Stored, case: Case) -> None:
        entry, outcome = (
            stored.entry,
            rules_of(stored.entry.rules).decide(case._replace(refused=stored.entry.refusal)),
        )
        if entry.evidence:
            keys = [a.new_target and target_key(a.new_target) for a in case.run.repairs]
            has_no_keys = Traits.OUTLINES_HIDE_TARGETS.under(entry.rules)
            has_its_keys = has_no_keys or keys == [r.target_key for r in stored.repairs]
            same = outline(case.run) == stored.hashed and has_its_keys
            require(same, "its evidence is not the run that it outlines")
        cause = outcome.refusal.message if outcome.refusal else f"They give '{outcome.archive}'."
        require(
            outcome[:3] == (entry.archive, [each.status for each in stored.repairs], entry.version),
            f"the rules do not give the stored result '{entry.archive}'. {cause}",
        )

    def _content(self, stored: Stored, record: RunRecord | None) -> None:
        connection = self.ledger.connection
        evidence, prints = stored.entry.evidence, stored.entry.fingerprints
        if evidence and record is None:
            self._erasures.add(self._dropped_later(evidence, stored.seq))
        if prints and self.ledger.blobs.find(prints) is None:
            self._erasures.add(self._dropped_later(prints, stored.seq))
        for digest in record.pictures if record else ():
            if find_picture(connection, digest) is None:
                self._dropped_later(digest, stored.seq)

    def _dropped_later(self, digest: str, named_by: int) -> int:
        seq = dropped_by(self.ledger.connection, digest) or 0
        require(seq > named_by, f"the content {digest[:12]} is missing, and no record dropped it")
        return seq

    def _review(self, review: Review) -> None:
        stored = find_stored(self.ledger, review.run_id)
        if not stored or (stored.entry.archive, stored.entry.run.program) != (
            "held",
            review.program,
        ):
            raise Damaged("it reviews a run that was not held")
        program, record = self._program(review.program), whole_record(self.ledger, stored)
        program.has_blocks |= review.decision == "rejected"
        if review.decision == "duplicate":
            made = program.entry
            has_its_digest = not record or record.candidate_digest == made.digest
            same = made.run_id == review.twin_of and has_its_digest
            require(same, "no approved duplicate has made this run's version")
        if review.decision == "approved":
            on_head = program.entry.version == stored.entry.run.base_version
            require(on_head, "the head was not the run's base")
            case = record and self._case(record, review.rules)
            if case and (refusal := rules_of(review.rules).decide(case).refusal):
                raise refusal.as_error()
            self._earned = _Earned(stored, record)

    def _case(self, record: RunRecord, rules: int) -> Case:
        has_blocks = self._program(record.program).has_blocks
        return case_of(
            self.ledger, record, self._head(record.program), rules, has_blocks=has_blocks
        )

    def content_for(self, entries: Iterable[Entry]) -> Iterator[str]:
        """Yield the digests of the content that checking these records will read."""
        for entry in entries:
            yield from named_content(entry)
            name = entry.run.program if entry.type == "run" else getattr(entry, "program", "")
            if entry.type != "repair" and name in self.programs:
                yield self.programs[name].entry.digest

    def _program(self, name: str) -> _ProgramSoFar:
        require(name in self.programs, "its program did not exist")
        return self.programs[name]

    def _head(self, name: str) -> Found:
        known = self._program(name)
        return Found(
            known.seq,
            known.entry,
            self.ledger.blobs.get(known.entry.digest),
            known.retired,
        )

    def _read_definition(self, digest: str) -> Program:
        return parse_definition(self.ledger.blobs.get(digest))
