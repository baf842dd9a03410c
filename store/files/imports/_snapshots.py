"""A page as a trace remembers it: what an action's element was, and what it was called.

A node is a string, `[TAG, attributes, *children]`, or `[[n, i]]`. The last stands for node i of the
same frame's snapshot n before, where nodes are counted with children before their parent.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from store.files.imports._draft import Plain
from store.program import tidy

_MAX_NODES = 500_000  # that one walk looks at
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


@dataclass(frozen=True, eq=False)
class Snapshot:
    page_id: str
    url: str
    is_main_frame: bool
    html: Any
    earlier: "list[Snapshot]"  # all of its frame's
    index: int  # its own place among them

    @cached_property
    def own_nodes(self) -> list[Any]:
        """Those that it writes out, as later snapshots count them."""
        nodes: list[Any] = []

        def visit(node: Any) -> None:
            if isinstance(node, str):
                nodes.append(node)
            elif isinstance(node[0], str):
                for child in node[2:]:
                    visit(child)
                nodes.append(node)

        visit(self.html)
        return nodes

    def root(self) -> "Node":
        return Node.of(self.html, self)

    def target(self) -> "Node | None":
        """The element that its call was about."""
        elements = (Node(each, self) for each in self.own_nodes if not isinstance(each, str))
        return next((each for each in elements if _TARGET in each.attributes), None)

    def passwords(self) -> set[str]:
        """What has been typed into password fields since the snapshot before."""
        elements = (Node(each, self) for each in self.own_nodes if not isinstance(each, str))
        return {each.value for each in elements if each.is_a_password and each.value}


class Snapshots:
    def __init__(self) -> None:
        self._by_frame = defaultdict[str, list[Snapshot]](list)

    def add(self, line: Plain) -> Snapshot:
        earlier = self._by_frame[line["frameId"]]
        snapshot = Snapshot(
            page_id=line["pageId"],
            url=line["frameUrl"],
            is_main_frame=line["isMainFrame"],
            html=line["html"],
            earlier=earlier,
            index=len(earlier),
        )
        earlier.append(snapshot)
        return snapshot


class Node(NamedTuple):
    """`snapshot` is the one that wrote it out."""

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
        """Only where the markup leaves no doubt."""
        attributes = self.attributes
        if "role" in attributes:
            return attributes["role"]
        if attributes.keys() & {"list", "multiple", "size"}:
            return None
        if self.tag == "INPUT":
            return _ROLE_OF_INPUT.get(attributes.get("type", "text").lower())
        return None if self.tag == "A" and "href" not in attributes else _ROLE_OF_TAG.get(self.tag)

    def walk(self, *, named_parts_only: bool = False) -> Iterator["Node"]:
        """Itself and all below it, in the page's order."""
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
