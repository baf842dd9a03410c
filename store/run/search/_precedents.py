"""A change that a person approved or made for one program, wherever the same step runs."""

from collections.abc import Iterator
from functools import cached_property

from store.program import INSERTING, MoveKind, Step, target_of
from store.repository import Precedent
from store.rules import target_key
from store.run._context import Context
from store.run._guessing import Intent
from store.run.gate import Due
from store.run.search._way import Way

_BEFORE: dict[str, MoveKind] = {"insert": "open"}  # a person's step, as the search would name it
_AFTER: dict[str, MoveKind] = {"insert": "confirm"}


class Precedents:
    """They are read from the store when a step first needs them."""

    def __init__(self, run: Context) -> None:
        self._run = run

    def ways_for(self, id: int) -> Iterator[Way]:
        """Their requests count as remembered from now on."""
        for precedent, origin in self._same_steps.get(id, ()):
            if changes := tuple(self._changes(precedent, origin, id)):
                yield Way(0, changes)

    @cached_property
    def _same_steps(self) -> dict[int, list[tuple[Precedent, int]]]:
        run = self._run
        ids: dict[object, list[int]] = {}
        for id, step in enumerate(run.setup.program.steps):
            ids.setdefault(_what_it_does(step), []).append(id)
        found: dict[int, list[tuple[Precedent, int]]] = {}
        for precedent in run.setup.history.precedents(run.story.header.scope):
            for origin, step in enumerate(precedent.base.steps):
                for id in ids.get(_what_it_does(step), ()) if target_of(step) else ():
                    found.setdefault(id, []).append((precedent, origin))
                    run.gate.also_remember(self._requests(precedent, origin, id))
        return found

    def _changes(self, precedent: Precedent, origin: int, id: int) -> Iterator[Intent]:
        record, own = precedent.record, self._run.setup.program.steps[id]
        inserted = {move.step_index: move for move in record.moves if move.kind in INSERTING}
        place = _place_of(precedent, origin)
        if place is None:
            for index, move in inserted.items():
                if (move.origin, move.kind) == (origin, "goto"):
                    step = precedent.made.steps[index].copy_with(expect=())
                    yield Intent(kind="goto", at=id, step=step)
            yield Intent(kind="drop", at=id)
            return
        made = precedent.made.steps[place]
        target = target_of(made)
        if target and target != target_of(own) and made.action == own.action:
            yield Intent(kind="use", at=id, step=own.with_target(target))
        if made.dialog != precedent.base.steps[origin].dialog:
            step = own.with_target(target) if target else own
            kind: MoveKind = "accept" if made.dialog else "unask"
            yield Intent(kind=kind, at=id, step=step.copy_with(dialog=made.dialog))
        for index, move in inserted.items():
            if move.origin == origin:
                follows = index > place
                kind = (_AFTER if follows else _BEFORE).get(move.kind, move.kind)
                step = precedent.made.steps[index].copy_with(expect=())
                yield Intent(kind=kind, at=id, step=step, follows=follows, may_read=True)

    def _requests(self, precedent: Precedent, origin: int, id: int) -> Iterator[Due]:
        """Each takes the place of this step's request that its own program had sent before."""
        remembered = self._run.remembered(id)
        own = remembered.requests or () if remembered else ()
        record = precedent.record
        places = [_place_of(precedent, origin)]
        places += [move.step_index for move in record.moves if move.origin == origin]
        seen = (precedent.fingerprints.get(each) for each in places if each is not None)
        sent = [effect for each in seen if each for effect in each.requests or ()]
        for difference in (each for each in record.differences if each.step_index == origin):
            olds = [n for n, e in enumerate(own) if e.is_the_actions and e.shown == difference.old]
            news = [e for e in sent if e.is_the_actions and e.shown == difference.new]
            for place, effect in zip(olds, news, strict=False):
                yield Due(id, place, effect, decided=True)


def _place_of(precedent: Precedent, origin: int) -> int | None:
    """Where a stored step stands in the version that was made. None if it was dropped."""
    places = range(len(precedent.made.steps))
    return next((n for n in places if precedent.record.stored_index(n) == origin), None)


def _what_it_does(step: Step) -> object:
    target = target_of(step)
    return step.action, target_key(target) if target else None
