"""Giving steps other targets in a file's text, so that every other character stays.

ruamel.yaml says where each value stands, and writes the new ones. Its own dump would also even
out the spacing of lines that did not change.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from store.formats._document import Document
from store.formats._reader import part_from
from store.program import ProgramError, Target

_Splice = tuple[int, int, str]
_STYLES: dict[str | None, Any] = {'"': DoubleQuotedScalarString, "'": SingleQuotedScalarString}


def with_targets(document: Document, targets: Mapping[int, Target]) -> bytes:
    """The file's new content. `targets` is by the steps' indexes in this file."""
    encoding = json.detect_encoding(document.content)
    text, steps = document.content.decode(encoding), document.data["steps"]
    try:
        patcher = _Patcher(text, is_json=document.source.lower().endswith(".json"))
        splices = {
            splice
            for index, new in targets.items()
            for splice in patcher.splices(index, part_from(Target, steps[index]["target"]), new)
        }
        for start, end, written in sorted(splices, reverse=True):
            text = text[:start] + written + text[end:]
        if _has_only(
            document, targets, after := Document.of(text.encode(encoding), document.source)
        ):
            return after.content
    except (YAMLError, ProgramError, LookupError):
        pass
    first = min(targets)
    raise document.error(
        ("steps", first, "target"),
        f"this target cannot be changed alone; an anchor may share it. Make it {targets[first]}.",
    )


def _has_only(before: Document, targets: Mapping[int, Target], after: Document) -> bool:
    steps = [
        step | {"target": before.data["steps"][n]["target"]} if n in targets else step
        for n, step in enumerate(after.data["steps"])
    ]
    written = {n: part_from(Target, after.data["steps"][n]["target"]) for n in targets}
    return bool(after.data | {"steps": steps} == before.data and written == targets)


class _Patcher:
    def __init__(self, text: str, *, is_json: bool) -> None:
        self._text, self._is_json = text, is_json
        self._root = YAML().compose(text.replace("\t", " ") if is_json else text)

    def splices(self, index: int, old: Target, new: Target) -> Iterator[_Splice]:
        target = _pairs(_pairs(self._root)["steps"][1].value[index])["target"][1]
        was, now = old.plain(), new.plain()
        kept = [pair for pair in target.value if _plain(pair[0].value) in map(_plain, now)]
        for field in (field for field in was if was[field] != now.get(field)):
            key, value = _pairs(target)[_plain(field)]
            if field in now:
                yield value.start_mark.index, _end(value), self._written(now[field], value.style)
            else:
                yield self._removal(target, key, value)
        added = [f"{self._written(k)}: {self._written(v)}" for k, v in now.items() if k not in was]
        if added and kept:
            yield self._addition(target, kept[-1], added)

    def _removal(self, target: Any, key: Any, value: Any) -> _Splice:
        place = target.value.index((key, value))
        if not place:
            return key.start_mark.index, target.value[1][0].start_mark.index, ""
        before = target.value[place - 1][1]
        return self._after(target, before), self._after(target, value), ""

    def _addition(self, target: Any, last: tuple[Any, Any], pairs: list[str]) -> _Splice:
        newline = "\r\n" if "\r\n" in self._text else "\n"
        gap = ", " if target.flow_style else newline + " " * last[0].start_mark.column
        at = self._after(target, last[1])
        return at, at, "".join(gap + pair for pair in pairs)

    def _after(self, target: Any, value: Any) -> int:
        """In a block, a value's comment belongs to it."""
        end = _end(value)
        return (
            end
            if target.flow_style
            else end + len(re.split("[\r\n]", self._text[end:], maxsplit=1)[0])
        )

    def _written(self, value: Any, style: str | None = None) -> str:
        if self._is_json:
            return json.dumps(value, ensure_ascii=False)
        yaml, out = YAML(), io.StringIO()
        yaml.default_flow_style, yaml.width = True, 1_000_000
        yaml.dump([_styled(value, style)], out)
        return out.getvalue().strip()[1:-1]


def _styled(value: Any, style: str | None = None) -> Any:
    """YAML 1.1 and 1.2 differ on which signs need quotes, so any sign gets them."""
    if isinstance(value, dict):
        return {key: _styled(item) for key, item in value.items()}
    if not isinstance(value, str) or (style not in _STYLES and re.fullmatch(r"\w[\w ./-]*", value)):
        return value
    return _STYLES.get(style, DoubleQuotedScalarString)(value)


def _pairs(mapping: Any) -> dict[str, tuple[Any, Any]]:
    return {_plain(key.value): (key, value) for key, value in mapping.value}


def _plain(key: str) -> str:
    """`testId` is also a way to write `test_id`."""
    return key.replace("_", "").lower()


def _end(node: Any) -> int:
    """A block's own end is the start of whatever comes next."""
    is_a_block = isinstance(node.value, list) and not node.flow_style
    return _end(node.value[-1][1]) if is_a_block else int(node.end_mark.index)
