"""How a program names an element."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AliasChoices, Field, model_validator

from store.program._model import Model

MAX_WAIT_MS = 30_000
IDENTIFYING = ("name", "href", "test_id", "selector")
# Matches an id that a framework generated, which may be different on the next page load.
MADE_UP_ID = re.compile(
    r"^\d|[:«]|\d{3}|[-_]\d+$|^(_r_|mui|radix|ember|headlessui|react-|ext-gen|j_id|gwt-uid|yui_)"
)

# WAI-ARIA 1.2, without the abstract roles.
Role = Literal[
    "alert", "alertdialog", "application", "article", "banner", "blockquote", "button", "caption",
    "cell", "checkbox", "code", "columnheader", "combobox", "complementary", "contentinfo",
    "definition", "deletion", "dialog", "directory", "document", "emphasis", "feed", "figure",
    "form", "generic", "grid", "gridcell", "group", "heading", "img", "insertion", "link", "list",
    "listbox", "listitem", "log", "main", "marquee", "math", "menu", "menubar", "menuitem",
    "menuitemcheckbox", "menuitemradio", "meter", "navigation", "note", "option", "paragraph",
    "progressbar", "radio", "radiogroup", "region", "row", "rowgroup", "rowheader", "scrollbar",
    "search", "searchbox", "separator", "slider", "spinbutton", "status", "strong", "subscript",
    "superscript", "switch", "tab", "table", "tablist", "tabpanel", "term", "textbox", "time",
    "timer", "toolbar", "tooltip", "tree", "treegrid", "treeitem",
]  # fmt: skip
ROLES: tuple[str, ...] = get_args(Role)
Text = Annotated[str, Field(pattern=r"\S")]


class Within(Model):
    """A container: by its role and name, or by its role and some text in it."""

    role: Role
    name: Text | None = None
    has_text: Text | None = Field(None, validation_alias=AliasChoices("has_text", "hasText"))

    def __str__(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        return self.role + name + (f' with "{self.has_text}"' if self.has_text else "")


class Target(Model):
    """Every field that is given must match, and exactly one element may.

    If no single element does, the one that `or_selector` matches is meant.
    """

    role: Role | None = None
    name: Text | None = None
    text: Text | None = None
    href: Text | None = None
    test_id: Text | None = Field(None, validation_alias=AliasChoices("test_id", "testId"))
    selector: Text | None = None
    or_selector: Text | None = None
    within: Within | None = None
    in_viewport: bool = Field(False, validation_alias=AliasChoices("in_viewport", "inViewport"))
    lookup_wait_ms: int | None = Field(
        None, ge=0, le=MAX_WAIT_MS, validation_alias=AliasChoices("lookup_wait_ms", "lookupWaitMs")
    )

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.role or self.name or self.text or self.href or self.test_id or self.selector):
            raise ValueError("a target needs a role, name, text, href, test_id or selector")
        return self

    def __str__(self) -> str:
        parts = [
            self.role,
            self.name and f'"{self.name}"',
            self.text and f'text "{self.text}"',
            self.href and f"to {self.href}",
            self.test_id and f"with test id {self.test_id}",
            self.selector and f"at {self.selector}",
            self.or_selector and f"or at {self.or_selector}",
            self.within and f"in {self.within}",
            self.in_viewport and "on screen",
            self.lookup_wait_ms and f"(wait {self.lookup_wait_ms} ms)",
        ]
        return " ".join(part for part in parts if part)


def same_apart_from_wait(a: Target, b: Target) -> bool:
    return a.copy_with(lookup_wait_ms=b.lookup_wait_ms) == b
