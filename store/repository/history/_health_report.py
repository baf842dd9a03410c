"""One program's health, since when it has had that, and why."""

from typing import NamedTuple

from sqlalchemy import func, select

from store.repository.database._tables import runs
from store.repository.history._batches import Batch, find_batch
from store.repository.history._health import Standing
from store.repository.history._runs import run_views
from store.repository.ledger._entries import RunEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._views import Health, Run


class HealthReport(NamedTuple):
    """`since` is when the first run began of those that have ended as the last one did.

    `failed_batch` is the batch of the last run, if one of its rows has failed.
    """

    name: str
    health: Health
    since: str | None = None
    last_run: Run | None = None
    failed_batch: Batch | None = None


def health_report(ledger: Ledger, standing: Standing) -> HealthReport:
    if standing.last_run is None:
        return HealthReport(standing.name, standing.health)
    [last] = run_views(ledger, [standing.last_run])
    if batch := standing.failed_batch and find_batch(ledger, standing.failed_batch):
        return HealthReport(standing.name, standing.health, batch.at, last, batch)

    own = runs.c.program == standing.name, runs.c.seq <= last.id
    turn = ledger.connection.scalar(
        select(func.max(runs.c.seq)).where(*own, runs.c.task != last.record.task)
    )
    first = ledger.seqs(select(func.min(runs.c.seq)).where(*own, runs.c.seq > (turn or -1)))
    return HealthReport(standing.name, standing.health, ledger.read(RunEntry, first)[0].began, last)
