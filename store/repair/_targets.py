"""The target that a program would have for a control."""

import math
from collections.abc import Iterator, Set

from store.program import (
    ANY_NUMBER,
    ANYTHING,
    ByText,
    Condition,
    Css,
    Element,
    Goto,
    Step,
    Target,
    TextMatch,
    literal,
    map_text,
    origin_template,
    parameters_in,
    parse_selector,
    pieces,
    strings,
    target_of,
    templated,
    write_selector,
)
from store.rules import by_position
from store.run import ActiveRun, timing, without_a_changing_id

_MIN_VALUE = 3  # characters; a shorter value turns up in names by chance
# The fields of a step that stay as they are written.
_NO_VALUE = {"action", "role", "key", "expect", "into", "shape", "answer", "message"}


class Targets:
    """Builds targets for a fix to one stored step. `old` is that step's stored target."""

    def __init__(self, run: ActiveRun, origin: int) -> None:
        self._run = run
        step = run.setup.program.steps[origin]
        self.old = target_of(step)
        self._stored_texts = {text for _, text in strings(step.copy_with(expect=()))}
        given = vars(step).get("value"), vars(step).get("file"), step.dialog and step.dialog.value
        self._given = [each for each in given if isinstance(each, str)]
        # The parameters that choose the step's record become placeholders even if their values are
        # short.
        self._choosing = parameters_in(self.old)
        if isinstance(step, Goto):
            self._choosing = parameters_in(step.url) - set(run.state.sources.secret_names)

    def of(self, element: Element, action: str, *, by_place_too: bool = False) -> Target | None:
        """Return a target that matches only this element, or None if there is none.

        A selector by position is used only with `by_place_too`.
        """
        is_stable = without_a_changing_id(element, None) == element
        changing_id = None if is_stable else element.selector
        for target in self._offered(element, action):
            is_fragile = by_position(target.selector or "") and not by_place_too
            has_a_changing_id = bool(target.selector) and target.selector == changing_id
            if not (is_fragile or has_a_changing_id) and self._is_unique(target, action):
                return self.with_its_wait(target, element)
        return None

    def with_parameters(self, target: Target) -> Target:
        """Replace this run's values in the target with placeholders: "Acme" becomes {{name}}."""
        return map_text(target, self.template, {"role"})

    def for_any_values(self, step: Step) -> Step:
        """Return the step with this run's values replaced by their placeholders.

        Otherwise a fix that was made for "Acme" would act on Acme in every later run.
        """
        if isinstance(step, Goto):
            site = origin_template(step.url)
            return step.copy_with(url=site + self._generalized(step.url.removeprefix(site)))
        return map_text(step, self._generalized, _NO_VALUE)

    def condition_for_any_values(self, new: Condition, old: Condition) -> Condition:
        """Return the `new` condition with this run's values replaced by their placeholders.

        The parameters of the `old` condition are replaced even if their values are short.
        """
        if vars(new).get("pattern"):
            return new  # a pattern cannot have a placeholder
        checked = parameters_in(old) - set(self._run.state.sources.secret_names)
        return map_text(new, lambda text: self._generalized(text, checked), _NO_VALUE)

    def template(self, text: str, also: Set[str] = frozenset()) -> str:
        """Replace this run's values in the text with their placeholders.

        Short values are skipped, unless they choose the step's record or `also` names them.
        """
        sources = self._run.state.sources
        values = {
            name: value
            for name, value in sources.values.items()
            if len(value) >= _MIN_VALUE and name not in sources.secret_names
        }
        values |= {k: v for k, v in self._run.values.items() if k in self._choosing or k in also}
        return ANY_NUMBER.join(templated(part, values) for part in text.split(ANY_NUMBER))

    def _generalized(self, written: str, also: Set[str] = frozenset()) -> str:
        """Put placeholders into a text that someone wrote.

        A text that the stored step already has is written as it is there.
        """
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
        """Give the target a `lookup_wait_ms` if its control appeared late.

        The next run will not pause at this step, as the fix session did.
        """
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
            in_the_row = write_selector([Css(literal(element.row)), test, ANYTHING])
            for each in [named] if old.name else [named.copy_with(name=None), named]:
                yield each.copy_with(selector=in_the_row)
        yield from own


def names_a_row(target: Target) -> bool:
    return _row_test(target) is not None


def as_template(target: Target) -> Target:
    """Escape the braces in a target that was read from a page, but keep `ANY_NUMBER` as it is."""
    return map_text(target, lambda text: ANY_NUMBER.join(map(literal, text.split(ANY_NUMBER))))


def _row_test(target: Target) -> ByText | None:
    """The `has-text` filter by which the target picks one row, if it does."""
    for part in parse_selector(target.selector)[1:]:
        if isinstance(part, ByText) and part.kind == "has-text" and part.match.flags is None:
            return part
    has_text = target.within.has_text if target.within else None
    return ByText("has-text", TextMatch(has_text)) if has_text else None
