"""Controls that clear the way to another: those that open, dismiss or confirm."""

from collections.abc import Sequence

from store.program import Element, is_in_a_dialog
from store.run._protocols import Opener, RepairRequest
from store.run.ranking._change import actions
from store.run.ranking._meaning import Level, compare
from store.run.ranking._ranking import Grade, old_control
from store.run.ranking._roles import COMMANDS, SWITCHES, TEXT_FIELDS, declines, only_agrees, says
from store.run.ranking._sameness import nearness
from store.run.ranking._vetoes import another_record, was_there
from store.run.ranking._words import tokens, words


def weighed_openers(
    request: RepairRequest, openers: Sequence[Opener]
) -> list[tuple[Opener, float]]:
    """Those that are safe to look behind, each with its hints from 0 to 5, the likeliest first."""
    old, remembered, within = old_control(request), request.fingerprint, request.target.within
    usable = [each for each in openers if not each.is_open and _is_safe_to_look(each)]
    if remembered and not within:
        usable = [each for each in usable if not any(another_record(remembered, each.element))]
    in_its_row = [e for e in usable if e.element.row or (within and e.element.in_container)]
    if within and within.has_text:
        in_no_row = [each for each in usable if not _is_in_a_record(each.element, within.role)]
        usable = in_its_row or in_no_row

    def hints(opener: Opener) -> float:
        element = opener.element
        is_new = remembered is not None and not was_there(remembered, element)
        shares_a_word = bool(set(tokens(element.name)) & set(tokens(f"{old.name} {old.heading}")))
        is_in_its_row = opener in in_its_row
        says_more = says(element.name, "reveals") or element.submits
        return is_new + shares_a_word + says_more + is_in_its_row + nearness(old, element)

    def order(opener: Opener) -> tuple[float, ...]:
        is_titled = is_its_title(old, opener.element)
        return opener.holds_target, is_titled, opener.declared, hints(opener)

    return [(each, hints(each)) for each in sorted(usable, key=order, reverse=True)]


def is_its_title(old: Element, opener: Element) -> bool:
    """Whether the old control was in a dialog whose title says all that the opener does."""
    titles = " ".join([old.heading, *(each.name or "" for each in old.containers)])
    said = set(tokens(opener.name))
    return is_in_a_dialog(old) and bool(said) and said <= set(tokens(titles))


def dismissers(controls: Sequence[Element]) -> list[Element]:
    """The controls that seem to close a cover. One that declines comes before one that agrees."""
    buttons = [each for each in controls if each.role in COMMANDS and not each.href]
    closing = [each for each in buttons if declines(each)]
    agreeing = [each for each in buttons if actions(words(each.name)) in ({"confirm"}, {"accept"})]
    nameless = [each for each in buttons if not tokens(each.name)]
    return list(dict.fromkeys([*closing, *nameless, *agreeing]))


def confirmers(asked: str, meant: str, controls: Sequence[Element]) -> list[tuple[Element, Grade]]:
    """The controls that could go on with the action whose control was named `asked`.

    `meant` is the name that the stored step's control had.
    """
    commands = [e for e in controls if e.role in COMMANDS and tokens(e.name or e.title)]

    def grade(element: Element) -> Grade:
        level = max(compare(each, element.name, "button").level for each in (asked, meant))
        if compare(meant, element.name, "button").level == Level.CONTRARY:
            level = Level.CONTRARY
        if level >= Level.NEAR:
            return Grade.CONVINCING
        if declines(element) or (level == Level.CONTRARY and not only_agrees(element.name)):
            return Grade.NONE
        if only_agrees(element.name):
            return Grade.CONVINCING
        return Grade.LIKELY if element.is_main else Grade.POSSIBLE

    graded = [(each, grade(each)) for each in commands]
    usable = [each for each in graded if each[1] > Grade.NONE]
    return sorted(usable, key=lambda e: (e[1], e[0].is_main, e[0].role == "button"), reverse=True)


def suits(action: str, old: Element, element: Element) -> bool:
    """Whether the action can be done on an element of this role."""
    if action == "read":
        return element.role == old.role
    if action in _ROLES:
        return element.role in _ROLES[action] or (action == "fill" and element.role == old.role)
    if old.role in TEXT_FIELDS - {"combobox"}:
        return element.role in TEXT_FIELDS
    return element.role in COMMANDS | SWITCHES | {"combobox", old.role}


def _is_in_a_record(element: Element, role: str) -> bool:
    return any(each.role == role and each.has_text for each in element.containers)


def _is_safe_to_look(opener: Opener) -> bool:
    """A click on "Delete" sends nothing behind the gate, but the page may still act on it."""
    name = words(opener.element.name)
    does_harm = actions(name, "risky") or actions(name, "pays") or "logout" in actions(name)
    return opener.declared or opener.by_hover or not does_harm


# The roles on which each action can be done.
_ROLES = {
    "fill": TEXT_FIELDS,
    "type": TEXT_FIELDS,
    "select": frozenset({"combobox", "listbox", "button"}),
    "check": SWITCHES,
    "uncheck": SWITCHES,
    "upload": frozenset({"button"}),
}
