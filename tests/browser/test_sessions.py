"""The next run's context is opened in advance, and must still be that run's own."""

import json
import time
from pathlib import Path

from store import Program


def add_programs(local, site, **fields_by_name):
    for name, fields in fields_by_name.items():
        steps = [{"action": "goto", "url": f"{site.url}/{name}"}]
        local.add(Program(name=name, steps=steps, **fields))


def test_each_program_of_a_suite_has_its_own_settings_and_cookies(local, site, command):
    seen = []

    def page(request):
        seen.append((request.headers["Accept-Language"][:2], request.headers["Cookie"]))
        request.answer("", Set_Cookie="visit=1")

    site.show("", a=page, b=page, c=page)
    add_programs(local, site, a={"locale": "de"}, b={"locale": "de"}, c={"locale": "ko"})
    command("run", "--all", "--jobs", "1")
    assert seen == [("de", None), ("de", None), ("ko", None)]


def test_a_saved_login_that_is_refreshed_serves_the_next_program(local, site, command):
    seen = []

    def save(value):
        cookie = {"name": "login", "value": value, "domain": "127.0.0.1", "path": "/"}
        Path("login.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))

    def page(request):
        seen.append(request.headers["Cookie"])
        time.sleep(0.5)  # until the next context is open
        save("new")
        return ""

    save("old")
    site.show("", a=page, b=page)
    add_programs(local, site, a={}, b={})
    command("run", "--all", "--jobs", "1", "--storage-state", "login.json")
    assert seen == ["login=old", "login=new"]
