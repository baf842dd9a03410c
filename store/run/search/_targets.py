"""The target that a program would have for a control."""

import json
import re
from collections.abc import Iterator

from store.program import (
    ANY_NUMBER,
    Element,
    Target,
    literal,
    map_text,
    parameters_in,
    target_of,
    templated,
)
from store.rules import by_position
from store.run._context import Context


class Targets:
    """For the steps that serve one stored step. `old` is the target which that step has."""

    def __init__(self, run: Context, origin: int) -> None:
        self._run = run
        self.old = target_of(run.setup.program.steps[origin])

    def of(self, element: Element, action: str, *, by_place_too: bool = False) -> Target | None:
        """None if no target names the element alone. Only a person may name it by its place."""
        for target in self._offered(element, action):
            is_fragile = by_position(target.selector or "") and not by_place_too
            if not is_fragile and len(self._run.find(target, action).refs) == 1:
                return target
        return None

    def with_parameters(self, target: Target) -> Target:
        """A target that followed a parameter goes on doing so."""
        values = {name: self._run.values[name] for name in parameters_in(self.old)}

        def template(text: str) -> str:
            return ANY_NUMBER.join(templated(part, values) for part in text.split(ANY_NUMBER))

        return map_text(target, template, {"role"})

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
