"""What the pages of one run ask for, and which of that the last action set off."""

import math
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import pairwise

from playwright.async_api import BrowserContext, Request

_CHANGES_A_VIEW = ("document", "fetch", "xhr", "script")
_TO_RENDER = 0.05  # seconds from a response to the view that shows it
_TO_READ = 0.25  # Chromium never reports the end of a body that the page does not read


@dataclass
class _Call:
    address: str
    began: float
    is_background: bool
    ends: float = math.inf


class Traffic:
    def __init__(self, context: BrowserContext) -> None:
        self.since = time.time()  # the last action's start
        self._calls: dict[Request, _Call] = {}
        self._starts: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=3))
        self._standing: set[str] = set()
        context.on("request", self._on_request)
        context.on("response", lambda response: self._on_end(response.request, _TO_READ))
        context.on("requestfinished", lambda request: self._on_end(request, _TO_RENDER))
        context.on("requestfailed", lambda request: self._on_end(request, _TO_RENDER))

    def begin_action(self) -> None:
        self.since = time.time()
        self._calls = {each: call for each, call in self._calls.items() if call.ends > self.since}
        self._standing = {call.address for call in self._calls.values() if call.ends == math.inf}

    def under_way(self, since: float = 0) -> set[Request]:
        """The requests from that time on that can still change the page, apart from polling."""
        now = time.time()
        calls = list(self._calls.items())
        return {
            each for each, c in calls if c.began >= since and c.ends > now and not c.is_background
        }

    def quiet_for(self, seconds: float) -> bool:
        calm = time.time() - seconds
        return all(call.ends < calm or call.is_background for call in self._calls.values())

    def _on_request(self, request: Request) -> None:
        if request.resource_type in _CHANGES_A_VIEW:
            address = request.method + re.sub(r"0\.\d+|\d{9,}", "", request.url)
            self._starts[address].append(now := time.time())
            polls = request.resource_type != "document" and self._polls(address)
            self._calls[request] = _Call(address, now, polls)

    def _on_end(self, request: Request, grace: float) -> None:
        if call := self._calls.get(request):
            call.ends = time.time() + grace

    def _polls(self, address: str) -> bool:
        """It was already waiting for an answer when the action began, or comes at a steady beat."""
        gaps = [b - a for a, b in pairwise(self._starts[address])]
        return address in self._standing or (len(gaps) == 2 and min(gaps) > 0.75 * max(gaps))
