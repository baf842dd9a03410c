"""What the pages of one run ask for, and which of that the last action set off."""

import contextlib
import math
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from playwright.async_api import BrowserContext, Error, Page, Response, WebSocket
from playwright.async_api import Request as PageRequest

from store.engine import Request
from store.program import stored_url

_CHANGES_A_VIEW = ("document", "fetch", "xhr", "script")
_ONLY_SHOWN = ("script", "stylesheet", "image", "font", "media", "manifest", "texttrack")
_TO_RENDER = 0.05  # seconds from a response to the view that shows it
_TO_READ = 0.25  # Chromium never reports the end of a body that the page does not read
_PROMPT = 0.3  # what begins this soon after an action, or after an answer to it, follows from it


@dataclass
class _Call:
    address: str
    began: float
    is_background: bool
    request: Request | None
    ends: float = math.inf


class Traffic:
    def __init__(self, context: BrowserContext) -> None:
        self.since = time.time()  # the last action's start
        self.presets: dict[str, tuple[str, bool]] = {}
        self.sent: deque[Request] = deque(maxlen=5_000)
        self.statuses: dict[Page, int] = {}  # of each tab's document
        self.trouble = ""  # the last request that failed, of those that the last action set off
        self._prompt_until = 0.0
        self._loading = True  # whether the pages' requests are their own, and no action's
        self._calls: dict[PageRequest, _Call] = {}
        self._starts: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=3))
        self._standing: set[str] = set()
        context.on("page", self._on_page)
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", lambda request: self._on_end(request, _TO_RENDER))
        context.on("requestfailed", self._on_failure)

    @contextlib.contextmanager
    def action(self, *, loads: bool) -> Iterator[None]:
        self.since, self._prompt_until, self._loading = time.time(), math.inf, loads
        self.trouble = ""
        self._calls = {each: call for each, call in self._calls.items() if call.ends > self.since}
        self._standing = {call.address for call in self._calls.values() if call.ends == math.inf}
        try:
            yield
        finally:
            self._prompt_until = time.time() + _PROMPT

    def under_way(self, since: float = 0) -> set[PageRequest]:
        """The requests from that time on that can still change the page, apart from polling."""
        now, calls = time.time(), list(self._calls.items())
        return {
            each for each, c in calls if c.began >= since and c.ends > now and not c.is_background
        }

    def quiet_for(self, seconds: float) -> bool:
        calm = time.time() - seconds
        return all(call.ends < calm or call.is_background for call in self._calls.values())

    def described(self, request: PageRequest) -> Request | None:
        """None for a part of a page that is only shown or run."""
        return self._call_for(request).request

    def message(self, url: str, body: bytes) -> Request:
        late = time.time() > self._prompt_until
        return Request(
            method="SEND",
            url=url,
            body=body,
            unprompted=self._loading,
            late=late,
            presets=self.presets,
        )

    def _call_for(self, request: PageRequest) -> _Call:
        if request not in self._calls:
            kind, address = (
                request.resource_type,
                request.method + re.sub(r"0\.\d+|\d{9,}", "", request.url),
            )
            self._starts[address].append(now := time.time())
            polls = kind != "document" and self._polls(address)
            shown = (kind in _ONLY_SHOWN and request.method == "GET") or not request.url.startswith(
                "http"
            )
            described = None if shown or request.redirected_from else self._describe(request, polls)
            self._calls[request] = _Call(
                address, now, polls or kind not in _CHANGES_A_VIEW, described
            )
            self.sent.extend(filter(None, [described]))
        return self._calls[request]

    def _describe(self, request: PageRequest, polls: bool) -> Request:
        content_type, body = request.headers.get("content-type", ""), request.post_data_buffer
        leaves = request.is_navigation_request() and not _is_in_a_frame(request)
        late = time.time() > self._prompt_until
        return Request(
            method=request.method,
            url=request.url,
            kind="page" if leaves else "script",
            content_type=content_type,
            body=None if body is None and content_type.startswith("multipart/") else body or b"",
            unprompted=self._loading or (polls and (late or request.method == "GET")),
            late=late,
            presets=self.presets,
        )

    def _on_request(self, request: PageRequest) -> None:
        self._call_for(request)

    def _on_end(self, request: PageRequest, grace: float) -> None:
        if call := self._calls.get(request):
            call.ends = time.time() + grace
            if (
                call.began >= self.since
                and call.request
                and not (call.request.late or call.is_background)
            ):
                self._prompt_until = max(self._prompt_until, time.time() + _PROMPT)

    def _on_failure(self, request: PageRequest) -> None:
        self._on_end(request, _TO_RENDER)
        if "ABORTED" not in (request.failure or "ABORTED"):  # as a download is, or a page left
            self._note_status(request, 0)

    def _note_status(self, request: PageRequest, status: int) -> None:
        call = self._calls.get(request)
        if request.is_navigation_request() and not _is_in_a_frame(request):
            with contextlib.suppress(Error):
                self.statuses[request.frame.page] = status
        elif call and call.request and not call.is_background and call.began >= self.since:
            refused = status >= 400 and not call.request.unprompted and request.method != "GET"
            if refused or status == 0 or status >= 500:
                answer = f"the status {status}" if status else "no answer"
                self.trouble = f"{request.method} {stored_url(request.url)} got {answer}"

    def _on_response(self, response: Response) -> None:
        self._on_end(request := response.request, _TO_READ)
        self._note_status(request, response.status)
        shows = response.status not in range(204, 400) and "html" in response.headers.get(
            "content-type", ""
        )
        # What a new document asks for is its own business. The way to it was the action's.
        self._loading |= shows and request.is_navigation_request() and not _is_in_a_frame(request)

    def _on_page(self, page: Page) -> None:
        def on_socket(socket: WebSocket) -> None:
            def on_sent(data: str | bytes) -> None:
                self.sent.append(
                    self.message(
                        socket.url, data.encode(errors="replace") if isinstance(data, str) else data
                    )
                )

            socket.on("framesent", on_sent)

        page.on("websocket", on_socket)

    def _polls(self, address: str) -> bool:
        """It was already waiting for an answer when the action began, or comes at a steady beat."""
        gaps = [b - a for a, b in pairwise(self._starts[address])]
        return address in self._standing or (len(gaps) == 2 and min(gaps) > 0.75 * max(gaps))


def _is_in_a_frame(request: PageRequest) -> bool:
    try:
        return request.frame.parent_frame is not None
    except Error:  # a new tab has no frame yet
        return False
