"""What an edit may change that a run has proposed by itself, with no person at the page."""

from collections.abc import Iterator, Sequence

from store.program import (
    Code,
    Move,
    Program,
    ProgramError,
    Step,
    changes_a_condition,
    placeholders,
    strings,
    target_of,
)

_INSERTED = ("open", "dismiss", "confirm")


def assert_proposable(base: Program, edited: Program, moves: Sequence[Move]) -> None:
    """It changes no condition, value, parameter, address or pinned step."""
    for cause in _breaches(base, edited, moves):
        message = f"A run may not propose this edit: {cause}. Make it with `store fix`."
        raise ProgramError(Code.NOT_TARGET_ONLY, message)


def _breaches(base: Program, edited: Program, moves: Sequence[Move]) -> Iterator[str]:
    if edited.copy_with(steps=base.steps) != base:
        yield "it changes more than the steps"
    if changes_a_condition(base, edited):
        yield "it changes a condition"
    if _parameters(edited) != _parameters(base):
        yield "its steps use other parameters"
    inserted = {move.step_index: move.kind for move in moves if move.kind in _INSERTED}
    dropped = {move.origin for move in moves if move.kind == "drop"}
    for index, step in enumerate(edited.steps):
        if index in inserted and (step.action != "click" or step.dialog or step.pinned):
            yield "it inserts more than a click"
        if index in inserted and step.expect and inserted[index] != "confirm":
            yield "it moves a condition"
    for index, step in enumerate(base.steps):
        if index in dropped and (step.action not in ("click", "hover") or step.pinned):
            yield "it drops a step that does more than open something"
    before = [step for index, step in enumerate(base.steps) if index not in dropped]
    after = [(index, step) for index, step in enumerate(edited.steps) if index not in inserted]
    if len(before) != len(after):
        yield "its steps are not those that its moves give"
        return
    for old, (index, new) in zip(before, after, strict=True):
        if not _is_the_same_step(old, new, confirmed_next=inserted.get(index + 1) == "confirm"):
            yield f"it changes more of step {index + 1} than how its control is found"


def _is_the_same_step(old: Step, new: Step, *, confirmed_next: bool) -> bool:
    if old.pinned:
        return old == new
    if (target := target_of(old)) and target_of(new):
        new = new.with_target(target)
    if not old.dialog and new.dialog and new.dialog.value is None:
        new = new.copy_with(dialog=None)
    if confirmed_next and not new.expect:
        new = new.copy_with(expect=old.expect)
    return old == new


def _parameters(program: Program) -> set[str]:
    return {name for _, text in strings(program.steps) for name in placeholders(text)}
