"""Recordings of a sign-in on the project's test site."""

PAGE = """<h1>Welcome</h1><form onsubmit="did([u.value, p.value, size.value])">
<label>User <input id="u" name="user"></label>
<label>Password <input id="p" name="pw" type="password"></label>
<select id="size" aria-label="Size"><option>Small<option value="l">Large</select>
<button id="go">Log in</button> <button type="reset">Clear</button></form>"""
RENAMED = PAGE.replace('id="go">Log in', 'id="enter">Sign in')


def recorder(url, *steps):
    return {
        "title": "sign in",
        "steps": [
            {"type": "setViewport", "width": 800, "height": 600, "isMobile": False},
            {"type": "navigate", "url": url, "assertedEvents": [{"url": url}]},
            *(steps or SIGN_IN_STEPS),
        ],
    }


SIGN_IN_STEPS = [
    {"type": "change", "value": "ann", "selectors": [["aria/User"], ["#u"]]},
    {"type": "keyDown", "key": "Tab"},
    {"type": "keyUp", "key": "Tab"},
    {"type": "change", "value": "tul", "selectors": [["aria/Password"], ["#p"]]},
    {"type": "change", "value": "tulip-17", "selectors": [["aria/Password"], ["#p"], ["text/tul"]]},
    {"type": "change", "value": "l", "selectors": [["#size"]]},
    {"type": "scroll", "x": 0, "y": 10},
    {"type": "click", "selectors": [["aria/Log in"], ["#go"], ["xpath///form/button[1]"]]},
    {"type": "waitForElement", "selectors": ["#out"], "properties": {"innerText": "Done"}},
]


def side(url, *commands, **others):
    tests = {"sign in": commands or SIGN_IN_COMMANDS} | others
    keys = ("command", "target", "value")
    return {
        "name": "project",
        "url": url,
        "tests": [
            {
                "name": name,
                "commands": [
                    each if isinstance(each, dict) else dict(zip(keys, each, strict=False))
                    for each in listed
                ],
            }
            for name, listed in tests.items()
        ],
    }


SIGN_IN_COMMANDS = [
    ("open", "/"),
    ("store", "ann", "who"),
    ("type", "name=user", "${who}"),
    {"command": "type", "target": "id=p", "value": "tulip-17", "targets": [["name=pw", "name"]]},
    ("select", "id=size", "label=Large"),
    ("//echo", "disabled"),
    ("click", "id=go"),
    ("assertText", "css=#out", "Done"),
]
