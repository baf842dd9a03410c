"""The built-in repairer: offline, and quick to stop.

It ranks the elements by sameness and looks at the best one only. That one is proposed if nothing
vetoes it, no other is close behind, and its name still means the same. Where words cannot say so,
it is an unsure guess, which only the gate can prove.
"""

from collections.abc import Iterator
from typing import NamedTuple

from store.program import (
    ANY_NUMBER,
    PRODUCT_VERSION,
    Candidate,
    Decline,
    Element,
    RepairProposal,
    Volatile,
    strings,
    with_any_number,
    without_numbers,
)
from store.run._protocols import RepairRequest, proposal_for
from store.run.ranking._change import FIELDS, actions, change_of
from store.run.ranking._meaning import Level, Meaning, compare
from store.run.ranking._sameness import (
    SAME_REGION,
    anchor,
    name_likeness,
    nearness,
    same_mark,
    score,
    traits,
)
from store.run.ranking._vetoes import another_control, outside_limits, was_there
from store.run.ranking._words import words

MIN_SCORE = 45
# A fingerprint of a crowded page cannot show that an element is new, so the score must be higher.
MIN_SCORE_IF_CROWDED = 65
MIN_SCORE_IF_UNSURE = 70  # only its name may differ
MIN_LEAD = 10
SHOWN = 5
_UNTOLD_RECORDS = {Volatile(volatile="generated"), Volatile(volatile="number")}
_CONTROLS = FIELDS | {"button", "link", "tab", "checkbox", "radio", "switch", "option", "treeitem"}
_CONTROLS |= {"menuitem", "menuitemcheckbox", "menuitemradio"}


class Ranked(NamedTuple):
    element: Element
    score: float
    ruled_out: str | None


def built_in(request: RepairRequest) -> RepairProposal | Decline:
    """Propose the element that is the old control under a new name, or say why none is."""
    ranking = rank(request)
    old = old_control(request)
    open_ = [each for each in ranking if not each.ruled_out]
    if not (request.fingerprint and request.fingerprint.more_peers):
        # What the site itself goes by comes first.
        open_.sort(key=lambda each: not anchor(old, each.element))
    objections = [f"no {old.role} on the page is new, and within the target's limits"]
    if open_:
        objections = list(_objections(request, open_))
        objections[:1] = [
            f"the likeliest is {open_[0].element}, but {why}" for why in objections[:1]
        ]
    namesakes = [each for each in ranking if objections and _is_a_namesake(old, each.element)]
    shown = dict.fromkeys([*namesakes[:SHOWN], *open_[:1], *ranking[:SHOWN]])
    candidates = tuple(_candidate(request, each) for each in shown)
    grounds = Decline(proposer="built-in", proposer_version=PRODUCT_VERSION, candidates=candidates)
    if objections:
        return grounds.copy_with(reasons=tuple(objections))
    best = open_[0].element
    alike = [trait for trait, likeness in traits(old, best).items() if likeness >= 0.9]
    doubt = _doubt(request, open_[0])
    unsure = doubt and f"{doubt}; it stands where the old one stood, so its request decides"
    reasons = [unsure or meaning_of(request, best).reason, anchor(old, best)]
    if request.fingerprint:
        reasons.append(f"unchanged: {', '.join(alike)}" if alike else None)
    grounds = grounds.copy_with(reasons=tuple(filter(None, reasons)), candidates=candidates[1:])
    return proposal_for(request, best.ref, grounds).copy_with(unsure=bool(doubt))


def rank(request: RepairRequest) -> list[Ranked]:
    """Every element, the most alike first, with the reason if it is out of the question."""
    old, remembered = old_control(request), request.fingerprint
    ranking = []
    for element in request.observation.elements:
        ruled_out = outside_limits(request, element)
        if (remembered or request.target.role) and element.role != old.role:
            ruled_out = f"it is a {element.role}, and a role may not change"
        elif remembered and not ruled_out and was_there(remembered, element):
            ruled_out = "it was already there beside the old control"
        ranking.append(Ranked(element, score(traits(old, element)), ruled_out))
    return sorted(ranking, key=lambda each: -each.score)


def _objections(request: RepairRequest, ranking: list[Ranked]) -> Iterator[str]:
    (best, points, _), rivals = ranking[0], ranking[1:]
    remembered, meaning = request.fingerprint, meaning_of(request, best)
    if (doubt := _doubt(request, ranking[0])) and not _may_be_proved(request, best):
        yield doubt
    if best.disabled:
        yield "it is disabled"
    if request.observation.cut_short:
        yield "the page has more elements than could be observed"
    if remembered:
        yield from another_control(request, remembered, best)
    if rival := _rival(request, ranking[0], meaning, rivals):
        yield rival
    namesake = meaning.level < Level.SAME and _in_another_role(request, 0 if doubt else points)
    if namesake:
        yield f"the old control seems to have become the {namesake}, and a role may not change"


def _doubt(request: RepairRequest, ranked: Ranked) -> str | None:
    """Why the page and the names alone are not convincing."""
    old, remembered, (best, points, _) = old_control(request), request.fingerprint, ranked
    meaning = meaning_of(request, best)
    settled = anchor(old, best) and (best.href or best.role in FIELDS)
    nameless = not (old.name and best.name) and same_mark(old, best)
    enough = Level.NEAR if request.effects is None else Level.RELATED
    if meaning.level < (Level.UNKNOWN if settled or nameless else enough):
        return meaning.reason
    if remembered and points < (MIN_SCORE_IF_CROWDED if remembered.more_peers else MIN_SCORE):
        return f"too little of it is as it was (score {points:.0f})"
    if not remembered and meaning.level < Level.SAME and not same_mark(old, best):
        return "no passing run has shown what stood around the old one, so only a synonym will do"
    return None


def _may_be_proved(request: RepairRequest, element: Element) -> bool:
    """Whether it is safe to leave the decision to the gate."""
    if request.observation.target_hidden or not requests_can_tell(request, element):
        return False
    is_contrary = meaning_of(request, element).level == Level.CONTRARY
    return not is_contrary and in_its_place(old_control(request), element)


def requests_can_tell(request: RepairRequest, element: Element) -> bool:
    """Whether the old control's requests would differ from those of a wrong choice."""
    old, effects = old_control(request), request.effects
    if effects is None:
        return False
    if any(each.toggles or each.opaque for each in effects):
        return False
    marks = {mark for each in effects for mark in each.marks}
    change = change_of(old.name, element.name)
    swaps_object = all(w.kind == "unknown" for w in change.lost + change.gained) and change.lost
    may_be_another_record = swaps_object and change.gained and actions(change.old)
    return not (may_be_another_record and marks & _UNTOLD_RECORDS)


def in_its_place(old: Element, element: Element) -> bool:
    rest = {trait: value for trait, value in traits(old, element).items() if trait != "name"}
    return bool(
        anchor(old, element) or same_mark(old, element) or score(rest) >= MIN_SCORE_IF_UNSURE
    )


def _rival(
    request: RepairRequest, best: Ranked, meaning: Meaning, rivals: list[Ranked]
) -> str | None:
    old, chosen = old_control(request), best.element
    vouched = anchor(old, chosen) or same_mark(old, chosen)
    senses = {word.sense for word in words(old.name) if word.kind != "filler"}
    for element, points, _ in rivals[:50]:
        level = meaning_of(request, element).level
        if chosen.href and anchor(chosen, element):
            continue  # two links to one address are one choice
        if level == Level.UNKNOWN and not anchor(old, element):
            level = Level.DIFFERENT
        behind = request.effects is not None and points < best.score
        if behind and level <= Level.DIFFERENT and element.name != chosen.name:
            continue  # words do not favour it, and the gate catches a wrong choice
        if element.name == chosen.name:
            if not _told_apart(old, chosen, element):
                return f"only its position sets it apart from another {element}"
        elif level >= meaning.level and best.score - points < MIN_LEAD:
            return f"{element} is as likely"
        elif vouched or meaning.level == Level.SAME:
            continue
        elif level >= Level.RELATED or senses <= {word.sense for word in words(element.name)}:
            return f"the old control may have been split between it and {element}"
    return None


def _told_apart(old: Element, best: Element, twin: Element) -> bool:
    """Whether one twin, and only that one, has something of the old control besides its place.

    Two that are not commands or fields may also be told apart as a page's head is from its foot.
    """

    def shared(element: Element) -> set[str]:
        keys = ("id", "test_id", "field", "form", "heading", "record", "nearby", "containers")
        found = {
            key for key in keys if getattr(old, key) and getattr(old, key) == getattr(element, key)
        }
        return found | ({"anchor"} if anchor(old, element) else set())

    far_off = nearness(old, twin) < SAME_REGION <= nearness(old, best)
    if far_off and old.role not in _CONTROLS - {"link"}:
        return shared(best) >= shared(twin)
    return shared(best) > shared(twin)


def _in_another_role(request: RepairRequest, points: float) -> Element | None:
    old = old_control(request)
    for element in request.observation.elements:
        if _is_a_namesake(old, element) and score(traits(old, element)) > points - MIN_LEAD:
            return element
    return None


def _is_a_namesake(old: Element, element: Element) -> bool:
    other_role = element.role != old.role and element.role in _CONTROLS
    return bool(other_role and old.name) and element.name.casefold() == old.name.casefold()


def namesakes_of(request: RepairRequest) -> list[Element]:
    """The controls that have the old name under another role, the most alike first."""
    old = old_control(request)
    found = (e.element for e in rank(request) if e.element.in_container)
    return [each for each in found if _is_a_namesake(old, each)] if request.target.role else []


def likely_control(request: RepairRequest) -> tuple[Element, str] | None:
    """The control that seems to be the old one under a new name, and the doubt about it."""
    old, ranking = old_control(request), [each for each in rank(request) if not each.ruled_out]
    if not ranking:
        return None
    best = ranking[0].element
    alike = (
        name_likeness(old.name, best.name) > 0.35
        or meaning_of(request, best).level >= Level.RELATED
    )
    if alike or (request.fingerprint and in_its_place(old, best)):
        return best, next(_objections(request, ranking), "")
    return None


def old_control(request: RepairRequest) -> Element:
    """The old control as its fingerprint has it, under the name that the target asks for now."""
    target, remembered = request.target, request.fingerprint
    name = target.name or target.text or ""
    if not remembered:
        return Element(role=target.role or "generic", name=name, test_id=target.test_id or "")
    if name and not with_any_number(name).fullmatch(remembered.element.name):
        return remembered.element.copy_with(name=name)  # a parameter has another value
    return remembered.element


def meaning_of(request: RepairRequest, element: Element) -> Meaning:
    old, remembered = old_control(request), request.fingerprint
    around = [old.heading, old.record, old.id, old.test_id, old.href]
    around += [text for _, text in strings((old.containers, request.expect))]
    around += [remembered.page.heading, remembered.page.title, old.nearby] if remembered else []
    names = [old.name, element.name]
    if ANY_NUMBER in (request.target.name or request.target.text or ""):
        names = [without_numbers(name).replace(ANY_NUMBER, "") for name in names]
    return compare(names[0], names[1], element.role, " ".join(around))


def _candidate(request: RepairRequest, each: Ranked) -> Candidate:
    reason = each.ruled_out or meaning_of(request, each.element).reason
    return Candidate(label=str(each.element), score=round(each.score), reasons=(reason,))
