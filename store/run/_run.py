"""One run: what it was given, its event log and state, its page and its gate."""

import base64
import itertools
import time
from collections.abc import Callable
from typing import TypeVar

from store.gate import Sources
from store.program import (
    Attempt,
    Fingerprint,
    Goto,
    ProgramError,
    StepResult,
    Target,
    digest_of,
    fill,
    known_origin,
    origin_template,
)
from store.run import events, timing
from store.run._gating import Gate
from store.run._log import EventLog
from store.run._plan import Guess, Plan
from store.run._protocols import Lookup
from store.run._redacting import RedactingDriver
from store.run._setup import Setup
from store.run._state import RunState

T = TypeVar("T")


class ActiveRun:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.options = setup.options
        self.values = setup.values
        self.page = RedactingDriver(setup.driver, setup.secrets)
        self.new_id = itertools.count(len(setup.program.steps)).__next__

        remembered = setup.history.fingerprints.items() if self.page.gated else ()
        baselines = {id: each.baseline for id, each in remembered if each.baseline is not None}
        began = events.Began(run=setup.header, steps=len(setup.program.steps))
        self.state = RunState(began, setup.program, baselines, _first_sources(setup))
        self.log = EventLog(began, self.state, setup.journal)
        self.gate = Gate(setup, self.state, self.log)
        self._connect_the_driver()

    @property
    def plan(self) -> Plan:
        return self.state.plan

    def adopt(self, plan: Plan) -> None:
        """Switch to this plan. A finished step is checked again if its conditions have changed."""
        old = self.plan
        edited = plan.program if plan.program != self.setup.program else None
        guesses = tuple(each.id for each in plan.guesses)
        with self.log.lock:
            self.log.announce(events.Planned(ids=plan.ids, edited=edited, guesses=guesses))
            self.log.add(events.Adopted(plan))

        ended = (id for id in plan.ids if old.has(id) and self.state.is_finished(id))
        if changed := tuple(id for id in ended if old.step(id).expect != plan.step(id).expect):
            self.log.add(events.Reopened(steps=changed))

    def remembered(self, id: int) -> Fingerprint | None:
        return self.setup.history.fingerprints.get(id)

    def filled(self, part: T) -> T:
        """Return `part` with its placeholders filled in, secrets included, for use on the page."""
        return fill(part, self.values)

    def shown(self, part: T) -> T:
        """Return `part` with its placeholders filled in and secrets redacted, to show or store."""
        return self.setup.secrets.scrub(self.filled(part))

    def find(self, target: Target, action: str) -> Lookup:
        return self.page.find(self.filled(target), action)

    def poll(self, done: Callable[[], bool], deadline: float) -> bool:
        """Call `done` until it is true, and return False if it is still false after the deadline.

        The deadline is extended while the last action is waiting for the site.
        """
        pause = 0.002
        while True:
            is_the_last_try = time.monotonic() >= deadline and not self.page.working()
            self.assert_not_stopped()
            if done():
                return True
            if is_the_last_try:
                return False
            if self.setup.cancel.wait(pause):
                raise KeyboardInterrupt
            pause = min(pause * 2, 0.1)

    def wait_for(self, done: Callable[[], bool], deadline: float, since: float = 0) -> bool:
        """Wait like `poll`. If a fix session shortens waits, give up once the page settles."""
        if not self.state.resumed.hurries:
            return self.poll(done, deadline)

        earliest = (since or time.monotonic()) + timing.HURRIED_WAIT_SECONDS
        self.poll(lambda: done() or (time.monotonic() > earliest and self._is_at_rest()), deadline)
        if not done():
            self.page.finish_saving()  # a timer of the last action may still bring it
        return done()

    def assert_not_stopped(self) -> None:
        if self.state.stop:
            raise self.state.stop

    def assert_not_cancelled(self) -> None:
        if self.setup.cancel.is_set():
            raise KeyboardInterrupt

    def tell(self, part: StepResult | Attempt | str) -> None:
        if isinstance(part, str):
            self.setup.narrate(part)
        elif self.setup.progress:
            self.setup.progress(self.plan.program, part)

    def tell_of(self, id: int) -> None:
        """Report the step's result, except during a trial, which the search reports itself."""
        if id in self.state.steps and not self.state.resumed.until_a_write:
            self.tell(self.state.steps[id].copy_with(step_index=self.plan.index(id)))

    def picture(
        self, ref: str | None, of: Guess | None = None, *, after: bool = False
    ) -> str | None:
        png = self.page.picture(ref) if self.options.pictures else None
        if not png:
            return None
        encoded = base64.b64encode(png).decode()
        try:
            self.log.announce(
                events.Pictured(png=encoded, guess=of.id if of else None, after=after)
            )
        except ProgramError:
            return None
        return digest_of(png)

    def _is_at_rest(self) -> bool:
        return not self.page.working() and self.page.settled()

    def _connect_the_driver(self) -> None:
        gated, instrumented = self.page.gated, self.page.instrumented
        if gated:
            gated.intercept(self.gate.may_send)
        entries = (each for step in self.state.baselines.values() for each in step)
        may_use_a_socket = not self.state.baselines or any(
            e.request.method == "SEND" for e in entries
        )
        if gated and self.setup.header.row and may_use_a_socket:
            gated.hold()  # or a message would be reported only after it had left
        if instrumented:
            instrumented.report_responses(lambda *both: self.log.add(events.Answered(*both)))
        if instrumented and self.setup.may_edit:
            instrumented.track_new_controls()


def _first_sources(setup: Setup) -> Sources:
    program = setup.program
    origins: dict[str, str] = {}
    # Name each origin by its `goto` template first, so that a baseline for {{site}} also matches on
    # staging.
    visited = [step.url for step in program.steps if isinstance(step, Goto)]
    for template in (*visited, *program.scope):
        if origin := known_origin(template, setup.values):
            origins.setdefault(origin, origin_template(template))
    secret_names = {name for name, param in program.params.items() if param.secret}
    return Sources(origins=origins, secrets=setup.secrets, secret_names=secret_names)
