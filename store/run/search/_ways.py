"""The moves that could mend a stop, each with its cost. Nothing here acts on the page.

use      another control, of any role
open     first click or hover over something
dismiss  a cover, in a frame too
confirm  after the action, with a word to type or a box to tick; or accept the browser's question
choose   in a list that the page draws itself
goto     the page where the last passing run was
drop     a step that is no longer needed
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from store.program import (
    INSERTING,
    REDACTED,
    Click,
    Dialog,
    Element,
    Enter,
    Goto,
    RepairProposal,
    Step,
    Target,
    in_scope,
    is_in_a_dialog,
    literal,
    origin_of,
    origin_template,
    parameters_in,
    target_of,
    templated,
)
from store.run._asking import ask
from store.run._context import Context
from store.run._diagnosis import left_behind
from store.run._gatekeeper import Stopped
from store.run._guessing import Intent
from store.run._plan import Plan
from store.run._protocols import DialogMissing, NotDispatched, Opener, RepairRequest
from store.run._retracing import first_open_index
from store.run._stops import Stop
from store.run.ranking import (
    COMMANDS,
    SWITCHES,
    Adviser,
    Grade,
    Ranked,
    confirmers,
    dismissers,
    old_control,
    rank,
    request_can_judge,
    suits,
    weighed_openers,
)
from store.run.search._targets import Targets, names_a_row

# What a way costs. The cheapest is tried first, and above `A_LONG_SHOT` nobody would suggest it.
_BY_GRADE = {Grade.CONVINCING: 1.0, Grade.LIKELY: 3.0, Grade.POSSIBLE: 6.5}
_CERTAIN, _PLAIN, _DECLARED, _UNDECLARED = 0.5, 2.0, 5.0, 8.5
A_LONG_SHOT = 6.0

_CLEAR_LEAD = 20  # points
_MAX_OF_A_GRADE = 5
_MAX_OPENERS = 15
_MAX_DEPTH = 3  # of steps that are inserted for one stored step


class Way(NamedTuple):
    """Changes to the plan as it stood at a stop.

    With `reconsiders`, the run goes back to that step, which stops to look for another control.
    """

    cost: float
    changes: tuple[Intent, ...] = ()
    reconsiders: int | None = None

    def __str__(self) -> str:
        return ", then ".join(map(str, self.changes))


def ways_at(stop: Stop) -> list[Way]:
    """The cheapest first."""
    return sorted(_Finder(stop).ways(), key=lambda each: each.cost)


class _Finder:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._run = stop.run
        self._plan = stop.plan

    def ways(self) -> Iterator[Way]:
        stop, acted = self._stop, self._stop.last_acted
        was_stopped = isinstance(stop.error, Stopped) and stop.error.question is not None
        if acted is not None and not was_stopped:
            yield from self._after_the_action(acted)
        if stop.step is not None and stop.lookup and not was_stopped:
            yield from _ForATarget(stop, stop.step, stop.lookup).ways()
        yield from self._second_thoughts()

    def _after_the_action(self, acted: int) -> Iterator[Way]:
        stop, run, step = self._stop, self._run, self._plan.step(acted)
        with run.gate.proof() as proof:
            is_undone = proof.has_left_undone(acted)
        first: tuple[Intent, ...] = ()
        if isinstance(stop.error, DialogMissing):
            first = (Intent(kind="unask", at=acted, step=step.copy_with(dialog=None)),)
            if not is_undone:
                yield Way(_CERTAIN, first)
        if is_undone and stop.sight and stop.sight.dismissed and not step.dialog:
            question = literal(stop.sight.dismissed[0][:200]) or None
            answered = step.copy_with(dialog=Dialog(answer="accept", message=question))
            yield Way(_CERTAIN, (Intent(kind="accept", at=acted, step=answered),))
        elif is_undone and _depth(self._plan, acted) < _MAX_DEPTH:
            for way in self._confirmations(acted):
                yield way._replace(changes=(*first, *way.changes))
        elif not is_undone and stop.missed:
            yield from _going_to(stop, acted, follows=True)

    def _confirmations(self, acted: int) -> Iterator[Way]:
        run = self._run
        targets = Targets(run, self._plan.origin(acted))
        shown = run.page.observe(Target(role="button")).elements
        new = [each for each in shown if each.is_new]
        asked = run.seen[acted].element.name if acted in run.seen else ""
        guess = self._plan.control_guess(acted)
        remembered = run.remembered(self._plan.origin(acted))
        meant = remembered.element.name if remembered else asked
        for element, grade in confirmers(asked, meant, new)[:_MAX_OF_A_GRADE]:
            if not (target := targets.of(element, "click")):
                continue
            click = Intent(
                kind="confirm",
                at=acted,
                step=Click(action="click", target=target),
                element=element,
                convinced=grade == Grade.CONVINCING or (grade == Grade.LIKELY and element.is_main),
                follows=True,
                is_a_neighbour=grade == Grade.POSSIBLE,
            )
            # After an unsure guess, it is likelier that this control only opened something.
            cost = _BY_GRADE[grade] + _DECLARED * bool(guess and not guess.convinced)
            for more, before in _preparations(run, targets, element, new, click):
                yield Way(cost + more, (*before, click))

    def _second_thoughts(self) -> Iterator[Way]:
        """A repairer's guess may have been wrong, and a step's own target may find a namesake."""
        plan, acted = self._plan, self._stop.last_acted
        open_steps = plan.ids[first_open_index(self._run) :]
        for guess in (e for e in plan.guesses if e.kind == "repair" and e.step in open_steps):
            is_beyond_doubt = guess.convinced and guess.step != self._stop.step
            yield Way(_DECLARED if is_beyond_doubt else _PLAIN, reconsiders=guess.step)
        if acted in open_steps and acted is not None and not plan.control_guess(acted):
            with self._run.gate.proof() as proof:
                if proof.has_left_undone(acted) and target_of(plan.step(acted)):
                    yield Way(_DECLARED, reconsiders=acted)


class _ForATarget:
    """The ways for a step that has not acted."""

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
        may_insert = _depth(self._plan, self._id) < _MAX_DEPTH
        guess = self._plan.control_guess(self._id)
        is_a_long_shot = guess is not None and guess.is_a_neighbour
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
            yield from _going_to(stop, self._id, follows=False)
            yield from self._dropping()

    def _uses(self) -> Iterator[Way]:
        request, old = self._request, old_control(self._request)
        ranking = rank(request)
        usable = [each for each in ranking if self._may_be_used(each, old)]
        advised = self._advised()
        # Only one control is the old one, so beside a far better match no other is convincing.
        best = max((e.score for e in ranking if e.grade == Grade.CONVINCING), default=0)
        for grade, cost in _BY_GRADE.items():
            alike = [each for each in usable if each.grade == grade]
            alike.sort(key=lambda each: (each.element.ref != advised, not each.element.is_new))
            for each in alike[:_MAX_OF_A_GRADE]:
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
        is_on_the_same_page = not _depth(self._plan, self._id)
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
            is_a_neighbour=each.is_a_neighbour or each.grade == Grade.POSSIBLE,
        )
        if is_drawn and isinstance(step, Enter):
            yield from _choices(step, use, target, cost)
            return
        shown = self._request.observation.elements
        for more, before in _preparations(self._run, self._targets, element, shown, use):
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
            for more, before in _preparations(self._run, self._targets, element, shown, own):
                if before:
                    yield Way(_PLAIN + more, before)
            step, target = self._step, self._stop.target
            if (
                isinstance(step, Enter)
                and step.action == "select"
                and element.tag != "select"
                and target
            ):
                yield from _choices(
                    step, dataclasses.replace(own, element=element), target, _CERTAIN
                )

    def _openings(self, openers: Sequence[Opener]) -> Iterator[Way]:
        usable = [each for each in openers if each.element.is_new or not self._opener]
        for opener, hints in weighed_openers(self._request, usable)[:_MAX_OPENERS]:
            action: Literal["hover", "click"] = "hover" if opener.by_hover else "click"
            if not (target := self._targets.of(opener.element, action)):
                continue
            cost = _DECLARED if opener.declared else _UNDECLARED
            if opener.holds_target:
                cost = _PLAIN + opener.by_hover + (not opener.declared) / 2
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
        for place, element in enumerate(dismissers(controls)[:_MAX_OF_A_GRADE]):
            if target := self._targets.of(element, "click"):
                step = Click(action="click", target=target, optional=True)
                change = Intent(kind="dismiss", at=self._id, step=step, element=element)
                yield Way((_CERTAIN if is_certain else _PLAIN + 0.5) + place / 2, (change,))

    def _dropping(self) -> Iterator[Way]:
        """A step that only led to the next control, or whose write the step before now sends."""
        run, plan, step = self._run, self._plan, self._step
        old = old_control(self._request)
        only_points = step.action in ("click", "hover") and old.role not in (*SWITCHES, "option")
        if not only_points or parameters_in(self._targets.old) or self._request.effects is None:
            return
        with run.gate.proof() as proof:
            writes = [each for each in proof.owed(self._id) if each.effect.is_required]
            is_done = bool(writes) and all(map(proof.account.was_sent_before, writes))
        following = plan.program.steps[plan.index(self._id) + 1 :][:1]
        next_target = target_of(following[0]) if following else None
        if is_done:
            yield Way(_CERTAIN, (Intent(kind="drop", at=self._id),))
        elif next_target and not writes and not step.expect:
            is_there = len(run.find(next_target, following[0].action).refs) == 1
            drop = Intent(kind="drop", at=self._id, convinced=is_there)
            yield Way(_PLAIN + 0.5 if is_there else A_LONG_SHOT + 0.5, (drop,))


def _choices(step: Enter, use: Intent, target: Target, cost: float) -> Iterator[Way]:
    """A list that the page draws is opened by a click, and its option is chosen by another."""
    opening = Click(action="click", target=target, expect=step.expect, dialog=step.dialog)
    for more, option in enumerate(
        (Target(role="option", name=step.value), Target(text=step.value))
    ):
        click = Click(action="click", target=option)
        choose = Intent(kind="choose", at=use.at, step=click, follows=True)
        yield Way(cost + more, (dataclasses.replace(use, step=opening, may_read=True), choose))


def _preparations(
    run: Context, targets: Targets, control: Element, around: Sequence[Element], then: Intent
) -> Iterator[tuple[float, tuple[Intent, ...]]]:
    """What may have to be done before a control takes the action, and what that costs."""
    if not control.disabled:
        yield 0, ()
    blanks = [each for each in around if each.is_blank and not each.sensitive]
    fields = [each for each in blanks if each.asks_for]
    boxes = [each for each in blanks if each.role in SWITCHES and (each.is_new or control.disabled)]
    if not control.disabled and not (then.follows and (fields or boxes)):
        return

    def change(step: Step, element: Element) -> Intent:
        return Intent(kind="confirm", at=then.at, step=step, element=element, follows=then.follows)

    ticks = [
        change(Click(action="check", target=target), box)
        for box in boxes[:_MAX_DEPTH]
        if (target := targets.of(box, "check"))
    ]
    more = 0.1 if control.disabled else _PLAIN
    for field in fields[:1]:
        target = targets.of(field, "fill")
        for place, word in enumerate(field.asks_for if target else ()):
            value = templated(word, _plain_values(run))
            typing = change(Enter(action="fill", target=target, value=value), field)
            yield more + place / 2, (typing,)
            yield from [(more + place / 2 + 1, (typing, *ticks))] * bool(ticks)
    # A box may also ask for more, such as "and all its files", so one is tried before all.
    yield from ((more + 0.3, (each,)) for each in ticks)
    yield from [(more + 1.5, tuple(ticks))] * (len(ticks) > 1)


def _going_to(stop: Stop, at: int, *, follows: bool) -> Iterator[Way]:
    """Not to a page whose address may name the record of another run."""
    run, page = stop.run, left_behind(stop.facts)
    is_there_already = any(
        each.kind == "goto" and each.origin == stop.plan.origin(at) for each in stop.plan.guesses
    )
    site = origin_of(page.url) if page else None
    if not page or not site or is_there_already or "?" in page.url or "=" in page.route:
        return
    if not follows and _came_by_a_guess(stop):
        return  # then that guess was wrong, and the edit would keep a needless click
    path = page.url.removeprefix(site) + page.route
    gotos = [each.url for each in run.setup.program.steps if isinstance(each, Goto)]
    known = set(re.split(r"[/#]", " ".join([stop.facts.url, *gotos])))
    if any(re.search(r"\d|\[", each) and each not in known for each in re.split(r"[/#]", path)):
        return
    if not gotos or REDACTED in path or page.has_a_value:
        return
    step = Goto(action="goto", url=origin_template(gotos[0]) + literal(path))
    yield Way(
        _PLAIN if follows else _PLAIN + 1.8,
        (Intent(kind="goto", at=at, step=step, follows=follows),),
    )


def _came_by_a_guess(stop: Stop) -> bool:
    """Whether a guess has led to this page, and written nothing."""
    acted = stop.last_acted
    if acted is None or not stop.plan.control_guess(acted):
        return False
    return not stop.run.gate.has_changed_the_site(acted)


def _plain_values(run: Context) -> dict[str, str]:
    params = run.setup.program.params
    return {
        k: v for k, v in run.values.items() if len(v) > 2 and not (k in params and params[k].secret)
    }


def _depth(plan: Plan, step: int) -> int:
    origin = plan.origin(step)
    return sum(each.origin == origin and each.kind in INSERTING for each in plan.guesses)
