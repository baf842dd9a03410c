"""A record must not contradict itself, whether or not it has a repair."""

from collections.abc import Iterator
from datetime import datetime

from store.program import Code, Program, ProgramError, RunRecord
from store.rules._traits import Traits


def assert_coherent(base: Program, run: RunRecord, *, stored: Program | None = None) -> None:
    """Raise if the record contradicts itself.

    `base` is the definition that the run's step indexes refer to. If the run edited the program,
    `stored` is the definition that it started from.
    """
    for cause in _contradictions(base, run, stored or base):
        message = f"The run record contradicts itself: {cause}."
        raise ProgramError(Code.UNVERIFIABLE, message)


def _contradictions(base: Program, run: RunRecord, stored: Program) -> Iterator[str]:
    for moment in filter(None, (run.started, run.finished, *(step.at for step in run.steps))):
        try:
            datetime.fromisoformat(moment)
        except ValueError:
            yield f"{moment} is not a time"
    places = [each.step_index for each in run.checks]
    places += [each.step_index for each in run.steps]
    places += [each.step_index for each in run.kept_repairs]
    stops = [
        *(each.step_index for each in run.declines),
        run.error.step_index if run.error else None,
    ]
    stored_places = [each.step_index for each in run.repairs if each.withdrawn]
    stored_places += [each.step_index for each in run.differences]
    for indexes, program in (
        (places, base),
        (stops, stored if Traits.STOPS_COUNT_STORED_STEPS.under(run.rules) else base),
        (stored_places, stored),
    ):
        if any((each or 0) >= len(program.steps) for each in indexes):
            yield "it names a step that the program does not have"
    if run.task == "passed":
        if run.error or any(step.status == "failed" for step in run.steps):
            yield "it says that the task passed, and has an error or a failed step"
        if not all(check.held for check in run.checks):
            yield "it says that the task passed, and has a failed condition"
