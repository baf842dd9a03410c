"""Proving, exporting, restoring and thinning the archive."""

import os
import tempfile
from datetime import datetime
from pathlib import Path

from sqlalchemy import bindparam, delete, select

from store.program._errors import ProgramError, writing_to
from store.program._model import timestamp
from store.repository._admission import signed
from store.repository._bag import load_bag, write_bag
from store.repository._checkpoint import Checkpoint, Proof, b64, read_checkpoint
from store.repository._database import Session, Statement, damaged
from store.repository._entries import PruningEntry, RepairEntry, pictures_of
from store.repository._ledger import (
    PAGE,
    body_of,
    parse,
    read_frontier,
    read_range,
    records_of,
    writing,
)
from store.repository._merkle import Frontier, consistency_path, inclusion_path, range_hash
from store.repository._tables import pictures, repairs
from store.repository._verify import Progress, verify
from store.repository._writes import Writes

_DROP_PICTURE = Statement(delete(pictures).where(pictures.c.digest == bindparam("digest")))


class Custody(Writes):
    def verify(
        self,
        *,
        checkpoint: str | None = None,
        public_key: bytes | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Check the whole history, and return how many records it has.

        Raises `ProgramError` (STORE_VERIFY_FAILED) naming the first bad record.
        """
        kept = _kept(checkpoint, public_key)
        with self._db.snapshot() as session:
            return verify(session, kept, progress).size

    def checkpoint(self, *, private_key: bytes | None = None, origin: str | None = None) -> str:
        """The ledger's size and root as a C2SP checkpoint, signed if a PEM key is given."""
        with self._db.snapshot() as session:
            return _head(session, read_frontier(session), origin).note(private_key)

    def prove(
        self, id: int | None = None, *, checkpoint: str | None = None, since: str | None = None
    ) -> str:
        """A JSON proof that record `id` is in the log, or that the log extends checkpoint `since`.

        It leads to `checkpoint`, or else to the ledger as it is now.
        """
        note = checkpoint or self.checkpoint()
        new = read_checkpoint(note)
        with self._db.snapshot() as session:

            def subtree(level: int, last: int) -> bytes:
                return bytes(_record(session, last)[3][32 * level : 32 * level + 32])

            for each in (new, read_checkpoint(since or note)):
                each.assert_reached(read_frontier(session).size)
                if each.size:
                    each.assert_root(range_hash(0, each.size, subtree))
            if since and 0 < (old_size := read_checkpoint(since).size) <= new.size:
                path = consistency_path(old_size, new.size, subtree)
                proof = Proof(checkpoint=note, since=since, path=tuple(map(b64, path)))
            elif not since and id is not None and 0 <= id < new.size:
                path = inclusion_path(id, new.size, subtree)
                record = body_of(*_record(session, id)[:3]).decode()
                proof = Proof(checkpoint=note, index=id, record=record, path=tuple(map(b64, path)))
            else:
                raise ProgramError(
                    "PROGRAM_UNKNOWN",
                    f"The checkpoint covers {new.size} records, counted from 0. Name one of them, "
                    "or an earlier checkpoint that is not empty.",
                )
        return proof.model_dump_json(indent=2, exclude_none=True) + "\n"

    def export(self, folder: str | os.PathLike[str], *, progress: Progress | None = None) -> int:
        """Verify the history and write it as a BagIt bag. Returns how many records it has."""
        path = Path(folder)
        with writing_to(path):
            if path.exists() and any(path.iterdir()):
                raise ProgramError("PROGRAM_INVALID", f"{path} is not empty. Name a new folder.")
            with self._db.snapshot() as session:
                head = _head(session, verify(session, None, progress), None)
                write_bag(session, path, head, progress)
        return head.size

    def restore(
        self,
        folder: str | os.PathLike[str],
        *,
        checkpoint: str | None = None,
        public_key: bytes | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Fill this empty store from a bag: all of it, verified, or nothing."""
        kept = _kept(checkpoint, public_key)
        with writing(self._db) as writer:
            if writer.frontier.size:
                raise ProgramError(
                    "STORE_NOT_EMPTY", f"{self.location} has a history. Restore into a new store."
                )
            if not self._db.path:  # a plan made for an empty table would scan the full one
                writer.session.run("SET LOCAL enable_seqscan = off")
            load_bag(writer, Path(folder), progress)
            if not self._db.path:
                writer.session.run("ANALYZE")  # or the planner still takes the tables for empty
            return verify(writer.session, kept, progress).size

    def prune(self, before: datetime, *, reason: str = "", actor: str | None = None) -> int:
        """Drop the pictures of repairs stored before a time, except held ones. Returns how many.

        Their digests stay in the records, so the history still verifies.
        """
        cutoff, r = timestamp(before), repairs.c
        kept = records_of(repairs).where((r.at >= cutoff) | (r.status == "held"))
        needed = Statement(kept.where(r.seq > bindparam("after")).order_by(r.seq).limit(PAGE))
        with writing(self._db) as writer:
            session = writer.session
            old = {digest.hex() for (digest,) in session.all(select(pictures.c.digest))}
            rows = session.all(needed, after=-1)
            while rows and old:
                old -= {d for row in rows for d in pictures_of(parse(RepairEntry, *row).repair)}
                rows = session.all(needed, after=rows[-1][0])
            digests = sorted(old)
            for start in range(0, len(digests), PAGE):
                batch = digests[start : start + PAGE]
                writer.append(signed(PruningEntry, actor, reason, type="pruning", pictures=batch))
                for digest in batch:
                    session.run(_DROP_PICTURE, digest=bytes.fromhex(digest))
        return len(digests)


def verify_bag(
    folder: str | os.PathLike[str],
    *,
    checkpoint: str | None = None,
    public_key: bytes | None = None,
    progress: Progress | None = None,
) -> int:
    """Check a bag as `Repository.verify` checks a store. It works in a temporary file."""
    with tempfile.TemporaryDirectory() as scratch, Custody(Path(scratch, "bag.db")) as store:
        return store.restore(
            folder, checkpoint=checkpoint, public_key=public_key, progress=progress
        )


def _kept(checkpoint: str | None, public_key: bytes | None) -> Checkpoint | None:
    if checkpoint is None and public_key is not None:
        raise ProgramError("PROGRAM_INVALID", "A public key checks a checkpoint. Give one too.")
    return None if checkpoint is None else read_checkpoint(checkpoint, public_key)


def _head(session: Session, frontier: Frontier, origin: str | None) -> Checkpoint:
    """By default a log is named after its first record, which a restore keeps."""
    first = _record(session, 0)[3].hex()[:16] if frontier.size else "empty"
    return Checkpoint(origin or f"program-store/{first}", frontier.size, frontier.root())


def _record(session: Session, seq: int) -> tuple[int, str, bytes, bytes]:
    rows = read_range(session, seq, seq)
    if not rows or not isinstance(rows[0][3], bytes):
        raise damaged(f"Record {seq} is missing or altered")
    return rows[0]
