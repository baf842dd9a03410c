"""Finding a step's element: look up, wait, and if the rules allow it, repair."""

import dataclasses
import math
import time
from typing import Literal, NamedTuple

from store.program import (
    MAX_WAIT_MS,
    Attempt,
    Check,
    CloseTab,
    Code,
    Decline,
    Declined,
    Element,
    Failure,
    GateReport,
    ProgramError,
    Read,
    RepairProposal,
    Step,
    SwitchTab,
    Target,
    conditions_of,
    fill,
    had_peer,
    in_scope,
    target_of,
    tidy,
)
from store.rules import assert_attempt, target_key, why_unrepairable, witnesses
from store.run._asking import ask
from store.run._context import Context
from store.run._derive import derive_target
from store.run._gatekeeper import AskAPerson
from store.run._impostors import goes_by_place, why_another
from store.run._protocols import Lookup, Observation, RepairRequest, look_of

# The proposers of a learned wait, and of a target that the step had before.
WAIT = "wait"
EARLIER = "earlier version"


class Hit(NamedTuple):
    """`guess` is set if the element is not the one that the step's own target finds."""

    step: Step
    lookup: Lookup
    repaired: bool = False
    guess: Literal["", "convinced", "unsure"] = ""


class Locator:
    def __init__(self, run: Context, index: int, target: Target) -> None:
        self.run = run
        self.index = index
        self.target = target
        self.step = run.plan.program.steps[index]
        self.planned = run.plan.steps[index]
        self.start = time.monotonic()
        self.ceiling = self.start + run.options.max_lookup_wait_ms / 1000
        self.wait_ms = max(run.options.lookup_wait_ms, target.lookup_wait_ms or 0)
        self.lookup = Lookup()
        self.matches = 0  # the largest number of matches seen after the first wait
        self.cut_short = False
        self.impostor: str | None = None  # why the target's one match does not count

    def locate(self) -> Hit | None:
        """The one element to act on; None for an optional step whose target is absent."""
        run = self.run
        if run.poll(self._is_hit, self.start + self.wait_ms / 1000):
            return Hit(self.step, self.lookup)
        self.matches = len(self.lookup.refs)
        if self.step.optional and not self.matches:
            return None
        if not self.matches and self._is_further_down():
            return Hit(self.step, self.lookup)
        repairer = run.options.repairer if run.options.repair else None
        origin = None if self.planned.chosen else self.planned.origin
        if self.step.optional or not repairer or origin is None or self._was_edited_before():
            raise self._failure(self._observe())
        if bar := why_unrepairable(run.plan.program, self.index):
            if self._watch() and self.matches < 2:
                return Hit(self.step, self.lookup)
            message = f"{self._failure(self._observe()).message} {bar[1]}"
            raise ProgramError(bar[0], message)
        run.poll(lambda: self._turned_up() or run.page.settled(), self.ceiling)
        if self._turned_up():
            return self._learn_wait()
        if hit := self._earlier_target(origin):
            return hit
        request = self._request(self._observe())
        answer = run.setup.secrets.scrub(ask(repairer, request))
        # The target itself may have come while the repairer thought, and it outranks any guess.
        if isinstance(answer, RepairProposal) and (self.matches > 1 or not self._turned_up()):
            return self._try(answer, request)
        if isinstance(answer, Decline):
            run.found.declines.append(Declined(step_index=self.index, decline=answer))
        if self._watch():
            return self._learn_wait()
        raise self._failure(request.observation, answer)

    def _was_edited_before(self) -> bool:
        """Whether --mend gave an earlier step another target for the same one.

        Then the same choice is to be made here, and not a guess.
        """
        stored = self.run.setup.program.steps
        edited = [e.origin for e in self.run.plan.steps[: self.index] if e.chosen]
        old_targets = [target_of(stored[at]) for at in edited if at is not None]
        return self.run.options.mend and self.target in old_targets

    def _is_further_down(self) -> bool:
        """In a virtual list or a feed, which has only some of its rows in the page."""
        if self.target.in_viewport or self.impostor:
            return False
        target = self.run.filled(self.target)
        return self.run.page.scroll_to(target, self.step.action) and self._is_hit()

    def _is_hit(self) -> bool:
        def has_arrived() -> bool:
            self.lookup = self.run.find(self.target, self.step.action)
            return not self.lookup.leaving

        self.run.poll(has_arrived, math.inf)  # the driver sets the limit
        self.impostor = self._impostor()
        if self.impostor:
            self.lookup = Lookup()
        return len(self.lookup.refs) == 1

    def _impostor(self) -> str | None:
        seen, remembered = self.lookup.fingerprint, self.planned.remembered
        if not seen or not remembered or self.planned.chosen or isinstance(self.step, Read):
            return None
        if not goes_by_place(self.target):
            return None

        def others() -> list[Element]:
            return [each for each in self._observe().elements if each.ref not in self.lookup.refs]

        why = why_another(self.target, remembered, seen, self.run.values.values(), others)
        if not why:
            return None
        old = remembered.element
        return f"It finds {seen.element}, which is not the {old} of the last passing run: {why}."

    def _turned_up(self) -> bool:
        hit = self._is_hit()
        self.matches = max(self.matches, len(self.lookup.refs))
        return hit

    def _watch(self) -> bool:
        """Rule 5: lateness is worth waiting out, and ambiguity is not."""
        self.run.poll(lambda: self.matches > 1 or self._turned_up(), self.ceiling)
        return len(self.lookup.refs) == 1

    def _observe(self) -> Observation:
        observation = self.run.page.observe(self.run.filled(self.target))
        self.cut_short = observation.cut_short
        self.run.found.shown_before_guess = frozenset(map(look_of, observation.elements))
        return observation

    def _request(self, observation: Observation) -> RepairRequest:
        def on_difference(ask_a_person: AskAPerson) -> None:
            self.run.gate.ask_a_person = ask_a_person

        failure = Failure.of(self._failure())
        request = request_for(self.run, self.index, self.target, failure, observation)
        return dataclasses.replace(request, on_difference=on_difference)

    def _earlier_target(self, origin: int) -> Hit | None:
        history = self.run.setup.history
        barred = self.run.plan.barred_at(self.index)
        ruled_out = {target_key(self.target), *history.blocked}
        for target in history.earlier_targets(origin) if self.matches < 2 else ():
            key = target_key(target)
            target = target.copy_with(or_selector=None)  # a fallback is not what it was called
            if key in ruled_out or goes_by_place(target) or any(e.covers(key) for e in barred):
                continue
            refs = self._refs(target)
            live = self._inspect(refs[0], target) if len(refs) == 1 else None
            if live and not self._stood_beside_it(live):
                attempt = self._attempt(EARLIER, live.ref).copy_with(
                    known=True, element=live, new_target=target, matches=1
                )
                return self._admit(self._as_a_guess(attempt), live.ref)
        return None

    def _stood_beside_it(self, live: Element) -> bool:
        """What stood beside the step's target on the last passing run is another control."""
        remembered = self.planned.remembered
        if not remembered or live.role != remembered.element.role:
            return False
        return live.name != remembered.element.name and had_peer(remembered, live.name)

    def _learn_wait(self) -> Hit:
        late = time.monotonic() - self.start
        wait = min(math.ceil(1.5 * late) * 1000, self.run.options.max_lookup_wait_ms)
        own_key = target_key(self.target)
        barred = any(each.covers(own_key) for each in self.run.plan.barred_at(self.index))
        if self.matches < 2 and not self.cut_short and (barred or wait <= self.wait_ms):
            return Hit(self.step, self.lookup)  # it was not late enough to learn a wait
        ref = self.lookup.refs[0]
        attempt = self._attempt(WAIT, ref).copy_with(
            new_target=self.target.copy_with(lookup_wait_ms=wait),
            element=self._inspect(ref, self.target),
            matches=1,
        )
        return self._admit(attempt, ref)

    def _try(self, proposal: RepairProposal, request: RepairRequest) -> Hit:
        ref, observation = proposal.ref, request.observation
        seen = next((element for element in observation.elements if element.ref == ref), None)
        live = self._inspect(ref, self.target) if seen else None
        attempt = self._attempt(proposal.proposer or "unknown", ref).copy_with(
            tab_id=request.tab_id, proposal=proposal, page=observation.page
        )
        if seen and live and _identity(live) == _identity(seen):
            target, matches = derive_target(self.target, live, self.run.values, self._refs)
            if proposal.lookup_wait_ms:
                target = target.copy_with(lookup_wait_ms=min(proposal.lookup_wait_ms, MAX_WAIT_MS))
            attempt = attempt.copy_with(element=live, new_target=target, matches=matches)
        return self._admit(self._as_a_guess(attempt), ref)

    def _as_a_guess(self, attempt: Attempt) -> Attempt:
        """With what the rules must know before it acts: about rejections, and about the gate."""
        rejected = [each.target for each in self.run.plan.barred_at(self.index) if each.target]
        refs = (attempt.element.ref,) if attempt.element else None
        attempt = attempt.copy_with(was_rejected=any(self._refs(t) == refs for t in rejected))
        expected = self.run.gate.expected_from(self.index)
        if expected is None:
            return attempt
        if any(each.opaque and each.is_required for each in expected):
            report = GateReport(words="would send a request that does not say what it calls")
            return attempt.copy_with(effect="opaque", gate=report)
        return attempt.copy_with(gate=GateReport(words="did not act"))

    def _attempt(self, proposer: str, ref: str) -> Attempt:
        run, remembered = self.run, self.planned.remembered
        return Attempt(
            step_index=self.index,
            tab_id=run.page.tab().id,
            proposer=proposer,
            error=Failure.of(self._failure()),
            ambiguous=self.matches > 1 or self.cut_short,
            already_dispatched=run.found.has_acted(self.index),
            old_target=self.target,
            old_element=run.setup.secrets.scrub(remembered.element) if remembered else None,
            picture_before=run.picture(ref),
        )

    def _admit(self, attempt: Attempt, ref: str) -> Hit:
        """Rule 7: check the step that is about to run, and put it on record before it does."""
        run, target = self.run, attempt.new_target or self.target
        try:
            barred = run.plan.barred_at(self.index)
            assert_attempt(run.plan.program, attempt, run.found.record(), barred)
            self._assert_not_blocked_before(attempt, target)
            attempt = attempt.copy_with(before=self._conditions_ahead())
            if run.options.propose_only:
                raise ProgramError(
                    Code.PROPOSED,
                    f"It would have used {target} for {self.target}. Run without --propose-only "
                    "to try that.",
                )
        except ProgramError as error:
            attempt = attempt.copy_with(refusal=Failure.of(error), effect="unseen", gate=None)
            raise
        finally:
            run.found.announce(attempt, flush=True)
            run.tell(attempt)
        lookup = Lookup(refs=(ref,), fingerprint=run.find(target, self.step.action).fingerprint)
        hit = Hit(self.step.with_target(target), lookup, repaired=True)
        if attempt.proposer == WAIT and not attempt.proposal:
            return hit
        is_unsure = attempt.proposal and attempt.proposal.unsure
        return hit._replace(guess="unsure" if is_unsure else "convinced")

    def _assert_not_blocked_before(self, attempt: Attempt, target: Target) -> None:
        words = self.run.setup.history.blocked.get(target_key(target))
        is_a_persons = attempt.proposer.startswith("person:")  # who is asked about a difference
        if words and attempt.proposal and not is_a_persons:
            raise ProgramError(
                Code.EFFECT_CHANGED,
                f"On an earlier run of this version, the guess {target} {words}. It is not tried "
                "again.",
            )

    def _conditions_ahead(self) -> tuple[Check, ...]:
        """What cannot be told counts as having held, which can only send a repair to review."""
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

    def _failure(
        self, observation: Observation | None = None, answer: RepairProposal | Decline | None = None
    ) -> ProgramError:
        target = self.run.shown(self.target)
        code = Code.TARGET_NOT_FOUND
        parts = [f"Nothing matches {target}.", self.impostor]
        if self.matches > 1:
            code = Code.TARGET_AMBIGUOUS
            parts = [f"{self.matches} elements match {target}.", "Narrow the target with `within`."]
        if observation:
            url = self.run.page.tab().url
            if not in_scope(url, self.run.found.header.scope):
                parts.append(f"The page is at {url}, outside the program's scope.")
            if nearest := _nearest(target, observation):
                parts.append(f"Nearest: {nearest}.")
        for each in (*answer.after, answer) if answer else ():
            if each.proposer != "built-in":  # its doubts about a likely control are the diagnosis
                parts.append(f"The repairer {each.proposer} declined: {'; '.join(each.reasons)}.")
        return ProgramError(code, " ".join(filter(None, parts)), self.index)


def request_for(
    run: Context, index: int, target: Target, failure: Failure, observation: Observation | None
) -> RepairRequest:
    program = run.plan.program
    return RepairRequest(
        program=program.name,
        step_index=index,
        tab_id=run.page.tab().id,
        step=program.steps[index],
        target=run.shown(target),
        error=failure,
        observation=observation or Observation(),
        fingerprint=run.setup.secrets.scrub(run.plan.steps[index].remembered),
        expect=run.shown(tuple(condition for _, condition in witnesses(program, index))),
        highlight=run.page.highlight,
        effects=run.gate.expected_from(index),
    )


def _identity(element: Element) -> tuple[str, ...]:
    return element.role, element.name, element.href, element.query_key, element.record


def _nearest(target: Target, observation: Observation) -> str:
    from rapidfuzz import fuzz

    wanted = tidy(target.name or target.text or "").lower()

    def likeness(element: Element) -> float:
        name = fuzz.WRatio(wanted, element.name.lower())
        return name + 20 * (element.role == target.role) + 100 * (name == 100)

    nearest = sorted(observation.elements, key=likeness, reverse=True)[:3]
    return ", ".join(map(str, nearest))
