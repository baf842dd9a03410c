"""Comparing two stored definitions. Most versions change one step, and the rest is not parsed."""

from itertools import compress
from operator import ne
from typing import Any

from pydantic_core import from_json

from store.program._promises import kept_checks

# Inside a string the quotes would be escaped, and only a step has text under this key.
_STEP = b'{"action":"'


Pairs = list[tuple[dict[str, Any], dict[str, Any]]]


def changed_steps(old: bytes, new: bytes, start: int = 0, end: int = 0) -> Pairs | None:
    """The steps that differ, if the steps keep their places and nothing else differs.

    The caller may know that the first `start` bytes and the last `end` are the same in both.
    """
    head, next_step = max(old.rfind(_STEP, 0, start), 0), old.find(_STEP, len(old) - end)
    tail = len(old) - next_step if next_step >= 0 else 0
    before = old[head : len(old) - tail].split(_STEP)
    after = new[head : len(new) - tail].split(_STEP)
    if len(before) != len(after) or before[0] != after[0]:
        return None
    pairs = []
    for a, b in compress(zip(before, after, strict=True), map(ne, before, after)):
        close = b"," if a.endswith(b",") else b"]}"
        try:
            pairs.append((from_json(_STEP + a[: -len(close)]), from_json(_STEP + b[: -len(close)])))
        except ValueError:  # the last step, with more fields after it
            return None
        if not b.endswith(close):
            return None
    return pairs


def changes_expect(old: bytes, new: bytes, pairs: Pairs | None = None) -> bool:
    """Whether a condition came, went, changed or moved. `pairs` is from `changed_steps`."""
    if pairs is not None and all(a.get("expect") == b.get("expect") for a, b in pairs):
        return False
    before, after = from_json(old), from_json(new)
    kept = kept_checks(before["steps"], after["steps"], lambda step: step.get("expect"))
    return kept is None or bool(before.get("expect") != after.get("expect"))
