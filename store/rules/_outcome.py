"""What a run does to its program's history. The writer and `verify` both decide here."""

from store.program import Attempt, Failure, ProgramError, Status
from store.rules._blocking import blocked_by
from store.rules._case import Case, Outcome
from store.rules._coherence import assert_coherent
from store.rules._verdict import judge, judge_edit


def decide(case: Case) -> Outcome:
    """Return the outcome of a run. The first case that fits wins, as in docs/storage.md."""
    base, run, head, past, refused = case
    version = run.base_version

    def all_are(status: Status) -> list[Status]:
        return [_status_of(attempt, status) for attempt in run.repairs]

    if refused and any(attempt.trial is not None for attempt in run.repairs):
        # The second release compared the requests again, and may have refused it for that.
        return Outcome("failed", ["refused"] * len(run.repairs), version, refusal=refused)
    try:
        assert_coherent(run.edited or base, run, stored=base)
        if run.task != "passed" or not (run.kept_repairs or run.edited):
            statuses: list[Status] = ["refused" if a.refusal else "failed" for a in run.repairs]
            return Outcome("unchanged", statuses, version)
        held_because = (judge_edit if run.edited else judge)(base, run, blocked_by(past))
    except ProgramError as error:
        return Outcome("failed", ["refused"] * len(run.repairs), version, refusal=Failure.of(error))
    if not run.edited and all(attempt.known for attempt in run.kept_repairs):
        return Outcome("unchanged", all_are("known"), version)
    if head.version != version and head.digest == run.candidate_digest:
        return Outcome("unchanged", all_are("duplicate"), head.version)
    if head.version != version or head.retired:
        return Outcome("conflict", all_are("conflict"), version)
    if held_because:
        return Outcome("held", all_are("held"), version, held_because)
    return Outcome("committed", all_are("committed"), version + 1)


def _status_of(attempt: Attempt, of_the_run: Status) -> Status:
    if attempt.withdrawn:
        return "refused" if attempt.refusal else "failed"
    return "known" if attempt.known else of_the_run
