"""Repairing a step whose target has not come: by waiting, an earlier target, or a repairer."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from store.program import (
    MAX_WAIT_MS,
    Attempt,
    Check,
    CloseTab,
    Decline,
    Element,
    Failure,
    GateReport,
    Read,
    RepairProposal,
    SwitchTab,
    Target,
    conditions_of,
    fill,
    had_peer,
)
from store.rules import target_key
from store.run import events, timing
from store.run._acting import Hit
from store.run._asking import ask
from store.run._derive import derive_target, without_a_changing_id
from store.run._guessing import why_blocked, with_guesses
from store.run._mismatches import goes_by_place
from store.run._plan import Guess
from store.run._proof import requests_that_prove
from store.run._protocols import (
    Observation,
    Repairer,
    RepairRequest,
    can_prove,
    proposal_for,
)
from store.run._waiting import TargetWait, request_for

# The proposers of a learned wait, of a target that the step had before, and of a known rename.
WAIT = "wait"
EARLIER = "earlier version"
OTHER_PROGRAM = "another program"


class StepRepair:
    def __init__(self, wait: TargetWait) -> None:
        self.wait = wait
        self.run, self.id, self.step, self.target = wait.run, wait.id, wait.step, wait.target
        self.index = self.run.plan.index(self.id)
        self.remembered = self.run.remembered(self.id)

    @property
    def is_first_try(self) -> bool:
        """Whether this step has had no guess and no decline yet in this run.

        A step gets one try at a repair. That try can ask the repairer twice: first without the
        controls that a person has rejected (`_next_best`), and then with them.
        """
        state = self.run.state
        guessed = {each.origin for each in state.guesses.values()}
        declined = {each.step_index for each in state.declined}
        return not self.wait.is_guessed and self.id not in guessed | declined

    @property
    def is_possible(self) -> bool:
        return self.run.options.repair and self.is_first_try and not self.step.optional

    def repair(self, repairer: Repairer) -> Hit:
        run = self.run
        run.poll(lambda: self.wait.has_come() or run.page.settled(), self.wait.ceiling)
        if self.wait.has_come():
            return self._learn_wait()
        if hit := self._earlier_target():
            return hit

        request = self._request(self.wait.observe())
        answer = self._next_best(repairer, request) or self._ask(repairer, request)
        if isinstance(answer, Decline):
            answer = self._other_programs_rename(request) or answer
        # The target itself may have come while the repairer thought, and it outranks any guess.
        if isinstance(answer, RepairProposal) and (
            self.wait.matches > 1 or not self.wait.has_come()
        ):
            return self._try(answer, request)
        if isinstance(answer, Decline):
            run.log.add(events.GotNoProposal(origin=self.id, decline=answer))

        if self.wait.longest_wait():
            return self._learn_wait()
        raise self.wait.failure(request.observation, answer)

    def _ask(self, repairer: Repairer, request: RepairRequest) -> RepairProposal | Decline:
        return self.run.setup.secrets.scrub(ask(repairer, request))

    def _next_best(self, repairer: Repairer, request: RepairRequest) -> RepairProposal | None:
        """Ask the repairer with the rejected controls left out.

        Returns None if the page has no rejected control, or if the repairer proposes no other.
        """
        blocked = (each for each in self.run.setup.history.blocked if each.step_index == self.id)
        found = ((self._refs(each.target), each) for each in blocked if each.target)
        rejected = {refs[0]: each for refs, each in found if len(refs) == 1}
        if not rejected:
            return None

        elements = tuple(each for each in request.observation.elements if each.ref not in rejected)
        observation = request.observation.copy_with(elements=elements)
        answer = self._ask(repairer, dataclasses.replace(request, observation=observation))
        if isinstance(answer, Decline) or answer.ref in rejected:
            return None
        # With the likeliest control left out, only the request can show that this one is right.
        passed_over = (f"passed over {each.target}: {each.why}" for each in rejected.values())
        return answer.copy_with(reasons=(*answer.reasons, *passed_over), unsure=True)

    @cached_property
    def _renames(self) -> Sequence[Target]:
        return self.run.setup.history.renames(self.target) if self.is_possible else ()

    def _renamed_control(self) -> str | None:
        """The ref of the control to which another program's repair has changed the same target."""
        found = (self._refs(each) for each in self._renames)
        return next((refs[0] for refs in found if len(refs) == 1), None)

    def is_renamed_elsewhere(self) -> bool:
        """Whether another program's repair of the same target fits this page."""
        is_time = (
            time.monotonic() > self.wait.start + timing.RENAME_LOOKUP_SECONDS
            and not self.wait.lookup.refs
        )
        return is_time and self._renamed_control() is not None

    def _other_programs_rename(self, request: RepairRequest) -> RepairProposal | None:
        """Propose the control that another program's repair chose for the same target.

        That repair was proved for another task, so here it is only an unsure guess.
        """
        ref = self._renamed_control() if request.can_be_proved and not self.wait.matches else None
        ranking = self.run.setup.rank(request) if ref else ()
        if not any(each.element.ref == ref and each.grade != "excluded" for each in ranking):
            return None
        grounds = Decline(proposer=OTHER_PROGRAM, reasons=("the same step was repaired so there",))
        return proposal_for(request, ref or "", grounds).copy_with(unsure=True)

    def _request(self, observation: Observation) -> RepairRequest:
        def on_difference(allows: Callable[[str], bool]) -> None:
            self.run.gate.asks = lambda changed: allows("\n".join(changed.lines()))

        failure = Failure.of(self.wait.failure())
        request = request_for(self.run, self.id, self.target, failure, observation)
        return dataclasses.replace(request, on_difference=on_difference)

    def _earlier_target(self) -> Hit | None:
        history = self.run.setup.history
        ruled_out = {target_key(self.target), *history.stopped_guesses}
        for target in history.earlier_targets(self.id) if self.wait.matches < 2 else ():
            key = target_key(target)
            target = target.copy_with(or_selector=None)  # match by the old name, not its fallback
            if key in ruled_out or goes_by_place(target) or why_blocked(self.run, self.id, key):
                continue
            refs = self._refs(target)
            live = self._inspect(refs[0], target) if len(refs) == 1 else None
            if live and not self._stood_beside_it(live):
                attempt = self._attempt(EARLIER).copy_with(
                    known=True, element=live, new_target=target, matches=1
                )
                return self._admit(self._as_a_guess(attempt), live.ref)
        return None

    def _stood_beside_it(self, live: Element) -> bool:
        """Whether this element was a neighbour of the target on the last passing run.

        If so, it is another control, and not the old one under an earlier name.
        """
        remembered = self.remembered
        if not remembered or live.role != remembered.element.role:
            return False
        return live.name != remembered.element.name and had_peer(remembered, live.name)

    def _learn_wait(self) -> Hit:
        late = time.monotonic() - self.wait.start
        wait_ms = min(math.ceil(1.5 * late) * 1000, self.run.options.max_lookup_wait_ms)
        blocked = why_blocked(self.run, self.id, target_key(self.target))
        if (
            self.wait.matches < 2
            and not self.wait.was_cut_short
            and (blocked or wait_ms <= self.wait.first_wait_ms)
        ):
            return self.wait.hit  # it was not late enough to learn a wait
        ref = self.wait.lookup.refs[0]
        attempt = self._attempt(WAIT).copy_with(
            new_target=self.target.copy_with(lookup_wait_ms=wait_ms),
            element=self._inspect(ref, self.target),
            matches=1,
        )
        return self._admit(attempt, ref)

    def _try(self, proposal: RepairProposal, request: RepairRequest) -> Hit:
        ref, observation = proposal.ref, request.observation
        seen = next((element for element in observation.elements if element.ref == ref), None)
        live = self._inspect(ref, self.target) if seen else None
        attempt = self._attempt(proposal.proposer or "unknown").copy_with(
            tab_id=request.tab_id, proposal=proposal, page=observation.page
        )
        if seen and live and _identity(live) == _identity(seen):
            live = without_a_changing_id(live, attempt.old_element)
            target, matches = derive_target(self.target, live, self.run.values, self._refs)
            if proposal.lookup_wait_ms:
                target = target.copy_with(lookup_wait_ms=min(proposal.lookup_wait_ms, MAX_WAIT_MS))
            attempt = attempt.copy_with(element=live, new_target=target, matches=matches)
        return self._admit(self._as_a_guess(attempt), ref)

    def _as_a_guess(self, attempt: Attempt) -> Attempt:
        """Add what the rules need to judge the attempt: whether it was rejected, and is gated."""
        is_blocked = why_blocked(self.run, self.id, "", attempt.element) is not None
        attempt = attempt.copy_with(was_rejected=is_blocked)
        baseline = requests_that_prove(self.run.state, self.id)
        if baseline and any(each.opaque for each in baseline):
            report = GateReport(words="would send a request that does not say what it calls")
            return attempt.copy_with(effect="opaque", gate=report)

        # The rules refuse an unsure guess that has no gate, and a weak baseline is as good as none.
        is_unsure = attempt.proposal and attempt.proposal.unsure
        has_a_gate = can_prove(baseline) if is_unsure else baseline is not None
        return attempt.copy_with(gate=GateReport(words="did not act") if has_a_gate else None)

    def _attempt(self, proposer: str) -> Attempt:
        run, remembered = self.run, self.remembered
        return Attempt(
            step_index=self.index,
            tab_id=run.page.tab().id,
            proposer=proposer,
            error=Failure.of(self.wait.failure()),
            ambiguous=self.wait.matches > 1 or self.wait.was_cut_short,
            already_dispatched=run.state.has_acted(self.id),
            old_target=self.target,
            old_element=run.setup.secrets.scrub(remembered.element) if remembered else None,
        )

    def _admit(self, attempt: Attempt, ref: str) -> Hit:
        run, target = self.run, attempt.new_target or self.target
        attempt = attempt.copy_with(
            before=self._conditions_ahead(), picture_before=run.picture(ref)
        )
        is_only_late = attempt.proposer == WAIT and not attempt.proposal
        guess = Guess(
            kind="wait" if is_only_late else "repair",
            at=self.id,
            element=attempt.element,
            unsure=bool(attempt.proposal and attempt.proposal.unsure),
            by=attempt.proposer,
            by_a_person=attempt.proposer.startswith("person:"),
            attempt=attempt,
        )
        run.adopt(with_guesses(run, run.plan, [guess]))
        run.tell(attempt)
        lookup = run.find(target, self.step.action).copy_with(refs=(ref,))
        return Hit(self.step.with_target(target), lookup, same_node=True)

    def _conditions_ahead(self) -> tuple[Check, ...]:
        """Check, before the repaired action, which conditions from this step on already hold.

        One that cannot be checked counts as holding, which at worst sends the repair to review.
        """
        run, steps = self.run, self.run.plan.program.steps
        tab_steps = (i for i, step in enumerate(steps) if isinstance(step, SwitchTab | CloseTab))
        leaves_the_tab = next((i for i in tab_steps if i > self.index), len(steps) + 1)
        outputs = [step.into for step in steps if isinstance(step, Read)]
        with_blanks = dict.fromkeys(outputs, "") | run.values
        checks = []
        for at, condition in conditions_of(run.plan.program):
            position = len(steps) if at is None else at
            if position >= self.index:
                filled = run.filled(condition)
                # A condition on an output that is still to be read cannot be asked yet.
                unread = fill(condition, with_blanks) != filled
                any_tab = position >= leaves_the_tab
                held = unread or run.page.holds(filled, any_tab=any_tab) is not False
                checks.append(Check(step_index=at, condition=condition, held=held))
        return tuple(checks)

    def _refs(self, target: Target) -> tuple[str, ...]:
        return self.run.find(target, self.step.action).refs

    def _inspect(self, ref: str, target: Target) -> Element | None:
        return self.run.page.inspect(ref, self.run.filled(target))


def _identity(element: Element) -> tuple[str, ...]:
    return element.role, element.name, element.href, element.query_key, element.record
