"""Chrome DevTools Recorder files, in the format of @puppeteer/replay."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from store.files.imports._draft import Draft, Plain, Recording, Unsupported, fragility
from store.program import (
    ROLES,
    Css,
    SelectorPart,
    XPath,
    literal,
    origin_of,
    tidy,
    write_selector,
)

_MODIFIERS = ("Control", "Alt", "Meta", "Shift")
_CLICKS = {"click": "click", "doubleClick": "double_click", "hover": "hover"}
_IDLE = {
    "scroll": "Scrolling is left out: an action scrolls to its target.",
    "emulateNetworkConditions": "Network throttling is left out.",
    **dict.fromkeys(
        ("startTimespan", "endTimespan", "snapshot", "startNavigation", "endNavigation"),
        "Lighthouse's measuring steps are left out.",
    ),
}
_ARIA_ROLE = re.compile(r"\[role=[\"']?(\w+)[\"']?\]$")


class _Event(BaseModel):
    url: str = ""


class _Step(BaseModel):
    type: str
    target: str = "main"
    frame: list[int] = []
    selectors: list[list[str] | str] = []
    timeout: float = Field(0, ge=0, allow_inf_nan=False)
    assertedEvents: list[_Event] = []
    url: str = ""
    value: str = ""
    key: str = ""
    button: str = "primary"
    width: int = 0
    height: int = 0
    isMobile: bool = False
    operator: str = ">="
    count: int = 1
    visible: bool = True
    properties: dict[str, Any] = {}
    attributes: dict[str, Any] = {}


class RecorderFile(BaseModel):
    title: str = ""
    timeout: float = Field(0, ge=0, allow_inf_nan=False)
    steps: list[_Step]

    def recordings(self, stem: str) -> list[Recording]:
        reader = _RecorderReader(Draft(self.title.strip() or stem), self.timeout)
        for number, step in enumerate(self.steps, 1):
            try:
                reader.read(step)
            except Unsupported as cause:
                return [reader.draft.skipped(f"step {number} ({step.type[:40]}): {cause}")]
        return [reader.draft.finish()]


class _RecorderReader:
    def __init__(self, draft: Draft, timeout: float) -> None:
        self.timeout, self.origin = timeout, ""
        self.draft, self.tab, self.held = draft, "main", set[str]()

    def read(self, step: _Step) -> None:
        draft, kind = self.draft, step.type
        if kind in _IDLE:
            draft.note(_IDLE[kind])
            return
        if step.target != self.tab:
            self._switch(step.target)
        if step.frame:
            draft.note("A target is looked up in every frame, so it must be unique among them.")
        if step.selectors and step.timeout > 2000 and kind != "waitForElement":
            draft.wait_ms = int(step.timeout)
        if kind == "setViewport":
            self._viewport(step)
        elif kind == "navigate":
            draft.goto(literal(step.url))
            self.origin = origin_of(step.url) or self.origin
        elif kind in _CLICKS:
            self._click(step)
        elif kind == "change":
            self._change(step)
        elif kind in ("keyDown", "keyUp"):
            self._key(step)
        elif kind == "waitForElement":
            self._wait(step, step.timeout or self.timeout)
        elif kind == "close":
            draft.add("close_tab")
        else:
            raise Unsupported(
                "it needs JavaScript"
                if kind == "waitForExpression"
                else "there is no action for it"
            )
        for event in step.assertedEvents:
            if origin_of(event.url) and draft.steps:
                origin, path = draft.allow(event.url), urlsplit(event.url).path
                if self._may_be_a_frame():
                    draft.note("A wait for a page in another site's frame or tab is left out.")
                elif kind != "navigate":  # which asserts its own address, before any redirect
                    draft.expect({"url": literal(path) if path.strip("/") else origin})

    def _switch(self, tab: str) -> None:
        self.tab = tab
        if tab == "main":
            self.draft.add("switch_tab", index=0)
        else:
            origin, path = self.draft.allow(tab), urlsplit(tab).path if origin_of(tab) else ""
            part = origin + literal(path) if self._may_be_a_frame() else literal(path)
            self.draft.add("switch_tab", url=part if part.strip("/") else None)

    def _may_be_a_frame(self) -> bool:
        """The file names another site's frame as it does a tab. `switch_tab` finds either."""
        return origin_of(self.tab) not in (None, self.origin)

    def _viewport(self, step: _Step) -> None:
        size = {"width": step.width, "height": step.height}
        if self.draft.viewport or not all(100 <= each <= 10_000 for each in size.values()):
            self.draft.note("A change of the viewport is left out.")
        else:
            self.draft.viewport = size
        if step.isMobile:
            self.draft.note("Mobile emulation is left out, apart from the viewport's size.")

    def _click(self, step: _Step) -> None:
        if self.held or step.button not in ("primary", "secondary"):
            raise Unsupported("a click cannot hold a key, or use that button")
        action = "right_click" if step.button == "secondary" else _CLICKS[step.type]
        self.draft.add(action, _target(step))

    def _change(self, step: _Step) -> None:
        target = _target(step)
        if "fakepath" in step.value:
            self.draft.take_back("click", target)  # that click opened the file chooser
            self.draft.upload(target, "")
            return
        self.draft.take_back("fill", target)  # the Recorder also saves partial values
        # A text/ selector of a field quotes its value, which says nothing about the field.
        clues = [part for chain in _chains(step) for part in chain if not part.startswith("text/")]
        self.draft.enter("fill", target, literal(step.value), " ".join(clues))

    def _key(self, step: _Step) -> None:
        if not step.key:
            self.draft.note("A key event that names no key is left out.")
        elif step.key in _MODIFIERS:
            (self.held.add if step.type == "keyDown" else self.held.discard)(step.key)
        elif step.type == "keyDown":
            if len(step.key) == 1 and self.held <= {"Shift"} and self.draft.is_at_a_secret():
                self.draft.note("Single keys typed into a password field are left out.")
                return
            keys = [*(each for each in _MODIFIERS if each in self.held), step.key]
            self.draft.add("press", key="+".join(keys).replace(" ", "Space"))

    def _wait(self, step: _Step, timeout: float) -> None:
        target, draft = _target(step), self.draft
        conditions: list[Plain] = []
        # Despite its name, `visible: false` negates the whole comparison.
        asks_for_none = step.count == 0 and step.operator != ">="
        if step.operator == "==" and step.visible:
            conditions.append({"count": step.count, "target": target})
        elif asks_for_none:
            conditions.append({"hidden" if step.visible else "visible": target})
        elif step.operator == "<=":
            raise Unsupported("no condition counts up to a number")
        elif step.count != 1 and not step.visible:
            raise Unsupported("no condition says that a count is not reached")
        elif step.count:
            conditions.append({"visible" if step.visible else "hidden": target})
            if step.count > 1:
                draft.note(f"A wait for at least {step.count} elements now asks for one.")
        for key, value in step.properties.items():
            if not step.visible:
                raise Unsupported("no condition says that a property has another value")
            if key in ("value", "innerText", "textContent") and isinstance(value, str):
                conditions.append({"value": literal(value), "target": target})
            elif key == "checked":
                conditions.append({"checked": value, "target": target})
            else:
                draft.note(f"A check of the property '{key}' is left out.")
        for key in step.attributes:
            draft.note(f"A check of the attribute '{key}' is left out.")
        for condition in conditions:
            draft.expect(condition, timeout)


def _chains(step: _Step) -> list[list[str]]:
    return [[each] if isinstance(each, str) else each for each in step.selectors if each]


def _target(step: _Step) -> Plain:
    """The selectors are alternatives: the best one is the target, and the next its fallback."""
    chains = _chains(step)
    selectors = [
        write_selector(map(_part, chain))
        for chain in chains
        if not any(part.startswith(("aria/", "text/")) for part in chain)
    ]
    selectors.sort(key=fragility)
    steady = [{"selector": literal(each)} for each in selectors if not fragility(each)]
    fragile = [{"selector": literal(each)} for each in selectors if fragility(each)]
    aria = next(([_aria(p) for p in chain] for chain in chains if chain[0][:5] == "aria/"), [])
    if len(aria) == 2 and "name" not in aria[1] and aria[1].get("role") in (None, "generic", "img"):
        aria = aria[:1]  # the click hit an icon or a text inside the control
    named = [each for each in aria[-1:] if "name" in each]
    texts = [{"text": literal(chain[-1][5:])} for chain in chains if chain[-1][:5] == "text/"]
    # A text/ selector is only a part of the text, and on a field it quotes the value.
    choices = [*named, *steady, *(texts if step.type != "change" else ()), *fragile, *aria[-1:]]
    if not choices or not choices[0]:
        raise Unsupported("it has no selector")
    best = choices[0]
    if named and len(aria) > 1 and not steady and fragile:
        return best | fragile[0]  # the name alone was not unique, or no chain would be needed
    others = [each["selector"] for each in steady or fragile * ("text" in best) if each != best]
    return best | ({"or_selector": others[0]} if others and step.type != "waitForElement" else {})


def _part(recorded: str) -> SelectorPart:
    if recorded.startswith("xpath/"):
        return XPath(recorded.removeprefix("xpath/"))
    return Css(recorded.removeprefix("pierce/"))


def _aria(selector: str) -> Plain:
    found = _ARIA_ROLE.search(selector)
    name = tidy(selector[5 : found.start() if found else None])
    role = found and {"image": "img"}.get(found[1], found[1])
    return ({"role": role} if role in ROLES else {}) | ({"name": literal(name)} if name else {})
