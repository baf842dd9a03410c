"""Each action, as Playwright input."""

import itertools
import re
from pathlib import Path

from playwright.async_api import Locator, Page

from store.engine import NotDispatched
from store.program import Enter, Press, Step, Upload


async def perform(
    step: Step, element: Locator, tag: str, page: Page, downloads: Path | None
) -> None:
    if isinstance(step, Enter) and (step.action, tag) == ("fill", "select"):
        await element.select_option(step.value)  # recordings do not say which kind a field is
    elif isinstance(step, Enter):
        await _enter(step, element)
    elif isinstance(step, Press):
        await element.press(step.key)
    elif isinstance(step, Upload):
        await _upload(Path(step.file).expanduser(), element, page)
    elif step.action == "download":
        async with page.expect_download() as started:
            await element.click()
        download = await started.value
        await download.save_as(_free_path(downloads or Path(), download.suggested_filename))
    elif step.action in ("check", "uncheck"):
        await element.set_checked(step.action == "check")
    elif step.action == "hover":
        await element.hover()
    elif step.action == "double_click":
        await element.dblclick()
    else:
        await element.click(button="right" if step.action == "right_click" else "left")


async def _enter(step: Enter, element: Locator) -> None:
    if step.action == "fill":
        await element.fill(step.value)
    elif step.action == "select":
        await element.select_option(label=step.value)
    else:
        await element.press("End")
        await element.press_sequentially(step.value)


async def _upload(file: Path, element: Locator, page: Page) -> None:
    if not file.is_file():
        raise NotDispatched(f"There is no file at {file} to upload.")
    if await element.get_attribute("type") == "file":
        await element.set_input_files(file)
        return
    async with page.expect_file_chooser() as opened:
        await element.click()
    await (await opened.value).set_files(file)


def _free_path(folder: Path, suggested: str) -> Path:
    """The site chooses the name, so it may neither leave the folder nor replace a file."""
    name = Path(re.sub(r"[\x00-\x1f/\\:]", "_", suggested).lstrip(". ")[-120:] or "download")
    folder.mkdir(parents=True, exist_ok=True)
    for count in itertools.count(1):
        path = folder / (name if count == 1 else f"{name.stem} ({count}){name.suffix}")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
