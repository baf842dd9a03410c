"""Real widgets from npm: a replay must send what the person did."""

import json

from store.program._steps import target_of
from store.rules._guard import by_position
from tests.front.cli.test_authoring import recording
from tests.widgets import BUILD


def test_a_recording_of_real_widgets_replays(command, site, local):
    site.show("<link rel='stylesheet' href='/page.css'><script defer src='/page.js'></script>")
    site.files = {f"/{file.name}": file for file in BUILD.iterdir()}
    with recording(command, site.url) as page:
        page.click("#fruit")
        page.keyboard.type("qui")
        page.get_by_role("option", name="Quince").click()
        for tag in ("Sour", "Red"):
            page.click("#tags")
            page.get_by_role("option", name=tag).click()
        page.get_by_role("button", name="Priority").click()
        page.get_by_role("menuitem", name="High").click()
        page.get_by_role("button", name="Add a note").click()
        page.get_by_label("Text").press_sequentially("Handle with care")
        page.get_by_role("button", name="Keep").click()
        page.click("#day")
        page.get_by_label("March 14, 2024").click()
        page.click("#phone")
        page.keyboard.type("55512345", delay=30)
        page.click(".ql-editor")
        page.keyboard.type("Plain ")
        page.click(".ql-bold")
        page.keyboard.type("loux")
        page.keyboard.press("Backspace")
        page.keyboard.type("d\nSecond")
        page.get_by_role("row", name="Crate 5 ").get_by_role("button").click()
        page.click("#send")
        page.click("#out", modifiers=["Alt"])
    [by_hand] = map(json.loads, site.done)
    assert by_hand == {
        "fruit": "Quince",
        "tags": ["Sour", "Red"],
        "priority": "High",
        "note": "Handle with care",
        "crate": "Crate 5",
        "day": "2024-03-14",
        "phone": "55512345",
        "text": "<p>Plain <strong>loud</strong></p><p>Second</p>",
    }
    steps = local.get("task").definition.steps[1:]
    command("run", "task", "--no-repair", "--lookup-wait", "30000")
    assert json.loads(site.done[1]) == by_hand
    assert not any(by_position(target_of(step).selector or "") for step in steps)
