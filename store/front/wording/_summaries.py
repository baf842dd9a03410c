"""What a run has changed, in a few lines: for the queue, reports and agents."""

from collections.abc import Iterator

from store.front.wording._requests import request_lines
from store.front.wording._run_view import RunView
from store.front.wording._steps import NEW
from store.front.wording._wording import base_of, effect_in_words, told_move, with_control
from store.program import Attempt, Move, printable
from store.repository import Repair, Repository, Run, own_repairs


def view_of(repository: Repository, run: Run) -> RunView:
    return RunView(run.record, base_of(repository, run), run)


def changes_in_words(view: RunView) -> list[str]:
    """List all that an approval of the run would cover: steps, conditions and requests."""
    record = view.record
    changes: list[tuple[Attempt | Move, str]] = [(e, told_move(e, record)) for e in record.moves]
    for each in own_repairs(view.run) if view.run else ():
        changes.append((each, " → ".join(_targets(each))))
    changes.sort(key=lambda each: each[0].step_index)
    lines = [f"{view.place_of(change)}: {words}" for change, words in changes]
    lines += (f"A condition changes: {e.old} → {e.new}." for e in view.changed_conditions)
    for difference in record.differences:
        lines += map(str.strip, request_lines(difference, unchanged_too=False))
    return [*lines, *drifts(view)]


def drifts(view: RunView) -> list[str]:
    """Return a sentence for each form that gained or lost a field.

    The gate allows that difference, so the record has no table of fields for such a request.
    """
    record = view.record
    judged: list[Attempt | Move] = (
        [] if record.differences else [*record.moves, *record.kept_repairs]
    )
    drifted = (each for each in judged if each.effect == "drifted")
    return list(dict.fromkeys(f"It {effect_in_words(each)}." for each in drifted))


def edit_lines(view: RunView) -> Iterator[str]:
    """The steps that an edit changed, under their numbers in the stored program."""
    for line in (each for each in view.diff if each.sign != " "):
        number = line.old_number or (line.new_number and view.number_of(line.new_number - 1))
        label = "" if not number else "new step: " if number == NEW else f"{number}. "
        yield f"{line.sign} {label}{line.text}"
    proofs = filter(None, map(effect_in_words, view.record.moves))
    yield from (f"It {each}." for each in dict.fromkeys(proofs))


def diffs_of(repository: Repository, run: Run | None) -> list[str]:
    """Return a diff for each repair that a run tried, and for its edit if the task passed."""
    if not run or not (run.repairs or run.record.edited):
        return []
    view = view_of(repository, run)
    diffs = [list(_repair_lines(view, each)) for each in run.repairs]
    if run.record.edited and run.record.task == "passed":
        diffs.insert(0, [f"an edit by run {run.record.run_id}", *edit_lines(view)])
    return ["\n".join(printable(" ".join(line.split())) for line in each) for each in diffs]


def _repair_lines(view: RunView, repair: Repair) -> Iterator[str]:
    old, new = _targets(repair)
    yield from (
        f"{view.place_of(repair)}: repair {repair.id} is {repair.status}",
        f"- {old}",
        f"+ {new}",
    )
    if effect := effect_in_words(repair):
        yield f"It {effect}."


def _targets(repair: Repair) -> tuple[str, str]:
    old = with_control(repair.old_target, repair.old_element)
    return old, with_control(repair.new_target, repair.element, erased=repair.erased)
