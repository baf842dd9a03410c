"""One stop, as a person or an agent works on it. Their moves are guesses, behind the same gate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from store.program import (
    REDACTED,
    Click,
    Code,
    Condition,
    Element,
    HasText,
    Param,
    ProgramError,
    Step,
    Target,
    literal,
    target_of,
    tidy,
    timestamp,
)
from store.rules import target_key
from store.run import _events as events
from store.run._gatekeeper import Stopped
from store.run._guessing import Intent, assert_valid, guess, key_of, why_barred
from store.run._plan import Plan
from store.run._protocols import Sight
from store.run._retracing import Look, first_open_index, is_fragile, take
from store.run._stops import Stop
from store.run.ranking import likeliest
from store.run.search._targets import Targets
from store.run.search._way import A_LONG_SHOT, Way
from store.run.search._ways import ways_at

_LEAST_CONDITION = 4  # letters and digits


class Offer(NamedTuple):
    """A control, and the target that a program would have for it."""

    element: Element
    target: Target


class Desk:
    """Each move changes the run, so that it can go on, or raises and changes nothing."""

    def __init__(self, stop: Stop, *, by: str, is_a_person: bool) -> None:
        self.stop = stop
        self._run = stop.run
        self._by = by
        self._is_a_person = is_a_person
        error = stop.error
        self._stopped = error if isinstance(error, Stopped) and error.question else None
        self._run.gate.reopen()
        self._at = self._step_in_question()

    @property
    def has_a_way_on(self) -> bool:
        """A step that has written is never repeated, so only its conditions can still change."""
        return self._at is not None or bool(self.stop.missed) or self._follows() is not None

    @property
    def waiting_step(self) -> Step | None:
        """The one that `use` and `skip` would change."""
        return None if self._at is None else self._run.plan.step(self._at)

    @property
    def stopped_request(self) -> list[str]:
        """In words, if it was the gate that stopped the run."""
        question = self._stopped.question if self._stopped else None
        return question.lines() if question else []

    def likely(self) -> tuple[Way | None, list[str]]:
        """The search's first way, and why it would not take those that come before that."""
        if self._stopped and (guess := self._stopped.guess) and guess.attempt.new_target:
            return None, [f"The gate stopped {guess.attempt.new_target}, so that is not suggested."]
        for way in ways_at(self.stop) if len(self.stop.matches) < 2 else ():
            if way.cost >= A_LONG_SHOT or not way.changes:
                continue
            if why := next(filter(None, map(self._why_not, way.changes)), None):
                return None, [f"Not suggested: {way}. {why}."]
            return way, []
        return None, []

    def candidates(self, count: int) -> list[Offer]:
        """The controls that the step could mean, the likeliest first."""
        stop, lookup = self.stop, self.stop.lookup
        if self._stopped and (guess := self._stopped.guess) and guess.attempt.element:
            target = guess.attempt.new_target
            return [Offer(guess.attempt.element, target)] if target else []
        if not lookup:
            return self.offers([e for e in self._controls("") if e.is_new][:count])
        found = likeliest(lookup)
        if len(stop.matches) > 1:
            found = [each for each in lookup.observation.elements if each.ref in stop.matches]
        return self.offers(found[:count])

    def find(self, text: str) -> list[Element]:
        """Whole names before parts of names, and controls before plain text."""
        wanted = tidy(text.strip("\"'")).casefold()

        def known_as(element: Element) -> list[str]:
            marks = (element.id, element.field, element.test_id)
            seen = (element.name, element.text, element.title, element.label)
            return [each.casefold() for each in (*seen, *marks)]

        def order(element: Element) -> tuple[bool, bool]:
            is_plain_text = element.role in ("generic", "heading", "paragraph")
            return wanted not in known_as(element), is_plain_text

        found = (e for e in self._controls(wanted) if any(wanted in each for each in known_as(e)))
        return sorted(found, key=order)

    def offers(self, elements: Sequence[Element]) -> list[Offer]:
        """A person may choose any control, also one that only its position identifies."""
        offers: dict[Target, Offer] = {}
        for element in elements:
            if target := self.targets.of(element, self._action, by_place_too=True):
                offers.setdefault(target, Offer(element, target))
        return list(offers.values())

    @property
    def targets(self) -> Targets:
        plan = self._run.plan
        step = next(each for each in (self._at, self.stop.step, plan.ids[-1]) if each is not None)
        return Targets(self._run, plan.origin(step))

    def condition_to_suggest(self) -> Condition | None:
        """New text that could have been missing: it is no part of anything else on the page."""
        sight = self.stop.sight
        if not sight or not self.stop.missed or sight.alerts:
            return None
        for text in (each[:100] for each in sight.news):
            is_telling = sum(map(str.isalnum, text)) >= _LEAST_CONDITION and REDACTED not in text
            if is_telling and sight.text.casefold().count(text.casefold()) == 1:
                return HasText(text=literal(text))
        return None

    def take(self, changes: Sequence[Intent]) -> None:
        run = self._run
        take(run, guess(run, run.plan, changes, by=self._by, is_a_person=self._is_a_person))

    def use(self, target: Target) -> None:
        """A control that a guess has shown needs that guess as a step before it."""
        run, at = self._run, self._waiting_step()
        step = run.plan.step(at)
        if not target_of(step):
            raise _invalid(f"A {step.action} step like this has no target.")
        element = self._element_of(target, step.action)
        changes = [Intent(kind="use", at=at, step=step.with_target(target), element=element)]
        opener = run.plan.target(at) if self._has_opened_something(at) else None
        if opener and element and element.is_new:
            changes.insert(0, Intent(kind="open", at=at, step=Click(action="click", target=opener)))
        self._redo(at, changes)

    def insert(self, step: Step) -> None:
        target = target_of(step)
        element = self._element_of(target, step.action) if target else None
        if target and not self._is_a_person:
            self._assert_barred_nowhere(target, element)
        if (acted := self._follows()) is not None:
            self.take([Intent(kind="insert", at=acted, step=step, element=element, follows=True)])
        else:
            at = self._waiting_step()
            self._redo(at, [Intent(kind="insert", at=at, step=step, element=element)])

    def insert_done(self, steps: Sequence[Step], params: Mapping[str, Param]) -> None:
        """A person has carried these out in the window."""
        run, acted = self._run, self._follows()
        at = self._waiting_step() if acted is None else acted
        before = set(run.plan.ids)
        follows = acted is not None
        self.take(
            [Intent(kind="insert", at=at, step=e, follows=follows, params=params) for e in steps]
        )
        for id in (each for each in run.plan.ids if each not in before):
            run.story.add(events.Looked(step=id, at=timestamp(), url=run.page.tab().url))
            run.story.add(events.Acted(step=id, dispatched=True, url=run.page.tab().url))

    def skip(self) -> None:
        at = self._waiting_step()
        self._redo(at, [Intent(kind="drop", at=at)])

    def back(self, number: int) -> None:
        """To the stored step with this number, which stops before it acts."""
        run, id, here = self._run, number - 1, self.stop.step
        is_earlier = run.plan.has(id) and (
            here is None or run.plan.index(id) <= run.plan.index(here)
        )
        if not is_earlier or id >= len(run.setup.program.steps):
            raise _invalid(f"The run has not been at a step {number}.")
        take(run, run.plan.without_choice(id, run.setup.program), redoing=id)
        run.pause_at = id

    def expect(self, condition: Condition) -> None:
        run, id, missed = self._run, self.stop.step, self.stop.missed
        if not missed:
            raise _invalid("No condition has failed here.")
        plan = run.plan
        expect = list((plan.program if id is None else plan.step(id)).expect)
        expect[expect.index(missed[0])] = condition
        if id is None:
            plan = Plan(plan.program.copy_with(expect=tuple(expect)), plan.ids, plan.guesses)
        else:
            plan = plan.with_step(id, plan.step(id).copy_with(expect=tuple(expect)))
        assert_valid(run, plan.program)
        run.adopt(plan)

    def forget_an_idle_click(self, before: Sight | None) -> Target | None:
        """Takes the last inserted click out again, if the page is just as it was before it."""
        run, id, now = self._run, self.stop.last_acted, self.stop.sight
        inserted = None if id is None else run.plan.insertion(id)
        if id is None or not inserted or inserted.kind != "insert" or not (before and now):
            return None
        is_a_plain_click = run.plan.step(id).action == "click" and id in run.seen
        if not is_a_plain_click or run.seen[id].element.role not in ("button", "link", "generic"):
            return None
        with run.gate.proof() as proof:
            has_sent = any(
                proof.is_the_tasks(e) or not e.has_left for e in proof.account.passages(id)
            )
        if has_sent or (before.text, before.controls) != (now.text, now.controls):
            return None
        plan = guess(run, run.plan, [Intent(kind="drop", at=id)], by=self._by, is_a_person=True)
        take(run, plan, look=Look.of(run))
        return inserted.attempt.new_target

    def _assert_barred_nowhere(self, target: Target, element: Element | None) -> None:
        """Or a rejected choice for one step could come back as a new step before the next."""
        for origin in {each.step_index for each in self._run.setup.history.barred}:
            if why := why_barred(self._run, origin, target_key(target), element):
                raise ProgramError(Code.REJECTED, f"{target} is barred in this program: {why}.")

    def _step_in_question(self) -> int | None:
        """The one that `use` and `skip` are about: it has not acted, or that can be taken back."""
        stop, plan = self.stop, self._run.plan
        culprit = stop.error.guess if isinstance(stop.error, Stopped) else None
        open_steps = plan.ids[first_open_index(self._run) :]
        if culprit and culprit.step in open_steps:
            return culprit.step
        return stop.step if stop.step in open_steps else None

    def _follows(self) -> int | None:
        """The step whose action an inserted one is to finish, if there is one."""
        stop, acted = self.stop, self.stop.last_acted
        if acted is None or (self._stopped and self._at is not None):
            return None
        with self._run.gate.proof() as proof:
            return acted if stop.missed or proof.has_left_undone(acted) else None

    def _waiting_step(self) -> int:
        if self._at is None:
            raise _invalid("The action is done, and is never repeated. Use `expect` or `insert`.")
        return self._at

    def _redo(self, at: int, changes: Sequence[Intent]) -> None:
        run = self._run
        plan = (
            run.plan.without_choice(at, run.setup.program)
            if self._is_a_failed_choice(at)
            else run.plan
        )
        plan = guess(run, plan, changes, by=self._by, is_a_person=self._is_a_person)
        take(run, plan, redoing=at, look=Look.of(run) if is_fragile(run) else None)

    def _is_a_failed_choice(self, at: int) -> bool:
        guess = self._run.plan.control_guess(at)
        return guess is not None and (guess.kind == "repair" or self._run.story.now.has_acted(at))

    def _has_opened_something(self, at: int) -> bool:
        run = self._run
        is_a_guess = run.plan.control_guess(at) is not None and not self._stopped
        return is_a_guess and at == self.stop.last_acted and run.plan.step(at).action == "click"

    def _why_not(self, change: Intent) -> str | None:
        run = self._run
        if why := why_barred(run, run.plan.origin(change.at), key_of(change), change.element):
            return f"It is barred: {why}"
        target = target_of(change.step) if change.step else None
        words = target and run.setup.history.blocked.get(target_key(target))
        return f"On an earlier run it {words}" if words else None

    @property
    def _action(self) -> str:
        return "click" if self._at is None else self._run.plan.step(self._at).action

    def _controls(self, text: str) -> list[Element]:
        asked = [Target(text=text), Target(role="button")] if text else [Target(role="button")]
        seen = {e.ref: e for each in asked for e in self._run.page.observe(each).elements}
        return list(seen.values())

    def _element_of(self, target: Target, action: str) -> Element | None:
        refs = self._run.find(target, action).refs
        return self._run.page.inspect(refs[0], self._run.filled(target)) if len(refs) == 1 else None


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
