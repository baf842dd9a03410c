"""The ways to a control for a step that has not acted."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal

from store.program import (
    Click,
    Element,
    Enter,
    Goto,
    RepairProposal,
    Target,
    in_scope,
    is_in_a_dialog,
    origin_template,
    parameters_in,
    target_of,
)
from store.run._asking import ask
from store.run._guessing import Intent
from store.run._protocols import NotDispatched, Opener, RepairRequest
from store.run._stops import Stop
from store.run.ranking import (
    COMMANDS,
    SWITCHES,
    Adviser,
    Grade,
    Ranked,
    dismissers,
    is_its_title,
    old_control,
    rank,
    request_can_judge,
    suits,
    weighed_openers,
)
from store.run.search._detours import going_instead, going_to, preparations
from store.run.search._targets import Targets, names_a_row
from store.run.search._way import (
    A_LONG_SHOT,
    BY_GRADE,
    CERTAIN,
    DECLARED,
    MAX_DEPTH,
    MAX_OF_A_GRADE,
    PLAIN,
    UNDECLARED,
    Way,
    inserted_for,
)

_CLEAR_LEAD = 20  # points
_MAX_OPENERS = 15


class ForATarget:
    def __init__(self, stop: Stop, id: int, request: RepairRequest) -> None:
        self._stop = stop
        self._run = stop.run
        self._plan = plan = stop.plan
        self._id = id
        self._step = plan.step(id)
        self._request = request
        self._targets = Targets(stop.run, plan.origin(id))
        before = plan.ids[: plan.index(id)][-1:]
        opener = plan.insertion(before[0]) if before else None
        # After an opener, only what it has shown is of interest.
        self._opener = opener if opener and opener.kind == "open" and opener.origin == id else None

    def ways(self) -> Iterator[Way]:
        stop, error = self._stop, self._stop.error
        is_out_of_reach = isinstance(error, NotDispatched) and error.may_pass
        around = self._run.page.surroundings(self._run.filled(stop.target))
        may_insert = inserted_for(self._plan, self._id) < MAX_DEPTH
        guess = self._plan.control_guess(self._id)
        is_a_long_shot = guess is not None and guess.is_a_long_shot
        if around.is_covered and may_insert and not (self._opener or is_a_long_shot):
            yield from self._dismissals(around.in_cover, is_certain=is_out_of_reach)
        if is_out_of_reach:
            yield from self._enabling()
            return
        if guess:
            return  # the control that was chosen has gone
        yield from self._uses()
        if len(stop.matches) > 1:
            return
        if may_insert:
            yield from self._openings(around.openers)
        if not self._opener:
            yield from going_to(stop, self._id, follows=False)
            yield from going_instead(stop, self._id)
            yield from self._dropping()

    def _uses(self) -> Iterator[Way]:
        request, old = self._request, old_control(self._request)
        ranking = rank(request)
        usable = [each for each in ranking if self._may_be_used(each, old)]
        advised = self._advised()
        # Only one control is the old one, so beside a far better match no other is convincing.
        best = max((e.score for e in ranking if e.grade == Grade.CONVINCING), default=0)
        for grade, cost in BY_GRADE.items():
            alike = [each for each in usable if each.grade == grade]
            alike.sort(key=lambda each: (each.element.ref != advised, not each.element.is_new))
            for each in alike[:MAX_OF_A_GRADE]:
                is_another_role = each.element.role != old.role
                more = (100 - each.score) / 100 + 0.2 * is_another_role
                is_outdone = grade == Grade.CONVINCING and each.score < best - _CLEAR_LEAD
                graded = each._replace(grade=Grade.POSSIBLE) if is_outdone else each
                yield from self._using(graded, cost + more - 1.5 * (each.element.ref == advised))

    def _may_be_used(self, each: Ranked, old: Element) -> bool:
        element, matches = each.element, self._stop.matches
        if each.forbidden or not suits(self._step.action, old, element):
            return False
        leads_elsewhere = element.href and not in_scope(element.href, self._run.story.header.scope)
        is_another_sort = element.role != old.role and element.role not in COMMANDS
        if each.grade == Grade.POSSIBLE and (
            leads_elsewhere or (is_another_sort and old.role in COMMANDS)
        ):
            return False
        if self._was_the_repairers(each):
            return False
        if len(matches) > 1:  # only the request can say which of them it is
            return element.ref in matches and request_can_judge(self._request)
        if element.ref in matches and self._id in self._run.seen:
            return False  # it has had its turn
        if self._opener:
            return element.is_new
        if any(e.in_container for e in self._request.observation.elements):
            return element.in_container or bool(element.row)
        return bool(element.row) or not names_a_row(self._request.target)

    def _was_the_repairers(self, ranked: Ranked) -> bool:
        """Then it has been tried with all that could follow, unless the search is surer of it."""
        now, element = self._run.story.now, ranked.element
        acted = (now.guesses[each] for each in now.acted_on)
        repairs = (each for each in acted if each.kind == "repair" and each.step == self._id)
        is_sure = ranked.grade == Grade.CONVINCING
        tried = (each.attempt.element for each in repairs if each.convinced or not is_sure)
        is_on_the_same_page = not inserted_for(self._plan, self._id)
        return is_on_the_same_page and any(
            each and (str(each), each.path) == (str(element), element.path) for each in tried
        )

    def _advised(self) -> str | None:
        repairer = self._run.options.repairer
        if not isinstance(repairer, Adviser):
            return None
        answer = ask(repairer, dataclasses.replace(self._request, for_an_edit=True))
        return answer.ref if isinstance(answer, RepairProposal) else None

    def _using(self, each: Ranked, cost: float) -> Iterator[Way]:
        element, step = each.element, self._step
        is_drawn = step.action == "select" and element.tag != "select"
        target = self._targets.of(element, "click" if is_drawn else step.action)
        if not target or not self._keeps_parameters(target):
            return
        target = target.copy_with(in_viewport=self._request.target.in_viewport)
        use = Intent(
            kind="use",
            at=self._id,
            step=step.with_target(target),
            element=element,
            convinced=each.grade == Grade.CONVINCING and len(self._stop.matches) < 2,
            is_a_long_shot=each.is_a_neighbour or each.grade == Grade.POSSIBLE,
            is_a_neighbour=each.is_a_neighbour,
        )
        if is_drawn and isinstance(step, Enter):
            yield from _choices(step, use, target, cost)
            return
        shown = self._request.observation.elements
        for more, before in preparations(self._run, self._targets, element, shown, use):
            yield Way(cost + more, (*before, use))

    def _keeps_parameters(self, target: Target) -> bool:
        """Whether the steps follow every parameter that the stored target did, but the site's."""
        plan = self._plan
        serving = (plan.step(e) for e in plan.ids if e != self._id and plan.origin(e) == self._id)
        gotos = (each for each in plan.program.steps if isinstance(each, Goto))
        sites = parameters_in([origin_template(each.url) for each in gotos])
        return parameters_in(self._targets.old) - sites <= parameters_in((target, *serving))

    def _enabling(self) -> Iterator[Way]:
        """The step's own control waits for a word or a tick, or is a list that is now drawn."""
        shown = self._request.observation.elements
        for element in (each for each in shown if each.ref in self._stop.matches):
            own = Intent(kind="use", at=self._id)
            for more, before in preparations(self._run, self._targets, element, shown, own):
                if before:
                    yield Way(PLAIN + more, before)
            step, target = self._step, self._stop.target
            if (
                isinstance(step, Enter)
                and step.action == "select"
                and element.tag != "select"
                and target
            ):
                yield from _choices(
                    step, dataclasses.replace(own, element=element), target, CERTAIN
                )

    def _openings(self, openers: Sequence[Opener]) -> Iterator[Way]:
        usable = [each for each in openers if each.element.is_new or not self._opener]
        for opener, hints in weighed_openers(self._request, usable)[:_MAX_OPENERS]:
            action: Literal["hover", "click"] = "hover" if opener.by_hover else "click"
            if not (target := self._targets.of(opener.element, action)):
                continue
            cost = DECLARED if opener.declared else UNDECLARED
            if is_its_title(old_control(self._request), opener.element):
                cost = DECLARED - 1
            if opener.holds_target:
                cost = PLAIN + opener.by_hover + (not opener.declared) / 2
            change = Intent(
                kind="open",
                at=self._id,
                step=Click(action=action, target=target),
                element=opener.element,
                convinced=opener.declared or opener.holds_target,
                may_read=opener.declared,
            )
            yield Way(cost - min(hints, 4) / 3, (change,))

    def _dismissals(self, controls: Sequence[Element], *, is_certain: bool) -> Iterator[Way]:
        """A dialog in which the last passing run found the target is no cover."""
        remembered = self._request.fingerprint
        if not is_certain and remembered and is_in_a_dialog(remembered.element):
            return
        for place, element in enumerate(dismissers(controls)[:MAX_OF_A_GRADE]):
            if target := self._targets.of(element, "click"):
                step = Click(action="click", target=target, optional=True)
                change = Intent(kind="dismiss", at=self._id, step=step, element=element)
                yield Way((CERTAIN if is_certain else PLAIN + 0.5) + place / 2, (change,))

    def _dropping(self) -> Iterator[Way]:
        """A step that only led to the next control, or whose write the step before now sends."""
        run, plan, step = self._run, self._plan, self._step
        old = old_control(self._request)
        only_points = step.action in ("click", "hover") and old.role not in (*SWITCHES, "option")
        if not only_points or parameters_in(self._targets.old) or self._request.effects is None:
            return
        with run.gate.proof() as proof:
            owed = proof.owed(self._id)
            writes = [each for each in owed if each.effect.is_required]
            is_done = bool(writes) and all(map(proof.account.was_sent_before, writes))
        following = plan.program.steps[plan.index(self._id) + 1 :][:1]
        next_target = target_of(following[0]) if following else None
        if is_done:
            yield Way(CERTAIN, (Intent(kind="drop", at=self._id),))
        elif next_target and not writes and not step.expect:
            is_there = len(run.find(next_target, following[0].action).refs) == 1
            drop = Intent(kind="drop", at=self._id, convinced=is_there)
            loads_a_page = any(each.effect.kind == "page" for each in owed)
            # Without the step that picks a row, the later ones could act on any other.
            if is_there or not (loads_a_page or names_a_row(self._request.target)):
                yield Way(PLAIN + 0.5 if is_there else A_LONG_SHOT + 0.5, (drop,))


def _choices(step: Enter, use: Intent, target: Target, cost: float) -> Iterator[Way]:
    """A list that the page draws is opened by a click, and its option is chosen by another."""
    opening = Click(action="click", target=target, expect=step.expect, dialog=step.dialog)
    for more, option in enumerate(
        (Target(role="option", name=step.value), Target(text=step.value))
    ):
        click = Click(action="click", target=option)
        choose = Intent(kind="choose", at=use.at, step=click, follows=True)
        yield Way(cost + more, (dataclasses.replace(use, step=opening, may_read=True), choose))
