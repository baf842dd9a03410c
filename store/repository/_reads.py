"""Reading the archive."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from sqlalchemy import ColumnElement, Select, Table, and_, exists, func, select

from store.program._element import Fingerprint, Fingerprints
from store.program._errors import ProgramError
from store.program._guard import Barred
from store.program._model import timestamp
from store.program._steps import target_of
from store.repository import _blobs
from store.repository._database import Database, Row, Session
from store.repository._entries import RepairEntry, Status, VersionEntry
from store.repository._ledger import parse, records_of
from store.repository._lookups import Found, barred_targets, find_run, run_at, version_of
from store.repository._schema import open_schema
from store.repository._tables import CHANGES_EXPECT, programs, repairs, runs, versions
from store.repository._views import Repair, Run, Summary, Version, repair_view

Health = Literal["failing", "held", "passing", "new", "retired"]


class Reads:
    """Lists come oldest first. `limit` keeps the newest, or with `after` the oldest; `before` and
    `after` are ids, for paging."""

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        upgrade: bool = False,
    ) -> None:
        self._db = Database(location or os.environ.get("STORE_DB") or "store.db")
        self.location: str = self._db.label
        if not create and self._db.path and not self._db.path.exists():
            raise ProgramError(
                "STORE_MISSING", f"There is no store at {self.location}. Check --db."
            )
        try:
            self.backup: Path | None = open_schema(self._db, upgrade=upgrade)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get(
        self, name: str, version: int | None = None, *, as_of: datetime | None = None
    ) -> Version:
        """A version of a program: the head, the given one, or the one that was head at a time."""
        with self._db.query() as session:
            if as_of:
                version = _version_as_of(session, name, as_of)
            return self._version(version_of(session, name, version))

    def history(
        self,
        name: str | None = None,
        *,
        changes_expect: bool = False,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Version]:
        """The versions of a program, or of all; optionally only those that changed an expect."""
        filters = [CHANGES_EXPECT] if changes_expect else []
        with self._db.query() as session:
            order = versions.c.version if name else versions.c.seq
            if name:  # within one program, pages follow the index on its version numbers
                before, after = (_number_at(session, each) for each in (before, after))
            rows = _page(session, versions, order, name, filters, limit, before, after)
        return [Version(row[0], parse(VersionEntry, *row), self._content) for row in rows]

    def programs(
        self,
        *,
        search: str = "",
        health: Health | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Summary]:
        """Programs by name, with their health. `after` is a name, for paging."""
        p = programs.c
        is_held = and_(repairs.c.program == p.name, repairs.c.status == "held")
        held = select(func.count()).select_from(repairs).where(is_held).scalar_subquery()
        query = (
            select(p.id, p.name, p.head, versions.c.at, p.retired, runs.c.task, runs.c.at, held)
            .join(versions, and_(versions.c.program == p.name, versions.c.version == p.head))
            .outerjoin(runs, runs.c.seq == p.last_run)
            .order_by(p.name)
            .limit(limit)
        )
        healths: dict[str, ColumnElement[bool]] = {
            "failing": runs.c.task == "failed",
            "passing": runs.c.task == "passed",
            "new": p.last_run.is_(None),
            "held": exists().where(is_held),
            "retired": p.retired == 1,
        }
        if search:
            query = query.where(p.name.icontains(search, autoescape=True))
        if health:
            query = query.where(healths[health])
        if after is not None:
            query = query.where(p.name > after)
        with self._db.query() as session:
            rows = session.all(query)
        return [Summary(**dict(zip(Summary.model_fields, row, strict=True))) for row in rows]

    def runs(
        self,
        name: str | None = None,
        *,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Run]:
        with self._db.query() as session:
            rows = _page(session, runs, runs.c.seq, name, [], limit, before, after)
            return [run_at(session, *row) for row in rows]

    def get_run(self, run_id: str) -> Run:
        if run := self._find_run(run_id):
            return run
        raise ProgramError("PROGRAM_UNKNOWN", f"No run has the id '{run_id}'. See `store runs`.")

    def repairs(
        self,
        name: str | None = None,
        *,
        status: Status | None = None,
        proposer: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Repair]:
        """Every proposal and learned wait, whatever became of it."""
        r = repairs.c
        filters = [
            *([r.status == status] if status else []),
            *([r.proposer == proposer] if proposer else []),
            *([r.at >= timestamp(since)] if since else []),
            *([r.at <= timestamp(until)] if until else []),
        ]
        with self._db.query() as session:
            rows = _page(session, repairs, r.seq, name, filters, limit, before, after, r.status)
        return [repair_view(row[0], parse(RepairEntry, *row[:3]), row[3]) for row in rows]

    def get_repair(self, id: int) -> Repair:
        found = self.repairs(after=id - 1, before=id + 1) if 0 < id < 2**31 else []
        if not found:
            raise ProgramError(
                "PROGRAM_UNKNOWN", f"No repair has the id {id}. See `store repairs`."
            )
        return found[0]

    def picture(self, digest: str) -> bytes | None:
        """A PNG that a repair names; None once it was pruned."""
        with self._db.query() as session:
            return _blobs.get_picture(session, digest)

    def _find_run(self, run_id: str) -> Run | None:
        with self._db.query() as session:
            return find_run(session, run_id)

    def _barred(self, name: str) -> list[Barred]:
        with self._db.query() as session:
            return barred_targets(session, name, 2**31 - 1)

    def _fingerprints(self, version: Version) -> dict[int, Fingerprint]:
        """The latest fingerprint of each step.

        An earlier version's holds for a step that has the same target, reached by the same actions.
        """
        found: dict[int, Fingerprint] = {}
        steps, r = version.definition.steps, runs.c
        latest = (
            select(r.version, r.fingerprints)
            .where(r.program == version.program, r.fingerprints.is_not(None))
            .order_by(r.version.desc(), r.seq.desc())
            .limit(1)
        )
        with self._db.query() as session:
            rows = [
                session.one(query.where(r.version <= newest))
                for newest in filter(None, (version.version, version.restores))
                # A run that is not whole leaves none for the steps that it guessed.
                for query in (latest, latest.where(r.archive != "held", r.archive != "conflict"))
            ]
            for number, digest in dict.fromkeys(filter(None, rows)):
                then = version_of(session, version.program, number).program().steps
                pairs = list(zip(steps, then, strict=False))
                same = next(
                    (i for i, (a, b) in enumerate(pairs) if a.action != b.action), len(pairs)
                )
                for each in Fingerprints.model_validate_json(
                    _blobs.get(session, digest.hex())
                ).steps:
                    index = each.step_index
                    if index < same and target_of(steps[index]) == target_of(then[index]):
                        found.setdefault(index, each.fingerprint)
        return found

    def _version(self, found: Found) -> Version:
        return Version(found.seq, found.entry, self._content, found.content)

    def _content(self, digest: str) -> bytes:
        with self._db.query() as session:
            return _blobs.get(session, digest)


def _page(
    session: Session,
    table: Table,
    order: ColumnElement[int],
    name: str | None,
    filters: list[ColumnElement[bool]],
    limit: int | None,
    before: int | None,
    after: int | None,
    *extra: ColumnElement[Any],
) -> list[Row]:
    # The page is chosen from the indexes alone, so that no record is read only to be passed over.
    query: Select[Any] = select(table.c.seq)
    if name is not None:
        version_of(session, name)
        query = query.where(table.c.program == name)
    if before is not None:
        query = query.where(order < before)
    if after is not None:
        query = query.where(order > after)
    newest = limit is not None and after is None
    page = query.where(*filters).order_by(order.desc() if newest else order).limit(limit)
    whole = records_of(table).add_columns(*extra)
    return session.all(whole.where(table.c.seq.in_(page.correlate(None))).order_by(table.c.seq))


def _number_at(session: Session, seq: int | None) -> int | None:
    if seq is None:
        return None
    row = session.one(select(versions.c.version).where(versions.c.seq == seq))
    return row[0] if row else 0


def _version_as_of(session: Session, name: str, moment: datetime) -> int:
    v = versions.c
    query = select(v.version).where(v.program == name, v.at <= timestamp(moment))
    first = version_of(session, name, 1).entry.at
    if row := session.one(query.order_by(v.version.desc()).limit(1)):
        return int(row[0])
    raise ProgramError("PROGRAM_UNKNOWN", f"'{name}' did not exist then. It was added at {first}.")
