"""Watching a person browse. record.js reports from the page; this adds tabs and addresses."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from playwright.async_api import CDPSession, ConsoleMessage, Error, Frame, Page
from pydantic import BaseModel, ValidationError

from store.browser._browser import Browser, context_settings, new_context
from store.browser._script import RECORDER_MODULES, call, source
from store.browser._tabs import url_of
from store.program import ProgramError, Target, origin_of
from store.run import RunOptions

_MARK = "program-store deed "
_TYPED = ("typed", "address_bar", "auto_bookmark", "generated", "keyword")


class Deed(BaseModel):
    """One thing that the person did. Of `targets`, the first is unique in its tab."""

    action: str
    targets: list[Target] = []
    value: str | None = None
    cleared: bool = False  # the field was emptied before `value` was typed
    became: str = ""  # what the field made of the keys, if that is another value: 19.95 of 1995
    sensitive: str = ""
    url: str = ""
    to: Target | None = None  # where it was dragged
    replaces_click: bool = False  # it is what the last click really did
    pasted: str = ""  # the text, if that is all that the field now holds
    is_partial: bool = False  # what was copied is only a part of an element's text


def _script() -> str:
    """Return the recorder's script.

    It runs among the page's scripts, so it first saves the built-ins that they may replace.
    """
    taken = "Map, Set, WeakMap, WeakRef, Node, Element, URL, CSS, JSON, Proxy, Reflect, origin"
    head = f"const {{ {taken} }} = globalThis, MARK = '{_MARK}';"
    return f"(() => {{ {head} {source(*RECORDER_MODULES)} }})()"


class Watcher:
    def __init__(self, tell: Callable[[Deed], None]) -> None:
        self._tell = tell
        self._work: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()  # in order
        self._started = True
        self._tabs: list[Page] = []
        self.current: Page | None = None
        self._entries: dict[Page, list[int]] = {}

    async def watch(
        self, browser: Browser, url: str, options: RunOptions, ready: Callable[[], None]
    ) -> None:
        """Open the URL, and report what the person does until the last tab closes."""
        context = await new_context(browser, context_settings(options))
        context.on("dialog", lambda _: None)  # with a listener, the answer is left to the person
        page = await context.new_page()
        await self.join(page)
        self._tell(Deed(action="goto", url=url))
        self._started = False
        await page.goto(url)
        self._started = True
        ready()
        await self.follow()

    async def join(self, page: Page) -> None:
        """Start watching a context. Call this with its first tab, while that is still blank."""
        page.context.on("console", self._on_report)
        await page.context.add_init_script(_script())
        page.context.on("page", lambda opened: self._later(self._opened, opened))
        self.current = page
        await self._opened(page)

    async def follow(self) -> None:
        while self._tabs:
            with contextlib.suppress(Error):  # its page has gone
                await (await self._work.get())()

    def _later(self, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
        self._work.put_nowait(partial(work, *arguments))

    async def _opened(self, page: Page) -> None:
        def on_navigated(frame: Frame) -> None:
            if frame == page.main_frame:
                history = asyncio.ensure_future(self._history(session))
                self._later(self._navigated, page, history, self._started)

        self._tabs.append(page)
        page.on("close", lambda _: self._later(self._closed, page))
        page.on("download", lambda _: self._later(self._downloaded))
        session = await page.context.new_cdp_session(page)
        page.on("framenavigated", on_navigated)

    async def _history(self, session: CDPSession) -> dict[str, Any]:
        for _ in range(20):  # Chromium refuses while it swaps the page
            with contextlib.suppress(Error):
                history = await session.send("Page.getNavigationHistory")
                return dict(history["entries"][history["currentIndex"]])
            await asyncio.sleep(0.02)
        return {}

    async def _navigated(
        self, page: Page, history: Awaitable[dict[str, Any]], counts: bool
    ) -> None:
        """A navigation is a step only if the person made it: by the address bar, or Back."""
        entry, seen = await history, self._entries.setdefault(page, [])
        if not entry or seen[-1:] == [entry["id"]]:
            return
        returned = entry["id"] in seen
        seen.append(entry["id"])
        if counts and (returned or entry["transitionType"] in _TYPED):
            if page != self._tabs[0] and not await page.opener():
                self.current = page  # a program opens no tab of its own; it goes on in this one
            self._enter(page)
            self._tell(Deed(action="goto", url=entry["url" if returned else "userTypedURL"]))

    async def _closed(self, page: Page) -> None:
        if page == self.current:
            self._tell(Deed(action="close_tab"))
        self._tabs.remove(page)

    async def _downloaded(self) -> None:
        self._tell(Deed(action="download"))

    def _on_report(self, message: ConsoleMessage) -> None:
        if message.page and message.text.startswith(_MARK):
            with contextlib.suppress(ValidationError):
                deed, frames = (
                    Deed.model_validate_json(message.text.removeprefix(_MARK)),
                    message.page.frames,
                )
                frame = next((each for each in frames if each.url == deed.url), frames[0])
                deed.url = deed.url if origin_of(deed.url) else url_of(frame)
                self._later(self._reported, deed, frame)

    async def _reported(self, deed: Deed, frame: Frame) -> None:
        others = [each for each in frame.page.frames if each != frame]
        # The step is kept, even if one of those frames cannot be read.
        with contextlib.suppress(Error, ProgramError):
            while len(deed.targets) > 1:
                asked: dict[str, Any] = {"target": deed.targets[0].plain(), "action": deed.action}
                found = [await call(each, "find", **asked) for each in others]
                if not any(each and each["refs"] for each in found):
                    break
                del deed.targets[0]
        self._enter(frame.page)
        self._tell(deed)

    def _enter(self, page: Page) -> None:
        if page != self.current and page in self._tabs:
            self.current = page
            self._tell(Deed(action="switch_tab", value=str(self._tabs.index(page))))
