"""A run's event log. The run's thread and the browser's thread both add to it."""

import contextlib
import threading
from typing import Protocol

from store.program import Model, ProgramError, RunRecord
from store.run import events
from store.run._results import FinishedRun, finished_run, record_of
from store.run._state import RunState
from store.run.events import Event, JournalEvent


class Journal(Protocol):
    def note(self, event: JournalEvent, *, flush: bool = False) -> None:
        """Write the event so that it survives a crash.

        With `flush`, it survives a power cut too.
        """

    def end(self, ended: events.Ended) -> None:
        """Write the run's end.

        This never raises, since the database may still have room for the run.
        """


class EventLog:
    def __init__(self, began: events.Began, state: RunState, journal: Journal) -> None:
        journal.note(began)
        self.events: list[Event] = []
        self.lock = threading.RLock()
        self._began = began
        self._state = state
        self._journal = journal

    def announce(self, event: JournalEvent, *, flush: bool = False) -> None:
        """Log something that is about to happen. Raises if it cannot be written to the journal."""
        with self.lock:
            self._journal.note(event, flush=flush)
            self._append(event)

    def add(self, event: Event) -> None:
        """Log something that has happened. The state is updated even if the journal is full."""
        with self.lock:
            if isinstance(event, events.Ended):
                self._journal.end(event)
            elif isinstance(event, Model):
                with contextlib.suppress(ProgramError):
                    self._journal.note(event)
            self._append(event)

    def record(self, failed: events.Ending | None = None) -> RunRecord:
        with self.lock:
            return record_of(self._began, self.events, failed)

    def finished_run(self) -> FinishedRun:
        with self.lock:
            return finished_run(self._began, self.events)

    def _append(self, event: Event) -> None:
        self._state.apply(event)
        if isinstance(event, Model):  # the state keeps what it needs of the others
            self.events.append(event)
