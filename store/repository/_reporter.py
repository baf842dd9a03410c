"""Building a report step by step, while an executor runs the program."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from types import TracebackType
from typing import Self

from store.program import (
    Code,
    Condition,
    LiveElement,
    Program,
    ProgramError,
    Read,
    RepairReport,
    Report,
    RunRecord,
    Secrets,
    Step,
    StepReport,
    Target,
    Values,
    fill,
    invalid_report,
    part_of_a_report,
    scope_of,
    secrets_of,
    values_for,
)
from store.repository._reports import checks_ahead, has_failed, problems_of_step
from store.repository.ledger._views import Run


class RunReporter:
    """A run that you execute yourself. `Repository.begin_run` makes one.

    Report each step, and then each of its conditions. A call that is out of turn raises. Leaving
    the `with` block stores the run. It has passed only if everything was reported as passed, and no
    exception ended the block.
    """

    def __init__(
        self,
        program: Program,
        header: Report,
        *,
        record_of: Callable[[Report, Secrets], RunRecord],
        store: Callable[[RunRecord], Run],
    ) -> None:
        self.program: Program = program
        self.version: int = header.version
        self._header = header
        self._record_of = record_of
        self._store = store

        given = values_for(program, header.params, os.environ)
        self._secrets = secrets_of(program, given)
        self._values = Values(program, given, self._secrets)
        self.scope: tuple[str, ...] = scope_of(program, self._values)

        self._steps: list[StepReport] = []
        self._final: list[bool] = []
        self._repair: RepairReport | None = None  # of the step that comes next
        self._checked = 0  # how many conditions were reported so far
        self._error = ""
        self._finished: datetime | None = None
        self._result: Run | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if not self._has_failed():
            self._note_an_early_end(error)
        self._finished = datetime.now(UTC)
        self._result = self._store(self._record_of(self.report, self._secrets))

    @property
    def result(self) -> Run:
        """The stored run, after the `with` block."""
        if self._result is None:
            raise ProgramError(Code.INVALID, "The run is stored when its `with` block ends.")
        return self._result

    @property
    def report(self) -> Report:
        """All that was reported so far. If storing failed, `Repository.submit` takes it later."""
        return self._header.copy_with(
            steps=tuple(self._steps),
            expect=tuple(self._final),
            error=self._error,
            finished=self._finished,
        )

    def steps(self) -> Iterator[Step]:
        """Each step that is still to do, with its placeholders filled in. It ends at a failure."""
        while not self._has_failed() and len(self._steps) < len(self.program.steps):
            index = len(self._steps)
            step = self._next_step()
            time.sleep(self._values.seconds_to_wait(step))
            self._values.renew_codes()
            yield fill(step, self._values)
            if len(self._steps) == index:
                raise _out_of_turn(f"Step {index + 1} was not reported. Call step().")

    def conditions(self) -> Iterator[Condition]:
        """Yield the conditions to check now, with their placeholders filled in.

        They are the last reported step's own, and after the last step the program's final ones.
        """
        while condition := self._next_condition():
            before = self._checked
            yield fill(condition, self._values)
            if self._checked == before:
                raise _out_of_turn(f"The condition {condition} was not reported. Call check().")

    def conditions_ahead(self) -> list[Condition]:
        """Return the conditions at or after the next step. `repair` needs their results."""
        ahead = checks_ahead(self.program, len(self._steps))
        return [fill(condition, self._values) for _, condition in ahead]

    def step(
        self,
        *,
        passed: bool,
        output: str | Sequence[Sequence[str]] | None = None,
        error: str = "",
        dispatched: bool | None = None,
    ) -> None:
        """Report the next step's action. An optional step whose target is absent has not passed.

        `output` is what a `read` step read. Give `dispatched=False` only if a failed action
        certainly never reached the page.
        """
        step = self._next_step()
        facts = {"passed": passed, "output": output, "error": error, "dispatched": dispatched}
        told = part_of_a_report(StepReport, facts | {"repair": self._repair})
        if problems := list(problems_of_step(len(self._steps), step, told)):
            raise invalid_report(problems)
        if isinstance(step, Read) and passed and output is None:
            raise invalid_report([f"step {len(self._steps) + 1} reads, so it needs an output"])

        if isinstance(step, Read) and isinstance(output, str):
            self._values[step.into] = output
        self._steps.append(told)
        self._repair = None

    def check(self, held: bool) -> None:
        """Report whether the next condition held."""
        if not isinstance(held, bool):
            raise invalid_report([f"check() takes True or False, not a {type(held).__name__}"])
        self._assert_open()
        if not self._next_condition():
            raise _out_of_turn("No condition is to be checked now. Report its step first.")
        self._checked += 1
        last = self._steps[-1]
        if len(last.expect) < len(self.program.steps[len(self._steps) - 1].expect):
            self._steps[-1] = last.copy_with(expect=(*last.expect, held))
        else:
            self._final.append(held)

    def repair(
        self, target: Target, element: LiveElement, *, matches: int, before: Sequence[bool]
    ) -> None:
        """Give the next step another target. Call it before the action, and act only if it returns.

        `matches` counts the elements that the target matches, and `before` has a result for each of
        `conditions_ahead()`. If the rules refuse the repair, the run has failed, and this raises.
        """
        self._next_step()
        if self._repair:
            raise _out_of_turn("This step has its repair already. Call step().")
        facts = {"target": target, "element": element, "matches": matches, "before": before}
        repair = part_of_a_report(RepairReport, facts)

        not_done = StepReport(passed=False, dispatched=False, error="Refused.", repair=repair)
        so_far = self.report.copy_with(steps=(*self._steps, not_done))
        if refusal := self._record_of(so_far, self._secrets).repairs[-1].refusal:
            self._steps.append(not_done)
            raise refusal.as_error()
        self._repair = repair

    def _next_step(self) -> Step:
        self._assert_open()
        if len(self._steps) == len(self.program.steps):
            raise _out_of_turn("Every step has been reported.")
        if condition := self._next_condition():
            raise _out_of_turn(f"The condition {condition} comes first. Call check().")
        return self.program.steps[len(self._steps)]

    def _next_condition(self) -> Condition | None:
        if not self._steps or self._has_failed():
            return None
        due = self.program.steps[len(self._steps) - 1].expect[len(self._steps[-1].expect) :]
        if len(self._steps) == len(self.program.steps):
            due += self.program.expect[len(self._final) :]
        return due[0] if due else None

    def _has_failed(self) -> bool:
        if not self._steps:
            return False
        last = self.program.steps[len(self._steps) - 1]
        return has_failed(last, self._steps[-1]) or not all(self._final)

    def _assert_open(self) -> None:
        if self._finished or self._has_failed():
            raise _out_of_turn("The run has ended." if self._finished else "The run has failed.")

    def _note_an_early_end(self, error: BaseException | None) -> None:
        """Record why the block ended, if that was by an exception or before the run's end.

        Only an exception's type is kept, since its text may quote a page or a password.
        """
        is_at_a_condition = self._next_condition() is not None
        is_at_a_step = not is_at_a_condition and len(self._steps) < len(self.program.steps)
        if error:
            self._error = f"The executor stopped with {type(error).__name__}."
        elif is_at_a_step or is_at_a_condition:
            self._error = "The executor stopped before it had reported every step and condition."
        if is_at_a_step:
            self._steps.append(StepReport(passed=False, error=self._error, repair=self._repair))


def _out_of_turn(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
