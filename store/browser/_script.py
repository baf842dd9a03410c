"""The script that runs in each frame, and how it is called."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from playwright.async_api import Error, Frame, Locator

from store.program import ProgramError

ENGINE = "store"
_HANDLE = "globalThis[Symbol.for('program-store')]"
_CALL = f"text => {_HANDLE} ? JSON.stringify([{_HANDLE}(...JSON.parse(text)) ?? null]) : ''"
# A selector engine, so that Playwright's own checks and input run on the node that we chose.
ENGINE_SOURCE = f"""({{
  queryAll: (root, hex) => {_HANDLE}?.(...JSON.parse(new TextDecoder().decode(
    Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16))))) ?? [],
  query(root, hex) {{ return this.queryAll(root, hex)[0]; }},
}})"""


@cache
def source(*extra: str) -> str:
    from store.program import ROLES

    files = ("aria.js", "match.js", "describe.js", "calls.js", *extra)
    body = "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in files)
    roles = f"const ROLES = new Set({json.dumps(ROLES)});"
    return f"void ({_HANDLE} ??= (() => {{ {roles}\n{body}\nreturn call; }})())"


async def call(frame: Frame, name: str, **argument: Any) -> Any:
    """The answer of a function in calls.js, or None if the frame is between documents."""
    text = json.dumps([name, argument])
    try:
        answer = await frame.evaluate(_CALL, text)
        if not answer:
            await frame.evaluate(source())
            answer = await frame.evaluate(_CALL, text)
    except Error as error:
        if cause := error.message.splitlines()[0].partition("unreadable page: ")[2]:
            if "valid selector" in cause or "valid XPath" in cause:
                cause = f"{cause.rpartition(': ')[2]} Edit the target."
                raise ProgramError("PROGRAM_TARGET_NOT_FOUND", cause) from None
            raise ProgramError("PROGRAM_ACTION_FAILED", f"Cannot read the page: {cause}") from None
        browser = frame.page.context.browser
        if "crashed" in error.message or (browser and not browser.is_connected()):
            raise
        return None
    return json.loads(answer)[0] if answer else None


def locator(frame: Frame, name: str, **argument: Any) -> Locator:
    """The elements that a function in calls.js returns. In hex, no text can be read as syntax."""
    return frame.locator(f"{ENGINE}={json.dumps([name, argument]).encode().hex()}")
