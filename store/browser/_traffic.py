"""The timing and the answers of one run's requests, and which of them the last action set off."""

import contextlib
import math
import re
import time
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from playwright.async_api import BrowserContext, Error, Page, Request, Response

from store.program import in_scope, origin_of, stored_url
from store.run import timing

_CHANGES_A_VIEW = ("document", "fetch", "xhr", "script")
_SMALL_BODY = 10_000  # bytes, which come with their headers
_BEATS = 5  # this many requests in a row are a poll, however uneven their pace


@dataclass
class _TimedRequest:
    method: str
    url: str
    address: str
    began: float
    kind: str
    is_the_actions: bool
    is_a_beacon_home: bool  # to the page's own origin
    answered: float = math.inf
    ends: float = math.inf


class Trouble(NamedTuple):
    """The last request that failed, of those that the last action set off."""

    words: str = ""
    url: str = ""
    status: int = 0


class Traffic:
    """Tracks the requests of one browser context.

    `shared_scripts` has the URLs of shared workers' scripts. They are never waited for, since
    Chromium tells no page when they have loaded.
    """

    def __init__(self, context: BrowserContext, shared_scripts: Container[str]) -> None:
        self._context = context
        self._shared_scripts = shared_scripts
        self._tabs: list[Page] = []  # that were open when the last action began
        self.since = time.time()  # the last action's start
        self.statuses: dict[Page, int] = {}  # of each tab's document
        self.trouble = Trouble()
        self.refused: dict[str, str] = {}  # its writes that got an error, by address
        self.has_written = False  # whether the last action has sent a write
        self.is_loading = True  # whether the pages' requests are their own, and no action's
        self.has_shown_its_result = False  # a condition has come true since the last action
        self._prompt_until = 0.0
        self._calls: dict[Request, _TimedRequest] = {}
        self._starts: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_BEATS))
        self._left_open: set[str] = set()  # addresses with an open request when the action began
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", lambda request: self._on_end(request, timing.RENDER_SECONDS))
        context.on("requestfailed", self._on_failure)

    @contextlib.contextmanager
    def action(self, *, loads: bool) -> Iterator[None]:
        for call in self._calls.values():
            # Several clicks on "Next" are no poll, however even their pace.
            if call.is_the_actions and call.began >= self.since and not self._polls(call.address):
                self._starts.pop(call.address, None)
        self.since = time.time()
        self.is_loading = loads
        self._tabs = self._context.pages
        self.trouble = Trouble()
        self.refused = {}
        self.has_written = False
        self.has_shown_its_result = False
        self._prompt_until = math.inf
        self._calls = {each: call for each, call in self._calls.items() if call.ends > self.since}
        waiting = (call for call in self._calls.values() if call.ends == math.inf)
        self._left_open = {call.address for call in waiting if call.kind != "document"}
        try:
            yield
        finally:
            self._prompt_until = time.time() + timing.REACTION_SECONDS

    def is_late(self) -> bool:
        return time.time() > self._prompt_until

    def is_a_poll(self, method: str, url: str) -> bool:
        """Whether the request is a poll. A write that directly follows an action never is."""
        may_be_one = method == "GET" or self.is_late() or self.is_loading
        return may_be_one and self._polls(_address(method, url))

    def under_way(self, since: float = 0) -> set[Request]:
        """The requests from that time on that can still change the page, apart from polls."""
        now = time.time()
        open_ = [(each, c) for each, c in list(self._calls.items()) if c.ends > now]
        return {each for each, call in open_ if call.began >= since and self._matters(call)}

    def may_replace_the_view(self) -> bool:
        """Whether an answer to the last action is still to come, or to be shown."""
        return bool(self._awaited())

    def awaits_data(self) -> bool:
        """Whether one of those answers is for a script."""
        return any(each.kind in ("fetch", "xhr") for each in self._awaited())

    def is_writing(self) -> bool:
        """Whether a write has no answer yet, or has had it so lately that another may follow."""
        writes = (each for each in self.under_way(self.since) if each.method != "GET")
        return any(
            self._calls[each].answered > time.time() - timing.FOLLOW_UP_SECONDS for each in writes
        )

    def awaits_scripts(self, scope: Sequence[str]) -> bool:
        """Whether the page's code is still on its way. Another site's script gets less time."""
        now = time.time()
        for call in list(self._calls.values()):
            if call.kind == "script" and call.ends > now and self._matters(call):
                patience = (
                    timing.OWN_SCRIPT_SECONDS
                    if in_scope(call.url, scope)
                    else timing.FOREIGN_SCRIPT_SECONDS
                )
                if now - call.began < patience:
                    return True
        return False

    def quiet_for(self, seconds: float) -> bool:
        calm = time.time() - seconds
        return not any(call.ends >= calm and self._matters(call) for call in self._calls.values())

    def _awaited(self) -> list[_TimedRequest]:
        calls = [self._calls[each] for each in self.under_way(self.since)]
        if self.has_shown_its_result:
            return [each for each in calls if each.method == "GET" or each.answered == math.inf]
        return calls

    def _matters(self, call: _TimedRequest) -> bool:
        if call.kind in ("document", "script"):
            return call.url not in self._shared_scripts
        return (call.kind in _CHANGES_A_VIEW or call.is_a_beacon_home) and not self._polls(
            call.address
        )

    def _polls(self, address: str) -> bool:
        """Whether the page polls this address.

        It does if a request to it was already open when the action began, or if requests to it keep
        coming.
        """
        starts = list(self._starts.get(address, ()))
        gaps = [later - earlier for earlier, later in pairwise(starts)]
        if address in self._left_open or len(gaps) < 2:
            return address in self._left_open
        is_steady = min(gaps[-2:]) > 0.75 * max(gaps[-2:]) > 0.005
        keeps_coming = len(starts) == _BEATS and sum(gaps) > 0.05
        has_ended = time.time() - starts[-1] > 3 * max(gaps) + 0.2
        return (is_steady or keeps_coming) and not has_ended

    def _on_request(self, request: Request) -> None:
        if request.url.startswith("blob:"):
            return  # no site answers it, and one that fails never ends
        address, now = _address(request.method, request.url), time.time()
        is_acting = self._prompt_until == math.inf and not self.is_loading
        if not is_acting or self._polls(address):  # typing sends one search for each key
            self._starts[address].append(now)
        is_the_actions = not (self.is_loading or self.is_late())
        self.has_written |= request.method != "GET" and not (
            self.is_loading or self._polls(address)
        )
        is_home = origin_of(request.url) in (origin_of(each.url) for each in self._tabs)
        is_a_beacon_home = is_the_actions and request.resource_type == "ping" and is_home
        self._calls[request] = _TimedRequest(
            request.method,
            request.url,
            address,
            now,
            request.resource_type,
            is_the_actions,
            is_a_beacon_home,
        )

    def _on_end(self, request: Request, grace: float) -> None:
        if call := self._calls.get(request):
            call.answered = time.time()
            call.ends = call.answered + grace
            if call.began >= self.since and call.is_the_actions and self._matters(call):
                self._prompt_until = max(self._prompt_until, time.time() + timing.REACTION_SECONDS)

    def _on_failure(self, request: Request) -> None:
        self._on_end(request, timing.RENDER_SECONDS)
        failure = request.failure or "ABORTED"  # as a download is, or a page that was left
        if "INVALID_AUTH_CREDENTIALS" in failure:
            self._note_status(request, 401)
        elif "ABORTED" not in failure and "RESPONSE_CODE" not in failure:
            self._note_status(request, 0)

    def _on_response(self, response: Response) -> None:
        request = response.request
        if request.resource_type != "script":
            size = response.headers.get("content-length", "")
            is_small = size.isdecimal() and len(size) < 10 and int(size) < _SMALL_BODY
            self._on_end(request, timing.RENDER_SECONDS if is_small else timing.BODY_SECONDS)
        self._note_status(request, response.status)
        # The navigation belongs to the action. What the new page then loads does not, unless it is
        # in a new tab: the page that opened that is still at work.
        with contextlib.suppress(Error):  # a new tab has no frame yet
            self.is_loading |= shows_a_page(response) and request.frame.page in self._tabs

    def _note_status(self, request: Request, status: int) -> None:
        call = self._calls.get(request)
        answer = f"the status {status}" if status else "no answer"
        told = f"{request.method} {stored_url(request.url)} got {answer}"
        if call and call.began >= self.since and request.method != "GET" and self._matters(call):
            self.refused.pop(call.address, None)  # it may be a retry
            if not 0 < status < 400:
                self.refused[call.address] = told
        if _leaves_the_page(request):
            with contextlib.suppress(Error):
                self.statuses[request.frame.page] = status
        elif call and call.began >= self.since and call.kind != "script" and self._matters(call):
            refused = status >= 400 and call.is_the_actions and request.method != "GET"
            if refused or status == 0 or status >= 500:
                self.trouble = Trouble(told, stored_url(request.url), status)


def shows_a_page(response: Response) -> bool:
    if not _leaves_the_page(response.request) or response.status in range(204, 400):
        return False
    return "html" in response.headers.get("content-type", "")


def _address(method: str, url: str) -> str:
    """Return a key that is the same for each request of a poll.

    Query values with a digit, such as a cursor or a time, are left out.
    """
    path, _, query = url.partition("?")
    return f"{method} {path}?" + re.sub(r"=[^&]*\d[^&]*", "=", query)


def _leaves_the_page(request: Request) -> bool:
    try:
        return request.is_navigation_request() and request.frame.parent_frame is None
    except Error:  # a new tab has no frame yet
        return True
