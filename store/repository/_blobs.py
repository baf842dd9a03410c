"""Definitions, fingerprints and pictures: stored once, under the digest of their own bytes."""

import hashlib
import zlib
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, insert, select

from store.repository._codecs import MAX_CHAIN, against, decode, splice
from store.repository._database import Row, Session, Statement, damaged
from store.repository._tables import blobs, pictures


def with_chain(query: Select[Any], digest: ColumnElement[Any], links: int) -> Select[Any]:
    """Add the codec and data of a blob and of its bases. Joins are quicker than recursion."""
    for _ in range(links):
        link = blobs.alias()
        query = query.outerjoin(link, link.c.digest == digest)
        query, digest = query.add_columns(link.c.codec, link.c.data), link.c.base
    return query


LINKS = MAX_CHAIN + 2  # the splices, a `zlib-base` blob, and the whole one
_BY_DIGEST = blobs.c.digest == bindparam("digest")
_CHAIN = Statement(
    with_chain(select(blobs.c.codec, blobs.c.data).where(_BY_DIGEST), blobs.c.base, LINKS - 1)
)
_EXISTS = Statement(select(blobs.c.codec).where(_BY_DIGEST))
_INSERT = Statement(insert(blobs))
_PICTURE = Statement(
    select(pictures.c.codec, pictures.c.data).where(pictures.c.digest == bindparam("digest"))
)
_INSERT_PICTURE = Statement(insert(pictures))


class Blob(NamedTuple):
    """`bases` counts the blobs that it is built on, and `root` is the data of the whole one."""

    digest: str
    content: bytes
    bases: int
    root: bytes


def put(session: Session, content: bytes, like: Blob | None = None) -> str:
    """Store `content`, as a difference from `like` or its root if that is much smaller."""
    digest = hashlib.sha256(content).digest()
    if not session.one(_EXISTS, digest=digest):
        codec, base, data = _packed(content, like)
        session.run(_INSERT, digest=digest, codec=codec, base=base, data=data)
    return digest.hex()


def _packed(content: bytes, like: Blob | None) -> tuple[str, bytes | None, bytes]:
    if like:
        worthwhile = 64 + len(like.root) // 3
        if like.bases < MAX_CHAIN and len(data := splice(content, like.content)) < worthwhile:
            return "splice", bytes.fromhex(like.digest), data
        root = zlib.decompress(like.root)
        if len(data := against(content, root)) < worthwhile:
            return "zlib-base", hashlib.sha256(root).digest(), data
    return "zlib", None, zlib.compress(content)


def load(session: Session, digest: str) -> Blob:
    return assemble(digest, session.one(_CHAIN, digest=bytes.fromhex(digest)) or (None, None))


def assemble(digest: str, chain: Row) -> Blob:
    """`chain` holds the columns of `with_chain`."""
    end, content = 2 * (len(chain) // 2 - chain[::2].count(None)), None
    for at in reversed(range(0, end, 2)):
        content = decode(chain[at], chain[at + 1], content)
    return Blob(digest, checked(digest, content), end // 2 - 1, chain[end - 1])


def get(session: Session, digest: str) -> bytes:
    return load(session, digest).content


def checked(digest: str, content: bytes | None) -> bytes:
    if content is None or hashlib.sha256(content).hexdigest() != digest:
        raise damaged(f"The content with digest {digest[:12]} is missing or altered")
    return content


def put_picture(session: Session, content: bytes) -> None:
    digest = hashlib.sha256(content).digest()
    if not session.one(_PICTURE, digest=digest):
        session.run(_INSERT_PICTURE, digest=digest, codec="raw", data=content)


def get_picture(session: Session, digest: str) -> bytes | None:
    row = session.one(_PICTURE, digest=bytes.fromhex(digest))
    return checked(digest, decode(*row)) if row else None
