"""A run on a thread of its own, which pauses while an agent acts as its repairer."""

import dataclasses
import queue
import threading
from contextvars import ContextVar
from typing import Any

from store.browser import Browser
from store.front.tasks import execute
from store.program import Code, Decline, ProgramError, RepairProposal, new_run_id
from store.repository import Repository
from store.run import RepairRequest, RunOptions, proposal_for
from store.run.ranking import brief, rank

MAX_SHOWN = 200
# Set when the agent cancels the call that this thread serves.
CANCELLED: ContextVar[threading.Event] = ContextVar("cancelled")


class PausedRun:
    def __init__(self, seconds: float) -> None:
        self.id, self._seconds = new_run_id(), seconds
        self._told: queue.Queue[dict[str, Any] | Exception] = queue.Queue()
        self._answers: queue.Queue[tuple[str | None, str]] = queue.Queue()
        self._stop, self._asking = threading.Event(), threading.Lock()
        self._waiting = False
        self._thread: threading.Thread | None = None

    def is_alive(self) -> bool:
        return not self._thread or self._thread.is_alive()

    def start(
        self, store: Repository, name: str, options: RunOptions, browser: Browser, *, agent: bool
    ) -> dict[str, Any]:
        def work() -> None:
            try:
                result = execute(store, name, own, browser=browser, stop=self._stop, run_id=self.id)
                self._told.put({"state": "finished", **result.plain()})
            except Exception as error:
                self._told.put(error)

        own = dataclasses.replace(options, repairer=self._ask) if agent else options
        thread = threading.Thread(target=work)
        thread.start()
        self._thread = thread
        return self._next()

    def answer(self, ref: str | None, reason: str) -> dict[str, Any]:
        """An answer that comes too late is dropped, so that it cannot meet a later question."""
        with self._asking:
            if self._waiting and self._told.empty():
                self._answers.put((ref, reason))
            self._waiting = False
        return self._next()

    def stop(self) -> None:
        self._stop.set()
        self._answers.put((None, "the run was stopped"))
        if self._thread:
            self._thread.join()

    def _next(self) -> dict[str, Any]:
        while True:
            if CANCELLED.get().is_set():
                self.stop()
            try:
                told = self._told.get(timeout=0.02)
            except queue.Empty:
                if self.is_alive() or not self._told.empty():
                    continue
                told = ProgramError(Code.UNKNOWN, f"The run {self.id} has ended.")
            if isinstance(told, Exception):
                raise told
            return told

    def _ask(self, request: RepairRequest) -> RepairProposal | Decline:
        ranking = sorted(rank(request), key=lambda each: bool(each.ruled_out))
        shown = brief(request, [each.element for each in ranking[:MAX_SHOWN]])
        for element, ranked in zip(shown["elements"], ranking, strict=False):
            element |= {"warning": ranked.ruled_out} if ranked.ruled_out else {}
        facts = {"run_id": self.id, "step_index": request.step_index, "seconds": self._seconds}
        with self._asking:
            self._answers, self._waiting = queue.Queue(), True
            self._told.put({"state": "paused", **facts, "observation": shown})
        try:
            ref, reason = (
                (None, "") if self._stop.is_set() else self._answers.get(timeout=self._seconds)
            )
        except queue.Empty:
            ref, reason = None, f"it gave no answer in {self._seconds:g} s"
        with self._asking:
            self._waiting = False
        grounds = Decline(proposer="agent", reasons=(reason or "it gave no reason",))
        return grounds if ref is None else proposal_for(request, ref, grounds)
