"""The locators that are on trial in a suite's source."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files import WORD, Edit, Keys, Rewritten, Spot, Suite, edits_for, keys_for, with_edits
from store.files.formats import Link, Source
from store.program import SourceLine


class LocatorChange(NamedTuple):
    """One expression in the source. `old` and `new` are the keys of the locator that it makes.

    It was made for the step at `position` of the test with the name `test`.
    """

    file: Path
    edit: Edit
    old: Keys
    new: Keys
    test: str
    position: int

    def applied_to(self, locator: Keys) -> Keys | None:
        """What it makes of a locator that ends with its expression."""
        start = locator[: -len(self.old)]
        return (*start, *self.new) if (*start, *self.old) == locator else None


class ChangeSet:
    def __init__(self, suite: Suite) -> None:
        self.on_trial: list[LocatorChange] = []
        self.words = set(suite.words)  # that are written in the source, or have been
        self._suite = suite
        self._tried: set[LocatorChange] = set()

    def add(self, test: str, position: int, line: SourceLine, locator: Sequence[Link]) -> bool:
        """Put the locator into the next place where that of this line may be written, if any."""
        line = line.copy_with(line=self._line_before_the_trial(line))
        spots = self._suite.spots_of(line, [line.locator]) if self._suite.has(line.file) else []
        for spot in spots:
            edit = self._edit_for(spot, locator, line.language)
            if not edit:
                continue
            old, new = line.locator[len(spot.before) :], keys_for(locator)[len(spot.before) :]
            change = LocatorChange(spot.file, edit, old, new, test, position)
            if change in self._tried:
                continue
            self._tried.add(change)
            if not any(_overlap(change, each) for each in self.on_trial):
                self.on_trial.append(change)
                self.words.update(WORD.findall(" ".join(new)))
            return True
        return False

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
        """As it was before the trial."""
        source = self._suite.source(file)
        return source.content if source else b""

    def _line_before_the_trial(self, line: SourceLine) -> int:
        """A new locator takes one line, where the old one may have had several."""
        file, number = Path(line.file).resolve(), line.line
        for start, end, _ in sorted(each.edit for each in self.on_trial if each.file == file):
            if self._content(file).count(b"\n", 0, start) + 1 < number:
                number += self._content(file).count(b"\n", start, end)
        return number


def _overlap(a: LocatorChange, b: LocatorChange) -> bool:
    return a.file == b.file and a.edit.start < b.edit.end and b.edit.start < a.edit.end
