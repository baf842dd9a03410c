"""The program as it is being run. A plan never changes: a guess gives a new one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from store.program import INSERTING, Attempt, Model, MoveKind, Program, Step, Target, target_of

GuessKind = MoveKind | Literal["repair", "wait"]


class Guess(Model):
    """Anything that a run does otherwise than its stored program says.

    `step` is the id of the step that acts on it. `origin` is the stored step that it serves, and an
    inserted step `follows` that one's action or comes before it. `attempt` is its evidence.
    """

    id: int
    kind: GuessKind
    step: int
    origin: int
    attempt: Attempt
    convinced: bool = True
    follows: bool = False
    may_read: bool = False  # its markup says that it opens something
    is_a_long_shot: bool = False  # nothing but its request could speak for it
    is_a_neighbour: bool = False  # it stood beside the old control
    by_a_person: bool = False

    @property
    def only_looks(self) -> bool:
        """Whether it is there to show or uncover another control."""
        return self.kind in ("open", "dismiss") and not self.by_a_person

    @property
    def finishes_the_action(self) -> bool:
        """Whether the write of the step before it is now up to this one."""
        return self.follows and self.kind != "goto"

    @property
    def chooses_the_control(self) -> bool:
        return self.kind in ("repair", "use")


@dataclass(frozen=True)
class Plan:
    """`ids` has an id for each step of the `program`. That of a stored step is its index there.

    A repair is a guess, and leaves the `program` as it is.
    """

    program: Program
    ids: tuple[int, ...]
    guesses: tuple[Guess, ...] = ()

    @classmethod
    def of(cls, program: Program) -> Self:
        return cls(program, tuple(range(len(program.steps))))

    def index(self, step: int) -> int:
        return self._indexes[step]

    def has(self, step: int) -> bool:
        return step in self._indexes

    def step(self, step: int) -> Step:
        return self.program.steps[self.index(step)]

    def target(self, step: int) -> Target | None:
        """The one to look up: a repair's, if the step has one."""
        repairs = (each for each in self.guesses_on(step) if each.kind in ("repair", "wait"))
        return next((each.attempt.new_target for each in repairs), target_of(self.step(step)))

    def guesses_on(self, step: int) -> list[Guess]:
        return [each for each in self.guesses if each.step == step]

    def control_guess(self, step: int) -> Guess | None:
        """The guess that chose this step's control, if one did."""
        own = self.guesses_on(step)
        return next((e for e in own if e.chooses_the_control or e.kind in INSERTING), None)

    def insertion(self, step: int) -> Guess | None:
        return next((each for each in self.guesses_on(step) if each.kind in INSERTING), None)

    def origin(self, step: int) -> int:
        """The stored step that this one is, or serves."""
        inserted = self.insertion(step)
        return inserted.origin if inserted else step

    def owes(self, step: int) -> int | None:
        """The stored step whose requests this one may send: its own, or the one that it follows."""
        inserted = self.insertion(step)
        return None if inserted and not inserted.finishes_the_action else self.origin(step)

    def is_followed_up(self, step: int) -> bool:
        """Whether the next step was inserted to finish what this one began."""
        after = self.ids[self.index(step) + 1 :][:1]
        return any((each := self.insertion(id)) and each.finishes_the_action for id in after)

    def with_step(self, step: int, changed: Step) -> "Plan":
        return Plan(self.program.with_step(self.index(step), changed), self.ids, self.guesses)

    def with_inserted(self, index: int, step: int, new: Step) -> "Plan":
        steps = (*self.program.steps[:index], new, *self.program.steps[index:])
        ids = (*self.ids[:index], step, *self.ids[index:])
        return Plan(self.program.copy_with(steps=steps), ids, self.guesses)

    def without_step(self, step: int) -> "Plan":
        index = self.index(step)
        steps = (*self.program.steps[:index], *self.program.steps[index + 1 :])
        ids = (*self.ids[:index], *self.ids[index + 1 :])
        guesses = tuple(each for each in self.guesses if each.step != step)
        return Plan(self.program.copy_with(steps=steps), ids, guesses)

    def without_choice(self, step: int, stored: Program) -> "Plan":
        """The step has its stored target again."""
        plan = self
        if not self.insertion(step) and (target := target_of(stored.steps[step])):
            plan = self.with_step(step, self.step(step).with_target(target))
        chose = ("repair", "use", "wait")
        guesses = tuple(e for e in self.guesses if not (e.step == step and e.kind in chose))
        return Plan(plan.program, self.ids, guesses)

    def shared_with(self, other: "Plan") -> int:
        """How many steps, from the first, act alike in both."""
        for index, step in enumerate(self.ids):
            if other.ids[index : index + 1] != (step,) or self.deed(step) != other.deed(step):
                return index
        return len(self.ids)

    def deed(self, step: int) -> object:
        """What the step does to the page."""
        dialog = self.step(step).dialog
        answer = dialog if any(each.kind == "accept" for each in self.guesses_on(step)) else None
        return self.step(step).action, self.target(step), answer

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {step: index for index, step in enumerate(self.ids)}
