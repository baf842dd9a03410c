"""A selector that leads into a frame, such as `#pay >> frame >> button`."""

from collections.abc import Callable

from playwright.async_api import Error, Frame, Locator

from store.program import ANYTHING, Css, Selector, split_at_last_frame

# It ends in `*`, so that no element of the wrong frame counts as inside the target's container.
_MATCHES_NOTHING = (Css(":not(*)"), ANYTHING)

Select = Callable[[Frame, Selector], Locator]


async def as_seen_from(frame: Frame, selector: Selector, select: Select) -> Selector:
    """The selector to use in `frame`: one that matches nothing, if it leads into another frame."""
    path, _ = split_at_last_frame(selector)
    return selector if not path or await _leads_to(frame, path, select) else _MATCHES_NOTHING


async def _leads_to(frame: Frame, path: Selector, select: Select) -> bool:
    """Whether `path` finds this frame's element in the parent frame."""
    parent = frame.parent_frame
    if not parent:
        return False
    try:
        owners = await select(parent, await as_seen_from(parent, path, select)).element_handles()
        return frame in [await each.content_frame() for each in owners]
    except Error:  # the page is between documents
        return False
