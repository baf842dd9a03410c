"""One view of a run, from which the terminal, the pages and JSON are all written."""

from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from store.front.wording._steps import NEW, DiffLine, diff_in_words, in_full, step_numbers
from store.front.wording._wording import Stopped, stopped
from store.program import Attempt, Check, Move, Program, RunRecord, changed_conditions
from store.repository import Run
from store.rules import candidate_of


class StepView(NamedTuple):
    """One step of a run, ready to be shown.

    `number` is its number in the stored program, or "+" if the run inserted it.
    """

    number: str
    words: str
    status: str = "not reached"
    at: str | None = None
    seconds: float | None = None
    url: str = ""
    element: str = ""
    note: str = ""
    dispatched: bool = False
    checks: tuple[Check, ...] = ()

    def plain(self) -> dict[str, Any]:
        checks = [{"condition": str(each.condition), "held": each.held} for each in self.checks]
        return self._asdict() | {"checks": checks}


class ChangedCondition(NamedTuple):
    """A condition that an edit replaced.

    `evidence` is what the run saw when a person wrote the new condition.
    """

    old: str
    new: str
    evidence: tuple[str, ...] = ()
    page_text: str = ""


class RunView:
    """A run, ready to be shown. `base` is the stored version that the run began with."""

    def __init__(self, record: RunRecord, base: Program, run: Run | None = None) -> None:
        self.record, self.base, self.run = record, base, run
        self.stop: Stopped | None = stopped(record, base)

    @cached_property
    def steps(self) -> list[StepView]:
        record = self.record
        program = record.edited or self.base
        # If an edit never became a version, an erasure removes its steps too.
        has_its_steps = bool(record.edited or not record.moves)
        ends = [*(each.at for each in record.steps[1:]), record.finished]

        views = []
        for result, end in zip(record.steps, ends, strict=False):
            index = result.step_index
            is_known = has_its_steps and index < len(program.steps)
            words = in_full(program.steps[index], with_conditions=False) if is_known else "(erased)"
            facts = result.model_dump(include={"status", "at", "url", "element", "note"})
            views.append(
                StepView(
                    number=self.number_of(index),
                    words=words,
                    seconds=_seconds(result.at, end),
                    dispatched=result.dispatched,
                    checks=tuple(each for each in record.checks if each.step_index == index),
                    **facts,
                )
            )
        shown = {each.number for each in views}
        for number, step in self.stop.not_reached if self.stop else ():
            if str(number) not in shown:
                views.append(StepView(str(number), in_full(step, with_conditions=False)))
        return views

    @property
    def failed_step(self) -> StepView | None:
        return next((each for each in self.steps if each.status == "failed"), None)

    @property
    def final_checks(self) -> list[Check]:
        return [each for each in self.record.checks if each.step_index is None]

    @cached_property
    def diff(self) -> list[DiffLine]:
        """The lines that a passing run changed in the program, or proposes to change."""
        record = self.record
        if record.task != "passed":
            return []
        is_erased = self.run and self.run.erasure
        changed = record.edited if is_erased else candidate_of(self.base, record)
        return diff_in_words(self.base, changed) if changed and changed != self.base else []

    @property
    def changed_conditions(self) -> list[ChangedCondition]:
        found = []
        for gone, come in changed_conditions(self.base, self.record.edited or self.base):
            old, new = (" and ".join(map(str, each)) or "nothing" for each in (gone, come))
            seen = [each for each in self.record.new_conditions if each.condition in come]
            evidence = tuple(_HELD_BEFORE[each.held_before] for each in seen)
            found.append(ChangedCondition(old, new, evidence, seen[-1].page_text if seen else ""))
        return found

    def number_of(self, index: int) -> str:
        """Return the stored program's number for the step that ran at this index, or "+"."""
        if self.record.moves:  # which say exactly which steps were inserted
            stored = self.record.stored_index(index)
            return NEW if stored is None else str(stored + 1)
        return self._numbers[index] if index < len(self._numbers) else str(index + 1)

    def place_of(self, change: Attempt | Move) -> str:
        """Return where a change was made, such as "step 3" or "a new step at 3"."""
        if isinstance(change, Attempt):
            index = change.step_index
            return f"step {index + 1 if change.withdrawn else self.number_of(index)}"
        is_new = change.kind != "drop" and self.number_of(change.step_index) == NEW
        number = (change.step_index if change.origin is None else change.origin) + 1
        return f"{'a new step at' if is_new else 'step'} {number}"

    @cached_property
    def _numbers(self) -> list[str]:
        return step_numbers(self.base, self.record.edited)


_HELD_BEFORE = {
    True: "The new condition held before the action too, so it cannot show that it worked.",
    False: "The new condition did not hold before the action.",
    None: "It is not known whether the new condition held before the action.",
}


def _seconds(start: str | None, end: str | None) -> float | None:
    if not (start and end):
        return None
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
