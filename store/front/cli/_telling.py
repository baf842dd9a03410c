"""Printing a run: its steps, then why it failed or what it changed, then what to do next."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from store.front.cli._output import say, when
from store.program import Code

if TYPE_CHECKING:
    from store.front.tasks import RunResult
    from store.front.wording import RunView, StepView
    from store.program import Attempt, Candidate, Check, Program, RunRecord, StepResult
    from store.repository import Repair, Run

_MARKS = {"passed": "ok  ", "skipped": "skip", "failed": "FAIL", "not reached": "--  "}
_INDENT = " " * 7  # under a step's words
_DIFF_COLOURS = {"-": "red", "+": "green"}
_MAX_PAGE_TEXT = 1_000  # characters


class StepPrinter:
    """Prints each step as it ends, under its number in the stored program."""

    def __init__(self, stored: "Program") -> None:
        self._stored = stored
        self._last: object = None  # a search looks at a failed step again, which is no news

    def __call__(self, program: "Program", part: "StepResult | Attempt") -> None:
        from store.front.wording import step_numbers
        from store.program import Attempt

        if isinstance(part, Attempt):
            verb = "refused" if part.refusal else "trying"
            target = part.new_target or "an element that is gone"
            say(f"{_INDENT}{verb} {target} (from {part.proposer})", "yellow")
            self._last = None
        elif part.step_index < len(program.steps):
            is_edited = program.steps is not self._stored.steps and program != self._stored
            index = part.step_index
            number = step_numbers(self._stored, program)[index] if is_edited else str(index + 1)
            line = part.status, number, str(program.steps[index]), part.note
            if line != self._last:
                _tell_step(*line)
            self._last = line


def tell_of_a_search(words: str) -> None:
    say(f"{_INDENT}{words}", "yellow")


def task_of(record: "RunRecord") -> str:
    interrupted = record.error and record.error.code == Code.INTERRUPTED
    return "interrupted" if interrupted else record.task


def tell_result(result: "RunResult", view: "RunView | None") -> None:
    """Print what follows the steps. `view` is None if the store cannot be reached."""
    _tell_outputs(result.record)
    _tell_task(result.record, view)
    if view and view.run:
        _tell_changes(view, view.run, with_evidence=False)
        _tell_archive(view.run)
    elif result.archive_error:
        say(f"Archive: failed. {result.archive_error.message}", "failed")
    if result.trace:
        say(f"Its trace holds secrets. To see it: playwright show-trace {result.trace}")
    if view and view.stop and view.stop.advice:
        say(view.stop.advice)


def tell_run(view: "RunView", run: "Run") -> None:
    """Print a stored run with all its evidence. A failure comes first."""
    record = view.record
    row = f", row {record.row} of batch {run.batch}" if run.batch else ""
    say(f"Run {record.run_id} of {record.program}@{record.base_version}{row}", bold=True)
    executor = f", as the executor {record.executor} reported it" if record.executor else ""
    say(
        f"{when(record.started)} UTC, by {record.actor} on {record.host}, "
        f"release {record.product_version}{executor}. Record {run.id}."
    )
    if erasure := run.erasure:
        by = f"{erasure.actor}, {when(erasure.at)} UTC"
        say(f"Its content was erased by {by}. {erasure.reason}", "yellow")
    _tell_task(record, view)

    for key, value in record.params.items():
        say(f"  parameter {key} = {value}")
    for step in view.steps:
        _tell_step_in_full(step)
    _tell_checks(view.final_checks, "final expect")
    _tell_outputs(record)
    _tell_the_page(record)
    for declined in record.declines:
        for each in (*declined.decline.after, declined.decline):
            reasons = "; ".join(each.reasons)
            say(f"Step {declined.step_index + 1}: {each.proposer} declined: {reasons}")
            _tell_candidates(each.candidates)

    _tell_changes(view, run, with_evidence=True)
    _tell_archive(run)
    if view.stop and view.stop.advice:
        say(view.stop.advice)


def _tell_step(status: str, number: str, words: str, note: str) -> None:
    label = f"{number}." if number.isdigit() else number
    colour = status if status in ("failed", "skipped") else None
    say(f"  {_MARKS[status]} {label} {words}  {note}".rstrip(), colour)


def _tell_step_in_full(step: "StepView") -> None:
    if step.status == "not reached":
        _tell_step(step.status, step.number, step.words, "(not reached)")
        return
    _tell_step(step.status, step.number, step.words, step.note)
    took = "" if step.seconds is None else f"{step.seconds:.1f} s"
    acted = "dispatched" if step.dispatched else "not dispatched"
    facts = (step.at or "")[11:23], took, step.url, step.element, acted
    say(_INDENT + ", ".join(filter(None, facts)))
    _tell_checks(step.checks, "expect")


def _tell_checks(checks: Iterable["Check"], label: str) -> None:
    for check in checks:
        colour = None if check.held else "red"
        say(f"{_INDENT}{label} {check.condition}: {str(check.held).lower()}", colour)


def _tell_outputs(record: "RunRecord") -> None:
    from store.program import as_text

    for key, value in record.outputs.items():
        rows = "".join(f"\n    {as_text(row)}" for row in value)
        say(f"  {key} = {value}" if isinstance(value, str) else f"  {key} ={rows}")


def _tell_the_page(record: "RunRecord") -> None:
    if scene := record.scene:
        say(f'The page: "{scene.title}", at {scene.url}', bold=True)
        say(f"  text: {_shortened(scene.text)}")
        controls = (f'{each.role} "{each.name}"' for each in scene.controls)
        say(f"  controls: {', '.join(controls) or 'none'}")
        if scene.picture:
            say("  `store serve` and `store report` show its picture.")


def _tell_task(record: "RunRecord", view: "RunView | None") -> None:
    error, task, stop = record.error, task_of(record), view.stop if view else None
    place = f" at step {error.step_index + 1}" if error and error.step_index is not None else ""
    cause = f" {stop.cause if stop else error.message} [{error.code}]" if error else ""
    say(f"Task: {task}{place}.{cause}", task)
    for line in stop.details() if stop else ():
        say(f"  {line}")


def _tell_changes(view: "RunView", run: "Run", *, with_evidence: bool) -> None:
    from store.front.wording import edit_lines, request_lines

    record = run.record
    is_an_edit = bool(record.edited) and record.task == "passed"
    if is_an_edit:
        say("Edit:", bold=True)
        for line in edit_lines(view):
            say(f"  {line}", _DIFF_COLOURS.get(line[0]))
        for each in view.changed_conditions:
            for line in each.evidence:
                say(f"  {line}", "yellow")
            if each.page_text and with_evidence:
                say(f"  The page said: {_shortened(each.page_text)}")
    for repair in run.repairs:
        if with_evidence or not (repair.withdrawn or is_an_edit):  # an edit includes its repairs
            _tell_repair(view, repair, with_evidence=with_evidence)

    if record.agent:
        used = f", with {record.tokens:,} tokens" if record.tokens else ""
        say(f"The agent {record.agent} worked on this run{used}.")
    for difference in record.differences:
        # The cause already shows a stopped request.
        if with_evidence or difference.fate != "stopped":
            for line in request_lines(difference, unchanged_too=with_evidence):
                say(line, "yellow")


def _tell_repair(view: "RunView", repair: "Repair", *, with_evidence: bool) -> None:
    from store.front.wording import effect_in_words, status_of, with_control

    say(f"Repair {repair.id}, {view.place_of(repair)}: {status_of(repair)}", bold=True)
    is_the_cause = view.stop and (repair.effect == "blocked" or repair.refusal)
    if is_the_cause and not with_evidence:
        return
    say(f"  - {with_control(repair.old_target, repair.old_element)}", "red")
    say(f"  + {with_control(repair.new_target, repair.element, erased=repair.erased)}", "green")
    if repair.proposal and repair.proposal.reasons:
        say(f"  {repair.proposer}: {'; '.join(repair.proposal.reasons)}")
    if effect := effect_in_words(repair):
        say(f"  It {effect}.")
    if with_evidence:
        _tell_candidates(repair.proposal.candidates if repair.proposal else ())
        for check in repair.before:
            say(f"  before the action, {check.condition}: {str(check.held).lower()}")


def _tell_archive(run: "Run") -> None:
    details = {
        "committed": f" as {run.record.program}@{run.version}",
        "held": f", because {'; '.join(run.held_because)}",
        "conflict": ". The program changed during the run; run it again",
        "failed": f". {run.refusal.message.rstrip('.')}" if run.refusal else "",
    }
    since = f"{run.fate}. It was " if run.fate != run.archive else ""
    archive = f"{since}{run.archive}{details.get(run.archive, '')}"
    colour = None if run.archive == "unchanged" else run.archive
    say(f"Archive: {archive}. Run {run.record.run_id}.", colour)

    if review := run.review:
        say(f"Review: {review.decision} by {review.actor}, {when(review.at)} UTC. {review.reason}")
    elif run.fate == "superseded":
        say("The program has changed since. Run it again, or reject this so that it is not tried.")
    elif run.fate == "held":
        say(f"Decide with `store approve {run.held_id}` or `store reject {run.held_id}`.")


def _tell_candidates(candidates: "tuple[Candidate, ...]") -> None:
    for each in candidates:
        score = "" if each.score is None else f" ({each.score})"
        say(f"  passed over {each.label}{score}: {'; '.join(each.reasons)}".removesuffix(": "))


def _shortened(text: str) -> str:
    return text[:_MAX_PAGE_TEXT] + "…" if len(text) > _MAX_PAGE_TEXT else text
