"""One run: what it was given, its plan, what it finds, and its gate."""

import time
from collections.abc import Callable
from typing import TypeVar

from store.program import Attempt, StepResult, Target, fill
from store.run._border import Border
from store.run._findings import Findings
from store.run._gatekeeper import Gatekeeper
from store.run._one_time_codes import Codes
from store.run._plan import Plan
from store.run._protocols import Lookup
from store.run._setup import Setup

T = TypeVar("T")


class Context:
    """`values` has the parameters, and each output from the step that read it on."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.options = setup.options
        self.page = Border(setup.driver, setup.secrets)
        self.plan = Plan(setup.program, setup.history)
        self.found = Findings(setup.header, setup.journal)
        self.values = dict(setup.params)
        self.codes = Codes(setup.program, self.values, setup.secrets)
        self.gate = Gatekeeper(setup, self.plan, self.found)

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
        pause = 0.01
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

    def assert_not_cancelled(self) -> None:
        if self.setup.cancel.is_set():
            raise KeyboardInterrupt

    def tell(self, part: StepResult | Attempt) -> None:
        if self.setup.progress:
            self.setup.progress(self.plan.program, part)

    def picture(self, ref: str | None) -> str | None:
        png = self.page.picture(ref) if self.options.pictures else None
        return self.found.note_picture(png) if png else None
