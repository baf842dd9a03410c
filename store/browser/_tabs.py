"""The tabs of one run, and what happens in them between our calls."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from playwright.async_api import BrowserContext, Dialog, Error, Frame, Page, Request

from store.engine import NotDispatched
from store.program import Dialog as PlannedDialog
from store.program import SwitchTab, in_scope, tidy


class Tabs:
    def __init__(self, context: BrowserContext, scope: Sequence[str]) -> None:
        self.context, self.scope = context, scope
        self.opened: list[Page] = []
        self.visited: list[Page] = []
        self.downloads: list[str] = []
        self.remarks: list[str] = []
        self.planned: PlannedDialog | None = None
        self.answered = asyncio.Event()
        self.requests: dict[Request, Page] = {}
        self.last_traffic = 0.0
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)

    @property
    def page(self) -> Page:
        """The current tab. When it closes, the one before it is current again."""
        return next(
            (page for page in reversed(self.visited) if not page.is_closed()), self.visited[-1]
        )

    def frames(self, page: Page | None = None) -> list[Frame]:
        return [
            frame for frame in (page or self.page).frames if in_scope(url_of(frame), self.scope)
        ]

    def in_flight(self) -> bool:
        return self.page in self.requests.values()

    async def switch(self, step: SwitchTab, wait_ms: int) -> None:
        deadline = time.monotonic() + wait_ms / 1000
        while len(found := await self._matching(step)) != 1:
            if time.monotonic() > deadline:
                raise NotDispatched(f"{len(found)} tabs match. Name one by url, title or index.")
            await asyncio.sleep(0.05)
        self.visited.append(found[0])
        await found[0].bring_to_front()

    async def _matching(self, step: SwitchTab) -> list[Page]:
        pages = [page for page in self.opened if not page.is_closed()]
        if step.index is not None:
            pages = pages[step.index : step.index + 1]
        elif not step.url and not step.title:
            unseen = [page for page in pages if page not in self.visited]
            # A tab that the last click is still opening must not lose to an old one.
            return unseen[-1:]
        pages = [page for page in pages if (step.url or "") in page.url]
        try:
            return [p for p in pages if not step.title or tidy(step.title) in tidy(await p.title())]
        except Error:
            return []

    def _on_page(self, page: Page) -> None:
        def started(request: Request) -> None:
            if request.resource_type != "eventsource":  # a stream never ends
                self.requests[request], self.last_traffic = page, time.monotonic()

        def ended(request: Request) -> None:
            self.requests.pop(request, None)
            self.last_traffic = time.monotonic()

        self.opened.append(page)
        page.on("request", started)
        page.on("requestfinished", ended)
        page.on("requestfailed", ended)
        page.on("download", lambda download: self.downloads.append(download.suggested_filename))

    async def _on_dialog(self, dialog: Dialog) -> None:
        """A question that the program did not plan for is answered with no."""
        planned, message = self.planned, tidy(dialog.message)
        if planned and tidy(planned.message or "").casefold() not in message.casefold():
            planned = None
        with contextlib.suppress(Error):
            if planned:
                self.planned = None
                accept = planned.answer == "accept"
                value = dialog.default_value if planned.value is None else planned.value
                await (dialog.accept(value) if accept else dialog.dismiss())
                self.answered.set()
            elif dialog.type == "beforeunload":
                await dialog.accept()
            else:
                self.remarks[5:] = []
                self.remarks.append(f'An unplanned {dialog.type} was dismissed: "{message}".')
                await dialog.dismiss()


def url_of(frame: Frame) -> str:
    """A blank or inline frame belongs to the page that made it."""
    while frame.url in ("", "about:blank", "about:srcdoc") and frame.parent_frame:
        frame = frame.parent_frame
    scheme, slashes, rest = frame.url.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + slashes + host.rpartition("@")[2] + slash + path
