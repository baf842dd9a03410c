"""Finding a step's element: look up, wait, and if the rules allow it, repair."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from store.engine._asking import ask
from store.engine._context import Context
from store.engine._derive import derive_target
from store.engine._gatekeeper import Gatekeeper
from store.engine._impostors import goes_by_place, why_another
from store.engine._protocols import Lookup, Observation, RepairRequest
from store.program import (
    MAX_WAIT_MS,
    Attempt,
    Check,
    CloseTab,
    Decline,
    Declined,
    Element,
    Failure,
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
    stored_url,
    tidy,
)
from store.rules import Barred, assert_attempt, target_key, why_unrepairable, witnesses

WAIT, EARLIER = "wait", "earlier version"  # the proposers of a learned wait and of a known target


class Hit(NamedTuple):
    step: Step
    lookup: Lookup
    repaired: bool = False


class Locator:
    def __init__(self, run: Context, gate: Gatekeeper, index: int, target: Target) -> None:
        self.gate, self.asks_a_person = gate, list[Callable[[str], bool]]()
        self.run, self.index, self.target = run, index, target
        self.step, self.options = run.base.steps[index], run.options
        self.start = time.monotonic()
        self.ceiling = self.start + run.options.max_lookup_wait_ms / 1000
        self.wait_ms = max(run.options.lookup_wait_ms, target.lookup_wait_ms or 0)
        self.lookup = Lookup()
        self.matches = 0  # the most that were seen once the step's own wait was over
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
        origin = run.origins[self.index]  # a target that a person has just given is not repaired
        if (
            self.step.optional
            or not self.options.repair
            or not self.options.repairer
            or origin is None
        ):
            raise self._failure(self._observe())
        if bar := why_unrepairable(run.base, self.index):
            if self._watch() and self.matches < 2:
                return Hit(self.step, self.lookup)
            message = f"{self._failure(self._observe()).message} {bar[1]}"
            raise ProgramError(f"PROGRAM_REPAIR_{bar[0]}", message)
        run.poll(lambda: self._turned_up() or run.driver.settled(), self.ceiling)
        if self._turned_up():
            return self._learn_wait()
        if hit := self._earlier_target(origin):
            return hit
        observation = self._observe()
        request = self._request(observation)
        answer = run.secrets.scrub(ask(self.options.repairer, request))
        # The target itself may have come while the repairer thought, and it outranks any guess.
        if isinstance(answer, RepairProposal) and (self.matches > 1 or not self._turned_up()):
            return self._try(answer, request)
        if isinstance(answer, Decline):
            run.declines.append(Declined(step_index=self.index, decline=answer))
        if self._watch():
            return self._learn_wait()
        raise self._failure(observation, answer)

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
        run, seen, known = self.run, self.lookup.fingerprint, self.run.known.get(self.index)
        if not (seen and known and goes_by_place(self.target)) or isinstance(self.step, Read):
            return None
        now = run.secrets.scrub(seen.element)

        def others() -> list[Element]:
            return [each for each in self._observe().elements if each.ref not in self.lookup.refs]

        why = why_another(self.target, known, now, run.values.values(), others)
        return (
            why
            and f"It finds {now}, which is not the {known.element} of the last passing run: {why}."
        )

    def _turned_up(self) -> bool:
        hit = self._is_hit()
        self.matches = max(self.matches, len(self.lookup.refs))
        return hit

    def _watch(self) -> bool:
        """Rule 5: lateness is worth waiting out, and ambiguity is not."""
        self.run.poll(lambda: self.matches > 1 or self._turned_up(), self.ceiling)
        return len(self.lookup.refs) == 1

    def _observe(self) -> Observation:
        observation = self.run.driver.observe(fill(self.target, self.run.values))
        self.cut_short = observation.cut_short
        return self.run.secrets.scrub(observation)

    def _request(self, observation: Observation) -> RepairRequest:
        failure, trial = Failure.of(self._failure()), self.gate.trial_for(self.index)
        return dataclasses.replace(
            request_for(self.run, self.index, self.target, failure, observation),
            effects=trial.expected if trial else None,
            on_difference=self.asks_a_person.append,
        )

    def _earlier_target(self, origin: int) -> Hit | None:
        """One that stood beside the step's target on the last passing run is another control."""
        run, known = self.run, self.run.known.get(self.index)
        ruled_out = {target_key(self.target), *(each.key for each in self._barred()), *run.blocked}
        for target in run.earlier(origin) if self.matches < 2 else ():
            if target_key(target) in ruled_out or goes_by_place(target):
                continue
            refs = self._refs(target)
            live = self._inspect(refs[0]) if len(refs) == 1 else None
            if live and not (
                known and live.name != known.element.name and had_peer(known, live.name)
            ):
                attempt = self._attempt(EARLIER, run.driver.tab()[0], live.ref)
                attempt = attempt.copy_with(known=True, trial=self.gate.trial_for(self.index))
                return self._admit(self._derived(attempt, live), live.ref)
        return None

    def _learn_wait(self) -> Hit:
        late = time.monotonic() - self.start
        wait = min(math.ceil(1.5 * late) * 1000, self.options.max_lookup_wait_ms)
        barred = any(each.key == target_key(self.target) for each in self._barred())
        if self.matches < 2 and not self.cut_short and (barred or wait <= self.wait_ms):
            return Hit(self.step, self.lookup)  # its own target, with nothing to learn
        ref, target = self.lookup.refs[0], self.target.copy_with(lookup_wait_ms=wait)
        attempt = self._attempt(WAIT, self.run.driver.tab()[0], ref)
        return self._admit(
            attempt.copy_with(new_target=target, element=self._inspect(ref), matches=1), ref
        )

    def _try(self, proposal: RepairProposal, request: RepairRequest) -> Hit:
        ref, observation = proposal.ref, request.observation
        seen = next((element for element in observation.elements if element.ref == ref), None)
        live = self._inspect(ref) if seen else None
        attempt = self._attempt(proposal.proposer or "unknown", request.tab_id, ref)
        attempt = attempt.copy_with(
            proposal=proposal, page=observation.page, trial=self.gate.trial_for(self.index)
        )
        if seen and live and _identity(live) == _identity(seen):
            attempt = self._derived(attempt, live, proposal.lookup_wait_ms)
        return self._admit(attempt, ref)

    def _derived(self, attempt: Attempt, live: Element, wait_ms: int | None = None) -> Attempt:
        target, matches = derive_target(self.target, live, self.run.values, self._refs)
        if wait_ms:
            target = target.copy_with(lookup_wait_ms=min(wait_ms, MAX_WAIT_MS))
        rejected = any(e.target and self._refs(e.target) == (live.ref,) for e in self._barred())
        return attempt.copy_with(
            element=live, new_target=target, matches=matches, was_rejected=rejected
        )

    def _attempt(self, proposer: str, tab_id: str, ref: str) -> Attempt:
        run, known = self.run, self.run.known.get(self.index)
        return Attempt(
            step_index=self.index,
            tab_id=tab_id,
            proposer=proposer,
            error=Failure.of(self._failure()),
            ambiguous=self.matches > 1 or self.cut_short,
            already_dispatched=run.steps[self.index].dispatched,
            old_target=self.target,
            old_element=known and run.secrets.scrub(known.element),
            picture_before=run.picture(ref),
        )

    def _admit(self, attempt: Attempt, ref: str) -> Hit:
        """Rule 7: check the step that is about to run, and put it on record before it does."""
        run, target = self.run, attempt.new_target or self.target
        try:
            assert_attempt(run.base, attempt, run.so_far(), run.barred)
            if attempt.proposal and target_key(target) in run.blocked:
                raise ProgramError(
                    "PROGRAM_REPAIR_EFFECT_CHANGED",
                    f"The guess {target} was stopped on an earlier run of this version, because it "
                    "tried to send something else than the old control did. It is not tried again.",
                )
            attempt = attempt.copy_with(before=self._conditions_ahead())
            if self.options.propose_only:
                raise ProgramError(
                    "PROGRAM_REPAIR_PROPOSED",
                    f"It would have used {target} for {self.target}. Run without --propose-only "
                    "to try that.",
                )
        except ProgramError as error:
            attempt = attempt.copy_with(refusal=Failure.of(error))
            raise
        finally:
            run.announce(attempt, flush=True)
            run.tell(attempt)
        self.gate.guard(attempt, next(iter(self.asks_a_person), None))
        lookup = Lookup(refs=(ref,), fingerprint=run.find(target, self.step.action).fingerprint)
        return Hit(self.step.with_target(target), lookup, repaired=True)

    def _conditions_ahead(self) -> tuple[Check, ...]:
        """What cannot be told counts as having held, which can only send a repair to review."""
        run, steps = self.run, self.run.base.steps
        tab_steps = (i for i, s in enumerate(steps) if isinstance(s, SwitchTab | CloseTab))
        leaves = next((i for i in tab_steps if i > self.index), len(steps) + 1)
        outputs = filter(None, (vars(step).get("into") for step in steps))
        with_blanks = dict.fromkeys(outputs, "") | run.values
        checks = []
        for at, condition in conditions_of(run.base):
            position = len(steps) if at is None else at
            if position >= self.index:
                filled = fill(condition, run.values)
                # A condition on an output that is still to be read cannot be asked yet.
                unread = fill(condition, with_blanks) != filled
                held = unread or run.driver.holds(filled, any_tab=position >= leaves) is not False
                checks.append(Check(step_index=at, condition=condition, held=held))
        return tuple(checks)

    def _barred(self) -> list[Barred]:
        return [each for each in self.run.barred if each.step_index == self.index]

    def _refs(self, target: Target) -> tuple[str, ...]:
        return self.run.find(target, self.step.action).refs

    def _inspect(self, ref: str) -> Element | None:
        run = self.run
        return run.secrets.scrub(run.driver.inspect(ref, fill(self.target, run.values)))

    def _failure(
        self, observation: Observation | None = None, answer: RepairProposal | Decline | None = None
    ) -> ProgramError:
        target = self.run.secrets.scrub(fill(self.target, self.run.values))
        code, parts = "PROGRAM_TARGET_NOT_FOUND", [f"Nothing matches {target}."]
        parts += [self.impostor] if self.impostor else []
        if self.matches > 1:
            code, parts = "PROGRAM_TARGET_AMBIGUOUS", [f"{self.matches} elements match {target}."]
            parts.append("Narrow the target with `within`.")
        if observation:
            url = self.run.secrets.scrub(self.run.driver.tab()[1])
            if not in_scope(url, self.run.header.scope):
                parts.append(f"The page is at {stored_url(url)}, outside the program's scope.")
            if nearest := _nearest(target, observation):
                parts.append(f"Nearest: {nearest}.")
            for each in (*answer.after, answer) if answer else ():
                if each.proposer != "built-in":  # its doubts about a likely heir are the diagnosis
                    parts.append(
                        f"The repairer {each.proposer} declined: {'; '.join(each.reasons)}."
                    )
        return ProgramError(code, " ".join(parts), self.index)


def request_for(
    run: Context, index: int, target: Target, failure: Failure, observation: Observation
) -> RepairRequest:
    expect = tuple(condition for _, condition in witnesses(run.base, index))
    return RepairRequest(
        program=run.base.name,
        step_index=index,
        tab_id=run.driver.tab()[0],
        step=run.base.steps[index],
        target=run.secrets.scrub(fill(target, run.values)),
        error=failure,
        observation=observation,
        fingerprint=run.secrets.scrub(run.known.get(index)),
        expect=run.secrets.scrub(fill(expect, run.values)),
        highlight=run.driver.highlight,
    )


def _identity(element: Element) -> tuple[str, ...]:
    return element.role, element.name, element.href, element.query_key, element.record


def _nearest(target: Target, observation: Observation) -> str:
    from rapidfuzz import fuzz

    def likeness(element: Element) -> float:
        name = fuzz.WRatio(tidy(target.name or target.text or "").lower(), element.name.lower())
        return name + 20 * (element.role == target.role) + 100 * (name == 100)

    return ", ".join(
        str(each) for each in sorted(observation.elements, key=likeness, reverse=True)[:3]
    )
