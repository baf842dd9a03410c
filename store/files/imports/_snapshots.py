"""A page as a trace remembers it: what an action's element was, and what it was called.

A node is a string, `[TAG, attributes, *children]`, or `[[n, i]]`. The last stands for node i of the
same frame's snapshot n before, where nodes are counted with children before their parent.
"""

import itertools
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from store.files.imports._draft import Plain
from store.program import tidy

_MAX_NODES = 500_000  # visited in one walk
_MAX_UNPACKED_BYTES = 8_000_000
_TARGET = "__playwright_target__"
_VALUE = "__playwright_value_"
_WITHOUT_TEXT = ("SCRIPT", "STYLE", "NOSCRIPT", "HEAD")
_NOT_IN_A_NAME = (*_WITHOUT_TEXT, "SELECT", "TEXTAREA")
_ROLE_OF_TAG = {"BUTTON": "button", "SELECT": "combobox", "TEXTAREA": "textbox", "A": "link"}
_ROLE_OF_INPUT = {
    **dict.fromkeys(("text", "email", "password", "tel", "url", "date", "time"), "textbox"),
    **dict.fromkeys(("submit", "button", "reset"), "button"),
    **{"checkbox": "checkbox", "radio": "radio", "search": "searchbox", "number": "spinbutton"},
}


class _Tree(NamedTuple):
    """`own_nodes` are those that its snapshot writes out, as later snapshots count them."""

    html: Any
    own_nodes: list[Any]


@dataclass(frozen=True, eq=False)
class Snapshot:
    page_id: str
    call_id: str
    url: str
    is_main_frame: bool
    viewport: Plain
    packed: bytes  # its line of the trace
    has_a_password: bool
    owner: "Snapshots"
    earlier: "list[Snapshot]"  # every snapshot of the same frame
    index: int  # its position in `earlier`

    @property
    def own_nodes(self) -> list[Any]:
        return self.owner.unpacked(self).own_nodes

    def root(self) -> "Node":
        return Node.of(self.owner.unpacked(self).html, self)

    def whole(self) -> Any:
        """Its tree, with every reference to an earlier snapshot written out."""
        return _written_out(self.owner.unpacked(self).html, self)

    def target(self) -> "Node | None":
        """The element that its call was about. Before version 9, the mark names that call."""
        marks = ("", self.call_id)
        return next((e for e in self._elements() if e.attributes.get(_TARGET) in marks), None)

    def passwords(self) -> set[str]:
        """What has been typed into password fields since the snapshot before."""
        elements = self._elements() if self.has_a_password else ()
        return {each.value for each in elements if each.is_a_password and each.value}

    def _elements(self) -> "Iterator[Node]":
        return (Node(each, self) for each in self.own_nodes if not isinstance(each, str))


class Snapshots:
    """A trace's snapshots. Only a few are kept parsed, since that takes ten times the memory."""

    def __init__(self) -> None:
        self._by_frame = defaultdict[str, list[Snapshot]](list)
        self._unpacked: dict[Snapshot, _Tree] = {}
        self._unpacked_bytes = 0

    def add(self, facts: Plain, line: bytes) -> Snapshot:
        earlier = self._by_frame[facts["frameId"]]
        snapshot = Snapshot(
            page_id=facts["pageId"],
            call_id=facts["callId"],
            url=facts["frameUrl"],
            is_main_frame=facts["isMainFrame"],
            viewport=facts.get("viewport") or {},
            packed=zlib.compress(line, 1),
            has_a_password=b'"password"' in line.lower(),
            owner=self,
            earlier=earlier,
            index=len(earlier),
        )
        earlier.append(snapshot)
        return snapshot

    def unpacked(self, snapshot: Snapshot) -> _Tree:
        if snapshot not in self._unpacked:
            line = zlib.decompress(snapshot.packed)
            if self._unpacked_bytes > _MAX_UNPACKED_BYTES:
                self._unpacked, self._unpacked_bytes = {}, 0
            self._unpacked_bytes += len(line)
            html = json.loads(line)["snapshot"]["html"]
            self._unpacked[snapshot] = _Tree(html, _own_nodes(html, []))
        return self._unpacked[snapshot]


def _own_nodes(node: Any, found: list[Any]) -> list[Any]:
    if isinstance(node, str):
        found.append(node)
    elif isinstance(node[0], str):
        for child in node[2:]:
            _own_nodes(child, found)
        found.append(node)
    return found


def _written_out(raw: Any, snapshot: Snapshot) -> Any:
    if not isinstance(raw, str) and not isinstance(raw[0], str):
        raw, snapshot = Node.of(raw, snapshot)
    if isinstance(raw, str):
        return raw
    attributes = raw[1] if len(raw) > 1 else {}
    return [raw[0], attributes, *(_written_out(child, snapshot) for child in raw[2:])]


class Node(NamedTuple):
    """An element of a page. `snapshot` is the one that has it in full, not as a reference."""

    raw: Any
    snapshot: Snapshot

    @classmethod
    def of(cls, raw: Any, snapshot: Snapshot) -> "Node":
        if isinstance(raw, str) or isinstance(raw[0], str):
            return cls(raw, snapshot)
        back, place = raw[0]
        if not 0 < back <= snapshot.index:
            raise ValueError("a node refers to no earlier snapshot")
        owner = snapshot.earlier[snapshot.index - back]
        return cls(owner.own_nodes[place], owner)

    @property
    def tag(self) -> str:
        return "" if isinstance(self.raw, str) else str(self.raw[0]).upper()

    @property
    def attributes(self) -> dict[str, str]:
        return self.raw[1] if self.tag and len(self.raw) > 1 else {}

    @property
    def value(self) -> str:
        return self.attributes.get(_VALUE, "")

    @property
    def is_a_password(self) -> bool:
        return self.attributes.get("type", "").lower() == "password"

    @property
    def role(self) -> str | None:
        """The element's role, or None unless the markup makes it certain."""
        attributes = self.attributes
        if "role" in attributes:
            return attributes["role"]
        if attributes.keys() & {"list", "multiple", "size"}:
            return None
        if self.tag == "INPUT":
            return _ROLE_OF_INPUT.get(attributes.get("type", "text").lower())
        return None if self.tag == "A" and "href" not in attributes else _ROLE_OF_TAG.get(self.tag)

    def walk(self, *, named_parts_only: bool = False) -> Iterator["Node"]:
        """Yields this node and its descendants, in document order."""
        stack = [self]
        for _ in range(_MAX_NODES):
            if not stack:
                return
            node = stack.pop()
            is_hidden = node.attributes.get("aria-hidden") == "true" or "hidden" in node.attributes
            is_no_name = named_parts_only and (is_hidden or node.tag in _NOT_IN_A_NAME)
            if node.tag in _WITHOUT_TEXT or is_no_name:
                continue
            yield node
            children = node.raw[2:] if node.tag else ()
            stack += [Node.of(child, node.snapshot) for child in reversed(children)]

    def text(self, *, named_parts_only: bool = False) -> str:
        nodes = self.walk(named_parts_only=named_parts_only)
        return tidy("".join(each.raw for each in nodes if not each.tag))

    def options(self) -> list[tuple[str, str]]:
        """The value and the label of each option in a list."""
        found = (each for each in self.walk() if each.tag == "OPTION")
        return [
            (each.attributes.get("value", each.text()), each.attributes.get("label") or each.text())
            for each in found
        ]

    def name(self) -> str:
        """Its accessible name, as far as markup without styles can tell."""
        attributes = self.attributes
        names = itertools.chain(
            [" ".join(map(self._text_by_id, attributes.get("aria-labelledby", "").split()))],
            [attributes.get("aria-label", "")],
            self._labels(),
            [attributes.get("value", "") if self.role == "button" and self.tag == "INPUT" else ""],
            [self.text(named_parts_only=True)],
            (attributes.get(key, "") for key in ("alt", "title", "placeholder")),
        )
        return next(filter(None, map(tidy, names)), "")

    def _text_by_id(self, wanted: str) -> str:
        nodes = self.snapshot.root().walk()
        return next((each.text() for each in nodes if each.attributes.get("id") == wanted), "")

    def _labels(self) -> Iterator[str]:
        if self.tag not in ("INPUT", "SELECT", "TEXTAREA"):
            return
        own_id = self.attributes.get("id")
        for label in (each for each in self.snapshot.root().walk() if each.tag == "LABEL"):
            is_for_it = own_id and label.attributes.get("for") == own_id
            if is_for_it or any(each.raw is self.raw for each in label.walk()):
                yield label.text(named_parts_only=True)
