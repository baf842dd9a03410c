"""Repairs end to end, in a real browser."""

import json
from pathlib import Path

import pytest

from store import RepairProposal
from tests.browser.test_running import SAVE, act
from tests.builders import DONE, button, click, fill

RENAMED = SAVE.replace(">Save", ">Save changes")


def takes(name, then=lambda: None):
    def repairer(request):
        ref = next(each.ref for each in request.observation.elements if each.name == name)
        then()
        return RepairProposal(step_index=request.step_index, tab_id=request.tab_id, ref=ref)

    return repairer


def test_a_rename_is_repaired_verified_and_archived_with_its_evidence(task):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE + "<button>Delete</button>")
    result = task.passes(RENAMED + "<button>Delete</button>")
    repair = result.repairs[0]
    assert (result.archive, task.target(1), task.site.done) == (
        "committed",
        button("Save changes"),
        ["save"],
    )
    assert (repair.error.code, repair.proposer) == ("PROGRAM_TARGET_NOT_FOUND", "built-in")
    assert [each.label for each in repair.proposal.candidates] == ['button "Delete"']
    assert ([c.held for c in repair.before], [c.held for c in result.record.checks]) == (
        [False],
        [True],
    )
    pictures = {task.repository.picture(d) for d in (repair.picture_before, repair.picture_after)}
    assert [picture[:4] for picture in pictures] == [b"\x89PNG"] * 2
    assert task.passes(repair=False).archive == "unchanged"
    task.repository.verify()


def test_rule_3_a_node_that_was_replaced_since_it_was_seen_is_not_clicked(task):
    task.add(click("Save", expect=DONE))

    def replace():
        page = task.browser.wait(task.browser.chromium(), 5).contexts[-1].pages[0]
        task.browser.wait(page.evaluate("document.querySelector('button').outerHTML += ''"), 5)

    result = task.run(RENAMED, repairer=takes("Save changes", replace))
    assert (result.record.error.code, task.site.done) == ("PROGRAM_REPAIR_STALE_REF", [])


def test_rule_2_the_same_name_in_another_row_is_refused(task):
    task.add(
        {
            "action": "click",
            "target": button("Save", within={"role": "listitem", "has_text": "A1"}),
            "expect": DONE,
        }
    )
    result = task.run(f"<ul><li>B2 {SAVE}</ul>", repairer=takes("Save"))
    assert (result.record.error.code, task.site.done) == ("PROGRAM_REPAIR_CONSTRAINT_LOOSENED", [])


def test_rule_5_a_slow_page_is_not_taken_for_a_rename(task):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE)
    early = RENAMED.replace("'save'", "'early'")
    late = f"<script>fetch('/slow').then(() => later(0, {json.dumps(SAVE)}))</script>"
    assert task.passes(early + late, max_lookup_wait_ms=8000).archive == "committed"
    assert (task.site.done, task.target(1)["name"]) == (["save"], "Save")
    assert task.target(1)["lookup_wait_ms"] in range(2000, 8001, 1000)


def test_a_page_that_never_settles_is_observed_at_the_ceiling(task):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE)
    assert (
        task.passes(RENAMED + "<script>setInterval(() => fetch('/'), 100)</script>").archive
        == "committed"
    )


def test_rule_9_a_condition_that_already_held_in_the_next_tab_proves_nothing(task):
    task.add(
        act("click", "link", "Open"),
        click("Save"),
        {"action": "switch_tab", "expect": [{"text": "Hello"}]},
    )
    page = RENAMED + "<a href='/other' target='_blank'>Open</a>"
    task.passes(page.replace(RENAMED, SAVE), {"other": "Hello"})
    assert task.passes(page, {"other": "Hello"}).archive == "held"


@pytest.mark.parametrize(
    ("old", "page", "new"),
    [
        ({"selector": "#old"}, "<a id='new' href='/a'", {"selector": "#new"}),
        ({"selector": "a:nth-child(9)"}, "<a href='/a'", {}),
        ({"name": "Old", "href": "/a"}, "<a href='/a'", {"href": "/a"}),
        ({"name": "Old", "href": "/a"}, "<a href='/b?token=tulip#x'", {"href": "/b?token="}),
    ],
)
def test_rule_3_the_new_target_is_derived_from_the_element(task, old, page, new):
    task.add({"action": "click", "target": old, "expect": DONE})
    task.passes(page + " onclick='out.append(`Done`); return false'>New</a>", repairer=takes("New"))
    assert task.target(1) == {"role": "link", "name": "New"} | new
    assert "tulip" not in repr(task.repository.runs())


def test_rule_12_a_typed_secret_is_in_no_record_picture_or_file(task, monkeypatch):
    page = """<ul><li><input type="password" aria-label="Key"
        oninput="echo.textContent = copy.value = link.search = this.value"> %s</ul>
        <p id="echo" style="width:300px"></p><input id="copy"><a id="link" href="/a">Link</a>"""
    task.add(fill("Key", "{{key}}"), click("Save", expect=DONE), params={"key": {"secret": True}})
    seen, pictures = [], []
    for secret in ("tulip & 17", "an-other-tulip"):
        monkeypatch.setenv("STORE_PARAM_KEY", secret)

        def repairer(request):
            seen.append(request)
            return takes("Save changes")(request)

        task.passes(page % SAVE)
        result = task.passes(page % RENAMED, repairer=repairer, review=True)
        pictures.append(result.repairs[0].picture_before)
    assert pictures[0] == pictures[1], "the picture depends on the secret"
    task.repository.export("bag")
    files = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert b"tulip" not in files + repr(seen).encode()


def test_rule_12_a_failed_action_does_not_repeat_the_secret(task, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "tulip")
    task.add(fill("Key", "{{key}}"), params={"key": {"secret": True}})
    error = task.run("<input aria-label='Key' readonly>").record.error
    assert error.code == "PROGRAM_ACTION_FAILED"
    assert "tulip" not in error.message
