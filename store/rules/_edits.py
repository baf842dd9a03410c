"""What a search or an agent may change in an edit, with no person at the page."""

from collections.abc import Iterator, Sequence

from store.program import (
    INSERTING,
    Code,
    Enter,
    Goto,
    Move,
    Program,
    ProgramError,
    Read,
    Step,
    Upload,
    changes_a_condition,
    conditions_of,
    parameters_in,
    target_of,
)
from store.rules._early_edits import early_breaches, is_on_its_site
from store.rules._traits import Traits


def assert_proposable(base: Program, edited: Program, moves: Sequence[Move], rules: int) -> None:
    """Raise unless this edit may be made without a person.

    It must change no condition, given value, parameter or pinned step, and nothing that its moves
    do not name.
    """
    for cause in _breaches(base, edited, moves, rules):
        message = f"Only a person may make this edit, in `store fix`: {cause}."
        raise ProgramError(Code.NOT_TARGET_ONLY, message)


def _breaches(base: Program, edited: Program, moves: Sequence[Move], rules: int) -> Iterator[str]:
    if edited.copy_with(steps=base.steps) != base:
        yield "it changes more than the steps"
    if changes_a_condition(base, edited):
        yield "it changes a condition"
    if parameters_in(edited.steps) != parameters_in(base.steps):
        yield "its steps use other parameters"
    if not Traits.HAS_GENERAL_MOVES.under(rules):
        yield from early_breaches(base, edited, moves, rules)
        return

    inserted = {move.step_index for move in moves if move.kind in INSERTING}
    dropped = {move.origin for move in moves if move.kind == "drop"}
    changed = {move.step_index for move in moves if move.kind not in (*INSERTING, "drop")}
    old_indexes = [index for index in range(len(base.steps)) if index not in dropped]
    new_indexes = [index for index in range(len(edited.steps)) if index not in inserted]
    if len(old_indexes) != len(new_indexes):
        yield "its steps are not those that its moves give"
        return
    places = dict(zip(old_indexes, new_indexes, strict=True))

    for index, step in enumerate(base.steps):
        if index in dropped and (step.pinned or _given(step)):
            yield "it drops a step that is pinned, or gives or reads a value"
    for index, step in enumerate(edited.steps):
        if index in inserted and step.pinned:
            yield "it inserts a pinned step"
        is_new = index in inserted | changed
        if is_new and isinstance(step, Goto) and not is_on_its_site(step, base):
            yield "it goes to another site"
    for origin, index in places.items():
        following = edited.steps[index + 1] if index + 1 in inserted else None
        old, new = base.steps[origin], edited.steps[index]
        if cause := _what_it_changes(old, new, following, is_named=index in changed):
            yield f"it changes {cause} of step {origin + 1}"
    if _moves_a_condition(base, edited, places):
        yield "it moves a condition to another step's action"


def _what_it_changes(old: Step, new: Step, following: Step | None, *, is_named: bool) -> str | None:
    """Return which part of the step changed that must not, or None.

    `following` is the step that was inserted after it. `is_named` says that a move names it.
    """
    if old.pinned and (new.copy_with(expect=new.expect[: len(old.expect)]) != old):
        return "the pinned action"
    if not is_named and new.copy_with(expect=old.expect) != old:
        return "the action"
    if (old.pinned, old.optional) != (new.pinned, new.optional):
        return "the options"
    if {old.action, new.action} == {"check", "uncheck"}:
        return "the value"
    if _given(old) != _given(new) and not _chooses_its_value(old, following):
        return "the value"
    return None


def _given(step: Step) -> tuple[str, ...]:
    """What the step gives to the page, or takes from it."""
    answer = [step.dialog.value] if step.dialog and step.dialog.value is not None else []
    match step:
        case Enter(value=value) | Upload(file=value):
            return (value, *answer)
        case Read(into=into, shape=shape):
            return (into, shape, *answer)
    return tuple(answer)


def _chooses_its_value(old: Step, following: Step | None) -> bool:
    """Whether the inserted step clicks the option that the old step selected or entered."""
    option = target_of(following) if following else None
    return isinstance(old, Enter) and option is not None and old.value in (option.name, option.text)


def _moves_a_condition(base: Program, edited: Program, places: dict[int, int]) -> bool:
    """Whether a condition is no longer between the same two stored steps.

    `places` maps the old index of each step that was kept to its new one.
    """

    def last_kept(indexes: Sequence[int], at: int | None) -> int | None:
        return None if at is None else sum(each <= at for each in indexes)

    before = [last_kept(list(places), at) for at, _ in conditions_of(base)]
    after = [last_kept(list(places.values()), at) for at, _ in conditions_of(edited)]
    return before != after
