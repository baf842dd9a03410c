"""What every version of the rules is given, and what it answers."""

from typing import Literal, NamedTuple

from store.program import Failure, Program, RunRecord, Status, Target

Archive = Literal["unchanged", "committed", "held", "conflict", "failed"]


class Head(NamedTuple):
    version: int
    digest: str
    retired: bool


class Rejection(NamedTuple):
    """A target that a person rejected. Once its evidence is erased, only its `key` is left.

    It is `stale` if the program had already moved on from the rejected run's version.
    """

    step_index: int
    key: str
    target: Target | None
    stale: bool = False


class Undone(NamedTuple):
    """A definition that a rollback dropped, and the one that it restored."""

    dropped: Program
    restored: Program


class Past(NamedTuple):
    """What people have decided about a program since its last edit."""

    rejections: tuple[Rejection, ...] = ()
    undone: tuple[Undone, ...] = ()


class Case(NamedTuple):
    base: Program
    run: RunRecord
    head: Head
    past: Past = Past()


class Outcome(NamedTuple):
    """`statuses` has one for each repair. `version` is the one made or duplicated, or the base."""

    archive: Archive
    statuses: list[Status]
    version: int
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
