"""One frame of a trace's snapshot, as a plain tree of `[tag, attributes, *children]` and texts."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from store.files.imports._snapshots import Snapshot
from store.gate import Form
from store.program import digest_of

_NAMING = ("role", "type", "name", "aria-label", "placeholder", "title", "data-testid")
_FIELDS = ("INPUT", "SELECT", "TEXTAREA", "BUTTON")


class TracedPage:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.url = snapshot.url
        self.viewport = snapshot.viewport

    @cached_property
    def tree(self) -> Any:
        return self._snapshot.whole()

    @cached_property
    def target(self) -> Any:
        """The node of the tree that the action was about, if the trace marks one."""
        marked = self._snapshot.target()
        return marked and next((e for e in _elements(self.tree) if e[1] == marked.attributes), None)

    @property
    def outline(self) -> str:
        """A digest of the names of the target and similar elements, ignoring words with digits."""
        tags = ("LABEL", self.target and self.target[0])
        alike = {_names(each) for each in _elements(self.tree) if each[0] in tags}
        text = "\n".join([_names(self.target) if self.target else "", *sorted(alike)])
        return digest_of(text.encode(errors="surrogatepass"))[:8]

    @property
    def form(self) -> Form:
        """The target's form, as the gate needs it."""
        elements = list(_elements(self.tree))
        forms = (each for each in elements if each[0] == "FORM")
        own = next((e for e in forms if any(n is self.target for n in _elements(e))), self.tree)
        presets, unticked, buttons = list[str](), list[str](), list[str]()
        for tag, attributes, *_ in _elements(own):
            if tag not in _FIELDS or "name" not in attributes:
                continue
            if tag == "BUTTON" or attributes.get("type") == "submit":
                buttons.append(attributes["name"])
            elif attributes.get("__playwright_checked_") != "false":
                presets.append(attributes["name"])
            elif attributes.get("type") == "checkbox":
                unticked.append(attributes["name"])
        named = (each[1] for each in elements if each[0] == "META" and "name" in each[1])
        meta = {each["name"]: each.get("content", "") for each in named}
        return Form(presets, unticked, buttons, is_filled=True, meta=meta)


def _elements(node: Any) -> Iterator[Any]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += [child for child in node[:1:-1] if not isinstance(child, str)]


def _names(element: Any) -> str:
    texts = (child for each in _elements(element) for child in each[2:] if isinstance(child, str))
    words = " ".join([*(element[1].get(key, "") for key in _NAMING), *texts])[:500].split()
    return " ".join(word for word in words if not re.search(r"\d", word))
