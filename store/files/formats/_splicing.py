"""Replacing single values in the text of a YAML or JSON file.

PyYAML says where each value stands, and writes the new ones. A dump of the whole file would lose
its comments and its layout.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml
from yaml.nodes import MappingNode, ScalarNode, SequenceNode

_TAG = "tag:yaml.org,2002:"
_COMMENT = re.compile(r"#[^\r\n]*")
Node = Any  # a node's `value` has no type


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Splicer:
    def __init__(self, text: str, *, is_json: bool) -> None:
        self._text = text
        self._is_json = is_json
        self._newline = "\r\n" if "\r\n" in text else "\n"
        readable = text.replace("\t", " ") if is_json else text
        self.root: Node = yaml.compose(readable, yaml.BaseLoader)
        tokens: list[Node] = [
            each for each in yaml.scan(readable) if isinstance(each, yaml.ScalarToken)
        ]
        self._scalars = [(each.start_mark.index, _end(each)) for each in tokens]
        self.comments = dict(_comments(text, self._scalars))  # by offset

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The text with the splices applied. Insertions at one offset keep their order.

        A comment inside replaced text is moved to a line of its own above it.
        """
        text, given = self._text, list(splices)
        rescued = [each for splice in given for each in self._rescue(splice, given)]
        in_order = sorted([*rescued, *given], key=lambda each: each[:2])
        for start, end, written in reversed(in_order):
            text = text[:start] + written + text[end:]
        return text

    def _rescue(self, splice: Splice, others: Sequence[Splice]) -> Iterator[Splice]:
        lost = [each for at, each in self.comments.items() if splice.start <= at < splice.end]
        start = splice.start
        while lost:
            start = self._text.rfind("\n", 0, start) + 1
            taken = (*(each[:2] for each in others), *self._scalars)
            if not (around := [begin for begin, end in taken if begin < start < end]):
                line = self._text[start:]
                indent = line[: len(line) - len(line.lstrip(" "))]
                yield Splice(start, start, "".join(indent + e + self._newline for e in lost))
                return
            start = min(around)

    def value_of(self, mapping: Node, key: str) -> Node:
        return _pairs(mapping)[_plain(key)][1]

    def changed(
        self, mapping: Node, was: Mapping[str, Any], now: Mapping[str, Any]
    ) -> Iterator[Splice]:
        """The splices that change the mapping's data from `was` to `now`."""
        pairs = _pairs(mapping)
        stay = [pair for name, pair in pairs.items() if name not in map(_plain, was.keys() - now)]
        added = []
        for name in {**was, **now}:
            if name in was and was[name] == now.get(name):
                continue
            if _plain(name) not in pairs and name not in now:
                continue
            if _plain(name) not in pairs:
                added.append(f"{self._written(name)}: {self._written(now[name])}")
            elif name in now:
                yield from self._value_changed(*pairs[_plain(name)], was.get(name), now[name])
            else:
                yield self._pair_removed(mapping, *pairs[_plain(name)])
        if added:
            key, value = stay[-1]
            gap = ", " if mapping.flow_style else self._newline + " " * key.start_mark.column
            at = self._after(mapping, value)
            yield Splice(at, at, "".join(gap + pair for pair in added))

    def items_added(
        self, sequence: Node, index: int, before: Sequence[Any], after: Sequence[Any]
    ) -> Iterator[Splice]:
        item = sequence.value[index]
        gap = self._gap(sequence, item)
        for data in before:
            yield Splice(item.start_mark.index, item.start_mark.index, self._written(data) + gap)
        for data in after:
            end = self._after(sequence, item)
            yield Splice(end, end, gap + self._written(data))

    def item_replaced(self, sequence: Node, index: int, new: Sequence[Any]) -> Splice:
        item = sequence.value[index]
        written = self._gap(sequence, item).join(map(self._written, new))
        return Splice(item.start_mark.index, _end(item), written)

    def item_removed(self, sequence: Node, index: int) -> Splice:
        items, item = sequence.value, sequence.value[index]
        if not sequence.flow_style:
            dash = self._text.rindex("-", 0, item.start_mark.index)
            line_start = len(self._text[:dash].rstrip(" ").removesuffix(self._newline))
            return Splice(line_start, self._after(sequence, item), "")
        if index:
            return Splice(_end(items[index - 1]), _end(item), "")
        return Splice(item.start_mark.index, items[1].start_mark.index, "")

    def _value_changed(self, key: Node, value: Node, was: Any, now: Any) -> Iterator[Splice]:
        if isinstance(value, MappingNode) and was and isinstance(now, dict) and was.keys() & now:
            yield from self.changed(value, was, now)
        elif isinstance(value, SequenceNode) and was and len(was) == len(now):
            for index in (n for n in range(len(now)) if was[n] != now[n]):
                yield self.item_replaced(value, index, [now[index]])
        elif isinstance(value, SequenceNode) and was and now[: len(was)] == was:
            yield from self.items_added(value, len(was) - 1, (), now[len(was) :])
        elif isinstance(value, ScalarNode) and value.value:
            yield Splice(value.start_mark.index, _end(value), self._written(now, value.style))
        else:
            yield Splice(_end(key), _end(value), ": " + self._written(now))

    def _pair_removed(self, mapping: Node, key: Node, value: Node) -> Splice:
        place = mapping.value.index((key, value))
        if not place:
            return Splice(key.start_mark.index, mapping.value[1][0].start_mark.index, "")
        before = mapping.value[place - 1][1]
        return Splice(self._after(mapping, before), self._after(mapping, value), "")

    def _gap(self, sequence: Node, item: Node) -> str:
        """The separator to write between this item and a new one."""
        line = re.split("[\r\n]", self._text[: item.start_mark.index])[-1]
        if sequence.flow_style:
            return ", " if line.strip() else "," + self._newline + line
        return self._newline + " " * int(sequence.start_mark.column) + "- "

    def _after(self, collection: Node, value: Node) -> int:
        """The offset just after a value. In block style, that is after its trailing comment."""
        end = _end(value)
        if collection.flow_style:
            return end
        return end + len(re.split("[\r\n]", self._text[end:], maxsplit=1)[0])

    def _written(self, value: Any, style: str | None = None) -> str:
        if self._is_json:
            return json.dumps(value, ensure_ascii=False)
        listed = SequenceNode(_TAG + "seq", [_node(value, style)], flow_style=True)
        return str(yaml.serialize(listed, allow_unicode=True, width=10**9)).strip()[1:-1]


def _node(value: Any, style: str | None = None) -> Node:
    """The value as a YAML node. Most punctuation is quoted, since YAML 1.1 and 1.2 differ on it."""
    if isinstance(value, dict):
        pairs = [(_node(key), _node(item)) for key, item in value.items()]
        return MappingNode(_TAG + "map", pairs, flow_style=True)
    if isinstance(value, list):
        return SequenceNode(_TAG + "seq", [_node(item) for item in value], flow_style=True)
    if not isinstance(value, str):
        return yaml.representer.SafeRepresenter().represent_data(value)
    if style not in ("'", '"'):
        style = None if re.fullmatch(r"\w[\w ./-]*", value) else '"'
    return ScalarNode(_TAG + "str", value, style=style)


def _comments(text: str, scalars: Sequence[tuple[int, int]]) -> Iterator[tuple[int, str]]:
    """Yields each comment with its offset. A block scalar may have one on its first line."""
    start = 0
    for begin, end in (*scalars, (len(text), len(text))):
        is_a_block = text[begin : begin + 1] in ("|", ">")
        limit = text.find("\n", begin, end) if is_a_block else begin
        for found in _COMMENT.finditer(text, start, max(limit, begin)):
            yield found.start(), found[0].rstrip()
        start = end


def _pairs(mapping: Node) -> dict[str, tuple[Node, Node]]:
    return {_plain(key.value): (key, value) for key, value in mapping.value}


def _plain(key: str) -> str:
    """The key in a form in which `testId` and `test_id` are equal."""
    return key.replace("_", "").lower()


def _end(node: Node) -> int:
    """The offset where a node's text ends. PyYAML's end mark for a block is at the next token."""
    if getattr(node, "style", None) in ("|", ">"):
        return len(node.end_mark.buffer[: node.end_mark.index].rstrip())
    if not isinstance(node, MappingNode | SequenceNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    return _end(last[1] if isinstance(node, MappingNode) else last)
