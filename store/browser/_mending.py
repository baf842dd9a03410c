"""The driver for `store fix`, which hands the window to a person at a stop."""

import asyncio
from collections.abc import Sequence

from store.browser._driver import BrowserDriver, blocking
from store.browser._recording import Deed, Watcher
from store.program import Viewport


class MendingDriver(BrowserDriver):
    def start(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        super().start(scope, viewport)
        self._deeds: list[Deed] = []
        self._watcher = Watcher(self._deeds.append)
        self._join()

    def hand_over(self) -> None:
        self._deeds.clear()
        self._watcher.current, self.tabs.by_hand = self.tabs.page, True

    @blocking
    async def take_back(self) -> list[Deed]:
        """What the person has done since `hand_over`."""
        await asyncio.sleep(0.3)  # for the last report to arrive
        self.tabs.by_hand = False
        self.tabs.visited += filter(None, [self._watcher.current])
        return list(self._deeds)

    @blocking
    async def _join(self) -> None:
        await self._watcher.join(self.tabs.page)
        self._following = asyncio.ensure_future(self._watcher.follow())
