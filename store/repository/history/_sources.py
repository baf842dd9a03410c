"""For a program that came from a trace: the source lines of its steps.

They are not a part of the history. Each import replaces them, and a bag does not hold them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import delete, insert, select

from store.program import SourceLine
from store.repository.database._tables import programs, sources
from store.repository.ledger._ledger import Ledger

_LINES = TypeAdapter(tuple[SourceLine, ...], config=ConfigDict(defer_build=True))


class ProgramSource(NamedTuple):
    """Where the steps of one version of a program are in its test's source."""

    program: str
    version: int
    lines: Sequence[SourceLine]


def keep_sources(ledger: Ledger, each: ProgramSource) -> None:
    ledger.connection.execute(delete(sources).filter_by(program=each.program))
    lines = _LINES.dump_json(tuple(each.lines))
    ledger.connection.execute(insert(sources), each._asdict() | {"lines": lines})


def all_sources(ledger: Ledger) -> list[ProgramSource]:
    """Return the source lines of every program that is not retired."""
    if not ledger.database.has(sources):
        return []
    active = select(programs.c.name).where(programs.c.retired == 0)
    query = select(sources).where(sources.c.program.in_(active)).order_by(sources.c.program)
    return [
        ProgramSource(row.program, row.version, _LINES.validate_json(bytes(row.lines)))
        for row in ledger.connection.execute(query)
    ]
