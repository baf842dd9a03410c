from pathlib import Path

import pytest

from store import ProgramError, load_program
from store.files.formats._reader import parse_program

GO = "{action: goto, url: 'https://notes.example/{{user}}'}"
LOGIN = f"params: {{user: {{default: ann}}}}\nsteps:\n  - {GO}\n"


def write(**files):
    for name, text in files.items():
        path = Path("programs", name.replace("__", "/") + ".yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def including(*names, head="name: task\n"):
    return head + "steps:\n" + "".join(f"  - include: {name}\n" for name in names)


def test_an_include_is_written_out_and_a_program_may_declare_its_own_default():
    write(parts__login=LOGIN, parts__both=including("login.yaml", "login.yaml", head=""))
    write(task=including("parts/both.yaml", head="name: task\nparams: {user: {default: bo}}\n"))
    flat = f"name: task\nparams: {{user: {{default: bo}}}}\nsteps: [{GO}, {GO}]"
    assert load_program("programs/task.yaml") == parse_program(flat.encode(), "flat")


BOMB = {f"n{n}": including(*[f"n{n + 1}.yaml"] * 9, head="") for n in range(15)}


@pytest.mark.parametrize(
    ("files", "told"),
    [
        (
            {"a": including("b.yaml", head=""), "b": including("a.yaml", head="")},
            "b.yaml, line 2: step 1: a.yaml includes itself",
        ),
        ({"a": including("task.yaml", head="")}, "includes itself"),
        (
            {"a": including("../outside.yaml", head="")},
            "a.yaml, line 2: step 1: ../outside.yaml is outside",
        ),
        ({"a": including("link.yaml", head="")}, "outside the program's folder"),
        ({}, "task.yaml, line 3: step 1: there is no file"),
        ({"a": LOGIN + "  - action: clack\n"}, "a.yaml, line 4: step 2, action: 'clack' is not"),
        ({"a": LOGIN + "expect: [{text: Hello}]"}, "a.yaml, line 4: only steps and params"),
        ({"a": "steps: [{include: b.yaml, pinned: true}]"}, "with no other key"),
        (
            {
                "a": including("b.yaml", "c.yaml", head=""),
                "b": LOGIN,
                "c": LOGIN.replace("ann", "bo"),
            },
            "declare 'user' differently",
        ),
        ({"a": including("n0.yaml", head=""), **BOMB, "n15": "steps: []"}, "limit of 5,000 steps"),
    ],
)
def test_a_bad_include_is_refused_with_its_file_and_line(files, told):
    write(task=including("a.yaml"), **files)
    Path("outside.yaml").write_text(LOGIN)
    Path("programs/link.yaml").symlink_to("../outside.yaml")
    with pytest.raises(ProgramError) as raised:
        load_program("programs/task.yaml")
    assert told in raised.value.message


def test_a_program_that_is_no_file_cannot_include():
    Path("login.yaml").write_text(LOGIN)
    with pytest.raises(ProgramError, match="read from a file"):
        parse_program(including("login.yaml").encode(), "definition")


def test_a_folder_is_added_whole_or_not_at_all(command):
    write(
        login=LOGIN, spare=LOGIN, a=including("login.yaml", head="name: a\n"), b="name: b\nsteps: 1"
    )
    command("add", "programs", status=2)
    assert not Path("store.db").exists()
    write(b=including("login.yaml", head="name: a\n"))
    assert "has the name 'a' too" in command("add", "programs", status=2).stderr
    write(b=including("login.yaml", head="name: b\n"))
    done = command("add", "programs")
    assert (done.stdout, "spare.yaml" in done.stderr) == ("Stored a@1.\nStored b@1.\n", True)
    assert "'name' is missing" in command("add", "programs/login.yaml", status=2).stderr
