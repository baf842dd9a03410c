"""Accessible names on the web-platform-tests: python -m tests.benchmarks.names DIR [--errors]

DIR is that project's `accname` folder. Each page is loaded with every request blocked.
"""

import json
import re
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from store.browser._finding import find_chromium
from store.browser._script import source

STUBS = """<script>
const nothing = () => {};
setup = nothing;
AriaUtils = new Proxy({}, { get: () => nothing });
ATTAcomm = function (test) { window.steps = test.steps };
</script>"""
MEASURE = """() => { %s
  const cases = [...document.querySelectorAll("[data-expectedlabel]")]
    .map((el) => [el, el.dataset.expectedlabel]);
  for (const step of window.steps ?? []) {
    const check = step.test?.ATK?.find((each) => each[1] === "name");
    if (check) cases.push([document.getElementById(step.element), check[3]]);
  }
  const collapse = (text) => text.replace(/\\s+/g, " ").trim();
  return cases.map(([el, right]) => [collapse(right), nameFor(el)]);
}"""


def main(folder):
    results = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=find_chromium()).new_context()
        context.route("**/*", lambda route: route.abort())
        for file in sorted(folder.rglob("*.html")):
            html = file.read_text(encoding="utf-8")
            with context.new_page() as page:
                page.set_content(re.sub("(?=<script)", lambda _: STUBS, html, count=1))
                results += [(file.name, *each) for each in page.evaluate(MEASURE % source())]
    for name, right, ours in results if "--errors" in sys.argv else ():
        if ours != right:
            print(f"{name}: {right!r}, not {ours!r}")
    right = sum(right == ours for _, right, ours in results)
    print(json.dumps({"cases": len(results), "right": right}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
