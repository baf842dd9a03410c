"""`store pull` on the source of a Playwright suite."""

import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.files._adding import add_import
from store.files._pulling import pull
from store.files.formats import spots_of, with_string
from store.program import SourceLine
from tests.builders import DONE, click, program, repair

LINE = 'await page.getByRole("button", { name: "Save" }).click();'
FILE = Path("e2e/a.spec.ts")


@pytest.fixture
def imported(repository):
    FILE.parent.mkdir()

    def add(text=LINE, name="note", file=FILE, string="Save"):
        file.write_bytes(text.encode())
        place = {"file": str(file.absolute()), "line": 1, "language": "javascript"}
        line = SourceLine(step_index=1, by="name", string=string, **place)
        add_import(repository, program(name=name), "a", [line], force=False, reason="", actor=None)

    return add


def left_by_pull(repository):
    return " ".join(pull(repository, [FILE.parent])[1])


def test_only_the_one_string_changes_also_a_second_time_and_back(repository, imported):
    text = f"\ufeff{LINE} // Save\r\nlog('Save', {{ name: 'Save' }})\r\n"
    imported(text)
    Path("e2e/data.json").write_text("[1]")
    for name in ("Store", "Keep"):
        repair(repository, name)
        assert left_by_pull(repository) == ""
        assert FILE.read_bytes().decode() == text.replace('"Save"', f'"{name}"')
    repository.rollback("note", 1)
    left_by_pull(repository)
    assert FILE.read_bytes().decode() == text


@pytest.mark.parametrize(
    "text",
    [
        "await this.save.click();",
        LINE.replace(".click", '.or(page.getByRole("link", { name: "Save" })).click'),
        LINE.replace('"Save"', '"Save" + suffix'),
        f"// {LINE}",
    ],
)
def test_a_string_that_is_not_there_exactly_once_is_only_printed(repository, imported, text):
    imported(text)
    repair(repository, "Store")
    left = left_by_pull(repository)
    assert "a.spec.ts:1" in left
    assert 'getByRole("button", { name: "Store", exact: true })' in left
    assert FILE.read_text() == text


def test_a_shared_line_changes_only_when_its_programs_agree(repository, imported):
    for name in "ab":
        imported(name=name)
    repair(repository, "Store", "a")
    assert ("disagree" in left_by_pull(repository), FILE.read_text()) == (True, LINE)
    repair(repository, "Store", "b")
    assert (left_by_pull(repository), FILE.read_text()) == ("", LINE.replace("Save", "Store"))


def test_a_part_of_a_name_that_still_fits_stays(repository, imported):
    imported(text := LINE.replace("Save", "sav"), string="sav")
    repair(repository, "Save now")
    assert (left_by_pull(repository), FILE.read_text()) == ("", text)


def test_no_file_outside_the_paths_is_written(repository, imported):
    imported(name="inside")
    Path("e2e/link.ts").symlink_to("../outside.ts")
    for name, file in (("a", "e2e/link.ts"), ("b", "e2e/../outside.ts")):
        imported(name=name, file=Path(file))
        repair(repository, "Store", name)
    left_by_pull(repository)
    assert Path("outside.ts").read_text() == LINE


def test_an_edit_that_is_more_than_a_string_is_printed(repository, imported):
    imported()
    item = {"action": "click", "target": {"role": "menuitem", "name": "Save"}, "expect": DONE}
    repository.add(program(click("More"), item))
    left = left_by_pull(repository)
    assert ('name: "More"' in left, '"menuitem"' in left, FILE.read_text()) == (True, True, LINE)


@given(st.text("a'\"\\`${}#/ é", min_size=1), st.sampled_from("'\""))
def test_any_name_reads_back(name, quote):
    line = f"get_by_text({quote}Save{quote})"
    [spot] = spots_of([line], 0, "python", "text", {"Save"})
    changed = with_string(line, spot, name)
    assert ast.parse(changed).body[0].value.args[0].value == name
    assert len(spots_of([changed], 0, "python", "text", {name})) == 1


def test_another_folder_is_told_where_the_suite_is(repository, imported):
    imported()
    Path("other").mkdir()
    assert "e2e/a.spec.ts" in pull(repository, [Path("other")])[1][0]
