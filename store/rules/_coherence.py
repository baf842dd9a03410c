"""A record must not contradict itself, whether or not it has a repair."""

from collections.abc import Iterator
from datetime import datetime

from store.program import Code, Program, ProgramError, RunRecord


def assert_coherent(base: Program, run: RunRecord) -> None:
    for cause in _contradictions(base, run):
        message = f"The run record contradicts itself: {cause}."
        raise ProgramError(Code.UNVERIFIABLE, message)


def _contradictions(base: Program, run: RunRecord) -> Iterator[str]:
    for moment in filter(None, (run.started, run.finished, *(step.at for step in run.steps))):
        try:
            datetime.fromisoformat(moment)
        except ValueError:
            yield f"{moment} is not a time"
    for parts in (run.steps, run.checks, run.repairs, run.declines, [run.error]):
        if any(part and (part.step_index or 0) >= len(base.steps) for part in parts):
            yield "it names a step that the program does not have"
    if run.task == "passed":
        if run.error or any(step.status == "failed" for step in run.steps):
            yield "it says that the task passed, and has an error or a failed step"
        if not all(check.held for check in run.checks):
            yield "it says that the task passed, and has a failed condition"
