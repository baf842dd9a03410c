"""Our roles and names against Playwright's, which exported scripts rely on."""

from store import RunOptions, Step, Target
from store.front.tasks._running import chromium

PAGE = """
<style>.req::after{content:"*"} .block::before{content:"New";display:block}
.alt::before{content:"x" / "Close"}</style>
<button>Plain <b>bold</b></button><button><div>Two</div><div>lines</div></button>
<button aria-label="Labelled">x</button><button title="Titled"></button>
<span id="a">From</span><span id="b" hidden>hidden</span><button aria-labelledby="a b">y</button>
<button>Shown <span hidden>not</span><span aria-hidden="true">nor</span></button>
<button class="block">thing</button><button class="alt"></button>
<button><svg><title>Drawn</title></svg></button>
<a href="/1"><img alt="Logo" width="9" height="9"></a><a href="/2">Line<br>break</a>
<label class="req">Wrapped <input></label>
<label for="f">One</label><label for="f">Two</label><input id="f" type="email">
<input placeholder="Placeholder"><input type="password" aria-label="Secret">
<input type="submit"><input type="reset"><input type="button" value="Valued">
<input type="search" title="Find"><input type="number" aria-label="Count">
<input type="range" aria-label="Level"><input type="file" aria-label="File">
<label><input type="checkbox"> Every <select><option>week</select></label>
<label><input type="radio"> Choice</label><label>Notes <textarea></textarea></label>
<select multiple aria-label="Many"><option>First</select>
<div role="tab">Custom</div><div role="unknown switch" aria-checked="true">Fallback</div>
<div id="host"><span>slotted</span></div>
<script>host.attachShadow({mode: "open"}).innerHTML = "<button>Shadow <slot></slot></button>"
</script>
<fieldset><legend>Legend</legend></fieldset><nav aria-label="Main">.</nav>
<h2>Head <i>line</i></h2>
<section aria-label="Region">.</section>
<dialog open aria-label="Box" style="position:static">.</dialog>
<table><caption>Bills</caption><tr><th>Who</th><th>What</th></tr>
<tr><th scope="row">Ann</th><td><a href="/3">Open</a></td></tr></table>
"""
STRUCTURE = [
    "group",
    "navigation",
    "heading",
    "region",
    "dialog",
    "table",
    "row",
    "cell",
    "rowheader",
    "columnheader",
]


def test_roles_and_names_agree_with_playwright(site, browser):
    site.show(PAGE)
    with chromium(RunOptions(), browser) as driver:
        driver.start([site.url], None)
        driver.act(Step(action="goto", url=site.url), None, same_node=False, wait_ms=5000)
        observed = [driver.observe(Target(role=role)).elements for role in STRUCTURE]
        ours = {(each.role, each.name) for elements in observed for each in elements}
        page = driver.tabs.page
        for role, name in ours:
            assert browser.wait(page.get_by_role(role, name=name, exact=True).count(), 10), (
                role,
                name,
            )
    assert {("textbox", "Wrapped *"), ("checkbox", "Every week"), ("row", "Ann Open")} <= ours
    assert len(ours) >= 40
