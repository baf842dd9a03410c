"""What records name by digest: definitions, evidence, fingerprints, rows and pictures."""

import contextlib
import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from store.program import digest_of
from store.repository.database._codecs import against, decode
from store.repository.database._database import Damaged
from store.repository.database._tables import blobs, pictures, pruned

_LONGEST_CHAIN = 10  # eight splices, a `zlib-base` blob and a whole one
_AT_ONCE = 1_000
_BLOBS = select(blobs).where(blobs.c.digest.in_(bindparam("keys", expanding=True)))
_BLOB = select(blobs).where(blobs.c.digest == bindparam("key"))


class _Row(NamedTuple):
    digest: bytes
    codec: str
    base: bytes | None
    data: bytes


class Blobs:
    """The blobs, as one transaction sees them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._fetched: dict[bytes, _Row | None] = {}

    @contextlib.contextmanager
    def fetched(self, digests: Iterable[str]) -> Iterator[None]:
        """Fetch these blobs and their bases at once, so that reads in the block need no query."""
        wanted = {bytes.fromhex(digest) for digest in digests}
        while wanted:
            keys = list(wanted)
            self._fetched |= dict.fromkeys(keys)
            for start in range(0, len(keys), _AT_ONCE):
                found = self._connection.execute(_BLOBS, {"keys": keys[start : start + _AT_ONCE]})
                self._fetched |= {row[0]: _Row._make(row) for row in found.all()}
            bases = {row.base for row in self._fetched.values() if row}
            wanted = {base for base in bases if isinstance(base, bytes)} - self._fetched.keys()
        try:
            yield
        finally:
            self._fetched = {}

    def find(self, digest: str) -> bytes | None:
        chain, content = self._chain(digest), b""
        for link in chain:
            content = decode(link.codec, link.data, content)
        return _checked(digest, content) if chain else None

    def get(self, digest: str) -> bytes:
        return self.find(digest) or _checked(digest, b"")

    def put(self, content: bytes, like: str | None = None) -> str:
        """Store `content`, as a difference from the blob `like` if that is much smaller."""
        if row := self._packed(content, like):
            self._connection.execute(insert(blobs), row._asdict())
        return digest_of(content)

    def put_all(self, contents: Sequence[tuple[bytes, str | None]]) -> list[str]:
        """As `put`, for many at once."""
        digests = [digest_of(content) for content, _ in contents]
        likes = [like for _, like in contents if like]
        rows = []
        with self.fetched([*likes, *digests]):
            for content, like in contents:
                if row := self._packed(content, like):
                    self._fetched[row.digest] = row
                    rows.append(row._asdict())
        if rows:
            self._connection.execute(insert(blobs), rows)
        return digests

    def drop(self, digests: Collection[str]) -> None:
        """Delete these blobs. Any other that was compressed against one is first stored whole."""
        execute = self._connection.execute
        going = {bytes.fromhex(digest) for digest in digests}
        packed = execute(select(blobs.c.digest, blobs.c.base).where(blobs.c.base.is_not(None)))
        for key in [row.digest for row in packed if row.base in going and row.digest not in going]:
            whole = {"codec": "zlib", "base": None, "data": zlib.compress(self.get(key.hex()))}
            execute(update(blobs).where(blobs.c.digest == key), whole)
        if going:
            keys = [{"key": key} for key in going]
            execute(delete(blobs).where(blobs.c.digest == bindparam("key")), keys)

    def _packed(self, content: bytes, like: str | None) -> _Row | None:
        """Return the row to insert for this content, or None if it is stored already."""
        digest = hashlib.sha256(content).digest()
        if self._row(digest):
            return None
        alone = zlib.compress(content)
        if like and (chain := self._chain(like)):
            whole = chain[0]
            difference = against(content, decode(whole.codec, whole.data))
            if len(difference) < 64 + len(alone) // 3:
                return _Row(digest, "zlib-base", whole.digest, difference)
        return _Row(digest, "zlib", None, alone)

    def _chain(self, digest: str) -> list[_Row]:
        """The rows that a blob is built from, the whole one first."""
        chain: list[_Row] = []
        key: bytes | None = bytes.fromhex(digest)
        while isinstance(key, bytes) and len(chain) < _LONGEST_CHAIN and (row := self._row(key)):
            chain.insert(0, row)
            key = row.base
        return chain

    def _row(self, key: bytes) -> _Row | None:
        if key in self._fetched:
            return self._fetched[key]
        row = self._connection.execute(_BLOB, {"key": key}).first()
        return _Row._make(row) if row else None


def put_picture(connection: Connection, png: bytes) -> None:
    if find_picture(connection, digest_of(png)) is None:
        row = {"digest": hashlib.sha256(png).digest(), "codec": "raw", "data": png}
        connection.execute(insert(pictures), row)


def find_picture(connection: Connection, digest: str) -> bytes | None:
    query = select(pictures).where(pictures.c.digest == bytes.fromhex(digest))
    row = connection.execute(query).first()
    return _checked(digest, decode(row.codec, row.data)) if row else None


def each_picture(connection: Connection) -> Iterator[tuple[str, bytes]]:
    for key in connection.scalars(select(pictures.c.digest).order_by(pictures.c.digest)).all():
        yield key.hex(), find_picture(connection, key.hex()) or b""


def dropped_by(connection: Connection, digest: str) -> int | None:
    """The last record that pruned or erased this content."""
    query = select(func.max(pruned.c.seq)).where(pruned.c.digest == bytes.fromhex(digest))
    seq = connection.scalar(query)
    return seq if isinstance(seq, int) else None


def _checked(digest: str, content: bytes) -> bytes:
    if digest_of(content) != digest:
        raise Damaged(f"The content with digest {digest[:12]} is missing or altered")
    return content
