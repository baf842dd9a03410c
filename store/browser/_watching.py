"""The driver for `store suggest`, which must tell what a step brought about from what came late."""

import asyncio
import time
from collections.abc import Sequence

from playwright.async_api import Error, Request

from store.browser._driver import BrowserDriver, blocking
from store.browser._script import call, script
from store.program import Viewport
from store.run import timing

_TIMERS = "[...globalThis[Symbol.for('program-store timers')] ?? []]"


class WatchingDriver(BrowserDriver):
    _stuck: frozenset[Request] = frozenset()  # the requests that outlasted the wait

    def start(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        super().start(scope, viewport)
        self.browser.wait(self.tabs.context.add_init_script(f"{{ {script('timers')} }}"), None)

    @blocking
    async def passages(self) -> tuple[str, list[tuple[str, str]]]:
        """Return all visible text, and a list of the title and each passage, with its role."""
        answers = [await call(frame, "passages") for frame in await self.tabs.shown_frames()]
        found = [(role, text) for each in answers if each for role, text in each["passages"]]
        whole = " ".join(each["text"] for each in answers if each)
        return whole, [("title", await self.tabs.page.title()), *found]

    @blocking
    async def wait_for_backlog(self) -> None:
        """Let the requests and timers that are pending now come to their end."""
        traffic, deadline = self.traffic, time.monotonic() + timing.BACKLOG_SECONDS
        requests, timers = traffic.under_way() - self._stuck, await self._timers()
        while time.monotonic() < deadline and (
            requests & traffic.under_way() or timers & await self._timers()
        ):
            await asyncio.sleep(0.05)
        self._stuck = (self._stuck | requests) & traffic.under_way()

    def got_an_older_answer(self) -> bool:
        return bool(self._stuck - self.traffic.under_way())

    async def _timers(self) -> set[int]:
        try:
            return set(await self.tabs.page.evaluate(_TIMERS))
        except Error:
            return set()
