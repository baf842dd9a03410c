"""Clicking around to see what a control reveals. Meanwhile the gate lets no write out."""

import time
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from store.program import Click, Press, ProgramError, Step, Target
from store.run._context import Context
from store.run._protocols import Opener, look_of
from store.run.search._options import Options, Pick

MAX_DEPTH = 2
_MAX_INNER = 6  # openers that are tried behind another
_LEAST_SECONDS = 0.4  # for a menu to fade in
_MOST_SECONDS = 2.5  # for it to load
_ESCAPE = Press(action="press", key="Escape")


class Way(NamedTuple):
    """The openers that lead to a control, in order."""

    openers: tuple[Pick, ...]
    control: Pick


class Looker:
    def __init__(self, run: Context, options: Options, deadline: float) -> None:
        self._run = run
        self._options = options
        self._deadline = deadline

    def find_a_way(self, openers: Sequence[Opener], opened: tuple[Pick, ...] = ()) -> Way | None:
        """Depth first. What led nowhere is closed again."""
        options = self._options
        shown: set[str] | None = None
        for opener in openers:
            if time.monotonic() > self._deadline:
                return None
            pick = options.pick(opener.element, "click", as_stand_in=False)
            if not pick:
                continue
            shown = shown or set(map(look_of, options.shown()))
            before = options.openers()
            behaved = self.click(pick, may_read=opener.declared, until=self._has_its_control)
            path = (*opened, pick)
            if behaved and (way := self.way_through(path, shown)):
                return way
            if set(map(look_of, options.shown())) == shown:
                continue
            inner = [each for each in options.openers() if look_of(each.element) not in shown]
            if behaved and len(path) < MAX_DEPTH:
                likeliest = options.likely(each for each in inner if each.declared)[:_MAX_INNER]
                if way := self.find_a_way(likeliest, path):
                    return way
            self.close(pick, shown, before, may_escape=not opened)
            shown = None
        return None

    def way_through(self, path: tuple[Pick, ...], shown_before: Set[str]) -> Way | None:
        """If these openers have revealed the step's control."""
        options = self._options
        is_of_its_container = path[0].element.in_container
        control = options.own_control() or options.stand_in(
            shown_before=shown_before, anywhere=is_of_its_container
        )
        if control and options.keeps_parameters(each.target for each in (*path, control)):
            return Way(path, control)
        return None

    def click(self, pick: Pick, *, may_read: bool, until: Callable[[], bool]) -> bool:
        """Whether it could be clicked, and tried neither to write nor to leave the page."""
        with self._run.gate.looking(may_read=may_read) as look:
            if not self._do(Click(action="click", target=pick.target), pick.target):
                return False
            self._wait(until)
        return not look.tried_to_act

    def close(
        self, opener: Pick, shown: Set[str], before: Sequence[Opener], *, may_escape: bool = True
    ) -> None:
        """Bring the page back to where it showed `shown`, as far as a person's ways can."""

        def appeared() -> list[str]:
            new = [each for each in self._options.shown() if look_of(each) not in shown]
            return [
                role for each in new for role in (each.role, *(c.role for c in each.containers))
            ]

        roles = set(appeared())
        with self._run.gate.looking(may_read=True):
            is_a_popup = roles & {"menu", "menuitem", "option", "alertdialog"} or (
                "dialog" in roles and all(c.role != "dialog" for c in opener.element.containers)
            )
            if is_a_popup and may_escape and self._do(_ESCAPE, None):
                self._wait(lambda: False)
            if opener.element.role == "tab":
                self._back_to_the_tab(opener, before)
            elif appeared() and self._do(
                Click(action="click", target=opener.target), opener.target
            ):
                self._wait(lambda: False)

    def _back_to_the_tab(self, opener: Pick, before: Sequence[Opener]) -> None:
        for each in before:
            is_of_its_list = each.element.containers == opener.element.containers
            was_chosen = each.is_open and each.element.role == "tab" and is_of_its_list
            pick = was_chosen and self._options.pick(each.element, "click", as_stand_in=False)
            if pick and self._do(Click(action="click", target=pick.target), pick.target):
                self._wait(lambda: False)

    def _has_its_control(self) -> bool:
        return self._options.own_control() is not None

    def _do(self, step: Step, target: Target | None) -> bool:
        run = self._run
        run.assert_not_cancelled()
        refs = run.find(target, "click").refs if target else (None,)
        if len(refs) != 1:
            return False
        try:
            run.page.act(run.filled(step), refs[0], same_node=True, wait_ms=300)
        except ProgramError:  # it is covered, or has gone
            return False
        return True

    def _wait(self, until: Callable[[], bool]) -> None:
        """Not `Context.poll`, whose deadline would wait for a slow answer."""
        start = time.monotonic()
        while (waited := time.monotonic() - start) < _MOST_SECONDS:
            if self._run.setup.cancel.wait(0.1):
                raise KeyboardInterrupt
            if waited > _LEAST_SECONDS - 0.1 and (until() or self._run.page.settled()):
                return
