"""Turning a person's recorded actions (`Deed`) into steps. A later one may correct a step."""

from collections.abc import Mapping
from typing import Any

from store.browser import Deed
from store.files.imports import Draft, Unsupported
from store.program import literal, tidy
from store.repair import as_template
from store.rules import by_position

Plain = dict[str, Any]

_PLAIN_ACTIONS = ("click", "right_click", "check", "uncheck")
_PASTE = "ControlOrMeta+v"


class Transcript:
    """Adds recorded actions to a draft. `templates` maps a parameter's value to its placeholder."""

    def __init__(self, draft: Draft, templates: Mapping[str, str] = {}) -> None:
        self._draft = draft
        self._templates = dict(templates)
        self._closed_tabs = 0  # they are steps only if more is done afterwards
        self._copy: Deed | None = None
        self._leaving: Plain | None = None  # the step that only leaves a field
        self._masked: Plain | None = None  # the step whose condition says what its keys became

    def take(self, deed: Deed) -> None:
        if deed.action == "close_tab":
            self._closed_tabs += 1
        elif deed.action != "point":
            try:
                self._close_tabs()
                self._take(deed)
            except Unsupported as cause:
                self._draft.note(f"Something is left out: {cause}.")

    def _close_tabs(self) -> None:
        closed, self._closed_tabs = self._closed_tabs, 0
        for _ in range(closed):
            closed_itself = self._last.get("action") == "click"
            if not closed_itself:
                self._draft.add("close_tab")

    @property
    def _last(self) -> Plain:
        return self._draft.steps[-1] if self._draft.steps else {}

    def _take(self, deed: Deed) -> None:
        draft, action = self._draft, deed.action
        value = self._templates.get(deed.value or "") or literal(deed.value or "")
        target = as_template(deed.targets[0]).plain() if deed.targets else {}
        if action == "goto":
            draft.goto(literal(deed.url))
        elif action == "note":
            raise Unsupported(deed.value)
        elif action == "expect":
            draft.expect({"text": value})
        elif action == "expect_visible":
            draft.expect({"visible": target})
        elif action == "expect_value":
            draft.expect({"value": value, "target": target})
        elif action in ("accept", "dismiss"):
            answer = {"answer": action} | ({"value": value} if deed.value is not None else {})
            self._last["dialog"] = answer
        elif action == "download" and self._last.get("action") == "click":
            self._last["action"] = action
        elif action == "switch_tab":
            draft.add(action, index=value)
        elif action == "press":
            draft.add(action, target, key=value)
        elif action == "leave":
            draft.add("press", target, key="Tab")
            self._leaving = self._last
        elif action == "copy":
            self._copy = deed
            self._read_the_copy(deed, target)
        elif target:
            draft.allow(deed.url)
            self._act(deed, target, value)
            if by_position(target.get("selector", "")):
                draft.note(f"Only its position identifies {deed.targets[0]}, which is fragile.")

    def _read_the_copy(self, deed: Deed, target: Plain) -> None:
        """Turn a copy into a `read` step, so that each run takes the text from the page."""
        if target and deed.value:
            selected = {"text": literal(tidy(deed.value))}
            while any(self._draft.take_back(each, selected) for each in ("click", "double_click")):
                pass  # those clicks only selected it
            into = self._draft.new_name("copied")
            self._draft.add("read", target, into=into)
            self._templates[tidy(deed.value)] = self._templates[deed.value] = "{{" + into + "}}"

    def _act(self, deed: Deed, target: Plain, value: str) -> None:
        draft, action = self._draft, deed.action
        if self._last is self._leaving and "expect" not in self._last:
            draft.steps.pop()  # this action leaves the field too
        if deed.replaces_click and self._last.get("action") == "click":
            draft.take_back("click", self._last["target"])
        if action in _PLAIN_ACTIONS:
            draft.add(action, target)
        elif action == "double_click":
            draft.take_back("click", target)
            draft.take_back("click", target)
            draft.add(action, target)
        elif action == "drag" and deed.to:
            draft.add(action, target, to=as_template(deed.to).plain())
        elif action == "upload":
            draft.upload(target, "")
        elif action in ("fill", "type", "select"):
            self._enter(deed, target, value)

    def _enter(self, deed: Deed, target: Plain, value: str) -> None:
        draft, action, copy = self._draft, deed.action, self._copy
        if self._last is self._masked and self._last["target"] == target:
            del self._last["expect"]
        self._masked = None
        while any(draft.take_back(each, target) for each in ("click", "fill", "type", "select")):
            pass  # a click to focus the field, and each earlier state of its value
        has_the_copy = bool(copy and copy.value and copy.value in (deed.value or ""))
        is_the_pages_copy = (
            copy and deed.pasted == copy.value and not (copy.targets or copy.is_partial)
        )
        if deed.cleared and (action == "type" or is_the_pages_copy):
            draft.add("fill", target, value="")
        if is_the_pages_copy:
            if self._last != {"action": "press", "target": target, "key": _PASTE}:
                draft.add("press", target, key=_PASTE)
            return
        if has_the_copy and deed.value not in self._templates:
            draft.note(f"What was copied into {deed.targets[0]} is kept as fixed text. Check it.")
        if deed.sensitive and value:
            value = draft.as_secret(value, deed.sensitive)
        draft.enter(action, target, value, "" if action == "select" else str(target))
        if deed.became and self._last["value"] == value:  # unless it is a secret
            draft.expect({"value": literal(deed.became), "target": target})
            self._masked = self._last
