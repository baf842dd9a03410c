"""A small suite for each runner: a page object, a saved login, set-up by API, a generated name."""

import sys
from pathlib import Path

import pytest

from store.browser._finding import find_chromium
from tests.widgets import MODULES

PASSWORD = "wren-cobalt-52"
LOGIN = """<label>Password <input type=password id=key></label>
<button onclick="document.cookie = 'in=ticket-0123456789'; did(key.value, 'Welcome')">Log in</button>"""
DESK = """<h1>Teams</h1><label>Team name <input id=team></label> <button>Help</button>
<button onclick="did('create ' + team.value, 'Created'); rows.innerHTML = row('Old') + row(team.value)"
  >Create team</button><table id=rows></table><script>
const row = (name) => `<tr><td>${name}<td><button onclick="did('archive ${name}', 'Archived')">Archive</button>`
</script>"""

PYTEST = {
    "e2e/conftest.py": """import os, pytest
from playwright.sync_api import expect

@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ["CHROMIUM"]}

@pytest.fixture(scope="session")
def browser_context_args(browser):
    page = browser.new_page()
    page.set_default_timeout(4000)
    page.goto(os.environ["SITE"] + "/login")
    page.get_by_label("Password").fill(os.environ["PASSWORD"])
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("Welcome")).to_be_visible()
    state = page.context.storage_state()
    page.close()
    return {"base_url": os.environ["SITE"], "storage_state": state}
""",
    "e2e/desk.py": """class Desk:
    def __init__(self, page):
        self.name = page.get_by_label("Team name")
        self.create = page.get_by_role("button", name="Create team")
""",
    "e2e/test_desk.py": """import secrets
from desk import Desk
from playwright.sync_api import expect

def test_team(page):
    page.set_default_timeout(4000)
    page.request.post("/seed", data="league")
    page.goto("/")
    desk, name = Desk(page), "team-" + secrets.token_hex(4)
    desk.name.fill(name)
    desk.create.click()
    row = page.get_by_role("row").filter(has_text=name)
    row.get_by_role("button", name="Archive").click()
    expect(page.get_by_text("Archived")).to_be_visible(timeout=2000)
""",
}
PLAYWRIGHT_TEST = {
    "playwright.config.ts": """export default {
  timeout: 20000,
  use: { baseURL: process.env.SITE, launchOptions: { executablePath: process.env.CHROMIUM } },
  projects: [
    { name: 'setup', testMatch: /setup/ },
    { name: 'desk', dependencies: ['setup'], use: { storageState: 'login.json' } },
  ],
};
""",
    "e2e/login.setup.ts": """import { test, expect } from '@playwright/test';
test('logs in', async ({ page }) => {
  await page.goto('/login');
  await page.getByLabel('Password').fill(process.env.PASSWORD);
  await page.getByRole('button', { name: 'Log in' }).click();
  await expect(page.getByText('Welcome')).toBeVisible();
  await page.context().storageState({ path: 'login.json' });
});
""",
    "e2e/desk.ts": """export class Desk {
  constructor(page) {
    this.name = page.getByLabel('Team name');
    this.create = page.getByRole('button', { name: 'Create team' });
  }
}
""",
    "e2e/desk.spec.ts": """import { test, expect } from '@playwright/test';
import { Desk } from './desk';
test('team', async ({ page, request }) => {
  page.setDefaultTimeout(4000);
  await request.post('/seed', { data: 'league' });
  await page.goto('/');
  const desk = new Desk(page), name = `team-${Date.now()}`;
  await desk.name.fill(name);
  await desk.create.click();
  const row = page.getByRole('row').filter({ hasText: name });
  await row.getByRole('button', { name: 'Archive' }).click();
  await expect(page.getByText('Archived')).toBeVisible();
});
""",
}
RUNNERS = {
    "pytest": (PYTEST, [sys.executable, "-m", "pytest", "-q", "-p", "no:program-store", "e2e"]),
    "Playwright Test": (PLAYWRIGHT_TEST, ["node_modules/.bin/playwright", "test"]),
}


def with_changes(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


class HealedSuite:
    """It has passed once under `store heal`."""

    def __init__(self, runner, site, command):
        self.files, self.line = RUNNERS[runner]
        self.site, self._command = site, command
        Path("e2e").mkdir()
        Path("node_modules").symlink_to(MODULES)
        for name, text in self.files.items():
            Path(name).write_text(text)
        self.heal({})

    def show(self, changes):
        self.site.show(with_changes(DESK, changes), login=with_changes(LOGIN, changes))

    def heal(self, changes, status=0):
        """What it printed, on the site with these changes."""
        self.show(changes)
        return self._command("heal", "--", *self.line, status=status, timeout=600).stdout

    def has_only(self, changes):
        texts = {name: Path(name).read_text() for name in self.files}
        return texts == {name: with_changes(text, changes) for name, text in self.files.items()}


@pytest.fixture
def suite(request, site, command, monkeypatch):
    for name, value in {
        "SITE": site.url,
        "CHROMIUM": find_chromium(),
        "PASSWORD": PASSWORD,
    }.items():
        monkeypatch.setenv(name, value)
    return HealedSuite(getattr(request, "param", "pytest"), site, command)
