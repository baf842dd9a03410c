"""Rule 11: a person's decision on a held run. It also decides the run's duplicates."""

import shlex
from collections.abc import Sequence, Set
from typing import Literal

from store.program import Code, ProgramError
from store.repository._alike import alike_to, as_wrong_as, same_steps, without_conditions
from store.repository.history._blocking import blocked_changes
from store.repository.history._cases import case_of
from store.repository.history._listings import run_of_repair
from store.repository.history._runs import find_run, get_run
from store.repository.history._waiting import entry_key, undecided_on, waiting, waiting_in
from store.repository.ledger._admission import Stamp, conflict
from store.repository.ledger._entries import Review
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import append_version, version_of
from store.repository.ledger._views import Run, Version, own_repairs
from store.rules import candidate_of, decide, target_key

Decision = Literal["approved", "rejected"]
HeldId = int | str  # the id of a repair, or of a run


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
    duplicates = _duplicates_of(ledger, run)
    review = _append_review(ledger, run, "approved", by)
    candidate = candidate_of(head.definition, record)
    kind: Literal["edit", "repair"] = "edit" if record.edited else "repair"
    version = append_version(ledger, head, candidate, kind, by, run_id=record.run_id)
    for duplicate in duplicates:
        ledger.append(_following(review, duplicate).copy_with(decision="duplicate"))
    return version


def reject(ledger: Ledger, id: HeldId, by: Stamp, steps: Set[int] = frozenset()) -> Run:
    return reject_all(ledger, [id], by, alike=False, steps=steps)[0]


def approve_all(ledger: Ledger, ids: Sequence[HeldId], by: Stamp, *, alike: bool) -> list[Run]:
    """Approve all these held runs, or none. Return one run for each entry of the review queue."""
    chosen = _one_for_each_entry(ledger, ids)
    _assert_one_for_each_program(ledger, chosen)
    programs = {run_of(ledger, each).record.program for each in chosen}
    for each in list(chosen) if alike else ():
        for other in alike_to(ledger, run_of(ledger, each)):
            if other.record.program not in programs:
                programs.add(other.record.program)
                chosen.append(other.record.run_id)
    for each in chosen:
        approve(ledger, each, by)
    return [run_of(ledger, each) for each in chosen]


def reject_all(
    ledger: Ledger, ids: Sequence[HeldId], by: Stamp, *, alike: bool, steps: Set[int] = frozenset()
) -> list[Run]:
    """Reject all these held runs, or none.

    `steps` names the first run's wrong repairs. Another run is then rejected only for those same
    repairs, and stays held if it has none of them.

    Return one run for each entry that was closed, including any that only used a rejected change.
    """
    runs = [run_of(ledger, each) for each in ids]
    more = [e.record.run_id for run in runs if alike for e in as_wrong_as(ledger, run, steps)]
    chosen = _one_for_each_entry(ledger, [*ids, *more])
    programs = {run_of(ledger, each).record.program for each in chosen}
    were_waiting = [entry.latest for entry in waiting_in(ledger, programs)]

    # Closing a run blocks nothing, so every chosen run gets its own rejection first.
    reviews = [_reject_entry(ledger, chosen[0], by, steps)]
    for each in chosen[1:]:
        own_steps = same_steps(run_of(ledger, each), runs[0], steps)
        if own_steps or not steps:
            reviews.append(_reject_entry(ledger, each, by, own_steps))
    for review in {each.program: each for each in reviews if not each.twin_of}.values():
        _close_blocked_runs(ledger, review)

    rejected = [get_run(ledger, each.run_id) for each in reviews]
    keys = set(map(entry_key, rejected))
    others = (run_of(ledger, e.record.run_id) for e in were_waiting if entry_key(e) not in keys)
    return [*rejected, *(each for each in others if each.fate == "rejected")]


def _reject_entry(ledger: Ledger, id: HeldId, by: Stamp, steps: Set[int]) -> Review:
    """Reject the run and its duplicates.

    If the rejection of another run has already closed it, return that review.
    """
    run = run_of(ledger, id)
    if run.fate == "rejected" and run.review and run.review.twin_of:
        if spared := steps & {each.step_index for each in own_repairs(run) if each.spared}:
            raise conflict(
                f"{_named(id).capitalize()} was closed for another repair of its run, so step "
                f"{min(spared) + 1} is not blocked. Run the program with `--review`, and reject "
                "the repair there."
            )
        return run.review

    _undecided(ledger, id)
    _assert_has_repairs_at(run, steps, id)
    _assert_not_in_the_head(ledger, run, id, steps)
    duplicates = _duplicates_of(ledger, run)
    review = _append_review(ledger, run, "rejected", by, steps)
    for duplicate in duplicates:
        ledger.append(_following(review, duplicate))
    return review


def _close_blocked_runs(ledger: Ledger, review: Review) -> None:
    """Reject each held run that uses a change which is now blocked.

    Such a run could never be approved. Its other repairs are not blocked.
    """
    head = version_of(ledger, review.program)
    blocked = blocked_changes(ledger, review.program, head.entry.version)
    blocks = {(each.step_index, each.key) for each in blocked}
    for entry in waiting(ledger, review.program):
        run = entry.latest
        refusal = decide(case_of(ledger, run.record, head, review.rules)).refusal
        if not refusal or refusal.code != Code.REJECTED:
            continue
        steps = tuple(
            each.step_index
            for each in ([] if run.is_an_edit else own_repairs(run))
            if each.new_target and (each.step_index, target_key(each.new_target)) in blocks
        )
        for other in entry.runs:
            ledger.append(_following(review, other).copy_with(steps=steps))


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


def _one_for_each_entry(ledger: Ledger, ids: Sequence[HeldId]) -> list[HeldId]:
    chosen: dict[object, HeldId] = {}
    for each in ids:
        chosen.setdefault(entry_key(run_of(ledger, each)), each)
    return list(chosen.values())


def _assert_one_for_each_program(ledger: Ledger, ids: Sequence[HeldId]) -> None:
    first: dict[tuple[str, int], HeldId] = {}
    for id in ids:
        record = run_of(ledger, id).record
        if (other := first.setdefault((record.program, record.base_version), id)) != id:
            raise conflict(
                f"{_named(other).capitalize()} and {_named(id)} change version "
                f"{record.base_version} of '{record.program}' in different ways. "
                "Approve one of them."
            )


def _assert_has_repairs_at(run: Run, steps: Set[int], id: HeldId) -> None:
    if steps and run.is_an_edit:
        raise ProgramError(Code.INVALID, "An edit is rejected as a whole. Name no step.")
    if absent := steps - {each.step_index for each in own_repairs(run)}:
        message = f"The run of {_named(id)} has no repair of step {min(absent) + 1}."
        raise ProgramError(Code.INVALID, message)


def _undecided(ledger: Ledger, id: HeldId) -> Run:
    run = run_of(ledger, id)
    if run.fate in ("held", "superseded"):
        return run
    name, what, review = run.record.program, _named(id).capitalize(), run.review
    if run.fate in ("approved", "duplicate") and review:
        how = (
            "was approved"
            if run.fate == "approved"
            else "has the change of a run that was approved"
        )
        raise conflict(
            f"{what} {how} by {review.actor}, and is committed as version {run.version + 1}. "
            f"`store rollback {shlex.quote(name)} {run.version}` takes that back, "
            "with any later version."
        )
    who = f" by {review.actor}'s decision" if review else ""
    raise conflict(f"{what} is {run.fate}{who}; only a held one is reviewed.")


def _duplicates_of(ledger: Ledger, run: Run) -> list[Run]:
    held = undecided_on(ledger, run.record.program, run.record.base_version)
    return [each for each in held if entry_key(each) == entry_key(run) and each.id != run.id]


def _assert_not_in_the_head(ledger: Ledger, run: Run, id: HeldId, steps: Set[int]) -> None:
    """Raise if the head already has the change, since a rejection would not undo it."""
    name = run.record.program
    base = version_of(ledger, name, run.record.base_version).definition
    candidate = candidate_of(base, run.record)
    wrong = [step for index, step in enumerate(candidate.steps) if not steps or index in steps]
    brought = set(map(without_conditions, wrong)) - set(map(without_conditions, base.steps))

    def has_it(number: int) -> bool:
        program = version_of(ledger, name, number).definition
        return program == candidate or not brought.isdisjoint(
            map(without_conditions, program.steps)
        )

    head = number = version_of(ledger, name).entry.version
    while number > run.record.base_version and not run.erasure and has_it(number):
        number -= 1
    if number < head:
        raise conflict(
            f"'{name}' has had the change of {_named(id)} since version {number + 1}, and a "
            f"rejection would not undo it. `store rollback {shlex.quote(name)} {number}` does, "
            "and blocks it."
        )


def _append_review(
    ledger: Ledger, run: Run, decision: Decision, by: Stamp, steps: Set[int] = frozenset()
) -> Review:
    record = run.record
    review = Review(
        type="review",
        program=record.program,
        run_id=record.run_id,
        decision=decision,
        steps=tuple(sorted(steps)),
        **by,
    )
    ledger.append(review)
    return review


def _following(review: Review, other: Run) -> Review:
    return review.copy_with(run_id=other.record.run_id, twin_of=review.run_id)
