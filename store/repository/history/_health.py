"""The programs, and how each one is doing. Names sort and match alike on both databases."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, FromClause, bindparam, case, exists, func, select

from store.program import tidy, timestamp
from store.repository.database._database import Damaged
from store.repository.database._tables import programs, repairs, reviews, runs, versions
from store.repository.history._batches import batches_with_failed_rows
from store.repository.history._waiting import programs_that_wait, waiting_in
from store.repository.ledger._entries import RunEntry, VersionEntry
from store.repository.ledger._ledger import PAGE, Ledger
from store.repository.ledger._retirements import retirements_in
from store.repository.ledger._views import Health, Summary, own_repairs

_P = programs.c
_RUNS_COMPARED = 20  # no index has a program's runs by time
# A run of an old version says nothing about the program's health.
RAN_AN_OLD_VERSION = (
    exists()
    .where(versions.c.program == runs.c.program, versions.c.version == runs.c.version + 1)
    .where(versions.c.seq < runs.c.seq)
    .correlate(runs)
)
_STORED_LAST = (
    select(runs.c.seq, runs.c.version, runs.c.at)
    .where(runs.c.program == _P.name, runs.c.archive != "failed", ~RAN_AN_OLD_VERSION)
    .order_by(runs.c.seq.desc())
    .limit(_RUNS_COMPARED)
    .correlate(programs)
    .subquery()
)
# A recovered or reported run may be stored after later ones. A time in the future is a wrong clock.
_BEGAN = case((_STORED_LAST.c.at <= bindparam("now"), _STORED_LAST.c.at), else_="")
_LAST_RUN = (
    select(_STORED_LAST.c.seq)
    .order_by(_STORED_LAST.c.version.desc(), _BEGAN.desc(), _STORED_LAST.c.seq.desc())
    .limit(1)
    .correlate(programs)
    .scalar_subquery()
)


class ProgramStatus(NamedTuple):
    """A program's head and last run, as the index tables have them."""

    id: int
    name: str
    head: int
    retired: bool
    last_run: int | None
    task: str | None
    ran_the_head: bool
    waits: bool
    failed_batch: str | None  # the batch of its last run, if a row of that has failed

    @property
    def health(self) -> Health:
        if self.retired:
            return "retired"
        if self.failed_batch:
            return "failing"
        if self.task != "passed":
            return "failing" if self.task else "new"
        if self.ran_the_head:
            return "passing"
        return "held" if self.waits else "unproved"

    @property
    def healths(self) -> set[Health]:
        """The filters that list this program. A failing one may also have a held change."""
        return {self.health, "held"} if self.waits else {self.health}


def program_statuses(ledger: Ledger, search: str = "") -> list[ProgramStatus]:
    """Return the programs whose name contains `search`, sorted by name."""
    wanted = _searchable(search)
    found = (each for each in _statuses(ledger) if not wanted or wanted in _searchable(each.name))
    return sorted(found, key=lambda each: str(each.name))


def program_status(ledger: Ledger, name: str) -> ProgramStatus:
    return _statuses(ledger, _P.name == name)[0]


def _statuses(ledger: Ledger, *where: ColumnElement[bool]) -> list[ProgramStatus]:
    last, execute = runs.alias(), ledger.connection.execute
    waiting = programs_that_wait(ledger)
    query = select(
        _P.id, _P.name, _P.head, _P.retired, last.c.seq, last.c.task, _ran_the_head(last)
    )
    query = query.select_from(programs).outerjoin(last, last.c.seq == _LAST_RUN).where(*where)
    rows = execute(query, {"now": timestamp()}).all()
    failed = batches_with_failed_rows(ledger, [row.seq for row in rows if row.seq])
    return [ProgramStatus._make([*row, row.name in waiting, failed.get(row.seq)]) for row in rows]


def _ran_the_head(run: FromClause) -> ColumnElement[bool]:
    """Return the SQL condition that a run did exactly what the head's definition says."""
    c = run.c
    was_approved = exists().where(reviews.c.run_id == c.run_id, reviews.c.decision != "rejected")
    by_an_earlier_target = exists().where(repairs.c.run_id == c.run_id, repairs.c.status == "known")
    made_the_head = was_approved & (c.version + 1 == _P.head)
    ran_or_made_it = c.archive.in_(["unchanged", "committed"]) & (c.version == _P.head)
    return (ran_or_made_it | made_the_head) & ~by_an_earlier_target


def summaries(
    ledger: Ledger,
    among: Sequence[ProgramStatus],
    health: Health | None,
    after: str | None,
    limit: int | None,
) -> Iterator[Summary]:
    """Yield a summary of each program on one page. Its values are checked against the records."""
    later = (each for each in among if each.name > (after or ""))
    chosen = list(islice((e for e in later if not health or health in e.healths), limit))
    heads = select(func.max(versions.c.seq)).group_by(versions.c.program)
    retired = retirements_in(ledger)
    for start in range(0, len(chosen), PAGE):
        page = chosen[start : start + PAGE]
        seqs = ledger.seqs(heads.where(versions.c.program.in_([each.name for each in page])))
        head = {entry.program: entry for entry in ledger.read(VersionEntry, seqs)}
        seqs = [each.last_run for each in page if each.last_run]
        last = {entry.run.program: entry for entry in ledger.read(RunEntry, seqs)}
        held = _held(ledger, [each.name for each in page if each.waits])
        for each in page:
            if each.name not in head:
                raise Damaged(f"The head of {each.name!r} is missing")
            run = last.get(each.name)
            recorded = (head[each.name].version, each.name in retired, run and run.run.task)
            if recorded != (each.head, bool(each.retired), each.task):
                raise Damaged(f"The rows of {each.name!r} differ from its records")
            yield Summary(
                id=each.id,
                name=each.name,
                version=head[each.name].version,
                changed=head[each.name].at,
                retired=each.retired,
                last_task=run.run.task if run else None,
                last_run=run.listed_at if run else None,
                held=held[each.name],
                health=each.health,
            )


def _held(ledger: Ledger, names: Sequence[str]) -> Counter[str]:
    """How many changes of each program wait for a review."""
    held = Counter[str]()
    for entry in waiting_in(ledger, names):
        run = entry.latest
        held[run.record.program] += 1 if run.is_an_edit else len(own_repairs(run))
    return held


def overview(
    ledger: Ledger, search: str, health: Health | None, after: str | None, limit: int | None
) -> tuple[list[ProgramStatus], list[Summary]]:
    """Every program that matches the search, and one page of those with this health."""
    everything = program_statuses(ledger, search)
    return everything, list(summaries(ledger, everything, health, after, limit))


def _searchable(text: str) -> str:
    """Return the text in lower case and without accents."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return tidy(letters).casefold()
