"""`store heal` with several tests: equal locators, shared locators, and a run that ends early."""

from pathlib import Path

import pytest

from store.browser._finding import find_chromium
from tests.front.healing.conftest import RUNNERS
from tests.widgets import MODULES

CONFTEST = """import os, pytest

@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ["CHROMIUM"]}

@pytest.fixture
def page(page):
    page.set_default_timeout(2500)
    page.goto(os.environ["SITE"])
    return page

@pytest.fixture
def archive(page):
    archive = page.get_by_role("button", name="Archive")
    return archive
"""
HEAD = "import os\nfrom playwright.sync_api import expect\n\n"
INLINE = """def test_%s(page):
    page.get_by_role("button", name="Archive").click()
    expect(page.get_by_text("Done")).to_be_visible()
"""
ARCHIVES = """def test_archives(page, archive):
    archive.click()
    expect(page.get_by_text("Done")).to_be_visible()
"""
AS_A_GUEST = """def test_as_a_guest(page, archive):
    page.goto(os.environ["SITE"] + "/guest")
    %s
"""
PLAYWRIGHT_TEST = {
    "playwright.config.ts": """export default { use: {
  actionTimeout: 2500, baseURL: process.env.SITE,
  launchOptions: { executablePath: process.env.CHROMIUM },
} };
""",
    "e2e/desk.ts": """export class Desk {
  constructor(page) {
    this.archive = page.getByRole('button', { name: 'Archive' });
  }
}
""",
    "e2e/a.spec.ts": """import { test, expect } from '@playwright/test';
import { Desk } from './desk';
test('archives', async ({ page }) => {
  await page.goto('/');
  const desk = new Desk(page);
  await desk.archive.click();
  await expect(page.getByText('Done')).toBeVisible();
  expect(await desk.archive.count()).toBe(1);
});
""",
    "e2e/b.spec.ts": """import { test, expect } from '@playwright/test';
import { Desk } from './desk';
test('as a guest', async ({ page }) => {
  await page.goto('/guest');
  const offer = page.locator('body').filter({ has: new Desk(page).archive });
  await expect(offer).toHaveCount(0, { timeout: 500 });
});
""",
}


def button(name):
    return f"<h1>Team</h1><button onclick=\"did('archive', 'Done')\">{name}</button>"


@pytest.fixture
def heal(site, command, monkeypatch):
    monkeypatch.setenv("SITE", site.url)
    monkeypatch.setenv("CHROMIUM", find_chromium())
    Path("e2e").mkdir()
    Path("e2e/conftest.py").write_text(CONFTEST)

    def run(*options, status=0, runner="pytest"):
        return command("heal", "--", *RUNNERS[runner][1], *options, status=status, timeout=600)

    return run


def test_each_copy_of_a_locator_is_repaired_also_behind_the_first_failure(heal, site, local):
    files = [Path(f"e2e/test_{each}.py") for each in "ab"]
    for each in files:
        each.write_text(HEAD + INLINE % "it")
    site.show(button("Archive"))
    heal()

    site.show(button("Shelve"))
    heal("-x")
    assert ['"Shelve"' in each.read_text() for each in files] == [True, True]
    assert [each.status for each in local.repairs()] == ["committed"] * 2


@pytest.mark.parametrize(
    ("check", "before", "after", "is_kept"),
    [
        ("expect(archive).to_have_count(0, timeout=500)", "Help", "Archive", False),
        ("assert archive.count() == 1", "Archive", "Archive", False),
        ("expect(archive).to_be_visible(timeout=1500)", "Archive", "Shelve", True),
    ],
    ids=["it would hide a failure", "it would break a test", "it follows the rename"],
)
def test_an_assertion_follows_a_shared_locator_only_where_the_old_one_finds_nothing(
    heal, site, local, check, before, after, is_kept
):
    Path("e2e/test_a.py").write_text(HEAD + ARCHIVES + AS_A_GUEST % check)
    site.show(button("Archive"), guest=button(before))
    heal()

    site.show(button("Shelve"), guest=button(after))
    said = heal(status=0 if is_kept else 1).stdout
    assert ('"Shelve"' in Path("e2e/conftest.py").read_text()) == is_kept
    assert len(local.held()) == said.count("would check another element") == (not is_kept)


def test_a_shared_locator_counts_inside_a_filter_too(heal, site):
    Path("node_modules").symlink_to(MODULES)
    for name, text in PLAYWRIGHT_TEST.items():
        Path(name).write_text(text)
    site.show(button("Archive"), guest=button("Help"))
    heal(runner="Playwright Test")

    for guests_button, status in (("Archive", 1), ("Help", 0)):
        site.show(button("Shelve"), guest=button(guests_button))
        heal(runner="Playwright Test", status=status)
        assert ("Shelve" in Path("e2e/desk.ts").read_text()) == (status == 0)


def test_a_change_after_which_a_green_test_skips_itself_is_held(heal, site, local):
    skips = "if not archive.is_visible(): pytest.skip('No plan')"
    Path("e2e/test_a.py").write_text("import pytest\n" + HEAD + ARCHIVES + AS_A_GUEST % skips)
    site.show(button("Archive"), guest=button("Archive"))
    heal()

    site.show(button("Shelve"), guest=button("Archive"))
    said = heal(status=1).stdout
    assert Path("e2e/conftest.py").read_text() == CONFTEST
    assert (len(local.held()), "it is skipped" in said) == (1, True)


CASES = """import pytest

@pytest.mark.parametrize("key", ["wren-cobalt-52", "lark-amber-17"])
def test_it(page, key):
    page.get_by_role("button", name="Archive").click()
    page.get_by_label("Password").fill(key)
    expect(page.get_by_text("Done")).to_be_visible()
"""


def test_each_case_is_a_program_and_a_rejection_for_one_stops_all(heal, site, local, command):
    field = "<label>Password <input type=password></label>"
    Path("e2e/test_a.py").write_text(HEAD + CASES)
    site.show(button("Archive") + field)
    heal()
    name = "e2e/test_a.py::test_it[chromium-[redacted]]"
    assert [each.name for each in local.programs()] == [name, f"{name} #2"]

    site.show(button("Shelve").replace("'archive'", "'publish'") + field)
    heal(status=1)
    held = {each.record.program: each.record.run_id for each in local.held()}
    assert held.keys() == {name, f"{name} #2"}

    command("reject", held[f"{name} #2"])
    site.show(button("Shelve").replace("'archive'", "'publish'") + field)
    assert "It shares a locator with" in heal(status=1).stdout
    assert site.done == []
