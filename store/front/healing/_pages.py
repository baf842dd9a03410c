"""What a trace's page shows: the element of a step, or the control that has replaced it."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from store.files import chains_for, keys_for
from store.files.formats import Link, playwright_selector
from store.files.imports import TracedPage, inside_last_frame
from store.front.healing._generated import replaced
from store.front.healing._tests import Played, PlayedTest
from store.front.healing._writes import requests_that_prove
from store.program import (
    Code,
    Css,
    Element,
    Failure,
    Fingerprint,
    ProgramError,
    RepairProposal,
    Target,
    fill,
    map_text,
    origin_of,
    parse_selector,
    split_at_last_frame,
    target_of,
    without_far_names,
    write_selector,
)
from store.rules import assert_repairable
from store.run import RepairRequest, derive_target, without_a_changing_id

if TYPE_CHECKING:
    from store.browser import SnapshotDriver

T = TypeVar("T")

_MARKED = "[__playwright_target__]"  # the element of an action, in its snapshot
NO_ELEMENT = Fingerprint(element=Element(role="generic"))


class FoundControl(NamedTuple):
    """The control that a changed locator found.

    `proposal` is None if the built-in repairer would not have chosen it.
    """

    target: Target
    matches: int
    element: Element
    proposal: RepairProposal | None
    is_excluded: bool

    @property
    def is_unsure(self) -> bool:
        return not self.proposal or self.proposal.unsure


class TracePages:
    """Examines a trace's pages in a browser, which only starts when it is first needed."""

    @cached_property
    def _driver(self) -> "SnapshotDriver":
        from store.browser import SnapshotDriver

        return SnapshotDriver()

    def close(self) -> None:
        if "_driver" in vars(self):
            self._driver.close()

    def fingerprint(self, test: PlayedTest, step: Played) -> Fingerprint:
        """The fingerprint of the element that the step acted on."""
        old, page = step.fingerprint, step.page
        if not page:
            return old or NO_ELEMENT
        outline = page.outline
        if old and old.outline == outline and not step.change:
            return old

        self._show(test, step)
        target = Target(selector=_MARKED)
        by_text = target.copy_with(text=step.action.target.text)
        seen = self._driver.find(fill(by_text, {}), step.action.name).fingerprint
        seen = seen or self._driver.find(target, step.action.name).fingerprint or NO_ELEMENT
        return without_far_names(_cleaned(test, step, seen)).copy_with(outline=outline)

    def new_locator(self, test: PlayedTest, step: Played) -> list[Link]:
        """A replacement for a locator that lost its element. Raises if there is no candidate."""
        assert test.start and step.old
        assert_repairable(test.start.version.definition, step.old.number)
        request = self._request(test, step)
        if step.is_behind:
            target = target_of(step.old.step) or step.old.written
            refs = self._refs(step, target)
        else:
            element = _choice(request)
            target, refs = self._target_for(step, element)[0], (element.ref,)

        if block := test.block_of(step, target):
            raise ProgramError(Code.REJECTED, f"{target} is blocked on this step: {block.why}.")
        for locator in _plainest_first(step, target) if len(refs) == 1 else ():
            in_its_frame = inside_last_frame(playwright_selector(locator))
            if self._driver.selects(_with_generated_words(step, in_its_frame), refs[0]):
                return locator
        raise ProgramError(Code.NOT_UNIQUE, f"No plain locator finds {target} alone.")

    def guess(self, test: PlayedTest, step: Played) -> FoundControl:
        """Grades the control that a changed locator found, separately for each test."""
        from store.repair import built_in, grade

        request = self._request(test, step)
        refs = self._driver.find(Target(selector=_MARKED), step.action.name).refs
        seen = self._driver.inspect(refs[0], _on_this_page(step, request.target)) if refs else None
        if not seen:
            raise ProgramError(Code.STALE_REF, "The trace does not show what its locator found.")
        element = _cleaned(test, step, seen)
        answer = built_in(request)
        is_its_choice = isinstance(answer, RepairProposal) and answer.ref == element.ref
        proposal = answer if isinstance(answer, RepairProposal) and is_its_choice else None
        is_excluded = grade(request, element).grade == "excluded"
        return FoundControl(*self._target_for(step, element), element, proposal, is_excluded)

    def overlap(self, test: PlayedTest, page: TracedPage, old: str, new: str) -> tuple[int, int]:
        """How many elements the `old` selector finds, and how many of those the `new` one does."""
        self._driver.show(page.url, page.tree, page.viewport, test.trace.style_sheet)
        return self._driver.overlap(old, new)

    def _show(self, test: PlayedTest, step: Played) -> None:
        if not (page := step.page):
            raise ProgramError(Code.STALE_REF, "The trace has no snapshot of its page.")
        self._driver.show(page.url, page.tree, page.viewport, test.trace.style_sheet)

    def _request(self, test: PlayedTest, step: Played) -> RepairRequest:
        """Shows the step's page, and builds the repairer's request from it."""
        old, remembered = step.old, step.fingerprint
        if not old or not remembered or remembered.element == NO_ELEMENT.element:
            raise ProgramError(Code.UNVERIFIABLE, "No passing run has shown its element.")
        self._show(test, step)
        # The locator may have only a part of the name that the passing run saw.
        names = {
            key: remembered.element.name for key in ("name", "text") if getattr(old.written, key)
        }
        target = old.written.copy_with(**names)
        return RepairRequest(
            program=test.name,
            step_index=test.steps.index(step),
            tab_id="",
            step=old.step,
            target=target,
            error=Failure(code=Code.TARGET_NOT_FOUND),
            observation=_cleaned(test, step, self._driver.observe(_on_this_page(step, target))),
            fingerprint=remembered,
            baseline=requests_that_prove(test, step),
        )

    def _target_for(self, step: Played, element: Element) -> tuple[Target, int]:
        assert step.old and step.fingerprint
        element = without_a_changing_id(element, step.fingerprint.element)
        return derive_target(step.old.written, element, {}, lambda each: self._refs(step, each))

    def _refs(self, step: Played, target: Target) -> tuple[str, ...]:
        return self._driver.find(_on_this_page(step, target), step.action.name).refs


def _choice(request: RepairRequest) -> Element:
    """The repairer's choice, or else the only control that matches the old one in another role."""
    from store.repair import built_in, is_a_namesake, rank

    answer = built_in(request)
    if isinstance(answer, RepairProposal):
        return next(each for each in request.observation.elements if each.ref == answer.ref)

    assert request.fingerprint
    old = request.fingerprint.element
    others = [
        each.element
        for each in rank(request)
        if each.element.role != old.role and each.element.in_container and each.is_a_candidate
        if each.grade == "convincing" or is_a_namesake(old, each.element)
    ]
    if len(others) != 1:
        raise ProgramError(Code.TARGET_NOT_FOUND, f"{old} was not found: {answer.reasons[0]}.")
    return others[0]


def _plainest_first(step: Played, target: Target) -> list[list[Link]]:
    """Candidate locators, with the kind that the test uses first. An exact one stays exact."""
    last = step.line.locator[-1]
    was_exact = bool(re.fullmatch(r'\w+=".*"|\[(placeholder|title)=".*"\]', last))
    locators = [
        e for e in chains_for(step.line, target) if not was_exact or not _matches_a_substring(e[-1])
    ]

    def kind(key: str) -> str:
        return re.split(r"\*?=", key)[0]

    return sorted(locators, key=lambda each: [kind(last)] != list(map(kind, keys_for(each)[-1:])))


def _matches_a_substring(link: Link) -> bool:
    has_words = link.method.startswith("get_by_") and link.method != "get_by_test_id"
    return has_words and not link.options.get("exact")


def _on_this_page(step: Played, target: Target) -> Target:
    """The target for the shown snapshot: with this run's words, and without its frame path.

    A frame's snapshot is shown as a page of its own.
    """
    frame, inside = split_at_last_frame(parse_selector(target.selector))
    selector = write_selector([Css("html"), *inside]) if frame else target.selector
    return fill(
        _with_generated_words(step, target.copy_with(selector=selector, or_selector=None)), {}
    )


def _with_generated_words(step: Played, part: T) -> T:
    return replaced(part, {stand_in: word for word, stand_in in step.stand_ins.items()})


def _cleaned(test: PlayedTest, step: Played, part: T) -> T:
    """Removes secrets and generated words, and the ids in the links of a generated record."""
    part = test.cleaned(part)
    if not step.stand_ins:
        return part
    return map_text(part, str, special={"href": _without_ids, "query_key": lambda _: ""})


def _without_ids(href: str) -> str:
    origin = origin_of(href) or ""
    return origin + re.sub(r"[\w-]*\d[\w-]*", "0", href.removeprefix(origin))
