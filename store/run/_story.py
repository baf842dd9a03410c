"""A run's events, and all that is read from them: where it stands, and its record."""

import base64
import contextlib
import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from store.program import (
    INSERTING,
    Attempt,
    Check,
    Code,
    Declined,
    Difference,
    Failure,
    Fingerprint,
    Move,
    ProgramError,
    Rows,
    RunRecord,
    StepResult,
    Write,
    digest_of,
)
from store.run import _events as events
from store.run._events import Event
from store.run._plan import Guess

_MAX_WRITES = 200  # that a record lists
DIED = "The run was interrupted: its process died. Check the site before a new run."


class Journal(Protocol):
    def note(self, event: Event, *, flush: bool = False) -> None:
        """Keep this where it outlives the process; with `flush`, also a loss of power."""

    def end(self, ended: events.Ended) -> None:
        """Never fails, since the database may have room where the journal has none."""


class Outcome(NamedTuple):
    """What is stored of a run."""

    record: RunRecord
    fingerprints: Mapping[int, Fingerprint]
    pictures: list[bytes]


class Story:
    """The one list of events. The browser's thread adds to it too."""

    def __init__(self, began: events.Began, journal: Journal | None = None) -> None:
        self.header = began.run
        self.events: list[Event] = [began]
        self.now = Standing(began)
        self._began = began
        self._journal = journal
        self._lock = threading.RLock()

    def announce(self, event: Event, *, flush: bool = False) -> None:
        """What is about to happen must be in the journal first."""
        with self._lock:
            if self._journal:
                self._journal.note(event, flush=flush)
            self._append(event)

    def add(self, event: Event, *, flush: bool = False) -> None:
        """What has happened stays true, also if the journal has no room for it."""
        with self._lock:
            with contextlib.suppress(ProgramError):
                if self._journal:
                    self._journal.note(event, flush=flush)
            self._append(event)

    def end(self, ended: events.Ended) -> None:
        with self._lock:
            if self._journal:
                self._journal.end(ended)
            self._append(ended)

    def record(self, failed: events.Ending | None = None) -> RunRecord:
        """As it stands, or with the steps as they stood at this stop."""
        with self._lock:
            then = (
                self.now if failed is None else Standing(self._began, self.events[: failed.events])
            )
            record = self.header.copy_with(**then.parts(), **self._whole_run(then))
        if failed:
            return record.copy_with(
                error=failed.error, diagnosis=failed.diagnosis, scene=failed.scene
            )
        return record

    def outcome(self) -> Outcome:
        """A run with no end was interrupted."""
        ended = next((e for e in reversed(self.events) if isinstance(e, events.Ended)), None)
        if ended:
            record = self.record(ended.failed).copy_with(
                task="failed" if ended.failed else "passed",
                finished=ended.at,
                candidate_digest=ended.candidate_digest,
            )
        else:
            error = Failure(code=Code.INTERRUPTED, message=DIED, step_index=self.now.last_origin)
            record = self.record().copy_with(error=error)
        last = self.events[-1]
        fingerprints = last.fingerprints if isinstance(last, events.Remembered) else {}
        pictures = [base64.b64decode(e.png) for e in self.events if isinstance(e, events.Pictured)]
        return Outcome(record, fingerprints, pictures)

    def _append(self, event: Event) -> None:
        self.events.append(event)
        self.now.take(event)

    def _whole_run(self, then: "Standing") -> dict[str, object]:
        """The parts of the record from which withdrawing erases nothing."""
        sent = [each for each in self.events if isinstance(each, events.Sent)][:_MAX_WRITES]
        declines = (each for each in self.events if isinstance(each, events.GotNoProposal))
        tried = (each.tried for each in self.events if isinstance(each, events.Withdrew))
        return {
            "repairs": (*self.now.withdrawn_but_for(then), *then.repairs()),
            "writes": tuple(
                Write(step_index=self.now.origin(e.step), request=e.request, params=e.params)
                for e in sent
            ),
            "declines": tuple(Declined(step_index=e.origin, decline=e.decline) for e in declines),
            "tried": tuple(dict.fromkeys(filter(None, tried))),
        }


class Standing:
    """Where a run stands after some events. Everything is kept by the id of its step or guess."""

    def __init__(self, began: events.Began, happened: Iterable[Event] = ()) -> None:
        self.planned = events.Planned(ids=tuple(range(began.steps)))
        self.results: dict[int, StepResult] = {}
        self.checks: dict[int | None, tuple[Check, ...]] = {}
        self.outputs: dict[str, str | Rows] = {}
        self.differences: dict[int, list[Difference]] = {}
        self.guesses: dict[int, Guess] = {}
        self.acted_on: set[int] = set()  # guesses, whether they stand or not
        for event in happened:
            self.take(event)

    def take(self, event: Event) -> None:
        match event:
            case events.Looked(step=step, at=at, url=url):
                self.results[step] = StepResult(step_index=0, status="failed", at=at, url=url)
            case events.Acted(step=step, dispatched=dispatched, element=element, url=url):
                self._change(step, dispatched=dispatched, element=element, url=url)
                self.acted_on |= {each.id for each in self._standing() if each.step == step}
            case events.Output(step=step, into=into, value=value):
                self.outputs[into] = value
                self._change(step, output=value if isinstance(value, str) else None)
            case events.Checked(step=step, checks=checks):
                self.checks[step] = checks
            case events.Finished(step=step, status=status, note=note):
                self._change(step, status=status, note=note)
            case events.Differed(step=step, difference=difference):
                self.differences.setdefault(step, []).append(difference)
            case events.Guessed(guess=guess):
                self.guesses[guess.id] = guess
            case events.Judged(guess=id, effect=effect, gate=gate):
                self._add_evidence(id, effect=effect, gate=gate)
            case events.Pictured(guess=int(id), png=png, after=after):
                field = "picture_after" if after else "picture_before"
                self._add_evidence(id, **{field: digest_of(base64.b64decode(png))})
            case events.Planned():
                self.planned = event
            case events.Withdrew(steps=steps, reopened=reopened):
                self._withdraw(steps, reopened)

    def has_acted(self, step: int) -> bool:
        return step in self.results and self.results[step].dispatched

    def is_finished(self, step: int) -> bool:
        return step in self.results and self.results[step].status != "failed"

    def origin(self, step: int) -> int:
        """The stored step that this one is, or serves."""
        inserted = (e for e in self.guesses.values() if e.step == step and e.kind in INSERTING)
        return next((each.origin for each in inserted), step)

    @property
    def last_origin(self) -> int | None:
        begun = [each for each in self.planned.ids if each in self.results]
        return self.origin(begun[-1]) if begun else None

    def parts(self) -> dict[str, object]:
        """Those of a record, with the steps counted in the program as it is planned."""
        ids = self.planned.ids
        places: list[tuple[int | None, int | None]] = [*enumerate(ids), (None, None)]
        return {
            "edited": self.planned.edited,
            "steps": tuple(
                self.results[id].copy_with(step_index=index)
                for index, id in enumerate(ids)
                if id in self.results
            ),
            "checks": tuple(
                check.copy_with(step_index=index)
                for index, id in places
                for check in self.checks.get(id, ())
            ),
            "outputs": self.outputs,
            "moves": tuple(self.moves()),
            "differences": tuple(each for id in ids for each in self.differences.get(id, ())),
        }

    def repairs(self) -> list[Attempt]:
        own = (each for each in self._standing() if each.kind in ("repair", "wait"))
        return [_at(each.attempt, self.planned.ids.index(each.step)) for each in own]

    def moves(self) -> list[Move]:
        return moves_of(self._standing(), self.planned.ids)

    def withdrawn_but_for(self, kept: "Standing") -> list[Attempt]:
        """Each guess at a control that was acted on or refused. A mere look is told in words."""
        return [
            _at(each.attempt, each.origin).copy_with(withdrawn=True)
            for each in self.guesses.values()
            if each.id not in kept.planned.guesses
            and (each.id in self.acted_on or each.attempt.refusal)
            and each.attempt.new_target
            and not each.only_looks
        ]

    def _standing(self) -> list[Guess]:
        return [self.guesses[each] for each in self.planned.guesses]

    def _change(self, step: int, **fields: object) -> None:
        self.results[step] = self.results[step].copy_with(**fields)

    def _add_evidence(self, id: int, **fields: object) -> None:
        guess = self.guesses[id]
        self.guesses[id] = guess.copy_with(attempt=guess.attempt.copy_with(**fields))

    def _withdraw(self, steps: Iterable[int], reopened: Iterable[int]) -> None:
        self.checks.pop(None, None)
        for step in steps:
            for by_step in (self.results, self.checks, self.differences):
                by_step.pop(step, None)
        for step in reopened:
            self.checks.pop(step, None)
            self._change(step, status="failed")


def moves_of(guesses: Iterable[Guess], ids: tuple[int, ...]) -> list[Move]:
    """A step that was dropped is told at the place that it had."""

    def index_of(guess: Guess) -> int:
        if guess.step in ids:
            return ids.index(guess.step)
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
        )
        for guess in guesses
        if guess.kind != "repair" and guess.kind != "wait"
    ]
    return sorted(moves, key=lambda each: each.step_index)


def _at(attempt: Attempt, index: int) -> Attempt:
    """A proposal for another step than the one that failed keeps saying so."""
    proposal = attempt.proposal
    if proposal and proposal.step_index == attempt.step_index:
        proposal = proposal.copy_with(step_index=index)
    return attempt.copy_with(step_index=index, proposal=proposal)
