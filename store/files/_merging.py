"""A three-way merge of a file and the head, against the version that the file was based on."""

from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

from store.program import Model, Program, Step, pair_steps

_ABSENT = object()


class Merged(NamedTuple):
    """`places` has each step's index in the file, or None for a step that only the head has.

    `conflicts` names what both sides changed. For those, `program` has the file's value.
    """

    program: Program
    places: tuple[int | None, ...]
    conflicts: tuple[str, ...]


class _Side(NamedTuple):
    """How one side of the merge differs from the base.

    `kept` maps a base step's index to its index on this side, and `inserted` maps it to the new
    steps before it. Base steps are `in_doubt` when one was dropped and its neighbour got a new
    target, since it is then unclear which of the two remains.
    """

    kept: dict[int, int]
    inserted: defaultdict[int, list[int]]
    changed: set[int]
    in_doubt: set[int]

    @classmethod
    def of(cls, base: Program, other: Program) -> "_Side":
        kept, inserted, following = dict[int, int](), defaultdict[int, list[int]](list), 0
        for i, j in pair_steps(base.steps, other.steps):
            if i is None and j is not None:
                inserted[following].append(j)
            elif i is not None:
                kept.update({} if j is None else {i: j})
                following = i + 1

        indexes = range(len(base.steps))
        same = {i for i, j in kept.items() if base.steps[i] == other.steps[j]}
        known = {i for i, j in kept.items() if str(base.steps[i]) == str(other.steps[j])}
        segments = (
            set(each) for is_known, each in groupby(indexes, known.__contains__) if not is_known
        )
        doubtful = (each for each in segments if each & kept.keys() and each - kept.keys())
        return cls(kept, inserted, set(indexes) - same, set[int]().union(*doubtful))


def merge(base: Program, file: Program, head: Program) -> Merged:
    ours, theirs = _Side.of(base, file), _Side.of(base, head)
    steps: list[tuple[Step, int | None]] = []
    conflicts = [
        f"the step {base.steps[index]}"
        for one, other in ((ours, theirs), (theirs, ours))
        for index in sorted(one.in_doubt & other.changed)
        if file.steps != head.steps
    ]
    for index in range(len(base.steps) + 1):
        own = [(file.steps[each], each) for each in ours.inserted[index]]
        new = [head.steps[each] for each in theirs.inserted[index]]
        neighbours = (each for each in (index - 1, index) if each in theirs.kept)
        has_its_place = all(each in ours.kept for each in neighbours)
        steps += own
        if new and not own and has_its_place:
            steps += [(each, None) for each in new]
        elif new and new != [step for step, _ in own]:
            conflicts.append(f"the new step {new[0]}")

        if index < len(base.steps):
            was, place = base.steps[index], ours.kept.get(index)
            mine = None if place is None else file.steps[place]
            now = head.steps[theirs.kept[index]] if index in theirs.kept else None
            step = _merged(was, mine, now, f"the step {was}", conflicts)
            steps += [(step, place)] if step else []

    a, b, c = (each.copy_with(steps=()) for each in (base, file, head))
    program = _merged(a, b, c, "the program", conflicts)
    program = program.copy_with(steps=tuple(step for step, _ in steps))
    return Merged(program, tuple(place for _, place in steps), tuple(conflicts))


def distance(a: Program, b: Program) -> int:
    """How far apart two programs are: 1 for each changed field, 2 for each unpaired step."""

    def fields(x: Model, y: Model) -> int:
        return sum(value != vars(y).get(key) for key, value in vars(x).items() if key != "steps")

    pairs = pair_steps(a.steps, b.steps)
    steps = (2 if i is None or j is None else fields(a.steps[i], b.steps[j]) for i, j in pairs)
    return fields(a, b) + sum(steps)


def _merged(was: Any, mine: Any, now: Any, what: str, conflicts: list[str]) -> Any:
    """Merges one value, and appends `what` to `conflicts` if both sides changed it.

    A target or a condition is merged as a whole. Lists merge only if both sides just appended.
    """
    sides = (was, mine, now)
    if now in (was, mine):
        return mine
    if mine == was:
        return now

    if all(isinstance(each, Step | Program) and type(each) is type(was) for each in sides):
        fields = _merged(vars(was), vars(mine), vars(now), what, conflicts)
        return mine.copy_with(**fields)
    if all(isinstance(each, dict) for each in sides):
        values = {}
        for key in {**mine, **now}:
            a, b, c = (each.get(key, _ABSENT) for each in sides)
            values[key] = _merged(a, b, c, f"`{key}` of {what}", conflicts)
        return {key: value for key, value in values.items() if value is not _ABSENT}
    if all(isinstance(each, tuple) and each[: len(was)] == was for each in sides):
        return (*mine, *(each for each in now if each not in mine))
    conflicts.append(what)
    return mine
