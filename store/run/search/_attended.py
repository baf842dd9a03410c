"""A run that waits at each stop for a person or an agent. With `--mend`, the search goes first."""

from abc import ABC, abstractmethod

from store.program import Leave, Target
from store.run._context import Context
from store.run._events import Ending
from store.run._gatekeeper import Question
from store.run._loop import Mender
from store.run._plan import Guess
from store.run._protocols import Sight
from store.run._stops import Stop
from store.run.search._desk import Desk
from store.run.search._search import AskAPerson, Search


class Attended(Mender, ABC):
    """Only a person has an `ask`, and so only a person can let another request leave."""

    def __init__(self, ask: AskAPerson | None) -> None:
        self._ask = ask
        self._search: Search | None = None
        self._last_sight: Sight | None = None

    @abstractmethod
    def attend(self, desk: Desk) -> bool:
        """Whether a move was made, so that the run can go on."""

    @abstractmethod
    def tell_of_an_idle_click(self, target: Target) -> None:
        """The click that was just inserted did nothing, and has been taken out again."""

    def start(self, run: Context) -> None:
        self._run = run
        kind = "person" if self._ask else "agent"
        self._by = f"{kind}:{run.story.header.agent or run.story.header.actor}"[:200]
        run.gate.hold()
        if run.options.mend:
            self._search = Search(self._ask)
            self._search.start(run)
        run.gate.has_leave = self._leave_for

    def mend(self, stop: Stop) -> Ending | None:
        made_the_last_move = any(map(self._is_its_own, self._run.plan.guesses[-1:]))
        if self._search and not made_the_last_move and self._search.goes_on_from(stop):
            return None

        desk = Desk(stop, by=self._by, is_a_person=self._ask is not None)
        before, self._last_sight = self._last_sight, stop.sight
        ending = stop.ending
        if idle := desk.forget_an_idle_click(before):
            self.tell_of_an_idle_click(idle)
            return None
        return None if self.attend(desk) else ending

    def _leave_for(self, question: Question) -> Leave | None:
        """A repairer's guess is simply stopped, until whoever attends has chosen something."""
        run = self._run
        if not any(map(self._is_its_own, question.open_guesses or run.plan.guesses)):
            return self._search.leave_for(question) if self._search else None
        if question.seen.origin in run.options.disposable_origins:
            return "disposable"
        return "allowed" if self._ask and self._ask(question) else None

    def _is_its_own(self, guess: Guess) -> bool:
        return guess.by_a_person or guess.attempt.proposer == self._by
