"""Whether conditions stayed on their steps. The ledger's mark and the diff both follow this."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Step = TypeVar("_Step")


def kept_checks(
    old: Sequence[_Step], new: Sequence[_Step], expect_of: Callable[[_Step], object]
) -> list[tuple[int, int]] | None:
    """The old and new index of each step that has conditions, or None unless all of them stayed.

    A condition has stayed on its step if the step kept either its place or its whole content.
    `verify` holds stored marks to this rule, so it is part of the stored format.
    """
    before, after = ([i for i, step in enumerate(each) if expect_of(step)] for each in (old, new))
    if len(before) != len(after):
        return None
    pairs = list(zip(before, after, strict=True))
    stayed = all(
        expect_of(old[i]) == expect_of(new[j]) if i == j else old[i] == new[j] for i, j in pairs
    )
    return pairs if stayed else None
