"""Finding a locator in a test's source, and the smallest edit that turns it into another."""

import contextlib
import io
import re
import tokenize
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from store.files.formats import (
    SOURCE_SUFFIXES,
    Chain,
    Link,
    Source,
    as_code,
    as_literal,
    links_for,
    playwright_selector,
    read_bytes,
    unescaped,
)
from store.files.imports import Unsupported, keys_of
from store.program import ProgramError, SourceLine, Target

Keys = tuple[str, ...]  # a locator in comparable form; see `keys_of`
WORD = re.compile(r"\w+(?:-\w+)*")
_BY_WORDS = ("get_by_label", "get_by_placeholder", "get_by_title", "get_by_text")
_SIGNS_OF_PLAYWRIGHT = ("playwright", "page.", "locator", "get_by_", "getBy")
_MOVED_LINES = 20  # how far code may have moved since the import, as when a chain got shorter
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "test-results", "playwright-report")


class Spot(NamedTuple):
    """Where a locator is written. `before` has the keys of any start that is built elsewhere."""

    file: Path
    chain: Chain
    before: Keys


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Rewritten(NamedTuple):
    """A file's old and new content, with a line number and a description for each change."""

    old: bytes
    new: bytes
    changes: list[tuple[int, str]]


class Suite:
    """The source files in or below some paths. Each is read when it is first needed."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._read: dict[Path, Source | None] = {}

    def source(self, file: Path) -> Source | None:
        if file not in self._read:
            try:
                is_code = file.suffix in SOURCE_SUFFIXES
                self._read[file] = Source(read_bytes(file), file.suffix) if is_code else None
            except ProgramError:
                self._read[file] = None
        return self._read[file]

    def has(self, file: str) -> bool:
        if "\0" in file or not Path(file).is_absolute():
            return False
        return any(Path(file).resolve().is_relative_to(root) for root in self._roots)

    def spot_of(self, place: SourceLine, forms: Collection[Keys]) -> Spot | None:
        """Where the locator that this line acts on is written, or None if that is uncertain."""
        found = self.spots_of(place, forms)
        if len(found) != 1 or found[0].chain.is_acted_on:
            return found[0] if len(found) == 1 else None
        name, here = found[0].chain.name, Path(place.file).resolve()
        files = [here] if found[0].file == here else self._files
        is_also_computed = any(name in e.computed for e in map(self.source, files) if e)
        return found[0] if name in self._names_at(place) and not is_also_computed else None

    def spots_of(self, place: SourceLine, forms: Collection[Keys]) -> list[Spot]:
        """Each place where the line's locator may be written, the likeliest first.

        The locator may have any of these `forms`. It is on the line itself, or in a page object or
        a fixture.
        """
        file = Path(place.file).resolve()
        source, here = self.source(file), list(self._spots(file, forms))
        if not source:
            return []
        direct = [each for each in here if each.chain.is_acted_on]
        names = self._names_at(place)
        found = [each for each in direct if place.line in each.chain.lines]
        if not found and any(names):
            every = (spot for each in self._files for spot in self._spots(each, forms))
            found = [each for each in every if not each.chain.is_acted_on]
            found = [each for each in found if each.chain.name in names] or found
            found = [each for each in found if each.file == file] or found
        elif not found and not self._acts_on_a_variable(source, place.line):
            # The line may have moved, but a match in another function belongs to another test.
            near = (e for e in direct if 0 < abs(e.chain.lines[0] - place.line) <= _MOVED_LINES)
            found = [each for each in near if place.line in each.chain.function]
        return sorted(
            found, key=lambda each: (each.chain.lines[0] > place.line, -each.chain.lines[0])
        )

    @cached_property
    def words(self) -> set[str]:
        """Every word in the files that use Playwright, also with its escapes resolved."""
        found: set[str] = set()
        for file in self._files:
            with contextlib.suppress(ProgramError):
                text = read_bytes(file).decode(errors="replace")
                if any(sign in text for sign in _SIGNS_OF_PLAYWRIGHT):
                    found.update(WORD.findall(text), WORD.findall(unescaped(text)))
        return found

    def _names_at(self, place: SourceLine) -> set[str]:
        """The names of the variables or properties whose locators this line acts on."""
        source = self.source(Path(place.file).resolve())
        return {each.name for each in source.uses if place.line in each.lines} if source else set()

    @staticmethod
    def _acts_on_a_variable(source: Source, line: int) -> bool:
        """Whether the line acts on a locator that is not written out there."""
        is_literal = any(each.is_acted_on and line in each.lines for each in source.chains)
        return not is_literal and any(line in each.lines for each in source.uses)

    def _spots(self, file: Path, forms: Collection[Keys]) -> Iterator[Spot]:
        source = self.source(file)
        for chain in source.chains if source else ():
            own = keys_for([each.link for each in chain.links])
            if (
                own
                and not chain.is_asserted
                and (form := next((e for e in forms if e[-len(own) :] == own), None))
            ):
                yield Spot(file, chain, form[: -len(own)])

    @cached_property
    def _files(self) -> list[Path]:
        found = (each.resolve() for root in self._roots for each in _sources_in(root))
        return sorted({each for each in found if self.has(str(each))})


def keys_for(links: Sequence[Link]) -> Keys:
    """The keys of a chain of calls, or none if it cannot be expressed as a target."""
    try:
        return keys_of(playwright_selector(links))
    except (Unsupported, ValueError):
        return ()


def chain_for(place: SourceLine, target: Target, *, exact: bool) -> list[Link] | None:
    """The locator for a target. It uses `get_by_test_id` only if the line did before."""
    by_test_id = any(each.startswith("test id=") for each in place.locator)
    return links_for(target, exact=exact, by_test_id=by_test_id)


def chains_for(place: SourceLine, target: Target) -> Iterator[list[Link]]:
    """Candidate locators for a target. The caller must check them against the page."""
    for exact in (False, True):
        if not (chain := chain_for(place, target, exact=exact)):
            continue
        yield chain
        # The name may also work as a label, a placeholder, a title or a text.
        by_name = target.copy_with(role="button", name=target.name or target.text, text=None)
        *start, last = chain_for(place, by_name, exact=exact) or chain
        if last.method == "get_by_role" and (words := last.options.get("name")):
            options = {"exact": True} if exact else {}
            yield from ([*start, Link(method, words, options)] for method in _BY_WORDS)


def edits_for(
    spot: Spot, wanted: Sequence[Link], content: bytes, language: str
) -> list[Edit] | None:
    """The edits that turn the code at `spot` into `wanted`, or None if that is impossible.

    In Java and .NET, only a string literal can be replaced.
    """
    edits = _smallest_edits(spot, wanted, content, language)
    is_ascii = all(each.text.isascii() for each in edits or ())
    return edits if is_ascii or _is_utf_8(content) else None


def _is_utf_8(content: bytes) -> bool:
    """New text is written as UTF-8. A Python file may declare another encoding."""
    try:
        declared, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        content.decode()
    except (SyntaxError, UnicodeDecodeError):
        return False
    return declared.startswith("utf-8")


def _smallest_edits(
    spot: Spot, wanted: Sequence[Link], content: bytes, language: str
) -> list[Edit] | None:
    chain = spot.chain
    start = next((n for n in range(len(wanted)) if keys_for(wanted[:n]) == spot.before), None)
    if start is None:
        return None
    old, new = list(chain.links), list(wanted[start:])
    while old[1:] and new[1:] and keys_for([old[0].link]) == keys_for(new[:1]):
        del old[0], new[0]
    if keys_for([each.link for each in old]) == keys_for(new):
        return []

    quotes = (chr(content[end - 1]) for each in chain.links for _, end in each.strings.values())
    quote = next(quotes, '"')
    first, last = old[0], old[-1]
    key = _only_string(first.link, new[0]) if len(old) == len(new) == 1 else None
    if key is not None and key in first.strings:
        text = str(new[0].options[key] if key else new[0].argument)
        begin, end = first.strings[key]
        return [Edit(begin, end, as_literal(text, chr(content[end - 1])))]

    needs_the_page = any(each.method == "and_" for each in new)
    if language not in ("python", "javascript") or (needs_the_page and spot.before):
        return None
    code = as_code(new, language, quote, chain.root)
    if last.acts:
        return [Edit(first.span[0], last.acts[1], f"{code}.{last.acts[0]}(")]
    return [Edit(first.span[0], last.span[1], code)]


def with_edits(content: bytes, edits: Collection[Edit]) -> Rewritten:
    new, changes = content, []
    for start, end, text in sorted(edits, reverse=True):
        new = new[:start] + text.encode(errors="surrogateescape") + new[end:]
        was = " ".join(content[start:end].decode(errors="surrogateescape").split())
        changes.append((content.count(b"\n", 0, start) + 1, f"{was} -> {text}"))
    return Rewritten(content, new, changes[::-1])


def is_same_locator(old: Target, new: Target) -> bool:
    """Whether two targets are equal, ignoring what a repair adds: a role, a wait or a name."""
    ignored = {"or_selector", "lookup_wait_ms"} | ({"role"} if not old.role else set())
    ignored |= set() if old.name or not (old.selector or old.test_id) else {"name"}
    return old.model_dump(exclude=ignored) == new.model_dump(exclude=ignored)


def _only_string(old: Link, new: Link) -> str | None:
    """The key of the one string in which two calls differ, or None if more differs.

    The key is "" for the positional argument. A call that had `exact` keeps it.
    """
    was, now = ({"": each.argument, **each.options} for each in (old, new))
    now |= {"exact": True} if was.get("exact") else {}
    changed = [key for key in was | now if was.get(key) != now.get(key)]
    is_one = old.method == new.method and len(changed) == 1
    return changed[0] if is_one and isinstance(now.get(changed[0]), str) else None


def _sources_in(path: Path) -> Iterator[Path]:
    if path.suffix in SOURCE_SUFFIXES and path.is_file():
        yield path
    elif path.is_dir() and not path.is_symlink() and path.name not in _SKIPPED_FOLDERS:
        yield from (file for each in path.glob("[!.]*") for file in _sources_in(each))
