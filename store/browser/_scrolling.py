"""Looking for a target far down a virtual list or a feed."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from playwright.async_api import Frame

from store.browser._script import call
from store.browser._traffic import Traffic
from store.run import timing


class Scroller:
    def __init__(
        self, frame: Frame, traffic: Traffic, is_there: Callable[[], Awaitable[bool]]
    ) -> None:
        self._frame = frame
        self._traffic = traffic
        self._is_there = is_there
        self._deadline = time.monotonic() + timing.SCROLL_SECONDS

    async def finds_it(self) -> bool:
        """Scroll each box in search of the target. A box without it is scrolled back."""
        for index in range(await call(self._frame, "scrollingBoxes") or 0):
            if await self._has_more_rows(index) and await self._goes_through(index):
                return True
            await call(self._frame, "scrollBox", index=index, to="back")
        return False

    async def _has_more_rows(self, index: int) -> bool:
        before = await self._content(index)
        for end in ("end", "top"):
            if (
                await self._scroll(index, end, timing.FEED_SECONDS)
                and await self._content(index) != before
            ):
                return True
        return False

    async def _goes_through(self, index: int) -> bool:
        await self._scroll(index, "top", timing.RENDER_SECONDS)
        while time.monotonic() < self._deadline:
            if await self._is_there():
                return True
            before = await self._content(index)
            if not await self._scroll(index, "next", timing.RENDER_SECONDS):
                await self._settle(timing.FEED_SECONDS)
                if await self._content(index) == before:
                    return False
        return False

    async def _scroll(self, index: int, to: str, pause: float) -> bool:
        if moved := bool(await call(self._frame, "scrollBox", index=index, to=to)):
            await self._settle(pause)
        return moved

    async def _settle(self, pause: float) -> None:
        start = time.time()
        await asyncio.sleep(pause)
        while self._traffic.under_way(start - pause) and time.monotonic() < self._deadline:
            await asyncio.sleep(0.02)

    async def _content(self, index: int) -> object:
        return await call(self._frame, "contentOfBox", index=index)
