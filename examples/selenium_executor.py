"""Runs a stored program with Selenium, and reports it: python selenium_executor.py NAME

It knows goto, click and fill, targets by role and name, and conditions on the page's text. If a
target is gone, it tries the only control of that role whose name begins with the old one.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable

from selenium import webdriver
from selenium.webdriver.remote.webelement import WebElement

from store import Condition, Enter, Goto, LiveElement, Repository, RunReporter, Step, Target

CONTROLS = "a, button, input, textarea, [role]"


def execute(run: RunReporter, browser: webdriver.Chrome) -> None:
    def controls(role: str | None, fits: Callable[[str], bool]) -> list[WebElement]:
        found = browser.find_elements("css selector", CONTROLS)
        shown = (each for each in found if each.is_displayed() and each.aria_role == role)
        return [each for each in shown if fits(each.accessible_name.strip())]

    def holds(condition: Condition) -> bool:
        text = browser.execute_script("return document.body.innerText")
        return condition.text.lower() in " ".join(text.lower().split())

    def locate(old: Target) -> WebElement | None:
        found = soon(lambda: controls(old.role, lambda name: name == old.name))
        if found:
            return found[0] if len(found) == 1 else None
        found = controls(old.role, lambda name: name.startswith(f"{old.name} "))
        if len(found) != 1:
            return None
        name = found[0].accessible_name.strip()
        kind = "password" if found[0].get_attribute("type") == "password" else ""
        seen = {"url": browser.current_url, "href": found[0].get_property("href") or ""}
        run.repair(  # raises if the rules refuse it, so nothing is clicked
            Target(role=old.role, name=name),
            LiveElement(role=old.role, name=name, sensitive=kind, **seen),
            matches=len(found),
            before=[holds(each) for each in run.conditions_ahead()],
        )
        return found[0]

    for step in run.steps():
        if isinstance(step, Goto):
            browser.get(step.url)
        elif not (control := locate(step.target)):
            run.step(passed=False, dispatched=False, error="No single control fits the target.")
            return
        elif isinstance(step, Enter):
            control.clear()
            control.send_keys(step.value)
        else:
            control.click()
        run.step(passed=True)
        for condition in run.conditions():
            run.check(soon(lambda condition=condition: holds(condition)))


def soon(look: Callable, seconds: float = 3):
    deadline = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def is_known(step: Step) -> bool:
    keys = step.plain().keys() - {"action", "url", "target", "value", "expect", "pinned"}
    by_name = isinstance(step, Goto) or step.plain().get("target", {}).keys() == {"role", "name"}
    return step.action in ("goto", "click", "fill") and by_name and not keys


options = webdriver.ChromeOptions()
options.binary_location = os.environ.get("STORE_BROWSER") or shutil.which("chromium") or ""
options.add_argument("--headless")
if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium refuses its sandbox as root
    options.add_argument("--no-sandbox")
service = webdriver.ChromeService(shutil.which("chromedriver"))

with Repository(create=False) as store, webdriver.Chrome(options, service) as browser:
    run = store.begin_run(sys.argv[1], executor="selenium")
    on_text = all(each.plain().keys() == {"text"} for each in run.conditions_ahead())
    if not (on_text and all(map(is_known, run.program.steps))):
        sys.exit("This example cannot run all of that program.")
    with run:
        execute(run, browser)
print(f"Task: {run.result.record.task}. Archive: {run.result.archive}.")
sys.exit(run.result.record.task != "passed")
