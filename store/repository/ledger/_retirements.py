"""Whether a program is retired, by its records."""

from sqlalchemy import select, union_all

from store.repository.database._database import Damaged
from store.repository.database._tables import (
    pruned,
    records,
    repairs,
    retirements,
    reviews,
    runs,
    versions,
)
from store.repository.ledger._entries import Retirement, parse_entry
from store.repository.ledger._ledger import Ledger


def retirement_of(ledger: Ledger, name: str) -> Retirement | None:
    """The record that retired the program, unless a later one brought it back."""
    return retirements_in(ledger, name).get(name)


def retirements_in(ledger: Ledger, name: str | None = None) -> dict[str, Retirement]:
    last = {each.program: each for _, each in every_retirement(ledger, name)}
    return {program: each for program, each in last.items() if each.retired}


def every_retirement(ledger: Ledger, name: str | None) -> list[tuple[int, Retirement]]:
    """Return each record that retired a program or brought it back, with its number."""
    if ledger.database.has(retirements):
        query = select(retirements.c.seq).order_by(retirements.c.seq)
        seqs = ledger.seqs(query.where(retirements.c.program == name) if name else query)
    else:  # in an older schema, they are among the records that no index names
        indexed = union_all(*(select(t.c.seq) for t in (versions, runs, repairs, reviews, pruned)))
        seqs = sorted(ledger.seqs(select(records.c.seq).except_(indexed.subquery().select())))
    entries = zip(seqs, map(parse_entry, seqs, ledger.bodies(seqs)), strict=True)
    return [(n, e) for n, e in entries if isinstance(e, Retirement) and name in (None, e.program)]


def assert_as_recorded(ledger: Ledger, name: str, *, retired: bool) -> None:
    """Raise if the `programs` table and the records disagree on whether a program is retired.

    An older schema has no index for this, so there only `verify` checks it.
    """
    if ledger.database.has(retirements) and retired != bool(retirement_of(ledger, name)):
        raise Damaged(f"The row of {name!r} in 'programs' differs from its records")
