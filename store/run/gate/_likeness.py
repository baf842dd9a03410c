"""How one request compares with a remembered one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from store.program import Constant, Effect, Given, Mark, Marks, OwnLabel, Untouched, Volatile
from store.run.gate._fields import BODY, CONTENT_TYPE, REST
from store.run.gate._graphql import SELECTION
from store.run.gate._protocols import OPERATION_FIELDS, RECORD_FIELDS

_UNTOUCHED = Untouched(untouched=True)


class Level(IntEnum):
    SAME = 0
    DRIFTED = 1  # recognisably that one, and it contradicts nothing
    CONTRADICTS = 2  # the same address, for something else
    UNRELATED = 3


class Likeness(NamedTuple):
    level: Level
    how: str = ""


def likeness(old: Effect, new: Effect) -> Likeness:
    """The greatest of the differences between the two."""
    address = address_likeness(old, new)
    if address.level == Level.UNRELATED:
        return address
    differences = [address, *_changed(old.fields, new.fields), *_came_or_went(old, new)]
    return max(differences, key=lambda each: each.level)


def address_likeness(old: Effect, new: Effect) -> Likeness:
    if old.method != new.method or (old.kind == "write") != (new.kind == "write"):
        return Likeness(Level.UNRELATED, f"the old control sent a {old.method}")
    if not fits(old.origin, new.origin):
        return Likeness(Level.UNRELATED, "the old control sent its request to another site")
    path = _path(old.path, new.path)
    if path.level == Level.SAME and old.kind != new.kind:
        return Likeness(Level.DRIFTED, "only one of the two opens a page")
    return path


def fits(old: Marks, new: Marks) -> bool:
    """Whether the new value is as the old one was, in any reading that is still open."""
    only_untouched = old == (_UNTOUCHED,)  # it differed between passing runs
    return any(allows(mark, new) for mark in old if only_untouched or mark != _UNTOUCHED)


def allows(old: Mark, new: Marks) -> bool:
    match old:
        case Volatile(volatile="any"):
            return True
        case Volatile(volatile="number"):
            return has_sort(new, "number")
    return old in new


def has_sort(marks: Marks, sort: str) -> bool:
    return any(isinstance(mark, Constant) and mark.sort == sort for mark in marks)


def _path(old: Sequence[Marks], new: Sequence[Marks]) -> Likeness:
    if len(old) == len(new) and all(map(fits, old, new)):
        return Likeness(Level.SAME)
    old_words, new_words = ([s for s in path if not has_sort(s, "filler")] for path in (old, new))
    if len(old_words) == len(new_words):
        differing = [
            was for was, now in zip(old_words, new_words, strict=True) if not fits(was, now)
        ]
        if not differing and len(old) != len(new):
            return Likeness(Level.DRIFTED, "its path gained or lost a harmless part")
        if differing and all(map(_names_a_record, differing)):
            return Likeness(Level.CONTRADICTS, "its path names another record")
    return Likeness(Level.UNRELATED, "the old control sent its request to another address")


def _names_a_record(marks: Marks) -> bool:
    return has_sort(marks, "number") or any(isinstance(m, Given | Volatile) for m in marks)


def _changed(old: Mapping[str, Marks], new: Mapping[str, Marks]) -> Iterator[Likeness]:
    for name in sorted(old.keys() & new.keys()):
        if fits(old[name], new[name]):
            continue
        by_the_site = _UNTOUCHED in old[name] and _UNTOUCHED in new[name]
        by_the_site = by_the_site and not OPERATION_FIELDS.search(name)
        only_its_form = name == CONTENT_TYPE or name.endswith(SELECTION)
        level = Level.DRIFTED if by_the_site or only_its_form else Level.CONTRADICTS
        yield Likeness(level, f'its field "{name}" has another value')


def _came_or_went(old: Effect, new: Effect) -> Iterator[Likeness]:
    went = {name: marks for name, marks in old.fields.items() if name not in new.fields}
    came = {name: marks for name, marks in new.fields.items() if name not in old.fields}
    lists = {_without_places(name) for name in old.fields.keys() & new.fields.keys()}
    for verb, fields in (("lost", went), ("gained", came)):
        for name, marks in fields.items():
            is_a_token = marks == (Volatile(volatile="token"),)  # each part of a form may have one
            if _without_places(name) in lists and not is_a_token:
                yield Likeness(Level.CONTRADICTS, f'its list "{name}" has another length')
            level = Level.CONTRADICTS if _decides(name, marks, verb) else Level.DRIFTED
            yield Likeness(level, f'it {verb} the field "{name}"')
    for name, marks in went.items():
        only_given = all(isinstance(mark, Given) for mark in marks)
        if only_given and not new.marks & set(marks):
            yield Likeness(Level.CONTRADICTS, f'it no longer sends the value of "{name}"')
    lost, gained = (_own_choices(fields) for fields in (went, came))
    if lost and gained:
        yield Likeness(Level.CONTRADICTS, f'it has "{gained[0]}" in place of "{lost[0]}"')


def _decides(name: str, marks: Marks, verb: str) -> bool:
    """Whether a field that came or went says what to do, or to which record."""
    if _UNTOUCHED in marks:
        return False
    is_a_whole_command = name in (BODY, "query") and verb == "gained"
    if name == REST or is_a_whole_command or has_sort(marks, "handler"):
        return True
    if verb == "lost" and RECORD_FIELDS.search(name) and marks != (Constant(constant=""),):
        return True
    return bool(OPERATION_FIELDS.search(name))


def _own_choices(fields: Mapping[str, Marks]) -> list[str]:
    """The fields that the control chose: not the run, the form's defaults, or a library."""

    def is_a_choice(name: str, marks: Marks) -> bool:
        if OwnLabel(label=True) in marks:
            return True
        is_a_constant = all(isinstance(mark, Constant) and mark.constant for mark in marks)
        return is_a_constant and not name.startswith("header ")

    return [name for name, marks in fields.items() if is_a_choice(name, marks)]


def _without_places(name: str) -> str:
    return re.sub(r"(^|\.)\d+(?=\.|$)|#\d+$", "", name)
