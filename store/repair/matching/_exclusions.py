"""Reasons why an element cannot be the old control, or may not be, however alike they look."""

import re
from collections.abc import Iterator

from store.program import MADE_UP_ID, Element, Fingerprint, had_peer, is_in_a_dialog
from store.repair.matching._change import change_of
from store.repair.matching._meaning import compare
from store.repair.matching._sameness import (
    SAME_REGION,
    address,
    anchor,
    name_likeness,
    nearness,
    same_mark,
    squashed,
    text_likeness,
)
from store.repair.matching._words import tokens
from store.run import RepairRequest


def was_there(request: RepairRequest, element: Element) -> bool:
    """Whether it stood beside the old control on the last passing run, under its present name."""
    remembered = request.fingerprint
    if not remembered or element.role != remembered.element.role:
        return False
    old = remembered.element
    if element.name == old.name or ((element.href or not element.name) and anchor(old, element)):
        return False
    has_the_old_name = element.name.casefold() == old.name.casefold()
    if has_the_old_name and request.target.within and element.in_container:
        return False  # whatever had that spelling stood elsewhere
    if not had_peer(remembered, element.name):
        return False
    # A dialog's button may repeat the name of the one that opened it, which is the neighbour.
    older = (each for each in request.observation.elements if not each.is_new)
    return not (element.is_new and any(str(each) == str(element) for each in older))


def another_choice(
    request: RepairRequest, remembered: Fingerprint, element: Element
) -> Iterator[str]:
    """Yield reasons why the element is about another record or value than the old control.

    These exclude it, even if it would send the same request.
    """
    old = remembered.element
    if old.choice != element.choice and old.choice and old.role in ("radio", "checkbox"):
        yield f'it stands for the value "{element.choice}", not "{old.choice}"'
    if old.href and _same_but_for_numbers(address(old), address(element)):
        yield "it leads to another record"
    if not (request.target.within or element.row):
        yield from another_record(remembered, element)
    yield from _another_place(request, remembered, element, by_number=True)


def another_control(
    request: RepairRequest, remembered: Fingerprint, element: Element
) -> Iterator[str]:
    """Yield doubts about where the element is and where it leads.

    These only make it unsure: sending the same request would settle them.
    """
    old = remembered.element
    vouched = bool(anchor(old, element)) or same_mark(old, element)
    renamed = not compare(old.name, element.name, old.role).is_a_synonym
    if (
        old.href
        and address(old) == address(element)
        and old.query_key != element.query_key
        and renamed
    ):
        yield "it leads to the same page with another query"
    if renamed and old.href and element.href and not vouched and _unrelated(old, element):
        yield "it leads somewhere else"
    names_last = old.field and element.field and not MADE_UP_ID.search(old.field)
    if renamed and names_last and not _shares_stem(old.field, element.field):
        yield f'it is the form field "{element.field}", not "{old.field}"'
    if (
        renamed
        and "/" in old.form
        and "/" in element.form
        and form_action(old) != form_action(element)
    ):
        yield "its form goes to another address"
    if (
        remembered.more_peers
        and not same_mark(old, element)
        and nearness(old, element) < SAME_REGION
    ):
        yield "it is in another part of a crowded page, and may have been there all along"
    if is_in_a_dialog(element) and not is_in_a_dialog(old) and not _same_surroundings(old, element):
        yield "it is in a dialog, and the old control was not"
    if not vouched:
        yield from _another_place(request, remembered, element, by_number=False)
    if (
        renamed
        and not anchor(old, element)
        and (peer := _renamed_peer(request, remembered, element))
    ):
        yield f'it could as well be the new name of "{peer}", which is gone too'


def another_record(remembered: Fingerprint, element: Element) -> Iterator[str]:
    old = remembered.element
    was, now = (
        [each.has_text for each in e.containers if each.has_text][:1] for e in (old, element)
    )
    # A list item with only a menu entry, or a field and its label, is not a record.
    own_text = _alike(was, [old.name]) or _alike(now, [element.name])
    same_link = old.href and anchor(old, element)
    if was and now and not _alike(was, now) and not own_text and not same_link:
        yield f'it belongs to "{now[0]}", not to "{was[0]}"'
    has_duplicates = had_peer(remembered, old.name) and not (
        anchor(old, element) or same_mark(old, element)
    )
    is_in_its_record = any(
        a and a == b for a, b in ((old.nearby, element.nearby), (old.card, element.card))
    )
    if has_duplicates and not is_in_its_record:
        yield "several controls had the old name, and nothing shows that it is this one"


def _another_place(
    request: RepairRequest, remembered: Fingerprint, element: Element, *, by_number: bool
) -> Iterator[str]:
    old, page = remembered.element, request.observation.page
    given = " ".join(map(str, (request.target, *request.expect)))
    names = {each.role: each.name for each in reversed(element.containers) if each.name}
    was = {each.role: each.name for each in reversed(old.containers) if each.name}
    pairs = [("page", remembered.page.heading, page.heading)]
    # A heading that only repeats a part of the page's heading does not start a new section.
    echo = set(tokens(element.heading)) <= set(tokens(page.heading))
    if not (echo and old.heading == remembered.page.heading):
        pairs.append(("section", old.heading, element.heading))
    pairs += [(role, name, names.get(role, "")) for role, name in was.items()]
    for what, before, now in pairs:
        if not before or not now or before == now:
            continue
        numbered = _same_but_for_numbers(before, now) and not _numbers(now) <= _numbers(given)
        means_the_same = compare(before, now, "region").grade == "convincing"
        other = not means_the_same and text_likeness(before, now) < 0.7
        if numbered if by_number else other and not _renamed_alike(before, now, old, element):
            yield f'its {what} is "{now}", and was "{before}"'


def _renamed_alike(before: str, now: str, old: Element, element: Element) -> bool:
    """Whether the heading changed in the same way as the control's name.

    A site that renames "team" to "workspace" does so in both.
    """
    title, name = change_of(before, now), change_of(old.name, element.name)
    return all(
        {word.sense for word in part} <= {word.sense for word in whole}
        for part, whole in ((title.lost, name.lost), (title.gained, name.gained))
    )


def _same_surroundings(old: Element, element: Element) -> bool:
    """Whether the element is where the old one was, and its container only became a dialog."""
    same_text = len(old.nearby.split()) > 3 and text_likeness(old.nearby, element.nearby) > 0.6
    return same_text or (old.path, old.heading) == (element.path, element.heading)


def _renamed_peer(request: RepairRequest, remembered: Fingerprint, element: Element) -> str | None:
    present = {each.name for each in request.observation.elements}
    own = name_likeness(remembered.element.name, element.name)
    for peer in remembered.peers:
        gone = peer not in present and peer != remembered.element.name
        as_alike = gone and name_likeness(peer, element.name) >= own
        if as_alike and compare(peer, element.name, element.role).grade == "convincing":
            return peer
    return None


def _alike(a: list[str], b: list[str]) -> bool:
    return list(map(tokens, a)) == list(map(tokens, b))


def _unrelated(old: Element, new: Element) -> bool:
    a, b = (re.findall(r"[^\W_]+", address(each).partition("?")[0])[-1:] for each in (old, new))
    return a != b and not (a and b and _shares_stem(a[0], b[0]))


def _shares_stem(a: str, b: str) -> bool:
    return squashed(a) in squashed(b) or squashed(b) in squashed(a)


def _same_but_for_numbers(a: str, b: str) -> bool:
    return a != b and re.sub(r"\d+", "0", a) == re.sub(r"\d+", "0", b)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def form_action(element: Element) -> str:
    return element.form.partition("/")[2]
