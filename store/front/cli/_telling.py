"""A run and its repairs, in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from store.front.cli._output import say, when
from store.program import Code

if TYPE_CHECKING:
    from store.front.tasks import RunResult
    from store.front.wording import Stopped
    from store.program import Attempt, Candidate, Program, RunRecord, StepResult
    from store.repository import Run

_STOPPED = Code.EFFECT_CHANGED  # its message and its cause say the same
_MARKS = {"passed": "ok  ", "skipped": "skip", "failed": "FAIL"}


def tell_progress(program: "Program", part: "StepResult | Attempt") -> None:
    from store.program import Attempt

    if isinstance(part, Attempt):
        verb = "refused" if part.refusal else "trying"
        say(
            f"       {verb} {part.new_target or 'an element that is gone'} (from {part.proposer})",
            "yellow",
        )
    else:
        step = next(iter(program.steps[part.step_index :]), "(no such step)")
        line = f"  {_MARKS[part.status]} {part.step_index + 1}. {step}"
        say(f"{line}  {part.note}".rstrip(), None if part.status == "passed" else part.status)


def tell_of_a_search(words: str) -> None:
    say(f"       {words}", "yellow")


def task_of(record: "RunRecord") -> str:
    interrupted = record.error and record.error.code == Code.INTERRUPTED
    return "interrupted" if interrupted else record.task


def tell_result(
    result: "RunResult", stop: "Stopped | None" = None, diffs: Sequence[str] = ()
) -> None:
    _tell_task(result.record, stop)
    if result.stored:
        if diffs and result.record.edited and result.task == "passed":
            _tell_edit(diffs[0])
        _tell_archive(result.stored)
    elif result.archive_error:
        say(f"Archive: failed. {result.archive_error.message}", "failed")
    if result.trace:
        say(f"Its trace holds secrets. To see it: playwright show-trace {result.trace}")


def tell_run(run: "Run", program: "Program") -> None:
    from store.front.wording import edit_as_diff, stopped

    record = run.record
    base, stop = program, stopped(record, program)
    program = record.edited or base
    # The steps of an edit that made no version went with the rest of its content.
    has_its_steps = bool(record.edited or not record.moves)
    say(
        f"Run {record.run_id} of {record.program}@{record.base_version} (record {run.id})",
        bold=True,
    )
    say(
        f"{when(record.started)} UTC, by {record.actor} on {record.host}, "
        f"release {record.product_version}"
        + (f", as the executor {record.executor} reported it" if record.executor else "")
    )
    if erasure := run.erasure:
        say(
            f"Its content was erased by {erasure.actor}, {when(erasure.at)} UTC. {erasure.reason}",
            "yellow",
        )
    for line in stop._replace(not_reached=[]).lines() if stop else ():
        say(line, "failed")
    for key, value in record.params.items():
        say(f"  parameter {key} = {value}")
    for result in record.steps:
        if has_its_steps:
            tell_progress(program, result)
        else:
            say(f"  {_MARKS[result.status]} {result.step_index + 1}. (erased)")
        acted = "dispatched" if result.dispatched else "not dispatched"
        say(
            "       "
            + ", ".join(filter(None, [(result.at or "")[11:23], result.url, result.element, acted]))
        )
        _tell_checks(record, result.step_index)
    for number, step in stop.not_reached if stop else ():
        say(f"  --   {number}. {step}  (not reached)")
    _tell_checks(record, None)
    if scene := record.scene:
        say(f'The page: "{scene.title}", at {scene.url}', bold=True)
        say(f"  text: {scene.text[:1000]}{'…' * (len(scene.text) > 1000)}")
        controls = (f'{each.role} "{each.name}"' for each in scene.controls)
        say(f"  controls: {', '.join(controls) or 'none'}")
        if scene.picture:
            say("  `store serve` and `store report` show its picture.")
    for declined in record.declines:
        for each in (*declined.decline.after, declined.decline):
            say(
                f"Step {declined.step_index + 1}: {each.proposer} declined: "
                + "; ".join(each.reasons)
            )
            _tell_candidates(each.candidates)
    _tell_task(record, None)
    if record.edited:
        _tell_edit(edit_as_diff(record, base))
    _tell_archive(run, evidence=True)


def _tell_edit(diff: str) -> None:
    say("Edit:", bold=True)
    for line in diff.splitlines()[1:]:
        say(f"  {line}", {"-": "red", "+": "green"}.get(line[0]))


def _tell_checks(record: "RunRecord", index: int | None) -> None:
    for check in record.checks:
        if check.step_index == index:
            label = "expect" if index is not None else "final expect"
            say(
                f"       {label} {check.condition}: {_held(check.held)}",
                None if check.held else "red",
            )


def _tell_task(record: "RunRecord", stop: "Stopped | None") -> None:
    from store.program import as_text

    for key, value in record.outputs.items():
        rows = "".join(f"\n    {as_text(row)}" for row in value)
        say(f"  {key} = {value}" if isinstance(value, str) else f"  {key} ={rows}")
    error, task = record.error, task_of(record)
    place = f" at step {error.step_index + 1}" if error and error.step_index is not None else ""
    cause = f" {stop.cause if stop else error.message} [{error.code}]" if error else ""
    say(f"Task: {task}{place}.{cause}", task)
    if error and stop:
        details = (
            [error.message] if error.message not in stop.cause and error.code != _STOPPED else []
        )
        for line in (*details, *stop.lines()[2:]):
            say(f"  {line}")


def _tell_archive(run: "Run", *, evidence: bool = False) -> None:
    from store.front.wording import difference_in_words, effect_in_words, with_control

    record = run.record
    for repair in run.repairs:
        say(f"Repair {repair.id}, step {repair.step_index + 1}: {repair.status}", bold=True)
        say(f"  - {with_control(repair.old_target, repair.old_element)}", "red")
        say(f"  + {with_control(repair.new_target, repair.element, erased=repair.erased)}", "green")
        if repair.proposal and repair.proposal.reasons:
            say(f"  {repair.proposer}: {'; '.join(repair.proposal.reasons)}")
        if effect := effect_in_words(repair):
            say(f"  It {effect}.")
        if evidence:
            _tell_candidates(repair.proposal.candidates if repair.proposal else ())
            for check in repair.before:
                say(f"  before the action, {check.condition}: {_held(check.held)}")
    if record.agent:
        used = f", with {record.tokens:,} tokens" if record.tokens else ""
        say(f"The agent {record.agent} worked on this run{used}.")
    for difference in (each for each in record.differences if each.fate != "stopped"):
        say(difference_in_words(difference), "yellow")
    details = {
        "committed": f" as {record.program}@{run.version}",
        "held": f", because {'; '.join(run.held_because)}",
        "conflict": ". The program changed during the run; run it again",
        "failed": f". {run.refusal.message.rstrip('.')}" if run.refusal else "",
    }
    colour = None if run.archive == "unchanged" else run.archive
    since = f"{run.fate}. It was " if run.fate != run.archive else ""
    say(
        f"Archive: {since}{run.archive}{details.get(run.archive, '')}. Run {record.run_id}.", colour
    )
    if review := run.review:
        say(f"Review: {review.decision} by {review.actor}, {when(review.at)} UTC. {review.reason}")
    elif run.fate == "superseded":
        say("The program has changed since. Run it again, or reject this so that it is not tried.")
    elif run.fate == "held":
        first = run.held_id
        say(f"Decide with `store approve {first}` or `store reject {first}`.")


def _tell_candidates(candidates: "tuple[Candidate, ...]") -> None:
    for each in candidates:
        score = "" if each.score is None else f" ({each.score})"
        say(f"  passed over {each.label}{score}: {'; '.join(each.reasons)}".removesuffix(": "))


def _held(held: bool) -> str:
    return "true" if held else "false"
