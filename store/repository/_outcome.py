"""What a run does to its program's history. The writer and `verify` both decide here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from store.program._definition import Program
from store.program._errors import ProgramError
from store.program._guard import Barred
from store.program._record import Failure, RunRecord
from store.program._verdict import judge
from store.repository._entries import Archive, Status


class Head(NamedTuple):
    version: int
    digest: str
    retired: bool


class Outcome(NamedTuple):
    archive: Archive
    statuses: list[Status]
    version: int
    candidate: Program | None = None
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None


def decide(
    run: RunRecord,
    head: Head,
    base: Callable[[], Program],
    barred: Callable[[], Sequence[Barred]],
) -> Outcome:
    count, version = len(run.repairs), run.base_version
    if run.task != "passed" or not count:
        return Outcome(
            "unchanged", ["refused" if a.refusal else "failed" for a in run.repairs], version
        )
    try:
        candidate, held_because = judge(base(), run, barred())  # rule 7
    except ProgramError as error:
        return Outcome("failed", ["refused"] * count, version, refusal=Failure.of(error))
    if head.version != version and head.digest == run.candidate_digest:
        return Outcome("unchanged", ["duplicate"] * count, head.version)
    if head.version != version or head.retired:
        return Outcome("conflict", ["conflict"] * count, version)
    if held_because:
        return Outcome("held", ["held"] * count, version, held_because=held_because)
    return Outcome("committed", ["committed"] * count, version + 1, candidate)
