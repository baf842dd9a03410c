"""The pages give one true answer, and a decision holds. In a real browser, on both databases."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from store import erase
from tests.builders import DONE, SITE, button, click, program, repair, repaired
from tests.front.cli.test_commands import wait_until
from tests.front.web.test_pages import serving
from tests.front.web.test_reviewing import press
from tests.repository.test_reviews import hold
from tests.repository.test_tampering import unguarded


def edit(store, **facts):
    """A run that put "Save" behind an opener."""
    head = store.get("note")
    edited = program(click("More"), click("Save", expect=DONE))
    move = {"kind": "open", "step_index": 1, "origin": 1, "target": button("More")}
    facts |= {"base_digest": head.digest, "candidate_digest": edited.digest, "moves": [move]}
    return store.archive(repaired(edited, head.version, edited=edited, repairs=[], **facts)[1])


def test_a_proposed_edit_is_read_and_approved_on_its_page(store, visit):
    edit(store, mend=True)
    main = visit("review")
    expect(main).to_contain_text("only a person commits")
    main.get_by_role("link", name="Edit").click()
    expect(main.get_by_role("heading", level=2)).to_have_text(
        ["Steps", "Evidence", "Your decision"]
    )
    expect(main.locator(".diff ins")).to_have_text('click button "More"')
    press(main, "Approve")
    expect(main).to_contain_text("Approved by ann")
    expect(visit("program?name=note")).to_contain_text("Proposed by search")


def test_rejecting_the_twin_of_an_approved_run_offers_the_rollback(store, visit):
    first, twin = hold(store), hold(store)
    main = visit(f"repair?id={twin}")
    store.approve(first, actor="bo")
    press(main, "Reject")
    expect(main.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(main).to_contain_text("store rollback note 1")


def test_a_rejection_leaves_no_entry_that_cannot_be_approved(store, visit):
    target = button("Store", lookup_wait_ms=3000)
    hold(store, store.get("note").definition.steps[1].target.copy_with(**target))
    main = visit(f"repair?id={hold(store)}")
    press(main, "Reject")
    expect(visit("review")).to_contain_text("No repair is waiting")


def test_the_queue_keeps_its_ticks_names_real_versions_and_confirms(store, visit):
    first, second = hold(store), hold(store, "Keep")
    main = visit("review")
    expect(main).to_contain_text("the run asked for review")
    for each in (first, second):
        main.get_by_label(f"Choose repair {each}").check()
    press(main, "Approve")
    expect(main.get_by_role("alert")).not_to_contain_text(re.compile("version 2|@2"))
    expect(main.get_by_role("checkbox", checked=True)).to_have_count(2)
    main.get_by_label(f"Choose repair {second}").uncheck()
    press(main, "Approve")
    expect(main.get_by_role("status")).to_contain_text("It is now version 2")
    expect(visit(f"repair?id={second}")).to_contain_text("Run the program again")


def test_the_same_change_with_another_request_is_not_alike(store, visit):
    def held(name, path):
        store.add(program(name=name))
        proof = {"effect": "same", "gate": {"words": f"sent the same request as before: {path}"}}
        return hold(store, name=name, attempt=proof)

    first = held("apples", "POST /save")
    held("pears", "POST /save")
    held("plums", "POST /burn")
    main = visit(f"repair?id={first}")
    expect(main).to_contain_text("pears")
    expect(main).not_to_contain_text("plums")


def test_repairs_are_listed_by_the_day_of_their_decision_with_who_and_why(store, visit):
    long_ago = {"started": "2020-01-01T00:00:00.000Z", "finished": "2020-01-01T00:00:01.000Z"}
    store.approve(hold(store, **long_ago), actor="bo", reason="release 4")
    store.rollback("note")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()
    rows = visit(f"repairs?status=committed&since={yesterday}").locator("tbody")
    expect(rows).to_contain_text(re.compile("bo.*release 4", re.S))
    expect(rows).to_contain_text("version 3")
    expect(visit("repairs?until=2021-01-01")).to_contain_text("No repairs")


def test_a_failing_program_still_fails_after_a_new_version(store, visit):
    repair(store, "Store", task="failed")
    store.add(program(description="reworded"))
    expect(visit("").get_by_role("navigation")).to_contain_text("1 failing")


def test_an_altered_index_is_never_shown_as_fact(store, visit):
    store.add(program(description="second"))
    with store._db.write() as connection:
        on_programs = " ON programs" * (connection.dialect.name == "postgresql")
        connection.exec_driver_sql(f"DROP TRIGGER programs_no_update{on_programs}")
    for change in ("retired = 1", "retired = 0, head = 1"):
        with store._db.write() as connection:
            connection.exec_driver_sql(f"UPDATE programs SET {change}")
        for path in ("", "program?name=note"):
            expect(visit(path)).to_contain_text("failed verification")


def test_compare_agrees_with_the_log_and_points_at_a_default(store, visit):
    edit(store)
    expect(visit("compare?name=note&old=1&new=2")).to_contain_text("Every expect is the same")
    store.add(program(params={"site": {"default": "https://other.example"}}))
    expect(visit("compare?name=note&old=2&new=3")).to_contain_text("The default of site changed")


def test_a_programs_page_has_its_inputs_and_its_past(store, visit, page):
    store.add(program(params={"key": {"secret": True}}))
    main = visit("program?name=note")
    expect(main.locator("dl")).to_contain_text(re.compile(f"Scope.*{SITE}", re.S))
    expect(main.locator("dl")).to_contain_text(re.compile("Parameter key.*a secret", re.S))
    main.get_by_label("As of").fill("2999-01-01")
    press(main, "Show")
    expect(main).to_contain_text("Steps of version 2, as of 2999-01-01")
    page.get_by_role("link", name="Changed expects").click()
    assert page.url.endswith("/promises")


def test_search_ignores_accents_and_says_when_nothing_matches(store, visit):
    store.add(program(name="Émile"))
    expect(visit("?search=emile").locator("tbody a")).to_have_text(["Émile"])
    expect(visit("?search=absent")).to_contain_text("No programs match")


def test_erased_runs_are_marked(store, visit):
    erase(store, runs=[repair(store, "Store", task="failed").record.run_id])
    for path in ("runs", "repairs"):
        expect(visit(path).locator("tbody")).to_contain_text("erased")
    expect(visit("repairs")).not_to_contain_text("was gone")


def test_a_proxy_names_the_reviewer(store, command, page):
    with serving(command, "--user-header", "X-User") as client:
        assert client.get("/").status_code == 403
        page.set_extra_http_headers({"X-User": "cy"})
        page.goto(f"{client.base_url}repair?id={hold(store)}")
        press(page, "Approve")
        expect(page.get_by_role("main")).to_contain_text("Approved by cy")


def test_the_list_of_changes_has_edits_too_and_leads_to_the_evidence(store, visit):
    store.approve(edit(store, mend=True).record.run_id, actor="bo", reason="new menu")
    main = visit("changes")
    main.get_by_label("Person").fill("bo")
    main.get_by_role("button", name="Filter").click()
    expect(main.locator(".timeline > li")).to_have_count(1)
    expect(main).to_contain_text("new menu")
    main.get_by_role("link", name="Evidence").click()
    expect(main).to_contain_text("More")


def test_an_erasures_record_leads_to_its_runs(store, visit):
    run_id = repair(store, "Keep").record.run_id
    erase(store, runs=[run_id], reason="asked")
    main = visit("ledger")
    main.locator("a[href*=erasure]").click()
    main.get_by_role("link", name=run_id).click()
    expect(main).to_contain_text("erased")


def test_a_server_verifies_again_and_shows_what_was_altered_under_it(local, command):
    local.add(program())
    with serving(command, "--verify-every", "1") as client:
        wait_until(lambda: "last verified" in client.get("/runs").text.lower(), seconds=300)
        with unguarded(local.location) as connection:
            connection.execute("DELETE FROM people")
        wait_until(lambda: "first bad one" in client.get("/runs").text, seconds=300)
