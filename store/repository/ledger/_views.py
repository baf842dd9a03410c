"""What the repository hands out."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Literal

from pydantic import Field, ValidationError

from store.program import Attempt, Failure, Model, Program, RunRecord, Status, Target, digest_of
from store.repository.database._database import Damaged
from store.repository.ledger._entries import Erasure, Review, VersionEntry
from store.rules import Archive, Traits


class Version:
    """One version of a program. `id` is its record's place in the ledger.

    `kind` is add, edit, repair or rollback. `run_id` names the run that verified it, and
    `restores` the version that a rollback went back to.
    Definitions are parsed when they are first used.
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
        return parse_definition(self.content)

    @cached_property
    def previous_definition(self) -> Program | None:
        digest = self.previous_digest
        return parse_definition(self._load(digest)) if digest else None

    @property
    def is_from_a_file(self) -> bool:
        """Whether the version was added from a file.

        Earlier releases did not record that, so any of their edits that no run made counts.
        """
        would_say = Traits.ADDS_NAME_THEIR_FILE.under(self._entry.rules)
        may_be = not would_say and self.kind == "edit" and not self.run_id
        return bool(self.kind == "add" or self._entry.source or may_be)

    def may_be_from(self, file: str) -> bool:
        return self.came_from(file) or (self.is_from_a_file and not self._entry.source)

    def came_from(self, file: str) -> bool:
        if Traits.IMPORTS_NAME_THEIR_FILE.under(self._entry.rules):
            return self._entry.source == file
        # The first release recorded it only in the reason.
        return f"{self.reason}; ".startswith(f"imported from {file}; ")

    def plain(self) -> dict[str, Any]:
        """JSON data, without the definitions."""
        return {"id": self.id, **self._entry.model_dump(mode="json", exclude={"type", "source"})}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self.plain() == other.plain()

    def __hash__(self) -> int:
        return hash(self._entry)

    def __repr__(self) -> str:
        return f"<Version {self.program}@{self.version} ({self.kind})>"


_ALWAYS_SHOWN = {"effect", "decided_at", "decided_by", "decided_because", "undone_in", "erased"}


class Repair(Attempt):
    """A stored attempt, with its status today. `id` is its record's place in the ledger.

    If it was decided `by_the_rules`, `decided_by` only says who started the run. `undone_in` is the
    version that took it back, if the head lacks it. It is `spared` if its run was rejected for
    another repair, so that this one may be tried again.
    """

    id: int
    status: Status
    program: str
    base_version: int
    run_id: str
    at: str
    decided_at: str | None = None
    decided_by: str | None = None
    decided_because: str | None = None
    by_the_rules: bool = False
    undone_in: int | None = None
    erased: bool = False
    spared: bool = False

    def plain(self) -> dict[str, Any]:
        return super().plain() | self.model_dump(include=_ALWAYS_SHOWN)


class Run(Model):
    """A stored run, and what the archive made of it. After an `erasure`, `record` is an outline.

    `fate` is `archive`, or for a held run what has become of it since.
    """

    id: int
    at: str
    record: RunRecord
    archive: Archive
    fate: Archive | Literal["superseded", "approved", "rejected", "duplicate"] = Field(
        default_factory=lambda fields: fields["archive"]
    )
    version: int
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
    repairs: tuple[Repair, ...] = ()
    review: Review | None = None
    erasure: Erasure | None = None
    batch: str | None = None  # the id of the batch, if the run is a row of one

    @property
    def held_id(self) -> str:
        """The id to give `store approve`: the run's own for an edit, else its first repair's."""
        own = own_repairs(self)
        return str(own[0].id) if own and not self.is_an_edit else self.record.run_id

    @property
    def is_an_edit(self) -> bool:
        return bool(self.record.edited or self.record.moves)


def own_repairs(run: Run) -> list[Repair]:
    """Return the run's repairs that would go into a new version, and that a review decides."""
    return [each for each in run.repairs if each.is_a_change]


Health = Literal["failing", "held", "unproved", "passing", "new", "retired"]


class Summary(Model):
    """A program, and its last run. `held` counts the repairs and edits that wait for a person.

    It is `unproved` if its last run passed, but not with the definition as that is now stored.
    It is also `failing` if its last run belongs to a batch in which another row has failed.
    """

    id: int
    name: str
    version: int
    changed: str
    retired: bool
    last_task: Literal["passed", "failed"] | None
    last_run: str | None
    held: int
    health: Health


class Unstable(Model):
    """A step that was repaired several times. `flips` counts returns to an earlier target.

    `known` counts the runs of the head that passed by an earlier target of the step.
    """

    program: str
    step_index: int
    repairs: int
    flips: int
    targets: tuple[Target, ...]
    known: int = 0


@lru_cache(maxsize=8)
def parse_definition(content: bytes) -> Program:
    try:
        return Program.model_validate_json(content, context={"canonical": content})
    except ValidationError:
        raise Damaged(f"The definition {digest_of(content)[:12]} is not a program") from None
