"""A run's end in words, the same in the terminal, in reports and on the pages."""

import contextlib
import re
import shlex
from typing import NamedTuple, get_args

from store.front.wording._steps import in_full
from store.program import (
    Attempt,
    Code,
    Element,
    Move,
    Program,
    ProgramError,
    RunRecord,
    Step,
    Target,
    advice_on,
    counted,
    diagnosis_of,
    move_in_words,
)
from store.repository import Batch, Repair, Repository, RowState, Run
from store.rules import Traits

_WRITES_LISTED = 5
_FIXES_LISTED = 6
_VERDICTS = {
    "same": "sent the same request as before",
    "drifted": "sent nearly the same request as before",
    "opaque": "sent a request that does not say what it calls",
    "blocked": "was stopped by the gate, since it did not send what the old control did",
}


class Stopped(NamedTuple):
    """Where a run failed, why, what it had written, what to do next, and what it did not reach."""

    place: str
    cause: str
    advice: str
    not_reached: list[tuple[int, Step]]
    written: str = ""
    tried: tuple[str, ...] = ()
    error: str = ""  # its message, if that says more than the cause

    def details(self) -> list[str]:
        """Return the lines that are printed after the cause."""
        numbers = [number for number, _ in self.not_reached]
        rest = f"Not reached: step {numbers[0]}." if numbers else ""
        if len(numbers) > 1:
            rest = f"Not reached: steps {numbers[0]} to {numbers[-1]}."
        return [each for each in (self.error, self.written, *self.tried, rest) if each]

    def lines(self) -> list[str]:
        lines = [f"Stopped {self.place}.", self.cause, *self.details(), self.advice]
        return [each for each in lines if each]


def stopped(record: RunRecord, base: Program) -> Stopped | None:
    if not record.error or not (diagnosis := diagnosis_of(record)):
        return None
    counts_in_base = Traits.STOPS_COUNT_STORED_STEPS.under(record.rules)
    steps = (base if counts_in_base else record.edited or base).steps
    index = record.error.step_index
    has_ended = len(record.steps) == len((record.edited or base).steps)
    place = "at the final conditions" if has_ended else "early"
    if index is not None:
        place = f"at step {index + 1}" + "".join(f", {step}" for step in steps[index : index + 1])
    done = len(steps) if has_ended else len(record.steps)
    done = done if index is None else index + 1
    kind = record.error.code if diagnosis.kind == "other" else diagnosis.kind.replace("_", " ")
    cause = diagnosis.message or f"Its cause was of the kind {kind}. The details were erased."
    advice = advice_on(diagnosis.kind, record.program, tried_to_mend=record.mend)
    if record.error.code == Code.PROPOSED:
        advice = ""  # the message has it
    if record.error.code == Code.REJECTED:
        advice = f"Choose another control in `store fix {shlex.quote(record.program)}`."
    # For these two codes, the cause is the error's message in other words.
    is_told = record.error.code in (Code.EFFECT_CHANGED, Code.REJECTED)
    is_told |= record.error.message in cause or diagnosis.kind == "covered"
    not_reached = list(enumerate(steps, 1))[done:]
    error = "" if is_told else _beyond_the_cause(record.error.message, cause)
    return Stopped(place, cause, advice, not_reached, _written(record), _tried(record), error)


def _beyond_the_cause(message: str, cause: str) -> str:
    """Return what an error's message adds to the cause."""
    untrue = re.fullmatch(r"Not true within (\d+ ms), at (\S*) : (.*)", message)
    if untrue and untrue[3] in cause:
        return f"It waited {untrue[1]}, at {untrue[2]}"
    lost = re.match(r'Nothing matches (.*?")\.(?: |$)', message)
    return message[lost.end() :] if lost and lost[1] in cause else message.removeprefix(cause + " ")


def _tried(record: RunRecord) -> tuple[str, ...]:
    listed = [f"Tried: {each}." for each in record.tried[:_FIXES_LISTED]]
    rest = len(record.tried) - _FIXES_LISTED
    return (*listed, f"It tried {counted(rest, 'more way')}.") if rest > 0 else tuple(listed)


def _written(record: RunRecord) -> str:
    sent = (each for each in record.writes if not each.login)
    writes = [f"{each.request or 'a write'} (step {each.step_index + 1})" for each in sent]
    if not writes:
        return ""
    distinct = list(dict.fromkeys(writes))
    more = f" and {len(distinct) - _WRITES_LISTED} more" if distinct[_WRITES_LISTED:] else ""
    listed = ", ".join(distinct[-_WRITES_LISTED:]) + more
    return f"Already sent: {listed}. A new run would send that again, so check the site first."


def stopped_in(repository: Repository, record: RunRecord) -> Stopped | None:
    """Describe where a run stopped. Return None if it passed, or the store cannot be reached."""
    with contextlib.suppress(ProgramError):
        if record.error:
            return stopped(record, repository.get(record.program, record.base_version).definition)
    return None


def with_control(target: Target | None, element: Element | None, *, erased: bool = False) -> str:
    """Describe a target, and add its control's name if the target does not show it.

    A test id, a selector or a placeholder does not tell a reader which control is meant.
    """
    if not target:
        return "a target that was erased" if erased else "an element that was gone"
    unnamed = element and element.name and element.name not in (target.name, target.text)
    return f"{target}, which is {element}" if unnamed else str(target)


def status_of(repair: Repair) -> str:
    if repair.spared:
        return "rejected with its run"
    return "withdrawn" if repair.withdrawn and repair.status == "failed" else repair.status


def effect_in_words(judged: Attempt | Move) -> str | None:
    """Return the gate's verdict as the words after "It", or None if the gate gave none.

    A general phrase is used if the stored words are gone: an erasure drops them, and the second
    release did not keep them.
    """
    return judged.gate.words if judged.gate else _VERDICTS.get(judged.effect)


def told_move(move: Move, record: RunRecord) -> str:
    steps = record.edited.steps if record.edited and move.kind != "drop" else ()
    step = next(iter(steps[move.step_index :]), None)
    words = move_in_words(move.kind, move.target, step)
    if step and move.kind in ("insert", "replace"):  # a reviewer must see the step's value too
        words = words.replace(str(step), in_full(step, with_conditions=False))
    return f'{words} ({move.by}: "{move.reason}")' if move.reason else words


def base_of(repository: Repository, run: Run) -> Program:
    return repository.get(run.record.program, run.record.base_version).definition


def rows_in_words(batch: Batch) -> str:
    states = (each for each in get_args(RowState) if batch.counts[each] or each == "done")
    return ", ".join(f"{batch.counts[each]:,} {each}" for each in states)


def batch_in_words(batch: Batch) -> str:
    status = {"unfinished": "is unfinished", "ended": "has ended", "abandoned": "was abandoned"}
    return f"{rows_in_words(batch)}. It {status[batch.status]}."
