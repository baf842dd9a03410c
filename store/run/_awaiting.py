"""Waiting for the writes by which a guess stands or falls."""

import time

from store.program import Code, Enter, Goto, ProgramError
from store.run._context import Context
from store.run._gatekeeper import Stopped

_LINGER_SECONDS = 0.3  # for a request that a handler sends on a timer
_WRITE_SECONDS = 2  # the least time that a remembered write is waited for


class LeftUndone(ProgramError):
    """A step's own control has opened a dialog in the place of its write."""


def await_proof(run: Context, id: int) -> None:
    """A guess fails here if none of the writes comes that the old control led to."""
    with run.gate.proof() as proof:
        guesses = [each for each in run.plan.guesses if each.kind != "wait"]
        spans = [(each, proof.span_of(each)) for each in guesses if run.gate.exists]
    ending_here = [(guess, span) for guess, span in spans if span[-1:] == [id]]
    if ending_here and not isinstance(run.plan.step(id), Enter):
        run.poll(lambda: False, time.monotonic() + _LINGER_SECONDS)
    for guess, span in reversed(ending_here):
        _await_writes(run, span)
        with run.gate.proof() as proof:
            verdict = proof.verdict(guess)
        if verdict.effect == "blocked" and not guess.by_a_person:
            raise Stopped(guess, verdict.report, None)
    if run.options.mend and not ending_here and not run.plan.is_followed_up(id):
        _assert_no_new_question(run, id)
    run.gate.assert_open()


def await_the_edits_writes(run: Context) -> None:
    """An edit that no person made is proposed only if every remembered write has come."""
    plan = run.plan
    moves = [e for e in plan.guesses if e.kind not in ("repair", "wait") and not e.by_a_person]
    if not moves:
        return
    first = min(each.origin for each in moves)
    if not _await_writes(run, [each for each in plan.ids if plan.origin(each) >= first]):
        message = "The edited task did not send every write that the last passing run did."
        raise ProgramError(Code.EFFECT_CHANGED, message)


def _await_writes(run: Context, steps: list[int]) -> bool:
    def have_come() -> bool:
        with run.gate.proof() as proof:
            return not proof.lacks_a_write(steps)

    with run.gate.proof() as proof:
        is_late = any(due.effect.late for step in steps for due in proof.owed(step))
    deadline = time.monotonic() + max(_WRITE_SECONDS, run.options.expect_wait_ms / 1000)
    return (run.poll if is_late else run.wait_for)(have_come, deadline)


def _assert_no_new_question(run: Context, id: int) -> None:
    """The next step could leave the page, and with it the chance to confirm."""

    def is_done() -> bool:
        with run.gate.proof() as proof:
            is_due = any(e.effect.is_required and not e.effect.late for e in proof.owed(id))
            return not (is_due and proof.has_left_undone(id))

    if is_done() or isinstance(run.plan.step(id), Enter | Goto):
        return
    run.poll(lambda: is_done() or run.page.settled(), time.monotonic() + _WRITE_SECONDS)
    sight = None if is_done() else run.page.sight()
    if sight and (sight.dialog or sight.dismissed):
        raise LeftUndone(Code.ACTION_FAILED, "A dialog opened in the place of the step's write.")
