"""A run's browser context, with everything that watches it."""

import asyncio
import contextlib
from typing import Any, NamedTuple

from playwright.async_api import Browser as Chromium
from playwright.async_api import Error

from store.browser._browser import Browser, context_settings, new_context
from store.browser._interception import Owner
from store.browser._requests import Requests
from store.browser._tabs import Tabs
from store.browser._traffic import Traffic
from store.program import ProgramError
from store.run import RunOptions, timing


class Session(NamedTuple):
    tabs: Tabs
    traffic: Traffic
    requests: Requests
    owner: Owner


class _Wanted(NamedTuple):
    """Everything on which a new session depends."""

    chromium: Chromium
    settings: dict[str, Any]
    is_traced: bool
    login_saved_at: int | None  # a job may refresh its saved login between two runs


async def new_session(browser: Browser, options: RunOptions, settings: dict[str, Any]) -> Session:
    """If more runs are to come, the next one's session is opened while this one runs.

    No run has used that spare session. It is taken only if its settings are the same.
    """
    settings = context_settings(options) | settings
    wanted = _Wanted(await browser.chromium(), settings, bool(options.trace), _saved_at(options))
    spare, browser.spare = browser.spare, None
    browser.runs_to_come -= 1
    if spare and spare[0] != wanted:
        with contextlib.suppress(Error, ProgramError):
            await (await spare[1]).tabs.context.close()
        spare = None
    session: Session = await (spare[1] if spare else _open(browser, wanted))

    if browser.runs_to_come > 0 and not browser.spare:
        opening = asyncio.ensure_future(_open(browser, wanted))
        # If no run comes to use it, its failure is of no interest.
        opening.add_done_callback(lambda done: done.cancelled() or done.exception())
        browser.spare = wanted, opening
    session.tabs.context.set_default_timeout(max(timing.LOAD_MS, options.expect_wait_ms))
    return session


def _saved_at(options: RunOptions) -> int | None:
    with contextlib.suppress(OSError):  # opening the context reports that
        if options.storage_state:
            return options.storage_state.stat().st_mtime_ns
    return None


async def _open(browser: Browser, wanted: _Wanted) -> Session:
    requests = Requests()
    owner = Owner(requests.on_paused, requests.wants_response, requests.on_response)
    context = await new_context(browser, wanted.settings, owner)
    tabs = Tabs(context)
    traffic = Traffic(context, owner.shared_scripts)
    await requests.watch(context, traffic)
    if wanted.is_traced:
        await context.tracing.start(screenshots=True, snapshots=True)
    tabs.visited.append(await context.new_page())
    return Session(tabs, traffic, requests, owner)
