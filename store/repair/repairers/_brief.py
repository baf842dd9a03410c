"""A failed lookup as a small JSON document, for a model or an agent."""

from collections.abc import Sequence
from typing import Any

from store.program import Element, Page
from store.run import RepairRequest

_FIELDS = ("role", "name", "href", "test_id", "id", "field", "heading", "record", "nearby")
_TEXT = 200
_CONDITIONS = 10


def brief(request: RepairRequest, elements: Sequence[Element]) -> dict[str, Any]:
    """Describe the failed lookup and these elements.

    The step's value is left out, since it does not help to choose a control.
    """
    page, remembered = request.observation.page, request.fingerprint
    return {
        "action": request.step.action,
        "missing_target": _cut(str(request.target), 3 * _TEXT),
        "expected_afterwards": [_cut(str(each)) for each in request.expect[:_CONDITIONS]],
        "old_element": remembered and _described(remembered.element),
        "old_page": remembered and _page(remembered.page),
        "page": _page(page),
        "elements": [{"ref": each.ref, **_described(each)} for each in elements],
    }


def _page(page: Page) -> dict[str, str]:
    return {key: _cut(getattr(page, key)) for key in ("url", "route", "title", "heading")}


def _described(element: Element) -> dict[str, str]:
    return {key: _cut(text) for key in _FIELDS if (text := getattr(element, key))}


def _cut(text: str, size: int = _TEXT) -> str:
    return text if len(text) <= size else text[:size] + "…"
