"""What each page shows. The server and the static report both render through here."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple, get_args

import jinja2
from markupsafe import Markup
from pydantic import BaseModel, Field

from store.program import (
    ProgramError,
    Status,
    changes_expect,
    conditions_of,
    fill,
    printable,
    timestamp,
)
from store.repository import (
    Health,
    Paging,
    Repair,
    Repository,
    Run,
    alike_in,
    fate_of,
    overview_of,
    own_repairs,
    queue_of,
    records_before,
    repairs_among,
    retirement_of,
    rollback_of,
    standings_in,
    verified_in_words,
)
from store.rules import values_at, witnesses
from store.service import effect_in_words, stopped, with_control
from store.standards import b64, read_checkpoint
from store.web._comparing import stretches
from store.web._filters import in_full, labelled

ROWS = 50
TEMPLATES = Path(__file__).parent / "templates"

Link = Callable[..., str]


class Query(BaseModel):
    """The parameters that any page may take."""

    id: int = Field(0, ge=0, lt=2**31)
    name: str = Field("", pattern=r"^[^\x00]*$")
    run: str = ""
    old: int = Field(1, ge=1, lt=2**31)
    new: int = Field(1, ge=1, lt=2**31)
    before: int | None = Field(None, ge=0, lt=2**31)
    after: str | None = Field(None, pattern=r"^[^\x00]*$")
    search: str = Field("", pattern=r"^[^\x00]*$")
    health: Health | None = None
    status: Status | None = None
    proposer: str | None = Field(None, pattern=r"^[^\x00]*$")
    since: date | None = None
    until: date | None = None


class Verdict(NamedTuple):
    """The last verification."""

    sound: bool
    message: str
    at: str


class Pages:
    """`link(page, **parameters)` gives an address. `shared` reaches every template."""

    def __init__(self, repository: Repository, link: Link, **shared: Any) -> None:
        self._store = repository
        self.verdict: Verdict | None = None
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda v: v if isinstance(v, Markup) else printable(str(v)),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals.update(
            shared, link=link, healths=get_args(Health), statuses=get_args(Status)
        )
        self._templates.globals.update(
            fate_of=fate_of, own_repairs=own_repairs, with_control=with_control
        )
        self._templates.filters.update(labelled=labelled, in_full=in_full)
        self.views: dict[str, Callable[[Query], dict[str, Any]]] = {
            "index": self._index,
            "program": self._program,
            "compare": self._compare,
            "runs": self._runs,
            "run": self._run,
            "repairs": self._repairs,
            "review": self._review,
            "repair": self._repair,
            "ledger": self._ledger,
            "promises": self._promises,
        }

    def render(self, page: str, query: Query, **extra: Any) -> str:
        facts = self.views[page](query) if page in self.views else {}
        template = self._templates.get_template(f"{page}.html")
        blank = {"problem": "", "reviewer": "", "form": {}}
        return template.render(blank | facts | extra, page=page, query=query, verdict=self.verdict)

    def verify(self, progress: Callable[[int, int], None] | None = None) -> None:
        try:
            verified = self._store.verify(progress=progress)
            self.verdict = Verdict(True, verified_in_words(verified), timestamp())
        except ProgramError as error:
            self.note(error)
            raise

    def note(self, error: ProgramError) -> None:
        """From now on every page warns, if this error shows that the store was altered."""
        if error.code in ("STORE_VERIFY_FAILED", "STORE_DAMAGED"):
            self.verdict = Verdict(False, error.message, timestamp())

    def _index(self, q: Query) -> dict[str, Any]:
        everything, found = overview_of(self._store, q.search, q.health, q.after, ROWS + 1)
        counts = {each: sum(one.has(each) for one in everything) for each in get_args(Health)}
        return {
            "programs": found[:ROWS],
            "more": len(found) > ROWS,
            "counts": counts,
            "total": len(everything),
        }

    def _program(self, q: Query) -> dict[str, Any]:
        return {
            "head": self._store.get(q.name),
            "retirement": retirement_of(self._store, q.name),
            "runs": self._store.runs(q.name, limit=5)[::-1],
            "repairs": self._store.repairs(q.name, limit=5)[::-1],
            **_newest_first(self._store.history, q, q.name),
        }

    def _compare(self, q: Query) -> dict[str, Any]:
        old, new = (self._store.get(q.name, number) for number in (q.old, q.new))
        a, b = old.definition, new.definition
        return {
            "old": old,
            "new": new,
            "stretches": stretches(a, b),
            "changes_expect": (
                new.changes_expect if new.version == old.version + 1 else changes_expect(a, b)
            ),
        }

    def _runs(self, q: Query) -> dict[str, Any]:
        return _newest_first(self._store.runs, q, q.name or None)

    def _run(self, q: Query) -> dict[str, Any]:
        run = self._store.get_run(q.run)
        record = run.record
        base = self._store.get(record.program, record.base_version).definition
        scene = record.scene
        return {
            "run": run,
            "record": record,
            "steps": (record.edited or base).steps,
            "stop": stopped(record, base),
            "has_picture": bool(scene and scene.picture and self._store.picture(scene.picture)),
            **self._sequel(run),
        }

    def _sequel(self, run: Run) -> dict[str, Any]:
        """The version that the run made, and what undid it; or what overtook the run."""
        name, fate = run.record.program, fate_of(run)
        made = overtaken = None
        if fate in ("committed", "approved", "duplicate"):
            made = self._store.get(name, run.record.base_version + 1)
        elif fate == "superseded" and self._store.get(name).version > run.version:
            overtaken = self._store.get(name, run.version + 1)
        return {
            "made": made,
            "undone": made and rollback_of(self._store, made),
            "overtaken": overtaken,
            "retirement": retirement_of(self._store, name) if fate == "superseded" else None,
        }

    def _review(self, q: Query) -> dict[str, Any]:
        name = self._store.get(q.name).program if q.name else None
        entries = [e for e in queue_of(self._store, name) if q.before is None or e[0].id < q.before]
        entries.sort(key=lambda each: -each[0].id)
        return {
            "entries": entries[:ROWS],
            "older": entries[ROWS - 1][0].id if entries[ROWS:] else None,
        }

    def _repairs(self, q: Query) -> dict[str, Any]:
        since, until = (
            day and datetime.combine(day, clock, UTC)
            for day, clock in ((q.since, time.min), (q.until, time.max))
        )
        proposer = q.proposer and q.proposer.strip()
        filters = {"status": q.status, "proposer": proposer, "since": since, "until": until}
        names = [each.name for each in standings_in(self._store, q.name)] if q.name else None
        names = [q.name] if q.name in (names or ()) else names

        def fetch(_: str | None, before: int | None, limit: int) -> list[Repair]:
            return repairs_among(self._store, names, Paging(limit, before), **filters)

        return {"exact": names == [q.name], **_newest_first(fetch, q, None)}

    def _repair(self, q: Query) -> dict[str, Any]:
        repair = self._store.get_repair(q.id)
        run = self._store.get_run(repair.run_id)
        base = run.record.edited or self._store.get(repair.program, repair.base_version).definition
        values = values_at(base, run.record, repair.step_index)
        before, after = (
            {(check.step_index, check.condition): check.held for check in checks}
            for checks in (repair.before, run.record.checks)
        )
        judges = set(witnesses(base, repair.step_index))

        def is_twin(other: Run) -> bool:
            return other.record.candidate_digest == run.record.candidate_digest

        pictures = {"Before": repair.picture_before, "After": repair.picture_after}
        return {
            "repair": repair,
            "effect": effect_in_words(repair),
            "run": run,
            "step": next(iter(base.steps[repair.step_index :]), None),
            "filled": lambda target: fill(target, values),
            "twins": sum(n for each, n in queue_of(self._store, repair.program) if is_twin(each))
            - 1,
            "alike": alike_in(self._store, run) if repair.status == "held" else [],
            **self._sequel(run),
            "conditions": [
                (*each, before.get(each), after.get(each), each in judges)
                for each in conditions_of(base)
            ],
            "pictures": [
                (label, digest, self._store.picture(digest) is not None)
                for label, digest in pictures.items()
                if digest
            ],
        }

    def _ledger(self, q: Query) -> dict[str, Any]:
        head = read_checkpoint(self._store.checkpoint())
        records = records_before(self._store, q.before, ROWS)
        return {
            "origin": head.origin,
            "size": head.size,
            "root": b64(head.root),
            "records": records,
            "older": records[-1][0] if records else 0,
        }

    def _promises(self, q: Query) -> dict[str, Any]:
        return _newest_first(self._store.history, q, None, changes_expect=True)


def _newest_first(
    fetch: Callable[..., list[Any]], q: Query, name: str | None, **filters: Any
) -> dict[str, Any]:
    found = fetch(name, before=q.before, limit=ROWS + 1, **filters)[::-1]
    return {"items": found[:ROWS], "older": found[ROWS - 1].id if len(found) > ROWS else None}
