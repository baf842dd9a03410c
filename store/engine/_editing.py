"""A person's changes to the program at a stop. No step that has acted is ever run again."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from store.engine._context import Context
from store.engine._gatekeeper import Gatekeeper
from store.program import (
    Condition,
    Decline,
    Declined,
    Failure,
    Param,
    Program,
    ProgramError,
    Step,
    Target,
    target_of,
)


class Editor:
    """Each method changes the run, so that it can go on, or raises and changes nothing."""

    def __init__(self, run: Context, gate: Gatekeeper, failure: Failure) -> None:
        self.run, self._gate, self._steps = run, gate, run.base.steps
        self._place = failure.step_index
        self._index = len(self._steps) if self._place is None else self._place
        self._missed = [
            c.condition for c in run.checks if c.step_index == self._place and not c.held
        ]
        self.has_acted = self._place is None or run.has_acted(self._index)
        self.can_go_on = not gate.blocked and (not self.has_acted or bool(self._missed))

    def use(self, target: Target) -> None:
        step = self._waiting_step()
        if not target_of(step):
            raise _invalid(f"A {step.action} step like this has no target.")
        self._replace(1, [step.with_target(target)], keeps_gate=True)

    def skip(self) -> None:
        self._waiting_step()
        self._replace(1, [])

    def insert(
        self, steps: Sequence[Step], *, done: bool = False, params: Mapping[str, Param] = {}
    ) -> None:
        """After a step that has acted, they come between its action and its conditions."""
        run, index = self.run, self._index
        if self._place is not None and self.has_acted:
            acted, (*others, last) = self._steps[index], steps
            last = last.copy_with(expect=(*last.expect, *acted.expect))
            self._replace(1, [acted.copy_with(expect=()), *others, last], params=params)
            index += 1
        else:
            self._replace(0, steps, params=params)
        run.by_hand |= set(range(index, index + len(steps))) if done else set()

    def expect(self, condition: Condition) -> None:
        if not self._missed:
            raise _invalid("No condition has failed here.")
        holder = self.run.base if self._place is None else self._steps[self._index]
        expect = list(holder.expect)
        expect[expect.index(self._missed[0])] = condition
        changed = holder.copy_with(expect=tuple(expect))
        self._adopt(
            changed
            if isinstance(changed, Program)
            else self.run.base.with_step(self._index, changed)
        )

    def _waiting_step(self) -> Step:
        if self.has_acted:
            raise _invalid("The action is done, and is never repeated. Use `expect` or `insert`.")
        return self._steps[self._index]

    def _replace(
        self,
        count: int,
        steps: Sequence[Step],
        *,
        keeps_gate: bool = False,
        params: Mapping[str, Param] = {},
    ) -> None:
        """Put `steps` in the place of `count` steps, and move what is known of the later ones."""
        run, index, shift = self.run, self._index, len(steps) - count
        all_steps = (*self._steps[:index], *steps, *self._steps[index + count :])
        self._adopt(run.base.copy_with(steps=all_steps, params={**params, **run.base.params}))
        if not keeps_gate:
            self._gate.give_up()  # what the old procedure sent no longer says anything
        run.origins[index : index + count] = [None] * len(steps)

        def moved(at: int) -> int | None:
            return at if at < index else None if at < index + count else at + shift

        run.known = {to: each for at, each in run.known.items() if (to := moved(at)) is not None}
        places = ((moved(each.step_index), each) for each in run.barred)
        run.barred = [each._replace(step_index=to) for to, each in places if to is not None]
        if not self.has_acted:
            self._forget_the_step(keeps_declines=bool(steps))

    def _forget_the_step(self, *, keeps_declines: bool) -> None:
        run, index = self.run, self._index
        run.steps.pop(index, None)
        run.fingerprints.pop(index, None)
        if attempt := run.attempts.pop(index, None):
            self._gate.drop(index)
            why = attempt.refusal.message if attempt.refusal else "it could not be acted on"
            decline = Decline(proposer=attempt.proposer, reasons=(f"{attempt.new_target}: {why}",))
            run.declines.append(Declined(step_index=index, decline=decline))
        if not keeps_declines:
            run.declines = [each for each in run.declines if each.step_index != index]

    def _adopt(self, program: Program) -> None:
        run = self.run
        if run.secrets.remove(program) != program:
            raise _invalid("That would store a secret. Write its {{placeholder}} instead.")
        try:
            Program.model_validate(program.plain())
        except ValidationError as error:
            raise _invalid(f"The program would not be valid: {error.errors()[0]['msg']}") from None
        edited = None if program.digest == run.header.base_digest else program
        header = run.header.copy_with(edited=edited)
        run.journal.note(header)
        run.base, run.header = program, header
        run.checks = [each for each in run.checks if each.step_index != self._place]


def _invalid(message: str) -> ProgramError:
    return ProgramError("PROGRAM_INVALID", message)
