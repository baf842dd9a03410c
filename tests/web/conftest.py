import pytest
from playwright.sync_api import sync_playwright

from store.browser._finding import find_chromium


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium()).new_context().new_page()
