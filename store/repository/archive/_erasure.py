"""Erasing what runs took from their parameters and from pages. The ledger's records all stay."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import insert, select

from store.program import Code, Model, ProgramError, RunRecord, spelled, strings, timestamp
from store.repository.archive._pruning import drop_pictures, each_run
from store.repository.database._queue import forget_jobs
from store.repository.database._tables import blobs, pictures, unwiped
from store.repository.history._batches import erase_rows
from store.repository.history._runs import Stored, find_stored, run_view
from store.repository.ledger._admission import Stamp
from store.repository.ledger._blobs import dropped_by
from store.repository.ledger._entries import Erasure, RunEntry, parse_entry
from store.repository.ledger._ledger import PAGE, Ledger
from store.repository.ledger._views import own_repairs


class Erased(Model):
    """What an erasure dropped, or would drop.

    `held` lists repairs and edits that wait for review: their runs were left alone. `out_of_reach`
    lists the records that match and cannot be erased, and `files` copies that may have it too.
    """

    runs: tuple[str, ...] = ()
    repairs: int = 0
    pictures: int = 0
    held: tuple[int | str, ...] = ()
    out_of_reach: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    unfinished: bool = False  # an earlier erasure has yet to rewrite the files


class Choice(NamedTuple):
    """The runs to erase: those that meet all that is given."""

    run_ids: Collection[str] = ()
    containing: str | None = None
    before: datetime | None = None

    def is_in(self, part: object) -> bool:
        found = _pattern(self.containing or "").search
        return any(found(unicodedata.normalize("NFC", text)) for _, text in strings(part))

    def names(self, entry: RunEntry) -> bool:
        early = not self.before or entry.at < timestamp(self.before)
        return early and (not self.run_ids or entry.run.run_id in self.run_ids)

    def means_the_row(self, key: str, at: str) -> bool:
        """A row of a batch has its values before it has a run."""
        is_early = not self.before or at < timestamp(self.before)
        has_it = not self.containing or self.is_in(json.loads(key))
        return is_early and has_it and not self.run_ids


class _Plan(NamedTuple):
    erased: Erased
    blobs: list[str]
    pictures: list[str]


def erase_runs(ledger: Ledger, choice: Choice, by: Stamp | None) -> Erased:
    """Without a stamp, only say what would go."""
    erased, dropped, pictured = _plan(ledger, choice)
    if by:
        if choice.containing:
            by = by | {"reason": _pattern(choice.containing).sub("[erased]", by["reason"])}
        for at in range(0, max(len(erased.runs), len(dropped)), PAGE):
            runs, digests = erased.runs[at : at + PAGE], tuple(dropped[at : at + PAGE])
            ledger.append(Erasure(type="erasure", runs=runs, dropped=digests, **by))
        drop_pictures(ledger, pictured, by)
        ledger.blobs.drop(dropped)
        erase_rows(ledger, set(erased.runs), choice.means_the_row)
        if not ledger.connection.execute(select(unwiped).filter_by(seq=ledger.size)).first():
            ledger.connection.execute(insert(unwiped), {"seq": ledger.size})
        if not ledger.database.path:
            forget_jobs(ledger.connection, erased.runs, choice.containing)
    return erased


def _plan(ledger: Ledger, choice: Choice) -> _Plan:
    connection, chosen, held, fixed = ledger.connection, list[str](), list[int | str](), set[int]()
    going, needed, repairs = set[str | None](), set[str | None](), 0
    for run_id in choice.run_ids:
        if not find_stored(ledger, run_id):
            raise ProgramError(Code.UNKNOWN, f"No run has the id '{run_id}'. See `store runs`.")
    for stored, record in each_run(ledger):
        entry = stored.entry
        if record is None:
            continue
        content = {entry.evidence, entry.fingerprints, *record.pictures}
        if not _is_chosen(ledger, choice, stored, record):
            # The first release's runs stay whole, so their fingerprints are not kept for them.
            needed |= content if entry.evidence else set(record.pictures)
        elif (run := run_view(ledger, stored, record)).fate == "held":
            held += [run.record.run_id] if run.is_an_edit else [r.id for r in own_repairs(run)]
            needed |= content
        else:
            going |= content
            chosen += (
                [record.run_id]
                if any(d and dropped_by(connection, d) is None for d in content)
                else []
            )
            repairs += entry.repairs if entry.evidence else 0
            if not entry.evidence and not choice.containing:
                fixed.update(range(stored.seq, stored.seq + 1 + entry.repairs))
    if choice.containing:
        fixed.update(_records_that_have(ledger, choice))
    there = [
        {key.hex() for key in connection.scalars(select(t.c.digest))} for t in (blobs, pictures)
    ]
    dropped, pictured = (
        sorted(each for each in kind if each in going and each not in needed) for kind in there
    )
    erased = Erased(
        runs=tuple(chosen),
        repairs=repairs,
        pictures=len(pictured),
        held=tuple(held),
        out_of_reach=tuple(sorted(fixed)),
    )
    return _Plan(erased, dropped, pictured)


def _is_chosen(ledger: Ledger, choice: Choice, stored: Stored, record: RunRecord) -> bool:
    if not choice.names(stored.entry) or not choice.containing:
        return choice.names(stored.entry)
    digest = stored.entry.fingerprints
    return choice.is_in(record) or choice.is_in(
        json.loads((digest and ledger.blobs.find(digest)) or "{}")
    )


def _records_that_have(ledger: Ledger, choice: Choice) -> Iterator[int]:
    for seq, body in enumerate(ledger.bodies(range(ledger.size))):
        entry = parse_entry(seq, body)
        definition = ledger.blobs.get(entry.digest) if entry.type == "version" else "{}"
        words = [text for _, text in strings(entry) if not re.fullmatch("[0-9a-f]{64}", text)]
        if choice.is_in([words, json.loads(definition)]):
            yield seq


@lru_cache(maxsize=1)
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(spelled(unicodedata.normalize("NFC", text)), re.IGNORECASE)
