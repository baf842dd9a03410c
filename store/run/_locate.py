"""Finding a step's element: look up, wait, and if the rules allow it, repair."""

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
    Code,
    Decline,
    Element,
    Enter,
    Failure,
    Fingerprint,
    GateReport,
    Press,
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
    literal,
)
from store.rules import target_key, why_unrepairable, witnesses
from store.run import events
from store.run._acting import Hit
from store.run._asking import ask
from store.run._derive import derive_target, without_a_changing_id
from store.run._guessing import why_blocked, with_guesses
from store.run._mismatches import goes_by_place, shifted_column, why_another, why_another_column
from store.run._plan import Guess
from store.run._proof import requests_that_prove
from store.run._protocols import (
    Lookup,
    Observation,
    Repairer,
    RepairRequest,
    can_prove,
    proposal_for,
)
from store.run._run import ActiveRun

# The proposers of a learned wait, of a target that the step had before, and of a known rename.
WAIT = "wait"
EARLIER = "earlier version"
OTHER_PROGRAM = "another program"


_FOCUSED = Target(selector=":focus")
_SOON_SECONDS = 0.3  # after which a missing target is worth a look at other programs' renames


def locate(run: ActiveRun, id: int) -> Hit | None:
    """The one element to act on; None for an optional step whose target is absent."""
    step, target = run.plan.step(id), run.plan.target(id)
    if id == run.state.resumed.pause_at:
        run.poll(run.page.settled, time.monotonic() + run.options.lookup_wait_ms / 1000)
        raise ProgramError(Code.TARGET_NOT_FOUND, "The run has gone back to this step.")

    if target:
        hit = _Locator(run, id, target).locate()
    else:
        focused = run.find(_FOCUSED, "press").fingerprint if _presses_enter(step) else None
        hit = Hit(step, Lookup(fingerprint=focused))
    if hit and not run.plan.control_guess(id):
        _assert_same_effect(run, id, hit)
    return hit


def _presses_enter(step: Step) -> bool:
    if isinstance(step, Enter):
        return step.action == "type" and "\n" in step.value
    return isinstance(step, Press) and step.key in ("Enter", "NumpadEnter")


def _assert_same_effect(run: ActiveRun, id: int, hit: Hit) -> None:
    """The target still matches, but the page around it can give the action another meaning."""
    then, now, step = run.remembered(id), hit.lookup.fingerprint, hit.step
    if not then or not now:
        return

    if isinstance(step, Read) and step.shape == "rows" and (heading := shifted_column(then, now)):
        columns = ", ".join(f'"{each}"' for each in now.columns)
        raise ProgramError(
            Code.ACTION_FAILED,
            f'The column "{heading}" is no longer where it was: the table now has {columns}. To '
            "read it as it is now, choose the table again in `store fix`.",
        )

    old, new = then.default_button, now.default_button
    if _presses_enter(step) and old and new and not _is_the_same_button(run, id, old, new):
        raise ProgramError(
            Code.ACTION_FAILED,
            f"Enter would now press {new}. On the last passing run it pressed {old}. Replace the "
            "step with a click on the right button, in `store fix`.",
        )


def _is_the_same_button(run: ActiveRun, id: int, old: Element, new: Element) -> bool:
    if (old.name, old.field, old.choice) == (new.name, new.field, new.choice):
        return True
    target = Target(role=old.role, name=literal(old.name) or None)
    if (old.field, old.choice) != (new.field, new.choice) or run.find(target, "click").refs:
        return False
    failure, observation = Failure(code=Code.TARGET_NOT_FOUND), Observation(elements=(new,))
    request = request_for(run, id, target, failure, observation)
    [match] = run.setup.rank(dataclasses.replace(request, fingerprint=Fingerprint(element=old)))
    return match.grade == "convincing"


class _Locator:
    def __init__(self, run: ActiveRun, id: int, target: Target) -> None:
        self.run = run
        self.id = id
        self.index = run.plan.index(id)
        self.target = target
        self.step = run.plan.step(id).with_target(target)
        self.is_guessed = run.plan.control_guess(id) is not None
        self.remembered = run.remembered(id)
        self.start = time.monotonic()
        self.ceiling = self.start + run.options.max_lookup_wait_ms / 1000
        self.wait_ms = max(run.options.lookup_wait_ms, target.lookup_wait_ms or 0)

        self.lookup = Lookup()
        self.matches = 0  # the largest number of matches seen after the first wait
        self.cut_short = False
        self.mismatch: str | None = None  # why the target's one match does not count

    def locate(self) -> Hit | None:
        run = self.run
        self._wait(lambda: self._is_hit() or self._is_renamed(), self.start + self.wait_ms / 1000)
        if len(self.lookup.refs) == 1:
            return Hit(self.step, self.lookup)
        self.matches = len(self.lookup.refs)
        if self.step.optional and not self.matches:
            return None

        was_here_before = self.is_guessed or self.id in run.state.seen
        if was_here_before and self._watch():  # a page that is loaded again may take its time
            return Hit(self.step, self.lookup)
        if not self.matches and not self._is_renamed() and self._is_further_down():
            return Hit(self.step, self.lookup)

        repairer = run.options.repairer if run.options.repair else None
        if self.step.optional or not repairer or not self._may_be_repaired():
            raise self._failure(self._observe())
        if breach := why_unrepairable(run.plan.program, self.index):
            if self._watch() and self.matches < 2:
                return Hit(self.step, self.lookup)
            message = f"{self._failure(self._observe()).message} {breach[1]}"
            raise ProgramError(breach[0], message)
        return self._repair(repairer)

    def _may_be_repaired(self) -> bool:
        """A repairer is asked once for each step, and not about one that a fix is working on."""
        state = self.run.state
        guessed = {each.origin for each in state.guesses.values()}
        declined = {each.step_index for each in state.declined}
        return not self.is_guessed and self.id not in guessed | declined

    def _repair(self, repairer: Repairer) -> Hit:
        run = self.run
        run.poll(lambda: self._turned_up() or run.page.settled(), self.ceiling)
        if self._turned_up():
            return self._learn_wait()
        if hit := self._earlier_target():
            return hit

        request = self._request(self._observe())
        answer = run.setup.secrets.scrub(ask(repairer, request))
        if isinstance(answer, Decline):
            answer = self._other_programs_rename(request) or answer
        # The target itself may have come while the repairer thought, and it outranks any guess.
        if isinstance(answer, RepairProposal) and (self.matches > 1 or not self._turned_up()):
            return self._try(answer, request)
        if isinstance(answer, Decline):
            run.log.add(events.GotNoProposal(origin=self.id, decline=answer))

        if self._watch():
            return self._learn_wait()
        raise self._failure(request.observation, answer)

    def _wait(self, done: Callable[[], bool], deadline: float) -> None:
        """A target that is known to be slow gets its time, also in a hurry."""
        if self.target.lookup_wait_ms:
            self.run.poll(done, min(deadline, self.start + self.wait_ms / 1000))
        self.run.wait_for(done, deadline, since=self.start)

    @cached_property
    def _renames(self) -> Sequence[Target]:
        is_worth_it = self.run.options.repair and self._may_be_repaired() and not self.step.optional
        return self.run.setup.history.renames(self.target) if is_worth_it else ()

    def _renamed_control(self) -> str | None:
        """The ref of the control to which another program's repair has changed the same target."""
        found = (self._refs(each) for each in self._renames)
        return next((refs[0] for refs in found if len(refs) == 1), None)

    def _is_renamed(self) -> bool:
        is_time = time.monotonic() > self.start + _SOON_SECONDS and not self.lookup.refs
        return is_time and self._renamed_control() is not None

    def _other_programs_rename(self, request: RepairRequest) -> RepairProposal | None:
        """That repair was proved for another task, so here it is only an unsure guess."""
        ref = self._renamed_control() if request.can_be_proved and not self.matches else None
        ranking = self.run.setup.rank(request) if ref else ()
        if not any(each.element.ref == ref and each.grade != "excluded" for each in ranking):
            return None
        grounds = Decline(proposer=OTHER_PROGRAM, reasons=("the same step was repaired so there",))
        return proposal_for(request, ref or "", grounds).copy_with(unsure=True)

    def _is_further_down(self) -> bool:
        """In a virtual list or a feed, which has only some of its rows in the page."""
        if self.target.in_viewport or self.mismatch or self._is_being_fixed():
            return False
        target = self.run.filled(self.target)
        return self.run.page.scroll_to(target, self.step.action) and self._is_hit()

    def _is_being_fixed(self) -> bool:
        return self.run.state.resumed.hurries and not self._may_be_repaired()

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
        seen, remembered = self.lookup.fingerprint, self.remembered
        if not seen or not remembered or self.is_guessed:
            return None

        def others() -> list[Element]:
            return [each for each in self._observe().elements if each.ref not in self.lookup.refs]

        why = why_another_column(self.target, remembered, seen)
        if not why and goes_by_place(self.target) and not isinstance(self.step, Read):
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
        self._wait(lambda: self.matches > 1 or self._turned_up(), self.ceiling)
        return len(self.lookup.refs) == 1

    def _observe(self) -> Observation:
        observation = self.run.page.observe(self.run.filled(self.target))
        self.cut_short = observation.cut_short
        return observation

    def _request(self, observation: Observation) -> RepairRequest:
        def on_difference(allows: Callable[[str], bool]) -> None:
            self.run.gate.asks = lambda changed: allows("\n".join(changed.lines()))

        failure = Failure.of(self._failure())
        request = request_for(self.run, self.id, self.target, failure, observation)
        return dataclasses.replace(request, on_difference=on_difference)

    def _earlier_target(self) -> Hit | None:
        history = self.run.setup.history
        ruled_out = {target_key(self.target), *history.blocked}
        for target in history.earlier_targets(self.id) if self.matches < 2 else ():
            key = target_key(target)
            target = target.copy_with(or_selector=None)  # a fallback is not what it was called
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
        """What stood beside the step's target on the last passing run is another control."""
        remembered = self.remembered
        if not remembered or live.role != remembered.element.role:
            return False
        return live.name != remembered.element.name and had_peer(remembered, live.name)

    def _learn_wait(self) -> Hit:
        late = time.monotonic() - self.start
        wait = min(math.ceil(1.5 * late) * 1000, self.run.options.max_lookup_wait_ms)
        barred = why_blocked(self.run, self.id, target_key(self.target))
        if self.matches < 2 and not self.cut_short and (barred or wait <= self.wait_ms):
            return Hit(self.step, self.lookup)  # it was not late enough to learn a wait
        ref = self.lookup.refs[0]
        attempt = self._attempt(WAIT).copy_with(
            new_target=self.target.copy_with(lookup_wait_ms=wait),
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
        """With what the rules must know before it acts: about rejections, and about the gate."""
        is_barred = why_blocked(self.run, self.id, "", attempt.element) is not None
        attempt = attempt.copy_with(was_rejected=is_barred)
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
            error=Failure.of(self._failure()),
            ambiguous=self.matches > 1 or self.cut_short,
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
        parts = [f"Nothing matches {target}.", self.mismatch]
        if self.matches > 1:
            code = Code.TARGET_AMBIGUOUS
            parts = [f"{self.matches} elements match {target}.", "Narrow the target with `within`."]
        if observation:
            url = self.run.page.tab().url
            if not in_scope(url, self.run.setup.header.scope):
                parts.append(f"The page is at {url}, outside the program's scope.")
            if nearest := self._nearest(observation):
                parts.append(f"Nearest: {nearest}.")
        for each in (*answer.after, answer) if answer else ():
            if each.proposer != "built-in":  # its doubts about a likely control are the diagnosis
                parts.append(f"The repairer {each.proposer} declined: {'; '.join(each.reasons)}.")
        return ProgramError(code, " ".join(filter(None, parts)), self.index)

    def _nearest(self, observation: Observation) -> str:
        failure = Failure(code=Code.TARGET_NOT_FOUND)
        request = request_for(self.run, self.id, self.target, failure, observation)
        return ", ".join(str(each.element) for each in self.run.setup.rank(request)[:3])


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
        expect=run.shown(tuple(condition for _, condition in witnesses(program, index))),
        highlight=run.page.highlight,
        baseline=requests_that_prove(run.state, id),
    )


def _identity(element: Element) -> tuple[str, ...]:
    return element.role, element.name, element.href, element.query_key, element.record
