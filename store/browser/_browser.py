"""One Chromium, on an event loop of its own.

With the loop on its own thread, Ctrl-C reaches plain Python code and not Playwright's, several runs
can share the browser, and the caller may have a loop of its own.
"""

import asyncio
import contextlib
import logging
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from playwright.async_api import Browser as Chromium
from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from store.browser._finding import find_chromium
from store.browser._switches import SWITCHES
from store.program import Code, ProgramError

# This module imports little, so that Chromium starts while the rest of the package loads.
if TYPE_CHECKING:
    from store.browser._interception import Interception, Owner
    from store.run import RunOptions

T = TypeVar("T")

_DRIVER_DIED = "Playwright's own process has died, and the browser with it."


class Browser:
    """Starts launching at once, so that the caller can open its database meanwhile."""

    def __init__(self, *, headed: bool = False, arguments: tuple[str, ...] = ()) -> None:
        self._headed, self._arguments = headed, arguments
        self.runs_to_come = 0  # a caller that knows it sets it, and `new_session` counts it down
        self.spare: tuple[object, asyncio.Future[Any]] | None = None  # see `new_session`
        self._playwright: Playwright | None = None
        self._has_engine = False
        self._interceptions: dict[Chromium, Interception] = {}
        self._loop = asyncio.new_event_loop()
        self._driver: asyncio.SubprocessTransport | None = None  # Playwright's own process
        self._loop.subprocess_exec = self._start_driver  # type: ignore[method-assign]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._lock = asyncio.Lock()
        self._launch = asyncio.run_coroutine_threadsafe(self._start(), self._loop)

    def wait(
        self,
        work: Coroutine[Any, Any, T],
        seconds: float | None,
        stop: threading.Event | None = None,
        *,
        may_restart: bool = False,
    ) -> T:
        """Run on the browser's loop. The limit is for a page that has stopped answering."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            deadline = time.monotonic() + (seconds or math.inf)
            while not futures.wait([future], 0.02).done:
                if stop and stop.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() > deadline:
                    raise TimeoutError
                if not may_restart and self._has_died():
                    raise _failed(_DRIVER_DIED)
            return future.result()
        except TimeoutError:
            raise _failed("The page has stopped answering.") from None
        except Error as error:
            raise _failed(cause_of(error)) from None
        except Exception as error:  # Playwright has no class for a lost connection
            if "Connection closed" not in str(error):
                raise
            raise _failed(_DRIVER_DIED) from None
        finally:
            future.cancel()

    def make_ready(self) -> None:
        """Wait until the browser runs."""
        self.wait(self.chromium(), None, may_restart=True)

    async def chromium(self) -> Chromium:
        """The running browser; a new one if the last, or Playwright's process, has died."""
        from store.browser._script import ENGINE, engine_source

        async with self._lock:
            running = await asyncio.shield(asyncio.wrap_future(self._launch))
            if self._has_died():
                self._playwright = None
                self._has_engine = False
            if not self._playwright or not running.is_connected():
                self._launch = asyncio.run_coroutine_threadsafe(self._start(), self._loop)
                running = await asyncio.shield(asyncio.wrap_future(self._launch))
            if self._playwright and not self._has_engine:
                self._has_engine = True
                selectors = self._playwright.selectors
                await selectors.register(ENGINE, engine_source(), content_script=True)
            return running

    async def interception(self) -> "Interception":
        """The interception of the running browser."""
        from store.browser._interception import Interception

        running = await self.chromium()
        async with self._lock:
            if running not in self._interceptions:
                self._interceptions = {running: await Interception.start(running)}
            return self._interceptions[running]

    def close(self) -> None:
        if self._loop.is_closed():
            return
        with contextlib.suppress(Exception):
            self.wait(self._stop(), 20, may_restart=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _start_driver(self, *arguments: Any, **options: Any) -> Any:
        """In a session of its own, Playwright outlives a signal to our process group.

        So we decide how a run ends. It still exits when this process does.
        """
        options["env"] = {"NODE_COMPILE_CACHE": _node_cache()} | options["env"]
        start = type(self._loop).subprocess_exec
        self._driver, protocol = await start(
            self._loop, *arguments, start_new_session=True, **options
        )
        return self._driver, protocol

    def _has_died(self) -> bool:
        return self._driver is not None and self._driver.get_returncode() is not None

    async def _start(self) -> Chromium:
        if not self._playwright:
            self._playwright = await async_playwright().start()
        path = find_chromium() or self._playwright.chromium.executable_path
        if not Path(path).is_file():
            raise ProgramError(
                Code.STORE_BROWSER_MISSING,
                f"There is no Chromium at {path}. Install it with your system's package manager or "
                "`playwright install chromium`, or set STORE_BROWSER to a Chromium or Chrome.",
            )
        launch = partial(
            self._playwright.chromium.launch,
            executable_path=path,
            headless=not self._headed,
            args=[*SWITCHES, *self._arguments],
            handle_sigint=False,
            env={k: v for k, v in os.environ.items() if not k.startswith("STORE_")},
        )
        try:
            return await _in_a_sandbox_if_possible(launch)
        except Error as error:
            hint = "A window needs a display." if self._headed else "Check STORE_BROWSER."
            message = f"{path} did not start: {cause_of(error)} {hint}"
            raise ProgramError(Code.STORE_BROWSER_MISSING, message) from None

    async def _stop(self) -> None:
        with contextlib.suppress(Exception):
            running = await asyncio.wrap_future(self._launch)
            if not self._has_died():
                await running.close()
        if self._playwright and not self._has_died():
            await self._playwright.stop()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


def _node_cache() -> str:
    """Where Node keeps Playwright's compiled code. It does without if it cannot write there."""
    try:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    except RuntimeError:  # the user has no home folder
        return ""
    return str(Path(caches, "program-store", "node"))


async def _in_a_sandbox_if_possible(launch: Callable[..., Awaitable[Chromium]]) -> Chromium:
    cause = "as root"
    if not (hasattr(os, "geteuid") and os.geteuid() == 0):
        try:
            return await launch(chromium_sandbox=True)
        except Error as error:
            if "sandbox" not in error.message.partition("Call log")[0].lower():
                raise
            cause = "on this system"
    running = await launch(chromium_sandbox=False)
    _warn_of_no_sandbox(cause)
    return running


@cache
def _warn_of_no_sandbox(cause: str) -> None:
    logging.getLogger("store").warning(
        "Chromium cannot use its sandbox %s, and runs without.", cause
    )


def context_settings(options: "RunOptions") -> dict[str, Any]:
    """The arguments of Playwright's `new_context` that a run's options decide."""
    return {
        "storage_state": options.storage_state,
        "ignore_https_errors": options.ignore_certificate_errors,
        "viewport": {"width": 1280, "height": 720},
    }


async def new_context(
    browser: Browser, settings: dict[str, Any], owner: "Owner | None" = None
) -> BrowserContext:
    """With an `owner`, each request of the context waits for that run's answer."""
    chromium = await browser.chromium()
    try:
        if owner:
            return await (await browser.interception()).new_context(owner, **settings)
        return await chromium.new_context(**settings)
    except (OSError, ValueError, Error):
        if not settings["storage_state"]:
            raise
        message = f"{settings['storage_state']} cannot be read as a Playwright storage state."
        raise ProgramError(Code.INVALID, message) from None


def cause_of(error: Error) -> str:
    """The first line only: the rest of Playwright's log repeats typed text and markup."""
    log = error.message
    first = log.splitlines()[0].partition(": ")[2].removeprefix("Error: ").rstrip(".")
    if "intercepts pointer events" in log:
        return f"{first}: another element covers it."
    if "Timeout" in first and "did not find some options" in log:
        return f"{first}: it has no option with that label."
    if "ERR_CERT_" in first:
        return f"{first}. For a staging site's own certificate, pass --ignore-certificate-errors."
    if "closed" in first or "crashed" in first:
        return f"The browser or its tab has closed or crashed ({first})."
    return f"{first}."


def _failed(message: str) -> ProgramError:
    return ProgramError(Code.ACTION_FAILED, message)
