"""Each test of a suite keeps its own passwords, and its own saved login."""

import json
from pathlib import Path

import pytest

from store.files import with_secret_names
from store.files.imports import Draft, Recording
from store.files.imports._settings import take_settings, with_logins_settled
from store.files.imports._trace import Trace
from tests.builders import DONE, click


def typing(name, *passwords):
    draft = Draft(name)
    draft.goto("https://notes.example/")
    for each in passwords:
        draft.add("fill", {"selector": "input"}, value=draft.secret(each))
    return Recording(name, draft.finish().program, secrets=draft.secrets)


def imported(store, *recordings):
    """The placeholders that each test's program types."""
    programs = [each.program for each in with_secret_names(store, recordings)]
    return [[step.value for step in store.add(e).definition.steps[1:]] for e in programs]


def test_equal_passwords_share_a_secret_and_others_do_not(local):
    suite = typing("weak", "tiny"), typing("login", "wren-52"), typing("change", "tiny2", "wren-52")
    expected = [["{{password_2}}"], ["{{password}}"], ["{{password_3}}", "{{password}}"]]
    assert imported(local, *suite) == expected
    assert imported(local, suite[0]) == expected[:1]


def test_a_stored_secret_is_shared_only_if_its_variable_has_that_value(local, monkeypatch):
    imported(local, typing("login", "wren-52"))
    assert imported(local, typing("weak", "tiny")) == [["{{password_2}}"]]
    monkeypatch.setenv("STORE_PARAM_PASSWORD", "wren-52")
    assert imported(local, typing("again", "wren-52")) == [["{{password}}"]]


def test_a_variable_with_another_value_is_not_used(local, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_PASSWORD", "wren-52")
    assert imported(local, typing("weak", "tiny")) == [["{{password_2}}"]]


def recording_with(source, cookies=()):
    Path("playwright.config.ts").write_text("use: { storageState: 'login.json' }")
    request = {"request": {"headers": [], "cookies": cookies}}
    draft = Draft("test")
    draft.goto("https://notes.example/")
    trace = Trace(sources=[source], first_request=request, by_the_runner=True)
    take_settings(trace, draft, Path("trace.zip"))
    return draft.finish()


@pytest.mark.parametrize(
    ("source", "logged_out"),
    [
        ("test.use({ storageState: { cookies: [], origins: [] } })", True),
        ("test.use({ storageState: undefined })", True),
        ("test('shelf', () => {})", False),
    ],
)
def test_a_login_that_may_be_in_local_storage_is_noted(source, logged_out):
    found = recording_with(source)
    assert found.program.logged_out == logged_out
    assert ("--storage-state" in str(found.notes)) != logged_out


def test_where_the_login_has_cookies_a_test_without_any_began_logged_out():
    suite = with_logins_settled([recording_with("a", [{"name": "id"}]), recording_with("b")])
    assert [each.program.logged_out for each in suite] == [False, True]


def test_a_program_that_began_logged_out_gets_no_saved_login(task):
    Path("login.json").write_text(
        json.dumps({"cookies": [{"name": "id", "value": "k3", "url": task.site.url}]})
    )
    for logged_out in (False, True):
        task.add(click("Save", expect=DONE), logged_out=logged_out)
        page = "<button onclick='did(document.cookie)'>Save</button>"
        task.passes(page, storage_state=Path("login.json"))
        assert task.site.done == ["" if logged_out else "id=k3"]
