"""A run's browser context, with everything that watches it."""

import asyncio
from typing import Any, NamedTuple

from store.browser._browser import Browser, new_context
from store.browser._interception import Owner
from store.browser._requests import Requests
from store.browser._tabs import Tabs
from store.browser._traffic import Traffic
from store.run import RunOptions, timing


class Session(NamedTuple):
    tabs: Tabs
    traffic: Traffic
    requests: Requests
    owner: Owner


async def new_session(browser: Browser, options: RunOptions, settings: dict[str, Any]) -> Session:
    """In a batch of rows, the next row's is opened while this one runs. It is as empty as any."""
    wanted = await browser.chromium(), settings
    spare, browser.spare = browser.spare, None
    is_ready = spare and spare[0] == wanted
    session: Session = await (spare[1] if spare and is_ready else _open(browser, options, settings))
    if browser.opens_ahead and not browser.spare:
        opening = asyncio.ensure_future(_open(browser, options, settings))
        # If no row comes to use it, its failure is of no interest.
        opening.add_done_callback(lambda done: done.cancelled() or done.exception())
        browser.spare = wanted, opening
    return session


async def _open(browser: Browser, options: RunOptions, settings: dict[str, Any]) -> Session:
    requests = Requests()
    owner = Owner(requests.on_paused, requests.wants_response, requests.on_response)
    context = await new_context(browser, options, owner, **settings)
    context.set_default_timeout(max(timing.LOAD_MS, options.expect_wait_ms))
    tabs = Tabs(context)
    traffic = Traffic(context, owner.shared_scripts)
    await requests.watch(context, traffic)
    if options.trace:
        await context.tracing.start(screenshots=True, snapshots=True)
    tabs.visited.append(await context.new_page())
    return Session(tabs, traffic, requests, owner)
