"""The target that a program would have for a control."""

import json
import math
import re
from collections.abc import Iterator, Set

from store.program import (
    ANY_NUMBER,
    Condition,
    Element,
    Goto,
    Step,
    Target,
    literal,
    map_text,
    origin_template,
    parameters_in,
    pieces,
    strings,
    target_of,
    templated,
)
from store.rules import by_position
from store.run import ActiveRun, timing, without_a_changing_id

_MIN_VALUE = 3  # characters; a shorter value turns up in names by chance
# The fields of a step that stay as they are written.
_NO_VALUE = {"action", "role", "key", "expect", "into", "shape", "answer", "message"}


class Targets:
    """For the steps that serve one stored step. `old` is the target which that step has."""

    def __init__(self, run: ActiveRun, origin: int) -> None:
        self._run = run
        step = run.setup.program.steps[origin]
        self.old = target_of(step)
        self._stored_texts = {text for _, text in strings(step.copy_with(expect=()))}
        given = vars(step).get("value"), vars(step).get("file"), step.dialog and step.dialog.value
        self._given = [each for each in given if isinstance(each, str)]
        # The parameters by which it chooses its record count, however short their values are.
        self._choosing = parameters_in(self.old)
        if isinstance(step, Goto):
            self._choosing = parameters_in(step.url) - set(run.state.sources.secret_names)

    def of(self, element: Element, action: str, *, by_place_too: bool = False) -> Target | None:
        """None if no target names the element alone. Only a person may name it by its place."""
        is_stable = without_a_changing_id(element, None) == element
        changing_id = None if is_stable else element.selector
        for target in self._offered(element, action):
            is_fragile = by_position(target.selector or "") and not by_place_too
            has_a_changing_id = bool(target.selector) and target.selector == changing_id
            if not (is_fragile or has_a_changing_id) and self._is_unique(target, action):
                return self.with_its_wait(target, element)
        return None

    def with_parameters(self, target: Target) -> Target:
        """A target that shows one of the run's values gets its placeholder, for the next run."""
        return map_text(target, self.template, {"role"})

    def for_any_values(self, step: Step) -> Step:
        """A step that someone wrote for this run, with placeholders where this run's values stand.

        Otherwise a fix that was made for "Acme" would act on Acme in every later run.
        """
        if isinstance(step, Goto):
            site = origin_template(step.url)
            return step.copy_with(url=site + self._generalized(step.url.removeprefix(site)))
        return map_text(step, self._generalized, _NO_VALUE)

    def condition_for_any_values(self, new: Condition, old: Condition) -> Condition:
        """The same for a condition. The parameters of the `old` one count, however short."""
        if vars(new).get("pattern"):
            return new  # a pattern cannot have a placeholder
        checked = parameters_in(old) - set(self._run.state.sources.secret_names)
        return map_text(new, lambda text: self._generalized(text, checked), _NO_VALUE)

    def template(self, text: str, also: Set[str] = frozenset()) -> str:
        """`also` names more parameters whose values count even if they are short."""
        sources = self._run.state.sources
        values = {
            name: value
            for name, value in sources.values.items()
            if len(value) >= _MIN_VALUE and name not in sources.secret_names
        }
        values |= {k: v for k, v in self._run.values.items() if k in self._choosing or k in also}
        return ANY_NUMBER.join(templated(part, values) for part in text.split(ANY_NUMBER))

    def _generalized(self, written: str, also: Set[str] = frozenset()) -> str:
        """A text of the stored step is written as that step has it, fixed or not."""
        if written in self._stored_texts:
            return written
        for given in self._given:
            if written == self._run.filled(given) == self._run.setup.secrets.remove(written):
                return given
        return "".join(
            self.template(text, also) + ("{{" + name + "}}" if name else "")
            for text, name in pieces(written)
        )

    def with_its_wait(self, target: Target, element: Element) -> Target:
        """The next run will not pause at this step, so a control that came late gets its time."""
        needed = math.ceil(1.5 * element.appeared_ms / 1000) * 1000
        if target.lookup_wait_ms or element.appeared_ms < timing.LATE_MS:
            return target
        return target.copy_with(lookup_wait_ms=min(needed, self._run.options.max_lookup_wait_ms))

    def _is_unique(self, target: Target, action: str) -> bool:
        return len(self._run.find(target, action).refs) == 1

    def _offered(self, element: Element, action: str) -> Iterator[Target]:
        old = self.old
        own = [
            self.with_parameters(each) for each in self._run.page.targets_for(element.ref, action)
        ]
        if old and old.within and element.in_container:
            yield from (each.copy_with(within=old.within) for each in own)
        elif old and element.row and not element.in_container and (test := _row_test(old)):
            named = self.with_parameters(Target(role=element.role, name=element.name or None))
            in_the_row = f"{literal(element.row)} >> has-text={test} >> *"
            for each in (named.copy_with(name=None), named)[bool(old.name) :]:
                yield each.copy_with(selector=in_the_row)
        yield from own


def names_a_row(target: Target) -> bool:
    return _row_test(target) is not None


def as_template(target: Target) -> Target:
    """A page's own braces are text, and a live count stays one."""
    return map_text(target, lambda text: ANY_NUMBER.join(map(literal, text.split(ANY_NUMBER))))


def _row_test(target: Target) -> str | None:
    """The text by which it picks one row, as a selector writes that."""
    if written := re.search(r'>>\s+has-text=("(?:[^"\\]|\\.)*"i?)', target.selector or ""):
        return written[1]
    has_text = target.within.has_text if target.within else None
    return json.dumps(has_text, ensure_ascii=False) + "i" if has_text else None
