"""`store heal`, with the real runners."""

import sys
from pathlib import Path

import pytest

from tests.front.healing.conftest import PASSWORD, RUNNERS


@pytest.mark.parametrize("suite", RUNNERS, indirect=True)
def test_a_suite_is_green_again_with_only_its_locators_changed(suite, command, local):
    renames = {"Log in": "Sign in", "Team name": "Name of the team"}
    said = suite.heal(renames | {"Archive<": "Shelve<"})
    assert suite.has_only(renames | {f"{q}Archive{q}": f"{q}Shelve{q}" for q in "'\""})
    assert [each.status for each in local.repairs()] == ["committed"] * 3

    suite.heal(renames | {"Archive<": "Shelve<"})
    assert [each.kind for each in local.history()].count("edit") == 0
    assert "Sign in" in command("changes", "--csv").stdout

    command("export", "bag")
    files = [each for each in Path("bag").rglob("*") if each.is_file()]
    assert PASSWORD not in said
    assert not any(PASSWORD.encode() in each.read_bytes() for each in files)
    assert list(Path("test-results").rglob("*.zip")) == []
    assert "store heal" in command("run", local.programs()[0].name, status=2).stdout


def test_a_locator_that_is_written_with_escapes_is_rewritten(suite):
    page_object = Path("e2e/desk.py")
    written = page_object.read_text()
    page_object.write_text(written.replace("Create team", r"Cre\u0061te team"))
    suite.heal({"Create team": "Add team"})
    assert suite.has_only({"Create team": "Add team"})


def test_another_write_is_held_and_a_rejected_locator_is_not_tried_again(suite, command, local):
    look_alike = {"Create team": "Add team", "'create '": "'publish ' + document.cookie + ' '"}
    assert "Held" in suite.heal(look_alike, status=1)
    [held] = local.held()
    assert suite.has_only({})
    assert "publish in=[redacted]" in str(held.record.differences[0])

    command("reject", held.record.run_id)
    assert "blocked" in suite.heal(look_alike, status=1)
    assert not any("publish" in each for each in suite.site.done)


def test_another_role_is_held_and_pull_writes_it_once_it_is_approved(suite, command, local):
    as_a_link = {"<button onclick=\"did('create": "<a href=# onclick=\"did('create"}
    as_a_link["Create team</button>"] = "Create team</a>"
    suite.heal(as_a_link | {"Log in": "Sign in"}, status=1)
    [held] = local.held()
    assert suite.has_only({"Log in": "Sign in"})

    command("approve", held.record.run_id)
    command("pull", "e2e")
    assert suite.has_only({"Log in": "Sign in", '"button", name="Create': '"link", name="Create'})
    command("verify")


def test_nothing_stays_of_a_change_after_which_an_assertion_fails(suite, local):
    said = suite.heal({"Create team": "Add team", "'Archived'": "'Gone'"}, status=1)
    assert ("Not repaired" in said, suite.has_only({})) == (True, True)
    assert [each.status for each in local.repairs()] == ["failed"]


def test_an_ambiguous_name_is_made_exact_also_in_an_older_checkout(suite, local):
    for _ in range(2):
        Path("e2e/desk.py").write_text(suite.files["e2e/desk.py"])
        suite.heal({"<table": "<button>Create team folder</button><table"})
        assert suite.has_only({'"Create team"': '"Create team", exact=True'})
        assert [each.status for each in local.repairs()] == ["committed"]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (["no-such-runner"], 2, "Cannot run no-such-runner"),
        ([sys.executable, "-c", "pass"], 2, "no test left a trace"),
        ([sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"], 2, "signal"),
        ([sys.executable, "-c", "exit('its own words')"], 1, "its own words"),
    ],
)
def test_a_command_that_runs_no_suite_is_never_green(command, line, status, cause):
    assert cause in command("heal", "--", *line, status=status).stderr
