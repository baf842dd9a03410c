"""The run loop: for each step, locate, act, expect."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter

from store.engine._context import Context
from store.engine._editing import Editor
from store.engine._gatekeeper import Gatekeeper
from store.engine._locate import Hit, Locator
from store.engine._protocols import Lookup, NotDispatched
from store.engine._stops import Stop, scene_of, stop_at
from store.program import (
    REDACTED,
    Check,
    Condition,
    Diagnosis,
    Enter,
    Failure,
    Fingerprint,
    Goto,
    ProgramError,
    Read,
    Rows,
    RunRecord,
    StepResult,
    fill,
    origin_of,
    stored_url,
    target_of,
    timestamp,
    without_far_names,
)
from store.rules import candidate_of, fills_in_empty

INTERRUPTED = "PROGRAM_INTERRUPTED"


def run_steps(
    run: Context,
    diagnose: Callable[[Stop], Diagnosis],
    mend: Callable[[Stop, Diagnosis, Editor], bool] = lambda *_: False,
) -> RunRecord:
    """Run to the end, or to a stop that nobody mends. Whatever happens, there is a record."""
    gate, ending = Gatekeeper(run), dict[str, Any](task="passed")
    run.assert_open = gate.assert_open
    while error := _go_on(run, gate):
        remarks = run.driver.remarks()
        failure = _failure(run, error, remarks)
        if failure.step_index in run.steps:
            run.tell(run.steps[failure.step_index])
        ending = {"task": "failed", "error": failure}
        if failure.code == INTERRUPTED:
            break
        with contextlib.suppress(Exception, KeyboardInterrupt):  # the failure stands as it is
            stop = stop_at(run, failure, getattr(error, "cover", ""), remarks, gate.blocked)
            ending["diagnosis"] = diagnosis = diagnose(stop)
            if mend(stop, diagnosis, Editor(run, gate, failure)):
                ending = {"task": "passed"}
                continue
            ending["scene"] = scene_of(run, stop)
        break
    gate.finish()
    run.fingerprints = {} if "error" in ending else _proven(run, gate)
    record = run.so_far()
    digest = candidate_of(run.base, record).digest
    return record.copy_with(**ending, candidate_digest=digest, finished=timestamp())


def _go_on(run: Context, gate: Gatekeeper) -> BaseException | None:
    try:
        while (index := _next_step(run)) is not None:
            _step(run, gate, index)
        _expect(run, None, run.base.expect)
        gate.assert_open()
    except (Exception, KeyboardInterrupt) as error:
        return error
    return None


def _next_step(run: Context) -> int | None:
    index = len(run.steps)
    if index and run.steps[index - 1].status == "failed":
        index -= 1
    return index if index < len(run.base.steps) else None


def _step(run: Context, gate: Gatekeeper, index: int) -> None:
    if run.stop.is_set():
        raise KeyboardInterrupt
    step, by_hand, hit = run.base.steps[index], index in run.by_hand, None
    if not run.has_acted(index):
        at, url = timestamp(), _url(run)
        run.steps[index] = StepResult(
            step_index=index, status="failed", dispatched=by_hand, at=at, url=url
        )
    done = run.has_acted(index)  # by a person, or before they mended its conditions
    if not done:
        target = target_of(step)
        hit = Locator(run, gate, index, target).locate() if target else Hit(step, Lookup())
    if hit or done:
        try:
            if hit:
                _act(run, gate, index, hit)
            _expect(run, index, step.expect)
        except ProgramError:
            _picture_after(run, index)
            gate.assert_open()  # a stopped request is the cause of whatever else went wrong
            raise
        _picture_after(run, index)
    gate.after_step(index)
    note = "Done by hand." if by_hand else run.secrets.scrub(run.driver.remarks())
    run.keep(run.steps[index].copy_with(status="passed" if hit or done else "skipped", note=note))
    run.tell(run.steps[index])


def _proven(run: Context, gate: Gatekeeper) -> dict[int, Fingerprint]:
    """A step that passed by an earlier target keeps the fingerprint of its own."""
    earlier = {index for index, attempt in run.attempts.items() if attempt.known}
    seen = gate.with_effects(run.fingerprints)
    kept = {index: run.known[index] for index in earlier & run.known.keys()}
    return {index: each for index, each in seen.items() if index not in earlier} | kept


def _act(run: Context, gate: Gatekeeper, index: int, hit: Hit) -> None:
    run.stop.wait(run.codes.wait_for(hit.step))
    run.codes.renew()
    step, element = fill(hit.step, run.values), ""
    if hit.lookup.fingerprint:
        run.fingerprints[index] = without_far_names(run.secrets.scrub(hit.lookup.fingerprint))
        element = str(run.fingerprints[index].element)
    url = _url(run)
    if isinstance(step, Goto):
        url = stored_url(run.secrets.scrub(step.url))
        if run.secrets.scrub(origin_of(step.url)) not in run.header.scope:
            raise NotDispatched(f"{url} is outside the program's scope. Add its origin to `scope`.")
    if run.stop.is_set():
        raise KeyboardInterrupt
    gate.before_action(index, hit.step, seen.element if (seen := hit.lookup.fingerprint) else None)
    # Rule 6: from here on, the step is never repaired or tried again.
    dispatched = not isinstance(step, Read)
    result = run.steps[index].copy_with(dispatched=dispatched, element=element, url=url)
    run.announce(result, flush=hit.repaired)
    wait_ms = max(run.options.max_lookup_wait_ms, run.options.expect_wait_ms, 1_000)
    try:
        ref = hit.lookup.refs[0] if hit.lookup.refs else None
        value = run.driver.act(step, ref, same_node=hit.repaired, wait_ms=wait_ms)
    except NotDispatched:
        run.keep(result.copy_with(dispatched=False))
        raise
    if isinstance(hit.step, Enter) and value:
        gate.chose(hit.step, value)
    if isinstance(step, Read) and step.shape == "rows":
        run.outputs[step.into] = run.secrets.remove(_rows(value))
    elif isinstance(step, Read):
        run.values[step.into] = value = value or ""
        sensitive = hit.lookup.fingerprint and hit.lookup.fingerprint.element.sensitive
        if sensitive:
            run.secrets.add(value)
            run.fingerprints = run.secrets.remove(run.fingerprints)  # the page may have shown it
        run.outputs[step.into] = output = REDACTED if sensitive else run.secrets.remove(value)
        run.keep(result.copy_with(output=output))


def _rows(read: str | None) -> Rows:
    try:
        return TypeAdapter(Rows).validate_json(read or "")
    except ValueError:
        raise ProgramError("PROGRAM_ACTION_FAILED", "This driver cannot read rows.") from None


def _expect(run: Context, index: int | None, conditions: Sequence[Condition]) -> None:
    """All the conditions must hold at the same look."""
    for condition in conditions:
        if fills_in_empty(condition, run.values):
            raise ProgramError("PROGRAM_EXPECT_FAILED", f"{condition} fills in to empty text.")
    filled = [fill(condition, run.values) for condition in conditions]
    held: list[bool] = []

    def all_hold() -> bool:
        held[:] = [run.driver.holds(condition) is True for condition in filled]
        return all(held)

    wait_ms = max([run.options.expect_wait_ms, *(each.wait_ms or 0 for each in conditions)])
    passed = run.poll(all_hold, time.monotonic() + wait_ms / 1000)
    results = zip(conditions, held, strict=True)
    run.checks += [Check(step_index=index, condition=each, held=ok) for each, ok in results]
    if not passed:
        missed = "; ".join(str(each) for each, ok in zip(filled, held, strict=True) if not ok)
        raise ProgramError(
            "PROGRAM_EXPECT_FAILED",
            f"Not true within {wait_ms} ms, at {_url(run)} : {missed}.",
        )


def _picture_after(run: Context, index: int) -> None:
    if attempt := run.attempts.get(index):
        ref = attempt.element.ref if attempt.element else None
        run.keep(attempt.copy_with(picture_after=run.picture(ref)))


def _url(run: Context) -> str:
    return stored_url(run.secrets.scrub(run.driver.tab()[1]))


def _failure(run: Context, error: BaseException, remarks: str) -> Failure:
    if isinstance(error, ProgramError):
        code, message = error.code, f"{error.message} {remarks}".strip()
    elif isinstance(error, KeyboardInterrupt):
        code, message = INTERRUPTED, "The run was interrupted. Check the site before a new run."
    else:
        code, message = "PROGRAM_ACTION_FAILED", f"{type(error).__name__}: {error}"
    message = run.secrets.scrub(message).encode(errors="replace").decode()
    return Failure(code=code, message=message, step_index=_next_step(run))
