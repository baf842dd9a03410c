import pytest
from playwright.sync_api import sync_playwright

from store import Repository
from store.browser._finding import find_chromium
from store.browser._switches import SWITCHES
from tests.builders import program
from tests.front.web.test_pages import serving


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=SWITCHES)
        yield browser.new_context().new_page()


@pytest.fixture
def location(new_location, monkeypatch):
    monkeypatch.setenv("STORE_DB", where := new_location())
    return where


@pytest.fixture
def store(location):
    with Repository(location) as opened:
        opened.add(program())
        yield opened


@pytest.fixture
def visit(store, command, page):
    with serving(command, "--actor", "ann") as client:

        def go(path):
            page.goto(f"{client.base_url}{path}")
            return page.get_by_role("main")

        yield go
