"""`store run --mend`: at a stop, the first of these moves that fits is made.

confirm  the action's write did not come, and a dialog opened: insert the click that confirms
dismiss  something covers the control: insert an optional click that closes it
use      the control is there under another role, perhaps renamed too: use it
open     it is not shown: insert the clicks that reveal it
drop     the step only opened something, and the next target is there already

Whatever is then clicked is a guess behind the gate. The edit is held for a person, and never
committed by the run.
"""

import time
from collections import defaultdict
from typing import NamedTuple

from store.program import Click, Code, Diagnosis, Target
from store.rules import target_key, why_unrepairable
from store.run._context import Context
from store.run._editing import Editor, accept_dialog
from store.run._loop import Mender
from store.run._protocols import Exploring, Opener
from store.run._stops import Stop
from store.run.search._looking import Looker, Way
from store.run.search._options import Options, Pick

SEARCH_SECONDS = 20  # after which one stop's search starts no further look
MAX_STOPS = 4  # at one step
_NO_EDIT_HELPS = ("site_error", "form_error", "ambiguous")


class Choice(NamedTuple):
    openers: tuple[Target, ...]
    target: Target


Choices = dict[str, Choice]  # by the key of the target that was mended


class Search(Mender):
    """For one run. `proven` has the choices of the batch's runs that passed."""

    def __init__(self, proven: Choices) -> None:
        self._proven = proven
        self.made: Choices = {}
        self._stops = defaultdict[int | None, int](int)  # by a step's index in the stored version
        self._tried = defaultdict[int | None, set[Target]](set)
        self._is_at_a_stop = False

    def start(self, run: Context) -> None:
        self._run = run
        if isinstance(run.setup.driver, Exploring):
            run.gate.hold()  # once the browser's own dialog is open, the page cannot be told
            run.setup.driver.on_confirm(self._accepts_the_browsers_dialog)

    def mend(self, stop: Stop, diagnosis: Diagnosis, editor: Editor) -> bool:
        run = self._run
        self._editor = editor
        self._deadline = time.monotonic() + SEARCH_SECONDS
        origin = self._origin(editor.index)
        self._stops[origin] += 1
        if (
            not run.gate.exists
            or diagnosis.kind in _NO_EDIT_HELPS
            or self._stops[origin] > MAX_STOPS
        ):
            return False
        was_stopped = run.gate.reopen()
        self._is_at_a_stop = True
        try:
            if stop.new_dialog and not was_stopped and self._confirm():
                return True
            return self._after_a_guess() or (not editor.has_acted and self._mend_step(editor.index))
        finally:
            self._is_at_a_stop = False

    def _confirm(self) -> bool:
        acted = self._run.found.record().last_dispatched_step
        if acted is None or why_unrepairable(self._run.plan.program, acted):
            return False
        pick = Options(self._run, self._editor.index).confirmation()
        if pick:
            self._editor.insert([_click(pick)], "confirm", ref=pick.element.ref)
        return pick is not None

    def _accepts_the_browsers_dialog(self) -> bool:
        run = self._run
        index = run.found.record().last_dispatched_step
        if index is None or self._is_at_a_stop or not run.gate.has_left_undone(index):
            return False
        step = run.plan.program.steps[index]
        is_free = not (step.dialog or why_unrepairable(run.plan.program, index))
        if not is_free or self._origin(index) is None or Options(run, index).is_barred("accept"):
            return False
        accept_dialog(run, index)
        return True

    def _after_a_guess(self) -> bool:
        """A guess that sent nothing may have been the opener. If not, its step is searched."""
        run, editor = self._run, self._editor
        index = editor.guess_to_take_back()
        if index is None or self._origin(index) is None:
            return False
        options = Options(run, index)
        attempt = run.found.attempts.get(index)
        looker = Looker(run, options, self._deadline)
        if attempt and attempt.element and attempt.new_target:
            guess = Pick(attempt.element, attempt.new_target)
            shown = run.found.shown_before_guess
            is_an_opener = not (attempt.gate and attempt.gate.stopped)
            if is_an_opener and (way := looker.way_through((guess,), shown)):
                return self._take(index, options, way)
            self._tried[self._origin(index)].add(guess.target)
            if is_an_opener and index == editor.index:
                looker.close(guess, shown, ())
        was_opened_for_it = index > 0 and run.plan.steps[index - 1].done
        return index == editor.index and not was_opened_for_it and self._mend_step(index)

    def _mend_step(self, index: int) -> bool:
        options = Options(self._run, index)
        bar = why_unrepairable(self._run.plan.program, index)
        if not options.target or (bar and bar[0] == Code.UNVERIFIABLE):
            return False
        looker = Looker(self._run, options, self._deadline)
        needs_another_target = not (bar or self._origin(index) is None or options.own_control())
        if needs_another_target and self._as_before(index, options, looker):
            return True
        if options.is_covered():
            # A dialog that the click before has opened may be where the control has moved to.
            may_be_in_it = needs_another_target and options.follows_an_opening_click()
            if may_be_in_it and self._use(index, options, only=options.in_the_cover()):
                return True
            if self._dismiss(index, options, looker):
                return True
        return needs_another_target and (
            self._use(index, options)
            or self._open(index, options, looker)
            or self._drop(index, options)
        )

    def _dismiss(self, index: int, options: Options, looker: Looker) -> bool:
        for pick in options.dismissers():
            picture = self._run.picture(pick.element.ref)
            behaved = looker.click(pick, may_read=False, until=lambda: not options.is_covered())
            if options.is_covered() and time.monotonic() < self._deadline:
                continue
            if not behaved or options.is_covered():
                return False
            self._editor.take_back(index)
            step = _click(pick).copy_with(optional=True)
            self._editor.insert([step], "dismiss", done=True, picture=picture)
            return True
        return False

    def _as_before(self, index: int, options: Options, looker: Looker) -> bool:
        """What mended the same target in an earlier step, or in another program of the batch."""
        key = target_key(options.target) if options.target else ""
        choice = self.made.get(key) or self._proven.get(key)
        if not choice or choice.target in self._tried[self._origin(index)]:
            return False
        refs = self._run.find(choice.target, self._run.plan.program.steps[index].action).refs
        if choice.openers and not refs:
            refs = self._run.find(choice.openers[0], "click").refs
            openers = [each for each in options.openers() if (each.element.ref,) == refs]
            way = looker.find_a_way(options.likely(openers))
            return way is not None and self._take(index, options, way)
        for element in (each for each in options.shown() if (each.ref,) == refs):
            if not options.is_barred(target_key(choice.target)):
                return self._take(index, options, Way((), Pick(element, choice.target)))
        return False

    def _use(self, index: int, options: Options, only: set[str] | None = None) -> bool:
        pick = options.stand_in(tried=self._tried[self._origin(index)], only=only)
        if not pick or not options.keeps_parameters([pick.target]):
            return False
        return self._take(index, options, Way((), pick))

    def _open(self, index: int, options: Options, looker: Looker) -> bool:
        tried = self._tried[self._origin(index)]
        openers: list[Opener] = options.likely(options.openers())
        tried_names = {each.name for each in tried}
        openers = [e for e in openers if e.declared or e.element.name not in tried_names]
        if options.only_opened_something():  # then a click on any button would do more harm
            openers = [each for each in openers if each.declared]
        way = looker.find_a_way(openers)
        return way is not None and self._take(index, options, way)

    def _drop(self, index: int, options: Options) -> bool:
        if not options.only_opened_something():
            return False
        self._editor.take_back(index)
        self._editor.drop()
        return True

    def _take(self, index: int, options: Options, way: Way) -> bool:
        editor, control = self._editor, way.control
        self._tried[self._origin(index)].add(control.target)
        editor.take_back(index)
        for opener in way.openers:
            editor.insert([_click(opener)], "open", done=True, ref=opener.element.ref)
        editor.use(control.target, convinced=control.convinced, ref=control.element.ref)
        if options.target:
            openers = tuple(each.target for each in way.openers)
            self.made[target_key(options.target)] = Choice(openers, control.target)
        return True

    def _origin(self, index: int) -> int | None:
        steps = self._run.plan.steps
        return steps[index].origin if index < len(steps) else None


def _click(pick: Pick) -> Click:
    return Click(action="click", target=pick.target)
