"""Each action, as Playwright input."""

import asyncio
import contextlib
import itertools
import re
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from playwright.async_api import Error, Frame, Locator, Position

from store.browser._browser import cause_of
from store.browser._logins import split_login
from store.browser._requests import Requests
from store.browser._script import call, locator
from store.browser._tabs import Tabs
from store.gate import Form
from store.program import (
    Code,
    Drag,
    Enter,
    Goto,
    HasValue,
    IsChecked,
    Press,
    ProgramError,
    Reload,
    Step,
    SwitchTab,
    Target,
    Upload,
    target_of,
    writing_to,
)
from store.run import DownloadMissing, LostValue, NotDispatched, timing

_NAME_BYTES = 240  # disks allow 255, and a count may be added
_STATES = {"check": "ticked", "uncheck": "unticked"}  # as `stateOf` in entries.js has them
_POINTER = ("click", "double_click", "right_click", "check", "uncheck", "download")


@dataclass(frozen=True)
class StepAction:
    """One step's action. `wait_ms` is how long its element may stay out of reach."""

    step: Step
    tabs: Tabs
    requests: Requests
    wait_ms: int
    downloads: Path
    follows_a_write: bool  # the last action wrote, which may rightly have emptied its field
    chosen: list[str] = field(default_factory=list)
    destination: list[Locator] = field(default_factory=list)

    async def without_element(self) -> None:
        step, tabs, page = self.step, self.tabs, self.tabs.page
        if isinstance(step, Goto | Reload):
            load = (
                partial(page.goto, split_login(step.url)[0])
                if isinstance(step, Goto)
                else page.reload
            )
            await load(wait_until="domcontentloaded")
            with contextlib.suppress(Error):
                await page.wait_for_load_state("load", timeout=timing.EXTRAS_MS)
        elif isinstance(step, SwitchTab):
            await tabs.switch(step, self.wait_ms)
        elif isinstance(step, Press):
            foreign = [each for each in page.frames if each.url and each not in tabs.frames()]
            if page.main_frame in foreign or any(
                [await f.evaluate("document.hasFocus()") for f in foreign]
            ):
                raise NotDispatched("The keyboard's focus is outside the program's scope.")
            await self._assert_values_held(but_for=None)
            await page.keyboard.press(step.key)
        else:
            await page.close()
            if tabs.page.is_closed():
                tabs.visited.append(await tabs.context.new_page())

    async def on_element(self, frame: Frame, ref: str, same_node: bool) -> str | None:
        """Do the action on the element. For a list, this returns the value of the chosen option."""
        target, deadline = target_of(self.step), time.monotonic() + self.wait_ms / 1000
        asked = {
            "ref": ref,
            "target": target and target.plain(),
            "same_node": same_node,
            "given": self._value_to_hold(),
            "tracks_new_controls": self.tabs.tracks_new_controls or self.requests.is_holding,
            **self._deed(),
        }
        await self._assert_values_held(but_for=frame)
        if isinstance(self.step, Enter) or self.step.action in _STATES:
            self.tabs.filled.add(frame)
        started = len(self.tabs.downloads)
        if isinstance(self.step, Drag):
            self.destination.append(await self._find(self.step.to, deadline))
        while True:
            late = time.monotonic() > deadline
            aim = await call(frame, "aim", self.tabs.scope, **asked) or {"state": "gone"}
            if aim["state"] == "ready":
                self.requests.form = Form(**aim["form"])
                self.tabs.messages = aim["messages"]
            if aim["state"] == "ready" and await self._lands(frame, locator(frame, "resolve"), aim):
                break
            if aim["state"] == "lost":
                raise LostValue(**aim["lost"])
            if late and aim["state"] not in ("scrolling", "saving"):
                raise OutOfReach(aim["state"], aim.get("cover", ""))
            await asyncio.sleep(0.02)
        if self.step.action == "download":
            await self._save_download(started)
        return self.chosen[0] if self.chosen else None

    def _value_to_hold(self) -> str | None:
        """Return the value that the field must keep after this step.

        That is None if the step enters nothing, or has its own `value` or `checked` condition.
        """
        step = self.step
        if step.action in _STATES:
            has_its_own_check = any(isinstance(e, HasValue | IsChecked) for e in step.expect)
            return None if has_its_own_check else _STATES[step.action]
        if not isinstance(step, Enter) or any(isinstance(e, HasValue) for e in step.expect):
            return None
        if step.action != "type" or not step.value.endswith("\n"):
            return step.value
        line = step.value.removesuffix("\n")
        return line if line and "\n" not in line else None  # each Enter may empty the field

    def _deed(self) -> dict[str, Any]:
        key = self.step.key if isinstance(self.step, Press) else None
        return {"action": self.step.action, "key": key, "sent_a_write": self.follows_a_write}

    async def _assert_values_held(self, but_for: Frame | None) -> None:
        """Raise if a filled field has lost its value. The frame `but_for` is checked by `aim`."""
        for frame in self.tabs.filled.intersection(self.tabs.frames()) - {but_for}:
            if lost := await call(frame, "lostValue", **self._deed()):
                raise LostValue(**lost)

    async def _find(self, target: Target, deadline: float) -> Locator:
        while True:
            found = []
            for frame in await self.tabs.shown_frames():
                refs = await call(
                    frame, "refs", self.tabs.scope, target=target.plain(), action="hover"
                )
                found += [locator(frame, "these", refs=[ref]) for ref in refs or ()]
            if len(found) == 1:
                return found[0]
            if time.monotonic() > deadline:
                raise NotDispatched(
                    f"{len(found)} elements match {target}, so nothing was dragged."
                )
            await asyncio.sleep(0.05)

    async def _drag(self, element: Locator, point: Position | None) -> None:
        """Drag in several moves.

        Drag libraries start only after the pointer has moved a little, and need one more move at
        the end.
        """
        mouse, destination = self.tabs.page.mouse, self.destination[0]
        await element.hover(position=point)
        start = await element.bounding_box()
        await mouse.down()
        if start and point:
            await mouse.move(start["x"] + point["x"] + 12, start["y"] + point["y"] + 12, steps=4)
        await destination.scroll_into_view_if_needed()
        if not (box := await destination.bounding_box()):
            raise ProgramError(Code.ACTION_FAILED, "The place to drag to went away.")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        await mouse.move(x, y - 1, steps=8)
        await asyncio.sleep(0.1)
        await mouse.move(x, y)
        await mouse.up()

    async def _lands(self, frame: Frame, element: Locator, aim: dict[str, Any]) -> bool:
        """Perform the action.

        Returns False if the element changed under the pointer and the click was kept from the page,
        so that it can be tried again.
        """
        failure = None
        try:
            await self._perform(frame, element, aim)
        except Error as error:
            failure = error
        points = aim["point"] and self.step.action in _POINTER
        seen = await call(frame, "outcome") if points and (failure or aim["armed"]) else None
        if seen and seen["lost"]:
            raise LostValue(**seen["lost"])
        if seen and seen["vetoed"] and seen["fired"]:
            raise ProgramError(Code.ACTION_FAILED, "The element changed during the click.")
        if seen and seen["vetoed"]:
            return False
        if failure and seen and not seen["fired"]:
            raise NotDispatched(f"{cause_of(failure)} Nothing was clicked.")
        if failure:
            raise failure
        return True

    async def _perform(self, frame: Frame, element: Locator, aim: dict[str, Any]) -> None:
        step, action = self.step, self.step.action
        tag, point = aim["tag"], aim["point"]
        if isinstance(step, Drag):
            await self._drag(element, point)
        elif isinstance(step, Enter) and aim["role"] == "slider" and tag != "input":
            await _slide(element, step.value)
        elif action == "select" and tag != "select":
            message = "The element is no list of the browser's own, so nothing was chosen."
            raise NotDispatched(message, may_pass=True)
        elif isinstance(step, Enter):
            self.chosen.extend(await _enter(step, frame, element, tag, self.wait_ms))
        elif isinstance(step, Press):
            await element.press(step.key)
        elif isinstance(step, Upload):
            await self._upload(Path(step.file).expanduser(), element, point)
        elif tag == "option":
            await element.select_option(
                index=await call(frame, "choices", chosen=action != "uncheck")
            )
        elif action in ("check", "uncheck"):
            await self._set_checked(frame, element, point)
        elif action == "blur":
            await element.blur()
        elif action == "hover":
            await element.hover(position=point)
        elif action == "double_click":
            await element.dblclick(position=point)
        else:
            await element.click(
                button="right" if action == "right_click" else "left", position=point
            )

    async def _set_checked(self, frame: Frame, element: Locator, point: Position | None) -> None:
        """Click the box if needed, and wait until it has the wanted state or has gone."""
        wanted, target = self.step.action == "check", target_of(self.step)
        if await element.is_checked() == wanted:
            return
        await element.click(position=point)
        deadline = time.monotonic() + self.wait_ms / 1000
        while await call(frame, "isChecked", target=target and target.plain()) is (not wanted):
            if time.monotonic() > deadline:
                raise ProgramError(Code.ACTION_FAILED, "The click did not change the box.")
            await asyncio.sleep(0.02)

    async def _upload(self, file: Path, element: Locator, point: Position | None) -> None:
        if not file.is_file():
            raise NotDispatched(f"There is no file at {file} to upload.")
        if not point:  # a file input
            await element.set_input_files(file)
            return
        async with self.tabs.page.expect_file_chooser(timeout=self.wait_ms + 5_000) as opened:
            await element.click(position=point)
        await (await opened.value).set_files(file)

    async def _save_download(self, earlier: int) -> None:
        """Wait for the download to finish, and save it. An incomplete file is not saved."""
        tabs, start = self.tabs, time.monotonic()
        while not (started := tabs.downloads[earlier:]) or started[0] not in tabs.arrived:
            may_come = self.wait_ms > timing.HURRIED_DOWNLOAD_MS and not self.requests.dropped_pages
            is_patient = may_come or self.requests.traffic.under_way()
            limit_ms = (
                max(self.wait_ms, timing.LOAD_MS) if is_patient else timing.HURRIED_DOWNLOAD_MS
            )
            if not started and time.monotonic() > start + limit_ms / 1000:
                raise DownloadMissing(Code.ACTION_FAILED, "The click started no download.")
            await asyncio.sleep(0.02)
        if not tabs.arrived[started[0]]:
            raise ProgramError(Code.ACTION_FAILED, "No file was saved.")
        with writing_to(self.downloads):
            path = _free_path(self.downloads, started[0].suggested_filename)
        try:
            await started[0].save_as(path)
        except BaseException:
            path.unlink()
            raise


class OutOfReach(NotDispatched):
    def __init__(self, state: str, cover: str) -> None:
        causes = {"disabled": "stayed disabled", "covered": f"is covered by {cover}"}
        cause = causes.get(state, "was replaced or renamed")
        super().__init__(f"The element {cause}, so nothing was done to it.", cover, may_pass=True)


async def _enter(step: Enter, frame: Frame, element: Locator, tag: str, wait_ms: int) -> list[str]:
    patience = max(wait_ms, 5_000)  # for an option to come, or a field to become editable
    if step.action == "select":
        return await element.select_option(label=step.value, timeout=patience)
    if (step.action, tag) == ("fill", "select"):  # recordings do not say which kind a field is
        return await element.select_option(step.value, timeout=patience)
    has_edit_context = tag not in ("input", "textarea") and await call(frame, "hasEditContext")
    if step.action == "type":
        await _type(step.value, frame, element, tag, has_edit_context)
    elif has_edit_context:
        await _fill_edit_context(step.value, frame, element)
    else:
        try:
            await element.fill(step.value, timeout=patience)
        except Error as error:
            if "Malformed value" not in error.message and "type=number" not in error.message:
                raise
            raise LostValue(**await call(frame, "refusedValue", given=step.value)) from None
    return []


async def _fill_edit_context(text: str, frame: Frame, editor: Locator) -> None:
    await editor.press("ControlOrMeta+a")
    await call(frame, "selectInEditor", whole=True)
    if not text:
        await frame.page.keyboard.press("Backspace")
    elif not await call(frame, "pasteIntoEditor", text=text):
        await frame.page.keyboard.insert_text(text)
    if lost := await call(frame, "lostByEditor"):
        raise LostValue(**lost)


async def _type(text: str, frame: Frame, field: Locator, tag: str, has_edit_context: bool) -> None:
    await field.focus()
    if not await call(frame, "placeCaret"):
        await field.press("End" if tag == "input" else "ControlOrMeta+End")
        if has_edit_context:
            await call(frame, "selectInEditor", whole=False)
    await field.press_sequentially(text.removesuffix("\n"))
    if text.endswith("\n"):  # Enter may send the form, so the values are checked first
        if lost := await call(frame, "lostValue", action="press", key="Enter", sent_a_write=False):
            raise LostValue(**lost)
        await frame.page.keyboard.press("Enter")


async def _slide(slider: Locator, value: str) -> None:
    """A slider that is no input is moved with the arrow keys, until it has the value."""
    try:
        wanted = float(value)
        last = None
        now = float(await slider.get_attribute("aria-valuenow") or "")
    except ValueError:
        raise NotDispatched("A slider takes a number, and must say its own.") from None
    key = "ArrowRight" if wanted > now else "ArrowLeft"
    while now != last and (now < wanted if key == "ArrowRight" else now > wanted):
        await slider.press(key)
        last, now = now, float(await slider.get_attribute("aria-valuenow") or "nan")
    if now != wanted:
        message = f"The slider stopped at {now:g}, and its keys cannot bring it to {wanted:g}."
        raise ProgramError(Code.ACTION_FAILED, message)


def _free_path(folder: Path, suggested: str) -> Path:
    """Create an empty file for a download, and return its path.

    The site chooses the name, so it is cleaned to stay in the folder, and numbered to replace no
    file.
    """
    whole = Path(re.sub(r"[\x00-\x1f/\\:]", "_", suggested).lstrip(". ") or "download")
    suffix = whole.suffix if len(whole.suffix) <= 12 else ""
    room = _NAME_BYTES - len(suffix.encode())
    stem = whole.name.removesuffix(suffix).encode()[:room].decode(errors="ignore")  # whole letters
    name = Path(stem + suffix)
    folder.mkdir(parents=True, exist_ok=True)
    for count in itertools.count(1):
        path = folder / (name if count == 1 else f"{name.stem} ({count}){name.suffix}")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
