"""The gate, on what real client libraries send."""

import json

import pytest

from tests.builders import DONE, click
from tests.widgets import BUILD


def graphql(request):
    """A server that has just started, and knows no digest."""
    has_its_text = '"query"' in request.server.done[-1]
    unknown = {"errors": [{"message": "PersistedQueryNotFound"}]}
    answer = {"data": {"shelve": True}} if has_its_text else unknown
    request.answer(json.dumps(answer), Content_Type="application/json")


@pytest.mark.parametrize("client", ["axios", "htmx", "apollo"])
def test_a_rename_commits_and_a_look_alike_sends_nothing(task, client):
    def page(name, what):
        button = f"""<button onclick="clients.{client}('{what}')">{name}</button>"""
        return f"{button}<script defer src='/clients.js'></script>", {"graphql": graphql}

    task.site.files = {"/clients.js": BUILD / "clients.js"}
    task.add(click("Shelve", expect=DONE))
    task.passes(*page("Shelve", "shelve"), expect_wait_ms=5000)
    sent = len(task.site.done)
    stopped = task.run(*page("Stow", "shred"))
    assert (stopped.repairs[0].effect, task.site.done) == ("blocked", [])
    proved = task.passes(*page("Put by", "shelve"), expect_wait_ms=5000)
    assert (proved.archive, proved.repairs[0].effect) == ("committed", "same")
    assert len(task.site.done) == sent
