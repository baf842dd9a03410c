"""The review queue. Held runs with the same base, candidate and requests are one entry."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Select, select

from store.program import Attempt, Difference, Move
from store.repository.database._tables import RUN_IS_UNDECIDED, RUN_IS_WAITING, runs
from store.repository.history._runs import run_views
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._views import Run

_WAITING = select(runs.c.seq).where(RUN_IS_WAITING).order_by(runs.c.seq)
_NO_CHOICE = ("", "a secret", "a token")  # hidden values that may differ between equal requests


class QueueEntry(NamedTuple):
    """Held runs that make the same change, the oldest first. One decision covers them all."""

    runs: list[Run]

    @property
    def latest(self) -> Run:
        return self.runs[-1]

    @property
    def replays(self) -> int:
        """How many of the runs passed with the change from their start, and so with no pause."""
        return sum(bool(each.record.replayed) for each in self.runs)


def waiting(ledger: Ledger, name: str | None = None) -> list[QueueEntry]:
    return waiting_in(ledger, [name]) if name else _entries(ledger, _WAITING)


def waiting_in(ledger: Ledger, names: Collection[str]) -> list[QueueEntry]:
    return _entries(ledger, _WAITING.where(runs.c.program.in_(names)))


def programs_that_wait(ledger: Ledger) -> set[str]:
    """Return the programs that have a held change. This reads only the index."""
    return set(ledger.connection.scalars(_WAITING.with_only_columns(runs.c.program)))


def newest_waiting(
    ledger: Ledger, name: str | None, before: int | None, limit: int
) -> list[QueueEntry]:
    """One page of the queue, by each entry's latest run. Programs beyond it are not read."""
    query = _WAITING.add_columns(runs.c.program)
    query = query.where(runs.c.program == name) if name else query
    query = query.where(runs.c.seq < before) if before is not None else query
    newest_first = ledger.connection.execute(query).all()[::-1]

    read, by_latest, page = set[str](), dict[int, QueueEntry](), list[QueueEntry]()
    for start in range(0, len(newest_first), limit):
        rows = newest_first[start : start + limit]
        names = {row.program for row in rows} - read
        read |= names
        by_latest |= {entry.latest.id: entry for entry in waiting_in(ledger, names)}
        page += [by_latest[row.seq] for row in rows if row.seq in by_latest]
        if len(page) >= limit:
            break
    return page[:limit]


def undecided_on(ledger: Ledger, name: str, version: int) -> list[Run]:
    """The held runs of this version that nobody has reviewed, whether it is the head or not."""
    query = select(runs.c.seq).where(RUN_IS_UNDECIDED).filter_by(program=name, version=version)
    return run_views(ledger, sorted(ledger.seqs(query)))


def entry_key(run: Run) -> tuple[object, ...]:
    """Return a key that is equal for the runs of one entry of the queue.

    It begins with the program and the base version.
    """
    record = run.record
    requests = {(each.step_index, request_key(each, run)) for each in record.differences}
    # A form that only gained or lost fields has no `Difference`. The gate's verdict names them.
    judged: list[Attempt | Move] = [*record.kept_repairs, *record.moves]
    drifted = (each for each in judged if each.effect == "drifted")
    verdicts = frozenset(each.gate for each in drifted if not requests)
    digest = record.candidate_digest
    return record.program, record.base_version, digest, frozenset(requests), verdicts


def request_key(difference: Difference, run: Run) -> tuple[Difference, int | None]:
    """Return a key that is equal for the same changed request, at any step and in any run.

    If a changed value was cut or hidden, another run may have sent a different one. The key then
    includes the run's id.
    """
    changed = tuple(each for each in difference.fields if each.change != "same")
    is_known = all(each.hidden in _NO_CHOICE and not each.cut for each in changed)
    return difference.copy_with(step_index=0, fields=changed), None if is_known else run.id


def _entries(ledger: Ledger, query: Select[int]) -> list[QueueEntry]:
    entries = defaultdict[tuple[object, ...], list[Run]](list)
    for run in run_views(ledger, ledger.seqs(query)):
        entries[entry_key(run)].append(run)
    return [QueueEntry(each) for each in entries.values()]
