"""What the requests so far say about a guess. Nothing here changes anything."""

from dataclasses import dataclass
from typing import NamedTuple

from store.program import Effect, EffectVerdict, Enter, GateReport, Goto, Reload
from store.run._plan import Guess, Plan
from store.run.gate import Account, Due, Passage, carries, differences

NO_WRITE = "did not send the write that the old control led to"


class Verdict(NamedTuple):
    effect: EffectVerdict
    report: GateReport


@dataclass(frozen=True)
class Proof:
    plan: Plan
    account: Account

    def owed(self, step: int) -> list[Due]:
        """What the last passing run sent where this step stands."""
        origin = self.plan.owes(step)
        return [] if origin is None else self.account.remembered(origin) or []

    def span(self, step: int) -> list[int]:
        """The steps whose requests can prove a guess at this one.

        They end with the next write. With none before a `goto`, they end with the next request.
        """
        plan = self.plan
        steps: list[int] = []
        sending: list[int] = []
        for each in plan.ids[plan.index(step) :]:
            if steps and isinstance(plan.step(each), Goto | Reload) and not plan.insertion(each):
                break
            steps.append(each)
            owed = [] if plan.is_followed_up(each) else self.owed(each)
            if any(due.effect.is_required for due in owed):
                return steps
            sending += [len(steps)] * bool(owed)
        ends = sending[-1:] if isinstance(plan.step(step), Enter) else sending[:1]
        return steps[: max([1, *ends])]

    def span_of(self, guess: Guess) -> list[int]:
        if self.plan.has(guess.step):
            return [guess.step] if self._has_loaded_its_page(guess) else self.span(guess.step)
        later = [each for each in self.plan.ids if self.plan.origin(each) > guess.origin]
        return self.span(later[0]) if later else []

    def expected(self, step: int) -> list[Effect] | None:
        """The requests that could prove a guess at this step; None if they are not known."""
        if self.account.remembered(self.plan.origin(step)) is None:
            return None
        return [each.effect for each in self._proving(step, self.span(step))]

    def awaited(self, step: int) -> list[Due]:
        """What the old control sent first, unless one of those has come."""
        prompt = [each for each in self.owed(step) if not each.effect.late]
        first = [each for each in prompt if each.effect.is_required]
        first = first or [each for each in prompt if each.effect.kind == "page"]
        if not first and not isinstance(self.plan.step(step), Enter):
            first = [each for each in prompt if each.effect.kind == "read"]
        has_leave = any(each.leave and each.seen.kind != "read" for each in self._during([step]))
        return [] if has_leave or any(map(self.account.came, first)) else first

    def unsent(self, step: int) -> list[Due]:
        """Its writes, until one of those or another has left."""
        required = [each for each in self.owed(step) if each.effect.is_required]
        has_written = any(e.has_left and e.seen.kind == "write" for e in self._during([step]))
        return [] if has_written else required

    def has_left_undone(self, step: int) -> bool:
        """Whether the step should have written or navigated, and has done neither."""
        owed = self.owed(step)
        should = [each for each in owed if each.effect.is_required]
        should = should or [each for each in owed if each.effect.kind == "page"]
        if not should or any(map(self.account.came, should)):
            return False
        kind = should[0].effect.kind
        return not any(
            self.is_the_tasks(e) and e.seen.kind in (kind, "write") for e in self._during([step])
        )

    def lacks_a_write(self, steps: list[int]) -> bool:
        """Whether one of these steps has acted, and has yet to send one of its writes."""
        acted = [each for each in steps if self.account.has_begun(each)]
        acted = [each for each in acted if not self._wrote_as_the_authors(each)]
        missing = (e for step in acted for e in self.owed(step) if not self.account.came(e))
        has_leave = any(each.leave and each.seen.kind == "write" for each in self._during(steps))
        return not has_leave and any(each.effect.is_required for each in missing)

    def is_the_tasks(self, passage: Passage) -> bool:
        """Whether it left, and because of an action."""
        is_own = passage.seen.request.loading and not passage.stands_for
        return passage.has_left and not is_own and not self.account.is_background(passage)

    def is_proved(self, guess: Guess) -> bool:
        """A link is proved by loading the old address, and any other guess by the next write."""
        span = self.span_of(guess)
        if not span:
            return False
        if self.plan.has(guess.step) and self._has_loaded_its_page(guess):
            return True
        later = self._during(list(self.plan.ids[self.plan.index(span[0]) :]))
        has_leave = any(each.leave and each.seen.kind == "write" for each in later)
        stood_for = (each.stands_for for each in later if each.has_left)
        return has_leave or any(each and each.effect.is_required for each in stood_for)

    def verdict(self, guess: Guess) -> Verdict:
        span = self.span_of(guess)
        with_leave = [each for each in self._during(span) if each.leave]
        if unproved := [each for each in with_leave if each.seen.kind == "write"] or with_leave:
            sent = self._sent(guess, unproved[0])
            return _verdict(
                "drifted", f"{sent} another request than before: {unproved[0].seen.shown}"
            )
        required = [e for step in span for e in self.owed(step) if e.effect.is_required]
        if (
            required
            and self.account.has_begun(span[-1])
            and not any(map(self.account.came, required))
        ):
            return _verdict("blocked", NO_WRITE)
        proving = self._proving(guess.step, span)
        writes = [each for each in proving if each.effect.kind == "write"]
        came = [(e.effect, passage) for e in writes or proving if (passage := self.account.came(e))]
        if not came:
            return _verdict("unseen", "sent no request that could prove it")
        for old, passage in came:
            if old.opaque or passage.seen.is_opaque:
                words = f"{passage.seen.shown}, which does not say what it calls"
                return _verdict("opaque", f"{self._sent(guess, passage)} {words}")
        for old, passage in came:
            if passage.ruling.row == 2:
                how = "; ".join(differences(old, passage.seen)) or f"it was {old.shown}"
                words = f"nearly the same request as before: {passage.seen.shown}, but {how}"
                return _verdict("drifted", f"{self._sent(guess, passage)} {words}")
        first = came[0][1]
        sent = self._sent(guess, first)
        if self.lacks_a_write(span):
            words = f"{sent} {first.seen.shown} as before, but not all that came with it"
            return _verdict("drifted", words)
        return _verdict("same", f"{sent} the same request as before: {first.seen.shown}")

    def _wrote_as_the_authors(self, step: int) -> bool:
        """With the gate down, what a step sends is its author's business."""
        writes = (each for each in self.account.passages(step) if each.seen.kind == "write")
        return any(not each.judged and self.is_the_tasks(each) for each in writes)

    def _has_loaded_its_page(self, guess: Guess) -> bool:
        element = guess.attempt.element
        loads = (each for each in self.owed(guess.step) if each.effect.kind == "page")
        is_a_link = guess.chooses_the_control and bool(element and element.href)
        came = filter(None, map(self.account.came, loads))
        return is_a_link and any(each.leave is None for each in came)

    def _proving(self, step: int, span: list[int]) -> list[Due]:
        """A field is proved only by a request that has its value."""
        owed = [
            due for each in span if not self.plan.is_followed_up(each) for due in self.owed(each)
        ]
        entered = (
            self.plan.step(step) if self.plan.has(step) and not self.plan.insertion(step) else None
        )
        if isinstance(entered, Enter):
            return [each for each in owed if carries(each.effect, entered.value)]
        return owed

    def _sent(self, guess: Guess, passage: Passage) -> str:
        if passage.step == guess.step or not self.plan.has(passage.step):
            return "sent"
        return f"led to {self.plan.step(passage.step)}, which sent"

    def _during(self, steps: list[int]) -> list[Passage]:
        return [each for step in steps for each in self.account.passages(step)]


def _verdict(effect: EffectVerdict, words: str) -> Verdict:
    return Verdict(effect, GateReport(words=words))
