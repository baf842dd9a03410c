"""`--mend`: try the likeliest way, go back, and try the next, until the remembered write comes.

While it looks, no write leaves. If no way leads to the remembered write, the way to its
*counterpart* is taken: the write of a control that is convincingly the old one, or one that carries
the task's own values. That leaves only on a person's word.
"""

import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from store.program import (
    Code,
    Diagnosis,
    Enter,
    Leave,
    ProgramError,
    move_in_words,
    target_of,
)
from store.run import LostValue
from store.run import _events as events
from store.run._context import Context
from store.run._events import Ending
from store.run._expecting import WriteRefused
from store.run._gatekeeper import Question, Stopped
from store.run._guessing import guess
from store.run._impostors import goes_by_place
from store.run._loop import Mender
from store.run._plan import Guess, Plan
from store.run._retracing import Look, first_open_index, is_fragile, take
from store.run._stops import Stop
from store.run.gate import (
    carries_its_values,
    has_its_address,
    keeps_its_keys,
    only_gains_or_loses,
    says_the_same,
)
from store.run.search._precedents import Precedents
from store.run.search._way import A_LONG_SHOT, Way
from store.run.search._ways import ways_at

SEARCH_SECONDS = 60  # of looking in one task, after which no further way is begun
_WITH_A_COUNTERPART_SECONDS = 12  # for which a better way is still looked for
_FOR_PROGRESS = 3.0  # by which the ways of a stop are cheaper, if it came later than the last

AskAPerson = Callable[[Question], bool]


@dataclass(frozen=True)
class _Point:
    """A stop from which ways lead on."""

    plan: Plan
    step: int | None
    look: Look
    cost: float


@dataclass(order=True, frozen=True)
class _Option:
    cost: float
    turn: int
    way: Way = field(compare=False)
    point: _Point = field(compare=False)


@dataclass(frozen=True)
class _Counterpart:
    plan: Plan
    ending: Ending
    origin: str
    found_at: float


@dataclass
class _Stretch:
    """The search between two writes. `begins_after` is the last step that cannot be taken back."""

    begins_after: int | None
    first_plan: Plan
    first_ending: Ending
    options: list[_Option] = field(default_factory=list)
    trying: _Option | None = None
    known: set[object] = field(default_factory=set)  # the ways that have been among the options
    counterpart: _Counterpart | None = None
    is_retaking: bool = False


class Search(Mender):
    """For one run. With `ask`, a person is at hand to allow a counterpart."""

    def __init__(self, ask: AskAPerson | None = None) -> None:
        self._ask = ask
        self._stretch: _Stretch | None = None
        self._left: _Stretch | None = None  # the one that it has just given up
        self._has_returned = False
        self._chosen: set[int] = set()  # the guesses of a way that has been given its word
        self._habits: set[str] = set()  # what the page now sends in the place of nothing
        self._turns = itertools.count()
        self._seconds_left: float = SEARCH_SECONDS
        self._looking_since = 0.0

    def start(self, run: Context) -> None:
        self._run = run
        self._disposable = run.options.disposable_origins
        self._precedents = Precedents(run)
        run.gate.hold()
        run.gate.has_leave = self.leave_for
        run.is_left_to_the_mender = self._has_a_better_way

    def mend(self, stop: Stop) -> Ending | None:
        run, stretch = self._run, self._stretch
        if not run.gate.exists:
            return stop.ending
        first_open = first_open_index(run)
        begins_after = run.plan.ids[first_open - 1] if first_open else None
        if stretch and run.gate.is_looking:
            self._seconds_left -= time.monotonic() - self._looking_since
        self._looking_since = time.monotonic()
        if not stretch or stretch.begins_after != begins_after:
            if _no_edit_helps(stop):
                return self._end(None, stop.ending)
            stretch = self._stretch = _Stretch(begins_after, run.plan, stop.ending)
        elif (
            stretch.is_retaking
            and stretch.counterpart
            and isinstance(stop.error, Stopped)
            and stop.error.question
        ):
            return self._end(stretch, stop.ending)
        self._learn_from(stretch, stop)
        while option := self._next_option(stretch):
            if self._begin(stretch, option):
                return None
        return self._take_the_counterpart(stretch)

    def goes_on_from(self, stop: Stop) -> bool:
        """For a person who takes over where the search finds no way. The run returns there."""
        run = self._run
        if self._has_returned:
            self._has_returned = run.gate.is_looking = False
            return False
        if self.mend(stop) is None:
            return True
        left, self._left = self._left, None
        if not left or left.first_plan == run.plan or left.is_retaking:
            return False
        run.tell("no way was found")
        self._has_returned = run.gate.is_looking = True
        take(run, left.first_plan, redoing=next(iter(run.plan.ids[first_open_index(run) :]), None))
        return True

    def leave_for(self, question: Question) -> Leave | None:
        """The gate asks this, from the browser's thread, about a request that it would stop."""
        guesses, seen = question.open_guesses, question.seen
        is_disposable = seen.origin in self._disposable
        is_chosen = {each.id for each in guesses} <= self._chosen
        if is_chosen and (guesses or not self._run.gate.is_looking):
            return self._word_for(question)
        if is_disposable and seen.kind == "read" and not seen.destroys:
            return "disposable"
        if not self._is_a_counterpart(question):
            return None
        can_wait = _is_far_from_the_old(question) and not is_fragile(self._run)
        leave = None if can_wait else self._word_for(question)
        if leave:
            self._chosen |= {each.id for each in guesses}
        return leave

    def _has_a_better_way(self, id: int) -> bool:
        """Than a repairer's guess: a decision, or this run's own choice for the same target."""
        run = self._run
        edited = [each.attempt.old_target for each in run.plan.guesses if each.kind == "use"]
        return target_of(run.plan.step(id)) in edited or any(self._precedents.ways_for(id))

    def _word_for(self, question: Question) -> Leave | None:
        leave: Leave | None = None
        if question.seen.origin in self._disposable:
            leave = "disposable"
        elif self._ask and self._ask(question):
            leave = "allowed"
        if leave and not question.old:
            self._habits.add(question.seen.shown)
        return leave

    def _is_a_counterpart(self, question: Question) -> bool:
        """A neighbour's write is none, nor is what a mere look sends."""
        guesses, old, seen = question.open_guesses, question.old, question.seen
        choices = [each for each in guesses if not each.only_looks]
        is_a_looks = any(each.only_looks and each.step == question.step for each in guesses)
        if not guesses or is_a_looks or any(each.is_a_neighbour for each in choices):
            return False
        if any(each.is_a_long_shot for each in choices):
            return old is not None and says_the_same(old, seen)
        if old and only_gains_or_loses(old, seen):
            return True
        if old and carries_its_values(old, seen):
            # Any form sends what is typed into it, be it a search or a chat.
            is_the_old_form = has_its_address(old, seen) or keeps_its_keys(old, seen)
            return is_the_old_form or not _has_typed_elsewhere(self._run, guesses)
        if not old and seen.shown in self._habits:
            return True
        leads_away = seen.kind != "write" and (seen.is_outside or bool(old and old.kind == "write"))
        return all(each.convinced for each in choices) and not leads_away

    def _learn_from(self, stretch: _Stretch, stop: Stop) -> None:
        """What this stop says of the way that was tried, and which ways lead on from it."""
        run, trying = self._run, stretch.trying
        question = stop.error.question if isinstance(stop.error, Stopped) else None
        if question and not stretch.counterpart and self._is_a_counterpart(question):
            origin, now = question.seen.origin, time.monotonic()
            stretch.counterpart = _Counterpart(run.plan, stop.ending, origin, now)
        if trying and trying.way.changes:
            tried = f"{trying.way}: {_what_came_of_it(stop)}"
            run.story.add(events.Withdrew(tried=tried))
        if trying and _fell_behind(stop, trying):
            stretch.options.clear()  # the page does not come back as it was
            return
        ways = ways_at(stop)
        if stop.step is not None and not stop.has_acted and not run.plan.control_guess(stop.step):
            ways = [*self._precedents.ways_for(stop.step), *ways]
        if (
            stop.last_acted is not None
            and not run.plan.guesses_on(stop.last_acted)
            and stop.has_acted
        ):
            ways = [*self._precedents.ways_for(stop.last_acted), *ways]
        if not ways:
            return
        point = _Point(run.plan, stop.step, Look.of(run), _cost_at(stop, trying))
        for way in ways:
            key = (
                (way.reconsiders,)
                if way.reconsiders is not None
                else (str(way), _standing(run.plan))
            )
            if key not in stretch.known:
                stretch.known.add(key)
                heapq.heappush(
                    stretch.options, _Option(point.cost + way.cost, next(self._turns), way, point)
                )

    def _next_option(self, stretch: _Stretch) -> _Option | None:
        now, counterpart = time.monotonic(), stretch.counterpart
        if self._seconds_left < now - self._looking_since or stretch.is_retaking:
            return None
        if counterpart and self._may_get_a_word(counterpart):
            is_time = now > counterpart.found_at + _WITH_A_COUNTERPART_SECONDS
            stretch.options[:] = [
                e for e in stretch.options if e.way.cost < A_LONG_SHOT and not is_time
            ]
            heapq.heapify(stretch.options)
        return heapq.heappop(stretch.options) if stretch.options else None

    def _begin(self, stretch: _Stretch, option: _Option) -> bool:
        """False if the rules forbid the way, or the run cannot get there."""
        run, way, plan = self._run, option.way, option.point.plan
        run.gate.is_looking = True
        try:
            if way.reconsiders is None:
                plan = guess(run, plan, way.changes, by="search")
                run.tell(f"trying: {way}")
            else:
                plan = plan.without_choice(way.reconsiders, run.setup.program)
            is_on_its_branch = run.plan.shared_with(plan) >= option.point.plan.shared_with(plan)
            look = option.point.look if is_on_its_branch and way.reconsiders is None else None
            take(run, plan, redoing=way.reconsiders, look=look)
        except ProgramError as error:
            if error.code == Code.REJECTED:
                run.story.add(events.Withdrew(tried=f"{way}: {error.message}"))
            if error.is_the_stores:
                raise
            return False
        run.pause_at = way.reconsiders
        stretch.trying = option
        return True

    def _take_the_counterpart(self, stretch: _Stretch) -> Ending | None:
        run, counterpart = self._run, stretch.counterpart
        if not counterpart:
            return self._end(stretch, stretch.first_ending)
        if stretch.is_retaking or not self._may_get_a_word(counterpart):
            return self._end(stretch, counterpart.ending)
        stretch.is_retaking, stretch.trying = True, None
        self._chosen |= {each.id for each in counterpart.plan.guesses}
        run.tell("taking the way to the changed request")
        run.gate.is_looking = True
        redoing = next(iter(run.plan.ids[first_open_index(run) :]), None)
        take(run, counterpart.plan, redoing=redoing)
        return None

    def _may_get_a_word(self, counterpart: _Counterpart) -> bool:
        return self._ask is not None or counterpart.origin in self._disposable

    def _end(self, stretch: _Stretch | None, ending: Ending) -> Ending:
        self._stretch, self._left = None, stretch
        self._run.gate.is_looking = False
        counterpart = stretch.counterpart if stretch else None
        if not counterpart or not ending.diagnosis:
            return ending
        moves = (each for each in counterpart.plan.guesses if each.kind != "wait")
        way = ", then ".join(move_in_words(e.kind, e.attempt.new_target) for e in moves)
        message = f"The likeliest way is: {way}. {ending.error.message}"
        return ending.copy_with(diagnosis=Diagnosis(kind="request_changed", message=message))


def _is_far_from_the_old(question: Question) -> bool:
    """Then another way may still lead to the remembered write, or to the remembered page."""
    old, seen = question.old, question.seen
    if not old or only_gains_or_loses(old, seen):
        return False
    return seen.kind == "write" or (seen.kind == "page" and not has_its_address(old, seen))


def _has_typed_elsewhere(run: Context, guesses: list[Guess]) -> bool:
    """Whether, since the first of these, a value went into a field that may not be the old one."""
    plan, first = run.plan, min(each.origin for each in guesses)

    def is_in_doubt(id: int) -> bool:
        if chosen := plan.control_guess(id):
            return not chosen.convinced
        then, now, target = run.remembered(id), run.seen.get(id), plan.target(id)
        if not (then and now and target):
            return False
        return goes_by_place(target) and then.element.name != now.element.name

    later = (each for each in plan.ids if plan.origin(each) >= first and not plan.insertion(each))
    return any(isinstance(plan.step(each), Enter) and is_in_doubt(each) for each in later)


def _no_edit_helps(stop: Stop) -> bool:
    sight = stop.sight
    is_down = not sight or sight.status in (0, 401) or sight.status >= 500
    return is_down or isinstance(stop.error, WriteRefused | LostValue)


def _fell_behind(stop: Stop, trying: _Option) -> bool:
    """Whether the run did not even get back to the page on which the way was found."""
    then = trying.point
    if stop.step is None or trying.way.reconsiders is not None:
        return False
    first_changed = min(then.plan.index(each.at) for each in trying.way.changes)
    if stop.plan.index(stop.step) == first_changed and not stop.has_acted:
        still_there = then.look.controls & Look.of(stop.run).controls
        return len(still_there) < len(then.look.controls) / 4
    return then.plan.has(stop.step) and then.plan.index(stop.step) < first_changed


def _cost_at(stop: Stop, trying: _Option | None) -> float:
    if not trying:
        return 0
    if trying.way.reconsiders is not None:
        return trying.point.cost
    origins = {stop.plan.origin(e.at) if stop.plan.has(e.at) else e.at for e in trying.way.changes}
    is_at_a_later_step = stop.step is None or stop.plan.origin(stop.step) > max(origins)
    has_found_more = stop.step is None or stop.plan.origin(stop.step) > max(origins) + 1
    is_convinced = all(each.convinced for each in trying.way.changes)
    if is_at_a_later_step and (is_convinced or has_found_more):
        return trying.point.cost - _FOR_PROGRESS
    # What a look has shown is worth a try before the page is closed again.
    return trying.cost - _FOR_PROGRESS - 0.5


def _standing(plan: Plan) -> tuple[object, ...]:
    return tuple((each.kind, each.origin, each.attempt.new_target) for each in plan.guesses)


def _what_came_of_it(stop: Stop) -> str:
    if isinstance(stop.error, Stopped):
        return f"it {stop.error.report.words}"
    if stop.missed:
        return f"{stop.run.shown(stop.missed[0])} did not come true"
    if not stop.target:
        return "it failed"
    why = (
        f" ({stop.failure.message.rstrip('.')})" if stop.failure.code == Code.ACTION_FAILED else ""
    )
    return f"then {stop.run.shown(stop.target)} could not be used{why}"
