"""The gate in a run: it gets each request from the driver's thread, and the steps from the loop."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

from store.program import (
    Code,
    Difference,
    Effect,
    Element,
    Enter,
    GateReport,
    Goto,
    Leave,
    ProgramError,
    Step,
    Upload,
    counted,
    fill_text,
    known_origin,
    new_salt,
    origin_of,
    origin_template,
    parameters_in,
    placeholders,
)
from store.run import _events as events
from store.run._plan import Guess, Plan
from store.run._proof import Proof, Verdict
from store.run._protocols import Gated
from store.run._setup import Setup
from store.run._story import Story
from store.run.gate import (
    Account,
    Due,
    Fate,
    Given,
    Hands,
    Moment,
    Passage,
    Request,
    Ruling,
    Seen,
    differences,
    remembered,
    rule_on,
)

_PASSIVE_ACTIONS = ("hover", "read", "switch_tab")
_NO_STEP = -1  # before the first action, and while a page is loaded again
_MAX_CHANGES = 25  # of one request that are put in words
_MAX_DIFFERENCES = 10  # of one step that a record lists


class Question(NamedTuple):
    """A request that would stop the run. `old` is the nearest remembered one.

    `open_guesses` have acted, and nothing has proved them yet.
    """

    difference: Difference
    seen: Seen
    old: Effect | None
    open_guesses: list[Guess]
    step: int  # in whose time it came

    def lines(self) -> list[str]:
        """For whoever decides: both requests, the new values, and what the steps entered."""
        difference, given = self.difference, self.seen.given
        entered = sorted(given.entered)
        shown = (
            "a secret" if placeholders(template) & given.secret_names else f'"{text[:100]}"'
            for template, text in entered
        )
        lines = [f"The page is about to send: {difference.new}"]
        lines.append(f"The last passing run sent: {difference.old or 'nothing like it'}")
        lines += [f"  - {each}" for each in difference.changes if difference.old]
        if not difference.old:
            fields = [(k, v) for k, v in self.seen.fields.items() if not k.startswith("header ")]
            lines += [f"  - {name} is {part.shown}" for name, part in fields[:_MAX_CHANGES]]
        lines += [f"The steps entered: {', '.join(dict.fromkeys(shown))}"] * bool(entered)
        return [given.secrets.scrub(each) for each in lines]


class Stopped(ProgramError):
    """The gate has dropped a request, or a write has not come."""

    def __init__(self, guess: Guess | None, report: GateReport, question: Question | None) -> None:
        who = "The task"
        if guess and guess.attempt.new_target:
            what = "choice" if guess.by_a_person else "guess"
            which = f"{what} {guess.attempt.new_target} for step {guess.origin + 1}"
            who = f"The {which}"
            if question and question.step != guess.step:
                who = f"After the {which}, step {question.difference.step_index + 1}"
        super().__init__(Code.EFFECT_CHANGED, f"{who} {report.words}.")
        self.guess = guess
        self.report = report
        self.question = question


class Gatekeeper:
    """With a driver that has no gate, it remembers nothing and stops nothing."""

    def __init__(self, setup: Setup, story: Story, plan: Callable[[], Plan]) -> None:
        self._story = story
        self._plan = plan
        self._driver = setup.driver if isinstance(setup.driver, Gated) else None
        known = setup.history.fingerprints.items()
        self._memory = {step: e.requests for step, e in known if e.requests is not None}
        salts = (each.salt for effects in self._memory.values() for each in effects)
        self._salt = next(salts, new_salt())  # the same, so that runs which saw the same share it
        self._account = Account(self._memory)
        self._disposable = setup.options.disposable_origins
        self._given = _given_at_first(setup)
        self._lock = threading.RLock()
        self._step = _NO_STEP  # the last that began to act
        self._writer = _NO_STEP  # the last that did more than look
        self._documents: dict[int, str] = {}  # the page on which each guess acted
        self._stopped: Stopped | None = None
        self._row = setup.row  # until it is marked
        self._has_used_the_row = False
        self._unmarked: ProgramError | None = None  # why the row's writes may not leave
        self._withheld: dict[int, Question] = {}  # a write of a step that only looks
        self._is_by_hand = False
        self._is_finished = False
        self.is_looking = False  # a search is trying a way, and no write has left on it yet
        self.has_leave: Callable[[Question], Leave | None] = lambda question: None
        if self._driver:
            self._driver.intercept(self._may_leave)
        methods = {each.method for effects in self._memory.values() for each in effects}
        if self._row and (not self._memory or "SEND" in methods):
            self.hold()  # a socket's message must wait for the mark too

    @property
    def exists(self) -> bool:
        return self._driver is not None

    @contextlib.contextmanager
    def proof(self) -> Iterator[Proof]:
        with self._lock:
            yield Proof(self._plan(), self._account)

    def hold(self) -> None:
        """Have the driver hold what it only reports on a healthy run."""
        if self._driver:
            self._driver.hold()

    def begin(
        self, id: int, step: Step, control: Element | None, document: str, values: Mapping[str, str]
    ) -> None:
        """The step's action is about to begin."""
        entered = set(self._given.entered)
        if isinstance(step, Enter):
            entered.add((step.value, fill_text(step.value, values)))
        elif isinstance(step, Upload):
            entered.add((step.file, PurePath(fill_text(step.file, values)).name))
        with self._lock:
            changed = {"values": dict(values), "entered": entered, "control": control}
            self._given = dataclasses.replace(self._given, **changed)  # type: ignore[arg-type]
            self._has_used_the_row |= bool(self._row and self._row.columns & parameters_in(step))
            self._step = id
            self._writer = self._writer if step.action in _PASSIVE_ACTIONS else id
            self._account.begin(id)
            proof = Proof(self._plan(), self._account)
            for guess in self._guesses():
                if proof.span_of(guess)[:1] == [id]:
                    self._documents[guess.id] = document

    def chose(self, template: str, value: str) -> None:
        """A list sends an option's value, where the step gave its label."""
        with self._lock:
            entered = {*self._given.entered, (template, value)}
            self._given = dataclasses.replace(self._given, entered=entered)

    def also_remember(self, due: Iterable[Due]) -> None:
        with self._lock:
            self._account.also_remember(due)

    def assert_open(self) -> None:
        if self._unmarked:
            raise self._unmarked
        if self._stopped:
            raise self._stopped

    def reopen(self) -> None:
        self._stopped = None

    def withdraw(self, steps: Collection[int]) -> None:
        """These steps start afresh."""
        with self._lock:
            self._account.withdraw(steps)
            self._withheld = {k: v for k, v in self._withheld.items() if k not in steps}
            self._step = _NO_STEP if self._step in steps else self._step
            self._writer = _NO_STEP if self._writer in steps else self._writer
            self._stopped = None

    def has_changed_the_site(self, step: int) -> bool:
        """Whether one of the task's writes left in the time of this step."""
        with self.proof() as proof:
            writes = (each for each in self._account.passages(step) if each.seen.kind == "write")
            return any(proof.is_the_tasks(each) for each in writes)

    def note_verdicts(self) -> None:
        with self.proof() as proof:
            stopped = self._stopped
            for guess in (each for each in self._guesses() if each.id in self._documents):
                is_blocked = stopped and stopped.guess and stopped.guess.id == guess.id
                verdict = (
                    Verdict("blocked", stopped.report)
                    if stopped and is_blocked
                    else proof.verdict(guess)
                )
                if self._driver and not guess.attempt.refusal:
                    event = events.Judged(
                        guess=guess.id, effect=verdict.effect, gate=verdict.report
                    )
                    self._story.add(event)

    @contextlib.contextmanager
    def by_hand(self) -> Iterator[None]:
        """What a person does in the window is no guess."""
        self._is_by_hand = True
        try:
            yield
        finally:
            self._is_by_hand = False

    def finish(self) -> None:
        """If the gate is up, nothing leaves while the page closes."""
        with self._lock:
            self._is_finished = True
            self.note_verdicts()

    def learned(self, step: int, *, afresh: bool = False) -> tuple[Effect, ...] | None:
        """What this step is to remember. With `afresh`, earlier runs say nothing about it."""
        if not self._driver:
            return None
        plan = self._plan()
        is_another_step = afresh or plan.insertion(step) or plan.is_followed_up(step)
        before = None if is_another_step else self._memory.get(step)
        with self._lock:
            return remembered(self._account.sent_by(step), before, self._salt)

    def _may_leave(self, request: Request) -> bool:
        with self.proof() as proof:
            is_up = self._is_up(proof, request)
            if self._is_finished or self._stopped or self._unmarked:
                could_be_the_rows = self._row and self._has_used_the_row and request.method != "GET"
                return not (is_up or self._stopped or could_be_the_rows)
            seen = Seen(request, self._given, self._account.usual)
            step = self._writer if seen.kind == "write" else self._step
            moment = self._moment(proof, request)
            passage = Passage(step, seen, rule_on(seen, moment), is_up, moment.guessing)
            if is_up:
                passage = self._settled(proof, passage)
            if not self._is_marked_for(proof, passage):
                return False
            if request.source not in ("asset", "image"):
                self._note(proof, passage)
            return passage.has_left

    def _is_marked_for(self, proof: Proof, passage: Passage) -> bool:
        """False if this is the first write of a row, and the store has not taken its mark."""
        row, seen = self._row, passage.seen
        if not (row and self._has_used_the_row and passage.has_left and seen.kind == "write"):
            return True
        is_a_page = seen.request.source == "page"
        if proof.is_the_tasks(passage) or is_a_page or row.columns & set(seen.params):
            try:
                row.mark()
            except ProgramError as error:
                self._unmarked = error
                return False
            self._row = None
        return True

    def _guesses(self) -> list[Guess]:
        return [each for each in self._plan().guesses if each.kind != "wait"]

    def _is_up(self, proof: Proof, request: Request) -> bool:
        """It comes down when every guess is proved, and the page that it was made on has gone."""
        pages = request.documents
        may_be_its_page = (pages is None or each in pages for each in self._documents.values())
        is_unproved = (not proof.is_proved(each) for each in self._guesses())
        return self.is_looking or any(may_be_its_page) or any(is_unproved)

    def _open_guesses(self, proof: Proof) -> list[Guess]:
        return [e for e in self._guesses() if e.id in self._documents and not proof.is_proved(e)]

    def _moment(self, proof: Proof, request: Request) -> Moment:
        plan, account = proof.plan, self._account
        is_planned = plan.has(self._step)
        owes = plan.owes(self._step) if is_planned else None
        guess = plan.control_guess(self._step) if is_planned else None
        return Moment(
            due=account.due(reading=() if owes is None else (owes,)),
            retriable=account.retriable,
            own=account.own,
            background=account.background,
            writes=account.writes,
            hands=self._hands(proof),
            guessing=guess is not None,
            awaited=proof.awaited(self._step) if guess and not request.loading else (),
            unsent=proof.unsent(self._step) if is_planned else (),
            may_read=bool(guess and guess.may_read),
            stays=bool(guess and guess.only_looks),
            is_a_gamble=bool(guess and self._is_a_gamble(proof, guess, request)),
        )

    def _is_a_gamble(self, proof: Proof, guess: Guess, request: Request) -> bool:
        """An unsure guess is not followed to a page, where the old control led to none."""
        is_unsure = guess.chooses_the_control and not guess.convinced
        if not is_unsure or origin_of(request.url) in self._disposable:
            return False
        owed = (each.effect for each in proof.owed(self._step))
        return not any(each.kind == "page" or each.is_required for each in owed)

    def _hands(self, proof: Proof) -> Hands | None:
        hands = Hands()
        control = self._given.control
        for guess in self._open_guesses(proof):
            step = proof.plan.step(guess.step) if guess.chooses_the_control else None
            if isinstance(step, Enter):
                hands = hands._replace(fields=(*hands.fields, step.value))
            elif step and guess.step == self._step and control:
                hands = hands._replace(submit=control.submits, narrows=_only_narrows(guess))
            else:
                return None
        return hands

    def _settled(self, proof: Proof, passage: Passage) -> Passage:
        """What becomes of a request while the gate is up."""
        seen, ruling = passage.seen, passage.ruling
        if ruling.fate is Fate.DROPPED:
            return self._of_a_socket(proof, passage) if seen.request.source == "socket" else passage
        if ruling.fate is Fate.LEAVES:
            return self._with_proof(proof, passage)
        question = self._question(proof, passage)
        if leave := "allowed" if self._is_by_hand else self.has_leave(question):
            self._differed(passage, question.difference, leave)
            return passage._replace(leave=leave)
        guess = proof.plan.control_guess(self._step) if proof.plan.has(self._step) else None
        if self._step == _NO_STEP:  # the page is being loaded again
            return passage
        if guess and guess.only_looks and seen.request.source != "page":
            if seen.kind == "write":
                if guess.kind == "open":  # a notice may well save that it was closed
                    self._withheld.setdefault(guess.step, question)
                self._differed(passage, question.difference, "dropped")
            return passage
        self._stop(passage, question)
        return passage

    def _of_a_socket(self, proof: Proof, passage: Passage) -> Passage:
        """A message is dropped, unless it stands for a remembered one and somebody gives leave."""
        question = self._question(proof, passage)
        leave = self.has_leave(question) if passage.ruling.twin else None
        self._differed(passage, question.difference, leave or "dropped")
        return passage._replace(leave=leave)

    def _with_proof(self, proof: Proof, passage: Passage) -> Passage:
        twin = passage.ruling.twin
        if twin and twin.effect.is_required and self._withheld:
            # A way whose opener writes too is not the old one, though it leads to the old write.
            stopped = passage._replace(ruling=Ruling(6, Fate.STOPS))
            question = next(iter(self._withheld.values()))
            self._stop(stopped, question._replace(open_guesses=self._open_guesses(proof)))
            return stopped
        if twin and twin.decided:
            old = self._memory[twin.step][twin.place]
            question = self._question(
                proof, passage._replace(ruling=Ruling(6, Fate.STOPS, twin._replace(effect=old)))
            )
            self._differed(passage, question.difference, "decided")
            return passage._replace(leave="decided")
        return passage

    def _question(self, proof: Proof, passage: Passage) -> Question:
        seen, twin = passage.seen, passage.ruling.twin
        if twin:
            changes = differences(twin.effect, seen)
        elif self._account.writes is None:
            changes = ["no passing run has shown what the task sends"]
        else:
            changes = ["the last passing run sent nothing like it here"]
        rest = len(changes) - _MAX_CHANGES
        more = [f"it has {counted(rest, 'more difference')}"] * (rest > 0)
        difference = Difference(
            step_index=max(self._story.now.origin(passage.step), 0),
            fate="stopped",
            old=twin.effect.shown if twin else "",
            new=seen.shown,
            changes=(*changes[:_MAX_CHANGES], *more),
        )
        old = twin.effect if twin else None
        return Question(difference, seen, old, self._open_guesses(proof), passage.step)

    def _stop(self, passage: Passage, question: Question) -> None:
        self._differed(passage, question.difference, "stopped")
        acted = [each for each in self._guesses() if each.id in self._documents]
        words = f"was stopped before it sent {question.difference}"
        report = GateReport(words=words, stopped=question.difference.new)
        self._stopped = Stopped(
            next(reversed(question.open_guesses or acted), None), report, question
        )

    def _differed(self, passage: Passage, difference: Difference, fate: str) -> None:
        difference = difference.copy_with(fate=fate)
        known = self._story.now.differences.get(passage.step, [])
        has_room = len(known) < _MAX_DIFFERENCES or passage.seen.kind == "write"
        if difference not in known and has_room and passage.step != _NO_STEP:
            self._story.add(events.Differed(step=passage.step, difference=difference))

    def _note(self, proof: Proof, passage: Passage) -> None:
        """A write is in the journal before it leaves."""
        seen = passage.seen
        is_a_write = seen.kind == "write" and not seen.is_retry and passage.step != _NO_STEP
        # A page that posts the run's values as it loads does so for the task.
        is_handed_on = (
            passage.has_left and seen.request.source == "page" and is_a_write and seen.params
        )
        if is_a_write and (proof.is_the_tasks(passage) or is_handed_on):
            sent = events.Sent(step=passage.step, request=seen.shown, params=seen.params)
            self._story.add(sent)
            self.is_looking = False
        if passage.stands_for and seen.kind == "page":
            self.is_looking = False
        self._account.note(passage)


def _only_narrows(guess: Guess) -> bool:
    """Whether several controls matched, and it took one that is named as the old one was."""
    old, new = guess.attempt.old_element, guess.attempt.element
    return guess.attempt.ambiguous and guess.convinced and bool(old) and str(old) == str(new)


def _given_at_first(setup: Setup) -> Given:
    program = setup.program
    origins: dict[str, str] = {}
    # An origin goes by its `goto` first, so that {{site}} is the same site on staging.
    visited = [step.url for step in program.steps if isinstance(step, Goto)]
    for template in (*visited, *program.scope):
        if origin := known_origin(template, setup.params):
            origins.setdefault(origin, origin_template(template))
    secret_names = {name for name, param in program.params.items() if param.secret}
    return Given(origins=origins, secrets=setup.secrets, secret_names=secret_names)
