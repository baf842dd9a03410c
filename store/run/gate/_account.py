"""One run's requests: which of the remembered ones are due, and what became of each new one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from store.program import Effect, Leave
from store.run.gate._comparing import (
    carries_its_values,
    equals,
    has_its_address,
    only_gains_or_loses,
)
from store.run.gate._judge import Due, Fate, Ruling, saves_own_state
from store.run.gate._learning import MAX_OTHERS, MAX_WRITES, Sent, as_it_is
from store.run.gate._seen import Seen
from store.run.gate._shapes import is_a_token

_MAX_PASSAGES = 2_000  # of one step, so that a page that polls for hours costs no more


class Passage(NamedTuple):
    """A request, the step in whose time it came, and whether it left.

    It was `judged` if the gate was up, and `guessed` if the last action was a guess. `leave` is the
    word on which it left without proof.
    """

    step: int
    seen: Seen
    ruling: Ruling
    judged: bool
    guessed: bool = False
    leave: Leave | None = None

    @property
    def has_left(self) -> bool:
        return not self.judged or self.ruling.fate is Fate.LEAVES or self.leave is not None

    @property
    def stands_for(self) -> Due | None:
        """The remembered request whose place it took."""
        twin, seen = self.ruling.twin, self.seen
        if not twin or self.ruling.fate is Fate.LEAVES:
            return twin
        old = twin.effect
        is_alike = old.kind == seen.kind and (has_its_address(old, seen) or old.kind == "page")
        has_its_values = seen.kind in (old.kind, "page") and carries_its_values(old, seen)
        return twin if self.leave and (is_alike or has_its_values) else None


class Account:
    """Steps are known by their ids. `memory` lacks those that no passing run has shown."""

    def __init__(self, memory: Mapping[int, Sequence[Effect]]) -> None:
        self._memory = memory
        self.background = [e for effects in memory.values() for e in effects if e.incidental]
        self._decided: list[Due] = []
        self._begun: list[int] = []
        self._passages: dict[int, list[Passage]] = {}
        self._came: dict[tuple[int, int], Passage] = {}
        self._own: list[Effect] = []  # of this run
        self._incidental = Counter[int]()
        self.retriable: list[Seen] = []
        self.usual: dict[str, frozenset[str]] = {}

    def begin(self, step: int) -> None:
        if step not in self._begun:
            self._begun.append(step)

    def has_begun(self, step: int) -> bool:
        return step in self._begun

    def withdraw(self, steps: Collection[int]) -> None:
        """These steps start afresh. None of the task's writes has left during them."""
        self._begun = [each for each in self._begun if each not in steps]
        self._passages = {k: v for k, v in self._passages.items() if k not in steps}
        self._came = {k: v for k, v in self._came.items() if v.step not in steps}

    def also_remember(self, due: Iterable[Due]) -> None:
        self._decided += due

    def remembered(self, step: int) -> list[Due] | None:
        """What the step's action sent on the last passing run, if that is known."""
        effects = self._memory.get(step)
        if effects is None:
            return None
        return [Due(step, place, e) for place, e in enumerate(effects) if e.is_the_actions]

    def came(self, due: Due) -> Passage | None:
        return self._came.get((due.step, due.place))

    def was_sent_before(self, due: Due) -> bool:
        """Whether it, or on somebody's word its counterpart, left before it was due."""

        def is_it(passage: Passage) -> bool:
            is_like = only_gains_or_loses if passage.leave else equals
            return not passage.stands_for and is_like(due.effect, passage.seen)

        return any(e.has_left and is_it(e) for each in self._passages.values() for e in each)

    def passages(self, step: int) -> Sequence[Passage]:
        return self._passages.get(step, ())

    def due(self, reading: Collection[int]) -> list[Due]:
        """A write is due from its step on, as often as it came. A read is due in these steps."""
        known = (
            Due(step, place, effect)
            for step in reversed(self._begun)
            for place, effect in enumerate(self._memory.get(step, ()))
            if not effect.own and (effect.kind == "write" or step in reading)
        )
        decided = (each for each in self._decided if each.step in self._begun)
        found = [*known, *decided]
        again = [
            e for e in found if self.came(e) and (e.effect.repeats or e.effect.kind != "write")
        ]
        return [*(each for each in found if not self.came(each)), *again]

    @property
    def own(self) -> list[Effect]:
        """What the page sends by itself: on this run, and up to here on the last passing one."""
        known = (each for step in self._begun for each in self._memory.get(step, ()))
        return [*self._own, *(each for each in known if each.own)]

    @property
    def writes(self) -> list[Effect] | None:
        if not self._memory:
            return None
        known = (each for effects in self._memory.values() for each in effects)
        return [each for each in known if each.kind == "write" and not each.incidental]

    def note(self, passage: Passage) -> None:
        seen = passage.seen
        passages = self._passages.setdefault(passage.step, [])
        if len(passages) < _MAX_PASSAGES or passage.stands_for or not passage.has_left:
            passages.append(passage)
        if not passage.has_left:
            return
        if twin := passage.stands_for:
            self._came.setdefault((twin.step, twin.place), passage)
        if seen.kind == "write":
            self._incidental[_identity(seen)] += seen.is_incidental
            others = [each for each in self.retriable[-MAX_OTHERS:] if not seen.is_retry]
            self.retriable = others if seen.is_retry else [*others, seen]
        if not passage.guessed:
            self._note_usual_headers(seen)
        is_worth_knowing = not passage.judged and seen.request.loading and seen.kind != "page"
        if is_worth_knowing and not any(equals(each, seen) for each in self._own):
            self._own = [*self._own[-MAX_WRITES:], as_it_is(seen)]

    def sent_by(self, step: int) -> list[Sent]:
        """For the learner. A retry is a part of the request before it."""
        left = [e for e in self.passages(step) if e.has_left and not e.seen.is_retry]
        in_the_step = Counter(_identity(each.seen) for each in left)
        return [
            Sent(
                each.seen,
                afresh=each.leave is not None or (each.judged and each.ruling.row == 2),
                repeats=in_the_step[_identity(each.seen)] > 1 or self._recurs(each.seen),
                in_the_background=self.is_background(each),
            )
            for each in left
        ]

    def is_background(self, passage: Passage) -> bool:
        """Whether the page would have sent it without the action, as far as one can tell."""
        seen, twin = passage.seen, passage.stands_for
        if twin and twin.effect.is_required:
            return False
        is_own = passage.ruling.row == 3 or saves_own_state(seen, self.own)
        return seen.kind != "page" and (is_own or seen.is_incidental)

    def _recurs(self, seen: Seen) -> bool:
        """Whether a poll or a heartbeat was sent again in the time of another step."""
        return seen.is_incidental and self._incidental[_identity(seen)] > 1

    def _note_usual_headers(self, seen: Seen) -> None:
        """A header of a write may name its operation, so there only a token counts."""
        is_the_pages = seen.request.loading or seen.kind == "read"
        for name, text in seen.headers.items():
            known = self.usual.get(name, frozenset())
            if (is_the_pages or is_a_token(text)) and text not in known:
                self.usual = self.usual | {name: known | {text}}


def _identity(seen: Seen) -> int:
    return hash((seen.request.method, seen.request.url, seen.request.body))
