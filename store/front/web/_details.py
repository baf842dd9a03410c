"""What each page about one thing shows. A function here is named after its template."""

from datetime import UTC, datetime, time

from store.front.web._lists import Facts, changes
from store.front.web._query import Query
from store.front.wording import diff_in_words, view_of
from store.program import conditions_of, fill, scope_templates, timestamp
from store.repository import (
    Repository,
    Run,
    alike_to,
    erasure_at,
    every_retirement,
    expect_changed_between,
    health_report,
    picture_of,
    program_status,
    retirement_of,
    undoing_version,
    waiting,
)
from store.rules import postconditions_of, values_at

_LATEST_RUNS = 5


def program(store: Repository, q: Query) -> Facts:
    head = store.get(q.name)
    name = head.program
    then = datetime.combine(q.as_of, time.max, UTC) if q.as_of else None
    shown = store.get(name, as_of=then) if then else head
    retirements = [each for _, each in store.read(every_retirement, name)]
    so_far = [each for each in retirements if not then or each.at <= timestamp(then)]
    return {
        "head": head,
        "shown": shown,
        "report": store.read(health_report, store.read(program_status, name)),
        "blame": store.blame(name, shown.version),
        "waiting": store.read(waiting, name),
        "scope": scope_templates(shown.definition),
        "retirement": retirements[-1] if retirements and retirements[-1].retired else None,
        "retirement_then": so_far[-1] if so_far and so_far[-1].retired else None,
        "runs": store.runs(name, limit=_LATEST_RUNS)[::-1],
        **changes(store, Query(name=name, before=q.before)),
    }


def compare(store: Repository, q: Query) -> Facts:
    old, new = (store.get(q.name, number) for number in (q.old, q.new))
    a, b = old.definition.params, new.definition.params
    defaults = [(name, a[name].default, b[name].default) for name in b if name in a]
    return {
        "old": old,
        "new": new,
        "lines": diff_in_words(old.definition, new.definition),
        "defaults": [(name, was, now) for name, was, now in defaults if was != now],
        "changes_expect": store.read(expect_changed_between, old, new),
    }


def erasure(store: Repository, q: Query) -> Facts:
    return {"erasure": store.read(erasure_at, q.id)}


def run(store: Repository, q: Query) -> Facts:
    return _about(store, store.get_run(q.run))


edit = run


def repair(store: Repository, q: Query) -> Facts:
    found = store.get_repair(q.id)
    facts = _about(store, store.get_run(found.run_id))
    view = facts["view"]
    ran = view.base if found.withdrawn else view.record.edited or view.base
    values = values_at(ran, view.record, found.step_index)
    before, after = (
        {(check.step_index, check.condition): check.held for check in checks}
        for checks in (found.before, view.record.checks)
    )
    postconditions = set(postconditions_of(ran, found.step_index))
    return facts | {
        "repair": found,
        "filled": lambda target: fill(target, values),
        "conditions": [
            (*each, before.get(each), after.get(each), each in postconditions)
            for each in conditions_of(ran)
        ],
    }


def _about(store: Repository, run: Run) -> Facts:
    """Collect a run, its outcome, and what an approval or rejection of it would cover."""
    name, record = run.record.program, run.record
    made = overtaken = None
    if run.fate in ("committed", "approved", "duplicate"):
        made = store.get(name, record.base_version + 1)
    elif run.fate == "superseded" and store.get(name).version > run.version:
        overtaken = store.get(name, run.version + 1)

    entries = store.read(waiting, name) if run.fate == "held" else []
    own = next((e for e in entries if run.id in [each.id for each in e.runs]), None)
    return {
        "run": run,
        "record": record,
        "view": view_of(store, run),
        "kept": {each for each in record.pictures if store.read(picture_of, each, is_named=True)},
        "made": made,
        "undone": made and store.read(undoing_version, name, made.version),
        "overtaken": overtaken,
        "retirement": store.read(retirement_of, name) if run.fate == "superseded" else None,
        "entry": own,
        "rivals": [each.latest for each in entries if each is not own],
        "alike": store.read(alike_to, run) if own else [],
    }
