"""What becomes of a request, from a guess on. It gets the first row that fits.

1. It matches one that the last passing run sent at this point, or is that one's retry: it leaves.
2. It is recognisably that one, and the names were convincing: it leaves, as drifted.
3. It matches one that the page sends with no action: it leaves.
4. It is a read: it leaves, unless the guessed action has yet to write or navigate.
5. It is a write that is no part of the task: it is dropped, and the run goes on.
6. Anything else is dropped, and the run stops.

Dropping is always safe. So a guess about what a request is may choose between rows 5 and 6, and
never lets a write out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from store.program import Effect, Given, Marks
from store.run.gate._likeness import Level, Likeness, address_likeness, fits, likeness
from store.run.gate._request import Source


class Seen(NamedTuple):
    """A request of this run. `shown` is its method and the plain words of its path."""

    effect: Effect
    shown: str
    source: Source = "script"
    polls: bool = False
    is_retry: bool = False
    destroys: bool = False  # its address has a word such as "delete"

    @property
    def is_the_tasks_write(self) -> bool:
        """A page that sends the run's values as it loads does so for the task."""
        effect = self.effect
        if effect.kind != "write" or effect.incidental:
            return False
        carries_a_value = any(isinstance(mark, Given) for mark in effect.marks)
        return not effect.own or (carries_a_value and not self.polls and self.source == "page")


@dataclass(frozen=True, kw_only=True)
class Moment:
    """What the table needs to know about the run."""

    due: Sequence[Effect] = ()  # what the last passing run sent at this point, and this one has not
    retriable: Sequence[Effect] = ()  # what has just left, and may be sent again with its text
    own: Sequence[Effect] = ()  # what the page sends with no action
    written_to: Sequence[Marks] | None = None  # origins, or None if there is no passing run
    convinced: bool = True
    guessing: bool = False  # the guessed action is the last one
    awaiting: bool = False  # and it has yet to do what the old control did first


class Fate(Enum):
    LEAVES = "leaves"
    DROPPED = "dropped"
    STOPS = "stops"


class Ruling(NamedTuple):
    """`twin` is the place in `Moment.due` of the request that it matched."""

    row: int
    fate: Fate
    how: str = ""
    twin: int | None = None


def rule_on(seen: Seen, moment: Moment) -> Ruling:
    new = seen.effect
    twin, alike = _nearest(new, moment.due)
    if seen.is_retry and _matches_one(new, moment.retriable):
        return Ruling(1, Fate.LEAVES)
    if alike.level == Level.SAME:
        return Ruling(1, Fate.LEAVES, twin=twin)
    if alike.level == Level.DRIFTED and moment.convinced:
        return Ruling(2, Fate.LEAVES, alike.how, twin)
    if _matches_one(new, moment.own):
        return Ruling(3, Fate.LEAVES)
    if new.kind != "write":
        return Ruling(4, _fate_of_a_read(seen, moment), alike.how)
    if _is_no_part_of_the_task(seen, moment):
        return Ruling(5, Fate.DROPPED)
    if moment.written_to is None:
        return Ruling(6, Fate.STOPS, "no passing run has shown what the task sends")
    return Ruling(6, Fate.STOPS, alike.how)


def saves_own_state(new: Effect, own: Sequence[Effect]) -> bool:
    """Whether it is a PUT or PATCH to an address where the page also saves by itself."""
    return new.method in ("PUT", "PATCH") and _has_its_address(new, own)


def _nearest(new: Effect, due: Sequence[Effect]) -> tuple[int | None, Likeness]:
    best: tuple[int | None, Likeness]
    best = None, Likeness(Level.UNRELATED, "the old control sent nothing like it at this point")
    for place, old in enumerate(due):
        alike = likeness(old, new)
        is_the_first_write = best[0] is None and old.is_required
        if alike.level < best[1].level or (is_the_first_write and alike.level == best[1].level):
            best = place, alike
    return best


def _matches_one(new: Effect, effects: Sequence[Effect]) -> bool:
    return any(likeness(old, new).level == Level.SAME for old in effects)


def _has_its_address(new: Effect, effects: Sequence[Effect]) -> bool:
    return any(address_likeness(old, new).level == Level.SAME for old in effects)


def _fate_of_a_read(seen: Seen, moment: Moment) -> Fate:
    """A GET can change things too, so none may stand in for what the guess should do."""
    is_suspect = moment.awaiting or (moment.guessing and seen.destroys)
    if seen.source == "asset" or not is_suspect:
        return Fate.LEAVES
    if seen.source == "image" or seen.polls or seen.effect.incidental:
        return Fate.DROPPED
    return Fate.STOPS


def _is_no_part_of_the_task(seen: Seen, moment: Moment) -> bool:
    new = seen.effect
    if new.incidental:
        return True
    if new.outside and moment.written_to is not None:
        return not any(fits(origin, new.origin) for origin in moment.written_to)
    stands_in_for_a_write = _has_its_address(new, [e for e in moment.due if e.is_required])
    if stands_in_for_a_write:
        return False
    return saves_own_state(new, moment.own) or (seen.polls and _has_its_address(new, moment.own))
