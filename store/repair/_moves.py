"""The moves that a person or an agent names, as guesses for the fix session."""

import re
from collections.abc import Mapping, Sequence

from store.program import (
    Click,
    Code,
    Element,
    Goto,
    Param,
    Press,
    ProgramError,
    Read,
    Step,
    Target,
    origin_of,
    origin_template,
    parameters_in,
    target_of,
)
from store.repair._limits import assert_provable
from store.repair._session import FixSession
from store.repair.matching import grade
from store.repair.search import candidates
from store.rules import target_key
from store.run import Guess, why_blocked

_FOCUSED = Target(selector=":focus")
_GIVING = ("fill", "type", "select", "upload", "check", "uncheck")
# Keys that leave a field's text and the clipboard alone.
_HARMLESS_KEY = re.compile(r"(\w+\+)*(Enter|Tab|Escape)|ArrowDown|ArrowUp|F\d+")


def may_edit_text(step: Step) -> bool:
    """Whether it presses a key that could delete, copy or paste."""
    return isinstance(step, Press) and not _HARMLESS_KEY.fullmatch(step.key)


class Moves:
    """Turns the moves of a person or an agent into guesses, and applies them.

    A person's guesses count as convincing. An agent's are graded, as the search's are.
    """

    def __init__(self, session: FixSession, by: str, *, is_a_person: bool) -> None:
        self.session = session
        self.reason = ""  # for the next move
        self._run = session.run
        self._by = by[:200]
        self._is_a_person = is_a_person

    def use(self, target: Target, action: str | None = None) -> None:
        """Give the stopped step another control, or another action."""
        at = self._open_step()
        step = self._run.plan.step(at)
        if not target_of(step):
            raise _invalid(f"A {step.action} step like this has no target. Replace the step.")
        if action:
            step = Step.model_validate(step.plain() | {"action": action})

        guess = self._guess("use", at, step.with_target(target))
        # If the last choice only showed this control, that click is kept as a step before it.
        opener = self._last_choice(at)
        if opener and guess.element and guess.element.is_new:
            click = Click(action="click", target=opener)
            self.take([Guess(kind="open", at=at, step=click, unsure=True), guess])
        else:
            self.take([guess])

    def replace(self, step: Step) -> None:
        """Put another step in the place of the stopped one. Its conditions stay."""
        at = self._open_step()
        expect = self._run.plan.step(at).expect
        if step.expect not in ((), expect):
            raise _invalid("The step keeps its conditions, so leave `expect` out.")
        self.take([self._guess("replace", at, step.copy_with(expect=expect))])

    def insert(self, step: Step) -> Target | None:
        """Insert a step.

        A click that did nothing is taken out again, and its target is returned.
        """
        session, before = self.session, self.session.current
        acted = session.unfinished_step
        at = self._open_step() if acted is None else acted
        guess = self._guess("insert", at, self._with_the_focus(step))
        self.take([guess.copy_with(follows=acted is not None)])

        if self._was_idle(
            guess, before_text=before.sight and (before.sight.text, before.sight.controls)
        ):
            session.undo()
            return target_of(step)
        return None

    def insert_done(self, steps: Sequence[Step], params: Mapping[str, Param]) -> None:
        """Insert steps that a person has already carried out in the browser window."""
        acted = self.session.unfinished_step
        at = self._open_step() if acted is None else acted
        common = {"kind": "insert", "at": at, "follows": acted is not None, "params": dict(params)}
        self.session.note_done_by_hand([self._signed(Guess(step=e, **common)) for e in steps])

    def skip(self) -> None:
        self.take([self._guess("drop", self._open_step(), None)])

    def take(self, guesses: Sequence[Guess]) -> None:
        signed = [self._signed(each) for each in guesses]
        for each in signed:
            assert_provable(self._run, each, self._run.page.address())
        self.session.apply(signed)

    def _guess(self, kind: str, at: int, step: Step | None) -> Guess:
        if step:
            step = self.session.targets.for_any_values(step)
        target = target_of(step) if step else None
        element = self.session.element_of(target, step.action) if step and target else None
        if step and target and element:
            step = step.with_target(self.session.targets.with_its_wait(target, element))
        guess = Guess.model_validate({"kind": kind, "at": at}).copy_with(step=step, element=element)
        if self._is_a_person:
            return guess
        if target:
            self._assert_rejected_nowhere(target, element)
        if step:
            self._assert_keeps_the_values(guess, step)
        if step and guess.chooses_the_control:
            self._assert_follows_the_parameters(at, step)
        return guess.copy_with(unsure=not self._is_convincing(guess))

    def _is_convincing(self, guess: Guess) -> bool:
        stop = self.session.current
        if guess.chooses_the_control and guess.element and stop.lookup:
            match = grade(stop.lookup, guess.element)
            if match.grade == "excluded" and not self._is_disposable():
                message = f"{guess.element} is not tried on a live site: {match.reason}."
                raise ProgramError(Code.STORE_NOT_ALLOWED, message)
            return match.grade == "convincing" and len(stop.matches) < 2

        def effect(each: Guess) -> object:
            control = each.element.ref if each.element else str(each.step)
            return each.step and each.step.action, control

        known = (each.guesses[0] for each in candidates(stop) if len(each.guesses) == 1)
        return any(effect(each) == effect(guess) and not each.unsure for each in known)

    def _assert_keeps_the_values(self, guess: Guess, step: Step) -> None:
        """A move may not change what another stored step has read, or has put into a field."""
        run, plan, element = self._run, self._run.plan, guess.element
        if isinstance(step, Read) and (guess.inserts or plan.insertion(guess.at)):
            raise ProgramError(Code.STORE_NOT_ALLOWED, "Only a person may add a step that reads.")
        if not element or not (step.action in _GIVING or may_edit_text(step)):
            return
        done = (id for id in plan.ids if run.state.has_acted(id) and not plan.insertion(id))
        others = (id for id in done if guess.inserts or id != guess.at)
        for id in (each for each in others if plan.step(each).action in _GIVING):
            target = plan.target(id)
            if target and element.ref in run.find(target, plan.step(id).action).refs:
                message = f"Only a person may change the value that step {id + 1} gives."
                raise ProgramError(Code.STORE_NOT_ALLOWED, message)

    def _assert_follows_the_parameters(self, at: int, step: Step) -> None:
        """Raise if the stored step chose its record by a parameter, and the new step does not.

        A fixed address, id or position would act on the same record in every run.
        """
        plan, target = self._run.plan, target_of(step)
        if target and not (target.selector or target.href or target.test_id or target.within):
            return  # a name alone is safe: the run stops if several records have it
        stored = self._run.setup.program.steps[plan.origin(at)]
        old = stored.url if isinstance(stored, Goto) else target_of(stored)
        gotos = (each for each in plan.program.steps if isinstance(each, Goto))
        sites = parameters_in(tuple(origin_template(each.url) for each in gotos))
        serving = (plan.step(e) for e in plan.ids if e != at and plan.origin(e) == plan.origin(at))
        if lost := parameters_in(old) - sites - parameters_in((step, *serving)):
            message = f"The step must still find its record by {{{{{min(lost)}}}}}."
            raise ProgramError(Code.STORE_NOT_ALLOWED, message)

    def _assert_rejected_nowhere(self, target: Target, element: Element | None) -> None:
        """Raise if this control is blocked on any step of the program.

        Otherwise a choice that was rejected for one step could come back as a step inserted before
        the next.
        """
        for origin in {each.step_index for each in self._run.setup.history.blocked}:
            if why := why_blocked(self._run, origin, target_key(target), element):
                raise ProgramError(Code.REJECTED, f"{target} is blocked in this program: {why}.")

    def _signed(self, guess: Guess) -> Guess:
        return guess.copy_with(
            by=self._by,
            by_a_person=self._is_a_person,
            unsure=guess.unsure and not self._is_a_person,
            reason=self._run.setup.secrets.scrub(self.reason)[:1_000],
        )

    def _with_the_focus(self, step: Step) -> Step:
        """Give a key press without a target the focused control as its target.

        A later run does not pause here, so the step needs a target to wait for.
        """
        if not isinstance(step, Press) or step.target:
            return step
        focused = self.session.element_of(_FOCUSED, "press")
        is_a_control = focused and focused.tag not in ("body", "html")
        target = self.session.targets.of(focused, "press") if focused and is_a_control else None
        return step.copy_with(target=target)

    def _was_idle(self, guess: Guess, before_text: object) -> bool:
        """Whether an inserted click sent nothing, and left the page just as it was."""
        stop, element = self.session.stop, guess.element
        if not (stop and stop.sight and element and guess.step and guess.step.action == "click"):
            return False
        acted = stop.last_acted
        if acted is None or not stop.plan.insertion(acted) or stop.plan.origin(acted) != guess.at:
            return False
        has_sent = any(
            not e.decision.is_background for e in self._run.state.requests.get(acted, ())
        )
        is_a_command = element.role in ("button", "link", "generic")
        return (
            is_a_command and not has_sent and (stop.sight.text, stop.sight.controls) == before_text
        )

    def _last_choice(self, at: int) -> Target | None:
        """The target that a guess gave this step, if its click has only changed the page."""
        plan, state = self._run.plan, self._run.state
        has_clicked = at == state.last_acted and plan.step(at).action == "click"
        is_a_choice = plan.control_guess(at) is not None and not plan.insertion(at)
        return plan.target(at) if has_clicked and is_a_choice and not state.stop else None

    def _is_disposable(self) -> bool:
        return origin_of(self._run.page.address()) in self._run.options.disposable_origins

    def _open_step(self) -> int:
        if (at := self.session.open_step) is None:
            raise _invalid("The action is done, and is never repeated. Use `expect` or `insert`.")
        return at


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
