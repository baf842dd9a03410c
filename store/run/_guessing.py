"""The one way to a guess: for a repairer, an earlier target, the search, a person and an agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from store.program import (
    INSERTING,
    Attempt,
    Code,
    Element,
    Failure,
    Param,
    Program,
    ProgramError,
    Step,
    Target,
    move_in_words,
    target_of,
)
from store.rules import assert_attempt, assert_proposable, target_key, why_unrepairable
from store.run import _events as events
from store.run._context import Context
from store.run._plan import Guess, GuessKind, Plan
from store.run._story import moves_of

_NO_TARGET = Target(role="document")


@dataclass(frozen=True, kw_only=True)
class Intent:
    """What somebody wants done at the step with the id `at`.

    `step` is that step as it is to be, or a new one that `follows` it or comes before it. A repair
    has its `attempt` in place of a step.
    """

    kind: GuessKind
    at: int
    step: Step | None = None
    attempt: Attempt | None = None
    element: Element | None = None
    convinced: bool = True
    follows: bool = False
    may_read: bool = False
    is_a_long_shot: bool = False  # nothing but its request could speak for it
    is_a_neighbour: bool = False  # it stood beside the old control
    params: Mapping[str, Param] = field(default_factory=dict)

    def __str__(self) -> str:
        return move_in_words(self.kind, target_of(self.step) if self.step else None, self.step)


def guess(
    run: Context, plan: Plan, changes: Sequence[Intent], *, by: str, is_a_person: bool = False
) -> Plan:
    """The plan with these changes, once they are checked and in the journal. The gate is then up.

    Raises if the options, a pin, a bar or the rules forbid one of them. `Context.adopt` takes the
    plan into use.
    """
    made: list[Guess] = []
    follow_up: int | None = None  # further steps that follow an action come after this one
    for change in changes:
        at = follow_up if change.follows and follow_up is not None else change.at
        new = _as_a_guess(run, plan, change, by, is_a_person)
        try:
            _assert_allowed(run, plan, new, change)
        except ProgramError as error:
            _note_the_refusal(run, plan, new, error)
            raise
        plan = _with(run, plan, new, change, at)
        made.append(new)
        follow_up = new.step if change.follows else follow_up
    if any(each.attempt is None for each in changes):
        _assert_a_sound_edit(run, plan, is_a_person=is_a_person)
    for each in made:
        run.story.announce(events.Guessed(guess=each), flush=each is made[-1])
    if any(each.kind != "wait" for each in made):
        run.gate.hold()
    return plan


def why_barred(run: Context, origin: int, key: str, element: Element | None = None) -> str | None:
    """Who ruled this change out, and how. Any target for the same control counts."""
    action = run.setup.program.steps[origin].action
    for bar in (each for each in run.setup.history.barred if each.step_index == origin):
        is_its_control = (
            element and bar.target and run.find(bar.target, action).refs == (element.ref,)
        )
        if (key and bar.covers(key)) or is_its_control:
            return bar.why or "a person ruled it out"
    return None


def key_of(change: Intent) -> str:
    """As the rules name a move that is barred."""
    target = target_of(change.step) if change.step else None
    names_a_control = change.kind == "use" or change.kind in INSERTING
    return target_key(target) if target and names_a_control else change.kind


def _as_a_guess(run: Context, plan: Plan, change: Intent, by: str, is_a_person: bool) -> Guess:
    origin = plan.origin(change.at)
    inserts = change.kind in INSERTING
    names_a_control = inserts or change.kind in ("use", "drop")
    new_target = target_of(change.step or plan.step(change.at)) if names_a_control else None
    attempt = change.attempt or Attempt(
        step_index=origin,
        proposer=by,
        old_target=target_of(run.setup.program.steps[origin]) or _NO_TARGET,
        new_target=new_target,
        element=change.element,
        matches=1,
    )
    id = run.new_id()
    return Guess(
        id=id,
        kind=change.kind,
        step=id if inserts else change.at,
        origin=origin,
        attempt=attempt,
        convinced=change.convinced,
        follows=change.follows,
        may_read=change.may_read,
        is_a_long_shot=change.is_a_long_shot,
        is_a_neighbour=change.is_a_neighbour,
        by_a_person=is_a_person,
    )


def _assert_allowed(run: Context, plan: Plan, new: Guess, change: Intent) -> None:
    """Rule 7: checked before it acts. A person at the page may undo any pin or bar."""
    if new.by_a_person and not change.attempt:
        return
    if not run.options.repair:
        raise ProgramError(Code.STORE_NOT_ALLOWED, "This run may not guess.")
    if change.attempt:
        _assert_a_lawful_repair(run, plan, new)
    else:
        bar = why_unrepairable(plan.program, plan.index(change.at))
        leaves_the_step_alone = new.kind in INSERTING and not new.follows
        if bar and not (bar[0] == Code.PINNED and leaves_the_step_alone):
            raise ProgramError(*bar)
        if why := why_barred(run, new.origin, key_of(change), change.element):
            raise ProgramError(Code.REJECTED, f"This change is barred on this step: {why}.")
    if run.options.propose_only:
        raise ProgramError(
            Code.PROPOSED,
            f"It would have used {new.attempt.new_target} for {new.attempt.old_target}. "
            "Run without --propose-only to try that.",
        )


def _assert_a_lawful_repair(run: Context, plan: Plan, new: Guess) -> None:
    attempt, history = new.attempt, run.setup.history
    own = (each for each in history.barred if each.step_index == new.origin)
    barred = [each._replace(step_index=attempt.step_index) for each in own]
    assert_attempt(plan.program, attempt, run.story.record(), barred)
    words = history.blocked.get(target_key(attempt.new_target or attempt.old_target))
    if words and attempt.proposal and not new.by_a_person:  # who is asked about a difference
        raise ProgramError(
            Code.EFFECT_CHANGED,
            f"On an earlier run of this version, the guess {attempt.new_target} {words}. "
            "It is not tried again.",
        )


def _note_the_refusal(run: Context, plan: Plan, new: Guess, error: ProgramError) -> None:
    """A refused repair is history too. A refused move was only an idea."""
    if new.kind in ("repair", "wait"):
        attempt = new.attempt.copy_with(refusal=Failure.of(error), effect="unseen", gate=None)
        refused = new.copy_with(attempt=attempt)
        run.story.announce(events.Guessed(guess=refused), flush=True)
        run.adopt(Plan(plan.program, plan.ids, (*plan.guesses, refused)))
        run.tell(attempt)


def _with(run: Context, plan: Plan, new: Guess, change: Intent, at: int) -> Plan:
    if change.kind == "drop":
        was_inserted = plan.insertion(at) is not None
        plan = _dropped(plan, at)
        if was_inserted:
            return plan
    elif change.kind in INSERTING and change.step:
        plan = _inserted(plan, at, new, change.step)
    elif change.step:
        if change.kind == "use":
            plan = plan.without_choice(at, run.setup.program)
        plan = plan.with_step(at, change.step)
        is_as_stored = (
            at < len(run.setup.program.steps) and change.step == run.setup.program.steps[at]
        )
        if is_as_stored or (change.kind == "use" and plan.insertion(at)):
            return plan
    program = plan.program
    if change.params:
        program = program.copy_with(params={**change.params, **program.params})
    return Plan(program, plan.ids, (*plan.guesses, new))


def _inserted(plan: Plan, at: int, new: Guess, step: Step) -> Plan:
    """A step that follows an action comes between that action and its conditions."""
    if not new.follows:
        return plan.with_inserted(plan.index(at), new.step, step)
    acted = plan.step(at)
    step = step.copy_with(expect=(*step.expect, *acted.expect))
    plan = plan.with_step(at, acted.copy_with(expect=()))
    return plan.with_inserted(plan.index(at) + 1, new.step, step)


def _dropped(plan: Plan, at: int) -> Plan:
    """Its conditions go to the step before it, which has now done its work."""
    conditions, index = plan.step(at).expect, plan.index(at)
    if conditions and index:
        before = plan.program.steps[index - 1]
        changed = before.copy_with(expect=(*before.expect, *conditions))
        plan = plan.with_step(plan.ids[index - 1], changed)
    return plan.without_step(at)


def _assert_a_sound_edit(run: Context, plan: Plan, *, is_a_person: bool) -> None:
    assert_valid(run, plan.program)
    if run.story.header.mend and not is_a_person:
        moves = moves_of(plan.guesses, plan.ids)
        assert_proposable(run.setup.program, plan.program, moves, run.story.header.rules)


def assert_valid(run: Context, program: Program) -> None:
    if run.setup.secrets.remove(program) != program:
        message = "That would store a secret. Write its {{placeholder}} instead."
        raise ProgramError(Code.INVALID, message)
    try:
        Program.model_validate(program.plain())
    except ValidationError as error:
        message = f"The program would not be valid: {error.errors()[0]['msg']}"
        raise ProgramError(Code.INVALID, message) from None
