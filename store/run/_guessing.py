"""The one way to make a guess: for a repairer, the search, an agent and a person."""

from collections.abc import Sequence

from pydantic import ValidationError

from store.program import Attempt, Code, Element, Failure, Program, ProgramError, Target, target_of
from store.rules import assert_attempt, assert_proposable, target_key, why_unrepairable
from store.run import events
from store.run._plan import NO_TARGET, Guess, Plan
from store.run._results import moves_of
from store.run._run import ActiveRun


def with_guesses(run: ActiveRun, plan: Plan, guesses: Sequence[Guess]) -> Plan:
    """The plan with these guesses, once they are checked and in the journal.

    Raises if the options, a pin, a rejection or the rules forbid one of them. `ActiveRun.adopt`
    takes the plan into use.
    """
    made = []
    for each in guesses:
        guess = _with_its_evidence(run, plan, each)
        try:
            _assert_allowed(run, plan, guess)
        except ProgramError as error:
            _note_the_refusal(run, plan, guess, error)
            raise
        plan = _with(run, plan, guess)
        made.append(guess)

    if not all(each.is_a_repair for each in made):
        assert_valid(run, plan.program)
    if not any(each.is_a_repair or each.by_a_person for each in made) and not run.setup.asks:
        moves = moves_of(plan.guesses, plan.ids)
        assert_proposable(run.setup.program, plan.program, moves, run.setup.header.rules)

    for each in made:
        run.log.announce(events.Guessed(guess=each), flush=each is made[-1])
    return plan


def why_blocked(
    run: ActiveRun, origin: int, key: str, element: Element | None = None
) -> str | None:
    """Return why this change is blocked, or None if it is not.

    A rejection or a rollback blocks a change, along with any other target for the same control.
    """
    action = run.setup.program.steps[origin].action
    for block in (each for each in run.setup.history.blocked if each.step_index == origin):
        is_its_control = (
            element and block.target and run.find(block.target, action).refs == (element.ref,)
        )
        if (key and block.covers(key)) or is_its_control:
            return block.why or "a person ruled it out"
    return None


def key_of(guess: Guess) -> str:
    """Return the key under which the rules would block this move: its target, or else its kind."""
    target = target_of(guess.step) if guess.step else None
    names_a_control = guess.chooses_the_control or guess.inserts
    return target_key(target) if target and names_a_control else guess.kind


def assert_valid(run: ActiveRun, program: Program) -> None:
    if run.setup.secrets.remove(program) != program:
        message = "That would store a secret. Write its {{placeholder}} instead."
        raise ProgramError(Code.INVALID, message)
    try:
        Program.model_validate(program.plain())
    except ValidationError as error:
        message = f"The program would not be valid: {error.errors()[0]['msg']}"
        raise ProgramError(Code.INVALID, message) from None


def _with_its_evidence(run: ActiveRun, plan: Plan, guess: Guess) -> Guess:
    origin = plan.origin(guess.at)
    guess = guess.copy_with(id=run.new_id(), origin=origin)
    if guess.is_a_repair:
        return guess

    new_target: Target | None = None
    if guess.kind not in ("accept", "unask"):
        new_target = target_of(guess.step or plan.step(guess.at))
    attempt = Attempt(
        step_index=origin,
        proposer=guess.by,
        old_target=target_of(run.setup.program.steps[origin]) or NO_TARGET,
        new_target=new_target,
        element=guess.element,
        matches=1,
    )
    return guess.copy_with(attempt=attempt)


def _with(run: ActiveRun, plan: Plan, guess: Guess) -> Plan:
    stored = run.setup.program
    is_about_an_inserted_step = not guess.inserts and plan.insertion(guess.at) is not None
    if guess.kind in ("use", "replace"):
        plan = plan.without_choice(guess.at, stored)
    plan = plan.with_guess(guess)
    # Changing an inserted step adds no second guess, and dropping it leaves no guess at all.
    return plan.without_guesses(guess) if is_about_an_inserted_step else plan


def _assert_allowed(run: ActiveRun, plan: Plan, guess: Guess) -> None:
    """Raise if the guess is not allowed (rule 7).

    A person's move may override any pin or rejection.
    """
    if guess.by_a_person and not guess.is_a_repair:
        return
    if not run.options.repair:
        raise ProgramError(Code.STORE_NOT_ALLOWED, "This run may not guess.")

    if guess.is_a_repair:
        _assert_a_lawful_repair(run, plan, guess)
    else:
        breach = why_unrepairable(plan.program, plan.index(guess.at))
        leaves_the_step_alone = guess.inserts and not guess.follows
        if breach and not (breach[0] == Code.PINNED and leaves_the_step_alone):
            raise ProgramError(*breach)
        if why := why_blocked(run, guess.origin, key_of(guess), guess.element):
            raise ProgramError(Code.REJECTED, f"This change is blocked on this step: {why}.")

    if run.options.propose_only:
        raise ProgramError(
            Code.PROPOSED,
            f"It would have used {guess.attempt.new_target} for {guess.attempt.old_target}. "
            "Run without --propose-only to try that.",
        )


def _assert_a_lawful_repair(run: ActiveRun, plan: Plan, guess: Guess) -> None:
    attempt, history = guess.attempt, run.setup.history
    own = (each for each in history.blocked if each.step_index == guess.origin)
    blocked = [each._replace(step_index=attempt.step_index) for each in own]
    assert_attempt(plan.program, attempt, run.log.record(), blocked)

    words = history.stopped_guesses.get(target_key(attempt.new_target or attempt.old_target))
    if words and attempt.proposal and not guess.by_a_person:  # a person is asked about a difference
        raise ProgramError(
            Code.EFFECT_CHANGED,
            f"On an earlier run of this version, the guess {attempt.new_target} {words}. "
            "It is not tried again.",
        )


def _note_the_refusal(run: ActiveRun, plan: Plan, guess: Guess, error: ProgramError) -> None:
    """Record a refused repair in the run's history. Other refused moves are not recorded."""
    if guess.is_a_repair:
        attempt = guess.attempt.copy_with(refusal=Failure.of(error), effect="unseen", gate=None)
        refused = guess.copy_with(attempt=attempt)
        run.log.announce(events.Guessed(guess=refused), flush=True)
        run.adopt(plan.with_guess(refused))
        run.tell(attempt)
