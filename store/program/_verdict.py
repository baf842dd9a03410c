"""Rules 8 and 9: whether a whole run earns a new version, and whether a person must look first."""

from collections.abc import Sequence
from typing import NamedTuple

from store.program._conditions import Condition
from store.program._definition import Program, conditions_of, moves_scope, scope_of
from store.program._errors import ProgramError
from store.program._guard import Barred, assert_attempt, patch_target
from store.program._record import Attempt, RunRecord
from store.program._secrets import REDACTED
from store.program._steps import Goto, Read
from store.program._text import fill_text, strings


class Verdict(NamedTuple):
    candidate: Program
    held_because: tuple[str, ...]


def judge(base: Program, run: RunRecord, barred: Sequence[Barred] = ()) -> Verdict:
    """The definition that the run verified. Raises `ProgramError` if it verified none."""
    candidate = base
    for attempt in run.repairs:
        if attempt.step_index >= len(base.steps):
            raise _unverifiable("it repairs a step that the program does not have")
        assert_attempt(base, attempt, run, barred)
        if attempt.refusal or attempt.new_target is None:
            raise _unverifiable("one of its repairs was refused")
        step = patch_target(base.steps[attempt.step_index], attempt.new_target)
        candidate = candidate.with_step(attempt.step_index, step)
    _assert_whole_task(base, candidate, run)
    held = [reason for attempt in run.repairs if (reason := _proves_nothing(base, attempt))]
    if moves_scope(base, _values(base, run)):
        held.append("the run's parameters moved the scope, so it verified another site")
    if run.review:
        held.append("the run asked for review")
    return Verdict(candidate, tuple(held))


def witnesses(program: Program, index: int) -> list[tuple[int | None, Condition]]:
    """The next conditions after a step's action; none if a goto comes first."""
    for at, step in enumerate(program.steps[index:], index):
        if isinstance(step, Goto):
            return []
        if step.expect:
            return [(at, condition) for condition in step.expect]
    return [(None, condition) for condition in program.expect]


def fills_in_empty(condition: Condition, values: dict[str, str]) -> bool:
    """Empty text is found on every page, so such a condition could never say no."""
    return any(t.strip() and not fill_text(t, values).strip() for _, t in strings(condition))


def _assert_whole_task(base: Program, candidate: Program, run: RunRecord) -> None:
    repaired = [attempt.step_index for attempt in run.repairs]
    if (run.program, run.base_digest) != (base.name, base.digest):
        raise _unverifiable("it is bound to another definition")
    if not repaired or len(set(repaired)) != len(repaired):
        raise _unverifiable("it must hold one repair for each repaired step")
    if run.candidate_digest != candidate.digest:
        raise _unverifiable("its candidate digest is not that of the repaired definition")
    if run.task != "passed" or run.error:
        raise _unverifiable("the task did not pass")
    if [result.step_index for result in run.steps] != list(range(len(base.steps))):
        raise _unverifiable("it needs one result for every step, in order")
    for step, result in zip(base.steps, run.steps, strict=True):
        if result.status != "passed" and not (step.optional and result.status == "skipped"):
            raise _unverifiable(f"step {result.step_index + 1} ({step.action}) did not pass")
    if not all(run.steps[i].dispatched or isinstance(base.steps[i], Read) for i in repaired):
        raise _unverifiable("a repaired action was never dispatched")
    conditions = conditions_of(base)
    if [(check.step_index, check.condition) for check in run.checks if check.held] != conditions:
        raise _unverifiable("it needs a pass for every original condition, in order")
    if len(run.checks) != len(conditions):
        raise _unverifiable("a condition failed")
    if run.params.keys() != {name for name, param in base.params.items() if not param.secret}:
        raise _unverifiable("it must hold every parameter that is not a secret, and no other")
    values = _values(base, run)
    if any(fills_in_empty(condition, values) for _, condition in conditions):
        raise _unverifiable("a condition fills in to empty text")
    visible = {origin for origin in run.scope if REDACTED not in origin}
    if not visible <= set(scope_of(base, run.params)):
        raise _unverifiable("its scope is wider than its parameters allow")


def _values(base: Program, run: RunRecord) -> dict[str, str]:
    """The run's values. One that differs from its default only by redaction is the default."""
    values = run.outputs | run.params
    for name, param in base.params.items():
        start, redacted, end = values.get(name, "").partition(REDACTED)
        if redacted and param.default and param.default.startswith(start):
            same = param.default.endswith(end.rpartition(REDACTED)[2])
            values[name] = param.default if same else values[name]
    return values


def _proves_nothing(base: Program, attempt: Attempt) -> str | None:
    step = f"step {attempt.step_index + 1}"
    next_conditions = witnesses(base, attempt.step_index)
    if not next_conditions:
        return f"a goto comes between {step} and the next condition"
    false_before = [(c.step_index, c.condition) for c in attempt.before if not c.held]
    if not any(witness in false_before for witness in next_conditions):
        return f"the conditions after {step} already held before its repaired action"
    return None


def _unverifiable(cause: str) -> ProgramError:
    return ProgramError(
        "PROGRAM_REPAIR_UNVERIFIABLE",
        f"The run record proves no repair: {cause}. Run the whole task again.",
    )
