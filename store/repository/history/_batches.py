"""What became of each row of a batch, for anyone with this store.

A run takes a row, and marks it before its first write leaves. Both are compare-and-set. So another
run may take over any row that is not marked, and at most one of the two will write.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, case, exists, func, insert, select, update

from store.program import Code, ProgramError, counted, new_run_id, timestamp
from store.repository.database._tables import batch_rows, batches, runs
from store.repository.ledger._ledger import PAGE, Ledger

RowState = Literal["done", "failed before a write", "failed after a write", "begun", "not begun"]
_EARLIER_BATCHES = 20  # in which the last result of a row is looked for

_B, _R = batches.c, batch_rows.c
_STATE = case(
    (runs.c.task == "passed", "done"),
    (_R.run_id.is_(None), "not begun"),
    (runs.c.task.is_(None), "begun"),
    (_R.wrote == 1, "failed after a write"),
    else_="failed before a write",
).label("state")
_WITH_RUNS = batch_rows.outerjoin(runs, runs.c.run_id == _R.run_id)


class BatchRow(NamedTuple):
    """`number` is the one that it had in the file which began its batch.

    It is `begun` while its run has no record: that run goes on, or was killed.
    """

    batch: str
    number: int
    key: str | None
    run_id: str | None
    began: str | None
    wrote: bool
    state: RowState

    @property
    def is_sent(self) -> bool:
        return bool(self.wrote) or self.state == "done"


class Batch(NamedTuple):
    id: str
    program: str
    at: str
    actor: str
    ended: bool
    counts: dict[RowState, int]


def join_batch(
    ledger: Ledger,
    program: str,
    keys: Mapping[int, str],
    actor: str,
    *,
    is_a_part: bool,
    restart: bool,
) -> dict[int, BatchRow]:
    """The place of each row, by its number: in a batch that is still open, or else in a new one.

    A batch that a colleague has finished stays open for whoever broke off in it. A `restart` closes
    those batches, or if these rows are only a part of their file, has just them begin again.
    """
    wanted, places = set(keys.values()), dict[str | None, BatchRow]()
    erased = 0
    for batch in ledger.connection.execute(_newest(program).where(_is_open_for(actor))).all():
        rows = list(rows_of_batch(ledger, batch.id))
        shared = [each for each in rows if each.key in wanted and each.key not in places]
        if shared and restart and not is_a_part:
            _change_batch(ledger, batch.id, ended=1, joined="[]")
        elif shared:
            joined = json.dumps(sorted({*json.loads(batch.joined), actor}))
            _change_batch(ledger, batch.id, ended=0, joined=joined)
            places |= {e.key: _reset(ledger, e) if restart else e for e in shared}
            erased += sum(each.key is None and each.is_sent for each in rows)

    new = {number: key for number, key in keys.items() if key not in places}
    if new and erased:
        raise ProgramError(
            Code.CONFLICT,
            f"The batch of these rows has sent {counted(erased, 'row')} whose values were erased, "
            f"so it cannot tell whether row {min(new)} is one. Take those out of the file.",
        )
    places |= {each.key: each for each in _begin(ledger, program, new, actor)}
    return {number: places[key] for number, key in keys.items()}


def leave_batch(ledger: Ledger, batch: str, actor: str | None) -> None:
    """This person has seen every row have its turn. With no person, the workers have."""
    joined = json.loads(ledger.connection.scalar(select(_B.joined).filter_by(id=batch)) or "[]")
    others = [each for each in joined if actor not in (None, each)]
    _change_batch(ledger, batch, ended=1, joined=json.dumps(others))


def has_rows_to_come(ledger: Ledger, batch: str) -> bool:
    """A row whose values were erased before it began will never come."""
    may_come = runs.c.task.is_(None) & (_R.key.is_not(None) | _R.run_id.is_not(None))
    waiting = _rows().where(_R.batch == batch, may_come).order_by(_R.number.desc())
    return ledger.connection.execute(waiting.limit(1)).first() is not None


def take_row(ledger: Ledger, row: BatchRow, run_id: str | None) -> bool:
    """False if it is not as `row` has it any more, or has been sent. None gives the row back."""
    now = row_as_it_is(ledger, row.batch, row.number)
    has_ended = ledger.connection.scalar(select(_B.ended).filter_by(id=row.batch))
    if has_ended or now.is_sent or now.run_id != row.run_id:
        return False
    _change_row(ledger, row, run_id=run_id, began=timestamp())
    return True


def mark_written(ledger: Ledger, run_id: str) -> None:
    """Raises if another run has taken the row over. Then this run's write must not leave."""
    marked = ledger.connection.execute(update(batch_rows).filter_by(run_id=run_id).values(wrote=1))
    if not marked.rowcount:
        message = "Another run has taken this row over, so this one has not sent it."
        raise ProgramError(Code.CONFLICT, message)


def row_as_it_is(ledger: Ledger, batch: str, number: int) -> BatchRow:
    query = _rows().where(_R.batch == batch, _R.number == number)
    return BatchRow._make(ledger.connection.execute(query).one())


def rows_of_batch(ledger: Ledger, batch: str) -> Iterator[BatchRow]:
    query = _rows().where(_R.batch == batch).order_by(_R.number)
    return map(BatchRow._make, ledger.connection.execute(query).all())


def last_results(ledger: Ledger, program: str, keys: Collection[str]) -> dict[str, BatchRow]:
    """For each of these rows that a recent batch has run, the newest."""
    found: dict[str, BatchRow] = {}
    for batch in ledger.connection.execute(_newest(program).limit(_EARLIER_BATCHES)).all():
        for row in rows_of_batch(ledger, batch.id) if len(found) < len(keys) else ():
            if row.key and row.key in keys and row.run_id:
                found.setdefault(row.key, row)
    return found


def list_batches(ledger: Ledger, program: str | None, limit: int) -> list[Batch]:
    """The newest, oldest first."""
    if not ledger.database.has(batches):
        return []
    found = ledger.connection.execute(_newest(program).limit(limit)).all()
    return [_view(ledger, each) for each in reversed(found)]


def find_batch(ledger: Ledger, id: str) -> Batch | None:
    if not ledger.database.has(batches) or not (id.isascii() and id.isalnum()):
        return None
    found = ledger.connection.execute(select(batches).filter_by(id=id)).first()
    return _view(ledger, found) if found else None


def is_outside_batches(ledger: Ledger) -> list[ColumnElement[bool]]:
    """For a list of runs in which a batch stands for its rows."""
    is_a_row = exists().where(_R.run_id == runs.c.run_id).correlate(runs)
    return [~is_a_row] * ledger.database.has(batches)


def batch_times(ledger: Ledger) -> dict[str, str]:
    """When each batch began, by its id."""
    if not ledger.database.has(batches):
        return {}
    return {each.id: each.at for each in ledger.connection.execute(select(_B.id, _B.at))}


def rows_of_runs(ledger: Ledger, run_ids: Sequence[str]) -> Iterator[tuple[str, int]]:
    """The batch and the number of each row of these runs that still has its values."""
    for start in range(0, len(run_ids), PAGE) if ledger.database.has(batches) else ():
        theirs = _R.run_id.in_(run_ids[start : start + PAGE])
        query = select(_R.batch, _R.number).where(theirs, _R.key.is_not(None))
        yield from ((each.batch, each.number) for each in ledger.connection.execute(query))


def erase_rows(ledger: Ledger, rows: Sequence[tuple[str, int]]) -> None:
    if rows:
        is_meant = (_R.batch == bindparam("its_batch"), _R.number == bindparam("its_number"))
        places = [{"its_batch": batch, "its_number": number} for batch, number in rows]
        ledger.connection.execute(update(batch_rows).where(*is_meant).values(key=None), places)


def _rows() -> Select[Any]:
    return select(batch_rows, _STATE).select_from(_WITH_RUNS)


def _newest(program: str | None) -> Select[Any]:
    query = select(batches).order_by(_B.at.desc())
    return query.filter_by(program=program) if program else query


def _is_open_for(actor: str) -> ColumnElement[bool]:
    return (_B.ended == 0) | _B.joined.contains(json.dumps(actor), autoescape=True)


def _begin(ledger: Ledger, program: str, keys: Mapping[int, str], actor: str) -> list[BatchRow]:
    if not keys:
        return []
    id = new_run_id()
    batch = {"id": id, "program": program, "at": timestamp(), "actor": actor}
    ledger.connection.execute(insert(batches), batch | {"ended": 0, "joined": json.dumps([actor])})
    rows = [{"batch": id, "number": n, "key": key, "wrote": 0} for n, key in keys.items()]
    ledger.connection.execute(insert(batch_rows), rows)
    return list(rows_of_batch(ledger, id))


def _reset(ledger: Ledger, row: BatchRow) -> BatchRow:
    _change_row(ledger, row, run_id=None, began=None, wrote=0)
    return row_as_it_is(ledger, row.batch, row.number)


def _change_row(ledger: Ledger, row: Any, **values: object) -> None:
    change = update(batch_rows).filter_by(batch=row.batch, number=row.number)
    ledger.connection.execute(change.values(values))


def _change_batch(ledger: Ledger, id: str, **values: object) -> None:
    ledger.connection.execute(update(batches).filter_by(id=id).values(values))


def _view(ledger: Ledger, batch: Any) -> Batch:
    states = _rows().where(_R.batch == batch.id).subquery().c.state
    counts = ledger.connection.execute(select(states, func.count()).group_by(states))
    by_state = Counter[RowState]({each[0]: each[1] for each in counts})
    return Batch(batch.id, batch.program, batch.at, batch.actor, bool(batch.ended), by_state)
