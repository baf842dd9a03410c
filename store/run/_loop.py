"""The run loop: for each step, locate, act, expect."""

import logging
from typing import Literal

from store.program import CloseTab, Goto, ProgramError, Reload, timestamp
from store.rules import candidate_of
from store.run import _events as events
from store.run._acting import Hit, act_past_overlays
from store.run._awaiting import await_proof, await_the_edits_writes
from store.run._context import Context
from store.run._events import Ending
from store.run._expecting import assert_write_accepted, expect, hold_already
from store.run._locate import locate
from store.run._remembering import to_remember
from store.run._setup import Setup
from store.run._stops import Stop, in_words
from store.run._story import Story


class Mender:
    """Changes the plan where a run stops, so that it can go on. This one never does."""

    def start(self, run: Context) -> None:
        """Called before the first step."""

    def mend(self, stop: Stop) -> Ending | None:
        """None if the run is to go on."""
        return stop.ending


def run_steps(setup: Setup, mender: Mender | None = None) -> Story:
    """Run to the end, or to a stop that nobody mends. Whatever happens, the story has an end."""
    run = Context(setup)
    mender = mender or Mender()
    mender.start(run)
    failed = None
    while not failed and (error := _go_on(run)):
        failed = _at_a_stop(run, error, mender)
    run.gate.finish()
    candidate = candidate_of(setup.program, run.story.record(failed))
    run.story.end(events.Ended(at=timestamp(), candidate_digest=candidate.digest, failed=failed))
    if not failed:
        run.story.add(events.Remembered(fingerprints=to_remember(run)))
    return run.story


def _go_on(run: Context) -> BaseException | None:
    try:
        for id in run.plan.ids:
            if not run.story.now.is_finished(id):
                _step(run, id)
        expect(run, None)
        run.page.finish_saving()
        await_the_edits_writes(run)
        run.gate.assert_open()
    except (Exception, KeyboardInterrupt) as error:
        return error
    return None


def _step(run: Context, id: int) -> None:
    run.assert_not_cancelled()
    if run.plan.index(id) and isinstance(run.plan.step(id), Goto | Reload | CloseTab):
        run.page.finish_saving()
    # A step has acted already if a person did it by hand, or if its stop was mended.
    has_acted = run.story.now.has_acted(id)
    if not has_acted:
        run.story.add(events.Looked(step=id, at=timestamp(), url=run.page.tab().url))
    hit = None if has_acted else locate(run, id)
    if hit or has_acted:
        _act_and_expect(run, id, hit)
        await_proof(run, id)
    status: Literal["passed", "skipped"] = "passed" if hit or has_acted else "skipped"
    run.story.add(events.Finished(step=id, status=status, note=run.page.remarks()))
    run.tell_of(id)


def _act_and_expect(run: Context, id: int, hit: Hit | None) -> None:
    try:
        held_before = bool(hit) and hold_already(run, id)
        if hit:
            act_past_overlays(run, id, hit)
        expect(run, id)
        if held_before:
            assert_write_accepted(run)
    except ProgramError:
        _picture_after(run, id)
        run.gate.assert_open()  # a stopped request is the cause of whatever else went wrong
        raise
    _picture_after(run, id)


def _picture_after(run: Context, id: int) -> None:
    for each in run.plan.guesses_on(id):
        if each.kind in ("repair", "wait"):
            element = each.attempt.element
            run.picture(element.ref if element else None, each, after=True)


def _at_a_stop(run: Context, error: BaseException, mender: Mender) -> Ending | None:
    """None if the stop was mended."""
    run.gate.note_verdicts()
    stop = Stop(run, error)
    if stop.step is not None:
        run.tell_of(stop.step)
    if isinstance(error, KeyboardInterrupt):
        return stop.bare_ending
    try:
        return mender.mend(stop)
    except KeyboardInterrupt:
        return stop.bare_ending  # the run has failed already, and that failure stands
    except Exception as crash:
        cause = in_words(run, crash)
        if not isinstance(crash, ProgramError):
            logging.getLogger("store").error("Handling a stop failed. %s", cause)
        message = f"{stop.failure.message} Handling this stop then failed too. {cause}"
        return stop.bare_ending.copy_with(error=stop.failure.copy_with(message=message))
