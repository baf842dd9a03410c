"""Tasks as the plain Playwright code that a person would write: the same steps and checks.

The result is a script that runs the tasks named on its command line, and a pytest file as well.
"""

import json
import re

from store.browser._finding import find_chromium

HEAD = '''import re, sys
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=10_000)


def whole(name):
    """Playwright keeps an icon font's characters in a name."""
    blank = r"[\\s\\ue000-\\uf8ff]*"
    return re.compile(f"^{blank}{re.escape(name)}{blank}$".replace("/", r"\\/"))
'''
MAIN = f"""
if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path={find_chromium()!r})
        for name in sys.argv[1:]:
            with browser.new_context() as context:
                page = context.new_page()
                page.set_default_timeout(10_000)
                globals()["test_" + name.replace("-", "_")](page)
        browser.close()
"""
CONFTEST = f"""import pytest


@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {{"executable_path": {find_chromium()!r}}}
"""
ACTIONS = {
    "goto": "page.goto({url!r})",
    "reload": "page.reload()",
    "click": "{element}.click()",
    "double_click": "{element}.dblclick()",
    "hover": "{element}.hover()",
    "check": "{element}.check()",
    "uncheck": "{element}.uncheck()",
    "fill": "{element}.fill({value!r})",
    "type": "{element}.press_sequentially({value!r})",
    "select": "{element}.select_option(label={value!r})",
    "press": "{element}.press({key!r})",
    "upload": "{element}.set_input_files({file!r})",
    "download": "with page.expect_download() as it: {element}.click()\n    it.value.save_as('it')",
}


def script(tasks, site):
    """`tasks` is a `tasks.toml`."""
    functions = [
        "\n    ".join([f"def test_{name.replace('-', '_')}(page):", *statements(task, site)])
        for name, task in tasks.items()
    ]
    return "\n\n".join([HEAD, *functions, MAIN])


def statements(task, site):
    values = task.get("secrets", {}) | {"site": site}
    task = json.loads(re.sub(r"\{\{(\w+)}}", lambda found: values[found[1]], json.dumps(task)))
    for step in task["steps"]:
        if "dialog" in step:
            yield "page.once('dialog', lambda dialog: dialog.accept())"
        element = locator(step["target"]) if "target" in step else "page.keyboard"
        yield ACTIONS[step["action"]].format(element=element, **step)
        yield from map(assertion, step.get("expect", ()))
    yield from map(assertion, task.get("expect", ()))


def assertion(condition):
    wait = f"timeout={max(10_000, condition.get('wait_ms', 0))}"
    area = container(condition["within"]) if "within" in condition else "page.locator('body')"
    as_shown = f"use_inner_text=True, ignore_case=True, {wait}"
    match condition:
        case {"text": text}:
            return f"expect({area}).to_contain_text({text!r}, {as_shown})"
        case {"no_text": text}:
            return f"expect({area}).not_to_contain_text({text!r}, {as_shown})"
        case {"url": url}:
            return f"expect(page).to_have_url(re.compile({re.escape(url)!r}), {wait})"
        case {"title": title}:
            return f"expect(page).to_have_title(re.compile({re.escape(title)!r}), {wait})"
        case {"visible": target}:
            return f"expect({locator(target)}.first).to_be_visible({wait})"
        case {"hidden": target}:
            return f"expect({locator(target)}).to_have_count(0, {wait})"
        case {"checked": checked, "target": target}:
            return f"expect({locator(target)}).to_be_checked(checked={checked}, {wait})"
        case {"value": value, "target": target}:
            return f"expect({locator(target)}).to_have_value({value!r}, {wait})"
    return "pass  # the download step has waited for its file"


def locator(target):
    root = container(target["within"]) if "within" in target else "page"
    if selector := target.get("selector"):
        selector = re.sub(r'has-text=(".*?")i?', r"internal:has-text=\1i", selector)
        return f"{root}.locator({selector!r}).filter(visible=True)"
    if "test_id" in target:
        return f"{root}.get_by_test_id({target['test_id']!r})"
    if "role" in target:
        name = f", name=whole({target['name']!r})" if "name" in target else ""
        return f"{root}.get_by_role({target['role']!r}{name})"
    if "text" in target:
        return f"{root}.get_by_text(whole({target['text']!r})).filter(visible=True)"
    return f"{root}.get_by_label(whole({target['name']!r}))"


def container(within):
    found = locator({key: value for key, value in within.items() if key != "has_text"})
    return f"{found}.filter(has_text={within['has_text']!r})" if "has_text" in within else found
