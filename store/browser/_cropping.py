"""The part of the screen that a picture of one control shows."""

from playwright.async_api import FloatRect, ViewportSize

_WIDTH, _HEIGHT = 720, 320  # enough for the control's row, or its form
_MARGIN = 24


def area_around(box: FloatRect, screen: ViewportSize) -> FloatRect | None:
    """Return the area to photograph around a control, or None if the control is off the screen."""
    across = _span(box["x"], box["width"], _WIDTH, screen["width"])
    down = _span(box["y"], box["height"], _HEIGHT, screen["height"])
    if not (across and down):
        return None
    return FloatRect(x=across[0], y=down[0], width=across[1], height=down[1])


def _span(start: float, size: float, least: int, limit: int) -> tuple[int, int] | None:
    if start + size <= 0 or start >= limit:
        return None
    length = min(max(int(size) + 2 * _MARGIN, least), limit)
    first = int(start + size / 2 - length / 2)
    return min(max(first, 0), limit - length), length
