"""Rule 12: everything from a page passes through this driver, which removes secrets.

The engine never holds the driver itself. Whole models are cleaned, so a field that is added later
cannot be forgotten. It also stands in for what a driver does not have.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from store.program import (
    Condition,
    Element,
    ProgramError,
    Secrets,
    Step,
    Target,
    route_of,
    stored_url,
)
from store.run._protocols import (
    Driver,
    Exploring,
    Gated,
    Instrumented,
    Lookup,
    Observation,
    Patient,
    Sight,
    Sighted,
    Surroundings,
)


class Tab(NamedTuple):
    id: str
    url: str
    route: str


class RedactingDriver:
    def __init__(self, driver: Driver, secrets: Secrets) -> None:
        self._driver = driver
        self._secrets = secrets
        self._clean = secrets.scrub
        self._patient = driver if isinstance(driver, Patient) else None
        self._sighted = driver if isinstance(driver, Sighted) else None
        self._exploring = driver if isinstance(driver, Exploring) else None
        self.gated = driver if isinstance(driver, Gated) else None
        self.instrumented = driver if isinstance(driver, Instrumented) else None

    def tab(self) -> Tab:
        tab_id, url = self._driver.tab()
        url = self._secrets.remove(url)
        return Tab(tab_id, stored_url(url), route_of(url))

    def address(self) -> str:
        """Return the tab's URL without redaction, since a run that goes back must load it again."""
        return self._driver.tab()[1]

    def find(self, target: Target, action: str) -> Lookup:
        return self._clean(self._driver.find(target, action))

    def observe(self, target: Target) -> Observation:
        return self._clean(self._driver.observe(target))

    def inspect(self, ref: str, target: Target) -> Element | None:
        return self._clean(self._driver.inspect(ref, target))

    def remarks(self) -> str:
        return self._clean(self._driver.remarks())

    def sight(self) -> Sight | None:
        return self._clean(self._sighted.sight()) if self._sighted else None

    def surroundings(self, target: Target | None) -> Surroundings:
        found = self._exploring.surroundings(target) if self._exploring else Surroundings()
        return self._clean(found)

    def targets_for(self, ref: str, action: str) -> list[Target]:
        """Return the possible targets for the element, leaving out any that holds a secret.

        An error gives an empty list, so that one unreadable element does not hide the others.
        """
        found = []
        with contextlib.suppress(ProgramError):
            found = self._exploring.targets_for(ref, action) if self._exploring else []
        return [each for each in found if self._secrets.remove(each) == each]

    def picture(self, ref: str | None) -> bytes | None:
        return self._driver.picture(ref, lambda text: self._clean(text) != text)

    def act(self, step: Step, ref: str | None, *, same_node: bool, wait_ms: int) -> str | None:
        """Do the action. Its result is not redacted, since a later step may have to type it."""
        return self._driver.act(step, ref, same_node=same_node, wait_ms=wait_ms)

    def holds(self, condition: Condition, *, any_tab: bool = False) -> bool | None:
        return self._driver.holds(condition, any_tab=any_tab)

    def name_in_the_last_place(self) -> str:
        return self._clean(self.instrumented.name_in_the_last_place()) if self.instrumented else ""

    def settled(self) -> bool:
        return self._driver.settled()

    def highlight(self, refs: Sequence[str]) -> None:
        self._driver.highlight(refs)

    def working(self) -> bool:
        return bool(self._patient and self._patient.working())

    def refused_write(self) -> str:
        return self._clean(self._patient.refused_write()) if self._patient else ""

    def finish_saving(self) -> None:
        if self._patient:
            self._patient.finish_saving()

    def scroll_to(self, target: Target, action: str) -> bool:
        return bool(self._patient and self._patient.scroll_to(target, action))
