"""One list of all that was changed: who proposed it, who decided, when, why, and its evidence."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, literal_column, select

from store.program import (
    Code,
    Model,
    Program,
    ProgramError,
    RunRecord,
    Step,
    as_text,
    changes_a_condition,
    changes_expect,
    conditions_of,
    pair_steps,
    timestamp,
)
from store.repository.database._tables import people, reviews, runs, versions
from store.repository.history._listings import Paging, in_period
from store.repository.history._runs import Stored, find_stored, get_run, stored_runs
from store.repository.history._undone import undone_in
from store.repository.ledger._blobs import dropped_by
from store.repository.ledger._entries import Review, VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._retirements import every_retirement
from store.repository.ledger._versions import version_of, view_of
from store.repository.ledger._views import Version, own_repairs, parse_definition
from store.rules import candidate_of

ChangeKind = Literal["add", "edit", "repair", "rollback", "retirement", "rejection"]
_SEQ = versions.c.seq


class Changed(Model):
    """A version, a retirement or a rejection. `id` is its record's place in the ledger.

    `by` says how it came about. `run_id` names the run that is its evidence, and `undone_in` the
    version that took it back. `decided_by` is empty if the rules committed it with no person.
    `details` has each difference in words, with its old and new values in full.
    """

    id: int
    at: str
    program: str
    version: int | None = None
    kind: ChangeKind
    by: str
    details: tuple[str, ...]
    proposed_by: str
    decided_by: str
    reason: str
    run_id: str | None = None
    changes_expect: bool = False
    changes_request: bool = False
    undone_in: int | None = None
    erased: bool = False

    @property
    def what(self) -> str:
        return "; ".join(self.details)

    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"what": self.what}


class Wanted(NamedTuple):
    """A filter for the list of changes. `person` matches whoever proposed or decided one."""

    program: str | None = None
    kind: ChangeKind | None = None
    person: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def covers(self, at: str) -> bool:
        first = timestamp(self.since) if self.since else ""
        return first <= at <= (timestamp(self.until) if self.until else at)


def list_changes(ledger: Ledger, wanted: Wanted, paging: Paging) -> list[Changed]:
    """Return one page of the changes that match, the oldest first."""
    name = wanted.program and version_of(ledger, wanted.program).entry.program
    wanted = wanted._replace(program=name)
    where = in_period(wanted.since, wanted.until)
    where += [versions.c.program == name] if name else []
    where += [versions.c.kind == wanted.kind] if wanted.kind else []

    decisions = (*_retirements(ledger, wanted), *_rejections(ledger, wanted, paging))
    unversioned = {each.id: each for each in decisions if paging.has(each.id)}
    found = {*unversioned}
    for query, seq in _queries(ledger, wanted.person):
        found.update(ledger.seqs(paging.of(query.where(*where), seq)))
    page = paging.cut(sorted(found))

    seqs = [each for each in page if each not in unversioned]
    entries = dict(zip(seqs, ledger.read(VersionEntry, seqs), strict=True))
    ids = [each.run_id for each in entries.values() if each.run_id]
    made_by = stored_runs(ledger, ledger.seqs(select(runs.c.seq).where(runs.c.run_id.in_(ids))))
    by_id: dict[str | None, Stored] = {each.entry.run.run_id: each for each in made_by}
    digests = (d for e in entries.values() for d in (e.digest, e.previous_digest) if d)
    with ledger.blobs.fetched(digests):
        made = {n: _view(ledger, n, each, by_id.get(each.run_id)) for n, each in entries.items()}
    return [unversioned.get(each) or made[each] for each in page]


def expect_changed_between(ledger: Ledger, old: Version, new: Version) -> bool:
    """Whether a condition differs between two versions.

    For consecutive versions, that is the later one's stored mark. A condition that only moved with
    its action has not changed, if a run verified each such move.
    """
    first, last = sorted((old, new), key=lambda each: each.version)
    a, b = first.definition, last.definition
    if first.program != last.program:
        return changes_expect(a, b)
    if last.version == first.version + 1:
        return last.changes_expect

    between = (versions.c.program == last.program, first.id < _SEQ, last.id >= _SEQ)
    marked = select(_SEQ).where(*between, versions.c.changes_expect == 1).limit(1)
    return changes_expect(a, b) if ledger.seqs(marked) else changes_a_condition(a, b)


def _queries(
    ledger: Ledger, person: str | None
) -> Iterator[tuple[Select[int], ColumnElement[int]]]:
    """Yield the queries for a person's versions, or for all, each with the column to sort by."""
    if not person:
        yield select(_SEQ), _SEQ
        return
    if not ledger.database.has(people):
        message = "This store's schema has no index of people. Run `store upgrade` first."
        raise ProgramError(Code.STORE_TOO_OLD, message)

    theirs = people.c.actor == person
    yield select(_SEQ).join(people, people.c.seq == _SEQ).where(theirs), people.c.seq
    held = select(runs.c.seq).join(people, people.c.seq == runs.c.seq).where(theirs)
    approved = held.join(reviews, reviews.c.run_id == runs.c.run_id).filter_by(decision="approved")
    # The version that an approval makes is the record after it.
    made = approved.with_only_columns(reviews.c.seq + 1).where(
        runs.c.archive == literal_column("'held'")
    )
    yield select(_SEQ).where(_SEQ.in_(made)), _SEQ


def _retirements(ledger: Ledger, wanted: Wanted) -> Iterator[Changed]:
    if wanted.kind not in (None, "retirement"):
        return
    for seq, each in every_retirement(ledger, wanted.program):
        if wanted.covers(each.at) and wanted.person in (None, "", each.actor):
            yield Changed(
                id=seq,
                at=each.at,
                program=each.program,
                kind="retirement",
                by="hand",
                details=("retired" if each.retired else "brought back",),
                proposed_by=each.actor,
                decided_by=each.actor,
                reason=each.reason,
            )


def _rejections(ledger: Ledger, wanted: Wanted, paging: Paging) -> list[Changed]:
    """Return one page of rejections. Only the runs on that page are read in full."""
    if wanted.kind not in (None, "rejection"):
        return []
    query = select(reviews.c.seq).where(reviews.c.decision == "rejected")
    query = query.where(reviews.c.program == wanted.program) if wanted.program else query
    is_filtered = wanted.person or wanted.since or wanted.until
    seqs = ledger.seqs(
        (paging._replace(limit=None) if is_filtered else paging).of(query, reviews.c.seq)
    )

    def is_wanted(review: Review) -> bool:
        if not wanted.covers(review.at) or wanted.person in (None, "", review.actor):
            return wanted.covers(review.at)
        stored = find_stored(ledger, review.run_id)
        return stored is not None and stored.entry.run.actor == wanted.person

    found = sorted(zip(seqs, ledger.read(Review, seqs), strict=True), key=lambda each: each[0])
    page = paging.cut([each for each in found if is_wanted(each[1])])
    return [_rejection(ledger, seq, review) for seq, review in page]


def _rejection(ledger: Ledger, seq: int, review: Review) -> Changed:
    run = get_run(ledger, review.run_id)
    record = run.record
    base = version_of(ledger, record.program, record.base_version).definition
    wrong = [each for each in own_repairs(run) if not each.spared]
    if run.erasure:
        indexes = {e.step_index for e in record.moves} | {e.step_index for e in wrong}
        steps = [f"step {index + 1}" for index in sorted(indexes)]
        details = [f"a change of {', '.join(steps) or 'the program'}, which was erased"]
    elif record.edited:
        details = list(_differences(base, candidate_of(base, record)))
    else:
        details = [f"step {e.step_index + 1}: {e.old_target} → {e.new_target}" for e in wrong]
    return Changed(
        id=seq,
        at=review.at,
        program=review.program,
        kind="rejection",
        by=_made_by(record, is_an_edit=run.is_an_edit or not record.kept_repairs),
        details=tuple(f"rejected {each}" for each in details),
        proposed_by=record.actor,
        decided_by=review.actor,
        reason=review.reason,
        run_id=record.run_id,
        changes_expect=_proposed_another_condition(base, record),
        changes_request=bool(record.differences),
        erased=run.erasure is not None,
    )


def _proposed_another_condition(base: Program, run: RunRecord) -> bool:
    if run.edited:
        return changes_a_condition(base, run.edited)
    # An erasure drops the edited program, and keeps the conditions that were checked.
    stored = {condition for _, condition in conditions_of(base)}
    return any(each.condition not in stored for each in run.checks)


def _made_by(run: RunRecord, *, is_an_edit: bool) -> str:
    if is_an_edit:
        return f"agent {run.agent}" if run.agent else "search" if run.mend else "fix"
    return ", ".join(dict.fromkeys(each.proposer for each in run.kept_repairs))


def _view(ledger: Ledger, seq: int, entry: VersionEntry, stored: Stored | None) -> Changed:
    run = stored.hashed if stored else None
    by = _made_by(run, is_an_edit=entry.kind != "repair") if run else "hand"
    evidence = stored.entry.evidence if stored else None
    was_held = stored is not None and stored.entry.archive == "held"
    needed_no_person = entry.kind == "repair" and not was_held
    effects = [e.effect for e in run.moves] + [e.effect for e in run.kept_repairs] if run else []
    return Changed(
        id=seq,
        at=entry.at,
        program=entry.program,
        version=entry.version,
        kind=entry.kind,
        by=by,
        details=tuple(_details(ledger, entry)),
        proposed_by=run.actor if run else entry.actor,
        decided_by="" if needed_no_person else entry.actor,
        reason=entry.reason,
        run_id=entry.run_id,
        changes_expect=view_of(ledger, seq, entry).changes_expect,
        changes_request="drifted" in effects or bool(run and run.differences),
        undone_in=undone_in(ledger, entry.program, entry.version),
        erased=bool(evidence) and dropped_by(ledger.connection, evidence or "") is not None,
    )


def _details(ledger: Ledger, entry: VersionEntry) -> Iterator[str]:
    if not entry.previous_digest:
        yield "a new program"
        return
    if entry.restores:
        yield f"back to version {entry.restores}"
    digests = entry.previous_digest, entry.digest
    yield from _differences(*(parse_definition(ledger.blobs.get(each)) for each in digests))


def _differences(old: Program, new: Program) -> Iterator[str]:
    for i, j in pair_steps(old.steps, new.steps):
        if i is None or j is None:
            index, step = (j or 0, new.steps[j or 0]) if i is None else (i, old.steps[i])
            rest = "".join(f", {key} {as_text(value)}" for key, value in _options(step).items())
            yield f"step {index + 1} {'added' if i is None else 'dropped'}: {step}{rest}"
        elif (was := old.steps[i]) != (now := new.steps[j]):
            if str(was) != str(now):
                yield f"step {j + 1}: {was} → {now}"
            yield from (f"step {j + 1} {each}" for each in _values(_options(was), _options(now)))
    if any(vars(old)[key] != value for key, value in vars(new).items() if key != "steps"):
        yield from _values(*(each.copy_with(steps=()).plain() for each in (old, new)))


def _options(step: Step) -> dict[str, Any]:
    """Return the step's fields that `str(step)` does not show."""
    named = ("action", "key", "target", "to", "url", "title")
    return {key: value for key, value in step.plain().items() if key not in named}


def _values(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for key in (key for key in old | new if old.get(key) != new.get(key)):
        was, now = (as_text(each[key]) if key in each else "none" for each in (old, new))
        yield f"{key}: {was} → {now}"
