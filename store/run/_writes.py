"""A task passes only if the site accepted its writes and, after a guess, all of them left."""

import time
from collections.abc import Sequence

from store.gate import Entry, emptied_field
from store.program import Code, Difference, Enter, Goto, ProgramError
from store.run import events, timing
from store.run._changed import GateStop
from store.run._proof import (
    NO_WRITE,
    has_left_undone,
    is_excused,
    missing_writes,
    open_guesses,
    span,
)
from store.run._refusals import refused_write
from store.run._run import ActiveRun


class WriteRefused(ProgramError):
    """The site answered one of the task's writes with an error, or it left without its value."""


class LeftUndone(ProgramError):
    """A step opened a dialog instead of sending its write."""


def assert_no_refusal(run: ActiveRun) -> None:
    if not refused_write(run.state):
        return
    run.page.finish_saving()  # the page may be about to try again, as after a new login token
    if refused := refused_write(run.state):
        write, status = refused
        answer = f"the status {status}" if status else "no answer"
        if 300 <= status < 400:
            answer = "a redirect to a login page"
        number = run.state.origin(write.step or 0) + 1
        request = write.request
        where = f" to {request.origin}" if request.is_out_of_scope else ""
        message = f"The request {request.label}{where} of step {number} got {answer}."
        raise WriteRefused(Code.ACTION_FAILED, f"{message} The site did not accept that write.")


def assert_no_value_dropped(run: ActiveRun) -> None:
    """Raise if a write left a field empty that had a value of the task on the last passing run."""
    for id in run.plan.ids:
        for write in run.state.writes(id):
            entry = write.decision.entry
            if entry and (name := emptied_field(entry.request, write.request)):
                raise WriteRefused(
                    Code.ACTION_FAILED,
                    f"Step {run.plan.origin(id) + 1} sent {write.request.label} with nothing in "
                    f"{name}. On the last passing run, that had a value that the task gave.",
                )


def assert_write_accepted(run: ActiveRun) -> None:
    """Raise if the site refused the last action's write.

    This is for a step whose conditions held before it acted, and so say nothing about the action.
    """
    run.page.finish_saving()
    if refused := run.page.refused_write():
        raise WriteRefused(
            Code.ACTION_FAILED,
            f"The request {refused}. The conditions hold, but they did so before the action too.",
        )


def await_writes(run: ActiveRun, id: int) -> None:
    """If this step should prove a guess, wait for its baseline writes. Raise if one is unsent."""
    state, plan = run.state, run.plan
    firsts = [(each, plan.first_step_of(each)) for each in open_guesses(state)]
    to_prove = [
        each for each, first in firsts if first is not None and span(state, first)[-1] == id
    ]

    if to_prove and run.page.gated and not isinstance(plan.step(id), Enter):
        run.poll(lambda: False, time.monotonic() + timing.LINGER_SECONDS)
        run.page.finish_saving()
    if to_prove and _still_missing(run, missing_writes(state, id)):
        raise GateStop(to_prove[-1], NO_WRITE)
    if run.options.mend and not to_prove and not plan.is_followed_up(id):
        _assert_no_new_question(run, id)
    run.assert_not_stopped()


def assert_all_writes_left(run: ActiveRun) -> None:
    """At the end of a run with a guess, raise if a baseline write was not sent.

    A missing write that an override excuses is recorded for the reviewer instead.
    """
    state, plan = run.state, run.plan
    if all(each.kind == "wait" for each in plan.guesses):
        return
    skipped = {id for id, result in state.steps.items() if result.status == "skipped"}
    required = [
        each
        for each in state.unused
        if each.request.is_required and not (each.approved or each.request.refused)
        if each.step not in skipped
    ]
    if absent := _still_missing(run, required):
        entry = absent[0]
        words = f"did not send {entry.request.label}, as step {entry.step + 1} did before"
        raise GateStop(None, words)

    by_a_person = {each.origin for each in plan.guesses if each.by_a_person}
    for entry in (each for each in required if each in state.unused):
        if entry.step not in by_a_person:
            missing = Difference(step_index=entry.step, fate="missing", old=entry.request.label)
            run.log.add(events.Differed(step=entry.step, difference=missing))


def _still_missing(run: ActiveRun, writes: Sequence[Entry]) -> list[Entry]:
    def missing() -> list[Entry]:
        unused = {each.key for each in run.state.unused}
        return [e for e in writes if e.key in unused and not is_excused(run.state, e.step)]

    deadline = time.monotonic() + max(timing.WRITE_SECONDS, run.options.expect_wait_ms / 1000)
    wait = run.poll if any(each.request.late for each in writes) else run.wait_for
    wait(lambda: not missing() or refused_write(run.state) is not None, deadline)
    assert_no_refusal(run)
    return [each for each in missing() if not each.request.refused]


def _assert_no_new_question(run: ActiveRun, id: int) -> None:
    """Raise if the step opened a dialog instead of sending its write.

    The run must stop now, because the next step could leave the page before the search can confirm.
    """

    def is_done() -> bool:
        is_due = any(not each.request.late for each in missing_writes(run.state, id))
        return not (is_due and has_left_undone(run.state, id))

    if is_done() or isinstance(run.plan.step(id), Enter | Goto):
        return
    run.poll(lambda: is_done() or run.page.settled(), time.monotonic() + timing.WRITE_SECONDS)
    sight = None if is_done() else run.page.sight()
    if sight and (sight.dialog or sight.dismissed):
        raise LeftUndone(Code.ACTION_FAILED, "A dialog opened in the place of the step's write.")
