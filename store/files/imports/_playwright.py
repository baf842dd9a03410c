"""What a traced test did, as the steps of a program."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from store.files.imports._checks import USUAL_TIMEOUT_MS, Checks
from store.files.imports._draft import Draft, Plain, Unsupported
from store.files.imports._endings import has_an_assert, own_sources
from store.files.imports._locators import by_selector, element_of, locate, parts_for
from store.files.imports._selectors import joined, keys_of
from store.files.imports._trace import Call, Trace
from store.program import SourceLine, literal, names_a_secret, origin_of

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


_KEYS = {"keyboardType": "type", "keyboardInsertText": "type", "keyboardPress": "press"}
_ACTIONS = {
    *_POINTER, *_KEYS, "fill", "type", "press", "focus", "blur", "selectOption",
    "setInputFiles", "dragAndDrop", "goto", "reload", "goBack", "goForward",
}  # fmt: skip
# An action's arguments, and the options that only affect its timing or are handled below.
_KNOWN_OPTIONS = {
    "selector", "strict", "value", "text", "key", "options", "localPaths", "payloads", "url",
    "source", "target", "timeout", "delay", "noWaitAfter", "waitUntil", "steps", "trial", "force",
    "button", "clickCount", "modifiers", "position", "sourcePosition", "targetPosition",
}  # fmt: skip


class Replay:
    """Adds a trace's calls to a draft. `sources` has the source line of each step's locator."""

    def __init__(self, trace: Trace, draft: Draft) -> None:
        self._trace = trace
        self._draft = draft
        self.sources: list[SourceLine] = []
        self._tabs: list[str] = []  # the ids of the open pages
        self._tab: str | None = None
        self._visited: set[str] = set()
        self._is_closing = False
        self._is_in_a_password = False
        self._awaits_a_download = False
        self._question: str | None = None  # the last dialog's message
        self._focus: Call | None = None  # a `focus` call whose keys have not come yet
        self._checks = Checks(draft, trace.options.get("baseURL") or "")
        self._passwords = trace.passwords
        self._default_timeout = _default_timeout(trace.calls)
        self._source = "\n".join(own_sources(trace))

    def run(self) -> None:
        calls = list(self._trace.calls)
        while calls and calls[-1].method in ("close", "pageClosed", *_IDLE):
            calls.pop()  # the test's teardown
        _assert_no_retry(calls)
        for call in calls:
            try:
                self._on_event(call) if call.is_event else self._on_call(call)
            except Unsupported as cause:
                line = f"line {call.place[1]}: " if call.place else ""
                raise Unsupported(f"{line}{cause}") from None
        self._assert_it_can_fail(calls)

    def _assert_it_can_fail(self, calls: list[Call]) -> None:
        if any(step.get("expect") for step in self._draft.steps):
            return
        if self._checks.has_left_out_an_expect:
            raise Unsupported(
                "none of its checks has a matching condition, so its program could never fail. "
                "Give it an `expect` on a text, or keep it in its runner with `store heal`"
            )
        looks = any(_only_reads(each) or each.method == "expectScreenshot" for each in calls)
        if looks or self._trace.own_checks or has_an_assert(self._trace):
            raise Unsupported(
                "all its checks are in its own code, so its program could never fail. "
                "Give it an `expect` on a locator, or keep it in its runner with `store heal`"
            )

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
            self._question = params.get("message")
            steps[-1]["dialog"] = {"answer": "dismiss"}  # as Playwright does, with no handler

    def _on_closed(self, page: str) -> None:
        if self._is_closing:  # the test closed it, rather than the page itself
            self._switch_to(page)
            self._draft.add("close_tab")
        self._is_closing = False
        self._tabs.remove(page)

    def _on_call(self, call: Call) -> None:
        if call.method in _IDLE or call.params.get("trial"):
            return
        self._apply_focus(call)
        draft, method = self._draft, call.method
        if call.page and self._trace.version == 7:  # version 7 has no events for tabs
            self._tabs += [call.page] * (call.page not in self._tabs)
        if call.failed:
            if method != "__waitInfo__":
                draft.note("A failed call that the test ignored is left out.")
        elif _only_reads(call):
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
            if call.page and self._trace.version == 7:
                self._on_closed(call.page)
        elif method == "setExtraHTTPHeaders" and not draft.steps:
            pass  # the first request shows them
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
        for option in sorted(params.keys() - _KNOWN_OPTIONS) if method in _ACTIONS else ():
            raise Unsupported(f"its option {option} is not supported"[:200])
        if params.get("force"):
            draft.note("A forced action now waits until its element can be reached.")
        self._go_to_its_tab(call)
        if method == "goto":
            path = params["url"].removeprefix(origin_of(params["url"]) or "")
            self._note_if_generated("address", re.findall(r"[^\W_]*\d[^\W_]*", path))
            self._goto(urljoin(self._trace.options.get("baseURL") or "", params["url"]))
        elif method == "reload":
            draft.add("reload")
        elif method in ("goBack", "goForward"):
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
            raise Unsupported(f"there is no action for {call.owner}.{method}"[:200])

    def _act_on_an_element(self, call: Call) -> None:
        draft, method, params = self._draft, call.method, call.params
        target = locate(call)
        first = len(draft.steps)
        timeout = params.get("timeout") or USUAL_TIMEOUT_MS
        if timeout > 10_000 and timeout not in (USUAL_TIMEOUT_MS, self._default_timeout):
            draft.wait_ms = max(draft.wait_ms, int(timeout))
        self._is_in_a_password = is_about_a_password(call)
        if method in _POINTER:
            action = _pointer_action(call)
            is_for_a_download = action == "click" and self._awaits_a_download
            draft.add(
                "download" if is_for_a_download and self._trace.version == 7 else action, target
            )
            self._awaits_a_download = False
        elif method == "focus":
            self._focus = call
        elif method == "blur":
            draft.add("blur", target)
        elif method == "fill":
            draft.add("fill", target, value=self._value(params["value"]))
        elif method == "type":
            self._type(call, params["text"], target)
        elif method == "press":
            self._press(params["key"], target)
        elif method == "selectOption" and len(call.result.get("values", ())) == 1:
            action, value = _choice_of(call)
            draft.add(action, target, value=literal(value))
        elif method == "setInputFiles":
            draft.add("upload", target, file=self._file_of(call))
        else:
            raise Unsupported(f"there is no action for this call of {method}"[:200])
        if call.place:
            place = {"file": call.place.file, "line": call.place.line}
            known_by = {"language": self._trace.language, "locator": keys_of(params["selector"])}
            steps = range(first, len(draft.steps))
            self.sources += [SourceLine(step_index=each, **place | known_by) for each in steps]

    def _apply_focus(self, call: Call) -> None:
        """Directs keys after a `focus` to its element. A lone `focus` becomes an empty `type`."""
        focus, self._focus = self._focus, None
        if focus and call.method in _KEYS:
            call.owner, call.method = "Frame", _KEYS[call.method]
            call.params["selector"] = focus.params["selector"]
            call.snapshots, call.log, call.stack = focus.snapshots, focus.log, focus.stack
        elif focus:
            self._draft.add("type", locate(focus), value="")

    def _file_of(self, call: Call) -> str:
        """A placeholder for the uploaded file, whose path is only valid where the test ran."""
        paths = call.params.get("localPaths") or ()
        if len(paths) != 1:
            raise Unsupported("an upload takes one file, from the disk")
        path = PurePosixPath(str(next(iter(paths))).replace("\\", "/"))
        here = Path.cwd().as_posix()
        default = str(path.relative_to(here)) if path.is_relative_to(here) else path.name
        placeholder = self._draft.param("file", default=default)
        self._draft.note(
            f"It uploads {default}, from where it is run. {placeholder} names another."
        )
        return placeholder

    def _value(self, text: str) -> str:
        is_secret = text and (self._is_in_a_password or text in self._passwords)
        if is_secret:
            return self._draft.secret(text)
        value = self._draft.with_the_site(literal(text))
        words = re.findall(r"[^\W_]*\d[^\W_]*|[^\W_]{4,}", value.replace("{{site}}", ""))
        self._note_if_generated("text", words)
        return value

    def _note_if_generated(self, what: str, words: list[str]) -> None:
        if self._source and any(word not in self._source for word in words):
            self._draft.note(
                f"Step {len(self._draft.steps) + 1}: its {what} is not written in the test, so it "
                "may be generated. It is now fixed. If each run needs another, make it a parameter."
            )

    def _type(self, call: Call, text: str, target: Plain) -> None:
        """Adds a `type` step, which appends. If the caret may be elsewhere, it presses each key."""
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
            raise Unsupported(
                "it types into the middle of a text, with characters that have no key"
            )

    def _press(self, key: str, target: Plain | None) -> None:
        if len(key) == 1 and self._is_in_a_password:
            raise Unsupported("it types a password key by key")
        self._draft.add("press", target, key=literal(key))
        self._is_in_a_password &= key != "Tab"

    def _choose_a_file(self, call: Call) -> None:
        steps = self._draft.steps
        if not steps or steps[-1]["action"] != "click":
            raise Unsupported("it chooses a file, and no click has asked for one")
        steps[-1] |= {"action": "upload", "file": self._file_of(call)}

    def _answer(self, call: Call) -> None:
        """Records a dialog's answer. Version 7 has no dialog event, so the message is unknown."""
        steps, question = self._draft.steps, self._question
        if (
            call.method == "accept"
            and steps
            and ("dialog" in steps[-1] or self._trace.version == 7)
        ):
            text = call.params.get("promptText")
            self._is_in_a_password = question is None or names_a_secret(question)
            steps[-1]["dialog"] = {"answer": "accept", "value": text and self._value(text)}
            self._is_in_a_password = False

    def _goto(self, url: str) -> None:
        if url != "about:blank" and not origin_of(url):
            raise Unsupported("it opens an address that is not http or https")
        self._visited.add(url)
        self._draft.goto(literal(url))

    def _revisit(self, call: Call) -> None:
        """Turns back or forward into a `goto`, unless the address may hold a generated id."""
        url = next((each.url for each in reversed(call.snapshots) if each.is_main_frame), "")
        path = url.removeprefix(origin_of(url) or "")
        if not url or "#" in url or (url not in self._visited and re.search(r"\d", path)):
            raise Unsupported(f"there is no action for {call.method} to this address")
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
        self._awaits_a_download |= "download" in call.params.get("event", "")
        if conditions := self._checks.conditions_of(call):
            if call.page_id or len(self._tabs) > 1:
                self._go_to_its_tab(call)
            self._checks.add(call, conditions)


def _default_timeout(calls: list[Call]) -> object:
    """A trace gives each call its timeout. One that most calls share is the suite's default."""
    counts = Counter(each.params.get("timeout") for each in calls if each.method in _ACTIONS)
    return next((timeout for timeout, count in counts.most_common(1) if count > 1), None)


def is_about_a_password(call: Call) -> bool:
    element = element_of(call)
    resolved = " ".join(line for line in call.log if "resolved to" in line)
    is_no_field = element.tag not in ("INPUT", "LABEL") if element else "<button" in resolved
    if is_no_field:
        return False
    attributes = re.findall(r' (?:type|name|id|autocomplete)="([^"]*)"', resolved)
    own = joined(parts_for(call, call.params["selector"])[-1:])
    return bool(element and element.is_a_password) or names_a_secret(" ".join([own, *attributes]))


def _pointer_action(call: Call) -> str:
    params = call.params
    how = (params.get("button") or "left", params.get("clickCount") or 1)
    actions = {("left", 1): _POINTER[call.method], ("left", 2): "double_click"}
    action = (actions | {("right", 1): "right_click"}).get(how)
    if not action or params.get("modifiers") or params.get("position"):
        raise Unsupported("its click holds a key, aims at a position or uses an unsupported button")
    return action


def _only_reads(call: Call) -> bool:
    reads_texts = _READS_ALL_TEXTS.fullmatch(str(call.params.get("expression")))
    return call.method in _READS or bool(reads_texts)


def _assert_no_retry(calls: list[Call]) -> None:
    """Refuses a retry loop: the same line repeats an action after a read or a failure."""
    done: dict[object, int] = {}  # the number of reads and failures before each action
    looks = 0
    for call in calls:
        looks += _only_reads(call) or (call.failed and call.method != "__waitInfo__")
        if call.method in _ACTIONS and not call.failed:
            key = call.stack, call.method, repr(call.params | {"timeout": None})
            if done.setdefault(key, looks) < looks:
                line = f"line {call.place.line}: " if call.place else ""
                raise Unsupported(f"{line}it repeats an action in a retry loop, such as toPass")


def _choice_of(call: Call) -> tuple[str, str]:
    """The action and value for `select_option`.

    `select` takes a label. `fill` takes the first option with this value or label.
    """
    [asked], [value] = call.params["options"], call.result["values"]
    if asked.keys() == {"valueOrLabel"}:
        return "fill", asked["valueOrLabel"]
    if asked.keys() == {"label"}:
        return "select", asked["label"]

    element = element_of(call)
    options = element.options() if element else []
    by_value = (label for own, label in options if own == value)
    label = options[asked["index"]][1] if options and "index" in asked else next(by_value, None)
    labels = [each for _, each in options]
    if "index" not in asked and (value not in labels or value == label):
        return "fill", value
    if not label or labels.count(label) != 1:
        raise Unsupported("it chooses an option by its index or value, and no label names that")
    return "select", label
