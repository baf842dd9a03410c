import asyncio
from unittest.mock import Mock

import pytest

from store.browser._interception import Interception, Owner
from store.run import timing


@pytest.mark.parametrize(
    ("method", "is_holding", "leaves"),
    [("GET", False, True), ("GET", True, False), ("POST", False, False), ("POST", True, False)],
)
def test_a_write_from_an_unknown_frame_never_leaves(monkeypatch, method, is_holding, leaves):
    monkeypatch.setattr(timing, "OWNER_SECONDS", 0)
    interception = Interception(Mock(), Mock())
    interception._owners["context"] = Owner(Mock(), Mock(), Mock(), is_holding=is_holding)
    event = {"frameId": "unknown", "request": {"method": method}}
    assert asyncio.run(interception._may_leave(event)) is leaves
