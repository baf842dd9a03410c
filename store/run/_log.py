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
        """Keep this where it outlives the process; with `flush`, also a loss of power."""

    def end(self, ended: events.Ended) -> None:
        """Never fails, since the database may have room where the journal has none."""


class EventLog:
    def __init__(self, began: events.Began, state: RunState, journal: Journal) -> None:
        journal.note(began)
        self.events: list[Event] = []
        self.lock = threading.RLock()
        self._began = began
        self._state = state
        self._journal = journal

    def announce(self, event: JournalEvent, *, flush: bool = False) -> None:
        """What is about to happen must be in the journal first. Raises if it cannot be."""
        with self.lock:
            self._journal.note(event, flush=flush)
            self._append(event)

    def add(self, event: Event) -> None:
        """What has happened stays true, also if the journal has no room for it."""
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
