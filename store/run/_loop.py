"""The run loop: for each step, locate, act, expect."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from store.program import (
    CloseTab,
    Code,
    Diagnosis,
    Failure,
    Fingerprint,
    Goto,
    ProgramError,
    RunRecord,
    Scene,
    StepResult,
    target_of,
    timestamp,
)
from store.rules import candidate_of
from store.run._acting import act, close_overlay, reach_ms
from store.run._context import Context
from store.run._editing import Editor
from store.run._expecting import assert_write_accepted, expect, hold_already
from store.run._impostors import is_elsewhere
from store.run._locate import Hit, Locator
from store.run._protocols import Lookup, NotDispatched
from store.run._setup import Setup
from store.run._stops import Stop, scene_of, stop_at

_LINGER_SECONDS = 0.3  # for a request that a handler sends on a timer
_OVERLAY_MS = 300  # that a target may be covered before the optional steps are tried
_WRITE_SECONDS = 2  # the least time that a remembered write is waited for

Diagnose = Callable[[Stop], Diagnosis]


class Mender:
    """Changes the program where a run stops, so that it can go on. This one never does."""

    def start(self, run: Context) -> None:
        """Called before the first step."""

    def mend(self, stop: Stop, diagnosis: Diagnosis, editor: Editor) -> bool:
        """Whether the run is to go on."""
        return False


class Outcome(NamedTuple):
    record: RunRecord
    fingerprints: dict[int, Fingerprint]
    pictures: list[bytes]


class _Ending(NamedTuple):
    error: Failure
    diagnosis: Diagnosis | None = None
    scene: Scene | None = None


def run_steps(setup: Setup, diagnose: Diagnose, mender: Mender | None = None) -> Outcome:
    """Run to the end, or to a stop that nobody mends. Whatever happens, there is a record."""
    run = Context(setup)
    mender = mender or Mender()
    mender.start(run)
    ending = None
    while not ending and (error := _go_on(run)):
        ending = _at_a_stop(run, error, diagnose, mender)
    run.gate.finish()
    record = run.found.record()
    record = record.copy_with(
        task="failed" if ending else "passed",
        candidate_digest=candidate_of(run.plan.program, record).digest,
        finished=timestamp(),
        **ending._asdict() if ending else {},
    )
    return Outcome(record, {} if ending else _to_remember(run), run.found.pictures)


def _go_on(run: Context) -> BaseException | None:
    try:
        while (index := _next_step(run)) is not None:
            _step(run, index)
        expect(run, None, run.plan.program.expect)
        run.page.finish_saving()
        _await_the_edits_writes(run)
        run.gate.assert_open()
    except (Exception, KeyboardInterrupt) as error:
        return error
    return None


def _at_a_stop(
    run: Context, error: BaseException, diagnose: Diagnose, mender: Mender
) -> _Ending | None:
    """None if the stop was mended."""
    remarks = run.page.remarks()
    ending = _Ending(_failure(run, error, remarks))
    if ending.error.step_index in run.found.steps:
        run.tell(run.found.steps[ending.error.step_index])
    if ending.error.code == Code.INTERRUPTED:
        return ending
    try:
        run.gate.note_verdicts()
        stop = stop_at(run, ending.error, getattr(error, "cover", ""), remarks)
        diagnosis = diagnose(stop)
        ending = _Ending(ending.error, diagnosis, scene_of(run, stop))
        if mender.mend(stop, diagnosis, Editor(run, ending.error)):
            return None
    except KeyboardInterrupt:
        pass  # the run has failed already, and that failure stands
    except Exception as crash:
        cause = _in_words(run, crash)
        if not isinstance(crash, ProgramError):
            logging.getLogger("store").error("Handling a stop failed. %s", cause)
        message = f"{ending.error.message} Handling this stop then failed too. {cause}"
        return ending._replace(error=ending.error.copy_with(message=message))
    return ending


def _next_step(run: Context) -> int | None:
    steps = run.found.steps
    index = len(steps)
    if index and steps[index - 1].status == "failed":
        index -= 1
    return index if index < len(run.plan.steps) else None


def _step(run: Context, index: int) -> None:
    run.assert_not_cancelled()
    found = run.found
    if index and isinstance(run.plan.program.steps[index], Goto | CloseTab):
        run.page.finish_saving()
    if not found.has_acted(index):
        found.steps[index] = StepResult(
            step_index=index,
            status="failed",
            dispatched=run.plan.steps[index].done,
            at=timestamp(),
            url=run.page.tab().url,
        )
    # A step has acted already if it was done before it was inserted, or if its stop was mended.
    is_done = found.has_acted(index)
    hit = None if is_done else _locate(run, index)
    if run.plan.steps[index].done:
        run.gate.guard(index, run.plan.program.steps[index], convinced=True)
    if hit or is_done:
        _act_and_expect(run, index, hit)
        _await_proof(run, index)
    status = "passed" if hit or is_done else "skipped"
    found.keep(found.steps[index].copy_with(status=status, note=run.page.remarks()))
    run.tell(found.steps[index])


def _locate(run: Context, index: int) -> Hit | None:
    step = run.plan.program.steps[index]
    target = target_of(step)
    return Locator(run, index, target).locate() if target else Hit(step, Lookup())


def _act_and_expect(run: Context, index: int, hit: Hit | None) -> None:
    try:
        held_before = bool(hit) and hold_already(run, index)
        if hit:
            _act_past_overlays(run, index, hit)
        expect(run, index, run.plan.program.steps[index].expect)
        if held_before:
            assert_write_accepted(run)
    except ProgramError:
        _picture_after(run, index)
        run.gate.assert_open()  # a stopped request is the cause of whatever else went wrong
        raise
    _picture_after(run, index)


def _act_past_overlays(run: Context, index: int, hit: Hit) -> None:
    """An optional step also closes its overlay when that comes later, and covers this target."""
    steps = run.plan.program.steps
    closers = [at for at in range(index) if steps[at].optional]
    if not closers:
        act(run, index, hit)
        return
    deadline = time.monotonic() + reach_ms(run) / 1000
    while True:
        try:
            act(run, index, hit, wait_ms=_OVERLAY_MS)
        except NotDispatched as error:
            if not error.may_pass or time.monotonic() > deadline:
                raise
            if error.cover and (closer := close_overlay(run, closers)) is not None:
                closers.remove(closer)
        else:
            return


def _await_proof(run: Context, index: int) -> None:
    """A guess fails here if none of the writes comes that the old control led to."""
    for guess in run.gate.guesses_ending_at(index):
        run.poll(lambda: False, time.monotonic() + _LINGER_SECONDS)
        _await_writes(run, guess.step, index)
        is_a_persons = guess.step not in run.found.attempts and not run.found.header.mend
        if run.gate.lacks_its_write(guess) and not is_a_persons:
            raise run.gate.refusal(guess.step, "did not send the write that the old control led to")
    run.gate.assert_open()


def _await_the_edits_writes(run: Context) -> None:
    """An edit that no person made is proposed only if every remembered write has come."""
    if not run.found.header.mend or not run.found.moves:
        return
    first = min(move.step_index for move in run.found.moves)
    if not _await_writes(run, first, len(run.plan.steps) - 1):
        message = "The edited task did not send every write that the last passing run did."
        raise ProgramError(Code.EFFECT_CHANGED, message)


def _await_writes(run: Context, first: int, last: int) -> bool:
    seconds = max(_WRITE_SECONDS, run.options.expect_wait_ms / 1000)
    return run.poll(lambda: not run.gate.awaits_a_write(first, last), time.monotonic() + seconds)


def _picture_after(run: Context, index: int) -> None:
    if attempt := run.found.attempts.get(index):
        ref = attempt.element.ref if attempt.element else None
        run.found.keep(attempt.copy_with(picture_after=run.picture(ref)))


def _to_remember(run: Context) -> dict[int, Fingerprint]:
    fingerprints = {index: _fingerprint_of(run, index) for index in range(len(run.plan.steps))}
    return {index: each for index, each in fingerprints.items() if each}


def _fingerprint_of(run: Context, index: int) -> Fingerprint | None:
    """A step keeps what it remembered if it did not act, or passed by an earlier target.

    So it does after one pass on a namesake elsewhere, which would mislead the next repair.
    """
    planned, attempt = run.plan.steps[index], run.found.attempts.get(index)
    old, seen = planned.remembered, run.found.fingerprints.get(index)
    if not seen or (attempt and attempt.known):
        return old
    by_its_own_target = not attempt and not planned.chosen
    if old and by_its_own_target and is_elsewhere(old.element, seen.element):
        is_the_second_time = old.stranger and not is_elsewhere(old.stranger, seen.element)
        if not is_the_second_time:
            return old.copy_with(stranger=seen.element)
        return run.gate.with_effects(index, seen, afresh=True)
    return run.gate.with_effects(index, seen)


def _failure(run: Context, error: BaseException, remarks: str) -> Failure:
    code: str = Code.ACTION_FAILED
    message = _in_words(run, error)
    if isinstance(error, ProgramError):
        code = error.code
        message = f"{message} {remarks}".strip()
    elif isinstance(error, KeyboardInterrupt):
        code = Code.INTERRUPTED
        message = "The run was interrupted. Check the site before a new run."
    return Failure(code=code, message=message, step_index=_next_step(run))


def _in_words(run: Context, error: BaseException) -> str:
    text = error.message if isinstance(error, ProgramError) else f"{type(error).__name__}: {error}"
    return run.setup.secrets.scrub(text).encode(errors="backslashreplace").decode()
