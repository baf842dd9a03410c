"""The tabs of one run, and what happens in them between our calls."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from itertools import compress

from playwright.async_api import BrowserContext, Dialog, Download, Error, Frame, Page

from store.program import Dialog as PlannedDialog
from store.program import SwitchTab, in_scope, tidy
from store.run import NotDispatched


class Tabs:
    def __init__(self, context: BrowserContext, scope: Sequence[str] = ()) -> None:
        self.context, self.scope = context, scope
        self.opened: list[Page] = []
        self.visited: list[Page] = []
        self.downloads: list[Download] = []
        self.arrived: dict[Download, bool] = {}  # for each ended download: is it complete?
        self.remarks: list[str] = []
        self.messages: list[str] = []  # the alerts and notices that stood before the last action
        self.planned: PlannedDialog | None = None
        self.dismissed: list[tuple[str, str]] = []  # the last action's unplanned dialogs, by kind
        self.filled: set[Frame] = set()  # those in which a step has entered something
        self.tracks_new_controls = False
        self.by_hand = False  # whether a person has the window
        self.answered = asyncio.Event()
        self._openers: dict[Page, Page] = {}
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)

    @property
    def page(self) -> Page:
        """The current tab. When it closes, the one before it is current again."""
        return next(
            (page for page in reversed(self.visited) if not page.is_closed()), self.visited[-1]
        )

    def url_of(self, frame: Frame) -> str:
        """Return the frame's URL. A blank tab that a page opened gets the URL of that page."""
        url, opener = url_of(frame), self._openers.get(frame.page)
        return self.url_of(opener.main_frame) if opener and url in ("", "about:blank") else url

    def frames(self, page: Page | None = None) -> list[Frame]:
        """Return the tab's frames that have loaded and are in scope."""
        frames = (page or self.page).frames
        return [each for each in frames if each.url and in_scope(self.url_of(each), self.scope)]

    async def shown_frames(self, page: Page | None = None) -> list[Frame]:
        frames = self.frames(page)
        return list(compress(frames, await asyncio.gather(*map(_is_shown, frames))))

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
            # The last click may still be opening a tab. Do not choose an old one meanwhile.
            return unseen[-1:]
        url = step.url or ""
        framing = [page for page in pages if any(url in frame.url for frame in page.frames)]
        pages = [page for page in pages if url in page.url] or framing
        try:
            return [p for p in pages if not step.title or tidy(step.title) in tidy(await p.title())]
        except Error:
            return []

    def _on_page(self, page: Page) -> None:
        self.opened.append(page)
        page.on("popup", lambda popup: self._openers.update({popup: page}))
        page.on("download", self._on_download)

    async def _on_download(self, download: Download) -> None:
        self.downloads.append(download)
        try:
            self.arrived[download] = await download.failure() is None
        except Error:
            self.arrived[download] = False
        if not self.arrived[download]:
            self.remarks.append(f'The download of "{download.suggested_filename}" broke off.')

    async def _on_dialog(self, dialog: Dialog) -> None:
        """Answer a browser dialog as the step plans. Any other is dismissed, except "Leave?"."""
        if self.by_hand:
            return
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
                self.dismissed[5:] = [(dialog.type, message)]
                self.remarks[5:] = []
                self.remarks.append(f'An unplanned {dialog.type} was dismissed: "{message}".')
                await dialog.dismiss()


def url_of(frame: Frame) -> str:
    """Return the frame's URL without any login. A blank or inline frame gets its parent's URL."""
    while frame.url in ("", "about:blank", "about:srcdoc") and frame.parent_frame:
        frame = frame.parent_frame
    scheme, slashes, rest = frame.url.removeprefix("blob:").partition("://")
    host, slash, path = rest.partition("/")
    return scheme + slashes + host.rpartition("@")[2] + slash + path


async def on_screen(frame: Frame) -> bool:
    if not frame.parent_frame:
        return True
    try:
        box, size = await (await frame.frame_element()).bounding_box(), frame.page.viewport_size
    except Error:
        return False
    if not box or not size:
        return False
    return -box["width"] < box["x"] < size["width"] and -box["height"] < box["y"] < size["height"]


async def _is_shown(frame: Frame) -> bool:
    if not frame.parent_frame:
        return True
    try:
        return await (await frame.frame_element()).is_visible() and await _is_shown(
            frame.parent_frame
        )
    except Error:
        return False
