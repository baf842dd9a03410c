"""Selenium IDE projects."""

import html
import json
import math
import re
from collections.abc import Iterator

from pydantic import BaseModel

from store.files.imports._draft import Draft, Plain, Recording, Unsupported, fragility
from store.program import literal, names_a_secret

_MAX_COMMANDS = 100_000  # in a file, with every `run` written out
_CONTROL_FLOW = {"if", "elseIf", "else", "end", "do", "repeatIf", "while", "times", "forEach"}
_SCRIPTS = {"executeScript", "executeAsyncScript", "runScript"}
_CLICKS = {
    "click": "click", "clickAt": "click", "doubleClick": "double_click", "mouseOver": "hover",
    "doubleClickAt": "double_click", "check": "check", "uncheck": "uncheck",
}  # fmt: skip
_IDLE = {
    "echo": "An echo is left out.",
    "debugger": "A breakpoint is left out.",
    "setSpeed": "setSpeed is left out.",
    "mouseOut": "mouseOut is left out: the next action moves the pointer.",
    "selectFrame": "A target is looked up in every frame, so it must be unique among them.",
}
_STATES: dict[str, Plain] = {
    "Checked": {"checked": True},
    "NotChecked": {"checked": False},
    "Editable": {"editable": True},
    "NotEditable": {"editable": False},
}
_KEYS = {
    "BKSP": "Backspace", "BACK_SPACE": "Backspace", "BACKSPACE": "Backspace", "DEL": "Delete",
    "DELETE": "Delete", "ENTER": "Enter", "RETURN": "Enter", "ESC": "Escape", "ESCAPE": "Escape",
    "TAB": "Tab", "SPACE": "Space", "HOME": "Home", "END": "End", "PGUP": "PageUp",
    "PAGE_UP": "PageUp", "PGDN": "PageDown", "PAGE_DOWN": "PageDown", "UP": "ArrowUp",
    "DOWN": "ArrowDown", "LEFT": "ArrowLeft", "RIGHT": "ArrowRight",
}  # fmt: skip
_MOUSE = re.compile(r"mouse(Down|Move|Up)(At)?")
_FILE = re.compile(r"(?:[A-Za-z]:[\\/]|~?/|\\\\).*\.\w{1,5}")
_OWN_FOLDER = re.compile(r"[A-Za-z]:|~|\\\\|/(home|Users|tmp|var|mnt|opt)/")
_DIALOG = re.compile(r"(Alert|Confirmation|Prompt)$")
_VARIABLE = re.compile(r"\$\{([^{}]*)\}")


class _Command(BaseModel):
    command: str | None = ""
    target: str | None = ""
    value: str | None = ""
    skip: bool = False
    targets: list[list[str] | str] | None = None
    opensWindow: bool = False
    windowHandleName: str = ""


class _Test(BaseModel):
    name: str = ""
    commands: list[_Command] = []


class SideFile(BaseModel):
    url: str = ""
    tests: list[_Test]

    def recordings(self, stem: str) -> list[Recording]:
        budget, found = iter(range(_MAX_COMMANDS)), dict[str, Recording]()
        tests = {test.name: test for test in self.tests}
        for number, test in enumerate(self.tests, 1):
            draft = Draft(test.name.strip() or stem)
            draft.name += f" {number}" if draft.name in found else ""
            try:
                _SideReader(draft, self.url, tests, budget).run(test)
                found[draft.name] = draft.finish()
            except Unsupported as cause:
                found[draft.name] = draft.skipped(str(cause))
        return list(found.values())


class _SideReader:
    def __init__(
        self, draft: Draft, base: str, tests: dict[str, _Test], budget: Iterator[int]
    ) -> None:
        self.draft, self.base, self.tests, self.budget = draft, base, tests, budget
        self.variables: dict[str, str] = {}
        self.tabs: list[set[str]] = [set()]  # the handles of each open tab
        self.tab, self.depth = self.tabs[0], 0
        self.next_dialog: Plain = {}
        self.pressed: _Command | None = None  # where the mouse button is down
        self.released: Plain | None = None  # the target of a click that was made of down and up

    def run(self, test: _Test) -> None:
        for each in test.commands:
            if each.command in _CONTROL_FLOW | _SCRIPTS and not each.skip:
                need = "JavaScript" if each.command in _SCRIPTS else "control flow"
                raise Unsupported(f"it needs {need} ({each.command})")
        for number, each in enumerate(test.commands, 1):
            if next(self.budget, None) is None:
                raise Unsupported(f"the file exceeds the limit of {_MAX_COMMANDS:,} commands")
            name = (each.command or "").strip()
            if each.skip or name.startswith("//"):
                self.draft.note("Disabled commands are left out.")
            elif name:
                try:
                    self._command(name, each.target or "", each.value or "", each)
                except Unsupported as cause:
                    raise Unsupported(f"command {number} ({name[:40]}): {cause}") from None
        if self.pressed:
            raise Unsupported("it holds a mouse button down")

    def _command(self, name: str, target: str, value: str, whole: _Command) -> None:
        draft = self.draft
        if name in _IDLE:
            draft.note(_IDLE[name])
        elif name == "open":
            self._open(target)
        elif name == "setWindowSize" and (size := re.fullmatch(r"(\d{3,4})x(\d{3,4})", target)):
            if draft.viewport:
                draft.note("A change of the window's size is left out.")
            draft.viewport = draft.viewport or {"width": size[1], "height": size[2]}
        elif name == "pause":
            draft.wait_ms += int(re.sub(r"[^0-9]", "", target or value)[:9] or 0) + 2000
            draft.note("A pause is now a longer wait for the next target.")
        elif name == "store":
            self.variables[value] = self._stored(value, _unescaped(target))
        elif name == "run":
            if target not in self.tests or self.depth == 5:
                raise Unsupported("it runs a test that is unknown, or chosen by a variable")
            self.depth += 1
            self.run(self.tests[target])
            self.depth -= 1
        elif name in ("storeWindowHandle", "selectWindow", "close"):
            self._window(name, target)
        elif _DIALOG.search(name):
            self._dialog(name, target)
        else:
            if not draft.steps:
                draft.note("It opens no page first, so it starts at the project's URL.")
                self._open("")
            if check := re.fullmatch(r"(?:assert|verify|waitFor)(\w+)", name):
                waits = name.startswith("waitForElement") and value.isdecimal()
                draft.expect(
                    self._condition(check[1], target, value, whole), int(value[:9]) if waits else 0
                )
            elif mouse := _MOUSE.fullmatch(name):
                self._mouse(mouse[1], whole)
            else:
                self._act(name, value, whole)

    def _stored(self, name: str, text: str) -> str:
        if _VARIABLE.search(text):
            return self._text(text)
        if text and names_a_secret(name):
            return self.draft.secret(text, name)
        return self.draft.param(name, default=text)

    def _open(self, path: str) -> None:
        """A path from the root replaces the base's own, as in the IDE."""
        if not re.match(r"\$\{|\w[\w+.-]*:", path):
            root = re.match(r"\w+://[^/?#]*", self.base)
            folder = self.base.partition("?")[0].rpartition("/")[0] + "/"
            if not root:
                raise Unsupported("the project has no base URL")
            start = root[0] if path[:1] == "/" else max(folder, root[0] + "/", key=len)
            path = start + path if path else self.base
        self.draft.goto(self._text(path))

    def _mouse(self, event: str, whole: _Command) -> None:
        """Down and up on one spot is a click. On two elements, it is a drag."""
        if event == "Down":
            self.pressed = whole
        elif not self.pressed and event == "Move":
            self._act("mouseOver", "", whole)
        elif self.pressed and self.pressed.target != whole.target:
            if event == "Up":
                self.draft.add("drag", self._target(self.pressed), to=self._target(whole))
                self.pressed = None
        elif not self.pressed or not _same_spot(self.pressed, whole):
            raise Unsupported("no action drags by a distance")
        elif event == "Up":
            self._act("click", "", whole)
            self.pressed, self.released = None, self.draft.steps[-1]

    def _act(self, name: str, value: str, whole: _Command) -> None:
        draft = self.draft
        clues = f"{whole.target} {whole.targets}"
        if name in _CLICKS:
            if draft.steps[-1] is self.released and _CLICKS[name] == "click":
                draft.take_back("click", self._target(whole))  # the IDE saves that click twice
            draft.add(_CLICKS[name], self._target(whole))
            if name.endswith("At"):
                draft.note("A click at a position is now a click on the element's centre.")
        elif name in ("type", "sendKeys") and _is_an_upload(value, clues):
            draft.take_back("click", self._target(whole))  # it opened the file chooser
            draft.upload(self._target(whole), self._text(value))
        elif name in ("type", "editContent"):
            text = _unescaped(value)
            if name == "editContent":
                text = _without_markup(text)
            elif "\n" in text:
                draft.note("A line break in a typed text presses no Enter key.")
            draft.enter("fill", self._target(whole), self._text(text), clues)
        elif name == "sendKeys":
            for index, part in enumerate(re.split(r"\$\{KEY_(\w+)\}", value)):
                if index % 2 and part not in _KEYS:
                    raise Unsupported(f"no action holds or presses KEY_{part[:20]}")
                if index % 2:
                    draft.add("press", self._target(whole), key=_KEYS[part])
                elif part:
                    draft.enter("type", self._target(whole), self._text(part), clues)
        elif name == "select" and not value.startswith(("index=", "id=")):
            action = "fill" if value.startswith("value=") else "select"
            option = self._text(_exact(re.sub("^(label|value)=", "", value)))
            draft.add(action, self._target(whole), value=option)
        elif name == "dragAndDropToObject":
            draft.add("drag", self._target(whole), to=self._target(_Command(target=value)))
        elif name in ("storeText", "storeValue"):
            into = draft.new_name(value)
            draft.add("read", self._target(whole), into=into)
            self.variables[value] = "{{" + into + "}}"
        else:
            raise Unsupported("there is no action for it")
        if self.next_dialog and name in _CLICKS:
            draft.steps[-1]["dialog"], self.next_dialog = self.next_dialog, {}
        if whole.opensWindow:
            self.tabs.append({whole.windowHandleName})

    def _condition(self, kind: str, target: str, value: str, whole: _Command) -> Plain:
        wanted = _exact(target if kind == "Title" else value)
        if kind == "Title":
            return {"title": self._text(wanted), "exact": True}
        if kind in ("Text", "Value", "SelectedValue", "SelectedLabel"):
            secret = wanted and kind == "Value" and names_a_secret(target)
            text = self.draft.as_secret(self._text(wanted)) if secret else self._text(wanted)
            return {"value": text, "target": self._target(whole)}
        if shown := re.fullmatch(r"Element(Not)?(Present|Visible)", kind):
            return {"hidden" if shown[1] else "visible": self._target(whole)}
        if state := _STATES.get(kind.removeprefix("Element")):
            return state | {"target": self._target(whole)}
        raise Unsupported("there is no condition for this check")

    def _dialog(self, name: str, text: str) -> None:
        """The IDE answers a dialog before it opens, after, or both. A step carries its answer."""
        dialog: Plain = {"answer": "dismiss" if re.search("Cancel|dismiss", name) else "accept"}
        if "answer" in name.lower():
            dialog["value"] = self._text(text)
        if "OnNext" in name:
            self.next_dialog = dialog
            return
        if not self.draft.steps:
            raise Unsupported("it answers a dialog before it opens a page")
        last = self.draft.steps[-1]
        if name.startswith(("assert", "verify")):
            dialog |= last.get("dialog", {}) | ({"message": self._text(text)} if text else {})
            if last.get("dialog", dialog).get("message") not in (None, dialog.get("message")):
                raise Unsupported("a step can answer one dialog only")
        last["dialog"] = last.get("dialog", {}) | dialog

    def _window(self, name: str, target: str) -> None:
        if name == "storeWindowHandle":
            self.tab.add(target)
        elif name == "close":
            self.draft.add("close_tab")
            self.tabs = [each for each in self.tabs if each is not self.tab]
        else:
            handle = target.removeprefix("handle=${").removesuffix("}")
            index = next((i for i, handles in enumerate(self.tabs) if handle in handles), None)
            if index is None:
                raise Unsupported("it names a window that the test did not open")
            self.tab = self.tabs[index]
            self.draft.add("switch_tab", index=index)

    def _target(self, command: _Command) -> Plain:
        """The test's own locator, unless that is fragile and the IDE saved one that is less so."""
        saved = [each[0] for each in command.targets or () if each and isinstance(each, list)]
        chosen = command.target or ""
        if chosen in saved:
            chosen = min([chosen, *saved], key=lambda each: fragility(re.sub("^id=", "#", each)))
        kind, _, rest = ("xpath", "", chosen) if chosen[:1] in "/(" else chosen.partition("=")
        quoted = json.dumps(rest, ensure_ascii=False)
        selectors = {
            "id": f"#{rest}" if re.fullmatch(r"[A-Za-z_][\w-]*", rest) else f"[id={quoted}]",
            "name": f"[name={quoted}]",
            "css": rest,
            "xpath": f"xpath={rest}",
            "partialLinkText": f"xpath=//a[contains(., {quoted})]",
        }
        if kind in ("link", "linkText") and rest:
            return {"role": "link", "text": self._text(rest)}
        if kind not in selectors or not rest:
            raise Unsupported("its locator is not id, name, css, xpath or link text")
        return {"selector": self._text(selectors[kind])}

    def _text(self, text: str) -> str:
        """A variable that the test never sets is a parameter without a default."""
        parts = _VARIABLE.split(text)
        for name in parts[1::2]:
            if name not in self.variables:
                fields = {"secret": True} if names_a_secret(name) else {}
                self.variables[name] = self.draft.param(name, **fields)
        template = "".join(self.variables[p] if i % 2 else literal(p) for i, p in enumerate(parts))
        if len(template) > 100_000:
            raise Unsupported("a text is longer than 100,000 characters")
        return template


def _unescaped(text: str) -> str:
    """As the IDE reads a value: it trims it, and then replaces these, one kind after the other."""
    return text.strip().replace("\\\\", "\\").replace("\\r", "\r").replace("\\n", "\n")


def _exact(text: str) -> str:
    if re.match(r"(glob|regexp?i?):", text):
        raise Unsupported("no step or condition matches a pattern")
    return re.sub("^(exact|mostly-equals):", "", _unescaped(text))


def _without_markup(content: str) -> str:
    """The IDE records an editor's HTML. Its lines can be typed again, and its formatting cannot."""
    text = re.sub(r"(<br\s*/?>)?</(p|div)>", "", content)
    text = re.sub(r"^<(p|div)>", "", text)
    text = re.sub(r"<(p|div|br\s*/?)>", "\n", text)
    if re.search(r"</?[a-zA-Z]", text):
        raise Unsupported("no action types formatted text (HTML)")
    return html.unescape(text).replace("\xa0", " ")


def _same_spot(down: _Command, up: _Command) -> bool:
    a, b = (
        [float(n) for n in re.findall(r"-?\d+(?:\.\d+)?", each.value or "")][:2]
        for each in (down, up)
    )
    return down.target == up.target and (len(a + b) < 4 or math.dist(a, b) < 8)


def _is_an_upload(value: str, clues: str) -> bool:
    """Guesses whether a field takes a file, from its value and clues. The IDE does not say."""
    hinted = re.search("file|upload|attach", clues, re.IGNORECASE)
    if _FILE.fullmatch(value):
        return bool(hinted or _OWN_FOLDER.match(value))
    return bool(re.search(r"type=\W*file", clues))
