"""One list of all that was changed: who proposed it, who decided, when, why, and its evidence."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, literal_column, select

from store.program import (
    Code,
    Model,
    Program,
    ProgramError,
    RunRecord,
    changes_a_condition,
    changes_expect,
    pair_steps,
    timestamp,
)
from store.repository.database._tables import people, reviews, runs, versions
from store.repository.history._listings import Paging, in_period
from store.repository.history._runs import Stored, stored_runs
from store.repository.history._undone import undone_in
from store.repository.ledger._entries import Review, VersionEntry
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._retirements import every_retirement
from store.repository.ledger._versions import version_of, view_of
from store.repository.ledger._views import Version, parse_definition

ChangeKind = Literal["add", "edit", "repair", "rollback", "retirement", "rejection"]
_PLACES_NAMED = 4
_SEQ = versions.c.seq


class Changed(Model):
    """A version, a retirement or a rejection. `id` is its record's place in the ledger.

    `by` says how it came about. `run_id` names the run that is its evidence, and `undone_in` the
    version that took it back. `decided_by` is empty if the rules committed it with no person.
    """

    id: int
    at: str
    program: str
    version: int | None = None
    kind: ChangeKind
    by: str
    what: str
    proposed_by: str
    decided_by: str
    reason: str
    run_id: str | None = None
    changes_expect: bool = False
    changes_request: bool = False
    undone_in: int | None = None


class Wanted(NamedTuple):
    """`person` has proposed or decided it."""

    program: str | None = None
    kind: ChangeKind | None = None
    person: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def covers(self, at: str) -> bool:
        first = timestamp(self.since) if self.since else ""
        return first <= at <= (timestamp(self.until) if self.until else at)


def list_changes(ledger: Ledger, wanted: Wanted, paging: Paging) -> list[Changed]:
    """Oldest first."""
    name = wanted.program and version_of(ledger, wanted.program).entry.program
    wanted = wanted._replace(program=name)
    where = in_period(wanted.since, wanted.until)
    where += [versions.c.program == name] if name else []
    where += [versions.c.kind == wanted.kind] if wanted.kind else []

    decisions = (*_retirements(ledger, wanted), *_rejections(ledger, wanted))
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
    """The one answer for any two versions. For neighbours, it is the later one's mark.

    A condition that only moved with its action has not changed, if a run verified each such move.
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
    """Each with the column whose index gives its order."""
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
                what="retired" if each.retired else "brought back",
                proposed_by=each.actor,
                decided_by=each.actor,
                reason=each.reason,
            )


def _rejections(ledger: Ledger, wanted: Wanted) -> Iterator[Changed]:
    """A rejection changes no program, so it is listed only by its kind or by a person."""
    if wanted.kind != "rejection" and (wanted.kind or not wanted.person):
        return
    query = select(reviews.c.seq, runs.c.seq).join(runs, runs.c.run_id == reviews.c.run_id)
    query = query.where(reviews.c.decision == "rejected")
    query = query.where(reviews.c.program == wanted.program) if wanted.program else query
    pairs = ledger.connection.execute(query).all()
    decided = ledger.read(Review, [each[0] for each in pairs])
    held = stored_runs(ledger, [each[1] for each in pairs])
    for (seq, _), review, stored in zip(pairs, decided, held, strict=True):
        run = stored.hashed
        if wanted.covers(review.at) and wanted.person in (None, "", review.actor, run.actor):
            steps = ", ".join(str(each.step_index + 1) for each in run.standing)
            is_an_edit = bool(run.moves or not steps)
            yield Changed(
                id=seq,
                at=review.at,
                program=review.program,
                kind="rejection",
                by=_made_by(run, is_an_edit=is_an_edit),
                what=f"rejected {'an edit' if is_an_edit else f'a repair of step {steps}'}",
                proposed_by=run.actor,
                decided_by=review.actor,
                reason=review.reason,
                run_id=run.run_id,
            )


def _made_by(run: RunRecord, *, is_an_edit: bool) -> str:
    if is_an_edit:
        return f"agent {run.agent}" if run.agent else "search" if run.mend else "fix"
    return ", ".join(dict.fromkeys(each.proposer for each in run.standing))


def _view(ledger: Ledger, seq: int, entry: VersionEntry, stored: Stored | None) -> Changed:
    run = stored.hashed if stored else None
    by = _made_by(run, is_an_edit=entry.kind != "repair") if run else "hand"
    was_held = stored is not None and stored.entry.archive == "held"
    needed_no_person = entry.kind == "repair" and not was_held
    effects = [e.effect for e in run.moves] + [e.effect for e in run.standing] if run else []
    return Changed(
        id=seq,
        at=entry.at,
        program=entry.program,
        version=entry.version,
        kind=entry.kind,
        by=by,
        what=_what(ledger, entry),
        proposed_by=run.actor if run else entry.actor,
        decided_by="" if needed_no_person else entry.actor,
        reason=entry.reason,
        run_id=entry.run_id,
        changes_expect=view_of(ledger, seq, entry).changes_expect,
        changes_request="drifted" in effects or bool(run and run.differences),
        undone_in=undone_in(ledger, entry.program, entry.version),
    )


def _what(ledger: Ledger, entry: VersionEntry) -> str:
    if entry.restores or not entry.previous_digest:
        return f"back to version {entry.restores}" if entry.restores else "a new program"
    old, new = (
        parse_definition(ledger.blobs.get(e)) for e in (entry.previous_digest, entry.digest)
    )
    told = list(_differences(old, new))
    more = f"; and {len(told) - _PLACES_NAMED} more" * (len(told) > _PLACES_NAMED)
    return "; ".join(told[:_PLACES_NAMED]) + more


def _differences(old: Program, new: Program) -> Iterator[str]:
    for i, j in pair_steps(old.steps, new.steps):
        was, now = (None if n is None else each.steps[n] for n, each in ((i, old), (j, new)))
        step = f"step {(i or 0) + 1 if j is None else j + 1}"
        if not was or not now:
            yield f"{step} {'added' if now else 'dropped'}: {now or was}"
        elif str(was) != str(now):
            yield f"{step}: {was} → {now}"
        elif was != now:
            yield f"{step}: its {', '.join(k for k, v in vars(now).items() if v != vars(was)[k])}"
    yield from (f"its {k}" for k, v in vars(new).items() if k != "steps" and v != vars(old)[k])
