"""Beginning, continuing and ending a batch. docs/batches.md has these rules for users.

A command first appends a *choice*: the rows that may start. A run then appends the *start* of its
row, which succeeds once for each chosen row, however many processes try.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from sqlalchemy import func, select

from store.program import (
    REDACTED,
    RULES_VERSION,
    Code,
    ProgramError,
    counted,
    new_run_id,
    timestamp,
)
from store.repository.database._tables import batch_records
from store.repository.history._batches import (
    Batch,
    BatchRow,
    batch_views,
    digests_of_rows,
    newest,
    row_values,
    rows_of_batch,
    seqs_of,
)
from store.repository.history._overlap import (
    batches_by_last_use,
    last_choices,
    overlap_of,
    passed_at_once,
)
from store.repository.ledger._admission import Stamp, conflict
from store.repository.ledger._batch_entries import (
    BatchEntry,
    ChoiceEntry,
    EndEntry,
    Ranges,
    RowsEntry,
    RowValues,
    StartEntry,
    as_ranges,
    count_of,
    numbers_in,
    ranges_in_words,
)
from store.repository.ledger._ledger import PAGE, Ledger

_R = batch_records.c

# How a file matches a batch. "erased" means that erased rows hide whether it is the same file.
Fit = Literal["same", "reordered", "erased"]


class GivenRows(NamedTuple):
    """The rows of a file, by number.

    `keys_without_defaults` has the keys that rows would have without their default values, where
    those differ. It is needed to recognise an old batch that `omits_defaults`.
    """

    columns: tuple[str, ...]
    separator: str
    rows: Mapping[int, RowValues]
    keys_without_defaults: Mapping[int, str] = {}


@dataclass(frozen=True, kw_only=True)
class BatchRequest:
    """What a command asks for. `check` is given each row that is to run, and may raise."""

    program: str
    file: GivenRows | None = None
    only: Set[int] | None = None
    resume: bool = False
    restart: bool = False
    check: Callable[[int, RowValues], None] = lambda number, values: None


class Round(NamedTuple):
    """One command's part in a batch.

    `due` has the rows to run now. `sent` has the rows left out because they passed or may have
    written, and `erased` those left out because their values were erased.
    """

    batch: Batch
    due: Ranges
    sent: Ranges = ()
    erased: Ranges = ()
    is_reordered: bool = False


def join_batch(ledger: Ledger, request: BatchRequest, by: Stamp) -> Round:
    """Continue the batch that the request means, or begin a new one, or refuse."""
    unfinished = _unfinished(ledger, request.program)
    batch, fit = _meant(ledger, request, unfinished)
    others = [each for each in unfinished if each != batch]

    if request.restart:
        if not (request.only and fit == "same"):
            batch, others = None, unfinished
        for each in others:
            ledger.append(EndEntry(type="end", batch=each.id, abandoned=True, **by))
    elif others and batch not in unfinished:
        raise _unfinished_error(others[-1])

    if batch and not (request.only or request.resume) and passed_at_once(ledger, batch):
        batch = None
    if batch:
        _assert_may_continue(batch, fit, request)
    elif request.file and not request.resume:
        batch, fit = _begin(ledger, request.program, request.file, by), "same"
    else:
        which = " of these rows" if request.file else ""
        raise ProgramError(Code.UNKNOWN, f"'{request.program}' has no batch{which} to resume.")
    return _choose(ledger, batch, request, by, is_reordered=fit == "reordered")


def start_row(ledger: Ledger, batch: str, number: int, run_id: str) -> None:
    """Record that a row starts. Raise if it is no longer waiting: the run must not begin then."""
    if not is_waiting(ledger, batch, number):
        raise conflict(f"Row {number} was taken by another run, or its batch was abandoned.")
    if not row_values(ledger, digests_of_rows(ledger, batch, number)[number]):
        raise conflict(f"The values of row {number} were erased.")
    start = StartEntry(
        type="start", at=timestamp(), rules=RULES_VERSION, batch=batch, row=number, run_id=run_id
    )
    ledger.append(start)


def is_waiting(ledger: Ledger, batch: str, number: int) -> bool:
    """Whether the row was chosen, and has not started since."""
    seq, rows = _chosen(ledger, batch)
    starts = select(_R.seq).where(_R.batch == batch, _R.kind == "start", _R.row == number)
    is_chosen = any(first <= number <= last for first, last in rows)
    return is_chosen and not any(each > seq for each in ledger.seqs(starts))


def end_batch(ledger: Ledger, batch: str, by: Stamp) -> None:
    """End the batch if every chosen row has started."""
    seq, rows = _chosen(ledger, batch)
    starts = select(func.count()).where(_R.batch == batch, _R.kind == "start", _R.seq > seq)
    if seq >= 0 and ledger.connection.scalar(starts) == count_of(rows):
        ledger.append(EndEntry(type="end", batch=batch, **by))


def _chosen(ledger: Ledger, batch: str) -> tuple[int, Ranges]:
    """Return the current choice's place in the ledger and its rows, or (-1, ()) after an end."""
    seq, choice = newest(ledger, batch, ChoiceEntry)
    return (seq, choice.rows) if choice and seq > newest(ledger, batch, EndEntry)[0] else (-1, ())


def _unfinished(ledger: Ledger, program: str) -> list[Batch]:
    """Return the program's unfinished batches. Only an upgrade can leave more than one."""
    other = batch_records.alias().c
    last_of_choice_and_end = (
        select(other.kind)
        .where(other.batch == _R.batch, other.kind.in_(["choice", "end"]))
        .order_by(other.seq.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = select(_R.seq).where(_R.program == program, last_of_choice_and_end == "choice")
    return batch_views(ledger, ledger.seqs(query.order_by(_R.seq)))


def _meant(
    ledger: Ledger, request: BatchRequest, unfinished: list[Batch]
) -> tuple[Batch | None, Fit | None]:
    """Return the batch that the request is about, and how its file matches that batch.

    That is the newest batch that the file matches, an unfinished one first. With no file, every
    batch matches.
    """
    every = ledger.seqs(select(_R.seq).where(_R.program == request.program).order_by(_R.seq))
    seqs = [*every, *(each.seq for each in unfinished)][::-1]
    if not (request.file or unfinished):  # an older batch may have been worked on since
        last = batches_by_last_use(ledger, request.program, 1)
        seqs = [seq for id in last for seq in seqs_of(ledger, id, "batch")]
    for seq in seqs:
        [entry] = ledger.read(BatchEntry, [seq])
        fit = _fit(ledger, entry, request.file, seq == seqs[0]) if request.file else "same"
        if fit:
            return batch_views(ledger, [seq])[0], fit
    return None, None


def _fit(ledger: Ledger, batch: BatchEntry, file: GivenRows, is_newest: bool) -> Fit | None:
    if batch.size != len(file.rows):
        return None
    keys = {number: each.key for number, each in file.rows.items()}
    if batch.omits_defaults:
        keys.update(file.keys_without_defaults)
    unmatched = Counter(keys.values())
    hidden_in_the_file = sum(map(_hides_a_secret, file.rows.values()))
    has_moved, unreadable = False, 0
    for row in rows_of_batch(ledger, batch.batch):
        if not row.stored:
            unreadable += 1
        elif unmatched[row.stored.key]:
            unmatched[row.stored.key] -= 1
            has_moved |= keys.get(row.number) != row.stored.key
        elif _hides_a_secret(row.stored):
            unreadable += 1
        elif hidden_in_the_file:  # one of the file's rows that hide a secret may be this one
            hidden_in_the_file -= 1
            unreadable += 1
        else:
            return None

    if unreadable == batch.size and not is_newest:
        return None  # otherwise an old erased batch would match any file of its length
    return "erased" if unreadable else "reordered" if has_moved else "same"


def _hides_a_secret(row: RowValues) -> bool:
    """Whether a secret was removed from the row's values.

    The row's key then depends on the secret, which may have changed or be known only to a worker.
    """
    return any(REDACTED in each for each in row.values.values())


def _assert_may_continue(batch: Batch, fit: Fit | None, request: BatchRequest) -> None:
    without_the_file = f"`store runs {batch.id}` shows its rows, and `--resume` continues it"
    if fit == "erased":
        raise conflict(
            f"This may be the file of {_in_words(batch)}, but some values were erased or hidden. "
            f"{without_the_file} without a file. `--restart` sends every row of this file."
        )
    if fit == "reordered" and request.only:
        raise conflict(
            f"This file has the rows of {_in_words(batch)}, under other numbers. Name rows with "
            f"`--resume --only-rows` and no file, by the numbers in `store runs {batch.id}`."
        )
    was_a_trial = batch.status == "ended" and batch.counts["not begun"]
    if batch.status != "unfinished" and not (request.only or request.resume or was_a_trial):
        raise conflict(
            f"These are the rows of {_in_words(batch)}. Add `--resume` to run only those that sent "
            "nothing, or `--restart` to send every row again."
        )


def _assert_not_sent_elsewhere(ledger: Ledger, round: Round, *, has_new_rows: bool) -> None:
    """Raise if another batch may have sent a row that is due.

    `has_new_rows` says that some are due for the first time, and that nobody named them.
    """
    batch, due = round.batch, set(numbers_in(round.due))
    overlap = overlap_of(ledger, batch)
    if overlap.erased_in and has_new_rows:
        raise conflict(
            f"This file may repeat rows that the batch {overlap.erased_in} has sent, whose values "
            "were erased. Name the rows to run with `--only-rows`, or send all with `--restart`."
        )
    doubtful = sorted(due & overlap.sent.keys())
    if not doubtful:
        return

    batches = " or ".join(dict.fromkeys(overlap.sent[number].batch for number in doubtful))
    told = [
        f"The batch {batches} may have sent the values of these rows already: "
        f"{ranges_in_words(as_ranges(doubtful))}."
    ]
    if round.is_reordered:
        told.append(
            f"Those are the numbers in `store runs {batch.id}`. Put the file in that order."
        )
    elif rest := as_ranges(sorted(due.difference(doubtful))):
        told.append(f"To run only the others, pass `--only-rows {ranges_in_words(rest, None)}`.")
    if len(due) == batch.counts.total():
        told.append("To send them again too, pass `--restart`.")
    elif not round.is_reordered:
        named = ranges_in_words(round.due, None)
        told.append(f"To send them again too, pass the file with `--restart --only-rows {named}`.")
    if round.sent:
        sent = ranges_in_words(round.sent)
        told.append(
            f"That leaves out {sent}, which ran earlier. `--restart` alone sends every row."
        )
    raise conflict(" ".join(told))


def _unfinished_error(batch: Batch) -> ProgramError:
    return conflict(
        f"'{batch.program}' has other rows in {_in_words(batch)}. Finish that with `store run "
        f"{batch.program} --resume`, which sends its own values and not this file's. "
        "Or add `--restart` to abandon it, and send every row of this "
        "file (or those of `--only-rows`), also any that the batch has sent."
    )


def _in_words(batch: Batch) -> str:
    rows = counted(batch.counts.total(), "row")
    began = f"{batch.at[:16].replace('T', ' ')} UTC"
    return (
        f"the {batch.status} batch {batch.id} "
        f"(begun {began} by {batch.actor}; {batch.counts['done']:,} of {rows} done)"
    )


def _begin(ledger: Ledger, program: str, file: GivenRows, by: Stamp) -> Batch:
    id = new_run_id()
    shape = {"size": len(file.rows), "columns": file.columns, "separator": file.separator}
    entry = BatchEntry.model_validate(
        {"type": "batch", "batch": id, "program": program} | shape | by
    )
    seq = ledger.append(entry)

    rest = iter(sorted(file.rows))
    while numbers := list(islice(rest, PAGE)):
        digests = ledger.blobs.put_all([(file.rows[n].canonical(), None) for n in numbers])
        rows = tuple(zip(numbers, digests, strict=True))
        ledger.append(RowsEntry(type="rows", at=by["at"], rules=by["rules"], batch=id, rows=rows))
    return batch_views(ledger, [seq])[0]


def _choose(
    ledger: Ledger, batch: Batch, request: BatchRequest, by: Stamp, *, is_reordered: bool
) -> Round:
    named = as_ranges(sorted(request.only or ()))
    sends_again = bool(named) and (request.restart or not _is_repeated(ledger, batch.id, named))
    waiting, ever_chosen = waiting_rows(ledger, batch.id), last_choices(ledger, batch.id)

    def is_asked_for(row: BatchRow) -> bool:
        if request.only:
            return row.number in request.only
        return not request.resume or row.number in ever_chosen

    due, sent, erased = list[int](), list[int](), list[int]()
    for row in rows_of_batch(ledger, batch.id):
        may_run = sends_again or row.has_sent_nothing or row.number in waiting
        if is_asked_for(row) and not may_run:
            sent.append(row.number)
        elif is_asked_for(row) and not row.stored:
            erased.append(row.number)
        elif is_asked_for(row) and row.stored:
            request.check(row.number, row.stored)
            due.append(row.number)
        if not row.stored:
            waiting.discard(row.number)
    # Only the ends of a range must be rows, since a file may have empty lines between them.
    if unknown := {end for ends in named for end in ends}.difference(due, sent, erased):
        message = f"There is no row {min(unknown)} to run. Rows are numbered as in a spreadsheet."
        raise ProgramError(Code.INVALID, message)
    round = Round(batch, as_ranges(due), as_ranges(sent), as_ranges(erased), is_reordered)
    if not request.restart:
        has_new_rows = not named and any(number not in ever_chosen for number in due)
        _assert_not_sent_elsewhere(ledger, round, has_new_rows=has_new_rows)

    if due or batch.status == "unfinished":
        rows = as_ranges(sorted(waiting.union(due)))
        ledger.append(ChoiceEntry(type="choice", batch=batch.id, rows=rows, named=named, **by))
    return round


def waiting_rows(ledger: Ledger, batch: str) -> set[int]:
    """Return the rows that were chosen, and have not started since."""
    seq, rows = _chosen(ledger, batch)
    started = select(_R.row).where(_R.batch == batch, _R.kind == "start", _R.seq > seq)
    return set(numbers_in(rows)).difference(ledger.connection.scalars(started))


def _is_repeated(ledger: Ledger, batch: str, named: Ranges) -> bool:
    """Whether these same rows were already named since the batch last ended.

    The command is then being run again after an interruption, and must not send rows twice.
    """
    last_end = newest(ledger, batch, EndEntry)[0]
    seqs = [each for each in seqs_of(ledger, batch, "choice") if each > last_end]
    return any(each.named == named for each in ledger.read(ChoiceEntry, seqs))
