"""The `Driver` for Chromium. Each run has a browser context of its own."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from playwright.async_api import Error, Frame, Page

from store.browser._actions import perform
from store.browser._browser import Browser, new_context
from store.browser._conditions import holds
from store.browser._script import call, locator
from store.browser._tabs import Tabs, url_of
from store.engine import Lookup, NotDispatched, Observation, RunOptions
from store.program import (
    CloseTab,
    Condition,
    Downloaded,
    Element,
    Goto,
    Press,
    ProgramError,
    Read,
    Step,
    SwitchTab,
    Target,
    Viewport,
    target_of,
)

P = ParamSpec("P")
T = TypeVar("T")

_QUIET_SECONDS = 0.5
_HUNG_SECONDS = 60
_LOAD_MS = 30_000


def _blocking(
    method: Callable[Concatenate["BrowserDriver", P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BrowserDriver", P], T]:
    @functools.wraps(method)
    def wait(self: "BrowserDriver", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.browser.wait(method(self, *args, **kwargs), _HUNG_SECONDS)

    return wait


class BrowserDriver:
    tabs: Tabs

    def __init__(
        self, browser: Browser, options: RunOptions, stop: threading.Event | None = None
    ) -> None:
        self.browser, self._options, self._stop = browser, options, stop
        self._frames: dict[str, Frame] = {}
        self._disabled, self._tag = False, ""  # of the element that was found last

    @_blocking
    async def start(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        size = viewport.plain() if viewport else {}
        context = await new_context(self.browser, self._options.storage_state, **size)
        self.tabs = Tabs(context, scope)
        self.tabs.visited.append(await context.new_page())

    def close(self) -> None:
        if hasattr(self, "tabs"):
            with contextlib.suppress(ProgramError):
                self.browser.wait(self.tabs.context.close(), 10)

    def tab(self) -> tuple[str, str]:
        page = self.tabs.page
        return f"tab-{self.tabs.opened.index(page) + 1}", url_of(page.main_frame)

    def remarks(self) -> str:
        remarks, self.tabs.remarks = self.tabs.remarks, []
        return " ".join(remarks)

    @_blocking
    async def find(self, target: Target, action: str) -> Lookup:
        answers = []
        for frame in await self._visible_frames(self.tabs.page):
            answer = await self._ask(frame, "find", target=target.plain(), action=action)
            if answer and answer["refs"] and (not target.in_viewport or await _on_screen(frame)):
                answers.append((frame, answer))
        best = min((answer["level"] for _, answer in answers), default=0)
        answers = [(frame, answer) for frame, answer in answers if answer["level"] == best]
        refs = [self._known(ref, frame) for frame, answer in answers for ref in answer["refs"]]
        if len(refs) != 1:
            return Lookup(refs=tuple(refs))
        frame, fingerprint = answers[0][0], answers[0][1]["fingerprint"]
        fingerprint["element"] |= {"ref": "", "url": url_of(frame)}
        fingerprint["page"]["url"] = self.tab()[1]
        self._disabled, self._tag = (fingerprint["element"][key] for key in ("disabled", "tag"))
        return Lookup.model_validate({"refs": refs, "fingerprint": fingerprint})

    @_blocking
    async def settled(self) -> bool:
        milliseconds = _QUIET_SECONDS * 1000
        quiet = [
            await call(each, "quiet", milliseconds=milliseconds) for each in self.tabs.frames()
        ]
        calm = time.monotonic() - self.tabs.last_traffic >= _QUIET_SECONDS
        return all(quiet) and calm and not self.tabs.in_flight()

    @_blocking
    async def observe(self, target: Target) -> Observation:
        page, elements, cut_short = {"url": self.tab()[1]}, [], False
        for frame in await self._visible_frames(self.tabs.page):
            answer = await self._ask(frame, "observe", target=target.plain())
            cut_short |= answer is None or answer["cut_short"]
            if answer:
                page = answer["page"] | page
                elements += await self._elements(frame, answer["elements"])
        return Observation.model_validate(
            {"page": page, "elements": elements, "cut_short": cut_short}
        )

    @_blocking
    async def inspect(self, ref: str, target: Target) -> Element | None:
        frame = self._frame_of(ref)
        found = frame and await self._ask(frame, "inspect", ref=ref, target=target.plain())
        return (await self._elements(frame, [found]))[0] if frame and found else None

    def act(self, step: Step, ref: str | None, *, same_node: bool, wait_ms: int) -> str | None:
        limit = _HUNG_SECONDS + 3 * wait_ms / 1000
        try:
            return self.browser.wait(self._act(step, ref, same_node, wait_ms), limit, self._stop)
        except KeyboardInterrupt:
            self.close()  # or Playwright would go on waiting for its chance to act
            raise

    @_blocking
    async def holds(self, condition: Condition, *, any_tab: bool = False) -> bool | None:
        if isinstance(condition, Downloaded):
            return any(condition.downloaded in name for name in self.tabs.downloads)
        results = []
        for page in self.tabs.context.pages if any_tab else [self.tabs.page]:
            # Reading is not acting, so the tab's own page counts wherever it has gone.
            frames = dict.fromkeys([page.main_frame, *await self._visible_frames(page)])
            results.append(await holds(condition, page, list(frames)))
        return True if True in results else None if None in results else False

    @_blocking
    async def picture(self, ref: str | None, is_secret: Callable[[str], bool]) -> bytes | None:
        page, masks = self.tabs.page, []
        try:
            await self._mark([ref] if ref else [], numbers=False)
            for frame in page.frames:
                showing = await call(frame, "showing")
                if showing is None:
                    return None  # what cannot be masked is not pictured
                refs = [ref for ref, sensitive, text in showing if sensitive or is_secret(text)]
                masks.append(locator(frame, "these", refs=refs))
            return await page.screenshot(mask=masks, mask_color="#444", timeout=5_000)
        except Error:
            return None
        finally:
            with contextlib.suppress(Error):
                await self._mark([], numbers=False)

    @_blocking
    async def highlight(self, refs: Sequence[str]) -> None:
        await self._mark(refs, numbers=True)

    @_blocking
    async def passages(self) -> tuple[str, list[tuple[str, str]]]:
        """All the visible text; and the title and each passage outside controls, with its role."""
        page = self.tabs.page
        answers = [await call(frame, "passages") for frame in await self._visible_frames(page)]
        found = [(role, text) for each in answers if each for role, text in each["passages"]]
        whole = " ".join(each["text"] for each in answers if each)
        return whole, [("title", await page.title()), *found]

    async def _mark(self, refs: Sequence[str], *, numbers: bool) -> None:
        for frame in self.tabs.frames():
            await call(frame, "mark", refs=list(refs), numbers=numbers)

    async def _act(self, step: Step, ref: str | None, same_node: bool, wait_ms: int) -> str | None:
        tabs, page, value = self.tabs, self.tabs.page, None
        page.set_default_timeout(max(wait_ms, _LOAD_MS))
        tabs.planned = step.dialog
        tabs.answered.clear()
        if isinstance(step, Goto):
            await page.goto(step.url, timeout=max(wait_ms, _LOAD_MS))
        elif isinstance(step, SwitchTab):
            await tabs.switch(step, wait_ms)
        elif isinstance(step, CloseTab):
            await page.close()
            if tabs.page.is_closed():
                tabs.visited.append(await tabs.context.new_page())
        elif ref:
            value = await self._act_on(step, ref, same_node, wait_ms)
        elif isinstance(step, Press):
            await self._press_where_focused(step.key)
        if step.dialog:
            try:
                await asyncio.wait_for(tabs.answered.wait(), wait_ms / 1000)
            except TimeoutError:
                message = "The dialog that the step plans for did not open."
                raise ProgramError("PROGRAM_ACTION_FAILED", message) from None
        return value

    async def _act_on(self, step: Step, ref: str, same_node: bool, wait_ms: int) -> str | None:
        frame, target = self._frame_of(ref), target_of(step)
        if not frame or not target:
            raise NotDispatched("The element's frame has gone. Run the program again.")
        if isinstance(step, Read):
            if found := await self._ask(frame, "read", ref=ref):
                return str(found["value"])
            raise NotDispatched("The element went away before it was read.")
        facts = {
            "ref": ref,
            "target": target.plain(),
            "action": step.action,
            "same_node": same_node,
        }
        element = locator(frame, "resolve", **facts)
        if self._disabled or same_node:
            try:
                await element.wait_for(state="attached", timeout=wait_ms)
            except Error:
                cause = "stayed disabled" if self._disabled else "was replaced or renamed"
                raise NotDispatched(f"The element {cause}, so nothing was done to it.") from None
        await perform(step, element, self._tag, self.tabs.page, self._options.downloads)
        return None

    async def _press_where_focused(self, key: str) -> None:
        page, allowed = self.tabs.page, self.tabs.frames()
        foreign = [frame for frame in page.frames if frame not in allowed]
        if page.main_frame in foreign or any(
            [await f.evaluate("document.hasFocus()") for f in foreign]
        ):
            raise NotDispatched("The keyboard's focus is outside the program's scope.")
        await page.keyboard.press(key)

    async def _ask(self, frame: Frame, name: str, **argument: Any) -> Any:
        answer = await call(frame, name, **argument)
        if self.tabs.page.is_closed():
            raise ProgramError("PROGRAM_ACTION_FAILED", "The browser or its last tab has closed.")
        return answer if frame in self.tabs.frames() else None  # it may have navigated meanwhile

    async def _visible_frames(self, page: Page) -> list[Frame]:
        return [frame for frame in self.tabs.frames(page) if await _is_shown(frame)]

    async def _elements(self, frame: Frame, found: list[dict[str, Any]]) -> list[Element]:
        extra = {"url": url_of(frame)} | ({} if await _on_screen(frame) else {"in_viewport": False})
        return [
            Element(**each | extra | {"ref": self._known(each["ref"], frame)}) for each in found
        ]

    def _known(self, ref: str, frame: Frame) -> str:
        self._frames[ref.partition("-")[0]] = frame
        return ref

    def _frame_of(self, ref: str) -> Frame | None:
        frame = self._frames.get(ref.partition("-")[0])
        return frame if frame in self.tabs.frames() else None


async def _is_shown(frame: Frame) -> bool:
    if not frame.parent_frame:
        return True
    try:
        return await (await frame.frame_element()).is_visible() and await _is_shown(
            frame.parent_frame
        )
    except Error:
        return False


async def _on_screen(frame: Frame) -> bool:
    if not frame.parent_frame:
        return True
    try:
        box, size = await (await frame.frame_element()).bounding_box(), frame.page.viewport_size
    except Error:
        return False
    if not box or not size:
        return False
    return -box["width"] < box["x"] < size["width"] and -box["height"] < box["y"] < size["height"]
