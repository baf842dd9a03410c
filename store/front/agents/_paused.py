"""A run on a thread of its own, which pauses while it waits for an agent's answer."""

import queue
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from store.front.tasks import RunResult
from store.program import Code, ProgramError, new_run_id

Json = dict[str, Any]
T = TypeVar("T")
_ANSWER_SECONDS = 45  # clients cancel a call that is silent for 60

# Set when the agent cancels the call that this thread serves.
CANCELLED: ContextVar[threading.Event] = ContextVar("cancelled")


class PausedRun:
    def __init__(self, seconds: float) -> None:
        self.id = new_run_id()
        self.seconds = seconds
        self.stopping = threading.Event()
        self._told: queue.Queue[Json | Exception] = queue.Queue()
        self._answers: queue.Queue[object] = queue.Queue()
        self._asking = threading.Lock()
        self._awaited: type | None = None  # the kind of answer, while it waits for one
        self._question: Json = {}
        self._thread: threading.Thread | None = None

    def is_alive(self) -> bool:
        return not self._thread or self._thread.is_alive()

    def start(self, run: Callable[[], RunResult]) -> Json:
        """Start the run, and return its first question or its result."""

        def work() -> None:
            try:
                self._told.put({"state": "finished", **run().plain()})
            except Exception as error:
                self._told.put(error)

        thread = threading.Thread(target=work)
        thread.start()
        self._thread = thread
        return self.next()

    def ask(self, question: Json, kind: type[T]) -> T | None:
        """Ask the agent, from the run's thread. Return None if no answer comes in time."""
        with self._asking:
            self._answers = queue.Queue()
            self._awaited = kind
            facts = {"state": "paused", "run_id": self.id, "seconds": self.seconds}
            self._question = facts | question
            self._told.put(self._question)
        try:
            answer = None if self.stopping.is_set() else self._answers.get(timeout=self.seconds)
        except queue.Empty:
            answer = None
        with self._asking:
            self._awaited = None
        return answer if isinstance(answer, kind) else None

    def answer(self, answer: object) -> Json:
        """Pass an answer to the run, and return what the run says next.

        A late answer is dropped, so that it is not taken for the answer to a later question.
        """
        with self._asking:
            if self._awaited and not isinstance(answer, self._awaited):
                message = "A fix goes on with fix_step, and a paused run with answer_repair."
                raise ProgramError(Code.INVALID, message)
            if self._awaited and self._told.empty():
                self._answers.put(answer)
            self._awaited = None
        return self.next()

    def stop(self) -> None:
        self.stopping.set()
        self._answers.put(None)
        if self._thread:
            self._thread.join()

    def next(self) -> Json:
        """Return the run's next question or its result, or the state "running" after 45 seconds."""
        if self._awaited and self._told.empty():
            return self._question
        deadline = time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline:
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
        return {"state": "running", "run_id": self.id, "next": "Call wait_for_run."}
