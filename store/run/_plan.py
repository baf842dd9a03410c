"""The program as it is being run. A plan never changes: a guess gives a new one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from store.program import (
    INSERTING,
    Attempt,
    Element,
    Model,
    MoveKind,
    Param,
    Program,
    Step,
    Target,
    move_in_words,
    target_of,
)

GuessKind = MoveKind | Literal["repair", "wait"]
NO_TARGET = Target(role="document")


class Guess(Model):
    """Anything that a run does differently from its stored program.

    It is about the step with the id `at`. `step` is that step as it is to be, or a new one, which
    comes before it or `follows` its action. A repair has no `step`: its new target is in `attempt`.
    """

    kind: GuessKind
    at: int
    step: Step | None = None
    follows: bool = False
    element: Element | None = None
    unsure: bool = False
    params: dict[str, Param] = {}  # that a recorded step needs
    by: str = "search"
    by_a_person: bool = False
    reason: str = ""

    # These are set when the guess is made.
    id: int = -1
    origin: int = -1  # the stored step that it serves
    attempt: Attempt = Attempt(step_index=0, proposer="search", old_target=NO_TARGET)

    @property
    def inserts(self) -> bool:
        return self.kind in INSERTING

    @property
    def step_id(self) -> int:
        """That of the step which acts on it."""
        return self.id if self.inserts else self.at

    @property
    def is_a_repair(self) -> bool:
        return self.kind in ("repair", "wait")

    @property
    def chooses_the_control(self) -> bool:
        return self.kind in ("repair", "use", "replace")

    @property
    def only_reveals(self) -> bool:
        """Whether it is there to show or uncover another control."""
        return self.kind in ("open", "dismiss")

    @property
    def finishes_the_action(self) -> bool:
        """Whether the write of the step before it is now up to this one."""
        return self.follows and self.kind != "goto"

    def __str__(self) -> str:
        target = target_of(self.step) if self.step else self.attempt.new_target
        return move_in_words(self.kind, target, self.step)


@dataclass(frozen=True)
class Plan:
    """`ids` has an id for each step of the `program`. That of a stored step is its index there.

    A repair is among the `guesses`, and leaves the `program` as it is.
    """

    program: Program
    ids: tuple[int, ...]
    guesses: tuple[Guess, ...] = ()

    @classmethod
    def of(cls, program: Program) -> Self:
        return cls(program, tuple(range(len(program.steps))))

    def index(self, id: int) -> int:
        return self._indexes[id]

    def has(self, id: int) -> bool:
        return id in self._indexes

    def step(self, id: int) -> Step:
        return self.program.steps[self.index(id)]

    def after(self, id: int) -> int | None:
        following = self.index(id) + 1
        return self.ids[following] if following < len(self.ids) else None

    def target(self, id: int) -> Target | None:
        """The one to look up: a repair's, if the step has one."""
        repairs = (each.attempt for each in self.guesses_on(id) if each.is_a_repair)
        repaired = (each.new_target for each in repairs if not each.refusal)
        return next(repaired, target_of(self.step(id)))

    def guesses_on(self, id: int) -> list[Guess]:
        return [each for each in self.guesses if each.step_id == id]

    def control_guess(self, id: int) -> Guess | None:
        """The guess that chose this step's control, if one did."""
        own = self.guesses_on(id)
        return next((each for each in own if each.chooses_the_control or each.inserts), None)

    def insertion(self, id: int) -> Guess | None:
        return next((each for each in self.guesses_on(id) if each.inserts), None)

    def origin(self, id: int) -> int:
        """The stored step that this one is, or serves."""
        inserted = self.insertion(id)
        return inserted.origin if inserted else id

    def baseline_step(self, id: int) -> int | None:
        """The stored step whose requests this one may send: its own, or the one that it follows."""
        inserted = self.insertion(id)
        return None if inserted and not inserted.finishes_the_action else self.origin(id)

    def is_followed_up(self, id: int) -> bool:
        """Whether the next step was inserted to finish what this one began."""
        following = self.after(id)
        inserted = None if following is None else self.insertion(following)
        return bool(inserted and inserted.finishes_the_action)

    def first_step_of(self, guess: Guess) -> int | None:
        """The first step that the guess bears on. For a dropped step, that is the next one."""
        if self.has(guess.step_id):
            return guess.step_id
        return next((id for id in self.ids if self.origin(id) > guess.origin), None)

    def with_guess(self, guess: Guess) -> "Plan":
        plan = self
        if guess.kind == "drop":
            plan = self._without_step(guess.at)
        elif guess.step and guess.inserts:
            plan = self._with_inserted(guess, guess.step)
        elif guess.step:
            plan = self.with_step(guess.at, guess.step)

        program = plan.program
        if guess.params:
            program = program.copy_with(params={**guess.params, **program.params})
        return Plan(program, plan.ids, (*plan.guesses, guess))

    def without_guesses(self, *guesses: Guess) -> "Plan":
        """The steps stay as they are."""
        ids = {each.id for each in guesses}
        return Plan(self.program, self.ids, tuple(e for e in self.guesses if e.id not in ids))

    def with_step(self, id: int, changed: Step) -> "Plan":
        return Plan(self.program.with_step(self.index(id), changed), self.ids, self.guesses)

    def without_choice(self, id: int, stored: Program) -> "Plan":
        """The step has its stored action and target again. Its conditions stay where they are."""
        own = self.guesses_on(id)
        plan = self.without_guesses(*(e for e in own if e.chooses_the_control or e.is_a_repair))
        if self.insertion(id):
            return plan
        now = self.step(id)
        return plan.with_step(id, stored.steps[id].copy_with(expect=now.expect, dialog=now.dialog))

    def shared_with(self, other: "Plan") -> int:
        """How many steps, from the first, act alike in both."""
        for index, id in enumerate(self.ids):
            if other.ids[index : index + 1] != (id,) or self._action(id) != other._action(id):  # noqa: SLF001
                return index
        return len(self.ids)

    def _action(self, id: int) -> object:
        """What the step does to the page. No longer waiting for a dialog changes nothing there."""
        step = self.step(id)
        answers = any(each.kind == "accept" for each in self.guesses_on(id))
        return step.copy_with(expect=(), dialog=None), self.target(id), answers

    def _with_inserted(self, guess: Guess, step: Step) -> "Plan":
        """A step that follows an action comes between that action and its conditions."""
        plan, at = self, guess.at
        if guess.follows:
            while self.is_followed_up(at):
                at = self.ids[self.index(at) + 1]
            step = step.copy_with(expect=(*step.expect, *self.step(at).expect))
            plan = self.with_step(at, self.step(at).copy_with(expect=()))

        index = self.index(at) + guess.follows
        steps = (*plan.program.steps[:index], step, *plan.program.steps[index:])
        ids = (*self.ids[:index], guess.id, *self.ids[index:])
        return Plan(plan.program.copy_with(steps=steps), ids, self.guesses)

    def _without_step(self, id: int) -> "Plan":
        """Its conditions go to the step before it, which has now done its work."""
        index, steps = self.index(id), list(self.program.steps)
        dropped = steps.pop(index)
        if dropped.expect and index:
            before = steps[index - 1]
            steps[index - 1] = before.copy_with(expect=(*before.expect, *dropped.expect))
        ids = tuple(each for each in self.ids if each != id)
        guesses = tuple(each for each in self.guesses if each.step_id != id)
        return Plan(self.program.copy_with(steps=tuple(steps)), ids, guesses)

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {id: index for index, id in enumerate(self.ids)}
