"""Controls that clear the way to another: those that open, dismiss or confirm."""

from collections.abc import Sequence

from store.program import Element, had_peer, is_in_a_dialog
from store.repair.matching import (
    COMMANDS,
    SWITCHES,
    TEXT_FIELDS,
    actions,
    another_record,
    compare,
    declines,
    nearness,
    old_control,
    only_agrees,
    says,
    tokens,
    words,
)
from store.run import Opener, RepairRequest

# The roles on which each action can be done.
_ROLES = {
    "fill": TEXT_FIELDS,
    "type": TEXT_FIELDS,
    "select": frozenset({"combobox", "listbox", "button"}),
    "check": SWITCHES,
    "uncheck": SWITCHES,
    "upload": frozenset({"button"}),
}


def suits(action: str, old: Element, element: Element) -> bool:
    """Whether the action can be done on an element of this role."""
    if action == "read":
        return element.role == old.role
    if action in _ROLES:
        return element.role in _ROLES[action] or (action == "fill" and element.role == old.role)
    if old.role in TEXT_FIELDS - {"combobox"}:
        return element.role in TEXT_FIELDS
    if element.role in SWITCHES and old.role == "link":
        return element.name == old.name  # another name is that of a row's checkbox
    return element.role in COMMANDS | SWITCHES | {"combobox", old.role}


def likely_openers(request: RepairRequest, openers: Sequence[Opener]) -> list[Opener]:
    """Return the openers that show some sign of hiding the lost control, the likeliest first."""
    old = old_control(request)
    usable = [each for each in openers if not each.is_open and _is_safe(request, each)]
    if request.target.within and request.target.within.has_text:
        in_its_row = [each for each in usable if each.element.row or each.element.in_container]
        usable = in_its_row or [each for each in usable if not _is_in_a_row(each.element)]

    scored = [(_evidence(request, each), each) for each in usable]
    scored.sort(key=lambda each: (each[0], nearness(old, each[1].element)), reverse=True)
    return [opener for evidence, opener in scored if evidence]


def dismissers(controls: Sequence[Element]) -> list[Element]:
    """The controls that close a cover without agreeing to anything but cookies."""
    buttons = [each for each in controls if each.role in COMMANDS and not each.href]
    closing = [
        each for each in buttons if declines(each) or tokens(each.name) in (["ok"], ["okay"])
    ]
    unnamed = [each for each in buttons if not tokens(each.name)]
    accepting = [
        each
        for each in buttons
        if actions(words(each.name)) in ({"confirm"}, {"accept"})
        and "cookie" in f"{each.name} {each.heading} {each.nearby}".lower()
    ]
    return list(dict.fromkeys([*closing, *unnamed, *accepting]))


def confirmers(names: Sequence[str], controls: Sequence[Element]) -> list[tuple[Element, bool]]:
    """The controls that could go on with an action, each with whether it is only unsure.

    `names` are those of the stored step's control, and of the one that was clicked.
    """
    found = []
    for element in (each for each in controls if each.role in COMMANDS and tokens(each.name)):
        grades = [compare(name, element.name, "button").grade for name in names]
        # "Delete selected items" may be confirmed by a plain "Delete".
        said = actions(words(element.name))
        repeats_the_verb = len(tokens(element.name)) == 1 and said & actions(words(names[0]))
        if repeats_the_verb or ("convincing" in grades and grades[0] != "excluded"):
            found.append((element, False))
        elif declines(element):
            continue
        elif only_agrees(element.name):
            found.append((element, False))
        elif element.is_main and "excluded" not in grades:
            found.append((element, True))
    return sorted(found, key=lambda each: (each[1], not each[0].is_main, each[0].role != "button"))


def _evidence(request: RepairRequest, opener: Opener) -> int:
    """Score the evidence that the lost control is behind this opener, from 0 (none) to 4."""
    old, element, remembered = old_control(request), opener.element, request.fingerprint
    if opener.holds_target:
        return 4

    said = set(tokens(element.name))
    titles = " ".join([old.heading, *(each.name or "" for each in old.containers)])
    names_its_dialog = is_in_a_dialog(old) and bool(said) and said <= set(tokens(titles))
    is_in_its_row = bool(element.row or (request.target.within and element.in_container))
    if names_its_dialog or (opener.declared and is_in_its_row):
        return 3

    shares_a_word = bool(said & set(tokens(f"{old.name} {old.heading}")))
    is_new = remembered is not None and not had_peer(remembered, element.name)
    if says(element.name, "asides") and not shares_a_word:
        return 0
    if says(element.name, "reveals") or (opener.declared and shares_a_word):
        return 2 if opener.declared or is_new else 0
    leads_on = element.submits and "next" in actions(words(element.name))
    return int(is_new and (opener.declared or leads_on))


def _is_safe(request: RepairRequest, opener: Opener) -> bool:
    """Whether the search may try this opener.

    It may not try another record's, or one named like "Delete": the gate would stop its request,
    but the page might still act on the click.
    """
    remembered, element = request.fingerprint, opener.element
    if remembered and not request.target.within and any(another_record(remembered, element)):
        return False
    name = words(element.name)
    does_harm = actions(name, "risky") or actions(name, "pays") or "logout" in actions(name)
    return opener.declared or opener.by_hover or not does_harm


def _is_in_a_row(element: Element) -> bool:
    return any(each.has_text for each in element.containers)
