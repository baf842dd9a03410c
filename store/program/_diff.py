"""What differs between two definitions."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from store.program._definition import Program
from store.program._model import Model
from store.program._steps import Step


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
    """Pairs of indexes, in order. None stands for a step that was added or removed."""
    from rapidfuzz.distance import Levenshtein

    numbers: dict[Step, int] = {}
    a, b = ([numbers.setdefault(step, len(numbers)) for step in steps] for steps in (old, new))
    for block in Levenshtein.opcodes(a, b):
        yield from zip_longest(
            range(block.src_start, block.src_end), range(block.dest_start, block.dest_end)
        )


def diff(old: Program, new: Program) -> list[Change]:
    """The changes that lead from `old` to `new`."""
    before, after = old.plain(), new.plain()
    old_steps, new_steps = before.pop("steps"), after.pop("steps")
    changes: list[Change] = []
    for i, j in align(old.steps, new.steps):
        a, b = (None if i is None else old_steps[i]), (None if j is None else new_steps[j])
        if a and b and a["action"] == b["action"]:
            changes += _fields(j, a["action"], a, b)
        else:
            step = b or a or {}
            promise = (a or {}).get("expect") != (b or {}).get("expect")
            where = {"step_index": i if j is None else j, "action": step["action"], "field": ""}
            changes.append(Change(**where, old=a, new=b, changes_expect=promise))
    return changes + _fields(None, None, before, after)


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fields(
    index: int | None, action: str | None, a: dict[str, Any], b: dict[str, Any]
) -> list[Change]:
    return [
        Change(
            step_index=index,
            action=action,
            field=key,
            old=a.get(key),
            new=b.get(key),
            changes_expect=key == "expect",
        )
        for key in a | b
        if a.get(key) != b.get(key)
    ]
