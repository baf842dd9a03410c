"""The target for the locator of a traced call."""

import re

from store.files.imports._draft import Plain
from store.files.imports._selectors import Part, joined, parts_of
from store.files.imports._snapshots import Node
from store.files.imports._trace import Call
from store.program import (
    ANYTHING,
    FRAME,
    PAGE,
    ROLES,
    ByRole,
    Nth,
    TextMatch,
    literal,
    tidy,
)

_OUR_TEST_IDS = ("data-testid", "data-test-id", "data-test", "data-qa", "data-cy")
_GIVE_A_NAME = ("label", "placeholder", "alt", "title")
_LONGEST_NAME = 200


def element_of(call: Call) -> Node | None:
    return next(filter(None, (each.target() for each in call.snapshots)), None)


def parts_for(call: Call, selector: str) -> list[Part]:
    """The translated selector, with `page` in front if it must be kept out of frames.

    Playwright looks in one frame, but a target looks in all unless its selector says which.
    """
    parts = parts_of(selector)
    if any("Proceeding with the first one" in line for line in call.log):
        parts.append(Part(Nth(0)))
    element = element_of(call)
    is_in_a_frame = element and not element.snapshot.is_main_frame
    has_frames = any(not each.is_main_frame for each in call.snapshots)
    if has_frames and not is_in_a_frame and Part(FRAME) not in parts:
        parts.insert(0, Part(PAGE))
    return parts


def by_selector(parts: list[Part]) -> Plain:
    return {"selector": literal(joined(parts))}


def locate(call: Call) -> Plain:
    """The target for a call: a role and a whole name if possible, since those repair best.

    The trace has no styles, so the computed name may be slightly wrong. The original locator is
    therefore kept as `or_selector`.
    """
    parts = parts_for(call, call.params["selector"])
    element = element_of(call)
    *place, last = parts
    fields: Plain = {}
    if isinstance(last.ours, ByRole):
        return {"role": last.ours.role, **_inside(place)}
    if last.by == "name" and isinstance(role := place.pop().ours, ByRole):
        fields = {"role": role.role}
        fields["name"] = _whole(last.text, element.name() if element else "")
    elif last.by in _GIVE_A_NAME and element and element.role in ROLES:
        name = element.name()
        if last.text and _fits(last.text, name):
            fields = {"role": element.role, "name": _whole(last.text, name)}
    elif last.by == "text":
        fields = {"text": _whole(last.text, element.text() if element else "")}
    elif last.by in _OUR_TEST_IDS and last.text and last.text.is_whole:
        return {"test_id": literal(last.text.text), **_inside(place)}
    if not fields or not all(fields.values()):
        return by_selector(parts)
    fields |= _inside(place)
    if not (last.by == "name" and last.text and last.text.is_whole):
        fields["or_selector"] = literal(joined(parts))
    return fields


def _inside(place: list[Part]) -> Plain:
    return by_selector([*place, Part(ANYTHING)]) if place else {}


def _whole(asked: TextMatch | None, seen: str) -> str:
    """The element's whole text if that is safe to store, or else the text that was asked for.

    It is not safe if it has a number that the locator leaves out, such as a count or a time.
    """
    if not asked:
        return ""
    has_other_numbers = re.findall(r"\d+", seen) != re.findall(r"\d+", asked.text)
    if _fits(asked, seen) and not has_other_numbers and len(seen) <= _LONGEST_NAME:
        return literal(seen)
    return literal(tidy(asked.text)) if asked.flags is None else ""


def _fits(asked: TextMatch, seen: str) -> bool:
    """Whether `seen` matches. A pattern is never run, so it matches only if it is plain words."""
    wanted = tidy(asked.text)
    if asked.flags is not None:
        wanted = wanted.strip("^$")
    return wanted == seen if asked.is_whole else wanted.casefold() in seen.casefold()
