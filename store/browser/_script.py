"""The script that runs in each frame, and how it is called.

It is a selector engine, for two reasons. Playwright's own input then runs on the node that we
chose. And it lives apart from the page's scripts, which may have a `Map` or a `Node` of their own.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from playwright.async_api import Error, Frame, Locator

from store.browser._frames import as_seen_from
from store.program import Code, ProgramError

ENGINE = "store"
HUNG_SECONDS = 60
SOCKETS = "globalThis[Symbol.for('program-store sockets')]"

_FILES = (
    "aria",
    "names",
    "match",
    "text",
    "select",
    "describe",
    "changes",
    "values",
    "entries",
    "editors",
    "aim",
    "scrolling",
    "targets",
    "scene",
    "surroundings",
    "signs",
    "layout",
    "calls",
)
_FROM_HEX = """
const fromHex = (hex) =>
  new TextDecoder().decode(Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16)));
"""

# An engine can only return elements, so data comes back on one that is in no document.
_ENGINE = """
const query = (root, hex) => {
  const [asData, ...asked] = JSON.parse(fromHex(hex));
  if (!asData) return call(...asked) ?? [];
  const carrier = document.createElementNS("http://www.w3.org/1999/xhtml", "p");
  try {
    carrier.setAttribute("answer", JSON.stringify({ value: call(...asked) }));
  } catch (error) {
    carrier.setAttribute("answer", JSON.stringify({ error: error.name, message: error.message }));
  }
  return [carrier];
};
return { queryAll: query, query: (root, hex) => query(root, hex)[0] };
"""


@cache
def script(name: str) -> str:
    return (Path(__file__).parent / "scripts" / f"{name}.js").read_text(encoding="utf-8")


def socket_script(*, hold: bool = False) -> str:
    """It may run any number of times in one place."""
    return f"(() => {{ {script('sockets')}\n install({json.dumps(hold)}) }})()"


def source(*more: str) -> str:
    """The body of a function that has these scripts."""
    from store.program import MADE_UP_ID, ROLES

    shared = f"const ROLES = new Set({json.dumps(ROLES)}), MADE_UP = /{MADE_UP_ID.pattern}/;"
    return "\n".join([shared, *map(script, (*_FILES, *more))])


def engine_source() -> str:
    return f"(() => {{ {_FROM_HEX} {source()} {_ENGINE} }})()"


async def call(frame: Frame, name: str, scope: Sequence[str] | None = None, **argument: Any) -> Any:
    """The answer of a function in calls.js, or None if the frame has no document to ask."""
    if not frame.url:  # a lazy frame that has not loaded
        return None
    if target := argument.get("target"):
        argument["target"] = target | {
            key: await as_seen_from(frame, target[key], _selected)
            for key in ("selector", "or_selector")
            if key in target
        }
    try:
        carrier = _locator(frame, [True, name, argument, scope])
        answer = json.loads(
            await carrier.get_attribute("answer", timeout=HUNG_SECONDS * 1000) or "{}"
        )
    except Error as error:
        browser = frame.page.context.browser
        if "crashed" in error.message or (browser and not browser.is_connected()):
            raise
        return None
    if answer.get("error") == "SyntaxError":
        message = "The target has no valid selector: it is neither CSS nor XPath. Edit the target."
        raise ProgramError(Code.TARGET_NOT_FOUND, message)
    if "error" in answer:
        raise ProgramError(Code.ACTION_FAILED, f"Cannot read the page: {answer['message']}")
    return answer.get("value")


def locator(frame: Frame, name: str, **argument: Any) -> Locator:
    """The elements that a function in calls.js returns."""
    return _locator(frame, [False, name, argument])


def _selected(frame: Frame, selector: str) -> Locator:
    return locator(frame, "selected", selector=selector)


def _locator(frame: Frame, asked: list[Any]) -> Locator:
    # In hex, no character is selector syntax.
    return frame.locator(f"{ENGINE}={json.dumps(asked).encode().hex()}")
