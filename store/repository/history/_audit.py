"""The audit questions that span several versions."""

from sqlalchemy import func, select

from store.program import Target, align
from store.repository.database._tables import ON_HEAD, repairs
from store.repository.history._listings import Paging, list_repairs
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import find_version, version_of, view_of
from store.repository.ledger._views import Unstable, Version


def blame(ledger: Ledger, name: str, number: int | None) -> list[Version]:
    newer = version_of(ledger, name, number)
    count = len(newer.definition.steps)
    # For each step that no version is blamed for yet: its index in `newer`, and in the result.
    open_steps, found = {index: index for index in range(count)}, dict[int, Version]()
    while open_steps:
        older = find_version(ledger, name, newer.entry.version - 1)
        old, new = older.definition.steps if older else (), newer.definition.steps
        kept = {
            j: i for i, j in align(old, new) if i is not None and j is not None and old[i] == new[j]
        }
        version = view_of(ledger, newer.seq, newer.entry, newer.content)
        found |= {place: version for index, place in open_steps.items() if index not in kept}
        open_steps = {kept[index]: place for index, place in open_steps.items() if index in kept}
        newer = older or newer
    return [found[index] for index in range(count)]


def unstable(ledger: Ledger, name: str | None, at_least: int, limit: int) -> list[Unstable]:
    r = repairs.c
    committed, known = r.status == "committed", (r.status == "known") & ON_HEAD
    counts = [func.count().filter(each) for each in (committed, known)]
    query = select(r.program, r.step_index, *counts).where(committed | known)
    if name:
        query = query.where(r.program == version_of(ledger, name).entry.program)
    query = query.group_by(r.program, r.step_index).having(
        (counts[0] >= at_least) | (counts[1] > 0)
    )
    groups = [
        (-count, program, i, lives) for program, i, count, lives in ledger.connection.execute(query)
    ]
    return [_unstable(ledger, *group[1:]) for group in sorted(groups)[:limit]]


def _unstable(ledger: Ledger, name: str, index: int, known: int) -> Unstable:
    found = list_repairs(ledger, name, Paging(), "committed", step_index=index)
    seen, flips = dict[Target, None](), 0
    for repair in found:
        seen[repair.old_target] = None
        flips += repair.new_target in seen
        seen[repair.new_target or repair.old_target] = None
    for repair in list_repairs(ledger, name, Paging(1), "known", step_index=index) if known else ():
        seen |= dict.fromkeys(filter(None, (repair.new_target, repair.old_target)))
    counts = {"repairs": len(found), "flips": flips, "known": known}
    return Unstable(program=name, step_index=index, targets=tuple(seen), **counts)
