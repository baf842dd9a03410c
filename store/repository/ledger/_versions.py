"""Finding, listing and appending the versions of a program."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select

from store.program import (
    MAX_BYTES,
    Code,
    Program,
    ProgramError,
    changes_a_condition,
    changes_expect,
    did_you_mean,
    timestamp,
)
from store.repository.database._database import Damaged
from store.repository.database._tables import programs, runs, versions
from store.repository.ledger._admission import Stamp, admitted, conflict, is_storable
from store.repository.ledger._blobs import Blobs
from store.repository.ledger._entries import Kind, VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._retirements import assert_as_recorded
from store.repository.ledger._views import Version, parse_definition
from store.rules import Traits

_later = versions.alias()
_HEAD = (
    select(versions.c.seq, versions.c.program, versions.c.version, programs.c.retired)
    .add_columns(
        exists()
        .where(_later.c.program == programs.c.name, _later.c.version > programs.c.head)
        .label("is_behind")
    )
    .join(programs, programs.c.name == versions.c.program)
    .where(programs.c.name == bindparam("name"))
    .where(
        versions.c.version
        == func.coalesce(bindparam("number", type_=versions.c.version.type), programs.c.head)
    )
)


_ANY_VERSION = select(versions.c.seq).where(versions.c.program == bindparam("name")).limit(1)


class Addition(NamedTuple):
    """A program to add. The head must still be `base`, and `source` names an imported file."""

    program: Program
    base: int
    source: str = ""


class Found(NamedTuple):
    """A version inside a transaction, and whether its program is retired."""

    seq: int
    entry: VersionEntry
    content: bytes
    retired: bool

    @property
    def definition(self) -> Program:
        return parse_definition(self.content)

    def assert_active(self) -> None:
        if self.retired:
            message = f"'{self.entry.program}' is retired. `store retire --undo` revives it."
            raise ProgramError(Code.RETIRED, message)


def find_version(ledger: Ledger, name: str, number: int | None = None) -> Found | None:
    """Return a version, by default the head, or None. The name may be in any Unicode form."""
    if not is_storable(name) or not 0 <= (number or 0) < 2**31:
        return None
    name = name if name.isascii() else _as_stored(ledger, name)
    row = ledger.connection.execute(_HEAD, {"name": name, "number": number}).first()
    if not row:
        if number is None and ledger.seqs(_ANY_VERSION, name=name):
            raise Damaged(f"The head of {name!r} is missing")
        return None
    [entry] = ledger.read(VersionEntry, [row.seq])
    if (entry.program, entry.version) != (row.program, row.version):
        raise Damaged(f"Record {row.seq} is not what its index says")
    if row.is_behind:
        raise Damaged(f"The row of {name!r} in 'programs' differs from its records")
    if number is None:
        assert_as_recorded(ledger, name, retired=bool(row.retired))
    return Found(row.seq, entry, ledger.blobs.get(entry.digest), bool(row.retired))


def version_of(ledger: Ledger, name: str, number: int | None = None) -> Found:
    if found := find_version(ledger, name, number):
        return found
    if head := find_version(ledger, name):
        message = f"'{name}' has versions 1 to {head.entry.version}, not {number}."
        raise ProgramError(Code.UNKNOWN, message)
    names = map(str, ledger.connection.scalars(select(programs.c.name).limit(10_000)))
    raise ProgramError(
        Code.UNKNOWN,
        f"No program is named '{name}' in {ledger.database.label}.{did_you_mean(name, names)} "
        "`store list` shows the programs, and `store add FILE` stores one.",
    )


def version_as_of(ledger: Ledger, name: str, moment: datetime) -> Found:
    """Return the version that was the head at this time.

    Writers' clocks may disagree. So a version does not count if it follows a record of a later time
    in the ledger, whatever its own time says.
    """
    first, then, v = version_of(ledger, name, 1).entry, timestamp(moment), versions.c
    query = select(func.max(v.version)).where(v.program == first.program, v.at <= then)
    for c in (versions.c, runs.c):
        later = select(func.min(c.seq)).where(c.at > then, c.at <= timestamp()).correlate(None)
        query = query.where(v.seq < func.coalesce(later.scalar_subquery(), ledger.size))
    if number := ledger.connection.scalar(query):
        return version_of(ledger, name, number)
    raise ProgramError(Code.UNKNOWN, f"'{name}' did not exist then. It was added at {first.at}.")


def view_of(ledger: Ledger, seq: int, entry: VersionEntry, content: bytes | None = None) -> Version:
    """Return a version as callers see it.

    One from the first release is also marked `changes_expect` if today's rules would mark it.
    """
    database = ledger.database

    def load(digest: str) -> bytes:
        with database.snapshot() as connection:
            return Blobs(connection).get(digest)

    has_todays_mark = Traits.MARKS_CHANGED_PARAMS.under(entry.rules)
    if not has_todays_mark and entry.previous_digest and entry.kind != "repair":
        digests = (entry.previous_digest, entry.digest)
        old, new = (parse_definition(ledger.blobs.get(each)) for each in digests)
        marked = entry.changes_expect or changes_expect(old, new)
        entry = entry.copy_with(changes_expect=marked)
    return Version(seq, entry, load, content)


def append_version(
    ledger: Ledger,
    head: Found | None,
    program: Program,
    kind: Kind,
    by: Stamp,
    *,
    run_id: str | None = None,
    restores: int | None = None,
    source: str = "",
) -> Version:
    content = program.canonical()
    if len(content) > MAX_BYTES:
        raise ProgramError(Code.INVALID, f"A definition is {MAX_BYTES // 10**6} MB at most.")
    if head:
        head.assert_active()
    previous = head.entry.digest if head else None
    mark = changes_a_condition if kind == "edit" and run_id else changes_expect
    entry = VersionEntry(
        type="version",
        program=program.name,
        version=head.entry.version + 1 if head else 1,
        kind=kind,
        digest=ledger.blobs.put(content, like=previous),
        previous_digest=previous,
        changes_expect=bool(head and mark(head.definition, program)),
        run_id=run_id,
        restores=restores,
        source=source,
        **by,
    )
    return view_of(ledger, ledger.append(entry), entry, content)


def add_version(
    ledger: Ledger, program: Program, base: int | None, by: Stamp, source: str = ""
) -> Version:
    program = admitted(Program, program)
    head = find_version(ledger, program.name)
    if head:
        program = program.copy_with(name=head.entry.program)
        if program == head.definition:
            return view_of(ledger, head.seq, head.entry, head.content)
    if base is not None and base != (head.entry.version if head else 0):
        raise conflict(f"'{program.name}' has changed meanwhile. Start from its head.")
    return append_version(ledger, head, program, "edit" if head else "add", by, source=source)


def add_all(ledger: Ledger, additions: Sequence[Addition], by: Stamp) -> list[Version]:
    return [add_version(ledger, each.program, each.base, by, each.source) for each in additions]


def roll_back(ledger: Ledger, name: str, to: int | None, by: Stamp) -> Version:
    head = version_of(ledger, name)
    number = max(head.entry.version - 1, 1) if to is None else to
    restored = version_of(ledger, name, number)
    if restored.content == head.content:
        raise conflict(f"The head of '{name}' already has the definition of version {number}.")
    return append_version(ledger, head, restored.definition, "rollback", by, restores=number)


def _as_stored(ledger: Ledger, name: str) -> str:
    """Return the name in the Unicode form in which it was stored.

    An older store may hold the name in both forms, so an exact match wins.
    """
    if ledger.connection.scalar(select(programs.c.id).where(programs.c.name == name)) is not None:
        return name
    composed = partial(unicodedata.normalize, "NFC")
    names = map(
        str, ledger.connection.scalars(select(programs.c.name).order_by(programs.c.id)).all()
    )
    return next((each for each in names if composed(each) == composed(name)), name)
