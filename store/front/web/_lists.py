"""What each page of a list shows. A function here is named after its template."""

from collections import Counter
from collections.abc import Callable
from typing import Any, get_args

from store.front.web._query import Query
from store.program import Code, ProgramError
from store.repository import (
    Changed,
    Health,
    Paging,
    Repair,
    Repository,
    Run,
    b64,
    find_batch,
    health_report,
    list_batches,
    list_changes,
    list_erasures,
    list_repairs,
    list_single_runs,
    newest_waiting,
    overview,
    program_statuses,
    read_checkpoint,
    records_before,
    rows_in_state,
    waiting_in,
)

ROWS = 50
_NEEDING_ATTENTION = 10  # the front page gives details for at most this many programs
_RECENT_BATCHES = 5

Facts = dict[str, Any]


def index(store: Repository, q: Query) -> Facts:
    everything, found = store.read(overview, q.search, q.health, q.after, ROWS + 1)
    counts = Counter(health for each in everything for health in each.healths)
    is_the_front = not (q.search or q.health or q.after)
    failing = [each for each in everything if is_the_front and each.health == "failing"]
    failing.sort(key=lambda each: -(each.last_run or 0))
    waiting = [each.name for each in everything if each.waits]
    is_quick_to_count = len(waiting) <= _NEEDING_ATTENTION
    return {
        "programs": found[:ROWS],
        "more": len(found) > ROWS,
        "counts": {each: counts[each] for each in get_args(Health)},
        "total": len(everything),
        "is_the_front": is_the_front,
        "failing": [store.read(health_report, each) for each in failing[:_NEEDING_ATTENTION]],
        "reviews": len(store.read(waiting_in, waiting)) if is_quick_to_count else None,
    }


def review(store: Repository, q: Query) -> Facts:
    name = store.get(q.name).program if q.name else None
    entries = store.read(newest_waiting, name, q.before, ROWS + 1)
    older = entries[ROWS - 1].latest.id if entries[ROWS:] else None
    return {"entries": entries[:ROWS], "older": older}


def changes(store: Repository, q: Query) -> Facts:
    def fetch(before: int | None, limit: int) -> list[Changed]:
        return store.read(list_changes, q.wanted_changes, Paging(limit, before))

    return newest_first(fetch, q)


def runs(store: Repository, q: Query) -> Facts:
    name = store.get(q.name).program if q.name else None
    since, until = q.period
    is_filtered = q.task or since or until

    def fetch(before: int | None, limit: int) -> list[Run]:
        if is_filtered:
            return store.runs(
                name, task=q.task, since=since, until=until, before=before, limit=limit
            )
        return store.read(list_single_runs, name, before, limit)

    shows_batches = not (q.before or is_filtered)
    recent = store.read(list_batches, name, Paging(_RECENT_BATCHES)) if shows_batches else []
    return {"batches": recent[::-1], **newest_first(fetch, q)}


def batches(store: Repository, q: Query) -> Facts:
    found = store.read(list_batches, q.name or None, Paging(ROWS + 1, q.before))[::-1]
    return {"items": found[:ROWS], "older": found[ROWS - 1].seq if found[ROWS:] else None}


def batch(store: Repository, q: Query) -> Facts:
    if not (found := store.read(find_batch, q.run)):
        raise ProgramError(Code.UNKNOWN, "No batch has this id.")
    rows = store.read(rows_in_state, found.id, q.state, q.start, ROWS + 1)
    return {"batch": found, "rows": rows[:ROWS], "more": rows[ROWS:] and rows[ROWS].number}


def repairs(store: Repository, q: Query) -> Facts:
    since, until = q.period
    proposer = q.proposer and q.proposer.strip()
    names = [each.name for each in store.read(program_statuses, q.name)] if q.name else None
    names = [q.name] if q.name in (names or ()) else names

    def fetch(before: int | None, limit: int) -> list[Repair]:
        paging = Paging(limit, before)
        return store.read(list_repairs, None, paging, q.status, proposer, since, until, among=names)

    return {"exact": names == [q.name], **newest_first(fetch, q)}


def promises(store: Repository, q: Query) -> Facts:
    return newest_first(lambda **paging: store.history(changes_expect=True, **paging), q)


def erasures(store: Repository, q: Query) -> Facts:
    found = [each for each in store.read(list_erasures) if each[0] < (q.before or 2**63)][::-1]
    return {"items": found[:ROWS], "older": found[ROWS - 1][0] if found[ROWS:] else None}


def ledger(store: Repository, q: Query) -> Facts:
    head = read_checkpoint(store.checkpoint())
    records = store.read(records_before, q.before, ROWS)
    return {
        "origin": head.origin,
        "size": head.size,
        "root": b64(head.root),
        "records": records,
        "older": records[-1][0] if records else 0,
    }


def newest_first(fetch: Callable[..., list[Any]], q: Query) -> Facts:
    found = fetch(before=q.before, limit=ROWS + 1)[::-1]
    return {"items": found[:ROWS], "older": found[ROWS - 1].id if len(found) > ROWS else None}
