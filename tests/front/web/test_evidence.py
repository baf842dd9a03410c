"""A reviewer sees all that they decide, and an auditor a true answer. In Chromium."""

import csv
import os
import re
import shutil
from pathlib import Path

from playwright.sync_api import expect
from starlette.testclient import TestClient

from store import Repository, erase
from store.front.web import Site
from tests.builders import DONE, click, fill, program, repair, repaired
from tests.front.web.test_reviewing import press
from tests.repository.test_reviews import hold, hold_an_edit, hold_two, hold_with_a_request
from tests.repository.test_tampering import unguarded


def client_of(store):
    site = Site(store, token=None, read_only=True, actor=None)
    return site, TestClient(site.app, base_url="http://localhost")


def test_each_changed_request_is_an_entry_with_a_table_of_its_fields(store, visit):
    for account in ("ALL-CUSTOMERS " * 9, "savings"):
        hold_with_a_request(store, account)
    entries = visit("review").get_by_role("article")
    expect(entries).to_have_count(2)
    row = entries.last.get_by_role("row", name="account")
    expect(row.get_by_role("cell")).to_contain_text(
        ["account", "changed", "ALL-CUSTOMERS " * 8, "text"]
    )


def test_a_reviewer_names_the_wrong_repair_and_the_other_program_is_spared(store, visit):
    first = hold_two(store)
    main = visit(f"repair?id={first}")
    main.get_by_label("Step 3").check()
    main.get_by_label("saving").check()
    press(main, "Approve")
    expect(main.get_by_role("alert")).to_contain_text("nothing was approved")
    press(main, "Reject")
    expect(main.get_by_role("heading", level=1)).to_contain_text("rejected with its run")
    assert [each.record.program for each in store.held()] == ["saving"]


def test_a_failure_leads_the_front_page_the_programs_page_and_its_run(store, visit):
    error = {"code": "PROGRAM_TARGET_NOT_FOUND", "message": "The button is gone.", "step_index": 1}
    for day in ("03", "04"):
        started = f"2026-02-{day}T08:00:00.000Z"
        store.archive(repaired(program(), task="failed", error=error, started=started)[1])
    store.add(program(name="other"))
    hold(store, name="other")
    told = re.compile("since 2026-02-03.*failed at step 2.*The button is gone", re.S)

    main = visit("")
    expect(main.locator(".card")).to_contain_text("1 review waiting")
    expect(main.locator(".card")).to_contain_text(told)
    expect(visit("program?name=note").locator(".notice.failing")).to_contain_text(told)
    main.get_by_role("link", name="Its last run").click()
    expect(main.get_by_role("heading", level=2).first).to_contain_text("Stopped at step 2")


def test_a_programs_page_has_blame_and_knows_of_retirements(store, visit):
    repair(store, "Keep")
    store.retire("note", actor="bo", reason="closed")
    main = visit("program?name=note&as_of=2999-01-01")
    expect(main.locator(".blame")).to_contain_text(["version 1, add", "version 2, repair"])
    expect(main.locator(".timeline .badge")).to_have_text(["retirement", "repair", "add"])
    expect(main.locator(".timeline")).to_contain_text("Decided by the rules")
    expect(main).to_contain_text("it was retired by bo")


def test_the_csv_has_whole_values_and_opens_in_excel(local):
    for value in ("Zoë " * 30, "Émile"):
        local.add(program(fill("To", value), click("Save", expect=DONE)), reason="=1+1")
    answer = client_of(local)[1].get("/changes.csv?name=note")
    assert answer.content.startswith(b"\xef\xbb\xbf")
    last = list(csv.DictReader(answer.content.decode("utf-8-sig").splitlines()))[-1]
    assert (last["what"], last["why"]) == (f'step 2 value: "{"Zoë " * 30}" → "Émile"', "'=1+1")


def test_erasures_have_a_list_and_mark_the_changes_that_lost_their_evidence(local, command):
    local.add(program())
    run_id = repair(local, "Keep").record.run_id
    erase(local, runs=[run_id], reason="on request")
    client = client_of(local)[1]
    assert "on request" in client.get("/erasures").text
    assert ">erased<" in client.get("/changes").text
    assert [each["runs"] for each in command.json("erasures")] == [[run_id]]


def test_verified_is_said_only_of_the_data_that_was_verified():
    with Repository("store.db") as store:
        store.add(program())
        repair(store, "Keep")
    shutil.copy("store.db", "forged.db")
    with unguarded("forged.db") as connection:
        connection.execute("UPDATE repairs SET proposer = 'forger'")

    with Repository("store.db") as store:
        site, client = client_of(store)
        site.verify()
        assert "last verified" in client.get("/").text
        Path("forged.db").replace("store.db")
        assert "not verified yet" in client.get("/").text
        site.verify()
        assert "failed verification" in client.get("/").text


def test_new_records_and_a_verifier_that_cannot_open_the_store_are_not_verified(local, monkeypatch):
    local.add(program())
    site, client = client_of(local)
    site.verify()
    repair(local, "Keep")
    assert "The first 1 record passed" in client.get("/").text
    monkeypatch.setattr(local, "environment", lambda: os.environ | {"STORE_DB": "absent.db"})
    site.verify()
    assert "could not be verified" in client.get("/").text
    assert "Verified" not in client.get("/ledger").text


def test_a_repairs_page_tells_of_a_changed_form_at_the_runs_other_repair(local):
    base = program(click("Save", expect=DONE), click("Publish", expect=[{"text": "Out"}]))
    local.add(base)
    halfway, first = repaired(base, to="Store", review=True)
    candidate, second = repaired(halfway, to="Release", index=2, attempt={"effect": "drifted"})
    both = {"repairs": first.repairs + second.repairs, "candidate_digest": candidate.digest}
    run = local.archive(first.copy_with(**both))
    page = client_of(local)[1].get(f"/repair?id={run.repairs[0].id}")
    assert "The repair of step 3 " in page.text


def test_a_second_rejection_of_another_step_is_no_double_click(local):
    first = hold_two(local)
    site = Site(local, token=None, read_only=False, actor="ann")
    client = TestClient(site.app, base_url="http://localhost")
    form = {"csrf": site._csrf, "id": first}
    answers = [client.post("/reject", data=form | {"wrong": step}) for step in (2, 2, 1)]
    assert [each.status_code for each in answers] == [200, 200, 409]


def test_an_erased_edit_is_not_said_to_have_kept_its_conditions(local):
    local.add(program())
    run_id = hold_an_edit(local, program(click("Save", expect=[{"text": "Anything"}])))
    local.reject(run_id)
    erase(local, runs=[run_id])
    client = client_of(local)[1]
    assert "none of them changed" not in client.get(f"/edit?run={run_id}").text
    assert ">expect changed<" in client.get("/changes").text
