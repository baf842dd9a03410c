"""What the recorder makes of fields and controls that are not plain."""

import pytest

from tests.builders import button, click, fill
from tests.front.cli.test_authoring import recording
from tests.front.cli.test_commands import on

SHOW = """<button onclick="did(state())">Show</button>"""


def keys(css, text, *presses):
    def deed(page):
        page.click(css)
        for key in presses:
            page.keyboard.press(key)
        page.keyboard.type(text)

    return deed


CASES = {
    "a field that takes the keys itself": (
        """<input aria-label=Sum id=f onkeypress="event.preventDefault(); value += event.key + '-'">
        <script>state = () => f.value</script>""",
        keys("#f", "12"),
        [{"action": "type", "target": {"role": "textbox", "name": "Sum"}, "value": "12"}],
    ),
    "an amount that is typed in cents": (
        """<input aria-label=Sum id=f onkeypress="event.preventDefault();
          value = ((cents = cents * 10 + +event.key) / 100).toFixed(2)">
        <script>cents = 0; state = () => f.value</script>""",
        keys("#f", "1995"),
        [
            fill("Sum", "1995", expect=[{"value": "19.95", "target": fill("Sum", "")["target"]}])
            | {"action": "type"}
        ],
    ),
    "a field that is replaced, under a listener for keys": (
        """<input aria-label=Word id=f value=old><script>let last;
        document.addEventListener("keyup", () => last = f.value); state = () => last</script>""",
        keys("#f", "new", "Control+a"),
        [fill("Word", ""), fill("Word", "new") | {"action": "type"}],
    ),
    "a plain field that is edited in its middle": (
        "<input aria-label=Word id=f value=ac><script>state = () => f.value</script>",
        keys("#f", "b", "End", "ArrowLeft"),
        [fill("Word", "abc")],
    ),
    "two choices": (
        """<select multiple id=f aria-label=Days><option>Mo<option>Tu<option>We</select>
        <script>state = () => [...f.selectedOptions].map((each) => each.text)</script>""",
        lambda page: [page.click("text=Mo"), page.click("text=We", modifiers=["Control"])],
        [
            {"action": "select", "target": {"role": "listbox", "name": "Days"}, "value": "Mo"},
            {"action": "check", "target": {"role": "option", "name": "We"}},
        ],
    ),
    "a box with a listener, on a page with globals of its own": (
        """<div id=t style="padding:20px"><b>Fast</b><br>by air</div><script>let way = 0;
        t.addEventListener("click", () => way++); state = () => way;
        Map = Node = 1; Array.prototype.toJSON = () => ""</script>""",
        lambda page: page.mouse.click(600, 20),
        [{"action": "click", "target": {"text": "Fast by air"}}],
    ),
    "a count, an icon and an age": (
        """<a href="#" onclick="n += 'a'">Inbox <span class=badge>4</span></a>
        <button onclick="n += 'b'"><i class="icon icon-cut"></i></button>
        <button onclick="n += 'c'"><i class="icon icon-copy"></i></button>
        <ul><li><span>5 minutes ago</span> <span>Ann</span> <button>Pay</button>
        <li><span>seconds ago</span> <span>Bo</span> <button onclick="n += 'd'">Pay</button></ul>
        <script>n = ""; state = () => n</script>""",
        lambda page: [
            page.click(each) for each in ("a", "button:has(.icon-copy)", "li + li button")
        ],
        [
            {"action": "click", "target": {"role": "link", "name": "Inbox {{#}}"}},
            {"action": "click", "target": {"role": "button", "selector": "button:has(.icon-copy)"}},
            {
                "action": "click",
                "target": button("Pay", within={"role": "listitem", "has_text": "Bo"}),
            },
        ],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_recording_replays_what_the_person_did(command, site, local, case):
    html, deed, steps = CASES[case]
    site.show(html + SHOW)
    with recording(command, site.url) as page:
        deed(page)
        page.click("text=Show")
    assert local.get("task").definition.plain()["steps"][1:-1] == steps
    command("run", "task")
    assert site.done[1:] == site.done[:1] != []


def paste_the_code(page):
    page.click("#code", click_count=3)
    page.keyboard.press("Control+c")
    page.click("#f")
    page.keyboard.press("Control+v")


FIELD = "<script>state = () => f.value</script>"
GESTURES = {
    "typing over a number": (
        "<input aria-label=Count id=f type=number value=3 onkeydown=0>" + FIELD,
        keys("#f", "6", "Control+a"),
    ),
    "a key in an empty field": (
        """<input aria-label=Tags id=f onkeydown="event.key == 'Backspace' && tags.pop()">
        <script>tags = ["a", "b"]; state = () => tags + f.value</script>""",
        keys("#f", "c", "Backspace"),
    ),
    "a slider": (
        "<input aria-label=Level id=f type=range>" + FIELD,
        lambda page: page.click("#f", position={"x": 20, "y": 5}),
    ),
    "a field that saves when it is left": (
        "<input aria-label=Note id=f onchange='kept = value'><script>state = () => kept</script>",
        lambda page: [page.click("#f"), page.keyboard.type("a"), page.mouse.click(900, 600)],
    ),
    "a drag": (
        """<p draggable=true id=a>Card</p><script>state = () => kept</script>
        <p id=b ondragover="event.preventDefault()" ondrop="kept = 1">Finished</p>""",
        lambda page: page.drag_and_drop("#a", "#b"),
    ),
}


@pytest.mark.parametrize("gesture", GESTURES)
def test_a_replay_ends_with_the_value_that_the_gesture_gave(command, site, local, gesture):
    html, deed = GESTURES[gesture]
    site.show(html + SHOW)
    with recording(command, site.url) as page:
        deed(page)
        page.click("text=Show")
    command("run", "task")
    assert site.done[1:] == site.done[:1] != []


def test_what_was_copied_from_the_page_is_copied_afresh(command, site, local):
    html = f"<p id=code>Plover</p><input aria-label=Code id=f>{FIELD}{SHOW}"
    site.show(html)
    with recording(command, site.url) as page:
        paste_the_code(page)
        page.click("text=Show")
    site.show(html.replace("Plover", "Heron"))
    command("run", "task")
    assert site.done == ["Heron"]


def test_a_day_of_a_calendar_is_not_picked_in_another_month(command, site, local):
    def calendar(month):
        days = (f"""<button onclick="f.value = '{month} {n}'">{n}</button>""" for n in range(1, 29))
        grid = f"<div><h2>{month} 2031</h2>{''.join(days)}</div>"
        return f"<input aria-label=Day id=f readonly>{grid}{FIELD}{SHOW}"

    site.show(calendar("March"))
    with recording(command, site.url) as page:
        page.get_by_role("button", name="21").click()
        page.wait_for_timeout(500)
        page.click("text=Show")
    command("run", "task")
    site.show(calendar("April"))
    command("run", "task", "--expect-wait", "500", status=1)
    assert site.done == []


def test_what_cannot_be_recorded_is_said(command, site, local):
    site.show("<canvas aria-label=Sketch width=300></canvas>")
    with recording(command, site.url, told := []) as page:
        page.drag_and_drop("canvas", "canvas", target_position={"x": 290, "y": 5})
    assert "not recorded: drawing" in "".join(told)


def test_suggest_passes_over_what_came_late_and_offers_a_download(command, site, local):
    site.show("""<script>later(1500, '<h2>Late news</h2>')</script>
        <button onclick="setTimeout(() => out.append('Opened'), 50)">Open</button>
        <a href="data:text/csv,1" download="stock-2031.csv">Get</a>""")
    get = {"action": "download", "target": {"role": "link", "name": "Get"}}
    local.add(on(site, click("Open"), get))
    offered = [each["condition"] for each in command.json("suggest", "note")["suggestions"]]
    assert offered == [{"text": "Opened"}, {"downloaded": "stock"}]


def days(month, first=1, last=28, cell="td role=gridcell", text="{}"):
    each = f"""<{cell} onclick="did('{month} {{0}}')">{text.format("{0}")}</{cell.split()[0]}>"""
    return "".join(each.format(day) for day in range(first, last + 1))


def options(chosen):
    return "".join(f"<option {'selected' * (m == chosen)}>{m}" for m in ("March", "April"))


BEFORE = {"March": "February", "April": "March"}
GERMAN = {"March": "März", "April": "April"}
CALENDARS = {
    "a label": lambda m: f"<table role=grid aria-label='{m} 2031'><tr>{days(m)}</table>",
    "a label with no year": lambda m: f"<table role=grid aria-label={m}><tr>{days(m)}</table>",
    "an attribute": lambda m: f"<table data-month={m}><tr>{days(m)}</table>",
    "the label of one week": lambda m: (
        f"<table aria-label='{m} 2031'><tr>{days(m, 18, 24)}</table>"
    ),
    "a caption": lambda m: f"<table><caption>{m[:3]}</caption><tr>{days(m, 18, 24)}</table>",
    "a label elsewhere": lambda m: (
        f"<p id=m hidden>{m}</p><table role=grid aria-labelledby=m><tr>{days(m)}</table>"
    ),
    "a heading beside it, under one with a year": lambda m: (
        f"<h1>Season 2031</h1><h2>Abholung im {GERMAN[m]} 2031</h2><table><tr>{days(m)}</table>"
    ),
    "a title beside a link to the month before": lambda m: (
        f"<h2>{m} 2031</h2><table><tr>{days(m)}</table><a href=/>{BEFORE[m]} 2031</a>"
    ),
    "a list of months": lambda m: (
        f"<div><select aria-label=Month>{options(m)}</select></div><table><tr>{days(m)}</table>"
    ),
    "days with their weekday": lambda m: (
        f"<p>{m}</p><div>{days(m, 19, 23, 'button', 'Day {}')}</div>"
    ),
    "the second of two months": lambda m: "".join(
        f"<div><b>{each}</b><table><tr>{days(each)}</table></div>" for each in (BEFORE[m], m)
    ),
}


@pytest.mark.parametrize("case", CALENDARS)
def test_a_day_is_not_picked_in_another_month_wherever_that_is_named(command, site, case):
    site.show(CALENDARS[case]("March"))
    with recording(command, site.url) as page:
        page.locator("""[onclick="did('March 21')"]""").click()
        page.wait_for_timeout(500)
    for month, status, sent in (("March", 0, ["March 21"]), ("April", 1, [])):
        site.show(CALENDARS[case](month))
        command("run", "task", "--expect-wait", "500", status=status)
        assert site.done == sent


def test_the_number_of_a_page_is_no_day(command, site, local):
    site.show(f"<h2>March 2031</h2><nav>{days('page', 1, 9, 'button')}</nav>")
    with recording(command, site.url) as page:
        page.click("text=3 >> nth=-1")
    assert not any(step.expect for step in local.get("task").definition.steps)


# As code editors are built: the text is drawn in one element, and the keys go to another.
CARET = """<script>let text = "one\\ntwo", at = 0; state = () => text;
    const put = (more, gone = 0) => {
      text = text.slice(0, at - gone) + more + text.slice(at); at += more.length - gone;
      shown.textContent = text };
    put(""); shown.onclick = () => f.focus();
    f.onkeydown = ({key, ctrlKey}) => {
      if (key == "End") at = ctrlKey ? text.length : text.indexOf("\\n");
      if (key == "ArrowLeft") at--;
      if (key == "Backspace") put("", 1) };
    if (f.localName == "textarea") f.oninput = ({data}) => data && put(data);
    else (f.editContext = new EditContext()).ontextupdate = (event) => put(event.text)</script>"""


@pytest.mark.parametrize(
    "keys_go_to",
    [
        "<textarea id=f aria-label=Code style='opacity: 0'></textarea>",
        "<textarea id=f aria-label=Code style='width: 1px'></textarea>",
        "<div id=f role=textbox aria-label=Code tabindex=0 style='height: 9px'></div>",
    ],
)
def test_keys_that_move_the_caret_in_an_editor_are_kept(command, site, keys_go_to):
    site.show(f"{keys_go_to}<pre id=shown></pre>{CARET}{SHOW}")
    with recording(command, site.url, told := []) as page:
        keys("#shown", "ly", "End", "Backspace")(page)
        page.keyboard.press("ArrowLeft")
        page.keyboard.type("!")
        page.click("text=Show")
    command("run", "task")
    assert site.done == ["onl!y\ntwo"] * 2
    assert "where a click put the caret" in "".join(told)


def test_text_that_is_pointed_at_is_expected_as_a_run_reads_it(command, site, local):
    site.show("<p id=p>Inbox<span style='margin: 3px'>4</span></p>")
    with recording(command, site.url) as page:
        page.click("#p", modifiers=["Alt"])
        page.evaluate("getSelection().selectAllChildren(p)")
        page.keyboard.press("F8")
    assert local.get("task").definition.plain()["steps"][0]["expect"] == [{"text": "Inbox 4"}]


def test_suggest_names_the_writes_that_it_found_no_condition_for(command, site, local):
    site.show("""<button onclick="fetch('/stars', {method: 'POST'})">Star</button>
        <button onclick="did(1, ''); later(0, '<p class=hover:text-danger>Kept</p>')">Save</button>""")
    local.add(on(site, click("Star"), click("Save")))
    found = command.json("suggest", "note")
    assert [each["condition"] for each in found["suggestions"]] == [{"text": "Kept"}]
    assert found["unchecked_writes"] == [{"step_index": 1, "request": "POST /stars"}]
    assert "Step 2 sent POST /stars" in command("suggest", "note", input="\n").stderr
