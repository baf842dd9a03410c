"""Changes to the program at a stop. No step that has acted on the site is ever run again."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import ValidationError

from store.program import (
    Code,
    Condition,
    Dialog,
    Failure,
    Move,
    MoveKind,
    Param,
    Program,
    ProgramError,
    Step,
    Target,
    target_of,
)
from store.run._context import Context
from store.run._plan import Planned


class Editor:
    """Each method changes the run, so that it can go on, or raises and changes nothing.

    `index` is the step that it works on. At the final conditions, that is one past the last.
    """

    def __init__(self, run: Context, failure: Failure) -> None:
        self.run = run
        self._at_the_end = failure.step_index is None
        self.index = len(run.plan.steps) if failure.step_index is None else failure.step_index
        checks = (each for each in run.found.checks if each.step_index == failure.step_index)
        self.missed = [each.condition for each in checks if not each.held]

    @property
    def has_acted(self) -> bool:
        return self._at_the_end or self.run.found.has_acted(self.index)

    def guess_to_take_back(self) -> int | None:
        """The last step that acted, if it was a guess and nothing left because of it."""
        run = self.run
        index = self.index if self.has_acted and not self._at_the_end else self.index - 1
        if index < 0 or not run.found.has_acted(index) or run.plan.steps[index].done:
            return None
        attempt = run.found.attempts.get(index)
        is_a_guess = run.plan.steps[index].chosen or (attempt and attempt.gate)
        only_pointed = run.plan.program.steps[index].action in ("click", "download", "hover")
        return index if is_a_guess and only_pointed and run.gate.has_sent_nothing(index) else None

    def take_back(self, index: int) -> None:
        """The step starts afresh. If it has acted, nothing may have left because of it."""
        self.run.found.take_back(index)
        self.run.gate.take_back(index)
        self.index = index
        self._at_the_end = False
        self.missed = []

    def use(self, target: Target, *, convinced: bool = True, ref: str | None = None) -> None:
        step = self._waiting_step()
        if not target_of(step):
            raise _invalid(f"A {step.action} step like this has no target.")
        self._adopt(self.run.plan.program.with_step(self.index, step.with_target(target)))
        self.take_back(self.index)
        run, planned = self.run, self.run.plan.steps[self.index]
        planned.chosen = "convinced" if convinced else "unsure"
        self._forget_its_move()
        stored = None if planned.origin is None else run.setup.program.steps[planned.origin]
        if stored is None or target_of(stored) != target:
            self._note(
                Move(kind="use", step_index=self.index, origin=planned.origin, target=target), ref
            )

    def drop(self) -> None:
        step = self._waiting_step()
        origin = self.run.plan.steps[self.index].origin
        self._splice(self.index, 1, [])
        self.take_back(self.index)
        self.run.plan.steps.pop(self.index)
        self.run.gate.steps_changed(self.index, 1, 0, hand_on=False)
        found = self.run.found
        found.declines = [each for each in found.declines if each.step_index != self.index]
        self._forget_its_move()
        self._note(Move(kind="drop", step_index=self.index, origin=origin, target=target_of(step)))

    def insert(
        self,
        steps: Sequence[Step],
        kind: MoveKind = "insert",
        *,
        done: bool = False,
        params: Mapping[str, Param] = {},
        ref: str | None = None,
        picture: str | None = None,
    ) -> None:
        """After a step that has acted, they come between its action and its conditions.

        With `done`, they have been carried out already.
        """
        run = self.run
        follows_an_action = self.has_acted and not self._at_the_end
        start = self.index + 1 if follows_an_action else self.index
        if follows_an_action:
            acted = run.plan.program.steps[self.index]
            last = steps[-1].copy_with(expect=(*steps[-1].expect, *acted.expect))
            self._splice(self.index, 1, [acted.copy_with(expect=()), *steps[:-1], last], params)
        else:
            self._splice(start, 0, steps, params)
            if not self._at_the_end:
                self.take_back(start)
        self._forget_checks()
        origin = run.plan.steps[min(self.index, len(run.plan.steps) - 1)].origin
        chosen: Literal["", "convinced"] = "" if done else "convinced"
        run.plan.steps[start:start] = [Planned(chosen=chosen, done=done) for _ in steps]
        hand_on = start > 0 and not done and run.gate.has_left_undone(start - 1)
        run.gate.steps_changed(start, 0, len(steps), hand_on=hand_on)
        run.found.moves = [
            m.copy_with(step_index=m.step_index + len(steps)) if m.acts_at(start) else m
            for m in run.found.moves
        ]
        for index, step in enumerate(steps, start):
            move = Move(kind=kind, step_index=index, origin=origin, target=target_of(step))
            self._note(move.copy_with(picture=picture), ref)
        if not follows_an_action:
            self.index += len(steps)

    def expect(self, condition: Condition) -> None:
        if not self.missed:
            raise _invalid("No condition has failed here.")
        program = self.run.plan.program
        holder = program if self._at_the_end else program.steps[self.index]
        expect = list(holder.expect)
        expect[expect.index(self.missed[0])] = condition
        changed = holder.copy_with(expect=tuple(expect))
        self._adopt(
            changed if isinstance(changed, Program) else program.with_step(self.index, changed)
        )
        self._forget_checks()
        self.run.gate.reopen()

    def _waiting_step(self) -> Step:
        if self.has_acted:
            raise _invalid("The action is done, and is never repeated. Use `expect` or `insert`.")
        return self.run.plan.program.steps[self.index]

    def _splice(
        self, index: int, count: int, steps: Sequence[Step], params: Mapping[str, Param] = {}
    ) -> None:
        program = self.run.plan.program
        all_steps = (*program.steps[:index], *steps, *program.steps[index + count :])
        self._adopt(program.copy_with(steps=all_steps, params={**params, **program.params}))

    def _adopt(self, program: Program) -> None:
        if self.run.setup.secrets.remove(program) != program:
            raise _invalid("That would store a secret. Write its {{placeholder}} instead.")
        try:
            Program.model_validate(program.plain())
        except ValidationError as error:
            raise _invalid(f"The program would not be valid: {error.errors()[0]['msg']}") from None
        _adopt(self.run, program)

    def _forget_checks(self) -> None:
        place = None if self._at_the_end else self.index
        found = self.run.found
        found.checks = [each for each in found.checks if each.step_index != place]

    def _forget_its_move(self) -> None:
        """A target that was chosen for this step before has been replaced."""
        found = self.run.found
        found.moves = [m for m in found.moves if not (m.kind == "use" and m.acts_at(self.index))]

    def _note(self, move: Move, ref: str | None = None) -> None:
        self.run.found.moves.append(move.copy_with(picture=move.picture or self.run.picture(ref)))


def accept_dialog(run: Context, index: int) -> None:
    """The step's action has opened the browser's own question, which is now to be accepted."""
    step = run.plan.program.steps[index].copy_with(dialog=Dialog(answer="accept"))
    _adopt(run, run.plan.program.with_step(index, step))
    run.gate.guard(index, step, convinced=True)
    origin = run.plan.steps[index].origin
    run.found.moves.append(Move(kind="accept", step_index=index, origin=origin))


def _adopt(run: Context, program: Program) -> None:
    is_an_edit = program.digest != run.found.header.base_digest
    run.found.change_header(edited=program if is_an_edit else None)
    run.plan.program = program


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
