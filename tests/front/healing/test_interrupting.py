"""Ctrl-C or a kill in `store heal`, while a test that has typed a password is running."""

import os
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from store.browser._finding import find_chromium
from tests.front.healing.conftest import LOGIN, PASSWORD, RUNNERS
from tests.widgets import MODULES

SUITES = {
    "pytest": {
        "e2e/test_a.py": """import os, pytest, time

@pytest.fixture(scope="session")
def browser_type_launch_args():
    yield {"executable_path": os.environ["CHROMIUM"]}
    open("cleaned-up", "w").close()

def test_it(page):
    page.goto(os.environ["SITE"])
    page.get_by_label("Password").fill(os.environ["PASSWORD"])
    page.get_by_role("button").click()
    print("typed", flush=True)
    time.sleep(100)
"""
    },
    "Playwright Test": {
        "e2e/a.spec.ts": """import { test } from '@playwright/test';
import fs from 'node:fs';
test.use({ launchOptions: { executablePath: process.env.CHROMIUM } });
test.afterAll(() => fs.writeFileSync('cleaned-up', ''));
test('it', async ({ page }) => {
  await page.goto(process.env.SITE);
  await page.getByLabel('Password').fill(process.env.PASSWORD);
  await page.getByRole('button').click();
  console.log('typed');
  await page.waitForTimeout(100000);
});
"""
    },
}


def start_heal(runner, site, **variables):
    site.show(LOGIN)
    Path("e2e").mkdir()
    Path("node_modules").symlink_to(MODULES)
    for name, text in SUITES[runner].items():
        Path(name).write_text(text)
    given = {"SITE": site.url, "CHROMIUM": find_chromium(), "PASSWORD": PASSWORD}
    return subprocess.Popen(
        [sys.executable, "-m", "store", "heal", "--", *RUNNERS[runner][1]],
        env=os.environ | given | {"PYTEST_ADDOPTS": "-s"} | variables,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_suite_cleans_up_and_no_trace_stays(runner, site):
    with start_heal(runner, site) as process:
        assert any(b"typed" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        process.stdout.read()

    results = [each for each in Path("test-results").rglob("*") if each.is_file()]
    traces = [e for e in results if zipfile.is_zipfile(e) or PASSWORD.encode() in e.read_bytes()]
    assert (traces, Path("cleaned-up").exists()) == ([], True)
    assert process.returncode != 0


@pytest.mark.parametrize("runner", RUNNERS)
def test_no_trace_stays_after_heal_and_its_runner_are_killed(runner, site):
    # The path must be short, since Chromium makes a socket in it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:

        def traces():
            return [*Path(temporary).rglob("*.trace"), *Path("test-results").rglob("*.trace")]

        with start_heal(runner, site, TMPDIR=temporary) as process:
            assert any(b"typed" in line for line in process.stdout)
            assert traces()
            os.killpg(process.pid, signal.SIGKILL)
            process.stdout.read()  # ends when the watcher has ended too
        assert traces() == []
