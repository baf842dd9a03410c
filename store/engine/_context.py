"""The state of one run, which the loop and the repair share."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol

from store.engine._codes import Codes
from store.engine._inputs import RunOptions
from store.engine._protocols import Driver, Lookup, Patient
from store.program import (
    Attempt,
    Check,
    Declined,
    Fingerprint,
    Program,
    ProgramError,
    Rows,
    RunRecord,
    Secrets,
    StepResult,
    Target,
    digest_of,
    fill,
)
from store.rules import Barred

Progress = Callable[[Program, StepResult | Attempt], None]


class Journal(Protocol):
    def note(self, part: RunRecord | StepResult | Attempt | bytes, *, flush: bool = False) -> None:
        """Keep this where it outlives the process; with `flush`, also a loss of power."""


@dataclass(kw_only=True)
class Context:
    """`earlier` gives a step's earlier targets, and `blocked` has the keys of stopped guesses.

    A person may change `base` on the way. `origins` then has each step's index in the stored
    version, or None for one that is theirs, and `by_hand` the steps that they did themselves.
    """

    base: Program
    header: RunRecord
    options: RunOptions
    values: dict[str, str]
    secrets: Secrets
    driver: Driver
    journal: Journal
    known: Mapping[int, Fingerprint]
    barred: Sequence[Barred]
    blocked: Set[str] = frozenset()
    earlier: Callable[[int], Sequence[Target]] = lambda index: ()
    progress: Progress | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    steps: dict[int, StepResult] = field(default_factory=dict)
    attempts: dict[int, Attempt] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    declines: list[Declined] = field(default_factory=list)
    outputs: dict[str, str | Rows] = field(default_factory=dict)
    fingerprints: dict[int, Fingerprint] = field(default_factory=dict)
    pictures: list[bytes] = field(default_factory=list)

    by_hand: set[int] = field(default_factory=set)

    assert_open: Callable[[], None] = lambda: None  # raises once the gate has stopped a request

    def __post_init__(self) -> None:
        self.origins: list[int | None] = list(range(len(self.base.steps)))
        self.codes = Codes(self.base, self.values, self.secrets)

    def has_acted(self, index: int) -> bool:
        return index in self.steps and self.steps[index].dispatched

    def find(self, target: Target, action: str) -> Lookup:
        return self.driver.find(fill(target, self.values), action)

    def poll(self, done: Callable[[], bool], deadline: float) -> bool:
        """Ask until the answer is yes. No counts only if it was asked after the deadline."""
        pause = 0.01
        while True:
            late = time.monotonic() >= deadline and not self.is_working()
            self.assert_open()
            if done():
                return True
            if late:
                return False
            if self.stop.wait(pause):
                raise KeyboardInterrupt
            pause = min(pause * 2, 0.1)

    def is_working(self) -> bool:
        return isinstance(self.driver, Patient) and self.driver.working()

    def keep(self, part: StepResult | Attempt) -> None:
        """What has happened stays true, also if the journal has no room for it."""
        with contextlib.suppress(ProgramError):
            self.journal.note(part)
        self._hold(part)

    def announce(self, part: StepResult | Attempt, *, flush: bool) -> None:
        """What is about to happen must be in the journal first."""
        self.journal.note(part, flush=flush)
        self._hold(part)

    def so_far(self) -> RunRecord:
        """The record as it stands."""
        parts = {
            "steps": tuple(self.steps.values()),
            "checks": tuple(self.checks),
            "outputs": self.outputs,
            "repairs": tuple(self.attempts.values()),
            "declines": tuple(self.declines),
        }
        return self.header.model_copy(update=parts)

    def _hold(self, part: StepResult | Attempt) -> None:
        if isinstance(part, Attempt):
            self.attempts[part.step_index] = part
        else:
            self.steps[part.step_index] = part

    def tell(self, part: StepResult | Attempt) -> None:
        if self.progress:
            self.progress(self.base, part)

    def picture(self, ref: str | None) -> str | None:
        if not self.options.pictures:
            return None
        png = self.driver.picture(ref, lambda text: self.secrets.scrub(text) != text)
        if png is None:
            return None
        try:
            self.journal.note(png)
        except ProgramError:
            return None
        self.pictures.append(png)
        return digest_of(png)
