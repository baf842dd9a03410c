"""What each page shows. The server and the static report both render through here."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, Literal, get_args

import jinja2
from markupsafe import Markup
from pydantic import BaseModel, Field

from store.front.web._comparing import changed_defaults, stretches
from store.front.web._filters import in_full, labelled
from store.front.web._verifying import Verification, shows_damage
from store.front.wording import (
    base_of,
    batch_in_words,
    cautions,
    effect_in_words,
    stopped,
    told_move,
    with_control,
)
from store.program import (
    Code,
    ProgramError,
    Status,
    changes_a_condition,
    conditions_of,
    fill,
    printable,
    scope_templates,
    timestamp,
)
from store.repository import (
    Changed,
    ChangeKind,
    Health,
    Paging,
    Repair,
    Repository,
    RowState,
    Run,
    Wanted,
    alike_to,
    b64,
    erasure_at,
    expect_changed_between,
    find_batch,
    list_batches,
    list_changes,
    list_repairs,
    list_single_runs,
    newest_waiting,
    origin_of_edit,
    overview,
    own_repairs,
    picture_of,
    read_checkpoint,
    records_before,
    retirement_of,
    rows_in_state,
    standings,
    undoing_version,
    verified_in_words,
    waiting,
)
from store.rules import candidate_of, values_at, witnesses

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
    as_of: date | None = None
    kind: ChangeKind | None = None
    person: str | None = Field(None, pattern=r"^[^\x00]*$")
    task: Literal["passed", "failed"] | None = None
    state: RowState | None = None
    start: int = Field(0, ge=0, lt=2**31)  # the number of a batch's row
    decided: str = Field("", max_length=5_000)  # the ids of runs, with blanks between them

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        since = datetime.combine(self.since, time.min, UTC) if self.since else None
        return since, datetime.combine(self.until, time.max, UTC) if self.until else None

    def but(self, **changed: object) -> dict[str, Any]:
        """The parameters of a link to the same list."""
        return self.model_dump(exclude_defaults=True, exclude={"decided"}) | changed


class Pages:
    """`link(page, **parameters)` gives an address. `shared` reaches every template."""

    def __init__(self, repository: Repository, link: Link, **shared: Any) -> None:
        self._store = repository
        self.verification: Verification | None = None
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda v: v if isinstance(v, Markup) else printable(str(v)),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals.update(
            shared,
            link=link,
            healths=get_args(Health),
            statuses=get_args(Status),
            kinds=get_args(ChangeKind),
        )
        self._templates.globals.update(
            own_repairs=own_repairs,
            with_control=with_control,
            told_move=told_move,
            batch_in_words=batch_in_words,
            cautions_of=lambda run: cautions(run.record, base_of(repository, run)),
            effect_in_words=effect_in_words,
            origin_of_edit=lambda version: repository.read(origin_of_edit, version),
        )
        self._templates.filters.update(labelled=labelled, in_full=in_full, quoted=shlex.quote)
        self.views: dict[str, Callable[[Query], dict[str, Any]]] = {
            "index": self._index,
            "program": self._program,
            "compare": self._compare,
            "changes": self._changes,
            "runs": self._runs,
            "erasure": self._erasure,
            "run": self._run,
            "batch": self._batch,
            "batches": self._batches,
            "repairs": self._repairs,
            "review": self._review,
            "repair": self._repair,
            "ledger": self._ledger,
            "promises": self._promises,
        }

    def render(self, page: str, query: Query, **extra: Any) -> str:
        is_a_list = page in ("changes", "runs", "repairs")
        facts: dict[str, Any]
        if is_a_list and query.since and query.until and query.since > query.until:
            extra["problem"] = (
                f"The period ends on {query.until}, before it begins on {query.since}."
            )
            facts = {"items": [], "older": None, "exact": False, "batches": []}
        else:
            facts = self.views[page](query) if page in self.views else {}
        template = self._templates.get_template(f"{page}.html")
        blank: dict[str, Any] = {"problem": "", "reviewer": "", "form": {}, "ticked": ()}
        blank["decided"] = [self._store.get_run(each) for each in query.decided.split()]
        return template.render(
            blank | facts | extra, page=page, query=query, verification=self.verification
        )

    def verify(self) -> None:
        """In this process. Raises if the store fails."""
        verified = self._store.verify()
        self.verification = Verification(True, verified_in_words(verified), timestamp())

    def note(self, error: ProgramError) -> None:
        """From now on every page warns, if this error shows that the store was altered."""
        if shows_damage(error.code):
            self.verification = Verification(False, error.message, timestamp())

    def _index(self, q: Query) -> dict[str, Any]:
        everything, found = self._store.read(overview, q.search, q.health, q.after, ROWS + 1)
        counts = Counter(health for each in everything for health in each.healths)
        return {
            "programs": found[:ROWS],
            "more": len(found) > ROWS,
            "counts": {each: counts[each] for each in get_args(Health)},
            "total": len(everything),
        }

    def _program(self, q: Query) -> dict[str, Any]:
        head = self._store.get(q.name)
        then = datetime.combine(q.as_of, time.max, UTC) if q.as_of else None
        shown = self._store.get(q.name, as_of=then) if then else head
        return {
            "head": head,
            "shown": shown,
            "waiting": self._store.read(waiting, head.program),
            "scope": scope_templates(shown.definition),
            "retirement": self._store.read(retirement_of, head.program),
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
            "defaults": changed_defaults(a, b),
            "changes_expect": self._store.read(expect_changed_between, old, new),
        }

    def _runs(self, q: Query) -> dict[str, Any]:
        name = self._store.get(q.name).program if q.name else None
        since, until = q.period
        if q.task or since or until:
            filtered = _newest_first(
                self._store.runs, q, name, task=q.task, since=since, until=until
            )
            return {"batches": [], **filtered}
        batches = [] if q.before else self._store.read(list_batches, name, Paging(5))[::-1]

        def single(name: str | None, before: int | None, limit: int) -> list[Run]:
            return self._store.read(list_single_runs, name, before, limit)

        return {"batches": batches, **_newest_first(single, q, name)}

    def _changes(self, q: Query) -> dict[str, Any]:
        wanted = Wanted(q.name.strip() or None, q.kind, q.person and q.person.strip(), *q.period)

        def fetch(_: str | None, before: int | None, limit: int) -> list[Changed]:
            return self._store.read(list_changes, wanted, Paging(limit, before))

        return _newest_first(fetch, q, None)

    def _erasure(self, q: Query) -> dict[str, Any]:
        return {"erasure": self._store.read(erasure_at, q.id)}

    def _batches(self, q: Query) -> dict[str, Any]:
        found = self._store.read(list_batches, q.name or None, Paging(ROWS + 1, q.before))[::-1]
        return {"items": found[:ROWS], "older": found[ROWS - 1].seq if found[ROWS:] else None}

    def _batch(self, q: Query) -> dict[str, Any]:
        if not (batch := self._store.read(find_batch, q.run)):
            raise ProgramError(Code.UNKNOWN, "No batch has this id.")
        rows = self._store.read(rows_in_state, batch.id, q.state, q.start, ROWS + 1)
        return {"batch": batch, "rows": rows[:ROWS], "more": rows[ROWS:] and rows[ROWS].number}

    def _run(self, q: Query) -> dict[str, Any]:
        run = self._store.get_run(q.run)
        record = run.record
        base = self._store.get(record.program, record.base_version).definition
        was_changed = record.edited and record.task == "passed"
        candidate = record.edited if run.erasure else candidate_of(base, record)
        return {
            "run": run,
            "record": record,
            "steps": () if record.moves and not record.edited else (record.edited or base).steps,
            "stretches": stretches(base, candidate) if was_changed and candidate else [],
            "changes_expect": changes_a_condition(base, record.edited or base),
            "stop": stopped(record, base),
            "kept": self._kept(record.pictures),
            **self._sequel(run),
        }

    def _kept(self, digests: Iterable[str | None]) -> set[str]:
        """Those of a run's pictures that were not pruned."""
        named = filter(None, digests)
        return {each for each in named if self._store.read(picture_of, each, is_named=True)}

    def _sequel(self, run: Run) -> dict[str, Any]:
        """What has become of the run, or what a decision on it would cover."""
        name, read = run.record.program, self._store.read
        made = overtaken = None
        if run.fate in ("committed", "approved", "duplicate"):
            made = self._store.get(name, run.record.base_version + 1)
        elif run.fate == "superseded" and self._store.get(name).version > run.version:
            overtaken = self._store.get(name, run.version + 1)
        entries = read(waiting, name) if run.fate == "held" else []
        twins = [e.runs for e in entries if run.id in [each.id for each in e.runs]]
        return {
            "made": made,
            "undone": made and read(undoing_version, name, made.version),
            "overtaken": overtaken,
            "retirement": read(retirement_of, name) if run.fate == "superseded" else None,
            "twins": len(twins[0]) - 1 if twins else 0,
            "alike": read(alike_to, run) if twins else [],
        }

    def _review(self, q: Query) -> dict[str, Any]:
        name = self._store.get(q.name).program if q.name else None
        entries = self._store.read(newest_waiting, name, q.before, ROWS + 1)
        return {
            "entries": entries[:ROWS],
            "older": entries[ROWS - 1].latest.id if entries[ROWS:] else None,
        }

    def _repairs(self, q: Query) -> dict[str, Any]:
        since, until = q.period
        proposer = q.proposer and q.proposer.strip()
        filters: dict[str, Any] = {
            "status": q.status,
            "proposer": proposer,
            "since": since,
            "until": until,
        }
        names = [each.name for each in self._store.read(standings, q.name)] if q.name else None
        names = [q.name] if q.name in (names or ()) else names

        def fetch(_: str | None, before: int | None, limit: int) -> list[Repair]:
            return self._store.read(
                list_repairs, None, Paging(limit, before), among=names, **filters
            )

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
        pictures = {"Before": repair.picture_before, "After": repair.picture_after}
        return {
            "repair": repair,
            "effect": effect_in_words(repair),
            "run": run,
            "step": next(iter(base.steps[repair.step_index :]), None),
            "filled": lambda target: fill(target, values),
            **self._sequel(run),
            "conditions": [
                (*each, before.get(each), after.get(each), each in judges)
                for each in conditions_of(base)
            ],
            "pictures": [
                (label, digest, digest in self._kept([digest]))
                for label, digest in pictures.items()
                if digest
            ],
        }

    def _ledger(self, q: Query) -> dict[str, Any]:
        head = read_checkpoint(self._store.checkpoint())
        records = self._store.read(records_before, q.before, ROWS)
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
