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
    Step,
    align,
    as_text,
    changes_expect,
    conditions_of,
    printable,
    timestamp,
)
from store.repository import Health, Repository, records_before, verified_in_words
from store.rules import effect_in_words, witnesses
from store.standards import b64, read_checkpoint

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
        self._templates.filters["as_text"] = as_text
        self.views: dict[str, Callable[[Query], dict[str, Any]]] = {
            "index": self._index,
            "program": self._program,
            "compare": self._compare,
            "runs": self._runs,
            "run": self._run,
            "repairs": self._repairs,
            "review": lambda query: self._repairs(query.model_copy(update={"status": "held"})),
            "repair": self._repair,
            "ledger": self._ledger,
            "promises": self._promises,
        }

    def render(self, page: str, query: Query, **extra: Any) -> str:
        facts = self.views[page](query) if page in self.views else {}
        template = self._templates.get_template(f"{page}.html")
        return template.render(facts | extra, page=page, query=query, verdict=self.verdict)

    def verify(self) -> None:
        try:
            self.verdict = Verdict(True, verified_in_words(self._store.verify()), timestamp())
        except ProgramError as error:
            self.note(error)
            raise

    def note(self, error: ProgramError) -> None:
        """From now on every page warns, if this error shows that the store was altered."""
        if error.code in ("STORE_VERIFY_FAILED", "STORE_DAMAGED"):
            self.verdict = Verdict(False, error.message, timestamp())

    def _index(self, q: Query) -> dict[str, Any]:
        found = self._store.programs(
            search=q.search, health=q.health, after=q.after, limit=ROWS + 1
        )
        return {"programs": found[:ROWS], "more": len(found) > ROWS}

    def _program(self, q: Query) -> dict[str, Any]:
        return {
            "head": self._store.get(q.name),
            "runs": self._store.runs(q.name, limit=5)[::-1],
            "repairs": self._store.repairs(q.name, limit=5)[::-1],
            **_newest_first(self._store.history, q, q.name),
        }

    def _compare(self, q: Query) -> dict[str, Any]:
        old, new = (self._store.get(q.name, number) for number in (q.old, q.new))
        a, b = old.definition, new.definition
        rows = [
            _row("Step", _numbered(a.steps, i), _numbered(b.steps, j))
            for i, j in align(a.steps, b.steps)
        ]
        rest = [
            {key: value for key, value in each.plain().items() if key not in ("name", "steps")}
            for each in (a, b)
        ]
        rows.append(_row("Program", (None, rest[0]), (None, rest[1])))
        promise = changes_expect(a, b)
        return {"old": old, "new": new, "rows": rows, "changes_expect": promise}

    def _runs(self, q: Query) -> dict[str, Any]:
        return _newest_first(self._store.runs, q, q.name or None)

    def _run(self, q: Query) -> dict[str, Any]:
        run = self._store.get_run(q.run)
        base = self._store.get(run.record.program, run.record.base_version)
        return {"run": run, "record": run.record, "steps": base.definition.steps}

    def _repairs(self, q: Query) -> dict[str, Any]:
        since, until = (
            day and datetime.combine(day, clock, UTC)
            for day, clock in ((q.since, time.min), (q.until, time.max))
        )
        filters = {"status": q.status, "proposer": q.proposer, "since": since, "until": until}
        return _newest_first(self._store.repairs, q, q.name or None, **filters)

    def _repair(self, q: Query) -> dict[str, Any]:
        repair = self._store.get_repair(q.id)
        run = self._store.get_run(repair.run_id)
        base = self._store.get(repair.program, repair.base_version).definition
        before, after = (
            {(check.step_index, check.condition): check.held for check in checks}
            for checks in (repair.before, run.record.checks)
        )
        judges = set(witnesses(base, repair.step_index))
        pictures = {"Before": repair.picture_before, "After": repair.picture_after}
        return {
            "repair": repair,
            "effect": effect_in_words(repair),
            "run": run,
            "step": next(iter(base.steps[repair.step_index :]), None),
            "outdated": self._store.get(repair.program).version != repair.base_version,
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


_Side = tuple[int | None, dict[str, Any]]


def _numbered(steps: tuple[Step, ...], index: int | None) -> _Side:
    return (None, {}) if index is None else (index + 1, steps[index].plain())


def _row(kind: str, old: _Side, new: _Side) -> dict[str, Any]:
    changed = {key for key in old[1] | new[1] if old[1].get(key) != new[1].get(key)}
    return {"kind": kind, "sides": (old, new), "changed": changed}
