"""Erasing what runs took from their parameters and from pages. The ledger's records all stay."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple

from sqlalchemy import insert, select

from store.program import Model, RunRecord, spelled, strings, timestamp
from store.repository.archive._pruning import drop_pictures, each_run
from store.repository.database._queue import QueuedJob, delete_jobs, queued_jobs
from store.repository.database._tables import batch_records, blobs, pictures, runs, unwiped
from store.repository.history._batches import row_values, rows_of_runs, seqs_of
from store.repository.history._runs import Stored, run_view
from store.repository.ledger._admission import Stamp
from store.repository.ledger._batch_entries import RowsEntry
from store.repository.ledger._entries import Erasure, parse_entry
from store.repository.ledger._ledger import PAGE, Ledger
from store.repository.ledger._views import own_repairs


class Erased(Model):
    """What an erasure dropped, or would drop.

    `rows` counts the rows of batches that lost their values, and `cancelled_jobs` lists the queued
    jobs that will not run now. Three lists say what still has the content, and needs another
    erasure: `held` repairs and edits, `running_jobs` and `journals`. `out_of_reach` lists the
    records that match and cannot be erased, and `files` the backups that may have it too.
    """

    runs: tuple[str, ...] = ()
    repairs: int = 0
    pictures: int = 0
    rows: int = 0
    cancelled_jobs: tuple[int, ...] = ()
    held: tuple[int | str, ...] = ()
    running_jobs: tuple[int, ...] = ()
    journals: tuple[str, ...] = ()
    out_of_reach: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    unfinished: bool = False  # an earlier erasure has yet to rewrite the files

    @property
    def is_complete(self) -> bool:
        return not (self.held or self.running_jobs or self.journals)


class Choice(NamedTuple):
    """What to erase. Something is erased if it meets every criterion that is given."""

    run_ids: Collection[str] = ()
    containing: str | None = None
    before: datetime | None = None

    def means(self, run_id: str | None, at: str, content: Callable[[], object]) -> bool:
        """Whether to erase this run, row, job or journal. `content` is called only if needed."""
        is_named = not self.run_ids or run_id in self.run_ids
        is_early = not self.before or at < timestamp(self.before)
        return is_named and is_early and (not self.containing or self.is_in(content()))

    def is_in(self, part: object) -> bool:
        texts = "\0".join(text for _, text in strings(part))
        return bool(_pattern(self.containing or "").search(unicodedata.normalize("NFC", texts)))


class _Match(NamedTuple):
    """A run that is to be erased, with the digests of its content."""

    stored: Stored
    content: set[str]


class ErasureSearch:
    """Finds what matches a choice. Each `go_on` reads only the records added since the last.

    So the long search happens in a snapshot, and little is left to read under the write lock.
    """

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.matches: list[_Match] = []
        self.needed: set[str] = set()  # the content of other runs
        self.out_of_reach: set[int] = set()
        self.rows: set[str] = set()  # the digests of rows' values
        self._size = 0

    def go_on(self, ledger: Ledger) -> None:
        choice = self.choice
        for stored, record in each_run(ledger, runs.c.seq >= self._size):
            if record:
                self._read_run(ledger, stored, record)
        if choice.containing:
            seqs = range(self._size, ledger.size)
            self.out_of_reach.update(_records_that_have(ledger, choice, seqs))
        if ledger.database.has(batch_records) and not choice.run_ids:
            new = (batch_records.c.kind == "rows", batch_records.c.seq >= self._size)
            for seq in ledger.seqs(select(batch_records.c.seq).where(*new)):
                self._read_rows(ledger, *ledger.read(RowsEntry, [seq]))
        self._size = ledger.size

    def _read_rows(self, ledger: Ledger, entry: RowsEntry) -> None:
        digests = [digest for _, digest in entry.rows]
        with ledger.blobs.fetched(digests):
            for digest in digests:
                stored = row_values(ledger, digest)
                if stored and self.choice.means(None, entry.at, stored.values.copy):
                    self.rows.add(digest)

    def _read_run(self, ledger: Ledger, stored: Stored, record: RunRecord) -> None:
        entry = stored.entry
        content = {each for each in (entry.evidence, entry.fingerprints, *record.pictures) if each}

        def whole() -> object:
            seen = entry.fingerprints and ledger.blobs.find(entry.fingerprints)
            return [record.plain(), json.loads(seen or "{}")]

        if self.choice.means(record.run_id, entry.began, whole):
            self.matches.append(_Match(stored, content))
        else:
            # The first release's runs stay whole, so their fingerprints are not kept for them.
            self.needed |= content if entry.evidence else set(record.pictures)


class _Plan(NamedTuple):
    erased: Erased
    blobs: list[str]
    pictures: list[str]


def erase_found(ledger: Ledger, search: ErasureSearch, by: Stamp | None) -> Erased:
    """Erase what the search finds. With no `by`, only say what would be erased."""
    search.go_on(ledger)
    erased, dropped, pictured = _plan(ledger, search)
    jobs = _jobs(ledger, search.choice, set(erased.runs), lock=by is not None)
    erased = erased.copy_with(
        cancelled_jobs=tuple(each.id for each in jobs if each.status == "todo"),
        running_jobs=tuple(each.id for each in jobs if each.status == "doing"),
    )
    going_jobs = [each.id for each in jobs if each.status != "doing"]
    if not by or not (erased.runs or dropped or pictured or going_jobs):
        return erased

    if text := search.choice.containing:
        by = by | {"reason": _pattern(text).sub("[erased]", by["reason"])}
    for at in range(0, max(len(erased.runs), len(dropped)), PAGE):
        run_ids, digests = erased.runs[at : at + PAGE], tuple(dropped[at : at + PAGE])
        ledger.append(Erasure(type="erasure", runs=run_ids, dropped=digests, **by))
    drop_pictures(ledger, pictured, by)
    ledger.blobs.drop(dropped)
    delete_jobs(ledger.connection, going_jobs)
    if not ledger.connection.execute(select(unwiped).filter_by(seq=ledger.size)).first():
        ledger.connection.execute(insert(unwiped), {"seq": ledger.size})
    return erased


def _plan(ledger: Ledger, search: ErasureSearch) -> _Plan:
    """Work out what to drop. Reviews and other erasures are read anew, as they may have changed."""
    stored_blobs, stored_pictures = (
        {key.hex() for key in ledger.connection.scalars(select(table.c.digest))}
        for table in (blobs, pictures)
    )
    chosen, held, repairs = list[str](), list[int | str](), 0
    going, needed, fixed = set[str](), set(search.needed), set(search.out_of_reach)
    for stored, content in search.matches:
        entry = stored.entry
        if entry.archive == "held" and (run := run_view(ledger, stored)).fate == "held":
            held += [run.record.run_id] if run.is_an_edit else [r.id for r in own_repairs(run)]
            needed |= content
            continue
        if entry.evidence and entry.evidence not in stored_blobs:
            continue
        going |= content
        if content & stored_blobs or content & stored_pictures:
            chosen.append(entry.run.run_id)
        repairs += entry.repairs if entry.evidence else 0
        if not entry.evidence and not search.choice.containing:
            fixed.update(range(stored.seq, stored.seq + 1 + entry.repairs))

    rows = (search.rows | _rows_of(ledger, chosen)) & stored_blobs
    going |= rows
    dropped, pictured = (sorted(each & going - needed) for each in (stored_blobs, stored_pictures))
    erased = Erased(
        runs=tuple(chosen),
        repairs=repairs,
        pictures=len(pictured),
        rows=len(rows),
        held=tuple(held),
        out_of_reach=tuple(sorted(fixed)),
    )
    return _Plan(erased, dropped, pictured)


def _rows_of(ledger: Ledger, run_ids: list[str]) -> set[str]:
    """The digests of the rows that these runs did."""
    wanted = set(rows_of_runs(ledger, run_ids))
    return {
        digest
        for batch in {batch for batch, _ in wanted}
        for entry in ledger.read(RowsEntry, seqs_of(ledger, batch, "rows"))
        for number, digest in entry.rows
        if (batch, number) in wanted
    }


def _jobs(ledger: Ledger, choice: Choice, erased: set[str], *, lock: bool) -> list[QueuedJob]:
    """Return the queue's jobs that match. A job holds its run's parameters, even after the run."""
    if ledger.database.path:
        return []
    return [
        each
        for each in queued_jobs(ledger.connection, lock=lock)
        if each.run_id in erased or choice.means(each.run_id, each.at, partial(list, each.content))
    ]


def _records_that_have(ledger: Ledger, choice: Choice, seqs: range) -> Iterator[int]:
    for seq, body in zip(seqs, ledger.bodies(seqs), strict=True):
        entry = parse_entry(seq, body)
        definition = ledger.blobs.get(entry.digest) if entry.type == "version" else "{}"
        words = [
            text for _, text in strings(json.loads(body)) if not re.fullmatch("[0-9a-f]{64}", text)
        ]
        if choice.is_in([words, json.loads(definition)]):
            yield seq


@lru_cache(maxsize=1)
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(spelled(unicodedata.normalize("NFC", text)), re.IGNORECASE)
