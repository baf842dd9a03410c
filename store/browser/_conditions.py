"""Whether a condition holds in a tab."""

import re
from typing import Any
from urllib.parse import unquote

from playwright.async_api import Error, Frame, Page

from store.browser._script import call
from store.browser._tabs import Tabs
from store.program import (
    Condition,
    HasCount,
    HasText,
    HasValue,
    Hidden,
    IsChecked,
    NoText,
    Target,
    TitleHas,
    UrlHas,
    Visible,
    tidy,
    with_any_number,
)


async def holds(condition: Condition, page: Page, tabs: Tabs) -> bool | None:
    """Whether the condition holds, or None if the page cannot tell.

    Text is compared here and not in the page, which must never be told a secret.
    """
    if isinstance(condition, UrlHas):
        forms = (page.url, unquote(page.url))
        if condition.pattern:
            return bool(re.search(condition.url, page.url))
        return condition.url in forms if condition.exact else any(condition.url in f for f in forms)
    if isinstance(condition, TitleHas):
        try:
            wanted, title = tidy(condition.title), tidy(await page.title())
            if condition.pattern:
                return bool(re.search(condition.title, title))
            return wanted == title if condition.exact else wanted in title
        except Error:
            return None
    if isinstance(condition, HasText | NoText):
        return await _text_fits(condition, page, tabs)
    target = next(part for part in vars(condition).values() if isinstance(part, Target))
    with_values = isinstance(condition, HasValue)
    frames = [page.main_frame, *await _inner_frames(page, tabs)]
    states = await _gather(frames, "states", target=target.plain(), with_values=with_values)
    return None if states is None else _states_fit(condition, states)


async def _text_fits(condition: HasText | NoText, page: Page, tabs: Tabs) -> bool | None:
    """Inner frames are slow to ask, so they are read only if the page itself lacks the text."""
    must_be_there = isinstance(condition, HasText)
    written = condition.text if isinstance(condition, HasText) else condition.no_text
    wanted = with_any_number(tidy(written).casefold())
    within = condition.within and condition.within.plain()

    def has_it(texts: list[str]) -> bool:
        return any(wanted.search(each.casefold()) for each in texts)

    texts = await _gather([page.main_frame], "text", within=within)
    if texts is not None and not has_it(texts):
        inner = await _gather(await _inner_frames(page, tabs), "text", within=within)
        texts = None if inner is None else texts + inner
    return None if texts is None else bool(texts) and has_it(texts) == must_be_there


async def _inner_frames(page: Page, tabs: Tabs) -> list[Frame]:
    """The shown frames that are in scope. The page itself is read even if it has left the scope."""
    return [each for each in await tabs.shown_frames(page) if each.parent_frame]


def _states_fit(condition: Condition, states: list[dict[str, Any]]) -> bool:
    if isinstance(condition, Visible | Hidden):
        return bool(states) == isinstance(condition, Visible)
    if isinstance(condition, HasCount):
        return len(states) == condition.count
    if len(states) != 1:
        return False
    if isinstance(condition, HasValue) and condition.pattern:
        return bool(re.search(condition.value, states[0]["values"][-1]))
    if isinstance(condition, HasValue):
        return tidy(condition.value) in map(tidy, states[0]["values"])
    key = "checked" if isinstance(condition, IsChecked) else "editable"
    return bool(states[0][key] == vars(condition)[key])


async def _gather(frames: list[Frame], name: str, **argument: Any) -> list[Any] | None:
    found: list[Any] = []
    for frame in frames:
        answer = await call(frame, name, **argument)
        if answer is None and not frame.is_detached():
            return None
        found += answer or []
    return found
