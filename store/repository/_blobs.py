"""What records name by digest: definitions, evidence, fingerprints and pictures."""

import hashlib
import zlib
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from store.program import digest_of
from store.repository._codecs import against, decode
from store.repository._database import Damaged
from store.repository._tables import blobs, pictures, pruned

_LONGEST_CHAIN = 10  # eight splices, a `zlib-base` blob and a whole one
_BLOB = select(blobs).where(blobs.c.digest == bindparam("digest"))


def put_blob(connection: Connection, content: bytes, like: str | None = None) -> str:
    """Store `content`, as a difference from a whole blob behind `like` if that is much smaller."""
    digest = hashlib.sha256(content).digest()
    if not connection.execute(_BLOB, {"digest": digest}).first():
        row = {"digest": digest, "codec": "zlib", "base": None, "data": zlib.compress(content)}
        for whole in _chain(connection, like)[:1] if like else ():
            data = against(content, decode(whole.codec, whole.data))
            if len(data) < 64 + len(row["data"] or "") // 3:
                row |= {"codec": "zlib-base", "base": whole.digest, "data": data}
        connection.execute(insert(blobs), row)
    return digest.hex()


def find_blob(connection: Connection, digest: str) -> bytes | None:
    chain, content = _chain(connection, digest), b""
    for link in chain:
        content = decode(link.codec, link.data, content)
    return _checked(digest, content) if chain else None


def get_blob(connection: Connection, digest: str) -> bytes:
    return find_blob(connection, digest) or _checked(digest, b"")


def drop_blobs(connection: Connection, digests: Collection[str]) -> None:
    """A blob that stays, and was packed against one that goes, is stored whole first."""
    going = {bytes.fromhex(digest) for digest in digests}
    packed = connection.execute(
        select(blobs.c.digest, blobs.c.base).where(blobs.c.base.is_not(None))
    )
    for key in [row.digest for row in packed if row.base in going and row.digest not in going]:
        whole = {
            "codec": "zlib",
            "base": None,
            "data": zlib.compress(get_blob(connection, key.hex())),
        }
        connection.execute(update(blobs).where(blobs.c.digest == key), whole)
    if going:
        connection.execute(
            delete(blobs).where(blobs.c.digest == bindparam("key")), [{"key": key} for key in going]
        )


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


def _chain(connection: Connection, digest: str) -> list[Any]:
    """The rows that a blob is built from, the whole one first."""
    chain: list[Any] = []
    key = bytes.fromhex(digest)
    while isinstance(key, bytes) and len(chain) < _LONGEST_CHAIN:
        if not (row := connection.execute(_BLOB, {"digest": key}).first()):
            break
        chain, key = [row, *chain], row.base
    return chain


def _checked(digest: str, content: bytes) -> bytes:
    if digest_of(content) != digest:
        raise Damaged(f"The content with digest {digest[:12]} is missing or altered")
    return content
