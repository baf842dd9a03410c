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

    `at` is the id of the step that the guess is about. `step` is the changed step, or a new step to
    insert. A new step goes before `at`, or after its action if `follows` is set. A repair has no
    `step`: its new target is in `attempt`.
    """

    kind: GuessKind
    at: int
    step: Step | None = None
    follows: bool = False
    element: Element | None = None
    unsure: bool = False
    params: dict[str, Param] = {}  # new parameters that a recorded step needs
    by: str = "search"
    by_a_person: bool = False
    reason: str = ""

    # These are set when the guess is made.
    id: int = -1
    origin: int = -1  # the index of the stored step that the guess is for
    attempt: Attempt = Attempt(step_index=0, proposer="search", old_target=NO_TARGET)

    @property
    def inserts(self) -> bool:
        return self.kind in INSERTING

    @property
    def step_id(self) -> int:
        """The id of the step that carries out this guess."""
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
        """Whether this inserted step sends the previous step's write, as a confirmation does."""
        return self.follows and self.kind != "goto"

    def __str__(self) -> str:
        target = target_of(self.step) if self.step else self.attempt.new_target
        return move_in_words(self.kind, target, self.step)


@dataclass(frozen=True)
class Plan:
    """The program with the run's guesses applied, and an id for each of its steps.

    A stored step's id is its index in the stored program. A repair is listed in `guesses`, but does
    not change `program`.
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
        """Return the target to look up for this step: the repaired one, if it has been repaired."""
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
        """Return the index of the stored step that this step is, or that it was inserted for."""
        inserted = self.insertion(id)
        return inserted.origin if inserted else id

    def baseline_step(self, id: int) -> int | None:
        """Return the stored step whose baseline this step may send.

        An inserted step has one only if it finishes that step's action.
        """
        inserted = self.insertion(id)
        return None if inserted and not inserted.finishes_the_action else self.origin(id)

    def is_followed_up(self, id: int) -> bool:
        """Whether the next step was inserted to finish what this one began."""
        following = self.after(id)
        inserted = None if following is None else self.insertion(following)
        return bool(inserted and inserted.finishes_the_action)

    def first_step_of(self, guess: Guess) -> int | None:
        """Return the first step that the guess affects.

        For a dropped step, that is the next one.
        """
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
        """Return the plan with these guesses off its list. Their changes to the steps remain."""
        ids = {each.id for each in guesses}
        return Plan(self.program, self.ids, tuple(e for e in self.guesses if e.id not in ids))

    def with_step(self, id: int, changed: Step) -> "Plan":
        return Plan(self.program.with_step(self.index(id), changed), self.ids, self.guesses)

    def without_choice(self, id: int, stored: Program) -> "Plan":
        """Return the plan with this step's stored action and target restored, but not its
        conditions.
        """
        own = self.guesses_on(id)
        plan = self.without_guesses(*(e for e in own if e.chooses_the_control or e.is_a_repair))
        if self.insertion(id):
            return plan
        now = self.step(id)
        return plan.with_step(id, stored.steps[id].copy_with(expect=now.expect, dialog=now.dialog))

    def shared_with(self, other: "Plan") -> int:
        """Count the leading steps that do the same in both plans."""
        for index, id in enumerate(self.ids):
            if other.ids[index : index + 1] != (id,) or self._action(id) != other._action(id):  # noqa: SLF001
                return index
        return len(self.ids)

    def _action(self, id: int) -> object:
        """Return a value for comparing what steps do to the page.

        It ignores conditions, and a planned dialog unless a guess accepts it.
        """
        step = self.step(id)
        answers = any(each.kind == "accept" for each in self.guesses_on(id))
        return step.copy_with(expect=(), dialog=None), self.target(id), answers

    def _with_inserted(self, guess: Guess, step: Step) -> "Plan":
        """Insert the step. If it `follows` an action, it takes over that action's conditions."""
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
        """Drop the step, and move its conditions to the step before it."""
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
