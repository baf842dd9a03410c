"""From an executor's report to a run record. The store fills in all that it knows itself."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from store.program import (
    Attempt,
    Check,
    Code,
    Condition,
    Element,
    Failure,
    Fingerprint,
    Program,
    ProgramError,
    Read,
    RepairReport,
    Report,
    RunRecord,
    Secrets,
    Step,
    StepReport,
    StepResult,
    Target,
    conditions_of,
    counted,
    did_you_mean,
    fill,
    invalid_report,
    new_run_id,
    origin_of,
    parameters_in,
    placeholders,
    scope_of,
    secrets_of,
    target_of,
    templated,
    timestamp,
    variable_for,
)
from store.repository.history._blocking import blocked_changes
from store.repository.history._past import fingerprints_for
from store.repository.ledger._admission import Stamp, conflict
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import version_of
from store.repository.ledger._views import Run
from store.rules import BlockedChange, assert_attempt, candidate_of, values_at

MAX_REPAIRS = 200
MAX_RESULTS_BEFORE = 50_000  # each is stored with its whole condition
# For each field of a target, the field of an element that confirms it.
_CONFIRMED_BY = {
    "name": "name",
    "text": "name",
    "href": "href",
    "test_id": "test_id",
    "selector": "selector",
    "within": "containers",
}


def record_from(
    ledger: Ledger, report: Report, by: Stamp, secrets: Secrets | None = None
) -> RunRecord:
    """Build a run record from a report. Raise if the report is incomplete.

    A repair that breaks a rule does not raise, and is marked as refused.
    """
    version = version_of(ledger, report.program, report.version)
    base = version.definition
    repairs = {index: each.repair for index, each in enumerate(report.steps) if each.repair}
    remembered = fingerprints_for(ledger, version) if repairs else {}
    if problems := list(_problems(base, report, remembered)):
        raise invalid_report(problems)

    values = _values(base, report)
    if secrets is None:
        secrets = secrets_of(base, dict.fromkeys(base.params, "") | values)
    record = _without_repairs(base, report, values, secrets, by)
    blocked = blocked_changes(ledger, base.name, report.version) if repairs else []
    attempts = (
        _judged(base, _attempt(base, record, n, each, remembered.get(n), secrets), record, blocked)
        for n, each in repairs.items()
    )
    record = record.copy_with(repairs=tuple(attempts))

    error = _first_failure(report, record, secrets)
    return record.copy_with(
        task="failed" if error else "passed",
        error=error,
        candidate_digest=candidate_of(base, record).digest,
    )


def assert_same_run(stored: Run, record: RunRecord) -> None:
    """Raise unless a report that reuses a run id describes the run stored under that id."""

    def facts(run: RunRecord) -> list[object]:
        kept: list[object] = [run.program, run.base_version, run.task, run.checks, run.review]
        kept += [each.status for each in run.steps]
        kept += [(each.step_index, each.matches, each.before) for each in run.repairs]
        erasable = [run.params, run.outputs, *((e.new_target, e.element) for e in run.repairs)]
        return kept if stored.erasure else kept + erasable

    if facts(stored.record) != facts(record):
        raise conflict(
            f"Another run is stored under the id '{record.run_id}', so this one was not. "
            "Give each run an id of its own."
        )


def is_skipped(step: Step, told: StepReport) -> bool:
    return step.optional and not (told.passed or told.dispatched or told.error)


def has_failed(step: Step, told: StepReport) -> bool:
    return not (told.passed or is_skipped(step, told)) or not all(told.expect)


def _problems(base: Program, report: Report, seen: Mapping[int, Fingerprint]) -> Iterator[str]:
    """Yield a message for everything that the report lacks, or has too much of."""
    yield from _problems_of_params(base, report)
    if report.started and report.finished and report.finished < report.started:
        yield "finished is before started"
    sizes = [len(each.repair.before) for each in report.steps if each.repair]
    if len(sizes) > MAX_REPAIRS or sum(sizes) > MAX_RESULTS_BEFORE:
        yield f"the limit is {MAX_REPAIRS} repairs, with {MAX_RESULTS_BEFORE:,} results in `before`"
        return

    pairs = list(zip(base.steps, report.steps, strict=False))
    has_stopped = bool(report.error) or any(has_failed(*each) for each in pairs)
    yield from _miscounted("steps", report.steps, base.steps, "step", may_end=has_stopped)
    for index, (step, told) in enumerate(pairs):
        place = f"steps[{index}]"
        may_end = has_failed(step, told) or bool(report.error and index == len(pairs) - 1)
        yield from _miscounted(f"{place}.expect", told.expect, step.expect, may_end=may_end)
        yield from problems_of_step(index, step, told)
        if told.repair:
            yield from _problems_of_repair(base, index, told.repair, seen.get(index))
    may_end = has_stopped or not all(report.expect)
    yield from _miscounted("expect", report.expect, base.expect, may_end=may_end)


def problems_of_step(index: int, step: Step, told: StepReport) -> Iterator[str]:
    if told.passed and told.error:
        yield f"steps[{index}] has passed, and has an error"
    shape = "text" if isinstance(told.output, str) else "rows"
    if told.output is not None and not (isinstance(step, Read) and step.shape == shape):
        yield f"steps[{index}].output has {shape}, which that step does not read"


def _problems_of_params(base: Program, report: Report) -> Iterator[str]:
    for name in report.params:
        if name not in base.params:
            hint = did_you_mean(name, base.params)
            yield f"params.{name[:80]} is no parameter" + (f" ({hint.strip()})" if hint else "")
        elif base.params[name].secret:
            yield f"params.{name} is a secret, which no report may hold"
    for name, param in base.params.items():
        if not param.secret and param.default is None and name not in report.params:
            yield f"params.{name} is missing"


def _problems_of_repair(
    base: Program, index: int, repair: RepairReport, seen: Fingerprint | None
) -> Iterator[str]:
    place, step = f"steps[{index}].repair", base.steps[index]
    if not (old := target_of(step)):
        yield f"{place} is for a {step.action} step, which has no target"
        return
    yield from _miscounted(f"{place}.before", repair.before, checks_ahead(base, index))
    if not origin_of(repair.element.url):
        yield f"{place}.element.url must be a whole http or https address"

    needed = {
        of_element
        for field, of_element in _CONFIRMED_BY.items()
        if getattr(repair.target, field)
        and not (field in ("selector", "within") and getattr(old, field))
    }
    if repair.target.selector not in (None, old.selector):
        needed.add("selector")
    entered = placeholders(getattr(step, "value", ""))
    enters_a_secret = any(param.secret for name, param in base.params.items() if name in entered)
    if seen.element.sensitive if seen else enters_a_secret:
        needed.add("sensitive")
    for key in sorted(needed - repair.element.model_fields_set):
        yield f"{place}.element.{key} is missing"


def _miscounted(
    place: str,
    given: Sequence[object],
    wanted: Sequence[object],
    noun: str = "condition",
    *,
    may_end: bool = False,
) -> Iterator[str]:
    if len(given) > len(wanted) or (len(given) < len(wanted) and not may_end):
        yield f"{place} has {counted(len(given), 'result')} for {counted(len(wanted), noun)}"


def _values(base: Program, report: Report) -> dict[str, str]:
    """Every parameter, and each secret that this process has in its environment."""
    values = {}
    for name, param in base.params.items():
        secret = os.environ.get(variable_for(name)) or None
        value = secret if param.secret else report.params.get(name, param.default)
        if value is not None:
            values[name] = value
    return values


def _without_repairs(
    base: Program, report: Report, values: dict[str, str], secrets: Secrets, by: Stamp
) -> RunRecord:
    steps, checks, outputs = [], list[Check](), {}
    for index, (step, told) in enumerate(zip(base.steps, report.steps, strict=False)):
        output = secrets.scrub(told.output)
        steps.append(_result(index, step, told, output if isinstance(output, str) else None))
        for condition, held in zip(step.expect, told.expect, strict=False):
            checks.append(Check(step_index=index, condition=condition, held=held))
        if isinstance(step, Read) and output is not None:
            outputs[step.into] = output
    for condition, held in zip(base.expect, report.expect, strict=False):
        checks.append(Check(condition=condition, held=held))

    # The executor's clock may be ahead of this one.
    finished = timestamp(report.finished)
    finished = max(finished, timestamp(report.started)) if report.started else finished
    return RunRecord.of(
        base,
        report.version,
        run_id=report.run_id or new_run_id(),
        executor=report.executor,
        task="failed",
        started=timestamp(report.started) if report.started else finished,
        finished=finished,
        actor=by["actor"],
        reason=secrets.scrub(by["reason"]),
        review=report.review,
        params=secrets.scrub({k: v for k, v in values.items() if not base.params[k].secret}),
        scope=secrets.scrub(scope_of(base, values)),
        steps=steps,
        checks=checks,
        outputs=outputs,
    )


def _result(index: int, step: Step, told: StepReport, output: str | None) -> StepResult:
    """Return a step's result. A failed action counts as dispatched unless the report denies it."""
    if is_skipped(step, told):
        return StepResult(step_index=index, status="skipped")
    return StepResult(
        step_index=index,
        status="failed" if has_failed(step, told) else "passed",
        dispatched=told.dispatched is not False and not isinstance(step, Read),
        output=output,
    )


def _attempt(
    base: Program,
    record: RunRecord,
    index: int,
    repair: RepairReport,
    seen: Fingerprint | None,
    secrets: Secrets,
) -> Attempt:
    old = target_of(base.steps[index])
    assert old  # `_problems` has refused a repair of a step without one
    new = _as_stored(repair.target, old, values_at(base, record, index))
    ahead = zip(checks_ahead(base, index), repair.before, strict=True)
    return Attempt(
        step_index=index,
        proposer=record.executor,
        old_target=old,
        new_target=secrets.remove(new),
        old_element=seen.element if seen else None,
        element=secrets.scrub(Element(**vars(secrets.remove(repair.element)))),
        matches=repair.matches,
        before=tuple(Check(step_index=at, condition=each, held=held) for (at, each), held in ahead),
    )


def _as_stored(new: Target, old: Target, values: Mapping[str, str]) -> Target:
    """Return the reported target, with the old target's placeholders in place of their values."""
    fields: dict[str, object] = {"lookup_wait_ms": new.lookup_wait_ms or old.lookup_wait_ms}
    for field in _CONFIRMED_BY:
        was, now = getattr(old, field), getattr(new, field)
        used = {name: values[name] for name in parameters_in(was) if name in values}
        if now == getattr(fill(old, values), field):
            fields[field] = was
        elif used and isinstance(now, str) and not placeholders(now):
            fields[field] = templated(now, used)
    return new.copy_with(**fields)


def _judged(
    base: Program, attempt: Attempt, record: RunRecord, blocked: Sequence[BlockedChange]
) -> Attempt:
    try:
        assert_attempt(base, attempt, record, blocked)
    except ProgramError as error:
        return attempt.copy_with(refusal=Failure.of(error))
    return attempt


def checks_ahead(base: Program, index: int) -> list[tuple[int | None, Condition]]:
    return [(at, each) for at, each in conditions_of(base) if at is None or at >= index]


def _first_failure(report: Report, record: RunRecord, secrets: Secrets) -> Failure | None:
    index = next((each.step_index for each in record.steps if each.status == "failed"), None)
    if check := next((e for e in record.checks if e.step_index == index and not e.held), None):
        message = f"Not true: {check.condition}."
        return Failure(code=Code.EXPECT_FAILED, message=message, step_index=index)
    if index is None:
        message = _storable(report.error, secrets)
        return Failure(code=Code.INTERRUPTED, message=message) if report.error else None
    for attempt in record.repairs:
        if attempt.step_index == index and attempt.refusal:
            return attempt.refusal
    message = report.steps[index].error or report.error or "The step did not pass."
    return Failure(code=Code.ACTION_FAILED, message=_storable(message, secrets), step_index=index)


def _storable(error: str, secrets: Secrets) -> str:
    """Return an error's text without secrets, and without lone surrogates."""
    return re.sub("[\ud800-\udfff]", "\ufffd", secrets.scrub(error))
