"""Laying what one version changed on a program file that may have changes of its own."""

from typing import Any, NamedTuple, TypeVar

from store.program import Model, Program, Step, pair_steps, unchanged

M = TypeVar("M", bound=Model)


class Draft(NamedTuple):
    """A file's program on its way. `places` has each step's index in the file, if it is there."""

    program: Program
    places: tuple[int | None, ...]

    @classmethod
    def of(cls, program: Program) -> "Draft":
        return cls(program, tuple(range(len(program.steps))))


class Merged(NamedTuple):
    """`has_conflicts` is set if the file has its own change where the version made another."""

    draft: Draft
    has_conflicts: bool


def merged(draft: Draft, old: Program, new: Program) -> Merged:
    """The draft with each change from `old` to `new` that it lacks."""
    own = draft.program.steps
    from_old, from_new = (_places(each, own) for each in (old, new))
    changed: dict[int, Step | None] = {}
    inserted: dict[int, list[Step]] = {}  # by the step that they come before
    conflicts = False
    pairs = list(pair_steps(old.steps, new.steps))
    places = [_place_of(i, j, from_old, from_new) for i, j in pairs]
    for number, ((i, j), place) in enumerate(zip(pairs, places, strict=True)):
        if i is not None and j is not None and old.steps[i] != new.steps[j]:
            step = None if place is None else _with_changes(own[place], old.steps[i], new.steps[j])
            if place is not None and step:
                changed[place] = step
            conflicts |= step is None
        elif j is None and i is not None and place is not None:
            changed[place] = None
            conflicts |= own[place] != old.steps[i]
        elif i is None and j is not None and place is None:
            gap = _gap_for(number, pairs, places, len(own))
            if gap is not None:
                inserted.setdefault(gap, []).append(new.steps[j])
            conflicts |= gap is None
    rest = _with_changes(draft.program, old, new.copy_with(steps=old.steps))
    steps: list[tuple[Step, int | None]] = []
    for place, step in enumerate(own):
        steps += [(each, None) for each in inserted.get(place, ())]
        if kept := changed.get(place, step):
            steps.append((kept, draft.places[place]))
    steps += [(each, None) for each in inserted.get(len(own), ())]
    program = (rest or draft.program).copy_with(steps=tuple(step for step, _ in steps))
    return Merged(Draft(program, tuple(place for _, place in steps)), conflicts or rest is None)


def _places(program: Program, own: tuple[Step, ...]) -> dict[int, int]:
    return dict(unchanged(list(map(str, program.steps)), list(map(str, own))))


def _place_of(
    i: int | None, j: int | None, from_old: dict[int, int], from_new: dict[int, int]
) -> int | None:
    """Where the file has the step, as it was or as it is now."""
    if i is not None and i in from_old:
        return from_old[i]
    return None if j is None else from_new.get(j)


def _gap_for(
    number: int, pairs: list[tuple[int | None, int | None]], places: list[int | None], size: int
) -> int | None:
    """Where a new step goes: between its neighbours, if those still follow each other."""
    neighbours = [
        (position, place)
        for position, ((i, j), place) in enumerate(zip(pairs, places, strict=True))
        if place is not None or (i is not None and j is not None)
    ]
    before = [-1, *(place for position, place in neighbours if position < number)][-1]
    after = [*(place for position, place in neighbours if position > number), size][0]
    return after if before is not None and after == before + 1 else None


def _with_changes(own: M, old: M, new: M) -> M | None:
    """None if one of the fields that changed is neither as it was nor as it is now."""
    changes: dict[str, Any] = {}
    for name, now in vars(new).items():
        was = getattr(old, name)
        if was == now:
            continue
        if getattr(own, name) not in (was, now):
            return None
        changes[name] = now
    return own.copy_with(**changes)
