"""The fix session: it holds a stopped run, shows the stop, applies a move, and undoes one.

The search, a model, an MCP client and a person all drive this one object.
"""

from collections.abc import Sequence
from typing import NamedTuple

from store.program import (
    Code,
    Condition,
    Element,
    ProgramError,
    Step,
    Target,
    tidy,
    timestamp,
)
from store.repair._going_back import PageSnapshot, first_open_index, switch_to
from store.repair._limits import assert_no_faked_pass
from store.repair._targets import Targets
from store.run import (
    ActiveRun,
    Ending,
    GateStop,
    Guess,
    Plan,
    Stop,
    assert_valid,
    events,
    proceed,
    refused_write,
    with_guesses,
)


class Offer(NamedTuple):
    """A control, and the target that a program would have for it."""

    element: Element
    target: Target


class FixSession:
    """Holds a stopped run, and applies moves to it.

    Each move lets the run go on to its next stop, or raises and changes nothing. `stop` is None
    once the task has passed.
    """

    def __init__(self, run: ActiveRun) -> None:
        self.run = run
        self.stop: Stop | None = None
        self.failure: Ending | None = None  # the failure to record, if not the last stop's
        self._earlier: list[Stop] = []  # the stop at which each kept move was made
        self._pages: dict[tuple[int, ...], PageSnapshot] = {}  # by the steps that had acted

    # ---- Showing the stop.

    @property
    def current(self) -> Stop:
        if not self.stop:
            raise ProgramError(Code.INVALID, "The task has passed.")
        return self.stop

    @property
    def why_over(self) -> str | None:
        """Why no move can help at this stop, if none can."""
        stop, state = self.current, self.run.state
        if isinstance(stop.error, KeyboardInterrupt) or not stop.sight:
            return "The browser is gone, or the run was interrupted."
        if isinstance(stop.error, ProgramError) and stop.error.is_the_stores:
            return "The store cannot take this run."
        if refused_write(state):
            return "The site has refused a write, so nothing is fixed in this run."
        can_go_on = not state.stop and (stop.missed or self.unfinished_step is not None)
        if self.open_step is None and not can_go_on:
            return (
                "No step is left that a move could change. One that has written is never repeated."
            )
        return None

    @property
    def open_step(self) -> int | None:
        """The step that `use`, `replace` and `skip` are about. It has not written."""
        stop, plan = self.current, self.run.plan
        open_steps = plan.ids[first_open_index(self.run) :]
        culprit = stop.error.guess if isinstance(stop.error, GateStop) else None
        if culprit and culprit.step_id in open_steps:
            return culprit.step_id
        return stop.step if stop.step in open_steps else None

    @property
    def unfinished_step(self) -> int | None:
        """The step whose action an inserted one would finish, as a confirmation does."""
        stop, acted = self.current, self.current.last_acted
        if acted is None or self.run.state.stop:
            return None
        has_failed = stop.step == acted or bool(stop.missed)
        return acted if has_failed or stop.is_undone else None

    @property
    def targets(self) -> Targets:
        plan = self.run.plan
        known = (self.open_step, self.current.step, plan.ids[-1])
        return Targets(self.run, plan.origin(next(id for id in known if id is not None)))

    def controls(self, count: int) -> list[Offer]:
        """The controls that the step could mean, the likeliest first."""
        stop = self.current
        if not stop.lookup:
            return self.offers([each for each in self._observed("") if each.is_new][:count])
        found = [each.element for each in stop.ranking]
        if len(stop.matches) > 1:
            found = [each for each in stop.lookup.observation.elements if each.ref in stop.matches]
        return self.offers(found[:count])

    def find(self, text: str) -> list[Element]:
        """Whole names come before parts of names, and controls before plain text."""
        wanted = tidy(text.strip("\"'")).casefold()

        def known_as(element: Element) -> list[str]:
            marks = (element.id, element.field, element.test_id)
            seen = (element.name, element.text, element.title, element.label)
            return [each.casefold() for each in (*seen, *marks)]

        def order(element: Element) -> tuple[bool, bool]:
            is_plain_text = element.role in ("generic", "heading", "paragraph")
            return wanted not in known_as(element), is_plain_text

        found = (e for e in self._observed(wanted) if any(wanted in each for each in known_as(e)))
        return sorted(found, key=order)

    def offers(self, elements: Sequence[Element]) -> list[Offer]:
        """Any control may be chosen, also one that only its position identifies."""
        step = self.open_step
        action = "click" if step is None else self.run.plan.step(step).action
        targets, offers = self.targets, dict[Target, Offer]()
        for element in elements:
            if target := targets.of(element, action, by_place_too=True):
                offers.setdefault(target, Offer(element, target))
        return list(offers.values())

    def element_of(self, target: Target, action: str) -> Element | None:
        refs = self.run.find(target, action).refs
        return self.run.page.inspect(refs[0], self.run.filled(target)) if len(refs) == 1 else None

    # ---- Moves.

    def go_on(self, pace: events.Resumed | None = None) -> None:
        """Run to the next stop. By default, with all the usual waits."""
        run = self.run
        run.log.add(pace or events.Resumed(hurries=False))
        self.failure = None
        self.stop = proceed(run)
        if self.stop and not isinstance(self.stop.error, KeyboardInterrupt):
            acted = tuple(id for id in run.plan.ids if run.state.has_acted(id))
            self._pages[acted] = PageSnapshot.of(run.page.address(), self.stop.sight)

    def apply(
        self, guesses: Sequence[Guess], *, at: Stop | None = None, is_a_trial: bool = False
    ) -> None:
        """Make a move at the current stop, or go back and make it `at` an earlier one.

        The run goes on with shortened waits. For a trial, the usual waits return after a write.
        """
        run, stop = self.run, at or self.current
        redone = [each.at for each in guesses if not each.follows and each.kind != "unask"]
        plan = stop.plan.without_guesses(*(e for e in stop.plan.guesses if e.attempt.refusal))
        for id in redone:
            plan = self._without_a_failed_repair(plan, id)

        plan = with_guesses(run, plan, guesses)
        assert_no_faked_pass(stop, plan, guesses)
        switch_to(run, plan, redo=next(iter(redone), None), pages=self._pages)
        if is_a_trial:
            run.tell(f"trying: {', then '.join(map(str, guesses))}")
        self._earlier.append(stop)
        self.go_on(events.Resumed(hurries=True, until_a_write=is_a_trial))

    def wait(self) -> None:
        """Look again, with all the usual waits."""
        if self.run.state.stop:
            raise ProgramError(Code.INVALID, "A request was stopped, so waiting cannot help.")
        self.go_on()

    def undo(self) -> None:
        """Take the last move back."""
        if not self._earlier:
            raise ProgramError(Code.INVALID, "No move has been made.")
        self.return_to(self._earlier[-1])

    def return_to(self, stop: Stop) -> None:
        """Take back every move that was made at this stop, or after it."""
        redo = None if stop.has_acted and not self.run.state.stop else stop.step
        switch_to(self.run, stop.plan, redo=redo, pages=self._pages)
        if stop in self._earlier:
            del self._earlier[self._earlier.index(stop) :]
        self.go_on(events.Resumed(hurries=True))

    def switch_to(self, plan: Plan) -> None:
        """Go on with another plan altogether, with all the usual waits."""
        switch_to(self.run, plan, None, self._pages)
        self.go_on()

    def back(self, id: int, *, plan: Plan | None = None) -> None:
        """Go back to this stored step, restore its stored target, and stop before it acts."""
        run, stop = self.run, self.current
        plan = plan or run.plan
        is_stored = 0 <= id < len(run.setup.program.steps) and plan.has(id)
        if not is_stored or (id not in run.state.steps and plan == run.plan):
            raise ProgramError(Code.INVALID, f"The run has not been at a step {id + 1}.")

        switch_to(run, plan.without_choice(id, run.setup.program), redo=id, pages=self._pages)
        self._earlier.append(stop)
        self.go_on(events.Resumed(hurries=True, pause_at=id))

    def expect(self, condition: Condition) -> None:
        """Replace the first condition that failed. Only a person's strategy calls this."""
        run, stop = self.run, self.current
        if not stop.missed or run.state.stop:
            raise ProgramError(Code.INVALID, "No condition has failed here.")

        condition = self.targets.condition_for_any_values(condition, stop.missed[0])
        plan, id = run.plan, stop.step
        expect = list((plan.program if id is None else plan.step(id)).expect)
        expect[expect.index(stop.missed[0])] = condition
        if id is None:
            plan = Plan(plan.program.copy_with(expect=tuple(expect)), plan.ids, plan.guesses)
        else:
            plan = plan.with_step(id, plan.step(id).copy_with(expect=tuple(expect)))
        assert_valid(run, plan.program)
        run.log.add(events.WroteACondition(new=stop.evidence_for(condition)))
        run.adopt(plan)
        self._earlier.append(stop)
        self.go_on(events.Resumed(hurries=True))

    def note_done_by_hand(self, guesses: Sequence[Guess]) -> None:
        """Insert steps that a person has already carried out in the window."""
        run, before = self.run, set(self.run.plan.ids)
        run.adopt(with_guesses(run, run.plan, guesses))
        for id in (each for each in run.plan.ids if each not in before):
            run.log.add(events.Looked(step=id, at=timestamp(), url=run.page.tab().url))
            run.log.add(events.Acted(step=id, dispatched=True, url=run.page.tab().url))
        self.go_on(events.Resumed(hurries=True))

    @property
    def waiting_step(self) -> Step | None:
        return None if self.open_step is None else self.run.plan.step(self.open_step)

    def _without_a_failed_repair(self, plan: Plan, id: int) -> Plan:
        has_a_repair = any(each.kind == "repair" for each in plan.guesses_on(id))
        return plan.without_choice(id, self.run.setup.program) if has_a_repair else plan

    def _observed(self, text: str) -> list[Element]:
        asked = [Target(text=text), Target(role="button")] if text else [Target(role="button")]
        seen = {e.ref: e for each in asked for e in self.run.page.observe(each).elements}
        return list(seen.values())
