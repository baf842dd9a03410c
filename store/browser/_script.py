"""The script that runs in each frame, and how it is called.

It is a selector engine, for two reasons. Playwright's own input then runs on the node that we
chose. And it lives apart from the page's scripts, which may have a `Map` or a `Node` of their own.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from playwright.async_api import Error, Frame, Locator

from store.browser._frames import as_seen_from
from store.program import Code, ProgramError, Selector, parse_selector, why_malformed
from store.run import timing

ENGINE = "store"
SOCKETS = "globalThis[Symbol.for('program-store sockets')]"

# The modules, in the order in which their top-level code runs.
_PAGE_MODULES = (
    "aria", "names", "match", "text", "select", "describe", "changes", "values", "entries",
    "editors", "aim", "scrolling", "targets", "scene", "surroundings", "signs", "layout", "calls",
)  # fmt: skip
RECORDER_MODULES = ("record", "typing", "gestures", "calendars")
_SELECTORS = ("selector", "or_selector")
_MODULE_SYNTAX = re.compile(r"^import [^;]+;$|^export ", re.MULTILINE)


@cache
def script(name: str) -> str:
    """Return a module without `import` and `export`, which an injected script cannot use."""
    text = (Path(__file__).parent / "scripts" / f"{name}.js").read_text(encoding="utf-8")
    return _MODULE_SYNTAX.sub("", text)


def socket_script(*, hold: bool = False) -> str:
    """Return the script that installs sockets.js. Running it again only updates `hold`."""
    return f"(() => {{ {script('sockets')}\n install({json.dumps(hold)}) }})()"


def source(*more: str) -> str:
    """Join the page's modules, and those in `more`, into the body of one function.

    They share that scope, so no two may declare the same top-level name.
    """
    from store.program import MADE_UP_ID, ROLES

    settings = f"const ROLES = new Set({json.dumps(ROLES)}), MADE_UP = /{MADE_UP_ID.pattern}/;"
    return "\n".join([settings, *map(script, (*_PAGE_MODULES, *more))])


def engine_source() -> str:
    return f"(() => {{ {source('engine')} return selectorEngine; }})()"


async def call(frame: Frame, name: str, scope: Sequence[str] | None = None, **argument: Any) -> Any:
    """The answer of a function in calls.js, or None if the frame has no document to ask."""
    if not frame.url:  # a lazy frame that has not loaded
        return None
    if target := argument.get("target") or {}:
        chains = {key: parse_selector(target[key]) for key in _SELECTORS if key in target}
        if "selector" in chains and (why := why_malformed(chains["selector"])):
            raise ProgramError(Code.INVALID, why)
        argument["target"] = target | {
            key: await as_seen_from(frame, chain, _selected) for key, chain in chains.items()
        }
    try:
        carrier = _locator(frame, [True, name, argument, scope])
        answer = json.loads(
            await carrier.get_attribute("answer", timeout=timing.HUNG_SECONDS * 1000) or "{}"
        )
    except Error as error:
        browser = frame.page.context.browser
        if "crashed" in error.message or (browser and not browser.is_connected()):
            raise
        return None
    if answer.get("error") == "SyntaxError":
        written = " or ".join(f"`{target[key]}`" for key in _SELECTORS if key in target)
        message = f"{written or 'That'} is not a valid selector: the browser cannot read it."
        raise ProgramError(Code.INVALID, message)
    if "error" in answer:
        raise ProgramError(Code.ACTION_FAILED, f"Cannot read the page: {answer['message']}")
    return answer.get("value")


def locator(frame: Frame, name: str, **argument: Any) -> Locator:
    """The elements that a function in calls.js returns."""
    return _locator(frame, [False, name, argument])


def _selected(frame: Frame, selector: Selector) -> Locator:
    return locator(frame, "selected", selector=selector)


def _locator(frame: Frame, asked: list[Any]) -> Locator:
    # The call is encoded in hex, so that Playwright reads none of it as selector syntax.
    return frame.locator(f"{ENGINE}={json.dumps(asked, default=vars).encode().hex()}")
