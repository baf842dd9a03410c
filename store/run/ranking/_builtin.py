"""The built-in repairer: offline, and quick to stop.

It looks at the best of the ranking only. That one is proposed if nothing vetoes it, no other is
close behind, and it is still known for the old control. Where the page cannot say so, it is an
unsure guess, which only the gate can prove.
"""

from collections.abc import Iterator

from store.program import (
    PRODUCT_VERSION,
    Candidate,
    Decline,
    Element,
    RepairProposal,
)
from store.run._protocols import RepairRequest, proposal_for
from store.run.ranking._change import FIELDS
from store.run.ranking._meaning import Level, Meaning
from store.run.ranking._ranking import (
    Ranked,
    has_its_job,
    in_its_place,
    is_a_namesake,
    meaning_of,
    old_control,
    rank,
    request_can_judge,
    words_must_decide,
)
from store.run.ranking._roles import CONTROLS
from store.run.ranking._sameness import (
    SAME_REGION,
    anchor,
    name_likeness,
    nearness,
    same_mark,
    score,
    traits,
)
from store.run.ranking._vetoes import another_choice, another_control
from store.run.ranking._words import words

MIN_SCORE = 45
# A fingerprint of a crowded page cannot show that an element is new, so the score must be higher.
MIN_SCORE_IF_CROWDED = 65
MIN_LEAD = 10
SHOWN = 5


def built_in(request: RepairRequest) -> RepairProposal | Decline:
    """Propose the element that is the old control under a new name, or say why none is."""
    ranking = rank(request)
    old = old_control(request)
    open_ = [each for each in ranking if not each.ruled_out]
    if not (request.fingerprint and request.fingerprint.more_peers):
        # What the site itself goes by comes first.
        open_.sort(key=lambda each: (not anchor(old, each.element), not each.sign))
    objections = [f"no {old.role} on the page is new, and within the target's limits"]
    if open_:
        objections = list(_objections(request, open_))
        objections[:1] = [
            f"the likeliest is {open_[0].element}, but {why}" for why in objections[:1]
        ]
    namesakes = [each for each in ranking if objections and is_a_namesake(old, each.element)]
    shown = dict.fromkeys([*namesakes[:SHOWN], *open_[:1], *ranking[:SHOWN]])
    candidates = tuple(_candidate(request, each) for each in shown)
    grounds = Decline(proposer="built-in", proposer_version=PRODUCT_VERSION, candidates=candidates)
    if objections:
        return grounds.copy_with(reasons=tuple(objections))
    best = open_[0].element
    alike = [trait for trait, likeness in traits(old, best).items() if likeness >= 0.9]
    doubt = _doubt(request, open_[0])
    unsure = doubt and f"{doubt}; so its request decides"
    reasons = [unsure or meaning_of(request, best).reason, open_[0].sign]
    if request.fingerprint:
        reasons.append(f"unchanged: {', '.join(alike)}" if alike else None)
    grounds = grounds.copy_with(reasons=tuple(filter(None, reasons)), candidates=candidates[1:])
    return proposal_for(request, best.ref, grounds).copy_with(unsure=bool(doubt))


def _objections(request: RepairRequest, ranking: list[Ranked]) -> Iterator[str]:
    ranked, rivals = ranking[0], ranking[1:]
    best, remembered = ranked.element, request.fingerprint
    meaning, doubt = meaning_of(request, best), _doubt(request, ranked)
    if doubt and not _may_be_proved(request, ranked):
        yield doubt
    if best.disabled:
        yield "it is disabled"
    if request.observation.cut_short:
        yield "the page has more elements than could be observed"
    if remembered:
        if remembered.element.sensitive != best.sensitive:
            yield f"it is a {best.sensitive or 'plain'} field, and the old one was not"
        yield from another_choice(request, remembered, best)
    if rival := _rival(request, ranked, meaning, rivals):
        yield rival
    namesake = meaning.level < Level.SAME and _in_another_role(
        request, 0 if doubt else ranked.score
    )
    if namesake and not ranked.sign:
        yield f"the old control seems to have become the {namesake}, and a role may not change"


def _doubt(request: RepairRequest, ranked: Ranked) -> str | None:
    """Why the page and the names alone are not convincing."""
    old, remembered, best = old_control(request), request.fingerprint, ranked.element
    meaning = meaning_of(request, best)
    if ranked.sign and meaning.level > Level.CONTRARY and request_can_judge(request):
        return None
    settled = anchor(old, best) and (best.href or best.role in FIELDS)
    nameless = not (old.name and best.name) and same_mark(old, best)
    enough = Level.NEAR if request.effects is None else Level.RELATED
    if meaning.level < (Level.UNKNOWN if settled or nameless else enough):
        return meaning.reason
    if remembered and ranked.score < (MIN_SCORE_IF_CROWDED if remembered.more_peers else MIN_SCORE):
        return f"too little of it is as it was (score {ranked.score:.0f})"
    if not remembered and meaning.level < Level.SAME and not same_mark(old, best):
        return "no passing run has shown what stood around the old one, so only a synonym will do"
    return next(another_control(request, remembered, best), None) if remembered else None


def _may_be_proved(request: RepairRequest, ranked: Ranked) -> bool:
    """Whether it is safe to leave the decision to the gate."""
    old, remembered, element = old_control(request), request.fingerprint, ranked.element
    if request.observation.target_hidden or words_must_decide(request, element):
        return False
    if meaning_of(request, element).level == Level.CONTRARY:
        return False
    if request_can_judge(request):
        says_the_same = meaning_of(request, element).level >= Level.NEAR
        return says_the_same or in_its_place(old, element) or has_its_job(request, element)
    stands_elsewhere = remembered and any(another_control(request, remembered, element))
    return not stands_elsewhere and bool(ranked.sign or in_its_place(old, element))


def _rival(
    request: RepairRequest, best: Ranked, meaning: Meaning, rivals: list[Ranked]
) -> str | None:
    old, chosen = old_control(request), best.element
    vouched = best.sign or same_mark(old, chosen)
    senses = {word.sense for word in words(old.name) if word.kind != "filler"}
    for rival in rivals[:50]:
        element, points = rival.element, rival.score
        if best.sign and not rival.sign and request_can_judge(request):
            continue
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
    if far_off and old.role not in CONTROLS - {"link"}:
        return shared(best) >= shared(twin)
    return shared(best) > shared(twin)


def _in_another_role(request: RepairRequest, points: float) -> Element | None:
    old = old_control(request)
    for element in request.observation.elements:
        if is_a_namesake(old, element) and score(traits(old, element)) > points - MIN_LEAD:
            return element
    return None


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
    if alike or ranking[0].sign or in_its_place(old, best):
        return best, next(_objections(request, ranking), "")
    return None


def _candidate(request: RepairRequest, each: Ranked) -> Candidate:
    reason = each.ruled_out or meaning_of(request, each.element).reason
    return Candidate(label=str(each.element), score=round(each.score), reasons=(reason,))
