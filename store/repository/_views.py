"""What the repository hands out."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from store.program._definition import Program
from store.program._model import Model
from store.program._record import Attempt, Failure, RunRecord
from store.program._target import Target
from store.repository._entries import Archive, RepairEntry, Review, RunEntry, Status, VersionEntry


class Version:
    """One version of a program. `id` is its record's place in the ledger.

    `kind` is add, edit, repair or rollback. `run_id` names a repair's run, and `restores` the
    version that a rollback went back to. Definitions are parsed when they are first used.
    """

    def __init__(
        self, id: int, entry: VersionEntry, load: Callable[[str], bytes], known: bytes | None = None
    ) -> None:
        self.id, self._entry, self._load, self._known = id, entry, load, known
        self.program, self.version, self.kind = entry.program, entry.version, entry.kind
        self.at, self.actor, self.reason = entry.at, entry.actor, entry.reason
        self.digest, self.previous_digest = entry.digest, entry.previous_digest
        self.changes_expect = entry.changes_expect
        self.run_id, self.restores = entry.run_id, entry.restores

    @property
    def content(self) -> bytes:
        """The definition's stored bytes, which `digest` covers."""
        return self._known or self._load(self.digest)

    @cached_property
    def definition(self) -> Program:
        return Program.model_validate_json(self.content)

    @cached_property
    def previous_definition(self) -> Program | None:
        digest = self.previous_digest
        return Program.model_validate_json(self._load(digest)) if digest else None

    def plain(self) -> dict[str, Any]:
        """JSON data, without the definitions."""
        return {"id": self.id, **self._entry.model_dump(mode="json", exclude={"type"})}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and (self.id, self._entry) == (other.id, other._entry)

    def __hash__(self) -> int:
        return hash(self._entry)

    def __repr__(self) -> str:
        return f"<Version {self.program}@{self.version} ({self.kind})>"


class Repair(Attempt):
    """A stored attempt, with its status today. `id` is its record's place in the ledger."""

    id: int
    status: Status
    program: str
    base_version: int
    run_id: str
    at: str


class Run(Model):
    """A stored run, and what the archive made of it."""

    id: int
    at: str
    record: RunRecord
    archive: Archive
    version: int
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
    repairs: tuple[Repair, ...] = ()
    review: Review | None = None


class Summary(Model):
    """A program and its health. `held` counts the repairs that wait for a person."""

    id: int
    name: str
    version: int
    changed: str
    retired: bool
    last_task: Literal["passed", "failed"] | None
    last_run: str | None
    held: int


class Unstable(Model):
    """A step that was repaired several times. `flips` counts returns to an earlier target."""

    program: str
    step_index: int
    repairs: int
    flips: int
    targets: tuple[Target, ...]


def repair_view(seq: int, entry: RepairEntry, status: Status) -> Repair:
    facts = {key: getattr(entry, key) for key in ("program", "base_version", "run_id", "at")}
    return Repair.model_construct(id=seq, status=status, **facts, **vars(entry.repair))


def whole_record(entry: RunEntry, repairs: list[RepairEntry]) -> RunRecord:
    return entry.run.model_copy(update={"repairs": tuple(each.repair for each in repairs)})


def run_view(
    seq: int, entry: RunEntry, repairs: list[RepairEntry], status: Any, review: Review | None
) -> Run:
    """`status`, if given, replaces the one that the repairs were stored with."""
    views = [repair_view(seq + n, each, status or each.status) for n, each in enumerate(repairs, 1)]
    facts = {key: getattr(entry, key) for key in ("at", "archive", "version", "held_because")}
    return Run.model_construct(
        id=seq,
        record=whole_record(entry, repairs),
        refusal=entry.refusal,
        repairs=tuple(views),
        review=review,
        **facts,
    )
