"""The kinds of record in the ledger. Their canonical JSON is what the Merkle tree hashes."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from store.program._model import Count, Digest, Label, Model, Time
from store.program._record import Attempt, Failure, RunRecord

Kind = Literal["add", "edit", "repair", "rollback"]
Archive = Literal["unchanged", "committed", "held", "conflict", "failed"]
Status = Literal["committed", "held", "rejected", "failed", "refused", "duplicate", "conflict"]


class VersionEntry(Model):
    type: Literal["version"]
    at: Time
    program: Label
    version: Count
    kind: Kind
    digest: Digest
    previous_digest: Digest | None = None
    changes_expect: bool = False
    actor: Label
    reason: str = ""
    run_id: str | None = None
    restores: Count | None = None


class RunEntry(Model):
    """`run` is without its repairs: they are the next `repairs` records.

    `version` is the one that the run made or duplicated, and otherwise its base.
    """

    type: Literal["run"]
    at: Time
    run: RunRecord
    repairs: Count = 0
    archive: Archive
    version: Count
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
    fingerprints: Digest | None = None


class RepairEntry(Model):
    type: Literal["repair"]
    at: Time
    program: Label
    base_version: Count
    run_id: str
    status: Status
    repair: Attempt


class Review(Model):
    """A person's decision on all the repairs of one held run."""

    type: Literal["review"]
    at: Time
    program: Label
    run_id: str
    decision: Literal["approved", "rejected"]
    actor: Label
    reason: str = ""


class PruningEntry(Model):
    type: Literal["pruning"]
    at: Time
    pictures: tuple[Digest, ...]
    actor: Label
    reason: str = ""


class RetirementEntry(Model):
    type: Literal["retirement"]
    at: Time
    program: Label
    retired: bool
    actor: Label
    reason: str = ""


Entry = VersionEntry | RunEntry | RepairEntry | Review | PruningEntry | RetirementEntry


@cache
def entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="type")])


def pictures_of(attempt: Attempt) -> list[str]:
    return [digest for digest in (attempt.picture_before, attempt.picture_after) if digest]
