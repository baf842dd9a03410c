"""A JSON or YAML file as plain data, in which every scalar is the text that was typed."""

import contextlib
import json
import unicodedata
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from store.program import MAX_BYTES, Code, ProgramError

MAX_DEPTH = 40
MAX_VALUES = 500_000

Place = tuple[str | int, ...]
_MARKS = {BOM_UTF8: "utf-8-sig", BOM_UTF16_LE: "utf-16", BOM_UTF16_BE: "utf-16"}


class Blank(str):
    """An empty value, `~` or `null` in YAML. It is text in a text field, and no value elsewhere."""


@dataclass(frozen=True, eq=False)
class Document:
    source: str
    data: Any
    content: bytes

    @classmethod
    def of(cls, content: bytes, source: str) -> "Document":
        is_json = source.lower().endswith(".json")
        data = parse_json(content, source) if is_json else parse_yaml(content, source)[0]
        return cls(source, data, content)

    def error(self, place: Place, cause: str) -> ProgramError:
        lines: dict[Place, int] = {}
        with contextlib.suppress(ProgramError):  # only the YAML parser reports lines
            lines = parse_yaml(self.content, self.source)[1]
        line = next((lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in lines), 0)
        return invalid(self.source, cause, line)


def read_document(path: Path, drafts: Mapping[Path, bytes] = {}) -> Document:
    """Reads a file. `drafts` maps real paths to content that is used in place of the disk's."""
    return Document.of((drafts and drafts.get(path.resolve())) or read_bytes(path), str(path))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise invalid(str(path), f"cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, source: str) -> bytes:
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise invalid(source, f"is larger than the limit of {MAX_BYTES // 10**6} MB")
    return content


def encoding_of(content: bytes) -> str:
    """UTF-8, unless a byte-order mark says otherwise."""
    return next((name for mark, name in _MARKS.items() if content.startswith(mark)), "utf-8")


def invalid(source: str, cause: str, line: int | None = None) -> ProgramError:
    place = f"{source}, line {line}" if line else source
    return ProgramError(Code.INVALID, f"{place}: {cause}")


def parse_json(content: bytes, source: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            parse_yaml(content.expandtabs(), source)  # raises, with the line of the repeated key
            raise invalid(source, "a key is repeated")
        return result

    try:
        data = json.loads(
            content, object_pairs_hook=mapping, parse_int=str, parse_float=str, parse_constant=str
        )
        return _composed(data, 0)
    except json.JSONDecodeError as error:
        cause = f"this is not JSON: {error.msg} (column {error.colno})"
        raise invalid(source, cause, error.lineno) from None
    except UnicodeError:
        raise invalid(source, "is not valid Unicode. Save it as UTF-8.") from None
    except RecursionError:
        raise invalid(source, f"is nested deeper than the limit of {MAX_DEPTH}") from None


def _composed(data: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(data, dict):
        return {_composed(key, depth): _composed(item, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_composed(item, depth + 1) for item in data]
    if isinstance(data, str):
        data.encode()  # refuses half a surrogate pair
        return unicodedata.normalize("NFC", data)
    return data


def parse_yaml(content: bytes, source: str) -> tuple[Any, dict[Place, int]]:
    """The data, and the line number of each value in it by its path."""
    builder = _Builder(source, yaml.parse(content, Loader=yaml.CBaseLoader))
    try:
        return builder.document(), builder.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = " ".join(filter(None, [error.problem, error.context]))
        raise invalid(source, f"this is not valid YAML: {cause}", line) from None
    except yaml.reader.ReaderError as error:
        raise invalid(source, f"is not text ({error.reason}). Save it as UTF-8.") from None
    except UnicodeError:
        raise invalid(source, "is not valid Unicode. Save it as UTF-8.") from None


@dataclass
class _Builder:
    """Builds from the parser's events, to keep scalars as typed and stop early at a limit."""

    source: str
    events: Iterator[Any]
    lines: dict[Place, int] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int, int]] = field(default_factory=dict)
    values: int = 0
    characters: int = 0

    def document(self) -> Any:
        found = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, ())) != "":
                found.append(node)
                if len(found) > 1:
                    raise self._error("a second document starts here; keep one per file", event)
        return found[0] if found else None

    def _node(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, event.start_mark.line + 1)
        values, characters = self.values, self.characters
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(f"*{event.anchor} names no anchor; put text in quotes", event)
            node, *size = self.anchors[event.anchor]
            self._count(*size, event=event)
            return node
        if len(place) > MAX_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH}", event)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise self._error(f"text that starts with {event.tag[0]} needs quotes", event)
        self._count(1, len(getattr(event, "value", "")), event=event)
        if isinstance(event, yaml.ScalarEvent):
            blank = not event.style and event.value in ("", "~", "null")
            node = Blank(event.value) if blank else unicodedata.normalize("NFC", event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = [self._node(item, (*place, i)) for i, item in enumerate(self._children())]
        else:
            node = self._mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.values - values, self.characters - characters)
        return node

    def _mapping(self, place: Place) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for event in self._children():
            if not hasattr(event, "value"):
                raise self._error('text that starts with {{ needs quotes: "{{name}}"', event)
            key = unicodedata.normalize("NFC", event.value)
            if key in result:
                raise self._error(f"the key '{key}' is repeated", event)
            self.lines[*place, key] = event.start_mark.line + 1
            result[key] = self._node(next(self.events), (*place, key))
        if isinstance(result.get("<<"), dict):
            result = result.pop("<<") | result
        return result

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int, characters: int, *, event: Any) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES // 10**6} MB"
            raise self._error(f"with its aliases written out, this exceeds {limits}", event)

    def _error(self, cause: str, event: Any) -> ProgramError:
        return invalid(self.source, cause, event.start_mark.line + 1)
