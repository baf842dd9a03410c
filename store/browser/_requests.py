"""Passing one run's HTTP requests and socket messages to the gate, each as a `Request`."""

import asyncio
import base64
import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

from playwright.async_api import BrowserContext, Error, Frame, Page, Worker

from store.browser._interception import WORKER_MARK, Event, is_a_navigation
from store.browser._script import SOCKETS, script, socket_script
from store.browser._traffic import Traffic
from store.gate import Form, Request, Response, Source
from store.program import origin_of

_ASSETS = ("Script", "Stylesheet", "Font")
_ONLY_SHOWN = ("Image", "Media", "TextTrack", "Manifest", "Prefetch")
_ASSET_FILE = re.compile(r"[^?#]*\.(m?js|css|wasm|woff2?|[to]tf)([?#].*)?")
_PURPOSES = ("sec-purpose", "x-sec-purpose", "purpose")


class Requests:
    def __init__(self) -> None:
        self.may_leave: Callable[[Request], bool] = lambda request: True
        self.answered: Callable[[Request, Response], None] = lambda request, response: None
        self.form = Form()
        self._writes: dict[str, Request] = {}  # that wait for an answer, by Chromium's id
        self._redirected: dict[str, Request] = {}  # writes that the site has sent on
        self._turn = asyncio.Lock()
        self.is_holding = False
        self.dropped_pages = 0  # the last action's navigations and downloads that were stopped
        self._listening: dict[Frame | Worker, asyncio.Task[None]] = {}

    @property
    def is_judging(self) -> bool:
        return self._turn.locked()

    async def watch(self, context: BrowserContext, traffic: Traffic) -> None:
        self._context = context
        self.traffic = traffic
        context.on("page", self._on_page)
        context.on("serviceworker", self._listen_to)
        await context.add_init_script(f"{socket_script()}; {{ {script('pending')} }}")

    async def hold(self, is_holding: bool) -> None:
        """Set whether socket messages and assets must wait for the gate's decision."""
        if self.is_holding == is_holding:
            return
        self.is_holding = is_holding
        await self._context.add_init_script(socket_script(hold=is_holding))
        for place in self._places():
            with contextlib.suppress(Error):  # it has gone, and its sockets with it
                await place.evaluate(socket_script(hold=is_holding))
            self._listen_to(place)

    def close(self) -> None:
        for task in list(self._listening.values()):
            task.cancel()

    async def on_paused(self, event: Event) -> bool:
        sent = event["request"]
        headers = {name.lower(): value for name, value in sent["headers"].items()}
        is_a_preflight = "access-control-request-method" in headers
        if is_a_preflight:
            return True  # the gate judges the request that follows it

        may_write = sent["method"] not in ("GET", "HEAD")
        if "redirectedRequestId" in event:
            # A redirect is a part of its request, unless it hands a write on to another origin.
            first = self._redirected.pop(event["redirectedRequestId"], None)
            if not may_write:
                return True
            if first and origin_of(first.url) == origin_of(sent["url"]):
                self._writes[event["requestId"]] = first
                return True

        source = _source_of(event, headers)
        if source in ("asset", "image") and not self.is_holding:
            return True
        request = self._request(
            sent["method"], sent["url"], source, headers, _body_of(sent, headers)
        )
        leaves = await self._ask(request)
        self.dropped_pages += source == "page" and not leaves
        if leaves and may_write:
            self._writes[event["requestId"]] = request
        return leaves

    def wants_response(self, request_id: str) -> bool:
        return request_id in self._writes

    async def on_response(self, request_id: str, response: Response | None) -> None:
        """Pass a write's response to the run.

        `response` is None if the page aborted the request.
        """
        request = self._writes.pop(request_id, None)
        if request and response and response.status in (307, 308):
            self._redirected[request_id] = request
        elif request and response:
            await self._tell(request, response)

    def _request(
        self, method: str, url: str, source: Source, headers: dict[str, str], body: bytes | None
    ) -> Request:
        return Request(
            method=method,
            url=url,
            source=source,
            headers=headers,
            body=body,
            form=self.form,
            loading=self.traffic.is_loading,
            polls=source != "page" and self.traffic.is_a_poll(method, url),
            late=self.traffic.is_late(),
        )

    async def _ask(self, request: Request) -> bool:
        async with self._turn:
            return await asyncio.to_thread(self.may_leave, request)

    def _on_page(self, page: Page) -> None:
        def on_socket(_: object) -> None:
            for frame in page.frames:
                self._listen_to(frame)

        page.on("websocket", on_socket)
        page.on("worker", self._listen_to)

    def _listen_to(self, place: Frame | Worker) -> None:
        if place not in self._listening:
            self._listening[place] = task = asyncio.ensure_future(self._judge_messages(place))
            task.add_done_callback(lambda _: self._listening.pop(place))

    async def _judge_messages(self, place: Frame | Worker) -> None:
        """No interception sees a socket's messages, so sockets.js hands them over."""
        while place in self._places():
            try:
                installed = socket_script(hold=self.is_holding)
                for message in json.loads(await place.evaluate(f"{installed}; {SOCKETS}.next()")):
                    await self._judge_a_message(place, message)
            except Error:  # the frame has another document now
                await asyncio.sleep(0.02)

    async def _judge_a_message(self, place: Frame | Worker, message: dict[str, Any]) -> None:
        body = message["bytes"].encode("latin-1")
        request = self._request("SEND", message["url"], "socket", {}, body)
        leaves = await self._ask(request)
        if message["held"]:
            try:
                await place.evaluate(f"{SOCKETS}.settle({json.dumps(leaves)})")
            except Error:  # its document has gone, so it was never sent
                await self._tell(request, Response(status=0))

    async def _tell(self, request: Request, response: Response) -> None:
        async with self._turn:
            await asyncio.to_thread(self.answered, request, response)

    def _places(self) -> list[Frame | Worker]:
        """Return the frames and workers.

        A lazy frame that has not loaded would hang, so skip it.
        """
        pages = self._context.pages
        frames = [frame for page in pages for frame in page.frames if frame.url]
        workers = [worker for page in pages for worker in page.workers]
        return [*frames, *workers, *self._context.service_workers]


def _source_of(event: Event, headers: dict[str, str]) -> Source:
    """Classify a request as a page, a beacon, an image, an asset or a script's request.

    One that a service worker forwards has lost its type, so its headers and file name count too.
    """
    kind, sent = event["resourceType"], event["request"]
    is_fetched_ahead = any("prefetch" in headers.get(name, "") for name in _PURPOSES)
    if is_a_navigation(event) and not is_fetched_ahead:
        return "page"
    if kind in ("Ping", "CSPViolationReport"):
        return "beacon"
    if sent["method"] != "GET":
        return "script"
    accepts = headers.get("accept", "")
    if kind in _ONLY_SHOWN or accepts.startswith("image/") or is_fetched_ahead:
        return "image"
    is_a_workers = "service-worker" in headers or sent.get("urlFragment") == WORKER_MARK
    if (
        kind in _ASSETS
        or is_a_workers
        or accepts.startswith("text/css")
        or _ASSET_FILE.fullmatch(sent["url"])
    ):
        return "asset"
    return "script"


def _body_of(sent: dict[str, Any], headers: dict[str, str]) -> bytes | None:
    """Return the request's body, or None if Chromium left a part out (a stream, or a file).

    A multipart form is returned without its files' content, since it still has their names.
    """
    entries = sent.get("postDataEntries", [])
    is_whole = all("bytes" in each for each in entries) and bool(entries) == bool(
        sent.get("hasPostData")
    )
    is_a_form = headers.get("content-type", "").startswith("multipart/") and len(entries) > 1
    if not is_whole and not is_a_form:
        return None
    return b"".join(base64.b64decode(each.get("bytes", "")) for each in entries)
