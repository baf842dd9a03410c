"""One run: what it was given, its story so far, its plan, its page and its gate."""

import base64
import itertools
import time
from collections.abc import Callable
from typing import TypeVar

from store.program import Attempt, Fingerprint, ProgramError, StepResult, Target, digest_of, fill
from store.run import _events as events
from store.run._border import Border
from store.run._gatekeeper import Gatekeeper
from store.run._one_time_codes import Codes
from store.run._plan import Guess, Plan
from store.run._protocols import Lookup
from store.run._setup import Setup
from store.run._story import Story

T = TypeVar("T")

_LEAST_LOOK_SECONDS = 0.5  # for a menu to fade in
_LEAST_WRITE_SECONDS = 1.5  # a form may check its fields on a timer before it sends them


class Context:
    """`values` has the parameters, and each output from the step that read it on.

    `seen` has what each step acted on, and `addresses` where, with any secret in them.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.options = setup.options
        self.page = Border(setup.driver, setup.secrets)
        began = events.Began(run=setup.header, steps=len(setup.program.steps))
        setup.journal.note(began)
        self.story = Story(began, setup.journal)
        self.plan = Plan.of(setup.program)
        self.values = dict(setup.params)
        self.codes = Codes(setup.program, self.values, setup.secrets)
        self.gate = Gatekeeper(setup, self.story, lambda: self.plan)
        self.seen: dict[int, Fingerprint] = {}
        self.addresses: dict[int, str] = {}
        self.pause_at: int | None = None  # a step at which the run stops before it acts
        self.is_left_to_the_mender: Callable[[int], bool] = lambda step: False
        self.new_id = itertools.count(len(setup.program.steps)).__next__

    def adopt(self, plan: Plan) -> None:
        """A step that has ended is checked again if its conditions have changed."""
        old, now = self.plan, self.story.now
        is_edited = plan.program != self.setup.program
        self.story.announce(
            events.Planned(
                ids=plan.ids,
                edited=plan.program if is_edited else None,
                guesses=tuple(each.id for each in plan.guesses),
            )
        )
        self.plan = plan
        ended = (each for each in plan.ids if old.has(each) and now.is_finished(each))
        if reopened := tuple(e for e in ended if old.step(e).expect != plan.step(e).expect):
            self.story.add(events.Withdrew(reopened=reopened))

    def remembered(self, step: int) -> Fingerprint | None:
        return self.setup.history.fingerprints.get(step)

    def last_acted(self) -> int | None:
        return next((e for e in reversed(self.plan.ids) if self.story.now.has_acted(e)), None)

    def filled(self, part: T) -> T:
        """With its placeholders filled in, for the page."""
        return fill(part, self.values)

    def shown(self, part: T) -> T:
        """With its placeholders filled in, for a person, a repairer or the record."""
        return self.setup.secrets.scrub(self.filled(part))

    def find(self, target: Target, action: str) -> Lookup:
        return self.page.find(self.filled(target), action)

    def poll(self, done: Callable[[], bool], deadline: float) -> bool:
        """Ask until the answer is yes. It asks once more after the deadline, and then gives up.

        The deadline waits while the last action waits for the site.
        """
        pause = 0.002
        while True:
            is_the_last_try = time.monotonic() >= deadline and not self.page.working()
            self.gate.assert_open()
            if done():
                return True
            if is_the_last_try:
                return False
            if self.setup.cancel.wait(pause):
                raise KeyboardInterrupt
            pause = min(pause * 2, 0.1)

    def wait_for(self, done: Callable[[], bool], deadline: float) -> bool:
        """As `poll`. But while a search only looks, it gives up once the page has come to rest."""
        start = time.monotonic()

        def is_in_vain() -> bool:
            if not self.gate.is_looking:
                return False
            least = _LEAST_WRITE_SECONDS if self._owes_a_request() else _LEAST_LOOK_SECONDS
            may_give_up = time.monotonic() - start > least
            return may_give_up and not self.page.working() and self.page.settled()

        is_done = False

        def has_an_answer() -> bool:
            nonlocal is_done
            was_at_rest = is_in_vain()
            is_done = done()
            return is_done or was_at_rest

        self.poll(has_an_answer, deadline)
        return is_done

    def _owes_a_request(self) -> bool:
        acted = self.last_acted()
        with self.gate.proof() as proof:
            return acted is not None and proof.has_left_undone(acted)

    def assert_not_cancelled(self) -> None:
        if self.setup.cancel.is_set():
            raise KeyboardInterrupt

    def tell(self, part: StepResult | Attempt | str) -> None:
        if isinstance(part, str):
            self.setup.narrate(part)
        elif self.setup.progress:
            self.setup.progress(self.plan.program, part)

    def tell_of(self, step: int) -> None:
        """Of the ways that a search only tries, it tells by itself."""
        if step in self.story.now.results and not self.gate.is_looking:
            self.tell(self.story.now.results[step].copy_with(step_index=self.plan.index(step)))

    def picture(
        self, ref: str | None, of: Guess | None = None, *, after: bool = False
    ) -> str | None:
        png = self.page.picture(ref) if self.options.pictures else None
        if not png:
            return None
        encoded = base64.b64encode(png).decode()
        try:
            self.story.announce(
                events.Pictured(png=encoded, guess=of.id if of else None, after=after)
            )
        except ProgramError:
            return None
        return digest_of(png)
