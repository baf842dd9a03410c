"""Reviewing and auditing in a real browser, on both databases."""

import re

from playwright.sync_api import expect

from store import Target
from tests.builders import DONE, SITE, click, fill, fill_with_a_past, program, repair, repaired
from tests.front.cli.test_commands import wait_until
from tests.front.web.test_pages import serving
from tests.repository.test_reviews import hold

TOKEN = "a-long-enough-token"
BROKEN_WORDS = r"""() => {
  const walk = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
  for (let node; (node = walk.nextNode()); ) {
    if (node.parentElement.closest("code, .field")) continue;
    for (const word of node.data.matchAll(/\b[A-Za-z]{2,14}\b/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) found.push(word[0]);
    }
  }
  return found;
}"""


def press(main, name):
    main.get_by_role("button", name=name).click()


def test_a_double_click_approves_and_the_pages_follow_what_came_of_it(store, visit):
    held = store.get_repair(hold(store))
    main = visit(f"repair?id={held.id}")
    expect(main).to_contain_text("You decide as ann")
    main.locator("form").evaluate(  # the first of the two clicks
        """(form) => document.body.appendChild(
          Object.assign(form.cloneNode(true), {action: '/approve', target: '_blank'})).submit()"""
    )
    wait_until(lambda: store.get("note").version == 2)
    press(main, "Approve")
    expect(main).to_contain_text("Approved by ann")
    expect(main.get_by_role("alert")).to_have_count(0)
    main.get_by_role("link", name="version 2").click()
    expect(main.get_by_role("heading", level=1)).to_contain_text("versions 1 and 2")
    expect(visit("runs").locator("tbody")).to_contain_text("approved")
    store.rollback("note", actor="bo", reason="the wrong button")
    expect(visit(f"repair?id={held.id}")).to_contain_text(
        re.compile("rolled back in version 3, by bo")
    )


def test_a_late_reviewer_sees_who_decided_and_a_stale_entry_who_changed(store, visit):
    first, stale = hold(store), hold(store, "Keep")
    main = visit(f"repair?id={first}")
    store.approve(first, actor="bo")
    press(main, "Reject")
    expect(main.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(main).to_contain_text("Approved by bo")
    expect(visit(f"repair?id={stale}")).to_contain_text("changed in version 2 by bo")
    expect(main.get_by_role("button")).to_have_text(["Reject"])
    expect(visit("review")).to_contain_text("No repair is waiting")


def test_the_queue_has_one_entry_for_twins_and_decides_several_and_alike(store, visit):
    for name in "ab":
        store.add(program(name=name))
    hold(store)
    ids = [hold(store), hold(store, name="a"), hold(store, "Keep", name="b")]
    main = visit("review")
    expect(main.get_by_role("article")).to_have_count(3)
    for each in (ids[0], ids[2]):
        main.get_by_label(f"Choose repair {each}").check()
    press(main, "Tick the same change")
    expect(main.get_by_role("checkbox", checked=True)).to_have_count(3)
    assert [each.version for each in store.programs()] == [1, 1, 1]
    press(main, "Approve")
    expect(main).to_contain_text("No repair is waiting")
    assert [each.version for each in store.programs()] == [2, 2, 2]
    press(visit("ledger"), "Verify every record")
    expect(main.get_by_role("status")).to_contain_text("passed")


def test_a_form_that_outlived_a_restart_comes_back_ready_to_send(store, visit):
    main = visit(f"repair?id={hold(store)}")
    main.locator("[name=csrf]").evaluate("(field) => field.value = 'of an earlier server'")
    main.get_by_label("Reason").fill("same button")
    press(main, "Approve")
    expect(main.get_by_role("alert")).to_contain_text("nothing was done")
    press(main, "Approve")
    expect(main).to_contain_text(re.compile("Approved by ann.*same button"))


def test_with_a_token_and_no_user_name_the_reviewer_must_give_one(
    store, command, page, monkeypatch
):
    monkeypatch.setenv("STORE_WEB_TOKEN", TOKEN)
    page.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
    with serving(command) as client:
        page.goto(f"{client.base_url}repair?id={hold(store)}")
        for name in (" ", "Émile"):
            page.get_by_label("Your name").fill(name)
            press(page, "Approve")
        expect(page.get_by_role("main")).to_contain_text("Approved by Émile")


def test_a_repair_names_its_control_and_fills_in_its_placeholder(store, visit):
    step = {"action": "click", "target": {"role": "button", "test_id": "a-{{n}}"}, "expect": DONE}
    base = store.add(
        program(step, params={"site": {"default": SITE}, "n": {"default": "7"}})
    ).definition
    element = {"role": "button", "name": "Save", "test_id": "b-7", "url": SITE + "/"}
    new = Target(role="button", test_id="b-{{n}}")
    run = store.archive(repaired(base, 2, new, attempt={"element": element})[1])
    expect(visit("repairs")).to_contain_text('which is button "Save"')
    expect(visit(f"repair?id={run.repairs[0].id}")).to_contain_text(
        re.compile("In this run: .*b-7")
    )


def test_the_index_counts_and_search_is_forgiving(store, visit, location):
    store.add(program(name="Émile's orders"))
    for name in ("note", "Émile's orders"):
        repair(store, "Store", name, task="failed")
    store.retire("note", actor="bo", reason="the shop closed")
    store.add(program(name="fresh"))
    main = visit("")
    expect(main.get_by_role("navigation")).to_have_text(
        re.compile(r"3 in all\s+1 failing\s+1 new\s+1 retired")
    )
    expect(main.locator(".badge.new")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    main.get_by_role("link", name="1 failing").click()
    expect(main.locator("tbody a")).to_have_text(["Émile's orders"])
    expect(visit("program?name=note")).to_contain_text(re.compile("Retired by bo.*the shop closed"))
    for path in ("?search=émile%20", "repairs?name=émile%20"):
        expect(visit(path).locator("tbody tr")).to_have_count(1)
    expect(visit("repairs?name=absent")).to_contain_text("No repairs")
    expect(visit("program?name=absent")).not_to_contain_text(store.location)


def test_compare_leads_to_the_one_change_and_shows_white_space(store, visit):
    for value in ("a b", "a\u00a0 b"):
        store.add(
            program(*[click(f"B{n}") for n in range(150)], fill("To", value), *[click("C")] * 150)
        )
    main = visit("compare?name=note&old=2&new=3")
    expect(main.locator("ins")).to_have_text(r"\u00a0")
    expect(main.locator("ins")).to_be_in_viewport()
    expect(visit("program?name=note").get_by_role("listitem").nth(151)).to_contain_text("value")


def test_the_static_index_shows_the_failing_programs(local, command, page, tmp_path):
    for name in "ab":
        local.add(program(name=name))
    repair(local, "Store", "b", task="failed")
    command("report", "out")
    page.goto((tmp_path / "out/index.html").as_uri())
    page.get_by_role("link", name="1 failing").click()
    expect(page.locator("tbody a")).to_have_text(["b"])


def test_no_page_scrolls_sideways_or_breaks_a_word_on_a_phone(local, command, page, tmp_path):
    fill_with_a_past(local)
    command("report", "out")
    page.set_viewport_size({"width": 390, "height": 800})
    with serving(command) as client:
        live = [
            f"{client.base_url}{path}" for path in ("", "review", "repairs", "program?name=note")
        ]
        for url in [*live, *(file.as_uri() for file in (tmp_path / "out").glob("*.html"))]:
            page.goto(url)
            assert page.evaluate("document.documentElement.scrollWidth") == 390, url
            assert page.evaluate(BROKEN_WORDS) == [], url


def hold_an_edit(store):
    """It changes a condition, and its request was not as remembered."""
    head = store.get("note")
    edited = program(click("Save", expect=[{"text": "Could not"}]))
    sent = {"step_index": 1, "fate": "disposable", "old": "POST /notes", "new": "POST /bin"}
    facts = {"base_digest": head.digest, "edited": edited, "differences": [sent]}
    return store.archive(repaired(edited, head.version, "Store", **facts)[1])


def test_a_changed_condition_and_request_are_on_the_screen_of_the_decision(store, visit, command):
    hold_an_edit(store)
    shown = ('text "Done" → text "Could not"', "POST /bin in place of POST /notes")
    queue = visit("review").inner_text()
    main = visit("program?name=note")
    main.get_by_role("link", name="Edit").click()
    for screen in (queue, main.inner_text(), command("held").stdout):
        assert all(each in screen for each in shown), screen


def test_behind_a_proxy_the_page_names_what_was_decided_and_keeps_its_filter(store, command, page):
    for name in ("other", "third"):
        store.add(program(name=name))
        hold(store, name=name)
    store.add(program(name="apart"))
    hold(store, "Keep", name="apart")
    first = hold(store)
    page.set_extra_http_headers({"X-User": "ann"})
    with serving(command, "--user-header", "X-User") as client:
        page.goto(f"{client.base_url}review?name=note")
        page.get_by_label(f"Choose repair {first}").check()
        press(page, "Tick the same change")
        expect(page.get_by_role("article")).to_contain_text(["note", "other", "third"])
        press(page, "Approve")
        expect(page.get_by_role("status")).to_contain_text(["note", "other", "third"])
        expect(page.get_by_role("heading", level=1)).to_have_text("Waiting for review in note")
    assert store.get("third").actor == "ann"
