"""The one ranking of a page's controls. The built-in repairer, the search, "Nearest", "Likely" and
a model's candidates all come from it.

Words rank. They forbid only what a request could not tell from the old control.
"""

from enum import IntEnum
from typing import NamedTuple

from store.program import (
    ANY_NUMBER,
    MADE_UP_ID,
    Element,
    is_in_a_dialog,
    strings,
    with_any_number,
    without_numbers,
)
from store.rules import by_position
from store.run._protocols import RepairRequest
from store.run.ranking._change import actions, change_of
from store.run.ranking._contrary import only_widens
from store.run.ranking._meaning import Level, Meaning, compare
from store.run.ranking._roles import CONTROLS, declines, only_agrees
from store.run.ranking._sameness import anchor, name_likeness, same_mark, score, traits
from store.run.ranking._vetoes import another_record, outside_limits, was_there
from store.run.ranking._words import tokens, words

_FOR_A_SIGN = 15  # points, on top of the likeness of traits
_IN_ITS_PLACE = 70  # points, where only the name may differ
_WEIGHED = 200  # of the most alike, whose words are weighed too


class Grade(IntEnum):
    NONE = 0
    POSSIBLE = 1  # only its request could show it
    LIKELY = 2
    CONVINCING = 3


class Ranked(NamedTuple):
    """`sign` is what a person would know it by, whatever its name.

    `ruled_out` says why it is no *repair*, and `forbidden` why it is not tried at all.
    """

    element: Element
    score: float
    ruled_out: str | None = None
    sign: str | None = None
    grade: Grade = Grade.NONE
    forbidden: str | None = None
    is_a_neighbour: bool = False


def rank(request: RepairRequest) -> list[Ranked]:
    """Every element, the likeliest first."""
    old = old_control(request)
    ranking = sorted((_ranked(request, old, e) for e in request.observation.elements), key=_order)
    ranking[:_WEIGHED] = (_graded(request, old, each) for each in ranking[:_WEIGHED])
    return ranking


def likeliest(request: RepairRequest) -> list[Element]:
    """For a person: what has the old name, or means the same, comes before what looks alike."""
    old = old_control(request)
    ranking = sorted(rank(request), key=lambda e: (not is_a_namesake(old, e.element), -e.grade))
    return [each.element for each in ranking]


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
    names = [old.name, element.name if tokens(element.name) else _read_on(element)]
    if ANY_NUMBER in (request.target.name or request.target.text or ""):
        names = [without_numbers(name).replace(ANY_NUMBER, "") for name in names]
    meaning = compare(names[0], names[1], element.role, " ".join(around))
    is_guarded = _led_to_no_write(request) or request_can_judge(request)
    if meaning.level == Level.CONTRARY and is_guarded and _both_only_decline(old, element):
        return Meaning(Level.DIFFERENT, "it declines in another word")
    if meaning.level > Level.CONTRARY or not request_can_judge(request):
        return meaning
    if only_agrees(old.name) and not declines(element):
        return Meaning(Level.DIFFERENT, f'"{old.name}" only agreed, and did not say to what')
    if old.name in (element.text, element.title):
        return Meaning(Level.DIFFERENT, "it still shows the old name")
    return meaning


def request_can_judge(request: RepairRequest) -> bool:
    """Whether a wrong choice would send another request, and so be stopped."""
    effects = request.effects or ()
    loads_a_page = bool(old_control(request).href) and any(e.kind == "page" for e in effects)
    can_differ = not any(each.toggles or each.opaque for each in effects)
    return can_differ and (loads_a_page or any(each.is_required for each in effects))


def words_must_decide(request: RepairRequest, element: Element) -> bool:
    """Whether this control could send the old requests, and still be another."""
    old, effects = old_control(request), request.effects
    if effects is None or any(each.toggles or each.opaque for each in effects):
        return True
    if request.step.action in ("fill", "type", "select") and not effects:
        return True  # the field's value is not sent
    change = change_of(old.name, element.name)
    swaps_object = all(w.kind == "unknown" for w in change.lost + change.gained) and change.lost
    may_be_another_record = swaps_object and change.gained and actions(change.old)
    return bool(may_be_another_record) and any(each.has_a_varying_id for each in effects)


def in_its_place(old: Element, element: Element) -> bool:
    rest = {trait: value for trait, value in traits(old, element).items() if trait != "name"}
    return bool(old.path) and score(rest) >= _IN_ITS_PLACE


def has_its_job(request: RepairRequest, element: Element) -> bool:
    """Whether it ends the form or the dialog that the old control ended."""
    old = old_control(request)
    was_a_submit = old.type == "submit" and bool(old.form)
    ends_the_form = element.submits and (was_a_submit or old.role == "button")
    was_an_answer = only_agrees(old.name) or (is_in_a_dialog(old) and old.role == "button")
    is_its_answer = element.is_main and (only_agrees(old.name) or is_in_a_dialog(element))
    sends_a_write = any(each.is_required for each in request.effects or ())
    has_the_job = ends_the_form or (was_an_answer and is_its_answer)
    return sends_a_write and has_the_job and not declines(element)


def namesakes_of(request: RepairRequest) -> list[Element]:
    """The controls that have the old name under another role, the most alike first."""
    old = old_control(request)
    found = (e.element for e in rank(request) if e.element.in_container)
    return [each for each in found if is_a_namesake(old, each)] if request.target.role else []


def is_a_namesake(old: Element, element: Element) -> bool:
    other_role = element.role != old.role and element.role in CONTROLS
    return bool(other_role and old.name) and element.name.casefold() == old.name.casefold()


def _ranked(request: RepairRequest, old: Element, element: Element) -> Ranked:
    remembered = request.fingerprint
    is_a_neighbour = _is_a_neighbour(request, old, element)
    ruled_out = outside_limits(request, element)
    if (remembered or request.target.role) and element.role != old.role:
        ruled_out = f"it is a {element.role}, and a role may not change"
    elif is_a_neighbour and not ruled_out:
        ruled_out = "it was already there beside the old control"
    sign = None if is_a_neighbour else _sign(request, old, element)
    is_a_seen_sign = sign and not (anchor(old, element) or same_mark(old, element))  # no trait
    points = min(score(traits(old, element)) + _FOR_A_SIGN * bool(is_a_seen_sign), 100)
    return Ranked(element, points, ruled_out, sign, is_a_neighbour=is_a_neighbour)


def _is_a_neighbour(request: RepairRequest, old: Element, element: Element) -> bool:
    remembered = request.fingerprint
    if not remembered or element.role != old.role or not was_there(remembered, element):
        return False
    has_the_old_name = element.name.casefold() == old.name.casefold()
    if has_the_old_name and request.target.within and element.in_container:
        return False  # whatever had that spelling stood elsewhere
    # A dialog's button may repeat the name of the one that opened it, which is the neighbour.
    older = (each for each in request.observation.elements if not each.is_new)
    return not (element.is_new and any(str(each) == str(element) for each in older))


def _order(each: Ranked) -> float:
    return -each.score


def _sign(request: RepairRequest, old: Element, element: Element) -> str | None:
    if same := anchor(old, element):
        return same
    if same_mark(old, element) and not MADE_UP_ID.search(element.test_id or element.id):
        return "it has the same id"
    if element.located and not by_position(request.target.or_selector or ""):
        return "the test's own locator finds it"
    was = {text.casefold() for text in (old.name, old.text, old.title, old.label) if tokens(text)}
    for what in ("text", "title", "label"):
        if getattr(element, what).casefold() in was:
            return f"its {what} says what the old one said"
    return (
        "its name is what the old one showed"
        if element.name != old.name and element.name.casefold() in was - {old.name.casefold()}
        else None
    )


def _graded(request: RepairRequest, old: Element, each: Ranked) -> Ranked:
    element, meaning = each.element, meaning_of(request, each.element)
    if forbidden := _why_forbidden(request, old, element, meaning):
        return each._replace(forbidden=forbidden)
    answers_as_before = _answers_as_before(request, old, element)
    is_the_same_blank = not (old.name or element.name) and element.role == old.role and element.row
    is_known = meaning.level >= Level.NEAR or each.sign or answers_as_before or is_the_same_blank
    is_alike = meaning.level >= Level.RELATED or name_likeness(old.name, element.name) > 0.35
    is_alike = is_alike and bool(old.name)
    if meaning.level == Level.CONTRARY or each.is_a_neighbour:
        grade = Grade.POSSIBLE if is_alike or not each.is_a_neighbour else Grade.NONE
    elif is_known:
        grade = Grade.CONVINCING
    elif is_alike or has_its_job(request, element) or in_its_place(old, element):
        grade = Grade.LIKELY
    else:
        grade = Grade.POSSIBLE
    if grade < Grade.CONVINCING and words_must_decide(request, element):
        return each._replace(forbidden=f"{meaning.reason}, and no request could prove it")
    if grade == Grade.POSSIBLE and not request_can_judge(request):
        grade = Grade.NONE
    return each._replace(grade=grade)


def _answers_as_before(request: RepairRequest, old: Element, element: Element) -> bool:
    """A bare "Yes" meant what its question asked, and one way to decline is like another."""
    is_a_new_button = element.is_new and element.role == old.role == "button"
    if not only_agrees(old.name):
        return is_a_new_button and _both_only_decline(old, element) and _led_to_no_write(request)
    said = actions(words(element.name))
    is_one_verb = len(tokens(element.name)) == 1 and bool(said) and not declines(element)
    says_what_was_asked = is_a_new_button and is_one_verb and said == actions(words(old.heading))
    return has_its_job(request, element) or (says_what_was_asked and request_can_judge(request))


def _both_only_decline(old: Element, element: Element) -> bool:
    """Such as "No" and "Cancel"."""
    return all(declines(each) and len(tokens(each.name)) == 1 for each in (old, element))


def _led_to_no_write(request: RepairRequest) -> bool:
    return request.effects is not None and all(each.kind != "write" for each in request.effects)


def _why_forbidden(
    request: RepairRequest, old: Element, element: Element, meaning: Meaning
) -> str | None:
    remembered = request.fingerprint
    if element.sensitive != (old.sensitive if remembered else ""):
        return f"it is a {element.sensitive or 'plain'} field, and the old one was not"
    if meaning.level == Level.CONTRARY and not only_widens(old.name, element.name, element.role):
        return meaning.reason
    names_its_row = request.target.within or element.row
    if remembered and not names_its_row:
        return next(another_record(remembered, element), None)
    return None


def _read_on(element: Element) -> str:
    """For a control whose name has no word."""
    return element.title or element.label or element.name
