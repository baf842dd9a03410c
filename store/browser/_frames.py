"""A selector that leads into a frame, such as `#pay >> frame >> button`."""

from collections.abc import Callable

from playwright.async_api import Error, Frame, Locator

INTO_A_FRAME = " >> frame >> "
NOTHING = ":not(*) >> *"

Select = Callable[[Frame, str], Locator]


async def as_seen_from(frame: Frame, selector: str, select: Select) -> str:
    """The selector itself in the frame that it leads into. In any other, one that finds nothing."""
    path, _, _ = selector.rpartition(INTO_A_FRAME)
    return selector if not path or await _is_at(frame, path, select) else NOTHING


async def _is_at(frame: Frame, path: str, select: Select) -> bool:
    parent = frame.parent_frame
    if not parent:
        return False
    try:
        owners = await select(parent, await as_seen_from(parent, path, select)).element_handles()
        return frame in [await each.content_frame() for each in owners]
    except Error:  # the page is between documents
        return False
