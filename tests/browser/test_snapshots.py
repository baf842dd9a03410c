"""A page of a trace is shown as it looked, and does nothing."""

from contextlib import closing

from store.browser import SnapshotDriver
from store.program import Target


def test_a_snapshot_has_its_styles_runs_no_script_and_reaches_no_server(site):
    asked = []
    site.on_request = asked.append
    rename = "document.querySelector('button').textContent = 'Ran'"
    body = [
        ["LINK", {"rel": "stylesheet", "href": "/a.css"}],
        ["META", {"http-equiv": "refresh", "content": "0; url=/next"}],
        ["BUTTON", {}, "Save"],
        ["BUTTON", {"class": "gone"}, "Hidden"],
        ["DIV", {}, ["template", {"__playwright_shadow_root_": "open"}, ["BUTTON", {}, "Inner"]]],
        ["SCRIPT", {}, rename],
        ["IMG", {"src": "/a.png", "onerror": rename}],
        ["IFRAME", {"src": "/frame"}],
    ]
    styles = {site.url + "/a.css": b".gone { display: none }"}
    with closing(SnapshotDriver()) as driver:
        driver.show(site.url + "/#/desk", ["HTML", {}, ["BODY", {}, *body]], {}, styles.get)
        seen = driver.observe(Target(role="button")).elements
    assert ([each.name for each in seen], asked) == (["Save", "Inner"], [])
