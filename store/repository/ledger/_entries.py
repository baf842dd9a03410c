"""The kinds of record in the ledger. Their canonical JSON is what the Merkle tree hashes."""

import contextlib
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from store.program import (
    RULES_VERSION,
    Attempt,
    Code,
    Count,
    Digest,
    Failure,
    Label,
    Model,
    ProgramError,
    RunRecord,
    Status,
    Time,
)
from store.repository.database._database import Damaged
from store.repository.ledger._batch_entries import BatchRecord, RowsEntry
from store.rules import Archive, Traits

Kind = Literal["add", "edit", "repair", "rollback"]


class _Entry(Model):
    """`rules` is the version of the rules that admitted the record."""

    at: Time
    rules: Count = 1


class _Decision(_Entry):
    actor: Label
    reason: str = ""


class VersionEntry(_Decision):
    """`source` names the file that it was added or imported from."""

    type: Literal["version"]
    program: Label
    version: Count
    kind: Kind
    digest: Digest
    previous_digest: Digest | None = None
    changes_expect: bool = False
    run_id: str | None = None
    restores: Count | None = None
    source: str = ""


class RunEntry(_Entry):
    """`run` is without its repairs: they are the next `repairs` records.

    With `evidence`, which names the whole run record, `run` and those repairs are its outline.
    `version` is the one that the run made or duplicated, and otherwise its base.
    """

    type: Literal["run"]
    run: RunRecord
    repairs: Count = 0
    archive: Archive
    version: Count
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
    fingerprints: Digest | None = None
    evidence: Digest | None = None

    @property
    def began(self) -> str:
        """When the run began, but never later than it was stored, in case of a wrong clock."""
        return min(self.run.started, self.at)

    @property
    def listed_at(self) -> str:
        return self.began if Traits.DATES_RUNS_BY_THEIR_START.under(self.rules) else self.at


class RepairEntry(_Entry):
    """Under version 2 of the rules, `target_key` stood for the new target."""

    type: Literal["repair"]
    program: Label
    base_version: Count
    run_id: str
    status: Status
    repair: Attempt
    target_key: Digest | None = None


class Review(_Decision):
    """A person's decision on all the repairs of one held run.

    It may follow from the decision on `twin_of`, a run with the same change. A rejection
    may name the `steps` whose repairs are wrong. The run's other repairs may then be tried again.
    """

    type: Literal["review"]
    program: Label
    run_id: str
    decision: Literal["approved", "rejected", "duplicate"]
    twin_of: str | None = None
    steps: tuple[Count, ...] = ()


class PruningEntry(_Decision):
    type: Literal["pruning"]
    pictures: tuple[Digest, ...]


class Erasure(_Decision):
    """The content with the digests `dropped` was erased: that of these runs, and rows' values."""

    type: Literal["erasure"]
    runs: tuple[str, ...]
    dropped: tuple[Digest, ...]


class Retirement(_Decision):
    type: Literal["retirement"]
    program: Label
    retired: bool


class Evidence(Model):
    """A whole run record. With the `salt`, its digest says nothing once it is erased."""

    salt: str
    run: RunRecord


Entry = (
    VersionEntry
    | RunEntry
    | RepairEntry
    | Review
    | PruningEntry
    | Erasure
    | Retirement
    | BatchRecord
)


def named_content(entry: Entry) -> dict[str, str]:
    """Each digest that a record names, and the kind of its content."""
    if isinstance(entry, RunEntry):
        named = {entry.fingerprints: "fingerprints", entry.evidence: "evidence"}
        return {digest: kind for digest, kind in named.items() if digest}
    if isinstance(entry, RowsEntry):
        return {digest: "rows" for _, digest in entry.rows}
    return {entry.digest: "definitions"} if isinstance(entry, VersionEntry) else {}


@cache
def entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="type")])


class _Claim(Model, extra="ignore"):
    """All that can be read of a record from a later release."""

    rules: int = 1
    run: "_Claim | None" = None


def parse_entry(seq: int, body: bytes) -> Entry:
    with contextlib.suppress(ValidationError):
        entry = entry_adapter().validate_json(body)
        if max(entry.rules, entry.run.rules if entry.type == "run" else 1) <= RULES_VERSION:
            return entry
    with contextlib.suppress(ValidationError):
        claim = _Claim.model_validate_json(body)
        if (rules := max(claim.rules, (claim.run or claim).rules)) > RULES_VERSION:
            raise ProgramError(
                Code.STORE_TOO_NEW,
                f"Record {seq} was written by a newer release, under version {rules} of the rules. "
                "Upgrade program-store.",
            )
    raise Damaged(f"Record {seq} is not a record of any known kind")
