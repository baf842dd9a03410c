"""Runs beside a bare Playwright script: python -m tests.benchmarks.healthy

Both are whole processes that do the same steps and checks in the same Chromium, in turns. In the
headline task, each of 20 clicks sends a small POST, and the page then shows that it went through.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from store import Program, Repository
from store.browser._finding import find_chromium
from store.browser._switches import SWITCHES
from tests.builders import DONE, click, fill
from tests.site import Site

TURNS = 9
CLICKS = 20
BARE = f"""
import sys
from playwright.sync_api import expect, sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[2])
    page = browser.new_page()
    page.goto(sys.argv[1])
    for n in range(0, 2 * {CLICKS}, 2):
        page.get_by_role("button", name=f"Button {{n}}", exact=True).click()
        expect(page.locator("body")).to_contain_text(f"Pressed {{n}}.", use_inner_text=True)
    browser.close()
"""
PRESS = """<script>async function press(n) {
  await fetch("/did", {method: "POST", body: JSON.stringify({button: n})});
  out.textContent = `Pressed ${n}.`;
}</script>"""

ROWS, ROW_TURNS = 100, 3
FORM = """<label>Customer <input id=a></label> <label>Article <input id=b></label>
<label>Count <input id=c></label>
<button onclick="did(a.value + b.value + c.value)">Order</button>"""
BARE_ROWS = """
import csv, sys
from playwright.sync_api import expect, sync_playwright

with sync_playwright() as playwright, open(sys.argv[3]) as file:
    browser = playwright.chromium.launch(executable_path=sys.argv[2], args=sys.argv[4:])
    for row in csv.DictReader(file):
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(sys.argv[1])
            for name, value in row.items():
                page.get_by_role("textbox", name=name, exact=True).fill(value)
            page.get_by_role("button", name="Order", exact=True).click()
            expect(page.locator("body")).to_contain_text("Done", use_inner_text=True)
    browser.close()
"""
POLLING = "<script>setInterval(() => fetch('/news?t=' + Date.now()), 200)</script>"
LOOKUP_WAIT = 2  # seconds, the default


def page(controls):
    return PRESS + "".join(
        f"<div><label>Field {n} <input></label></div>"
        if n % 2
        else f"<div><button onclick='press({n})'>Button {n}</button></div>"
        for n in range(controls)
    )


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def ratios(label, lines, turns):
    """The first line's time over that of each other."""
    taken = [[seconds(*line) for line in lines] for _ in range(turns)]
    ours, *peers = map(statistics.median, zip(*taken, strict=True))
    print(f"{label}: {ours:.2f} s, beside", " and ".join(f"{each:.2f} s" for each in peers))
    return [round(ours / each, 2) for each in peers]


def add(name, site, *steps, **fields):
    with Repository() as store:
        store.add(Program(name=name, steps=[{"action": "goto", "url": site.url}, *steps], **fields))


def repair_seconds(site):
    """How much longer a run with one repair takes, beyond the step's own wait."""
    extra = []
    for turn in range(TURNS):
        # A new label each time, since a rename that was committed before is tried at once.
        label = "Order " + "abcdefghi"[turn]
        add(name := f"repair {turn}", site, click(label, expect=DONE))
        site.show(FORM.replace("Order", label) + page(300))
        healthy = seconds("-m", "store", "run", name)
        site.show(FORM.replace("Order", f"{label} now") + page(300))
        extra.append(seconds("-m", "store", "run", name) - healthy - LOOKUP_WAIT)
    return round(statistics.median(extra), 2)


def rows_ratios(site, folder):
    names, file = ("Customer", "Article", "Count"), Path(folder, "rows.csv")
    file.write_text(",".join(names) + "".join(f"\nc{n},a{n},{n}" for n in range(ROWS)))
    steps = [*(fill(name, "{{" + name + "}}") for name in names), click("Order", expect=DONE)]
    add("order", site, *steps, params={name: {} for name in names})
    site.show(FORM)
    ours = ("-m", "store", "run", "order", "--rows", file)
    bare = ("-c", BARE_ROWS, site.url, find_chromium(), file)
    return ratios(f"{ROWS} rows", [ours, bare, (*bare, *SWITCHES)], ROW_TURNS)


def main(site, folder):
    numbers = range(0, 2 * CLICKS, 2)
    steps = [click(f"Button {n}", expect=[{"text": f"Pressed {n}."}]) for n in numbers]
    add("task", site, *steps)
    lines = [("-m", "store", "run", "task"), ("-c", BARE, site.url, find_chromium())]
    pages = {"run": page(300), "polling": page(300) + POLLING, "large_page": page(5000)}
    found = {}
    for name, html in pages.items():
        site.show(html)
        [found[f"{name}_vs_playwright"]] = ratios(name, lines, TURNS)
    found["repair_seconds"] = repair_seconds(site)
    found["rows_vs_playwright"], found["rows_vs_tuned_playwright"] = rows_ratios(site, folder)
    for name, line in {"log": ("log", "task"), "help": ("--help",)}.items():
        taken = statistics.median(seconds("-m", "store", *line) for _ in range(TURNS))
        found[f"{name}_seconds"] = round(taken, 2)
    print(json.dumps(found))


if __name__ == "__main__":
    with Site() as running, tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        os.environ["STORE_DB"] = f"{scratch}/store.db"
        main(running, scratch)
