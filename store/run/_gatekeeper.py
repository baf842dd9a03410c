"""The gate in a run: it gets each request from the driver's thread, and the steps from the loop."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath

from store.program import (
    Code,
    Effect,
    Element,
    Enter,
    Fingerprint,
    Goto,
    ProgramError,
    Step,
    Upload,
    Write,
    fill_text,
    known_origin,
    new_salt,
    target_of,
)
from store.run._findings import Findings
from store.run._plan import Plan
from store.run._protocols import Gated
from store.run._setup import Setup
from store.run.gate import Fate, Gate, Guess, Look, Marker, Request, Seen

AskAPerson = Callable[[str], bool]

_PASSIVE_ACTIONS = ("hover", "read", "switch_tab")


class Gatekeeper:
    """With a driver that has no gate, it remembers nothing and stops nothing."""

    def __init__(self, setup: Setup, plan: Plan, found: Findings) -> None:
        self._plan = plan
        self._found = found
        self._driver = setup.driver if isinstance(setup.driver, Gated) else None
        self._lock = threading.RLock()
        remembered = [each.remembered for each in plan.steps]
        salts = (each.salt for each in remembered if each and each.sent is not None)
        self._salt = next(salts, new_salt())
        self._gate = Gate([self._memory_in(each) for each in remembered])
        self._marker = _first_marker(setup, self._salt)
        self._index = 0
        self._look: Look | None = None
        self._by_hand = False
        self._finished = False
        self.ask_a_person: AskAPerson | None = None  # may let out a request that would stop the run
        if self._driver:
            self._driver.intercept(self._may_leave)

    @property
    def exists(self) -> bool:
        return self._driver is not None

    def expected_from(self, index: int) -> list[Effect] | None:
        """The requests that could prove a guess at this step; None if they are not known."""
        with self._lock:
            return self._gate.expected(index, self._last_step(index)) if self._driver else None

    def sent_by(self, index: int) -> list[Effect] | None:
        """What this step's own action sent on the last passing run, if that is known."""
        with self._lock:
            return self._gate.expected(index, index)

    def hold(self) -> None:
        """Have the driver hold what it only reports on a healthy run."""
        if self._driver:
            self._driver.hold()

    def guard(self, index: int, step: Step, *, convinced: bool) -> None:
        """The step's action is a guess. The gate is up from now until the run ends."""
        if not self._driver:
            return
        value = self._marker.mark_of(step.value) if isinstance(step, Enter) else None
        with self._lock:
            if all(each.step != index for each in self._gate.guesses):
                self._gate.add(Guess(index, self._last_step(index), convinced, value))

    def begin(
        self, index: int, step: Step, control: Element | None, values: Mapping[str, str]
    ) -> None:
        """The step's action is about to begin."""
        entered = set(self._marker.entered)
        if isinstance(step, Enter):
            entered.add((step.value, fill_text(step.value, values)))
        elif isinstance(step, Upload):
            entered.add((step.file, PurePath(fill_text(step.file, values)).name))
        with self._lock:
            self._marker = dataclasses.replace(
                self._marker, values=dict(values), entered=entered, control=control
            )
            self._index = index
            self._gate.begin(index, is_passive=step.action in _PASSIVE_ACTIONS)

    def chose(self, step: Enter, value: str) -> None:
        """A list sends an option's value, where the step gave its label."""
        entered = {*self._marker.entered, (step.value, value)}
        self._marker = dataclasses.replace(self._marker, entered=entered)

    def assert_open(self) -> None:
        if stop := self._gate.stop:
            raise self.refusal(stop[0], stop[1].words)

    def refusal(self, index: int, words: str) -> ProgramError:
        attempt = self._found.attempts.get(index)
        step = self._plan.program.steps[index]
        target = attempt.new_target if attempt else target_of(step)
        message = f"The {'guess' if attempt else 'choice'} {target} for step {index + 1} {words}."
        return ProgramError(Code.EFFECT_CHANGED, message)

    def guesses_ending_at(self, index: int) -> list[Guess]:
        with self._lock:
            return [each for each in self._gate.guesses if each.last_step == index]

    def awaits_a_write(self, first: int, last: int) -> bool:
        with self._lock:
            return self._gate.is_incomplete(first, last)

    def lacks_its_write(self, guess: Guess) -> bool:
        with self._lock:
            return self._gate.verdict(guess).effect == "blocked"

    def has_left_undone(self, index: int) -> bool:
        """Whether the step should have written or navigated, and has done neither."""
        with self._lock:
            return self._gate.has_left_undone(index)

    def has_sent_nothing(self, index: int) -> bool:
        """Whether no write and no navigation has left because of this step."""
        with self._lock:
            return self.exists and not self._gate.has_acted_on_the_site(index)

    def note_verdicts(self) -> None:
        with self._lock:
            for guess in self._gate.guesses:
                self._found.note_verdict(guess.step, self._gate.verdict(guess))

    def take_back(self, index: int) -> None:
        """The step starts afresh. The gate stays up."""
        with self._lock:
            self._gate.take_back(index)

    def reopen(self) -> bool:
        """Whether it had stopped a request."""
        with self._lock:
            return self._gate.reopen()

    def steps_changed(self, index: int, removed: int, inserted: int, *, hand_on: bool) -> None:
        """With `hand_on`, the last inserted step is to send what the step before them did not."""
        with self._lock:
            self._gate.splice(index, removed, inserted)
            if hand_on:
                self._gate.hand_on(index - 1, index + inserted - 1)
            for guess in self._gate.guesses:
                self._gate.add(dataclasses.replace(guess, last_step=self._last_step(guess.step)))

    @contextlib.contextmanager
    def looking(self, *, may_read: bool) -> Iterator[Look]:
        """Meanwhile no write leaves, and no link is followed. The gate stays up afterwards."""
        self.hold()
        with self._lock:
            self._gate.put_up()
            self._look = look = Look(may_read=may_read)
        try:
            yield look
        finally:
            self._look = None

    @contextlib.contextmanager
    def by_hand(self) -> Iterator[None]:
        """What a person does in the window is no guess."""
        self._by_hand = True
        try:
            yield
        finally:
            self._by_hand = False

    def finish(self) -> None:
        """Once the gate is up, nothing leaves while the page closes."""
        with self._lock:
            self._finished = True
            self.note_verdicts()

    def with_effects(self, index: int, seen: Fingerprint, *, afresh: bool = False) -> Fingerprint:
        if not self._driver:
            return seen
        return seen.copy_with(salt=self._salt, sent=self._gate.learned(index, afresh=afresh))

    def _may_leave(self, request: Request) -> bool:
        with self._lock:
            if self._finished:
                return not self._gate.is_up
            seen = self._marker.see(request)
            if self._look:
                return self._gate.look_at(seen, self._look)
            ruling = self._gate.judge(seen)
            allowed = ruling.fate is Fate.STOPS and self._is_allowed(seen, ruling.how)
            leaves = self._gate.settle(seen, ruling, let_through=allowed)
            if leaves and seen.is_the_tasks_write and not (ruling.row == 3 or seen.is_retry):
                params = self._marker.params_in(seen.effect)
                self._found.note_write(
                    Write(step_index=self._index, request=seen.shown, params=params)
                )
            return leaves

    def _is_allowed(self, seen: Seen, how: str) -> bool:
        if self._by_hand:
            return True
        return bool(
            self.ask_a_person and self.ask_a_person(f"is about to send {seen.shown}, but {how}")
        )

    def _memory_in(self, remembered: Fingerprint | None) -> tuple[Effect, ...] | None:
        return remembered.sent if remembered and remembered.salt == self._salt else None

    def _last_step(self, index: int) -> int:
        """The step of the next write. With none before a `goto`, that of the next request."""
        steps = self._plan.program.steps
        later = range(index + 1, len(steps))
        end = next((at for at in later if isinstance(steps[at], Goto)), len(steps))
        sending = []
        for at in range(index, end):
            effects = self._gate.expected(at, at) or ()
            if any(each.is_required for each in effects):
                return at
            if effects:
                sending.append(at)
        if not sending:
            return index
        return sending[-1] if isinstance(steps[index], Enter) else sending[0]


def _first_marker(setup: Setup, salt: str) -> Marker:
    program = setup.program
    origins: dict[str, str] = {}
    # An origin goes by its `goto` first, so that {{site}} is the same site on staging.
    visited = [step.url for step in program.steps if isinstance(step, Goto)]
    for template in (*visited, *program.scope):
        if origin := known_origin(template, setup.params):
            head, slashes, rest = template.partition("://")
            name = f"{head}://{rest.partition('/')[0]}" if slashes else head.partition("/")[0]
            origins.setdefault(origin, name)
    secret_names = {name for name, param in program.params.items() if param.secret}
    return Marker(salt=salt, origins=origins, secrets=setup.secrets, secret_names=secret_names)
