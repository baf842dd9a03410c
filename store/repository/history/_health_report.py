"""One program's health, since when it has had that, and why."""

from typing import NamedTuple

from sqlalchemy import select, tuple_

from store.repository.database._tables import runs
from store.repository.history._batches import Batch, find_batch
from store.repository.history._health import RAN_AN_OLD_VERSION, ProgramStatus
from store.repository.history._runs import run_views
from store.repository.ledger._entries import RunEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._views import Health, Run


class HealthReport(NamedTuple):
    """A program's health, with the run or batch that explains it.

    `since` is when the current streak of passes or failures began. `failed_batch` is the batch of
    the last run, if one of its rows has failed.
    """

    name: str
    health: Health
    since: str | None = None
    last_run: Run | None = None
    failed_batch: Batch | None = None


def health_report(ledger: Ledger, status: ProgramStatus) -> HealthReport:
    if status.last_run is None:
        return HealthReport(status.name, status.health)
    [last] = run_views(ledger, [status.last_run])
    if batch := status.failed_batch and find_batch(ledger, status.failed_batch):
        return HealthReport(status.name, status.health, batch.at, last, batch)

    first = ledger.read(RunEntry, [_first_of_its_streak(ledger, last)])[0]
    return HealthReport(status.name, status.health, first.began, last)


def _first_of_its_streak(ledger: Ledger, last: Run) -> int:
    """Return the id of the first run in the streak of passes or failures that ends with `last`.

    Runs are ordered by when they began, since a recovered or reported one is stored late.
    """
    c, execute = runs.c, ledger.connection.execute
    place = tuple_(c.at, c.seq)
    end = execute(select(c.at, c.seq).where(c.seq == last.id)).one()
    own = select(c.at, c.seq).where(c.program == last.record.program, place <= tuple(end)).limit(1)

    others = own.where(c.task != last.record.task, ~RAN_AN_OLD_VERSION)
    turn = execute(others.order_by(c.at.desc(), c.seq.desc())).first()
    since = own.where(place > tuple(turn)) if turn else own
    first: int = execute(since.where(c.task == last.record.task).order_by(c.at, c.seq)).one().seq
    return first
