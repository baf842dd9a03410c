"""A run's end in words, the same in the terminal, in reports and on the pages."""

import contextlib
from typing import NamedTuple, get_args

from store.program import (
    Attempt,
    Difference,
    Element,
    Move,
    Program,
    ProgramError,
    RunRecord,
    Step,
    Target,
    advice_on,
    changed_conditions,
    counted,
    diagnosis_of,
    move_in_words,
    pair_steps,
    printable,
)
from store.repository import Batch, Repair, Repository, RowState, Run, own_repairs
from store.rules import Traits

_WRITES_LISTED = 5
_WAYS_LISTED = 6
_FATES = {
    "allowed": "sent another request, which a person allowed",
    "disposable": "sent another request, to a disposable site",
    "decided": "sent another request, as was decided for another program",
    "dropped": "tried to send a request that was dropped",
    "stopped": "tried to send a request that was stopped",
    "missing": "did not send a write of the last passing run",
}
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

    def lines(self) -> list[str]:
        numbers = [number for number, _ in self.not_reached]
        rest = f"Not reached: step {numbers[0]}." if numbers else ""
        if len(numbers) > 1:
            rest = f"Not reached: steps {numbers[0]} to {numbers[-1]}."
        return list(
            filter(
                None,
                [
                    f"Stopped {self.place}.",
                    self.cause,
                    self.written,
                    *self.tried,
                    self.advice,
                    rest,
                ],
            )
        )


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
    return Stopped(
        place, cause, advice, list(enumerate(steps, 1))[done:], _written(record), _tried(record)
    )


def _tried(record: RunRecord) -> tuple[str, ...]:
    listed = [f"Tried: {each}." for each in record.tried[:_WAYS_LISTED]]
    rest = len(record.tried) - _WAYS_LISTED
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
    """A store that cannot be reached must not hide the result of a run."""
    with contextlib.suppress(ProgramError):
        if record.error:
            return stopped(record, repository.get(record.program, record.base_version).definition)
    return None


def with_control(target: Target | None, element: Element | None, *, erased: bool = False) -> str:
    """A test id, a selector or a placeholder does not say which control it is."""
    if not target:
        return "a target that was erased" if erased else "an element that was gone"
    unnamed = element and element.name and element.name not in (target.name, target.text)
    return f"{target}, which is {element}" if unnamed else str(target)


def effect_in_words(judged: Attempt | Move) -> str | None:
    """What follows "It", or None if it was not behind the gate.

    A verdict outlives its own words, which an erasure drops and the second release did not keep.
    """
    return judged.gate.words if judged.gate else _VERDICTS.get(judged.effect)


def as_diff(repair: Repair) -> str:
    heading = f"step {repair.step_index + 1}: repair {repair.id} is {repair.status}"
    lines = [heading, f"- {with_control(repair.old_target, repair.old_element)}"]
    lines.append(f"+ {with_control(repair.new_target, repair.element, erased=repair.erased)}")
    if effect := effect_in_words(repair):
        lines.append(f"It {effect}.")
    return "\n".join(printable(" ".join(line.split())) for line in lines)


def told_move(move: Move, record: RunRecord) -> str:
    steps = record.edited.steps if record.edited and move.kind != "drop" else ()
    words = move_in_words(move.kind, move.target, next(iter(steps[move.step_index :]), None))
    return f'{words} ({move.by}: "{move.reason}")' if move.reason else words


def changes_in_words(run: Run, base: Program) -> list[str]:
    """All that a decision on the run is about: its steps, its conditions and its requests."""
    lines = [(each.step_index, told_move(each, run.record)) for each in run.record.moves]
    for each in own_repairs(run):
        old = with_control(each.old_target, each.old_element)
        new = with_control(each.new_target, each.element, erased=each.erased)
        lines.append((each.step_index, f"{old} → {new}"))
    told = [f"step {index + 1}: {words}" for index, words in sorted(lines, key=lambda e: e[0])]
    return [*told, *cautions(run.record, base)]


def cautions(record: RunRecord, base: Program) -> list[str]:
    """Each condition that the run changed, and each request that was not as remembered."""
    lines = []
    for gone, come in changed_conditions(base, record.edited or base):
        old, new = (" and ".join(map(str, each)) or "nothing" for each in (gone, come))
        lines.append(f"A condition changes: {old} → {new}.")
    lines += map(difference_in_words, record.differences)

    judged: list[Attempt | Move] = [*record.moves, *record.standing]
    drifted = (each for each in judged if each.effect == "drifted")
    if not record.differences:
        lines += dict.fromkeys(f"It {effect_in_words(each)}." for each in drifted)
    return lines


def base_of(repository: Repository, run: Run) -> Program:
    return repository.get(run.record.program, run.record.base_version).definition


def edit_as_diff(record: RunRecord, base: Program) -> str:
    """The steps that an edit changed, and what the gate said of each move."""
    edited = record.edited or base
    lines = [f"an edit by run {record.run_id}"]
    for i, j in pair_steps(base.steps, edited.steps):
        if i is None or j is None or base.steps[i] != edited.steps[j]:
            lines += [] if i is None else [f"- {i + 1}. {_with_conditions(base.steps[i])}"]
            lines += [] if j is None else [f"+ {j + 1}. {_with_conditions(edited.steps[j])}"]
    if base.expect != edited.expect:
        lines += [f"- at the end, expect {each}" for each in base.expect]
        lines += [f"+ at the end, expect {each}" for each in edited.expect]
    proofs = filter(None, map(effect_in_words, record.moves))
    lines += [f"It {each}." for each in dict.fromkeys(proofs)]
    return "\n".join(printable(" ".join(line.split())) for line in lines)


def diffs_of(repository: Repository, run: Run | None) -> list[str]:
    """What a run changed or tried to: its edit if the task passed, and each repair."""
    if not run:
        return []
    diffs = [as_diff(each) for each in run.repairs]
    record = run.record
    if record.edited and record.task == "passed":
        diffs.insert(0, edit_as_diff(record, base_of(repository, run)))
    return diffs


def _with_conditions(step: Step) -> str:
    flags = ["optional"] if step.optional else []
    flags += [f"{step.dialog.answer} its dialog"] if step.dialog else []
    flags += (
        [f'if that asks "{step.dialog.message}"'] if step.dialog and step.dialog.message else []
    )
    return ", ".join([str(step), *flags, *(f"expect {each}" for each in step.expect)])


def difference_in_words(difference: Difference) -> str:
    step = f"Step {difference.step_index + 1}"
    request = str(difference) if difference.new or difference.old else "a request that was erased"
    return f"{step} {_FATES[difference.fate]}: {request}."


def rows_in_words(batch: Batch) -> str:
    states = (each for each in get_args(RowState) if batch.counts[each] or each == "done")
    return ", ".join(f"{batch.counts[each]:,} {each}" for each in states)


def batch_in_words(batch: Batch) -> str:
    status = {"unfinished": "is unfinished", "ended": "has ended", "abandoned": "was abandoned"}
    return f"{rows_in_words(batch)}. It {status[batch.status]}."
