"""The programs, and how each one's head is doing. Names sort and match alike on both databases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import and_, select

from store.program import tidy
from store.repository._database import Damaged
from store.repository._entries import RunEntry, VersionEntry
from store.repository._ledger import PAGE, Ledger
from store.repository._tables import programs, runs, versions
from store.repository._views import Summary
from store.repository._waiting import waiting

Health = Literal["failing", "held", "passing", "new", "retired"]

_P = programs.c
_HEADS_LAST_RUN = (
    select(runs.c.seq)
    .where(runs.c.program == _P.name, runs.c.version == _P.head, runs.c.archive != "failed")
    .order_by(runs.c.seq.desc())
    .limit(1)
    .correlate(programs)
    .scalar_subquery()
)


class Standing(NamedTuple):
    """What the indexes say of a program."""

    id: int
    name: str
    head: int
    retired: bool
    last_run: int | None
    task: str | None
    held: int

    def has(self, health: Health) -> bool:
        if self.retired or health == "retired":
            return bool(self.retired) and health == "retired"
        if health == "held":
            return self.held > 0
        return self.task == {"failing": "failed", "passing": "passed", "new": None}[health]


def standings(ledger: Ledger, search: str = "") -> list[Standing]:
    """By name, for the programs that have `search` in it."""
    last, execute = runs.alias(), ledger.connection.execute
    held = Counter(
        e.program for first, *_ in waiting(ledger) for e in first.repairs if e.status == "held"
    )
    query = select(_P.id, _P.name, _P.head, _P.retired, last.c.seq, last.c.task)
    rows = execute(query.select_from(programs).outerjoin(last, last.c.seq == _HEADS_LAST_RUN))
    wanted = tidy(search).casefold()
    found = (row for row in rows if not wanted or wanted in tidy(row.name).casefold())
    return sorted(
        (Standing._make([*row, held[row.name]]) for row in found),
        key=lambda each: str(each.name),
    )


def summaries(
    ledger: Ledger,
    among: Sequence[Standing],
    health: Health | None,
    after: str | None,
    limit: int | None,
) -> Iterator[Summary]:
    """What is shown comes from the records."""
    chosen = [e for e in among if e.name > (after or "") and (not health or e.has(health))][:limit]
    heads = select(versions.c.seq).join(
        programs, and_(versions.c.program == _P.name, versions.c.version == _P.head)
    )
    for start in range(0, len(chosen), PAGE):
        page = chosen[start : start + PAGE]
        seqs = ledger.seqs(heads.where(_P.name.in_([each.name for each in page])))
        head = {entry.program: entry for entry in ledger.read(VersionEntry, seqs)}
        seqs = [each.last_run for each in page if each.last_run]
        last = {entry.run.program: entry for entry in ledger.read(RunEntry, seqs)}
        for each in page:
            if each.name not in head:
                raise Damaged(f"The head of {each.name!r} is missing")
            run = last.get(each.name)
            yield Summary(
                id=each.id,
                name=each.name,
                version=head[each.name].version,
                changed=head[each.name].at,
                retired=each.retired,
                last_task=run.run.task if run else None,
                last_run=run.at if run else None,
                held=each.held,
            )
