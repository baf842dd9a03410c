"""Real tasks beside plain Playwright: python -m tests.benchmarks.real_tasks [APP ...]

Each application of `upgrades/` is served in its old release, with fresh data for each turn of each
subject. All subjects are whole processes with one job, and use the same Chromium.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from store import Program, Repository
from tests.benchmarks import plain_playwright
from tests.benchmarks.upgrades.application import HERE, Application

APPLICATIONS = ("django-helpdesk", "django-wiki", "calibre-web", "kinto", "piccolo-admin")
ATTEMPTS = 5
STORE = ("-m", "store", "run")
SCRIPT = ("test_tasks.py",)
PYTEST = ("-m", "pytest", "-q", "-p", "pytest_playwright.pytest_playwright")


def seconds(*arguments):
    """None for a command that fails."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    return None if done.returncode else time.perf_counter() - start


def prepare(app):
    """Keep the tasks that pass with both subjects. The store's runs learn their baselines."""
    write_the_script(app)
    for name, task in app.tasks.items():
        app.provide_for(name)
        with Repository("store.db") as store:
            store.add(Program(name=name, **app.fields_of(task)))
    for subject in (SCRIPT, STORE):
        with app.serving("old", "timing"):
            for name in list(app.tasks):
                if seconds(*subject, name) is None:
                    print(f"{app.folder.name}/{name} is left out: it fails with {subject}")
                    del app.tasks[name]
    write_the_script(app)


def write_the_script(app):
    Path(*SCRIPT).write_text(plain_playwright.script(app.tasks, app.site), encoding="utf-8")
    Path("conftest.py").write_text(plain_playwright.CONFTEST, encoding="utf-8")


def turn(app):
    """The seconds of each subject: for the suite in one command, and for each task alone."""
    commands = {
        "suite": [(*STORE, "--jobs", "1", *app.tasks)],
        "suite by script": [(*SCRIPT, *app.tasks)],
        "suite by pytest": [(*PYTEST, *SCRIPT)],
        "tasks": [(*STORE, name) for name in app.tasks],
        "tasks by script": [(*SCRIPT, name) for name in app.tasks],
    }
    return {subject: on_fresh_data(app, subject, lines) for subject, lines in commands.items()}


def on_fresh_data(app, subject, lines):
    """A plain script can lose a race with the page. That is reported, and timed again."""
    for _ in range(ATTEMPTS):
        with app.serving("old", "timing"):
            taken = [seconds(*line) for line in lines]
        if None not in taken:
            return taken
        print(f"{app.folder.name}: '{subject}' failed, and is timed again.", flush=True)
    sys.exit(f"'{subject}' failed {ATTEMPTS} times in a row.")


def report(name, turns):
    medians = {
        subject: [
            statistics.median(each) for each in zip(*(t[subject] for t in turns), strict=True)
        ]
        for subject in turns[0]
    }
    [suite], tasks = medians["suite"], medians["tasks"]
    [script], [pytest] = medians["suite by script"], medians["suite by pytest"]
    ratios = [ours / peer for ours, peer in zip(tasks, medians["tasks by script"], strict=True)]
    print(
        f"{name}, {len(tasks)} tasks: the suite takes {suite:.1f} s, which is {suite / script:.2f} "
        f"times a script and {suite / pytest:.2f} times pytest. One task takes "
        f"{statistics.median(tasks):.2f} s, which is {statistics.median(ratios):.2f} times its "
        f"script ({min(ratios):.2f} to {max(ratios):.2f}).",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", default=APPLICATIONS)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="keep the stores and the scripts here")
    asked = parser.parse_args()
    os.environ |= {"STORE_DB": "store.db", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        work = (asked.keep or Path(scratch)).resolve()
        for name in asked.apps:
            app = Application(HERE / name, work, only=None)
            app.work.mkdir(parents=True)
            os.chdir(app.work)
            prepare(app)
            if asked.turns:
                report(name, [turn(app) for _ in range(asked.turns)])


if __name__ == "__main__":
    main()
