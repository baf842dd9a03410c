"""What a proposed edit could change under versions 3 and 4 of the rules. This never changes."""

from collections.abc import Iterator, Sequence

from store.program import (
    Enter,
    Goto,
    Move,
    Program,
    Step,
    origin_template,
    scope_templates,
    target_of,
)
from store.rules._traits import Traits

# The actions that each kind of move may insert.
_INSERTS_BY_RULES_3 = {"open": ("click",), "dismiss": ("click",), "confirm": ("click",)}
_INSERTS = {
    "open": ("click", "hover"),
    "dismiss": ("click",),
    "confirm": ("click", "fill", "check"),
    "choose": ("click",),
    "goto": ("goto",),
}
_TAKE_OVER_CONDITIONS = ("confirm", "choose", "goto")


def early_breaches(
    base: Program, edited: Program, moves: Sequence[Move], rules: int
) -> Iterator[str]:
    has_more_moves = Traits.HAS_MORE_MOVES.under(rules)
    inserts = _INSERTS if has_more_moves else _INSERTS_BY_RULES_3
    inserted: dict[int, str] = {m.step_index: m.kind for m in moves if m.kind in inserts}
    dropped = {move.origin for move in moves if move.kind == "drop"}
    for index, step in enumerate(edited.steps):
        if index not in inserted:
            continue
        if step.action not in inserts[inserted[index]] or step.dialog or step.pinned:
            yield f"it inserts a {step.action} step that none of its moves needs"
        if step.expect and inserted[index] not in _TAKE_OVER_CONDITIONS:
            yield "it moves a condition"
        if isinstance(step, Goto) and not is_on_its_site(step, base):
            yield "it goes to another site"
    for index, step in enumerate(base.steps):
        if index in dropped and (step.action not in ("click", "hover") or step.pinned):
            yield "it drops a step that does more than open something"

    before = [(n, step) for n, step in enumerate(base.steps) if n not in dropped]
    after = [(n, step) for n, step in enumerate(edited.steps) if n not in inserted]
    if len(before) != len(after):
        yield "its steps are not those that its moves give"
        return
    unasked = {move.step_index for move in moves if move.kind == "unask" and has_more_moves}
    for (origin, old), (index, new) in zip(before, after, strict=True):
        if not old.pinned:
            following = inserted.get(index + 1)
            if following == "choose":
                new = _as_a_selection(old, new, edited.steps[index + 1])
            if following in _TAKE_OVER_CONDITIONS and not new.expect:
                new = new.copy_with(expect=old.expect)
            if has_more_moves and origin + 1 in dropped:
                new = _without_conditions_of(base.steps[origin + 1], new)
            new = _with_its_old_control(old, new, is_unasked=index in unasked)
        if old != new:
            yield f"it changes more of step {index + 1} than how its control is found"


def is_on_its_site(step: Goto, base: Program) -> bool:
    sites = (origin_template(each) for each in scope_templates(base))
    return origin_template(step.url) in sites


def _as_a_selection(old: Step, opening: Step, choice: Step) -> Step:
    """Return the `select` step that two clicks in a custom dropdown amount to, or `opening`."""
    option, target = target_of(choice), target_of(opening)
    is_its_value = isinstance(old, Enter) and option and old.value in (option.name, option.text)
    if not is_its_value or opening.action != "click":
        return opening
    return old.copy_with(target=target, expect=opening.expect, dialog=opening.dialog)


def _without_conditions_of(dropped: Step, step: Step) -> Step:
    kept = step.expect[: len(step.expect) - len(dropped.expect)]
    return step.copy_with(expect=kept) if (*kept, *dropped.expect) == step.expect else step


def _with_its_old_control(old: Step, new: Step, *, is_unasked: bool) -> Step:
    if (target := target_of(old)) and target_of(new):
        new = new.with_target(target)
    is_newly_answered = not old.dialog and new.dialog and new.dialog.value is None
    if is_newly_answered or (is_unasked and not new.dialog):
        new = new.copy_with(dialog=old.dialog)
    return new
