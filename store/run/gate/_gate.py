"""The gate of one run: what each step should send, what it has sent, and the verdict on a guess."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from store.program import Effect, EffectVerdict, GateReport, Given
from store.run.gate._learning import remembered, with_any_cursor
from store.run.gate._table import Fate, Moment, Ruling, Seen, rule_on

MAX_WRITES = 200  # that one step remembers
MAX_OTHERS = 20  # reads, and the page's own requests of each kind, that one step remembers


@dataclass(frozen=True)
class Guess:
    """`last_step` is the last whose requests can prove it, and `value` marks what it typed."""

    step: int
    last_step: int
    convinced: bool = True
    value: Given | None = None


@dataclass
class Look:
    """A click that only looks for a control. Without `may_read`, it may not fetch data either."""

    may_read: bool
    tried_to_act: bool = False


class Verdict(NamedTuple):
    effect: EffectVerdict
    report: GateReport


@dataclass
class _Expected:
    """A remembered request, and the one of this run that matched it."""

    effect: Effect
    came: Seen | None = None
    drift: str = ""


@dataclass
class _Step:
    before: Sequence[Effect] | None  # None if no passing run has shown what it sends
    expected: list[_Expected]
    sent: list[Effect] = field(default_factory=list)
    acted: bool = False


class Gate:
    """It sees every request of a run. Until the first guess, all of them leave."""

    def __init__(self, memory: Sequence[Sequence[Effect] | None]) -> None:
        self._steps = [_step_with(effects) for effects in memory]
        self._index = 0
        self._writer = 0  # the step that a write belongs to
        self._guesses: dict[int, Guess] = {}
        self._retriable: list[Effect] = []
        self._let_through: dict[int, str] = {}  # by step, in words
        self._blocked: dict[int, GateReport] = {}  # by the step of the guess that came last
        self._stopped: tuple[int, GateReport] | None = None
        self.is_up = False
        everything = [each for effects in memory for each in effects or ()]
        self._own = [each for each in everything if each.own]
        self._written_to = [e.origin for e in everything if e.kind == "write" and not e.incidental]
        self._has_memory = any(effects is not None for effects in memory)

    @property
    def stop(self) -> tuple[int, GateReport] | None:
        """After a stop nothing leaves, until `reopen`."""
        return self._stopped

    def begin(self, index: int, *, is_passive: bool = False) -> None:
        """This step's action begins. If it only looks, a write is still the last action's."""
        self._index = index
        self._writer = self._writer if is_passive else index
        self._steps[index].acted = True

    @property
    def guesses(self) -> list[Guess]:
        return list(self._guesses.values())

    def put_up(self) -> None:
        self.is_up = True

    def add(self, guess: Guess) -> None:
        self._guesses[guess.step] = guess
        self.put_up()

    def reopen(self) -> bool:
        """Whether it had stopped a request."""
        had_stopped = self._stopped is not None
        self._stopped = None
        return had_stopped

    def take_back(self, index: int) -> None:
        """The step starts afresh, and is no guess any more. The gate stays up."""
        for by_step in (self._guesses, self._blocked, self._let_through):
            by_step.pop(index, None)
        if index < len(self._steps):
            self._steps[index] = _step_with(self._steps[index].before)
        self._index = min(self._index, max(index - 1, 0))
        self.reopen()

    def splice(self, index: int, removed: int, inserted: int) -> None:
        """An edit has changed the steps. It is a guess too, so the gate goes up."""
        self._steps[index : index + removed] = [_step_with(()) for _ in range(inserted)]
        self._index = min(self._index, len(self._steps) - 1)
        self.put_up()

    def hand_on(self, index: int, later: int) -> None:
        """A later step is to send what this one has not, as after a new confirmation."""
        step = self._steps[index]
        self._steps[later] = _step_with([each.effect for each in step.expected if not each.came])
        step.expected = [each for each in step.expected if each.came]
        step.before = None

    def look_at(self, seen: Seen, look: Look) -> bool:
        """Whether a request may leave during a look. Only the page's own writes do."""
        moment = Moment(own=self._own, written_to=self._written_to, guessing=True)
        ruling = rule_on(seen, moment)
        if ruling.row == 3 and seen.effect.kind != "page":
            return True
        follows_a_link = seen.effect.kind == "page"
        look.tried_to_act |= ruling.fate is Fate.STOPS or follows_a_link
        may_load = look.may_read or seen.source == "asset"
        return ruling.fate is Fate.LEAVES and may_load and not follows_a_link

    def judge(self, seen: Seen) -> Ruling:
        """The table's row for the request. Call `settle` with what is then done with it."""
        if self._stopped:
            return Ruling(6, Fate.DROPPED)
        ruling = rule_on(seen, self._moment(seen))
        if ruling.twin is not None and (lack := self._lacks_a_value(seen, ruling.twin)):
            ruling = Ruling(6, Fate.STOPS, lack)
        return ruling if self.is_up else ruling._replace(fate=Fate.LEAVES)

    def settle(self, seen: Seen, ruling: Ruling, *, let_through: bool = False) -> bool:
        """Whether it leaves. `let_through` is a person's word for one that would stop the run."""
        if ruling.fate is Fate.STOPS and not let_through:
            words = f"was stopped before it sent {seen.shown}: {ruling.how}"
            last_guess = max(self._guesses, default=self._index)
            self._blocked[last_guess] = GateReport(words=words, stopped=seen.shown)
            self._stopped = last_guess, self._blocked[last_guess]
        if ruling.fate is not Fate.LEAVES and not let_through:
            return False
        if let_through:
            words = f"sent {seen.shown}, which a person let through: {ruling.how}"
            self._let_through[self._index] = words
        if ruling.twin is not None:
            twin = self._due(seen)[ruling.twin]
            twin.came, twin.drift = seen, ruling.how
        self._note(seen, ruling)
        return True

    def expected(self, first: int, last: int) -> list[Effect] | None:
        """What these steps sent because of their actions, if that is known of the first."""
        if self._steps[first].before is None:
            return None
        return [each.effect for each in self._expected(first, last)]

    def _is_missing(self, first: int, last: int) -> bool:
        """Whether these steps should write, and none of their writes has come."""
        required = [each for each in self._expected(first, last) if each.effect.is_required]
        return bool(required) and not any(each.came for each in required)

    def is_incomplete(self, first: int, last: int) -> bool:
        """Whether one of these steps has acted, and has yet to send one of its writes."""
        acted = [step for step in self._steps[first : last + 1] if step.acted]
        return any(e.effect.is_required and not e.came for step in acted for e in step.expected)

    def has_acted_on_the_site(self, index: int) -> bool:
        return any(e.kind != "read" and e.is_the_actions for e in self._steps[index].sent)

    def has_left_undone(self, index: int) -> bool:
        """Whether the step should have written or navigated, and has done neither."""
        expected = [each.effect for each in self._expected(index, index)]
        should = any(each.is_required or each.kind == "page" for each in expected)
        return should and self._steps[index].acted and not self.has_acted_on_the_site(index)

    def verdict(self, guess: Guess) -> Verdict:
        if guess.step in self._blocked:
            return Verdict("blocked", self._blocked[guess.step])
        for index in range(guess.step, guess.last_step + 1):
            if words := self._let_through.get(index):
                return _verdict("drifted", words)
        has_had_its_turn = self._steps[guess.last_step].acted
        if has_had_its_turn and self._is_missing(guess.step, guess.last_step):
            return _verdict("blocked", "did not send the write that the old control led to")
        return self._proof_of(guess)

    def learned(self, index: int, *, afresh: bool = False) -> tuple[Effect, ...]:
        """What this step is to remember. With `afresh`, earlier runs say nothing about it."""
        step = self._steps[index]
        return remembered(step.sent, self._own, None if afresh else step.before)

    def _proof_of(self, guess: Guess) -> Verdict:
        expected = self._expected(guess.step, guess.last_step)
        if guess.value:
            expected = [each for each in expected if guess.value in each.effect.marks]
        writes = [each for each in expected if each.effect.kind == "write"]
        proof = [(each, each.came.shown) for each in writes or expected if each.came]
        if not proof:
            return _verdict("unseen", "sent no request that could prove it")
        for each, shown in proof:
            if each.effect.opaque or (each.came and each.came.effect.opaque):
                return _verdict("opaque", f"sent {shown}, which does not say what it calls")
        for each, shown in proof:
            if each.drift:
                words = f"sent nearly the same request as before: {shown}, but {each.drift}"
                return _verdict("drifted", words)
        if self.is_incomplete(guess.step, guess.last_step):
            return _verdict(
                "drifted", f"sent {proof[0][1]} as before, but not all that came with it"
            )
        return _verdict("same", f"sent the same request as before: {proof[0][1]}")

    def _expected(self, first: int, last: int) -> list[_Expected]:
        steps = self._steps[first : last + 1]
        return [each for step in steps for each in step.expected if each.effect.is_the_actions]

    def _moment(self, seen: Seen) -> Moment:
        open_guesses = [each for each in self._guesses.values() if each.last_step >= self._index]
        guess = self._guesses.get(self._index)
        return Moment(
            due=[each.effect for each in self._due(seen)],
            retriable=self._retriable,
            own=self._own,
            written_to=self._written_to if self._has_memory else None,
            convinced=all(each.convinced for each in open_guesses),
            guessing=bool(guess),
            awaiting=bool(guess and self._is_awaiting(guess)),
        )

    def _due(self, seen: Seen) -> list[_Expected]:
        """A write is due once. One that a timer sends may come in the time of another step."""
        here = self._steps[self._index].expected
        if seen.effect.kind != "write":
            return [each for each in here if each.effect.kind != "write"]
        earlier = [e for step in self._steps[: self._index] if step.acted for e in step.expected]
        later = [e for step in self._steps[self._index + 1 :] for e in step.expected]
        next_steps = self._steps[self._index + 1 : self._index + 2]
        guess = self._guesses.get(self._index)
        answers_a_guessed_click = guess and not guess.value and not seen.effect.late
        early = [] if answers_a_guessed_click else [e for s in next_steps for e in s.expected]
        candidates = [*here, *earlier, *early, *(each for each in later if each.effect.late)]
        return [each for each in candidates if each.effect.kind == "write" and not each.came]

    def _is_awaiting(self, guess: Guess) -> bool:
        """Whether the guess has yet to write or navigate, or if it is unsure, to read."""
        prompt = [e for e in self._expected(guess.step, guess.step) if not e.effect.late]
        first = [e for e in prompt if e.effect.is_required] or [
            e for e in prompt if e.effect.kind == "page"
        ]
        if not first and not guess.convinced:
            first = [each for each in prompt if each.effect.method == "GET"]
        has_done_it = any(each.came for each in first) or guess.step in self._let_through
        return bool(first) and not has_done_it

    def _lacks_a_value(self, seen: Seen, twin: int) -> str | None:
        """Why it is another request, if it lacks a guessed field's value that the old one had."""
        old = self._due(seen)[twin].effect
        for guess in self._guesses.values():
            is_open = guess.last_step >= self._index and old.kind == "write"
            if is_open and guess.value in old.marks and guess.value not in seen.effect.marks:
                return f"it lacks the value of step {guess.step + 1}"
        return None

    def _note(self, seen: Seen, ruling: Ruling) -> None:
        if seen.source in ("asset", "image"):
            return
        effect = with_any_cursor(seen.effect) if seen.polls else seen.effect
        if seen.is_retry and effect in self._retriable:
            self._retriable.remove(effect)
            return
        if effect.kind == "write" and not seen.is_retry:
            self._retriable = [*self._retriable[-MAX_OTHERS:], effect]
        if ruling.row == 3 and effect.kind == "write":
            effect = effect.copy_with(own=True)
        if effect.own and not self.is_up and effect not in self._own:
            self._own = [*self._own[-MAX_WRITES:], effect]
        index = min(self._writer, self._index) if effect.kind == "write" else self._index
        sent = self._steps[index].sent
        alike = [each for each in sent if (each.kind, each.own) == (effect.kind, effect.own)]
        if effect.kind == "write" and not effect.own:
            has_room = len(alike) < MAX_WRITES
        else:
            has_room = len(alike) < MAX_OTHERS and effect not in alike
        if has_room:
            sent.append(effect)


def _step_with(before: Sequence[Effect] | None) -> _Step:
    return _Step(before, [_Expected(each) for each in before or () if not each.own])


def _verdict(effect: EffectVerdict, words: str) -> Verdict:
    return Verdict(effect, GateReport(words=words))
