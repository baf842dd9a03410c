"""Controls that an edit could use: one in the old control's place, or one that clears the way.

None of this is a repair. The vetoes on reversed and widened names, and on another record, hold.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from store.program import Element
from store.run._protocols import Opener, RepairRequest
from store.run.ranking._builtin import (
    MIN_LEAD,
    in_its_place,
    meaning_of,
    old_control,
    requests_can_tell,
)
from store.run.ranking._change import FIELDS, actions
from store.run.ranking._contrary import contradiction
from store.run.ranking._meaning import Level, compare
from store.run.ranking._sameness import anchor, nearness, same_mark, score, traits
from store.run.ranking._vetoes import another_record, was_there
from store.run.ranking._words import lexicon, tokens, words

_TEXT_FIELDS = frozenset({"textbox", "searchbox", "combobox", "spinbutton"})
_SWITCHES = frozenset({"checkbox", "switch", "radio", "menuitemcheckbox", "menuitemradio"})
_COMMANDS = frozenset({"button", "link", "tab", "menuitem", "option", "treeitem", "generic"})
# The roles on which each action can be done.
_ROLES = {
    "fill": _TEXT_FIELDS,
    "type": _TEXT_FIELDS,
    "select": frozenset({"combobox", "listbox"}),
    "check": _SWITCHES,
    "uncheck": _SWITCHES,
    "upload": frozenset({"button"}),
}


class StandIn(NamedTuple):
    element: Element
    convinced: bool


def stand_in_for(
    request: RepairRequest, candidates: Iterable[Element], *, revealed: bool = False
) -> StandIn | None:
    """The one candidate that seems to be the old control, under any role that suits the action.

    `revealed` says that an opener has just shown the candidates, so their place tells nothing.
    """
    old = old_control(request)
    suitable = [each for each in candidates if _suits(request, old, each)]
    ranked = sorted(
        ((meaning_of(request, each).level, score(traits(old, each)), each) for each in suitable),
        key=lambda each: (-max(each[0], Level.UNKNOWN), -each[1]),
    )
    ranked = [each for each in ranked if each[0] > Level.CONTRARY]
    if not ranked:
        return None
    (level, points, best), rivals = ranked[0], ranked[1:]
    for rivals_level, rivals_points, rival in rivals[:1]:
        as_likely = rivals_level >= level and points - rivals_points < MIN_LEAD
        if as_likely and not (best.href and anchor(best, rival)):
            return None
    if level >= Level.NEAR or (level >= Level.RELATED and request.effects):
        return StandIn(best, convinced=True)
    is_the_only_field = best.role in FIELDS and not rivals
    is_marked = bool(anchor(old, best)) or same_mark(old, best)
    is_likely = is_marked or is_the_only_field or (not revealed and in_its_place(old, best))
    if is_likely and request.effects and requests_can_tell(request, best):
        return StandIn(best, convinced=is_marked)
    return None


def likely_openers(request: RepairRequest, openers: Sequence[Opener]) -> list[Opener]:
    """Those that are safe to look behind, the likeliest first."""
    old, remembered = old_control(request), request.fingerprint
    usable = [each for each in openers if not each.is_open and _is_safe_to_look(each)]
    if remembered and not request.target.within:
        usable = [each for each in usable if not any(another_record(remembered, each.element))]
    in_its_container = [each for each in usable if each.element.in_container]
    if request.target.within and request.target.within.has_text and in_its_container:
        usable = in_its_container

    def likelihood(opener: Opener) -> tuple[float, ...]:
        element = opener.element
        is_new = remembered is not None and not was_there(remembered, element)
        shares_a_word = bool(set(tokens(element.name)) & set(tokens(f"{old.name} {old.heading}")))
        says_more = _says(element, "reveals")
        hints = opener.declared + is_new + shares_a_word + says_more + nearness(old, element)
        return opener.holds_target, element.in_container, hints

    return sorted(usable, key=likelihood, reverse=True)


def dismissers(controls: Sequence[Element]) -> list[Element]:
    """The controls that seem to close a cover. One that declines comes before one that agrees."""
    buttons = [each for each in controls if each.role in _COMMANDS and not each.href]
    closing = [each for each in buttons if _declines(each)]
    agreeing = [each for each in buttons if actions(words(each.name)) in ({"confirm"}, {"accept"})]
    nameless = [each for each in buttons if not tokens(each.name)]
    return list(dict.fromkeys([*closing, *nameless, *agreeing]))


def confirmer(asked: str, controls: Sequence[Element]) -> Element | None:
    """The one control of a dialog that goes on with the action whose control was named `asked`."""
    commands = [each for each in controls if each.role in ("button", "link") and tokens(each.name)]
    allowed = [each for each in commands if not contradiction(asked, each.name, "button")]
    repeating = [e for e in allowed if compare(asked, e.name, "button").level >= Level.NEAR]
    others = [each for each in allowed if not _declines(each)]
    agreeing = [each for each in others if _says(each, "agrees")]
    for found in (repeating, agreeing, [each for each in others if each.role == "button"]):
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _suits(request: RepairRequest, old: Element, element: Element) -> bool:
    action, remembered = request.step.action, request.fingerprint
    usual = _TEXT_FIELDS if old.role in _TEXT_FIELDS else _COMMANDS | _SWITCHES
    if element.role not in _ROLES.get(action, usual) or element.disabled or action == "read":
        return False
    if not remembered:
        return not element.sensitive
    if element.sensitive != old.sensitive:
        return False
    if element.role == old.role and was_there(remembered, element):
        return False
    return bool(request.target.within) or not any(another_record(remembered, element))


def _is_safe_to_look(opener: Opener) -> bool:
    """A click on "Delete" sends nothing behind the gate, but the page may still act on it."""
    costly = actions(words(opener.element.name), "risky") | actions(
        words(opener.element.name), "pays"
    )
    return opener.declared or not costly


def _declines(element: Element) -> bool:
    return _says(element, "declines") or bool(actions(words(element.name)) & {"close", "cancel"})


def _says(element: Element, kind: str) -> bool:
    name = f" {' '.join(tokens(element.name))} "
    return any(f" {' '.join(tokens(phrase))} " in name for phrase in lexicon()["phrases"][kind])
