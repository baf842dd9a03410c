"""Finding the assertions that a change would alter, because they share a page object's locator.

An assertion may follow a rename, since its old locator then finds nothing on its page. But if the
old locator still finds an element there, the assertion must keep checking that element.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator

from store.files.imports import (
    TracedAction,
    Unsupported,
    inside_last_frame,
    keys_of,
    split_playwright,
)
from store.front.healing._changes import LocatorChange
from store.front.healing._pages import TracePages
from store.front.healing._tests import PlayedTest
from store.program import SourceLine, origin_of

_NESTED = re.compile(r'(internal:(?:has|has-not|and|or|chain)=)("(?:[^"\\]|\\.)*")')
_ABOUT_ALL_MATCHES = re.compile(r"(Count|All|\.count|\.array)$")  # a method, or an expression


def altered_assertions(
    test: PlayedTest, pages: TracePages
) -> Iterator[tuple[LocatorChange, SourceLine]]:
    """Each change that alters an assertion of this test, with that assertion's line."""
    shared = [each for each in test.in_the_source if each.shared]
    for check, change in itertools.product(test.trace.checks, shared):
        new = check.call.params["selector"]
        old = _without(change, new)
        if old != new and _loses_an_element(test, check, pages, old):
            yield change, check.line


def _loses_an_element(test: PlayedTest, check: TracedAction, pages: TracePages, old: str) -> bool:
    """Whether the new locator misses what the old one finds. True if the trace lacks the page."""
    page, params = check.last_page(), check.call.params
    if not page or not origin_of(page.url):
        return True
    in_its_frame = map(inside_last_frame, (old, params["selector"]))
    found, kept = pages.overlap(test, page, *in_its_frame)

    # A check of one element cannot use an ambiguous locator, so that may be narrowed.
    is_about_all = _ABOUT_ALL_MATCHES.search(params.get("expression") or check.call.method)
    return found > kept and bool(is_about_all or not kept)


def _without(change: LocatorChange, selector: str) -> str:
    """The Playwright selector with this change undone, also inside its filters."""

    def in_a_filter(found: re.Match[str]) -> str:
        inner = json.loads(found[2])
        old = _without(change, inner)
        return found[0] if old == inner else found[1] + json.dumps(old)

    restored = _NESTED.sub(in_a_filter, selector)
    parts = split_playwright(restored)
    for start, end in itertools.combinations(range(len(parts) + 1), 2):
        with contextlib.suppress(Unsupported, ValueError):
            if keys_of(" >> ".join(parts[start:end])) == change.new:
                return " >> ".join([*parts[:start], change.shared, *parts[end:]])
    return restored
