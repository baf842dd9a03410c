"""Holding each request of every tab, frame and worker until the engine has judged it."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from playwright.async_api import BrowserContext, Error, Frame, Route, Worker

from store.browser._script import script
from store.browser._traffic import Traffic
from store.engine import Request

_SOCKETS = "globalThis[Symbol.for('program-store sockets')]"


def socket_script() -> str:
    return f"{{ {script('sockets')} }}"


class Gate:
    """It fails shut: a request that cannot be judged is stopped, and so is every one after it."""

    def __init__(
        self, context: BrowserContext, traffic: Traffic, allows: Callable[[Request], bool]
    ) -> None:
        self._context, self._traffic, self._allows = context, traffic, allows
        self._turn = asyncio.Lock()
        self._scripts = contextlib.AsyncExitStack()
        self._shut = False  # by a refusal
        self._raised = f"{socket_script()}; if ({_SOCKETS}) {_SOCKETS}.up = true"

    @property
    def is_judging(self) -> bool:
        return self._turn.locked()

    async def put_up(self) -> None:
        await self._context.route("**/*", self._on_route)
        await self._scripts.enter_async_context(await self._context.add_init_script(self._raised))
        for place in self._places():
            await _in(place, self._raised)
        self._pump = asyncio.ensure_future(self._judge_messages())

    async def remove(self) -> None:
        async with self._turn:
            self._pump.cancel()
        await self._scripts.aclose()
        for place in self._places():
            if self._shut:
                await _in(place, f"void {_SOCKETS}?.held.splice(0)")
            await _in(place, f"{_SOCKETS}?.lower()")
        await self._context.unroute("**/*", self._on_route)

    def close(self) -> None:
        self._pump.cancel()

    async def _on_route(self, route: Route) -> None:
        request = self._traffic.described(route.request)
        with contextlib.suppress(Error):  # its page has gone
            if not self._shut and (request is None or await self._judged(request)):
                await route.fallback()
            elif route.request.is_navigation_request():
                await route.fulfill(status=204)  # the page stays, and does not ask again
            else:
                await route.abort()

    async def _judged(self, request: Request) -> bool:
        async with self._turn:
            allowed = False
            try:
                allowed = not self._shut and await asyncio.to_thread(self._allows, request)
            finally:
                self._shut = not allowed
            return allowed

    async def _judge_messages(self) -> None:
        while not self._shut:
            for place in self._places():
                while held := await _in(place, f"{self._raised}; {_SOCKETS}?.next()"):
                    url, _, numbers = held.partition(" ")
                    body = bytes(map(int, filter(None, numbers.split(","))))
                    if not await self._judged(self._traffic.message(url, body)):
                        return
                    await _in(place, f"{_SOCKETS}.release()")
            await asyncio.sleep(0.03)

    def _places(self) -> list[Frame | Worker]:
        pages = self._context.pages
        frames = [frame for page in pages for frame in page.frames if frame.url]
        return [
            *frames,
            *(each for page in pages for each in page.workers),
            *self._context.service_workers,
        ]


async def _in(place: Frame | Worker, source: str) -> Any:
    with contextlib.suppress(Error):  # it has gone, and its sockets with it
        return await place.evaluate(source)
