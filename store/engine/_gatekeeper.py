"""Rule 13 in a run: learn what each step sends, and hold every guess to it."""

import bisect
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from store.engine._context import Context
from store.engine._learning import is_background, noise_in, remembered
from store.engine._marking import Marker
from store.engine._protocols import Gated, Request
from store.program import (
    Attempt,
    Effect,
    Element,
    Enter,
    Fingerprint,
    Press,
    ProgramError,
    Sent,
    Step,
    Trial,
    fill_text,
    new_salt,
    target_of,
)
from store.rules import weigh, witnesses

_LINGER_SECONDS = 0.3  # for a request that a handler sends on a timer


@dataclass
class _Guess:
    attempt: Attempt
    last_step: int
    ask_a_person: Callable[[str], bool] | None


class Gatekeeper:
    """With a driver that has no gate, it does nothing."""

    def __init__(self, run: Context) -> None:
        self._run, self._lock = run, threading.Lock()
        self._gate = run.driver if isinstance(run.driver, Gated) else None
        self._salt = next((each.salt for each in run.known.values() if each.salt), new_salt())
        self._given = {value: "{{" + name + "}}" for name, value in run.values.items()}
        self._index, self._marker = 0, self._marker_for(None)
        self._seen: list[Effect] = []
        self._guesses: list[_Guess] = []
        self._noise: list[Effect] = []
        self.blocked: Attempt | None = None  # the guess that shut the gate

    def trial_for(self, index: int) -> Trial | None:
        """The effects from this step on, until its witnesses and the task's next write."""
        if not self._gate or self._remembered(index) is None:
            return None
        step = self._run.base.steps[index]
        value = self._marker.mark_of(self._template(step)) if isinstance(step, Enter) else ""
        window = range(index, self._last_step(index) + 1)
        expected = (
            each for at in window for each in self._remembered(at) or () if not each.background
        )
        return Trial(expected=tuple(expected), value=value)

    def guard(self, attempt: Attempt, ask_a_person: Callable[[str], bool] | None) -> None:
        if self._gate and attempt.trial:
            self._collect()
            with self._lock:
                before = (e for at in self._run.known for e in self._remembered(at) or ())
                self._noise = [*(e for e in before if e.background), *noise_in(self._seen)]
                self._guesses.append(
                    _Guess(attempt, self._last_step(attempt.step_index), ask_a_person)
                )
            if len(self._guesses) == 1:
                self._gate.raise_gate(self._allows)

    def before_action(self, index: int, step: Step, control: Element | None) -> None:
        self._collect()
        self._given |= {
            v: "{{" + k + "}}" for k, v in self._run.values.items() if v not in self._given
        }
        if isinstance(step, Enter):
            self._given.setdefault(fill_text(step.value, self._run.values), step.value)
        with self._lock:
            self._index, self._marker = index, self._marker_for(control)

    def chose(self, step: Enter, value: str) -> None:
        """A list sends an option's value, and the step gave its label."""
        self._given[value] = self._template(step)
        self._marker = self._marker_for(self._marker.control)

    def assert_open(self) -> None:
        if blocked := self.blocked:
            raise ProgramError(
                "PROGRAM_REPAIR_EFFECT_CHANGED",
                f"The guess {blocked.new_target} for step {blocked.step_index + 1} "
                f"{weigh(blocked).words}. That request never left.",
            )

    def after_step(self, index: int) -> None:
        """Open the gate for each guess whose time is over, unless the task ends here anyway."""
        due = [each for each in self._guesses if each.last_step <= index]
        if due:
            run, now = self._run, time.monotonic()
            run.poll(lambda: False, now + _LINGER_SECONDS)
            run.poll(lambda: not any(weigh(each.attempt).awaited for each in due), now + 2)
        self.assert_open()
        if due and index + 1 < len(self._run.base.steps):
            self._release(due)

    def give_up(self) -> None:
        """A person takes over from every guess."""
        self._release(list(self._guesses))
        self._collect()

    def drop(self, index: int) -> None:
        """The guess for this step never acted."""
        self._release([each for each in self._guesses if each.attempt.step_index == index])

    def finish(self) -> None:
        """The gate stays as it is until the browser closes."""
        self._collect()
        for guess in self._guesses:
            self._keep(guess)

    def with_effects(self, seen: Mapping[int, Fingerprint]) -> dict[int, Fingerprint]:
        """A step without a fingerprint, such as a key press, counts with the one before it."""
        if not self._gate or not seen:
            return dict(seen)
        indexes, noise, of_step = (
            sorted(seen),
            noise_in(self._seen),
            defaultdict[int, list[Effect]](list),
        )
        for each in self._seen:
            at = indexes[max(bisect.bisect(indexes, each.step_index) - 1, 0)]
            of_step[at].append(each)
        return {
            at: each.copy_with(
                salt=self._salt, effects=remembered(of_step[at], noise, self._remembered(at) or ())
            )
            for at, each in seen.items()
        }

    def _allows(self, request: Request) -> bool:
        with self._lock:
            effect = self._marker.effect(request, self._index)
            if effect.background:
                self._noise.append(effect)
            if self.blocked or is_background(effect, self._noise):
                return not self.blocked
            sent = Sent(effect=effect, shown=self._marker.shown(request))
            refused = [guess for guess in self._guesses if not self._admits(guess, sent)]
            self.blocked = refused[0].attempt if refused else None
            return not refused

    def _admits(self, guess: _Guess, sent: Sent) -> bool:
        def weighed_with(sent: Sent) -> Attempt:
            trial = guess.attempt.trial or Trial()
            attempt = guess.attempt.copy_with(trial=trial.copy_with(sent=(*trial.sent, sent)))
            return attempt.copy_with(effect=weigh(attempt).effect)

        attempt = weighed_with(sent)
        if (
            attempt.effect == "blocked"
            and guess.ask_a_person
            and guess.ask_a_person(weigh(attempt).words)
        ):
            attempt = weighed_with(sent.copy_with(let_through=True))
        reads = sum(each.effect.kind == "read" for each in (attempt.trial or Trial()).sent)
        if attempt.effect == "blocked" or sent.effect.kind != "read" or reads <= 20:
            guess.attempt = attempt
        return attempt.effect != "blocked"

    def _release(self, guesses: list[_Guess]) -> None:
        if self._gate and guesses and len(guesses) == len(self._guesses):
            self._gate.lower_gate()
        with self._lock:
            for guess in guesses:
                self._keep(guess)
                self._guesses.remove(guess)

    def _keep(self, guess: _Guess) -> None:
        index, judged = guess.attempt.step_index, guess.attempt
        if attempt := self._run.attempts.get(index):
            self._run.keep(attempt.copy_with(trial=judged.trial, effect=judged.effect))

    def _collect(self) -> None:
        for request in self._gate.requests() if self._gate else ():
            self._seen.append(self._marker.effect(request, self._index))

    def _remembered(self, index: int) -> list[Effect] | None:
        known = self._run.known.get(index)
        if not known or known.salt != self._salt:
            return None
        # Only a click or a key sends at once. What came in another step's time may come earlier.
        waits = self._run.base.steps[index].action not in (
            "click",
            "double_click",
            "press",
            "download",
        )
        return [each.copy_with(step_index=index, late=each.late or waits) for each in known.effects]

    def _last_step(self, index: int) -> int:
        base = self._run.base
        last = len(base.steps) - 1
        writes = (
            at
            for at in range(index, last + 1)
            if any(e.kind == "write" and not e.background for e in self._remembered(at) or ())
        )
        judged = next((last if at is None else at for at, _ in witnesses(base, index)), index)
        end = max(judged, next(writes, index))
        while (
            end < last
            and isinstance(base.steps[end + 1], Press)
            and not target_of(base.steps[end + 1])
        ):
            end += 1  # its requests were remembered with this step
        return end

    def _template(self, step: Enter) -> str:
        return self._given.get(fill_text(step.value, self._run.values), step.value)

    def _marker_for(self, control: Element | None) -> Marker:
        run = self._run
        secret = {name for name, param in run.base.params.items() if param.secret}
        return Marker(
            self._salt,
            run.header.scope,
            run.secrets,
            dict(self._given),
            dict(run.values),
            secret,
            control,
        )
