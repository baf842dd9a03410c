"""Checking that a selector still finds the same element as on the last passing run."""

import re
from collections.abc import Callable, Iterable, Sequence

from store.program import MADE_UP_ID, Element, Fingerprint, Target, had_peer, placeholders
from store.rules import by_position

_FIELD_TAGS = ("input", "textarea", "select")


def goes_by_place(target: Target) -> bool:
    """Whether the target relies on a selector, and so could match another control unnoticed."""
    selector = target.or_selector or target.selector or ""
    named = target.name or target.text or target.test_id or target.href
    return (
        bool(selector)
        and not placeholders(selector)
        and bool(not named or target.or_selector or by_position(selector))
    )


def why_another_column(target: Target, then: Fingerprint, now: Fingerprint) -> str | None:
    """Return why a cell that is selected by position is now in another column, or None.

    A heading that was only renamed does not count.
    """
    if not by_position(target.selector or "") or then.column is None or now.column is None:
        return None
    old, new = _heading(then.columns, then.column), _heading(now.columns, now.column)
    if old and old == new:
        return None
    has_moved = bool(old) and old in map(_without_numbers, now.columns)
    if has_moved or len(then.columns) != len(now.columns):
        return f'it is in the column "{new}" of {len(now.columns)}, and was in "{old}"'
    return None


def shifted_column(then: Fingerprint, now: Fingerprint) -> str | None:
    """Return the heading of the first column that has moved in a table that is read, or None."""
    old, new = ([_without_numbers(each) for each in seen.columns] for seen in (then, now))
    for index, heading in enumerate(old):
        is_renamed = len(old) == len(new) and heading not in new
        if heading and new[index : index + 1] != [heading] and not is_renamed:
            return then.columns[index]
    return None


def why_another(
    target: Target,
    then: Fingerprint,
    seen: Fingerprint,
    values: Iterable[str],
    others: Callable[[], Sequence[Element]],
) -> str | None:
    """Return why the element that was `seen` is clearly not the remembered one, or None.

    `others` returns the page's other elements.
    """
    old, now = then.element, seen.element
    name = target.or_selector and (target.name or target.text)
    said, had_said = (f"{each.name} {each.record} {each.card}" for each in (now, old))
    if any(len(value) > 1 and value in said and value not in had_said for value in values):
        return None  # it follows this run's parameters
    is_one_of_many = had_peer(then, old.name) or had_peer(seen, now.name)
    was, is_ = _record_of(old, now), _record_of(now, old)
    if is_one_of_many and by_position(target.or_selector or target.selector or "") and was != is_:
        return f'it belongs to "{is_}", and that one to "{was}"'
    if _looks(old) == _looks(now) or now.name == name:
        return None
    if old.name == name:  # the name fitted last time, so this is a rename, for a repair
        return "its name has changed"
    kin = (each for each in others() if (each.role, each.tag) == (old.role, old.tag))
    if any(_looks(each) == _looks(old) for each in kin):
        return "that one is now elsewhere on the page"
    if old.name != now.name and now.name and had_peer(then, now.name):
        return "this one stood beside it then"
    if old.id and old.id == now.id:
        return None
    if old.role != now.role and "generic" not in (old.role, now.role):
        return "its role is another"
    if old.role in ("button", "menuitem", "tab") and _unrelated(old, now):
        return "it shows something else"
    return None


def is_elsewhere(old: Element, now: Element) -> bool:
    """Whether the target has found a look-alike of the old element in another part of the page."""
    has_moved = old.path != now.path
    has_another_id = old.id != now.id and not MADE_UP_ID.search(old.id or now.id)
    regions = [[(c.role, c.name) for c in each.containers] for each in (old, now)]
    others = [old.form != now.form, old.heading != now.heading, regions[0] != regions[1]]
    return (has_moved or has_another_id) and sum([has_moved, has_another_id, *others]) >= 2


def _record_of(element: Element, other: Element) -> str:
    """The text of its row, or else of its card. A card counts only if the other has one too."""
    rows = [each.has_text for each in element.containers if each.has_text]
    return rows[0] if rows else element.card if other.card else ""


def _looks(element: Element) -> tuple[str, ...]:
    rows = [each.has_text for each in element.containers if each.has_text]
    # A field's classes are only its style. A button's may be all that says what it does.
    unnamed = element.label if element.tag in _FIELD_TAGS else element.icon
    return element.name or unnamed, *rows[:1]


def _unrelated(old: Element, now: Element) -> bool:
    if old.name or now.name:
        a, b = (set(re.findall(r"\w+", each.name.casefold())) for each in (old, now))
        return bool(a and b) and not a & b and not re.search(r"\d", old.name)
    a, b = set(old.icon.split()), set(now.icon.split())
    return bool(a - b and b - a)


def _heading(columns: Sequence[str], index: int) -> str:
    return _without_numbers(columns[index]) if index < len(columns) else ""


def _without_numbers(heading: str) -> str:
    """Replace numbers with "#", since a heading such as "Week 12" changes by itself."""
    return re.sub(r"\d+", "#", heading)
