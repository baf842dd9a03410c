"""What a traced test did, as the steps of a program."""

import re
from urllib.parse import urljoin

from store.files.imports._draft import Draft, Plain, Unsupported
from store.files.imports._expects import conditions_for, shown, words_needed_by
from store.files.imports._locators import by_selector, element_of, locate, parts_for
from store.files.imports._trace import Call, Trace
from store.program import SourceLine, literal, names_a_secret, origin_of

_USUAL_TIMEOUT_MS = 30_000  # Playwright's own, for an action
_POINTER = {
    "click": "click",
    "dblclick": "double_click",
    "hover": "hover",
    "check": "check",
    "uncheck": "uncheck",
}
# Calls that change nothing in the page, and that no later step depends on.
_IDLE = {
    "bringToFront", "scrollIntoViewIfNeeded", "screenshot", "saveAs", "saveAsStream", "path",
    "pathAfterFinished", "storageState", "cookies", "dispose", "updateSubscription", "highlight",
    "requestGC", "tracingGroup", "tracingGroupEnd", "setDefaultTimeoutNoReply", "read", "failure",
    "setDefaultNavigationTimeoutNoReply", "frameElement", "contentFrame", "ownerFrame", "pdf",
}  # fmt: skip
_READS = {
    "textContent", "innerText", "innerHTML", "inputValue", "getAttribute", "title", "content",
    "isVisible", "isHidden", "isEnabled", "isDisabled", "isChecked", "isEditable", "queryCount",
    "querySelector", "querySelectorAll", "boundingBox", "ariaSnapshot", "body", "response",
    "rawRequestHeaders", "rawResponseHeaders",
}  # fmt: skip
_READS_ALL_TEXTS = re.compile(
    r"\(?ee\)? => ee\.map\(\(?e\)? => e\.(innerText|textContent[ |'\"]*)\)"
)
_LEFT_OUT = {
    "expectScreenshot": "A comparison of screenshots is left out.",
    "waitForFunction": "A wait for a script's answer is left out.",
    "mouseWheel": "Scrolling is left out: an action scrolls to its target.",
}
_CAUSES = (
    (r"setNetworkInterception|setWebSocketInterception|^har", "it mocks requests (route)"),
    (r"^eval", "it runs a script in the page (evaluate)"),
    (r"^add(InitScript|ScriptTag|StyleTag)|^expose|^setContent", "it changes the page by script"),
    (r"^fetch$", "it calls an API (request)"),
    (r"^addCookies|^setStorageState", "it sets cookies or a saved login of its own"),
    (r"^clock", "it changes the page's clock"),
    (r"^mouse|^touchscreen", "it points at coordinates"),
)


class Replay:
    """`sources` has the place in the test's source of each step that has a locator."""

    def __init__(self, trace: Trace, draft: Draft) -> None:
        self._trace = trace
        self._draft = draft
        self.sources: list[SourceLine] = []
        self._tabs: list[str] = []  # the ids of the open pages
        self._tab: str | None = None
        self._visited: set[str] = set()
        self._is_closing = False
        self._is_in_a_password = False
        self._waits: list[tuple[Plain, str]] = []  # conditions, with the words that each needs
        snapshots = [each for call in trace.calls for each in call.snapshots]
        self._passwords = {typed for each in snapshots for typed in each.passwords()}

    def run(self) -> None:
        calls = list(self._trace.calls)
        while calls and calls[-1].method in ("close", "pageClosed", *_IDLE):
            calls.pop()  # the test's teardown
        for call in calls:
            try:
                self._on_event(call) if call.is_event else self._on_call(call)
            except Unsupported as cause:
                line = f"line {call.place[1]}: " if call.place else ""
                raise Unsupported(f"{line}{cause}") from None

    def _on_event(self, event: Call) -> None:
        steps, params = self._draft.steps, event.params
        if event.method == "page":
            self._tabs.append(params["pageId"])
            self._tab = self._tab or params["pageId"]
        elif event.method == "pageClosed" and params["pageId"] in self._tabs:
            self._on_closed(params["pageId"])
        elif event.method == "download" and steps and steps[-1]["action"] == "click":
            steps[-1]["action"] = "download"
        elif event.method == "dialog" and params.get("type") != "beforeunload":
            if not steps or "dialog" in steps[-1]:
                raise Unsupported("a step can answer one dialog only")
            steps[-1]["dialog"] = {"answer": "dismiss"}  # as Playwright does, with no handler

    def _on_closed(self, page: str) -> None:
        if self._is_closing:  # and not the page by itself
            self._switch_to(page)
            self._draft.add("close_tab")
        self._is_closing = False
        self._tabs.remove(page)

    def _on_call(self, call: Call) -> None:
        draft, method = self._draft, call.method
        reads_texts = _READS_ALL_TEXTS.fullmatch(str(call.params.get("expression")))
        if method in _IDLE or call.params.get("trial"):
            return
        if call.failed:
            if method != "__waitInfo__":
                draft.note("A call that failed, and that the test went on after, is left out.")
        elif method in _READS or reads_texts:
            draft.note(
                "The test reads values into its own code. What it checks or decides there is not "
                "in the trace, and is left out."
            )
        elif method in _LEFT_OUT:
            draft.note(_LEFT_OUT[method])
        elif call.owner == "Dialog":
            self._answer(call)
        elif method in ("expect", "waitForSelector", "__waitInfo__"):
            self._check(call)
        elif method == "waitForTimeout":
            draft.wait_ms += int(call.params["waitTimeout"]) + 2000
            draft.note("A pause is now a longer wait for the next target.")
        elif method == "close" and call.owner == "Page":
            self._is_closing = True  # only the event that follows says which tab
        elif method == "newPage":
            if draft.steps:
                raise Unsupported("it opens a second tab by itself")
        elif method == "setViewportSize" and not draft.steps:
            draft.viewport = call.params["viewportSize"]
        else:
            self._act(call)

    def _act(self, call: Call) -> None:
        draft, method, params = self._draft, call.method, call.params
        for methods, cause in _CAUSES:
            if re.search(methods, method):
                raise Unsupported(cause)
        self._go_to_its_tab(call)
        if method == "goto":
            self._goto(urljoin(self._trace.options.get("baseURL") or "", params["url"]))
        elif method in ("reload", "goBack", "goForward"):
            self._revisit(call)
        elif method == "keyboardPress":
            self._press(params["key"], None)
        elif method in ("keyboardType", "keyboardInsertText"):
            self._type(call, params["text"], {"selector": ":focus"})
        elif method == "dragAndDrop" and not params.keys() & {"sourcePosition", "targetPosition"}:
            source, to = (by_selector(parts_for(call, params[key])) for key in ("source", "target"))
            draft.add("drag", source, to=to)
        elif method == "setInputFiles" and call.owner == "ElementHandle":
            self._choose_a_file(call)
        elif call.owner == "Frame" and "selector" in params:
            self._act_on_an_element(call)
        else:
            raise Unsupported(f"no action does what {call.owner}.{method} does"[:200])

    def _act_on_an_element(self, call: Call) -> None:
        draft, method, params = self._draft, call.method, call.params
        target, part = locate(call)
        first = len(draft.steps)
        timeout = params.get("timeout") or _USUAL_TIMEOUT_MS
        if timeout > 10_000 and timeout != _USUAL_TIMEOUT_MS:
            draft.wait_ms = max(draft.wait_ms, int(timeout))
        self._is_in_a_password = _is_about_a_password(call)
        if method in _POINTER:
            draft.add(_pointer_action(call), target)
        elif method == "fill":
            draft.add("fill", target, value=self._value(params["value"]))
        elif method == "type":
            self._type(call, params["text"], target)
        elif method == "press":
            self._press(params["key"], target)
        elif method == "selectOption" and len(call.result.get("values", ())) == 1:
            label = params.get("options", [{}])[0].get("label")
            value = literal(label or call.result["values"][0])
            draft.add("select" if label else "fill", target, value=value)
        elif method == "setInputFiles":
            draft.upload(target, _file_of(call))
        else:
            raise Unsupported(f"no action does what this call of {method} does"[:200])
        if call.place:
            string = part.text.text if part and part.text else ""
            place = {"file": call.place[0], "line": call.place[1], "language": self._trace.language}
            by = part.by if part else ""
            for index in range(first, len(draft.steps)):
                self.sources.append(SourceLine(step_index=index, by=by, string=string, **place))

    def _value(self, text: str) -> str:
        is_secret = text and (self._is_in_a_password or text in self._passwords)
        return self._draft.secret(text) if is_secret else literal(text)

    def _type(self, call: Call, text: str, target: Plain) -> None:
        """A `type` step adds to a field's end. If the caret may be elsewhere, keys are pressed."""
        steps, element = self._draft.steps, element_of(call)
        may_have_a_selection = bool(steps) and steps[-1]["action"] in ("press", "double_click")
        is_after_a_tab = bool(steps) and steps[-1].get("key") == "Tab"
        caret_matters = element.value if element else may_have_a_selection and not is_after_a_tab
        if self._is_in_a_password or text in self._passwords or not caret_matters:
            self._draft.add("type", target, value=self._value(text))
        elif text.isascii() and text.isprintable():
            for key in text:
                self._press("Space" if key == " " else key, target if element else None)
        else:
            raise Unsupported("it types into the middle of a text, and no key has its letters")

    def _press(self, key: str, target: Plain | None) -> None:
        if len(key) == 1 and self._is_in_a_password:
            raise Unsupported("it types a password key by key")
        self._draft.add("press", target, key=literal(key))
        self._is_in_a_password &= key != "Tab"

    def _choose_a_file(self, call: Call) -> None:
        steps = self._draft.steps
        if not steps or steps[-1]["action"] != "click":
            raise Unsupported("it chooses a file, and no click has asked for one")
        steps[-1] |= {"action": "upload", "file": _file_of(call)}

    def _answer(self, call: Call) -> None:
        steps = self._draft.steps
        if call.method == "accept" and steps and "dialog" in steps[-1]:
            text = call.params.get("promptText")
            steps[-1]["dialog"] = {"answer": "accept", "value": text and literal(text)}

    def _goto(self, url: str) -> None:
        if url != "about:blank" and not origin_of(url):
            raise Unsupported("it opens an address that is not http or https")
        self._visited.add(url)
        self._draft.goto(literal(url))

    def _revisit(self, call: Call) -> None:
        """An address that the site made, with a number in it, may name a record of that day."""
        url = next((each.url for each in reversed(call.snapshots) if each.is_main_frame), "")
        path = url.removeprefix(origin_of(url) or "")
        if not url or "#" in url or (url not in self._visited and re.search(r"\d", path)):
            raise Unsupported(f"no action does what {call.method} does at this address")
        self._draft.note(f"{call.method} is now a visit to the address that it led to.")
        self._goto(url)

    def _go_to_its_tab(self, call: Call) -> None:
        page = call.page_id or (self._tabs[0] if len(self._tabs) == 1 else None)
        if not page and len(self._tabs) > 1:
            raise Unsupported("it has several tabs, and the trace has no snapshots to say which")
        if page:
            self._switch_to(page)
        if element := element_of(call):
            self._draft.allow(element.snapshot.url)

    def _switch_to(self, page: str) -> None:
        if self._tab not in (None, page) and page in self._tabs:
            self._draft.add("switch_tab", index=self._tabs.index(page))
        self._tab = page

    def _check(self, call: Call) -> None:
        draft, params = self._draft, call.params
        try:
            conditions = self._conditions_of(call)
        except Unsupported as cause:
            line = f" on line {call.place[1]}" if call.place else ""
            draft.note(f"The check{line} is left out: {cause}.")
            return
        if not conditions:
            return
        if call.page_id or len(self._tabs) > 1:
            self._go_to_its_tab(call)
        self._forget_passing_states(call)
        for condition in conditions:
            is_a_wait = call.method != "expect"
            draft.expect(condition, params.get("timeout") or _USUAL_TIMEOUT_MS * is_a_wait)
        if call.method == "expect" and (words := words_needed_by(call)):
            self._waits.append((draft.steps[-1]["expect"][-1], words))

    def _conditions_of(self, call: Call) -> list[Plain]:
        params = call.params
        if call.method == "expect":
            return conditions_for(call, self._draft)
        if call.method == "waitForSelector":
            state = params.get("state", "visible")
            # Playwright also waits for "attached" by itself, to get hold of an element.
            parts = parts_for(call, params["selector"])
            return [] if state == "attached" else [shown(parts, state == "visible")]
        if params.get("event") in ("request", "response", "requestfinished"):
            raise Unsupported("no condition waits for a request")
        return []

    def _forget_passing_states(self, call: Call) -> None:
        """A step's conditions must hold together, and "Saving" is gone when "Saved" is there."""
        steps = self._draft.steps
        conditions = steps[-1].get("expect", []) if steps else []
        self._waits = [wait for wait in self._waits if any(c is wait[0] for c in conditions)]
        if not self._waits or not call.snapshots:
            return
        latest = {each.url: each for each in call.snapshots}.values()
        page_text = " ".join(each.root().text() for each in latest).casefold()
        for condition, words in self._waits:
            if words not in page_text:
                conditions.remove(condition)
                self._draft.note(f"Step {len(steps)}: a wait for a passing state is left out.")


def _is_about_a_password(call: Call) -> bool:
    element = element_of(call)
    resolved = " ".join(line for line in call.log if "resolved to" in line)
    is_no_field = element.tag not in ("INPUT", "LABEL") if element else "<button" in resolved
    if is_no_field:
        return False
    attributes = re.findall(r' (?:type|name|id|autocomplete)="([^"]*)"', resolved)
    own = parts_for(call, call.params["selector"])[-1].written
    return bool(element and element.is_a_password) or names_a_secret(" ".join([own, *attributes]))


def _pointer_action(call: Call) -> str:
    params = call.params
    how = (params.get("button") or "left", params.get("clickCount") or 1)
    actions = {("left", 1): _POINTER[call.method], ("left", 2): "double_click"}
    action = (actions | {("right", 1): "right_click"}).get(how)
    if not action or params.get("modifiers") or params.get("position"):
        raise Unsupported("no click holds a key, aims at a position or uses that button")
    return action


def _file_of(call: Call) -> str:
    paths = call.params.get("localPaths") or ()
    if len(paths) != 1:
        raise Unsupported("an upload takes one file, from the disk")
    return literal(next(iter(paths)))
