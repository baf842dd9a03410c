"""A healthy run beside a bare Playwright script: python -m tests.benchmarks.healthy

Both are whole processes that do the same 20 steps and checks in the same Chromium, in turns.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from store import Program, Repository
from store.browser._browser import find_chromium
from tests.builders import click, fill
from tests.site import Site

TURNS = 9
BARE = """
import sys
from playwright.sync_api import expect, sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[2])
    page = browser.new_page()
    page.goto(sys.argv[1])
    for n in range(19):
        if n % 2:
            page.get_by_role("textbox", name=f"Field {n}", exact=True).fill("text")
        else:
            page.get_by_role("button", name=f"Button {n}", exact=True).click()
            expect(page.locator("body")).to_contain_text(f"Pressed {n}", use_inner_text=True)
    browser.close()
"""


def page(controls):
    return "".join(
        f"<div><label>Field {n} <input></label></div>"
        if n % 2
        else f"<div><button onclick=\"out.textContent = 'Pressed {n}'\">Button {n}</button></div>"
        for n in range(controls)
    )


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main(site):
    steps = [
        fill(f"Field {n}", "text")
        if n % 2
        else click(f"Button {n}", expect=[{"text": f"Pressed {n}"}])
        for n in range(19)
    ]
    with Repository() as store:
        store.add(Program(name="task", steps=[{"action": "goto", "url": site.url}, *steps]))
    lines = [("-m", "store", "run", "task"), ("-c", BARE, site.url, find_chromium())]
    for controls in (300, 5000):
        site.show(page(controls))
        turns = [[seconds(*line) for line in lines] for _ in range(TURNS + 1)][1:]
        ours, bare = map(statistics.median, zip(*turns, strict=True))
        print(f"{controls:,} controls: {ours:.2f} s, bare {bare:.2f} s, ratio {ours / bare:.2f}")
    log = statistics.median(seconds("-m", "store", "log", "task") for _ in range(TURNS))
    print(f"store log: {log:.2f} s")


if __name__ == "__main__":
    with Site() as running, tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        os.environ["STORE_DB"] = f"{scratch}/store.db"
        main(running)
