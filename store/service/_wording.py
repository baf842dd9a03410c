"""A run's end in words, the same in the terminal, in reports and on the pages."""

import contextlib
from typing import NamedTuple

from store.program import (
    Element,
    Program,
    ProgramError,
    RunRecord,
    Step,
    Target,
    advice_on,
    diagnosis_of,
    printable,
)
from store.repository import Repair, Repository
from store.rules import effect_in_words


class Stopped(NamedTuple):
    """Where a run failed, why, what to do next, and the steps that it did not reach."""

    place: str
    cause: str
    advice: str
    not_reached: list[tuple[int, Step]]

    def lines(self) -> list[str]:
        numbers = [number for number, _ in self.not_reached]
        rest = f"Not reached: step {numbers[0]}." if numbers else ""
        if len(numbers) > 1:
            rest = f"Not reached: steps {numbers[0]} to {numbers[-1]}."
        return list(filter(None, [f"Stopped {self.place}.", self.cause, self.advice, rest]))


def stopped(record: RunRecord, base: Program) -> Stopped | None:
    if not record.error or not (diagnosis := diagnosis_of(record)):
        return None
    steps, index = (record.edited or base).steps, record.error.step_index
    place = "at the final conditions" if len(record.steps) == len(steps) else "early"
    if index is not None:
        place = f"at step {index + 1}" + "".join(f", {step}" for step in steps[index : index + 1])
    done = max(len(record.steps), 0 if index is None else index + 1)
    cause = diagnosis.message or diagnosis.kind.replace("_", " ")
    return Stopped(
        place, cause, advice_on(diagnosis.kind, record.program), list(enumerate(steps, 1))[done:]
    )


def stopped_in(repository: Repository, record: RunRecord) -> Stopped | None:
    """A store that cannot be reached must not hide the result of a run."""
    with contextlib.suppress(ProgramError):
        if record.error:
            return stopped(record, repository.get(record.program, record.base_version).definition)
    return None


def with_control(target: Target | None, element: Element | None) -> str:
    """A test id, a selector or a placeholder does not say which control it is."""
    if not target:
        return "an element that was gone"
    unnamed = element and element.name and element.name not in (target.name, target.text)
    return f"{target}, which is {element}" if unnamed else str(target)


def as_diff(repair: Repair) -> str:
    heading = f"step {repair.step_index + 1}: repair {repair.id} is {repair.status}"
    lines = [heading, f"- {with_control(repair.old_target, repair.old_element)}"]
    lines.append(f"+ {with_control(repair.new_target, repair.element)}")
    if effect := effect_in_words(repair):
        lines.append(f"It {effect}.")
    return "\n".join(printable(" ".join(line.split())) for line in lines)
