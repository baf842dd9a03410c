"""What a passing run remembers of one step's requests."""

from collections.abc import Sequence

from store.program import Constant, Effect, Given, Marks, Volatile
from store.run.gate._fields import BODY
from store.run.gate._likeness import Level, allows, has_sort, likeness
from store.run.gate._protocols import OPERATION_FIELDS
from store.run.gate._table import saves_own_state

_GENERATED = Volatile(volatile="generated")
_ANY = (Volatile(volatile="any"),)
_EMPTY = Constant(constant="")


def remembered(
    seen: Sequence[Effect], own: Sequence[Effect], before: Sequence[Effect] | None
) -> tuple[Effect, ...]:
    """`own` is all that the page sent by itself, and `before` what the step remembered so far."""
    now = [each.copy_with(own=_is_own(each, own)) for each in seen]
    if before is None:
        return tuple(now)
    twins = _twins(now, before)
    lost = [old for place, old in enumerate(before) if place not in twins.values()]
    replaces_a_write = any(old.is_required for old in lost)
    return tuple(
        _merged(before[twins[place]], new)
        if place in twins
        else new.copy_with(optional=new.kind == "write" and not replaces_a_write)
        for place, new in enumerate(now)
    )


def with_any_cursor(poll: Effect) -> Effect:
    """A poll counts on from request to request, so its numbers are volatile at once."""
    number = (Volatile(volatile="number"),)
    fields = {name: number if has_sort(m, "number") else m for name, m in poll.fields.items()}
    return poll.copy_with(fields=fields)


def _is_own(effect: Effect, own: Sequence[Effect]) -> bool:
    if effect.own or saves_own_state(effect, own):
        return True
    return effect.kind == "write" and any(likeness(e, effect).level == Level.SAME for e in own)


def _twins(now: Sequence[Effect], before: Sequence[Effect]) -> dict[int, int]:
    """For each new request, the place of the old one that it is. The closest pairs come first."""
    pairs = sorted(
        (likeness(old, new).level, new_place, old_place)
        for new_place, new in enumerate(now)
        for old_place, old in enumerate(before)
        if old.own == new.own
    )
    twins: dict[int, int] = {}
    for level, new_place, old_place in pairs:
        both_free = new_place not in twins and old_place not in twins.values()
        may_be_one = level < Level.CONTRADICTS or (
            level == Level.CONTRADICTS and _call_the_same(before[old_place], now[new_place])
        )
        if both_free and may_be_one:
            twins[new_place] = old_place
    return twins


def _call_the_same(old: Effect, new: Effect) -> bool:
    """Two requests that name other operations are two, and teach nothing about what varies."""
    for name in old.fields.keys() & new.fields.keys():
        names_it = OPERATION_FIELDS.search(name) or name.endswith(("query", "operationName"))
        names_it = names_it or has_sort(old.fields[name], "handler")
        if names_it and not set(old.fields[name]) & set(new.fields[name]):
            return False
    return True


def _merged(old: Effect, new: Effect) -> Effect:
    fields = {
        name: _narrowed(old.fields[name], marks) if name in old.fields else marks
        for name, marks in new.fields.items()
    }
    same_length = len(old.path) == len(new.path)
    return new.copy_with(
        path=tuple(map(_narrowed, old.path, new.path)) if same_length else new.path,
        fields=fields,
        optional=old.optional,
        opaque=new.opaque or fields.get(BODY) == _ANY,
    )


def _narrowed(old: Marks, new: Marks) -> Marks:
    """The readings that hold for both runs. With none, the value is volatile."""
    shared = tuple(mark for mark in old if allows(mark, new))
    if any(isinstance(mark, Constant) for mark in shared):
        return tuple(mark for mark in shared if mark != _GENERATED)  # it was equal in both
    if shared:
        return shared
    a_step_made_the_difference = any(isinstance(mark, Given) for mark in (*old, *new))
    if a_step_made_the_difference or _EMPTY in (*old, *new):
        return new
    if _GENERATED in new and all(isinstance(mark, Constant) for mark in old):
        return (_GENERATED,)
    if has_sort(old, "number") and has_sort(new, "number"):
        return (Volatile(volatile="number"),)
    return _ANY
