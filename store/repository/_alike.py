"""Which other held runs a decision may cover: those of other programs with the same change."""

from collections.abc import Set

from store.program import Step, origin_of
from store.repository.history._waiting import request_key, waiting
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import version_of
from store.repository.ledger._views import Repair, Run, own_repairs
from store.rules import target_key

_Change = tuple[object, ...]


def alike_to(ledger: Ledger, run: Run) -> list[Run]:
    """Return the held runs of other programs whose changes and requests are all this run's too."""
    own = _changes(ledger, run)
    return [each for each in _of_other_programs(ledger, run) if _changes(ledger, each) <= own]


def as_wrong_as(ledger: Ledger, run: Run, steps: Set[int]) -> list[Run]:
    """Return the held runs of other programs that this run's rejection also applies to.

    If no step is named, any of this run's changes may be the wrong one, so another run must have
    all of them. If steps are named, edits are left out, because rejecting an edit would block its
    other changes too.
    """
    others = _of_other_programs(ledger, run)
    if steps:
        return [each for each in others if not each.is_an_edit and same_steps(each, run, steps)]
    own = _changes(ledger, run)
    return [each for each in others if _changes(ledger, each) == own]


def same_steps(other: Run, run: Run, steps: Set[int]) -> set[int]:
    """The steps at which `other` makes the repairs that `run` makes at `steps`."""
    named = {_of_a_repair(each) for each in own_repairs(run) if each.step_index in steps}
    return {each.step_index for each in own_repairs(other) if _of_a_repair(each) in named}


def without_conditions(step: Step) -> Step:
    return step.copy_with(expect=())


def _of_other_programs(ledger: Ledger, run: Run) -> list[Run]:
    entries = (entry.latest for entry in waiting(ledger))
    return [e for e in entries if not e.erasure and e.record.program != run.record.program]


def _changes(ledger: Ledger, run: Run) -> set[_Change]:
    record = run.record
    changes: set[_Change] = {(record.scope, request_key(e, run)) for e in record.differences}
    changes.update(map(_of_a_repair, own_repairs(run)))
    if not record.edited:
        return changes

    base = version_of(ledger, record.program, record.base_version).definition
    for move in record.moves:
        stopped_at = None if move.origin is None else str(base.steps[move.origin])
        step = None if move.kind == "drop" else record.edited.steps[move.step_index]
        made = step and without_conditions(step)
        changes.add((record.scope, stopped_at, move.kind, made, move.effect, move.gate))
    is_told_by_its_moves = record.mend and record.moves
    return changes if is_told_by_its_moves else changes | {(record.candidate_digest,)}


def _of_a_repair(repair: Repair) -> _Change:
    site = repair.element and origin_of(repair.element.url)
    new = repair.new_target and target_key(repair.new_target)
    return site, target_key(repair.old_target), new, repair.effect, repair.gate
