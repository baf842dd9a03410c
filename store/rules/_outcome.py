"""What a run does to its program's history. The writer and `verify` both decide here."""

from store.program import Failure, ProgramError, Status
from store.rules._bars import barred_by
from store.rules._case import Case, Outcome
from store.rules._coherence import assert_coherent
from store.rules._verdict import judge


def decide(case: Case) -> Outcome:
    """The first line that fits, as in the table in docs/storage.md."""
    base, run, head, past = case
    count, version = len(run.repairs), run.base_version
    try:
        assert_coherent(base, run)
        if run.task != "passed" or not count:
            statuses: list[Status] = ["refused" if a.refusal else "failed" for a in run.repairs]
            return Outcome("unchanged", statuses, version)
        held_because = judge(base, run, barred_by(past))
    except ProgramError as error:
        return Outcome("failed", ["refused"] * count, version, refusal=Failure.of(error))
    if head.version != version and head.digest == run.candidate_digest:
        return Outcome("unchanged", ["duplicate"] * count, head.version)
    if head.version != version or head.retired:
        return Outcome("conflict", ["conflict"] * count, version)
    if held_because:
        return Outcome("held", ["held"] * count, version, held_because)
    return Outcome("committed", ["committed"] * count, version + 1)
