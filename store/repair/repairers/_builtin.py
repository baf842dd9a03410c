"""The built-in repairer. It needs no network, and declines when in doubt.

It looks only at the control that is most like the old one, and proposes it with its grade. It
declines if that control is not a candidate, or if another could just as well be the old one.
"""

from collections.abc import Iterator, Sequence

from store.program import PRODUCT_VERSION, Candidate, Decline, Element, RepairProposal
from store.repair.matching import (
    CONTROLS,
    SAME_REGION,
    anchor,
    is_a_namesake,
    meaning_of,
    nearness,
    old_control,
    rank,
    same_mark,
    traits,
    was_there,
    words,
)
from store.run import Match, RepairRequest, proposal_for

MIN_LEAD = 10  # points, over a second control that is as plausible
_SHOWN = 5
_MAX_RIVALS = 50


def built_in(request: RepairRequest) -> RepairProposal | Decline:
    """Propose the element that is the old control under a new name, or say why none is."""
    old, ranking = old_control(request), rank(request)
    usable = sorted(
        (each for each in ranking if _may_be_a_repair(request, each.element)),
        key=lambda each: (not (each.evidence and anchor(old, each.element)), -each.score),
    )

    shown = dict.fromkeys([*usable[:1], *ranking[:_SHOWN]])
    candidates = tuple(map(_as_a_candidate, shown))
    grounds = Decline(proposer="built-in", proposer_version=PRODUCT_VERSION, candidates=candidates)
    if not usable:
        reason = f"no {old.role} on the page is new, and within the target's limits"
        return grounds.copy_with(reasons=(reason,))

    best = usable[0]
    if objections := list(_objections(request, best, usable[1:_MAX_RIVALS], ranking)):
        first = f"the likeliest is {best.element}, but {objections[0]}"
        namesakes = [each for each in ranking if is_a_namesake(old, each.element)][:_SHOWN]
        candidates = tuple(map(_as_a_candidate, dict.fromkeys([*namesakes, *shown])))
        return grounds.copy_with(reasons=(first, *objections[1:]), candidates=candidates)

    is_unsure = best.grade == "unsure"
    reasons = [
        f"{best.reason}, so only its request can prove it" if is_unsure else best.reason,
        best.evidence,
    ]
    alike = [trait for trait, likeness in traits(old, best.element).items() if likeness >= 0.9]
    if request.fingerprint and alike:
        reasons.append(f"unchanged: {', '.join(alike)}")
    grounds = grounds.copy_with(reasons=tuple(dict.fromkeys(reasons)), candidates=candidates[1:])
    return proposal_for(request, best.element.ref, grounds).copy_with(unsure=is_unsure)


def _may_be_a_repair(request: RepairRequest, element: Element) -> bool:
    """Rule 2: whether the element is new, and keeps the target's role and limits."""
    target = request.target
    if (request.fingerprint or target.role) and element.role != old_control(request).role:
        return False
    is_within_limits = element.in_container and (element.in_viewport or not target.in_viewport)
    return is_within_limits and not was_there(request, element)


def _objections(
    request: RepairRequest, best: Match, rivals: Sequence[Match], ranking: Sequence[Match]
) -> Iterator[str]:
    old = old_control(request)
    if not best.is_a_candidate:
        yield best.reason
    if best.grade == "unsure" and not request.can_be_proved:
        yield f"{best.reason}, and no request could prove it"
    if best.grade == "unsure" and request.observation.target_hidden:
        yield "the old control is still in the page, and only hidden"
    if best.element.disabled:
        yield "it is disabled"
    if request.observation.cut_short:
        yield "the page has more elements than could be observed"
    if rival := next(filter(None, (_rivalry(request, best, each) for each in rivals)), None):
        yield rival

    is_vouched_for = anchor(old, best.element) or same_mark(old, best.element)
    if not (is_vouched_for or meaning_of(request, best.element).is_a_synonym):
        least = 0 if best.grade == "unsure" else best.score - MIN_LEAD
        for each in (e for e in ranking if is_a_namesake(old, e.element) and e.score > least):
            yield f"the old control seems to be the {each.element} now, and a role may not change"


def _rivalry(request: RepairRequest, best: Match, rival: Match) -> str | None:
    """Why this other control could as well be the old one."""
    old, chosen, other = old_control(request), best.element, rival.element
    if chosen.href and anchor(chosen, other):
        return None  # two links to one address are one choice
    if other.name == chosen.name:
        is_clear = _told_apart(old, chosen, other)
        return None if is_clear else f"only its position sets it apart from another {other}"

    is_as_good = rival.grade == "convincing" or (
        best.grade == "unsure" and not request.can_be_proved
    )
    if anchor(old, chosen) and not anchor(old, other):
        return None
    if is_as_good and best.score - rival.score < MIN_LEAD:
        return f"{other} is as likely"

    if same_mark(old, chosen) or meaning_of(request, chosen).is_a_synonym:
        return None
    senses = {word.sense for word in words(old.name) if word.kind != "filler"}
    has_the_old_words = bool(senses) and senses <= {word.sense for word in words(other.name)}
    if rival.grade == "convincing" or (has_the_old_words and not request.can_be_proved):
        return f"the old control may have been split between it and {other}"
    return None


def _told_apart(old: Element, best: Element, duplicate: Element) -> bool:
    """Whether `best` shares more with the old control than its duplicate does, position aside.

    For links and plain text, a tie is enough if only `best` is near the old place. For example, the
    same link may be in a page's header and in its footer.
    """

    def shared(element: Element) -> set[str]:
        keys = ("id", "test_id", "field", "form", "heading", "record", "nearby", "containers")
        found = {
            key for key in keys if getattr(old, key) and getattr(old, key) == getattr(element, key)
        }
        return found | ({"anchor"} if anchor(old, element) else set())

    far_off = nearness(old, duplicate) < SAME_REGION <= nearness(old, best)
    if far_off and old.role not in CONTROLS - {"link"}:
        return shared(best) >= shared(duplicate)
    return shared(best) > shared(duplicate)


def _as_a_candidate(match: Match) -> Candidate:
    return Candidate(label=str(match.element), score=round(match.score), reasons=(match.reason,))
