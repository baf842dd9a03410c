"""Whether the records of a batch follow from each other: no row starts unless it was chosen."""

from dataclasses import dataclass, field

from store.repository.database._database import Damaged
from store.repository.ledger._batch_entries import (
    BatchEntry,
    BatchRecord,
    ChoiceEntry,
    EndEntry,
    RowsEntry,
    StartEntry,
    count_of,
    numbers_in,
)


@dataclass
class _Batch:
    size: int
    rows: int = 0  # that have been listed so far
    last_number: int = 0
    waiting: set[int] = field(default_factory=set)


class BatchReplay:
    def __init__(self) -> None:
        self._batches: dict[str, _Batch] = {}

    def follow(self, entry: BatchRecord) -> None:
        batch = self._batches.get(entry.batch)
        match entry:
            case BatchEntry() if not batch:
                self._batches[entry.batch] = _Batch(entry.size)
            case RowsEntry() if batch and batch.rows + len(entry.rows) <= batch.size:
                for number, _ in entry.rows:
                    if number <= batch.last_number:
                        raise Damaged("its rows are out of order")
                    batch.last_number = number
                batch.rows += len(entry.rows)
            case ChoiceEntry() if batch and count_of(entry.rows) <= batch.rows == batch.size:
                batch.waiting = set(numbers_in(entry.rows))
            case StartEntry() if batch and entry.row in batch.waiting:
                batch.waiting.remove(entry.row)
            case EndEntry() if batch and (entry.abandoned or not batch.waiting):
                batch.waiting = set()
            case _:
                raise Damaged("it does not follow from the earlier records of its batch")
