"""The new locators that are being tried in a suite's source."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files import WORD, Edit, Keys, Rewritten, Spot, Suite, edits_for, keys_for, with_edits
from store.files.formats import Link, Source, playwright_selector
from store.program import Code, ProgramError, SourceLine


class LocatorChange(NamedTuple):
    """An edit to one locator expression. `old` and `new` are its keys before and after.

    It was made for the step at `position` in the test named `test`. If other code can use the
    expression, as in a page object, `shared` is its old Playwright selector.
    """

    file: Path
    edit: Edit
    old: Keys
    new: Keys
    test: str
    position: int
    shared: str

    def applied_to(self, locator: Keys) -> Keys | None:
        """The locator after this change, or None unless it ends with the changed expression."""
        start = locator[: -len(self.old)]
        return (*start, *self.new) if (*start, *self.old) == locator else None


class Place(NamedTuple):
    """A test's action, in a run whose source had these `changes`. `line` has its old locator."""

    test: str
    position: int
    line: SourceLine
    changes: Sequence[LocatorChange]


class ChangeSet:
    def __init__(self, suite: Suite) -> None:
        self.on_trial: list[LocatorChange] = []
        self.words = set(suite.words)  # every word that is or was in the source
        self._suite = suite
        self._tried: list[LocatorChange] = []
        self._closed: list[tuple[Spot, str]] = []  # each with the reason

    def add(self, place: Place, locator: Sequence[Link]) -> bool:
        """Tries the locator in the next untried spot for this action. False if none remains."""
        line = place.line
        for spot in self._spots_of(place):
            if why := next((why for each, why in self._closed if each == spot), None):
                raise ProgramError(Code.REJECTED, why)
            edit = self._edit_for(spot, locator, line.language)
            if not edit:
                continue
            old, new = line.locator[len(spot.before) :], keys_for(locator)[len(spot.before) :]
            selector = playwright_selector(each.link for each in spot.chain.links)
            shared = "" if spot.chain.is_acted_on else selector
            change = LocatorChange(spot.file, edit, old, new, place.test, place.position, shared)
            if change in self._tried:
                continue
            self._tried.append(change)
            if not any(_overlap(change, each) for each in self.on_trial):
                self.on_trial.append(change)
                self.words.update(WORD.findall(" ".join(new)))
            return True
        return False

    def close(self, place: Place, why: str) -> None:
        """Forbids any change to this action's locator, since it would affect this test too."""
        for spot in self._spots_of(place)[:1]:
            self._closed.append((spot, why))
            self.on_trial = [each for each in self.on_trial if not _is_in(each, spot)]

    def used_at(self, place: Place, locator: Keys) -> LocatorChange | None:
        """The change that turned this action's old locator into `locator`, if one did.

        The same locator may be written in several spots, each with a change of its own.
        """
        fitting = [e for e in place.changes if e.applied_to(place.line.locator) == locator]
        if len(fitting) < 2:
            return next(iter(fitting), None)
        own = (e for e in self._tried[::-1] if (e.test, e.position) == (place.test, place.position))
        tried = (each for made in own for each in fitting if _overlap(made, each))
        nearby = (each for spot in self._spots_of(place) for each in fitting if _is_in(each, spot))
        return next(itertools.chain(tried, nearby, fitting))

    def texts(self, changes: Collection[LocatorChange]) -> dict[Path, Rewritten]:
        edits = defaultdict[Path, list[Edit]](list)
        for each in changes:
            edits[each.file].append(each.edit)
        return {file: with_edits(self._content(file), edits[file]) for file in sorted(edits)}

    def _edit_for(self, spot: Spot, locator: Sequence[Link], language: str) -> Edit | None:
        content = self._content(spot.file)
        edits = edits_for(spot, locator, content, language)
        is_sound = edits and Source(with_edits(content, edits).new, spot.file.suffix).is_sound
        return edits[0] if edits and is_sound else None

    def _content(self, file: Path) -> bytes:
        """The file's content before any change."""
        source = self._suite.source(file)
        return source.content if source else b""

    def _spots_of(self, place: Place) -> list[Spot]:
        if not self._suite.has(place.line.file):
            return []
        line = place.line.copy_with(line=self._line_before_the_trial(place))
        return self._suite.spots_of(line, [line.locator])

    def _line_before_the_trial(self, place: Place) -> int:
        """The action's line in the original file. A new locator may have replaced several lines."""
        file, number = Path(place.line.file).resolve(), place.line.line
        for start, end, _ in sorted(each.edit for each in place.changes if each.file == file):
            if self._content(file).count(b"\n", 0, start) + 1 < number:
                number += self._content(file).count(b"\n", start, end)
        return number


def _is_in(change: LocatorChange, spot: Spot) -> bool:
    links = spot.chain.links
    return change.file == spot.file and links[0].span[0] <= change.edit.start < links[-1].span[1]


def _overlap(a: LocatorChange, b: LocatorChange) -> bool:
    return a.file == b.file and a.edit.start < b.edit.end and b.edit.start < a.edit.end
