"""Rule 11: a person's decision on a held run, which is also that on its twins."""

import shlex
from collections.abc import Sequence
from typing import Literal

from store.program import Code, ProgramError, Step, origin_of
from store.repository.history._cases import case_of
from store.repository.history._listings import run_of_repair
from store.repository.history._runs import find_run, get_run
from store.repository.history._waiting import undecided_on, waiting
from store.repository.ledger._admission import Stamp, conflict
from store.repository.ledger._entries import Review
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import append_version, version_of
from store.repository.ledger._views import Run, Version, own_repairs
from store.rules import candidate_of, decide, target_key

Decision = Literal["approved", "rejected"]
HeldId = int | str  # that of a repair, or of a run


def approve(ledger: Ledger, id: HeldId, by: Stamp) -> Version:
    run = _undecided(ledger, id)
    if run.erasure:
        raise conflict(f"The evidence of {_named(id)} was erased. Run the program again.")
    record = run.record
    head = version_of(ledger, record.program)
    if head.entry.version != record.base_version:
        raise conflict(
            f"{_named(id).capitalize()} is superseded: it was made on version "
            f"{record.base_version}, and {head.entry.actor} has since made version "
            f"{head.entry.version}. Run it again."
        )
    if refusal := decide(case_of(ledger, record, head, by["rules"])).refusal:
        raise refusal.as_error()
    twins = _twins_of(ledger, run)
    review = _append_review(ledger, run, "approved", by)
    candidate = candidate_of(head.definition, record)
    kind: Literal["edit", "repair"] = "edit" if record.edited else "repair"
    version = append_version(ledger, head, candidate, kind, by, run_id=record.run_id)
    for twin in twins:
        ledger.append(_following(review, twin).copy_with(decision="duplicate"))
    return version


def reject(ledger: Ledger, id: HeldId, by: Stamp) -> Run:
    """Other held runs that use what is now barred could never be approved, so they go too."""
    run = run_of(ledger, id)
    went_with_its_twin = run.fate == "rejected" and run.review and run.review.twin_of
    if went_with_its_twin:
        return run
    _undecided(ledger, id)
    _assert_not_in_the_head(ledger, run, id)
    twins = _twins_of(ledger, run)
    review = _append_review(ledger, run, "rejected", by)
    for twin in twins:
        ledger.append(_following(review, twin))
    head = version_of(ledger, run.record.program)
    for entry in waiting(ledger, run.record.program):
        refusal = decide(case_of(ledger, entry.latest.record, head, by["rules"])).refusal
        for other in entry.runs if refusal and refusal.code == Code.REJECTED else ():
            ledger.append(_following(review, other))
    return get_run(ledger, run.record.run_id)


def decide_all(
    ledger: Ledger, ids: Sequence[HeldId], decision: Decision, by: Stamp, *, alike: bool
) -> list[Run]:
    """All of them, or none. Returns the runs that were decided, one for each entry."""
    chosen: dict[tuple[str, int, str], HeldId] = {}
    for each in ids:
        chosen.setdefault(_entry_of(run_of(ledger, each)), each)
    if decision == "approved":
        _assert_one_for_each_program(chosen)
    for each in list(chosen.values()) if alike else ():
        for other in alike_to(ledger, run_of(ledger, each)):
            if all(program != other.record.program for program, *_ in chosen):
                chosen[_entry_of(other)] = other.record.run_id
    for each in chosen.values():
        (approve if decision == "approved" else reject)(ledger, each, by)
    return [run_of(ledger, each) for each in chosen.values()]


def alike_to(ledger: Ledger, run: Run) -> list[Run]:
    """The entries of other programs that make only these changes, with the same requests."""
    others = (entry.latest for entry in waiting(ledger) if not entry.latest.erasure)
    own = _changes(ledger, run)
    return [
        each
        for each in others
        if each.record.program != run.record.program and _changes(ledger, each) <= own
    ]


def _changes(ledger: Ledger, run: Run) -> set[tuple[object, ...]]:
    record = run.record
    changes: set[tuple[object, ...]] = {
        (record.scope, each.copy_with(step_index=0)) for each in record.differences
    }
    for each in own_repairs(run):
        site = each.element and origin_of(each.element.url)
        new = each.new_target and target_key(each.new_target)
        changes.add((site, target_key(each.old_target), new, each.effect, each.gate))
    if not record.edited:
        return changes
    base = version_of(ledger, record.program, record.base_version).definition
    for move in record.moves:
        stopped_at = None if move.origin is None else str(base.steps[move.origin])
        made = None if move.kind == "drop" else _deed(record.edited.steps[move.step_index])
        changes.add((record.scope, stopped_at, move.kind, made, move.effect, move.gate))
    is_told_by_its_moves = record.mend and record.moves
    return changes if is_told_by_its_moves else changes | {(record.candidate_digest,)}


def run_of(ledger: Ledger, id: HeldId) -> Run:
    if isinstance(id, int):
        return run_of_repair(ledger, id)
    if run := find_run(ledger, id):
        return run
    if _could_be_a_repairs(id):
        return run_of_repair(ledger, int(id))
    raise ProgramError(Code.UNKNOWN, f"No run or repair has the id '{id}'. See `store runs`.")


def _could_be_a_repairs(id: HeldId) -> bool:
    return isinstance(id, int) or (id.isdecimal() and len(id) < 10)


def _named(id: HeldId) -> str:
    return f"repair {id}" if _could_be_a_repairs(id) else f"run {id}"


def _entry_of(run: Run) -> tuple[str, int, str]:
    return run.record.program, run.record.base_version, run.record.candidate_digest


def _assert_one_for_each_program(chosen: dict[tuple[str, int, str], HeldId]) -> None:
    first: dict[tuple[str, int], HeldId] = {}
    for (program, base, _), id in chosen.items():
        if (other := first.setdefault((program, base), id)) != id:
            raise conflict(
                f"{_named(other).capitalize()} and {_named(id)} change version {base} of "
                f"'{program}' in different ways. Approve one of them."
            )


def _undecided(ledger: Ledger, id: HeldId) -> Run:
    run = run_of(ledger, id)
    if run.fate in ("held", "superseded"):
        return run
    name, what, review = run.record.program, _named(id).capitalize(), run.review
    if run.fate in ("approved", "duplicate") and review:
        how = "was approved" if run.fate == "approved" else "has a twin that was approved"
        raise conflict(
            f"{what} {how} by {review.actor}, and is committed as version {run.version + 1}. "
            f"`store rollback {shlex.quote(name)} {run.version}` takes that back."
        )
    who = f" by {review.actor}'s decision" if review else ""
    raise conflict(f"{what} is {run.fate}{who}; only a held one is reviewed.")


def _twins_of(ledger: Ledger, run: Run) -> list[Run]:
    held = undecided_on(ledger, run.record.program, run.record.base_version)
    return [each for each in held if _entry_of(each) == _entry_of(run) and each.id != run.id]


def _assert_not_in_the_head(ledger: Ledger, run: Run, id: HeldId) -> None:
    """A rejection changes no version, so every run would still make that change."""
    name = run.record.program
    base = version_of(ledger, name, run.record.base_version).definition
    candidate = candidate_of(base, run.record)
    brought = set(map(_deed, candidate.steps)) - set(map(_deed, base.steps))

    def has_it(number: int) -> bool:
        program = version_of(ledger, name, number).definition
        return program == candidate or not brought.isdisjoint(map(_deed, program.steps))

    head = number = version_of(ledger, name).entry.version
    while number > run.record.base_version and not run.erasure and has_it(number):
        number -= 1
    if number < head:
        raise conflict(
            f"'{name}' has had the change of {_named(id)} since version {number + 1}, and a "
            f"rejection would not undo it. `store rollback {shlex.quote(name)} {number}` does, "
            "and bars it."
        )


def _deed(step: Step) -> Step:
    return step.copy_with(expect=())


def _append_review(ledger: Ledger, run: Run, decision: Decision, by: Stamp) -> Review:
    record = run.record
    review = Review(
        type="review", program=record.program, run_id=record.run_id, decision=decision, **by
    )
    ledger.append(review)
    return review


def _following(review: Review, other: Run) -> Review:
    return review.copy_with(run_id=other.record.run_id, twin_of=review.run_id)
