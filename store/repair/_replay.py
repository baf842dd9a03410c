"""Repeating the moves of an earlier run: a waiting edit, an unfinished fix, or an approved one."""

import contextlib
from collections.abc import Iterator, Sequence

from store.gate import Entry, could_be_one
from store.program import (
    INSERTING,
    BaselineRequest,
    Fingerprint,
    Goto,
    Move,
    Program,
    ProgramError,
    RunRecord,
    Step,
    origin_template,
)
from store.repair._limits import assert_provable
from store.repair._session import FixSession
from store.repository import ApprovedFix
from store.run import ActiveRun, Guess, Plan, can_prove, events, requests_that_prove, with_guesses


def replay(session: FixSession, record: RunRecord, *, is_resumed: bool = False) -> None:
    """Run with the edit of an earlier run of the same version, from the start and without a pause.

    If a waiting edit does not work any more, the run goes on without it. One that a person has
    resumed stays, for them to go on from.
    """
    run, stored = session.run, session.run.plan
    try:
        run.adopt(_plan_of(run, record, is_resumed))
    except ProgramError as error:  # it has been rejected since, or was made on a disposable site
        run.tell(f"not replaying the edit of run {record.run_id}. {error.message}")
    else:
        run.log.add(events.Replayed(run_id=record.run_id))
        run.tell(f"replaying the edit of run {record.run_id}")
    session.go_on()

    stop = session.stop
    if not stop or is_resumed or session.why_over or run.plan == stored:
        return
    first = min((each.origin for each in run.plan.guesses if not each.is_a_repair), default=0)
    if (stop.failure.step_index or 0) >= first:
        repairs = tuple(e for e in run.plan.guesses if e.is_a_repair and e.origin < first)
        with contextlib.suppress(ProgramError):  # the edit has written, so it cannot be undone
            session.switch_to(Plan(stored.program, stored.ids, repairs))
            run.log.add(events.Replayed())


def _plan_of(run: ActiveRun, record: RunRecord, is_resumed: bool) -> Plan:
    """Rebuild the plan of an earlier run from its moves.

    Each move keeps its author and its grade, so the same limits apply in this run.
    """
    base, edited = run.setup.program, record.edited or run.setup.program
    origins = sorted({move.origin for move in record.moves if move.origin is not None})
    guesses = [
        each for origin in origins for each in _guesses(record, base, edited, origin, origin)
    ]
    if is_resumed:  # a person may also have added parameters, and changed conditions
        guesses = [
            each.copy_with(by_a_person=is_a_person(each.by), params=edited.params)
            for each in guesses
        ]
    for each in guesses:
        gotos = [step.url for step in base.steps[: each.at + 1] if isinstance(step, Goto)]
        assert_provable(run, each, run.filled(origin_template(gotos[-1])) if gotos else "")
    plan = with_guesses(run, run.plan, guesses)
    return Plan(edited, plan.ids, plan.guesses) if is_resumed else plan


def is_a_person(author: str) -> bool:
    return author.startswith("person:")


def approved_fixes(run: ActiveRun, id: int) -> Iterator[tuple[list[Guess], list[Entry]]]:
    """Yield the fixes that people approved elsewhere for the same step with the same baseline.

    Each comes with the requests that it sent instead of the baseline's. A fix from another page may
    name that page's record, so it is used only if a request would expose that mistake.
    """
    own, remembered = run.setup.program.steps[id], run.remembered(id)
    proofs = [each for each in requests_that_prove(run.state, id) or () if each.kind != "read"]
    for fix in run.setup.history.approved_fixes():
        for origin, step in enumerate(fix.base.steps):
            theirs = fix.before.get(origin)
            is_alike = _is_the_same(own, step) and _has_same_baseline(remembered, theirs)
            if is_alike and (can_prove(proofs) or _is_on_the_same_page(remembered, theirs)):
                guesses = list(_guesses(fix.record, fix.base, fix.made, origin, id, own))
                guesses = [each.copy_with(by="search", unsure=False, reason="") for each in guesses]
                if guesses:
                    yield guesses, list(_replacements(run, fix, origin, id))


def _guesses(
    record: RunRecord, base: Program, made: Program, origin: int, at: int, own: Step | None = None
) -> Iterator[Guess]:
    """Yield the recorded run's changes to stored step `origin`, as guesses for the step `at`."""
    moves = [each for each in record.moves if each.origin == origin]
    place = _place_of(record, made, origin)
    expect = (own or base.steps[origin]).expect

    def guess(move: Move, step: Step | None, *, follows: bool = False) -> Guess:
        said = {"unsure": move.unsure, "by": move.by or "search", "reason": move.reason}
        return Guess(kind=move.kind, at=at, step=step, follows=follows).copy_with(**said)

    if place is not None:
        step = made.steps[place].copy_with(expect=expect)
        changes = [each for each in moves if each.kind not in (*INSERTING, "drop")]
        yield from (guess(each, step) for each in changes)
        if not changes and not _is_the_same(step, base.steps[origin]):  # it was a repair
            yield Guess(kind="use", at=at, step=step)

    for move in (each for each in moves if each.kind in INSERTING):
        follows = place is not None and move.step_index > place
        yield guess(move, made.steps[move.step_index].copy_with(expect=()), follows=follows)
    yield from (guess(each, None) for each in moves if each.kind == "drop")


def _replacements(run: ActiveRun, fix: ApprovedFix, origin: int, id: int) -> Iterator[Entry]:
    record = fix.record
    places = [_place_of(record, fix.made, origin)]
    places += [move.step_index for move in record.moves if move.origin == origin]
    after = (fix.after.get(each) for each in dict.fromkeys(places) if each is not None)
    sent = [request for each in after for request in _of_the_task(each)]

    own = [each for each in run.state.baselines.get(id, ()) if not each.request.background]
    for difference in (each for each in record.differences if each.step_index == origin):
        old = [each for each in own if each.request.label == difference.old]
        new = [each for each in sent if each.label == difference.new]
        for entry, request in zip(old, new, strict=False):
            yield entry._replace(request=request, approved=True)


def _place_of(record: RunRecord, made: Program, origin: int) -> int | None:
    """Where a stored step stands in the edited program. None if it was dropped."""
    return next((n for n in range(len(made.steps)) if record.stored_index(n) == origin), None)


def _is_the_same(a: Step, b: Step) -> bool:
    return a.copy_with(expect=()) == b.copy_with(expect=())


def _is_on_the_same_page(a: Fingerprint | None, b: Fingerprint | None) -> bool:
    """Whether both fingerprints are certainly from the same page.

    A stored address has no query values, so one with a query is never certain.
    """
    if not a or not b:
        return False
    address = a.page.url + a.page.route
    return address == b.page.url + b.page.route and "?" not in address


def _has_same_baseline(a: Fingerprint | None, b: Fingerprint | None) -> bool:
    if not a or not b or a.baseline is None or b.baseline is None:
        return False
    ours, theirs = ([e for e in _of_the_task(each) if e.kind != "read"] for each in (a, b))
    return len(ours) == len(theirs) and all(map(could_be_one, ours, theirs))


def _of_the_task(fingerprint: Fingerprint | None) -> Sequence[BaselineRequest]:
    baseline = fingerprint.baseline if fingerprint else None
    return [each for each in baseline or () if not each.background]
