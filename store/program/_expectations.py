"""Whether a definition still has the same conditions as another.

The ledger's `changes_expect` mark and the diff both come from here. `verify` checks stored marks
against this code, so it is a part of the newest rules.
"""

from collections.abc import Sequence

from store.program._definition import Program, conditions_of
from store.program._steps import Step
from store.program._text import placeholders, strings


def changes_expect(old: Program, new: Program) -> bool:
    """Whether a condition was added, removed, changed or moved, or now fills in to other text."""
    stayed = kept_checks(old.steps, new.steps) is not None and old.expect == new.expect
    return not stayed or changes_expected_values(old, new)


def changes_a_condition(old: Program, new: Program) -> bool:
    """As `changes_expect`, but a condition that only moved to another step has not changed.

    This is for an edit that a run verified, where each condition held in its new place.
    """
    before, after = ([each for _, each in conditions_of(program)] for program in (old, new))
    return before != after or changes_expected_values(old, new)


def changes_expected_values(old: Program, new: Program) -> bool:
    """Whether a parameter has changed that conditions use in both definitions."""
    changed = {
        name for name in old.params | new.params if old.params.get(name) != new.params.get(name)
    }
    return bool(changed and changed & _used_by_conditions(old) & _used_by_conditions(new))


def kept_checks(old: Sequence[Step], new: Sequence[Step]) -> list[tuple[int, int]] | None:
    """The old and new index of each step that has conditions, or None unless all of them stayed.

    A condition has stayed on its step if the step kept either its place or its whole content.
    """
    before, after = ([i for i, step in enumerate(each) if step.expect] for each in (old, new))
    if len(before) != len(after):
        return None
    pairs = list(zip(before, after, strict=True))
    stayed = all(old[i].expect == new[j].expect if i == j else old[i] == new[j] for i, j in pairs)
    return pairs if stayed else None


def _used_by_conditions(program: Program) -> set[str]:
    texts = (text for _, condition in conditions_of(program) for _, text in strings(condition))
    return {name for text in texts for name in placeholders(text)}
