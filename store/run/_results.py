"""What the journal's events say of a run, and the record that is stored of it."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from store.program import (
    Attempt,
    Check,
    Code,
    Declined,
    Difference,
    Failure,
    Fingerprint,
    Move,
    NewCondition,
    Rows,
    RunRecord,
    StepResult,
    Write,
    digest_of,
)
from store.run import events
from store.run._plan import Guess
from store.run.events import Event

_MAX_WRITES = 200  # that a record lists
_DIED = "The run was interrupted: its process died. Check the site before a new run."


class FinishedRun(NamedTuple):
    """What is stored of a run."""

    record: RunRecord
    fingerprints: Mapping[int, Fingerprint]
    pictures: list[bytes]


class Results:
    """The results after some events. Everything is kept by the id of its step or guess."""

    def __init__(self, began: events.Began, happened: Iterable[Event] = ()) -> None:
        self.planned = events.Planned(ids=tuple(range(began.steps)))
        self.steps: dict[int, StepResult] = {}
        self.checks: dict[int | None, tuple[Check, ...]] = {}
        self.outputs: dict[str, str | Rows] = {}
        self.differences: dict[int, list[Difference]] = {}
        self.guesses: dict[int, Guess] = {}  # all that were made, with their evidence
        self.acted_on: set[int] = set()  # guesses, whether they stand or not
        self.declined: list[Declined] = []
        for event in happened:
            self.apply(event)

    def apply(self, event: Event) -> None:
        match event:
            case events.Looked(step=step, at=at, url=url):
                self.steps[step] = StepResult(step_index=0, status="failed", at=at, url=url)
            case events.Acted(step=step, dispatched=dispatched, element=element, url=url):
                self._change(step, dispatched=dispatched, element=element, url=url)
                self.acted_on |= {each.id for each in self.kept_guesses if each.step_id == step}
            case events.Output(step=step, into=into, value=value):
                self.outputs[into] = value
                self._change(step, output=value if isinstance(value, str) else None)
            case events.Checked(step=step, checks=checks):
                self.checks[step] = checks
            case events.Finished(step=step, status=status, note=note):
                self._change(step, status=status, note=note)
            case events.Differed(step=step, difference=difference):
                self.differences.setdefault(step, []).append(difference)
            case events.GotNoProposal(origin=origin, decline=decline):
                self.declined.append(Declined(step_index=origin, decline=decline))
            case events.Guessed(guess=guess):
                self.guesses[guess.id] = guess
            case events.Judged(guess=id, effect=effect, gate=gate):
                self._add_evidence(id, effect=effect, gate=gate)
            case events.Pictured(guess=int(id), png=png, after=after):
                field = "picture_after" if after else "picture_before"
                self._add_evidence(id, **{field: digest_of(base64.b64decode(png))})
            case events.Planned():
                self.planned = event
            case events.Undone(steps=steps):
                self.checks.pop(None, None)
                for step in steps:
                    for by_step in (self.steps, self.checks, self.differences):
                        by_step.pop(step, None)
            case events.Reopened(steps=steps):
                self.checks.pop(None, None)
                for step in steps:
                    self.checks.pop(step, None)
                    self._change(step, status="failed")

    @property
    def kept_guesses(self) -> list[Guess]:
        return [self.guesses[id] for id in self.planned.guesses]

    def has_acted(self, step: int) -> bool:
        return step in self.steps and self.steps[step].dispatched

    def is_finished(self, step: int) -> bool:
        return step in self.steps and self.steps[step].status != "failed"

    def origin(self, step: int) -> int:
        """The stored step that this one is, or served."""
        return self.guesses[step].origin if step in self.guesses else step

    def _change(self, step: int, **fields: object) -> None:
        self.steps[step] = self.steps[step].copy_with(**fields)

    def _add_evidence(self, id: int, **fields: object) -> None:
        guess = self.guesses[id]
        self.guesses[id] = guess.copy_with(attempt=guess.attempt.copy_with(**fields))


def finished_run(began: events.Began, happened: Sequence[Event]) -> FinishedRun:
    """Build what is stored of a run from its events. With no `Ended` event, it was interrupted."""
    ended = next((each for each in happened if isinstance(each, events.Ended)), None)
    record = record_of(began, happened, ended.failed if ended else None)
    if ended:
        task = "failed" if ended.failed else "passed"
        digest = ended.candidate_digest
        record = record.copy_with(task=task, finished=ended.at, candidate_digest=digest)
    else:
        index = record.stored_index(record.steps[-1].step_index) if record.steps else None
        error = Failure(code=Code.INTERRUPTED, message=_DIED, step_index=index)
        record = record.copy_with(error=error)

    remembered = (each.fingerprints for each in happened if isinstance(each, events.Remembered))
    pictures = [base64.b64decode(e.png) for e in happened if isinstance(e, events.Pictured)]
    return FinishedRun(record, next(remembered, {}), pictures)


def record_of(
    began: events.Began, happened: Sequence[Event], failed: events.Ending | None = None
) -> RunRecord:
    """Build the run's record from its events.

    If the run failed, the steps are as they were at that stop, while the writes and guesses cover
    the whole run.
    """
    now = Results(began, happened)
    then = Results(began, happened[: failed.events]) if failed else now
    ids = then.planned.ids
    places: list[tuple[int | None, int | None]] = [*enumerate(ids), (None, None)]
    repairs = (_at(e.attempt, ids.index(e.step_id)) for e in then.kept_guesses if e.is_a_repair)

    record = began.run.copy_with(
        edited=then.planned.edited,
        steps=tuple(
            then.steps[id].copy_with(step_index=index)
            for index, id in enumerate(ids)
            if id in then.steps
        ),
        checks=tuple(
            check.copy_with(step_index=index)
            for index, id in places
            for check in then.checks.get(id, ())
        ),
        outputs=then.outputs,
        moves=tuple(moves_of(then.kept_guesses, ids)),
        differences=tuple(each for step in then.differences.values() for each in step),
        repairs=(*_withdrawn(now, then), *repairs),
        declines=tuple(now.declined),
        **_notes(now, happened),
    )
    if failed:
        return record.copy_with(error=failed.error, diagnosis=failed.diagnosis, scene=failed.scene)
    return record


def moves_of(guesses: Iterable[Guess], ids: tuple[int, ...]) -> list[Move]:
    """Turn the guesses, except repairs, into moves. A dropped step is listed at its old place."""

    def index_of(guess: Guess) -> int:
        if guess.step_id in ids:
            return ids.index(guess.step_id)
        earlier = [index for index, id in enumerate(ids) if id < guess.origin]
        return earlier[-1] + 1 if earlier else 0

    moves = [
        Move(
            kind=guess.kind,
            step_index=index_of(guess),
            origin=guess.origin,
            target=guess.attempt.new_target,
            picture=guess.attempt.picture_before,
            effect=guess.attempt.effect,
            gate=guess.attempt.gate,
            unsure=guess.unsure,
            by=guess.by,
            reason=guess.reason,
        )
        for guess in guesses
        if guess.kind != "repair" and guess.kind != "wait"
    ]
    return sorted(moves, key=lambda each: each.step_index)


def _notes(now: Results, happened: Sequence[Event]) -> dict[str, object]:
    writes: list[Write] = []
    conditions: list[NewCondition] = []
    tried: dict[str, None] = {}
    notes: dict[str, object] = {}
    for event in happened:
        match event:
            case events.Sent(step=step):
                facts = event.model_dump(include={"request", "params", "login"})
                writes.append(Write(step_index=now.origin(step), **facts))
            case events.WroteACondition(new=new):
                conditions.append(new)
                notes["new_conditions"] = tuple(conditions)
            case events.Tried(words=words):
                tried[words] = None
            case events.AgentAnswered(agent=agent, tokens=tokens):
                notes |= {"agent": agent, "tokens": tokens}
            case events.Replayed(run_id=run_id):
                notes["replayed"] = run_id
    return notes | {"writes": tuple(writes[:_MAX_WRITES]), "tried": tuple(tried)}


def _withdrawn(now: Results, then: Results) -> list[Attempt]:
    """Return the attempts that acted or were refused, and were then given up.

    Guesses that only opened a menu or closed an overlay are left out.
    """
    return [
        _at(each.attempt, each.origin).copy_with(withdrawn=True)
        for each in now.guesses.values()
        if each.id not in then.planned.guesses
        and (each.id in now.acted_on or each.attempt.refusal)
        and each.attempt.new_target
        and not each.only_reveals
    ]


def _at(attempt: Attempt, index: int) -> Attempt:
    """Return the attempt with a new step index.

    A proposal that named the wrong step keeps its index, so that the rules still see the mistake.
    """
    proposal = attempt.proposal
    if proposal and proposal.step_index == attempt.step_index:
        proposal = proposal.copy_with(step_index=index)
    return attempt.copy_with(step_index=index, proposal=proposal)
