"""What could be done at a stop. Nothing here acts on the page."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from store.program import (
    ANY_NUMBER,
    Code,
    Element,
    Failure,
    Target,
    literal,
    map_text,
    placeholders,
    strings,
    target_of,
    templated,
)
from store.rules import by_position, target_key
from store.run._context import Context
from store.run._locate import request_for
from store.run._protocols import Opener, RepairRequest, look_of
from store.run.ranking import confirmer, dismissers, likely_openers, stand_in_for

_FAILURE = Failure(code=Code.TARGET_NOT_FOUND)


class Pick(NamedTuple):
    """A control, and the target that a program would have for it."""

    element: Element
    target: Target
    convinced: bool = True


class Options:
    """For one step. `target` is the one that the step has in the stored version."""

    def __init__(self, run: Context, index: int) -> None:
        self._run = run
        self._index = index
        program, planned = run.plan.program, run.plan.steps[index : index + 1]
        self._step = program.steps[index] if planned else None
        origin = planned[0].origin if planned else None
        stored = self._step if origin is None else run.setup.program.steps[origin]
        self.target = target_of(stored) if stored else None
        self._barred = run.plan.barred_at(index) if planned else []

    def is_barred(self, key: str) -> bool:
        return any(each.covers(key) for each in self._barred)

    def shown(self) -> tuple[Element, ...]:
        """The controls that the page shows now."""
        return self._request().observation.elements

    def own_control(self) -> Pick | None:
        """The step's own target, if it finds its control now."""
        if not self.target or not self._step:
            return None
        lookup = self._run.find(self.target, self._step.action)
        if len(lookup.refs) != 1 or not lookup.fingerprint:
            return None
        return Pick(lookup.fingerprint.element.copy_with(ref=lookup.refs[0]), self.target)

    def stand_in(
        self,
        *,
        shown_before: Set[str] | None = None,
        anywhere: bool = False,
        tried: Set[Target] = frozenset(),
        only: Set[str] | None = None,
    ) -> Pick | None:
        """The control in the old one's place. With `shown_before`, only one that has appeared.

        With `anywhere`, it may lie outside the target's container, as a row's menu does. `only` has
        the refs to choose from.
        """
        if not self._step or not self.target:
            return None
        request = self._request()
        found = [each for each in request.observation.elements if anywhere or each.in_container]
        if only is not None:
            found = [each for each in found if each.ref in only]
        if shown_before is not None:
            found = [each for each in found if look_of(each) not in shown_before]
        while best := stand_in_for(request, found, revealed=shown_before is not None):
            pick = self.pick(best.element, self._step.action)
            if not pick or pick.target not in tried:
                return pick._replace(convinced=best.convinced) if pick else None
            found.remove(best.element)
        return None

    def openers(self) -> list[Opener]:
        """Every control that may reveal another, also those that are open."""
        return list(self._run.page.surroundings(self._run.filled(self.target)).openers)

    def likely(self, openers: Iterable[Opener]) -> list[Opener]:
        return likely_openers(self._request(observe=False), list(openers))

    def is_covered(self) -> bool:
        """A dialog in which the last passing run found the target is no cover."""
        if (
            not self.target
            or not self._run.page.surroundings(self._run.filled(self.target)).is_covered
        ):
            return False
        remembered = self._run.plan.steps[self._index].remembered
        roles = {each.role for each in remembered.element.containers} if remembered else set()
        return bool(self.own_control()) or not roles & {"dialog", "alertdialog"}

    def in_the_cover(self) -> set[str]:
        """The refs of its controls."""
        controls = self._run.page.surroundings(self._run.filled(self.target)).in_cover
        return {each.ref for each in controls}

    def follows_an_opening_click(self) -> bool:
        """Whether the step before is a click that sent no write, and led to no other page."""
        run, before = self._run, self._index - 1
        if before < 0 or run.plan.program.steps[before].action != "click":
            return False
        return all(each.kind == "read" or each.own for each in run.gate.sent_by(before) or ())

    def dismissers(self) -> list[Pick]:
        controls = self._run.page.surroundings(self._run.filled(self.target)).in_cover
        picks = (self.pick(each, "click", as_stand_in=False) for each in dismissers(controls))
        return [each for each in picks if each]

    def confirmation(self) -> Pick | None:
        """For a dialog that the last action opened in the place of its write."""
        run = self._run
        acted = run.found.record().last_dispatched_step
        if acted is None or not run.gate.has_left_undone(acted):
            return None
        seen = run.found.fingerprints.get(acted)
        element = confirmer(
            seen.element.name if seen else "", run.page.surroundings(None).in_dialog
        )
        return self.pick(element, "click", as_stand_in=False) if element else None

    def only_opened_something(self) -> bool:
        """Whether the step has no condition and no write, and the next target is there."""
        run, step = self._run, self._step
        following = run.plan.program.steps[self._index + 1 : self._index + 2]
        next_target = target_of(following[0]) if following else None
        if not step or step.action not in ("click", "hover") or step.expect or not next_target:
            return False
        sent = run.gate.sent_by(self._index)
        if (
            sent is None
            or any(each.kind == "write" for each in sent)
            or _parameters_in(self.target)
        ):
            return False
        is_there = len(run.find(next_target, following[0].action).refs) == 1
        return is_there and not self.is_barred("drop")

    def pick(self, element: Element, action: str, *, as_stand_in: bool = True) -> Pick | None:
        """None if no target names the element alone, or if a person has ruled that out."""
        run, old = self._run, self.target
        offered = [self.with_parameters(e) for e in run.page.targets_for(element.ref, action)]
        if old and old.within and element.in_container:
            offered = [each.copy_with(within=old.within) for each in offered] + offered
        for target in offered:
            if as_stand_in and old:
                target = target.copy_with(in_viewport=old.in_viewport)
            if by_position(target.selector or "") or len(run.find(target, action).refs) != 1:
                continue
            return None if self.is_barred(target_key(target)) else Pick(element, target)
        return None

    def with_parameters(self, target: Target) -> Target:
        """A target that followed a parameter goes on doing so."""
        values = {name: self._run.values[name] for name in _parameters_in(self.target)}

        def template(text: str) -> str:
            return ANY_NUMBER.join(templated(part, values) for part in text.split(ANY_NUMBER))

        return map_text(target, template, {"role"})

    def keeps_parameters(self, targets: Iterable[Target]) -> bool:
        """Whether these targets follow every parameter that the step's own did."""
        return _parameters_in(self.target) <= _parameters_in(tuple(targets))

    def _request(self, *, observe: bool = True) -> RepairRequest:
        run, target = self._run, self.target or Target(role="button")
        observation = run.page.observe(run.filled(target)) if observe else None
        return request_for(run, self._index, target, _FAILURE, observation)


def as_template(target: Target) -> Target:
    """A page's own braces are text, and a live count stays one."""
    return map_text(target, lambda text: ANY_NUMBER.join(map(literal, text.split(ANY_NUMBER))))


def _parameters_in(part: object) -> set[str]:
    return {name for _, text in strings(part) for name in placeholders(text)}
