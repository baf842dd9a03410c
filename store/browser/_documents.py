"""Which pages of a run are still there, and so could have sent a request."""

import itertools
import time
from typing import NamedTuple

from playwright.async_api import BrowserContext, Frame, Page, Response

from store.browser._traffic import shows_a_page

_LAST_WORDS_SECONDS = 0.5  # in which a page that has gone may still be heard


class _Document(NamedTuple):
    name: str
    url: str


class Documents:
    def __init__(self, context: BrowserContext) -> None:
        self._names = (f"page {n}" for n in itertools.count(1))
        self._shown: dict[Page, _Document] = {}
        self._gone: list[tuple[_Document, float]] = []
        self._answered: set[str] = set()  # addresses whose page is about to be shown
        context.on("page", self._on_page)
        context.on("response", self._on_response)

    def of(self, page: Page) -> str:
        return self._shown[page].name

    def behind(self, referer: str, *, is_a_beacon: bool) -> set[str]:
        """A page that has only just gone counts, unless the request names a later one."""
        recent = time.monotonic() - _LAST_WORDS_SECONDS
        self._gone = [(each, at) for each, at in self._gone if at > recent]
        names_a_shown_one = not is_a_beacon and any(e.url == referer for e in self._shown.values())
        gone = (each for each, _ in self._gone if not names_a_shown_one or each.url == referer)
        return {each.name for each in (*self._shown.values(), *gone)}

    def _on_page(self, page: Page) -> None:
        self._shown[page] = _Document(next(self._names), page.url)
        page.on("framenavigated", self._on_navigated)
        page.on("close", self._forget)

    def _on_response(self, response: Response) -> None:
        if shows_a_page(response):
            self._answered.add(response.url)

    def _on_navigated(self, frame: Frame) -> None:
        """A page that only changes its own address stays the same document."""
        if frame.parent_frame or frame.page not in self._shown:
            return
        url, name = frame.url.partition("#")[0], self.of(frame.page)
        if url in self._answered:
            self._answered.remove(url)
            self._forget(frame.page)
            name = next(self._names)
        self._shown[frame.page] = _Document(name, url)

    def _forget(self, page: Page) -> None:
        self._gone.append((self._shown.pop(page), time.monotonic()))
