"""What differs between two definitions."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from store.program._conditions import Condition
from store.program._definition import Program, conditions_of
from store.program._expectations import changes_expected_values, kept_checks
from store.program._model import Model
from store.program._steps import Step

_LIKENESSES: tuple[Callable[[Step], Hashable], ...] = (
    lambda step: step,
    str,
    lambda step: (step.action, step.expect, vars(step).get("value")),
    lambda step: step.action,
)


class Change(Model):
    """One field that differs. `step_index` counts in the new definition, if the step is there."""

    step_index: int | None
    action: str | None
    field: str
    old: Any
    new: Any
    changes_expect: bool

    @property
    def place(self) -> str:
        step = "" if self.step_index is None else f"step {self.step_index + 1} ({self.action})"
        return " ".join(filter(None, [step, self.field]))


def align(old: Sequence[Step], new: Sequence[Step]) -> Iterator[tuple[int | None, int | None]]:
    """Line up two lists of steps, as pairs of an old and a new index.

    None in a pair means that the step was added or removed.
    """
    from rapidfuzz.distance import Levenshtein

    numbers: dict[Step, int] = {}
    a, b = ([numbers.setdefault(step, len(numbers)) for step in steps] for steps in (old, new))
    # First pair the steps that kept their conditions, then line up the steps between them.
    kept = kept_checks(old, new) or []
    for (last_i, last_j), (i, j) in pairwise([(-1, -1), *kept, (len(a), len(b))]):
        left, right = range(last_i + 1, i), range(last_j + 1, j)
        for block in Levenshtein.opcodes(a[left.start : i], b[right.start : j]):
            yield from zip_longest(
                left[block.src_start : block.src_end], right[block.dest_start : block.dest_end]
            )
        if i < len(a):
            yield i, j


def unchanged(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The old and the new index of each item that both lists have, in order."""
    if old == new:
        yield from ((index, index) for index in range(len(old)))
        return
    from rapidfuzz.distance import Indel

    numbers: dict[Hashable, int] = {}
    a, b = ([numbers.setdefault(item, len(numbers)) for item in items] for items in (old, new))
    for block in Indel.opcodes(a, b).as_matching_blocks():
        yield from ((block.a + n, block.b + n) for n in range(block.size))


def pair_steps(old: Sequence[Step], new: Sequence[Step]) -> Iterator[tuple[int | None, int | None]]:
    """Line up two lists of steps as `align` does, but by how alike they are.

    Equal steps are paired first, then those that do the same, then those with the same action.
    Where that leaves a choice, an inserted step comes before a changed one.
    """
    kept: list[tuple[int, int]] = []
    for likeness in _LIKENESSES:
        for left, right in _gaps(sorted(kept), len(old), len(new)):
            left, right = left[::-1], right[::-1]
            found = unchanged([likeness(old[i]) for i in left], [likeness(new[j]) for j in right])
            kept += [(left[a], right[b]) for a, b in found] if left and right else []
    kept.sort()

    for (left, right), following in zip_longest(_gaps(kept, len(old), len(new)), kept):
        yield from ((index, None) for index in left)
        yield from ((None, index) for index in right)
        if following:
            yield following


def _gaps(kept: list[tuple[int, int]], *sizes: int) -> list[tuple[range, range]]:
    """The indexes of both lists before each kept pair, and after the last."""
    ends = pairwise([(-1, -1), *kept, sizes])
    return [(range(i + 1, k), range(j + 1, n)) for (i, j), (k, n) in ends]


def diff(old: Program, new: Program) -> list[Change]:
    """The changes that lead from `old` to `new`."""
    before, after = old.plain(), new.plain()
    old_steps, new_steps = before.pop("steps"), after.pop("steps")
    changes: list[Change] = []
    for i, j in align(old.steps, new.steps):
        a, b = (None if i is None else old_steps[i]), (None if j is None else new_steps[j])
        # A checked step that both moved and changed may be another step altogether.
        moved = i != j and "expect" in (a or {})
        if a and b and a["action"] == b["action"]:
            changes += _fields(j, a["action"], a, b, {*a, *b} if moved else {"expect"})
        else:
            step = b or a or {}
            marked = moved or (a or {}).get("expect") != (b or {}).get("expect")
            where = {"step_index": i if j is None else j, "action": step["action"], "field": ""}
            changes.append(Change(**where, old=a, new=b, changes_expect=marked))
    marked_keys = {"expect", "params"} if changes_expected_values(old, new) else {"expect"}
    return changes + _fields(None, None, before, after, marked_keys)


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fields(
    index: int | None,
    action: str | None,
    a: dict[str, Any],
    b: dict[str, Any],
    marked_keys: set[str],
) -> list[Change]:
    return [
        Change(
            step_index=index,
            action=action,
            field=key,
            old=a.get(key),
            new=b.get(key),
            changes_expect=key in marked_keys,
        )
        for key in a | b
        if a.get(key) != b.get(key)
    ]


def changed_conditions(old: Program, new: Program) -> list[tuple[list[Condition], list[Condition]]]:
    """Return each group of conditions that was replaced, with the group that replaced it."""
    before, after = ([each for _, each in conditions_of(program)] for program in (old, new))
    gaps = _gaps(list(unchanged(before, after)), len(before), len(after))
    between = (([before[i] for i in left], [after[j] for j in right]) for left, right in gaps)
    return [(gone, come) for gone, come in between if gone or come]
