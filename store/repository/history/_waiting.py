"""The review queue. Held runs with the same base and candidate are twins, and one entry."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select

from store.repository.database._tables import RUN_IS_UNDECIDED, RUN_IS_WAITING, runs
from store.repository.history._runs import run_views
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._views import Run


class QueueEntry(NamedTuple):
    """Held runs that make the same change, the oldest first. One decision covers them all."""

    runs: list[Run]

    @property
    def latest(self) -> Run:
        return self.runs[-1]


def waiting(ledger: Ledger, name: str | None = None) -> list[QueueEntry]:
    query = select(runs.c.seq).where(RUN_IS_WAITING).order_by(runs.c.seq)
    if name:
        query = query.where(runs.c.program == name)
    twins = defaultdict[tuple[str, str], list[Run]](list)
    for run in run_views(ledger, ledger.seqs(query)):
        twins[run.record.program, run.record.candidate_digest].append(run)
    return [QueueEntry(each) for each in twins.values()]


def undecided_on(ledger: Ledger, name: str, version: int) -> list[Run]:
    """The held runs of this version that nobody has reviewed, whether it is the head or not."""
    query = select(runs.c.seq).where(RUN_IS_UNDECIDED).filter_by(program=name, version=version)
    return run_views(ledger, sorted(ledger.seqs(query)))
