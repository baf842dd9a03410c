"""The run loop: for each step, locate, act, expect."""

from store.gate import Mode
from store.program import CloseTab, Code, Goto, ProgramError, Reload, timestamp
from store.rules import candidate_of
from store.run import events
from store.run._acting import Hit, act_past_overlays, note_a_rename
from store.run._changed import GateStop
from store.run._expecting import expect, hold_already
from store.run._locate import locate
from store.run._proof import mode, started_guesses, verdict
from store.run._remembering import to_remember
from store.run._results import FinishedRun
from store.run._run import ActiveRun
from store.run._stops import Stop
from store.run._writes import (
    assert_all_writes_left,
    assert_no_refusal,
    assert_no_value_dropped,
    assert_write_accepted,
    await_writes,
)
from store.run.events import Ending


def proceed(run: ActiveRun) -> Stop | None:
    """Run the steps that are still to do. Returns the stop, or None if the task has passed."""
    try:
        for id in run.plan.ids:
            if not run.state.is_finished(id):
                _step(run, id)
        expect(run, None)
        run.page.finish_saving()
        assert_no_refusal(run)
        assert_no_value_dropped(run)
        assert_all_writes_left(run)
        note_a_rename(run)
        run.assert_not_stopped()
    except (Exception, KeyboardInterrupt) as error:
        _note_verdicts(run)
        stop = Stop(run, error)
        if stop.step is not None:
            run.tell_of(stop.step)
        return stop
    return None


def finish(run: ActiveRun, failed: Ending | None) -> FinishedRun:
    with run.log.lock:
        if not failed and run.state.stop:  # a request was stopped at the very last moment
            failed = Stop(run, run.state.stop).bare_ending
        _note_verdicts(run)
        if mode(run.state) is not Mode.WATCH:  # nothing leaves while the page closes
            run.log.add(events.Blocked(ProgramError(Code.INTERRUPTED, "The run has ended.")))

    candidate = candidate_of(run.setup.program, run.log.record(failed))
    run.log.add(events.Ended(at=timestamp(), candidate_digest=candidate.digest, failed=failed))
    if not failed:
        run.log.add(events.Remembered(fingerprints=to_remember(run)))
    return run.log.finished_run()


def _step(run: ActiveRun, id: int) -> None:
    run.assert_not_cancelled()
    if run.plan.index(id) and isinstance(run.plan.step(id), Goto | Reload | CloseTab):
        run.page.finish_saving()

    # A step has acted already if a person did it by hand, or if its stop was fixed.
    has_acted = run.state.has_acted(id)
    if not has_acted:
        run.log.add(events.Looked(step=id, at=timestamp(), url=run.page.tab().url))
    hit = None if has_acted else locate(run, id)
    is_skipped = not (hit or has_acted)
    if not is_skipped:
        _act_and_expect(run, id, hit)
        await_writes(run, id)

    note = run.page.remarks()
    run.log.add(events.Finished(step=id, status="skipped" if is_skipped else "passed", note=note))
    run.tell_of(id)


def _act_and_expect(run: ActiveRun, id: int, hit: Hit | None) -> None:
    try:
        held_before = bool(hit) and hold_already(run, id)
        if hit:
            assert_no_refusal(run)
            act_past_overlays(run, id, hit)
        _assert_its_page_exists(run, id)
        expect(run, id)
        if held_before:
            assert_write_accepted(run)
    except ProgramError:
        _picture_after(run, id)
        run.assert_not_stopped()  # a stopped request is the cause of whatever else went wrong
        raise
    _picture_after(run, id)


def _assert_its_page_exists(run: ActiveRun, id: int) -> None:
    """Raise if a guessed `goto` led to an error page, where a `url` condition would still hold."""
    is_a_guess = isinstance(run.plan.step(id), Goto) and run.plan.control_guess(id)
    sight = run.page.sight() if is_a_guess else None
    if sight and sight.status >= 400:
        raise ProgramError(Code.ACTION_FAILED, f"The page answered with the status {sight.status}.")


def _picture_after(run: ActiveRun, id: int) -> None:
    for each in run.plan.guesses_on(id):
        if each.is_a_repair:
            run.picture(each.element.ref if each.element else None, each, after=True)


def _note_verdicts(run: ActiveRun) -> None:
    """Put on record what the gate says of each guess that has acted."""
    with run.log.lock:
        stop = run.state.stop
        for guess in started_guesses(run.state) if run.page.gated else ():
            found = verdict(run.state, guess)
            effect, report = found.effect, found.report
            if isinstance(stop, GateStop) and stop.guess and stop.guess.id == guess.id:
                effect, report = "blocked", stop.report
            run.log.add(events.Judged(guess=guess.id, effect=effect, gate=report))
