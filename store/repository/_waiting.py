"""The review queue. Held runs with the same base and candidate are twins, and one entry."""

from collections import defaultdict

from sqlalchemy import select

from store.repository._ledger import Ledger
from store.repository._runs import Stored, stored_runs
from store.repository._tables import IS_WAITING, repairs, runs


def waiting(ledger: Ledger, name: str | None = None) -> list[list[Stored]]:
    """Each entry's runs, the oldest first."""
    held = select(repairs.c.run_id).where(
        IS_WAITING, *([repairs.c.program == name] if name else [])
    )
    seqs = ledger.seqs(select(runs.c.seq).where(runs.c.run_id.in_(held)).order_by(runs.c.seq))
    twins = defaultdict[tuple[str, str], list[Stored]](list)
    for each in stored_runs(ledger, seqs):
        twins[each.entry.run.program, each.entry.run.candidate_digest].append(each)
    return list(twins.values())
