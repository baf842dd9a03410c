"""The one grade of a match. Every repairer, the search and every list of controls use it.

convincing  The words mean the same, or the control has the old form name or the old address.
unsure      It stands in the old control's place, and the words do not settle it.
excluded    It negates, widens or names another record. It is never tried on a live site.
"""

from collections.abc import Iterator

from store.program import (
    ANY_NUMBER,
    MADE_UP_ID,
    Element,
    is_in_a_dialog,
    pieces,
    strings,
    target_of,
    with_any_number,
    without_numbers,
)
from store.repair.matching._change import actions, change_of
from store.repair.matching._exclusions import (
    another_choice,
    another_control,
    form_action,
    was_there,
)
from store.repair.matching._meaning import Meaning, compare
from store.repair.matching._roles import CONTROLS, SWITCHES, declines, only_agrees
from store.repair.matching._sameness import anchor, same_mark, score, traits
from store.repair.matching._words import tokens, words
from store.rules import by_position
from store.run import Match, RepairRequest

# Scores run from 0 to 100.
MIN_SCORE = 45  # for a new name to be convincing by its words
MIN_SCORE_IF_CROWDED = 65  # on a crowded page, a fingerprint cannot show that a control is new
_IN_ITS_PLACE = 70  # the score, without the name, at which a control is in the old one's place
_FOR_A_SIGN = 15  # added to the score of a control that `_sign` recognises
_MAX_GRADED = 200  # only the most alike elements are graded, since comparing words is slow


def rank(request: RepairRequest) -> list[Match]:
    """Every element: first the convincing ones, then the unsure, each by likeness."""
    old = old_control(request)
    scored = (Match(each, _score(request, old, each)) for each in request.observation.elements)
    by_likeness = sorted(scored, key=lambda each: -each.score)
    graded = [grade(request, each.element) for each in by_likeness[:_MAX_GRADED]]

    def order(match: Match) -> tuple[bool, ...]:
        is_renamed = not is_a_namesake(old, match.element)
        return not match.is_a_candidate, match.grade != "convincing", is_renamed

    graded.sort(key=order)
    return [*graded, *by_likeness[_MAX_GRADED:]]


def grade(request: RepairRequest, element: Element) -> Match:
    old, meaning = old_control(request), meaning_of(request, element)
    match = Match(element, _score(request, old, element))
    if was_there(request, element):
        return match._replace(reason="it was already there beside the old control")

    proof = _proof(old, element, meaning)
    evidence = proof or _evidence(request, old, element) or ""
    if why := next(_exclusions(request, old, element, meaning), None):
        return match._replace(grade="excluded", reason=why, evidence=evidence)

    doubt = next(_doubts(request, old, element, match.score), None) if proof else meaning.reason
    if not doubt:
        return match._replace(grade="convincing", reason=evidence, evidence=evidence)
    return match._replace(grade="unsure" if evidence else None, reason=doubt, evidence=evidence)


def old_control(request: RepairRequest) -> Element:
    """The old control as its fingerprint has it, under the name that the target asks for now."""
    target, remembered = request.target, request.fingerprint
    name = target.name or target.text or ""
    if not remembered:
        return Element(role=target.role or "generic", name=name, test_id=target.test_id or "")
    if name and not with_any_number(name).fullmatch(remembered.element.name):
        # A parameter has another value.
        return remembered.element.copy_with(name=name, text="", title="")
    return remembered.element


def meaning_of(request: RepairRequest, element: Element) -> Meaning:
    old, remembered = old_control(request), request.fingerprint
    around = [old.heading, old.record, old.id, old.test_id, old.href]
    around += [text for _, text in strings((old.containers, request.expect))]
    around += [remembered.page.heading, remembered.page.title, old.nearby] if remembered else []

    # If a control's name has no words, use its tooltip or its label.
    has_words = bool(tokens(element.name))
    names = [
        old.name,
        element.name if has_words else element.title or element.label or element.name,
    ]
    if ANY_NUMBER in (request.target.name or request.target.text or ""):
        names = [without_numbers(name).replace(ANY_NUMBER, "") for name in names]
    meaning = compare(names[0], names[1], element.role, " ".join(around))

    if meaning.grade == "convincing":
        return meaning
    if all(declines(each) and len(tokens(each.name)) == 1 for each in (old, element)):
        writes = request.baseline is None or any(each.is_required for each in request.baseline)
        return Meaning("unsure" if writes else "convincing", "it declines in another word")
    if only_agrees(old.name) and not declines(element):
        return Meaning("unsure", f'"{old.name}" only agreed, and did not say to what')
    if old.name and old.name in (element.text, element.title):
        return Meaning("unsure", "it still shows the old name, and is called otherwise")
    return meaning


def is_a_namesake(old: Element, element: Element) -> bool:
    """Whether it has the old name under another role."""
    other_role = element.role != old.role and element.role in CONTROLS
    return bool(other_role and old.name) and element.name.casefold() == old.name.casefold()


def _exclusions(
    request: RepairRequest, old: Element, element: Element, meaning: Meaning
) -> Iterator[str]:
    remembered = request.fingerprint
    if _name_is_a_value(request) and tokens(element.name) != tokens(old.name):
        yield f'"{old.name}" is a value of the task, so another name is another record'
    if meaning.grade == "excluded":
        yield meaning.reason
    if remembered and remembered.became == element.name != "":
        yield "on the last passing run the old control turned into it, as a toggle does"
    if remembered and element.sensitive != old.sensitive:
        yield f"it is a {element.sensitive or 'plain'} field, and the old one was not"
    if remembered:
        yield from another_choice(request, remembered, element)


def _proof(old: Element, element: Element, meaning: Meaning) -> str | None:
    """Return the evidence that makes the match convincing unless there is a doubt, or None."""
    if meaning.grade == "convincing":
        return meaning.reason
    same = anchor(old, element)
    if same and element.href:
        return same
    is_a_field = element.role not in ("button", "link")
    if same and is_a_field and form_action(old) == form_action(element):
        return same
    is_unnamed = not (old.name or element.name) and old.role == element.role
    if is_unnamed and (same_mark(old, element) or (old.icon and old.icon == element.icon)):
        return "it has no name, as before, and looks the same"
    return None


def _doubts(request: RepairRequest, old: Element, element: Element, points: float) -> Iterator[str]:
    """Yield reasons why a control is only unsure, although `_proof` found evidence for it."""
    remembered, meaning = request.fingerprint, meaning_of(request, element)
    if not remembered:
        if not (meaning.is_a_synonym or same_mark(old, element)):
            yield "no passing run has shown what stood around it, so only a synonym will do"
        return

    least = MIN_SCORE_IF_CROWDED if remembered.more_peers else MIN_SCORE
    is_known = element.name.casefold() == old.name.casefold() or anchor(old, element)
    if points < least and not is_known:
        yield f"too little of it is as it was (score {points:.0f})"

    # "Acme" and "Acme Holdings" are two records, and only an exact request tells them apart.
    change = change_of(old.name, element.name)
    is_weak = any(each.is_weak for each in request.baseline or ())
    names_a_thing = _name_has_a_value(request) or (is_weak and not actions(change.old))
    gains_a_word = any(each.kind == "unknown" for each in change.gained)
    if names_a_thing and gains_a_word and not meaning.is_a_synonym and not anchor(old, element):
        yield f"its name {change}, which may make it another record"
    yield from another_control(request, remembered, element)


def _evidence(request: RepairRequest, old: Element, element: Element) -> str | None:
    """Return the evidence that is enough for an unsure guess, or None."""
    if sign := _sign(request, old, element):
        return sign
    rest = {trait: value for trait, value in traits(old, element).items() if trait != "name"}
    if old.path and score(rest) >= _IN_ITS_PLACE:
        return "it stands in the old control's place"
    if _has_its_job(request, old, element):
        return "it ends the same form or dialog"
    is_in_its_row = (element.row and not (old.name or element.name)) or (
        old.card and old.card == element.card and element.role in SWITCHES
    )
    if is_in_its_row and element.role == old.role:
        return "it is the same kind of control in the same row"

    was, now = words(old.name), words(element.name)
    both_submit = actions(was, "submits") and actions(now, "submits")
    remembered = request.fingerprint
    is_elsewhere = not remembered or any(another_control(request, remembered, element))
    if (both_submit or actions(was) & actions(now)) and not is_elsewhere:
        return "it names a like action"
    return None


def _sign(request: RepairRequest, old: Element, element: Element) -> str | None:
    """Return what identifies the element as the old control whatever its name, or None."""
    if same := anchor(old, element):
        return same
    if same_mark(old, element) and not MADE_UP_ID.search(element.test_id or element.id):
        return "it has the same id"
    if element.located and not by_position(request.target.or_selector or ""):
        return "the test's own locator finds it"

    def texts(control: Element) -> set[str]:
        shown = (control.name, control.text, control.title, control.label)
        return {each.casefold() for each in shown if tokens(each)}

    shows_the_same = element.name.casefold() != old.name.casefold() and texts(old) & texts(element)
    return "it shows what the old one showed" if shows_the_same else None


def _has_its_job(request: RepairRequest, old: Element, element: Element) -> bool:
    """Whether it ends the form or the dialog that the old control ended."""
    ends_the_form = element.submits and old.role == "button"
    was_an_answer = only_agrees(old.name) or (is_in_a_dialog(old) and old.role == "button")
    is_an_answer = element.is_main and (only_agrees(old.name) or is_in_a_dialog(element))
    sent_a_write = any(each.is_required for each in request.baseline or ())
    has_the_job = ends_the_form or (was_an_answer and is_an_answer)
    return sent_a_write and has_the_job and not declines(element)


def _score(request: RepairRequest, old: Element, element: Element) -> float:
    is_a_trait = anchor(old, element) or same_mark(old, element)
    has_a_sign = not is_a_trait and _sign(request, old, element) is not None
    return min(score(traits(old, element)) + (_FOR_A_SIGN if has_a_sign else 0), 100)


def _name_pieces(request: RepairRequest) -> list[tuple[str, str | None]]:
    target = target_of(request.step)
    return list(pieces((target.name or target.text or "") if target else ""))


def _name_has_a_value(request: RepairRequest) -> bool:
    return any(name for _, name in _name_pieces(request))


def _name_is_a_value(request: RepairRequest) -> bool:
    """Whether the program's name for the control has placeholders, and no word of its own."""
    return _name_has_a_value(request) and not any(tokens(text) for text, _ in _name_pieces(request))
