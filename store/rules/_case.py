"""What every version of the rules is given, and what it answers."""

from typing import Literal, NamedTuple

from store.program import Failure, Program, RunRecord, Status, Target

Archive = Literal["unchanged", "committed", "held", "conflict", "failed"]


class Head(NamedTuple):
    version: int
    digest: str
    retired: bool


ANY_CHANGE = "any change"


class BlockedChange(NamedTuple):
    """A change that is not tried on this step again. `why` says who ruled it out, and how."""

    step_index: int
    key: str
    target: Target | None = None
    why: str = ""

    def covers(self, key: str) -> bool:
        return self.key in (key, ANY_CHANGE)


class Rejection(NamedTuple):
    """A target that a person rejected. Once its evidence is erased, only its `key` is left.

    It is `stale` if the program had already moved on from the rejected run's version.
    """

    step_index: int
    key: str
    target: Target | None
    stale: bool = False


class UndoneDefinition(NamedTuple):
    """A definition that a rollback dropped, and the one that it restored."""

    dropped: Program
    restored: Program


class Past(NamedTuple):
    """What people have ruled out for a program.

    From version 3 of the rules on, that is `blocked`. Earlier versions read `rejections` and
    `undone`, which go back only to the last edit.
    """

    rejections: tuple[Rejection, ...] = ()
    undone: tuple[UndoneDefinition, ...] = ()
    blocked: tuple[BlockedChange, ...] = ()


class Case(NamedTuple):
    """All that the rules need to judge one run.

    `refused` is the stored refusal, when a record is judged again.
    """

    base: Program
    run: RunRecord
    head: Head
    past: Past = Past()
    refused: Failure | None = None


class Outcome(NamedTuple):
    """What the rules decided about a run.

    `statuses` has one for each repair. `version` is the version that the run made or duplicated,
    and otherwise its base version.
    """

    archive: Archive
    statuses: list[Status]
    version: int
    held_because: tuple[str, ...] = ()
    refusal: Failure | None = None
