"""Waiting for a step's target, and saying why it has not come."""

import math
import time
from collections.abc import Callable

from store.program import (
    Code,
    Decline,
    Element,
    Failure,
    ProgramError,
    Read,
    RepairProposal,
    Target,
    in_scope,
)
from store.rules import postconditions_of
from store.run._acting import Hit
from store.run._mismatches import goes_by_place, why_another, why_another_column
from store.run._proof import requests_that_prove
from store.run._protocols import (
    Lookup,
    Observation,
    RepairRequest,
)
from store.run._run import ActiveRun


class TargetWait:
    """The lookups of one step's target, from the moment that the step began."""

    def __init__(self, run: ActiveRun, id: int, target: Target) -> None:
        self.run = run
        self.id = id
        self.target = target
        self.step = run.plan.step(id).with_target(target)
        self.is_guessed = run.plan.control_guess(id) is not None
        self.start = time.monotonic()
        self.ceiling = self.start + run.options.max_lookup_wait_ms / 1000
        self.first_wait_ms = max(run.options.lookup_wait_ms, target.lookup_wait_ms or 0)

        self.lookup = Lookup()  # the latest
        self.matches = 0  # the largest number of matches seen after the first wait
        self.was_cut_short = False  # the page had more elements than could be observed
        self.mismatch: str | None = None  # why the target's one match does not count

    @property
    def hit(self) -> Hit:
        return Hit(self.step, self.lookup)

    def first_wait(self, gives_up: Callable[[], bool]) -> bool:
        """Whether the target has come within the step's own wait."""
        self._wait(lambda: self._is_hit() or gives_up(), self.start + self.first_wait_ms / 1000)
        self.matches = len(self.lookup.refs) if len(self.lookup.refs) > 1 else 0
        return len(self.lookup.refs) == 1

    def longest_wait(self) -> bool:
        """Wait for the target up to the longest allowed time, and return whether it came.

        An ambiguous target ends the wait at once (rule 5).
        """
        self._wait(lambda: self.matches > 1 or self.has_come(), self.ceiling)
        return len(self.lookup.refs) == 1

    def has_come(self) -> bool:
        is_a_hit = self._is_hit()
        self.matches = max(self.matches, len(self.lookup.refs))
        return is_a_hit

    def is_further_down(self) -> bool:
        """Scroll through a virtual list or a feed, and return whether the target turned up."""
        if self.target.in_viewport or self.mismatch:
            return False
        target = self.run.filled(self.target)
        return self.run.page.scroll_to(target, self.step.action) and self._is_hit()

    def observe(self) -> Observation:
        observation = self.run.page.observe(self.run.filled(self.target))
        self.was_cut_short = observation.cut_short
        return observation

    def failure(
        self, observation: Observation | None = None, answer: RepairProposal | Decline | None = None
    ) -> ProgramError:
        target = self.run.shown(self.target)
        code = Code.TARGET_NOT_FOUND
        parts = [f"Nothing matches {target}.", self.mismatch]
        if self.matches > 1:
            code = Code.TARGET_AMBIGUOUS
            advice = "Narrow the target" + ("." if target.within else " with `within`.")
            parts = [f"{self.matches} elements match {target}.", advice]
        if observation:
            url = self.run.page.tab().url
            if not in_scope(url, self.run.setup.header.scope):
                parts.append(f"The page is at {url}, outside the program's scope.")
            if self.matches < 2 and (nearest := self._nearest(observation)):
                parts.append(f"Nearest: {nearest}.")
        for each in (*answer.after, answer) if answer else ():
            if each.proposer != "built-in":  # the diagnosis already gives its reasons
                parts.append(f"The repairer {each.proposer} declined: {'; '.join(each.reasons)}.")
        return ProgramError(code, " ".join(filter(None, parts)), self.run.plan.index(self.id))

    def _wait(self, done: Callable[[], bool], deadline: float) -> None:
        """Wait for `done`.

        A target's own `lookup_wait_ms` applies even when waits are shortened.
        """
        if self.target.lookup_wait_ms:
            self.run.poll(done, min(deadline, self.start + self.first_wait_ms / 1000))
        self.run.wait_for(done, deadline, since=self.start)

    def _is_hit(self) -> bool:
        def has_arrived() -> bool:
            self.lookup = self.run.find(self.target, self.step.action)
            return not self.lookup.leaving

        self.run.poll(has_arrived, math.inf)  # the driver sets the limit
        self.mismatch = self._mismatch()
        if self.mismatch:
            self.lookup = Lookup()
        return len(self.lookup.refs) == 1

    def _mismatch(self) -> str | None:
        seen, remembered = self.lookup.fingerprint, self.run.remembered(self.id)
        if not seen or not remembered or self.is_guessed:
            return None

        def others() -> list[Element]:
            return [each for each in self.observe().elements if each.ref not in self.lookup.refs]

        why = why_another_column(self.target, remembered, seen)
        if not why and goes_by_place(self.target) and not isinstance(self.step, Read):
            why = why_another(self.target, remembered, seen, self.run.values.values(), others)
        if not why:
            return None
        old = remembered.element
        if str(old) == str(seen.element):
            return f"The {old.role} that it finds is not the one of the last passing run: {why}."
        return f"It finds {seen.element}, which is not the {old} of the last passing run: {why}."

    def _nearest(self, observation: Observation) -> str:
        failure = Failure(code=Code.TARGET_NOT_FOUND)
        request = request_for(self.run, self.id, self.target, failure, observation)
        nearest = (str(each.element) for each in self.run.setup.rank(request)[:3])
        return ", ".join(dict.fromkeys(nearest))


def request_for(
    run: ActiveRun, id: int, target: Target, failure: Failure, observation: Observation
) -> RepairRequest:
    program, index = run.plan.program, run.plan.index(id)
    return RepairRequest(
        program=program.name,
        step_index=index,
        tab_id=run.page.tab().id,
        step=program.steps[index],
        target=run.shown(target),
        error=failure,
        observation=observation,
        fingerprint=run.setup.secrets.scrub(run.remembered(id)),
        expect=run.shown(tuple(condition for _, condition in postconditions_of(program, index))),
        highlight=run.page.highlight,
        baseline=requests_that_prove(run.state, id),
    )
