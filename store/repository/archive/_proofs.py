"""The ledger's own checkpoint, and proofs that lead to one."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select

from store.program import Code, ProgramError
from store.repository.archive._checkpoint import Checkpoint, Proof, b64, read_checkpoint
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._merkle import consistency_path, inclusion_path, leaf_hash, range_hash


def checkpoint_of(ledger: Ledger, origin: str | None = None) -> Checkpoint:
    """Return the ledger's checkpoint.

    By default its name comes from the first record, so a restored store keeps the name.
    """
    first = leaf_hash(*ledger.bodies([0])).hex()[:16] if ledger.size else "empty"
    return Checkpoint(origin or f"program-store/{first}", ledger.size, ledger.frontier.root())


def prove(ledger: Ledger, id: int | None, note: str | None, since: str | None) -> Proof:
    note = note or checkpoint_of(ledger).note()
    new, old = read_checkpoint(note), read_checkpoint(since or note)
    for each in (new, old):
        each.assert_reached(ledger.size)
        if each.size:
            each.assert_root(range_hash(0, each.size, ledger.subtree))
    if since and 0 < old.size <= new.size:
        path = consistency_path(old.size, new.size, ledger.subtree)
        return Proof(checkpoint=note, since=since, path=tuple(map(b64, path)))
    if not since and id is not None and 0 <= id < new.size:
        [record], path = ledger.bodies([id]), inclusion_path(id, new.size, ledger.subtree)
        return Proof(checkpoint=note, index=id, record=record.decode(), path=tuple(map(b64, path)))
    raise ProgramError(
        Code.UNKNOWN,
        f"The checkpoint covers {new.size} records, counted from 0. Name one of them, "
        "or an earlier checkpoint that is not empty.",
    )


class LedgerSnapshot(NamedTuple):
    """A value that stays equal while the store is unchanged. `files` describes SQLite's files."""

    size: int
    root: bytes
    files: tuple[tuple[int, ...], ...] = ()


def snapshot_of(ledger: Ledger) -> LedgerSnapshot:
    files = []
    for name in (path, f"{path}-wal") if (path := ledger.database.path) else ():
        with contextlib.suppress(OSError):
            stat = Path(name).stat()
            files += [(stat.st_ino, stat.st_size, stat.st_mtime_ns)] if stat.st_size else []
    return LedgerSnapshot(ledger.size, ledger.frontier.root(), tuple(files))


def still_has(ledger: Ledger, earlier: LedgerSnapshot) -> bool:
    """Whether the ledger still begins with the records that it had at the earlier snapshot."""
    if not 0 < earlier.size <= ledger.size:
        return not earlier.size
    return range_hash(0, earlier.size, ledger.subtree) == earlier.root


def identity_of(ledger: Ledger) -> str:
    """Return a name for this store that does not depend on how its address is spelled.

    A restored copy gets a different name.
    """
    if path := ledger.database.path:
        return str(path.resolve())
    name = ledger.connection.scalar(select(func.current_database()))
    return f"{checkpoint_of(ledger).origin} {name}"
