"""The driver for a page that a trace has kept. It only looks, and no request reaches a server."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from playwright.async_api import Route

from store.browser._browser import Browser
from store.browser._driver import BrowserDriver, blocking
from store.browser._script import locator, script
from store.browser._tabs import Tabs
from store.browser._traffic import Traffic
from store.program import origin_of
from store.run import RunOptions

_POLICY = "default-src 'none'; style-src * data: 'unsafe-inline'"
_NO_NETWORK = ("--host-resolver-rules=MAP * ~NOTFOUND",)


class SnapshotDriver(BrowserDriver):
    def __init__(self) -> None:
        super().__init__(Browser(arguments=_NO_NETWORK), RunOptions())
        self._style_sheet: Callable[[str], bytes | None] = lambda url: None

    def close(self) -> None:
        self.browser.close()

    def show(
        self,
        url: str,
        tree: Any,
        viewport: Mapping[str, int],
        style_sheet: Callable[[str], bytes | None],
    ) -> None:
        """Rebuild the page from a snapshot.

        `style_sheet` returns a linked style sheet by its URL.
        """
        self._style_sheet = style_sheet
        self.browser.make_ready()
        self._show(url, json.dumps(tree), viewport)

    @blocking
    async def selects(self, selector: str, ref: str) -> bool:
        """Whether Playwright itself finds this element, and no other, by its selector."""
        frame = self.tabs.page.main_frame
        found = frame.locator(selector)
        same = found.and_(locator(frame, "these", refs=[ref]))
        return await found.count() == 1 and await same.count() == 1

    @blocking
    async def overlap(self, selector: str, other: str) -> tuple[int, int]:
        """How many elements Playwright finds by a selector, and how many of those by the other."""
        frame = self.tabs.page.main_frame
        found = frame.locator(selector)
        return await found.count(), await found.and_(frame.locator(other)).count()

    @blocking
    async def _show(self, url: str, tree: str, viewport: Mapping[str, int]) -> None:
        if not hasattr(self, "tabs"):
            context = await (await self.browser.chromium()).new_context(service_workers="block")
            await context.route("**/*", self._answer)
            self.tabs, self.traffic = Tabs(context), Traffic(context, ())
            self.tabs.visited.append(await context.new_page())

        page = self.tabs.page
        self.tabs.scope = [origin_of(url) or ""]
        if viewport and viewport != page.viewport_size:
            await page.set_viewport_size({"width": viewport["width"], "height": viewport["height"]})
        # With its fragment, the address might load no new document.
        await page.goto(url.partition("#")[0])
        await page.evaluate("(url) => history.replaceState(null, '', url)", url)
        await page.evaluate(f"(json) => {{ {script('rebuild')} return rebuild(json); }}", tree)

    async def _answer(self, route: Route) -> None:
        if route.request.is_navigation_request():
            headers = {"Content-Security-Policy": _POLICY, "Content-Type": "text/html"}
            await route.fulfill(body="<!doctype html>", headers=headers)
        elif content := self._style_sheet(route.request.url):
            headers = {
                "Access-Control-Allow-Origin": "*",
                "Content-Type": "text/css; charset=utf-8",
            }
            await route.fulfill(body=content, headers=headers)
        else:
            await route.abort()
