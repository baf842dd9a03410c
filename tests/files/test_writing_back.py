"""`store pull` on the source of a Playwright suite."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.files import Suite
from store.files._adding import add_import
from store.files._pulling import pull
from store.files.formats import Source, as_literal
from store.files.imports import keys_of
from store.program import SourceLine
from store.repository import ProgramSource, keep_sources
from tests.builders import DONE, fill, program, repair

LINE = 'await page.getByRole("button", { name: "Save" }).click();'
FILE = Path("e2e/a.spec.ts")


SAVE = 'internal:role=button[name="Save"i]'


@pytest.fixture
def imported(repository):
    FILE.parent.mkdir()

    def add(text=LINE, name="note", file=FILE, selector=SAVE, line=1):
        file.write_bytes(text.encode())
        language = {".py": "python", ".java": "java", ".cs": "csharp"}.get(file.suffix)
        place = {"file": str(file.absolute()), "line": line, "language": language or "javascript"}
        lines = [SourceLine(step_index=1, locator=keys_of(selector), **place)]
        add_import(repository, program(name=name), "a", lines, force=False, reason="", actor=None)

    return add


def now_uses(repository, target, *before):
    repository.add(program(*before, {"action": "click", "target": target, "expect": DONE}))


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
        LINE.replace('"Save"', "word") + " const other = page.getByRole('button', {name: 'Save'});",
    ],
)
def test_a_string_that_is_not_there_exactly_once_is_only_printed(repository, imported, text):
    imported(text)
    repair(repository, "Store")
    left = left_by_pull(repository)
    assert "a.spec.ts:1" in left
    assert 'getByRole("button", { name: "Store", exact: true })' in left
    assert FILE.read_text() == text


def test_a_locator_that_was_changed_by_hand_is_not_looked_for_in_the_next_test(
    repository, imported
):
    text = "test('a', async () => {\n%s\n});\ntest('b', async () => {\n" + LINE + "\n});"
    imported(text % LINE, line=2)
    repair(repository, "Store")
    FILE.write_text(by_hand := text % "await page.getByTestId('save').click();")
    assert ("a.spec.ts:2 was not changed" in left_by_pull(repository), FILE.read_text()) == (
        True,
        by_hand,
    )

    FILE.write_text(text % f"// moved down\n{LINE}")
    left_by_pull(repository)
    assert FILE.read_text() == text % f"// moved down\n{LINE.replace('Save', 'Store')}"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a.ts", r"Caf\u00e9 \ud83d\ude00"),
        ("a.ts", r"Caf\xe9 \u{1F600}"),
        ("a.py", r"Caf\u00e9 \U0001f600"),
    ],
)
def test_a_locator_with_escapes_is_found_and_its_words_are_known(
    repository, imported, name, written
):
    text = 'page.locator("%s").click()'
    imported(text % written, file=(file := FILE.with_name(name)), selector="Café 😀")
    assert "Café" in Suite([FILE.parent.resolve()]).words
    now_uses(repository, {"selector": "#save"})
    assert (left_by_pull(repository), file.read_text()) == ("", text % "#save")


def test_a_shared_line_changes_only_when_its_programs_agree(repository, imported):
    for name in "ab":
        imported(name=name)
    repair(repository, "Store", "a")
    assert ("disagree" in left_by_pull(repository), FILE.read_text()) == (True, LINE)
    repair(repository, "Store", "b")
    assert (left_by_pull(repository), FILE.read_text()) == ("", LINE.replace("Save", "Store"))


def test_no_file_outside_the_paths_is_written(repository, imported):
    imported(name="inside")
    Path("e2e/link.ts").symlink_to("../outside.ts")
    for name, file in (("a", "e2e/link.ts"), ("b", "e2e/../outside.ts")):
        imported(name=name, file=Path(file))
        repair(repository, "Store", name)
    left_by_pull(repository)
    assert Path("outside.ts").read_text() == LINE


def test_another_folder_is_told_where_the_suite_is(repository, imported):
    imported()
    Path("other").mkdir()
    assert "e2e/a.spec.ts" in pull(repository, [Path("other")])[1][0]


ITEM = {"role": "menuitem", "name": "Keep"}
IN_A_ROW = {"role": "button", "name": "Save", "within": {"role": "row", "has_text": "B-22"}}


@pytest.mark.parametrize(
    ("name", "selector", "target", "before", "after"),
    [
        ("a.py", SAVE, ITEM, "page.get_by_role('button', name='Save').click()",
         "page.get_by_role('menuitem', name='Keep', exact=True).click()"),
        ("a.ts", SAVE, IN_A_ROW, LINE,
         'await page.getByRole("row").filter({ hasText: "B-22" })'
         '.getByRole("button", { name: "Save", exact: true }).click();'),
        ("a.js", 'internal:attr=[placeholder="Save"i]', ITEM, "p.getByPlaceholder(`Save`).click()",
         "p.getByRole(`menuitem`, { name: `Keep`, exact: true }).click()"),
        ("a.py", "#save", ITEM, 'self.page.click("#save", delay=5)',
         'self.page.get_by_role("menuitem", name="Keep", exact=True).click(delay=5)'),
        ("a.py", f"form >> {SAVE}", ITEM | {"selector": "form >> *"},
         'form.get_by_role("button", name=re.compile("x")).click()', None),
        ("a.py", f"form >> {SAVE}", ITEM | {"selector": "form >> *"},
         'form.get_by_role("button", name="Save").click()',
         'form.get_by_role("menuitem", name="Keep", exact=True).click()'),
        ("a.py", f"form >> {SAVE}", ITEM, 'form.get_by_role("button", name="Save").click()', None),
    ],
)  # fmt: skip
def test_a_whole_locator_is_rewritten(repository, imported, name, selector, target, before, after):
    imported(before, file=(file := FILE.with_name(name)), selector=selector)
    now_uses(repository, target)
    for _ in range(2):
        assert bool(left_by_pull(repository)) == (after is None)
        assert file.read_text() == (after or before)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("A.java", "class A { void t() { page.getByRole(AriaRole.BUTTON, "
         'new Page.GetByRoleOptions().setName("Save")).click(); } }'),
        ("A.cs", 'await Page.GetByRole(AriaRole.Button, new() { Name = "Save" }).ClickAsync();'),
    ],
)  # fmt: skip
def test_in_java_and_dotnet_a_string_is_rewritten(repository, imported, name, text):
    imported(text, file=(file := FILE.with_name(name)))
    repair(repository, "Store")
    assert (left_by_pull(repository), file.read_text()) == ("", text.replace("Save", "Store"))


@pytest.mark.parametrize(
    "made",
    [
        "class Desk { constructor(p) { this.save = p.%s; this.other = p.%s; } }",
        "class Desk { save = this.page.%s; other = this.page.%s; }",
        "class Desk { get save() { return this.page.%s; } other() { return this.page.%s; } }",
        "export const fixtures = { save: ({ page }, use) => use(page.%s), other: (p) => p.%s };",
    ],
)
def test_a_locator_is_reached_where_another_file_makes_it(repository, imported, made):
    old, new = (f"getByRole('button', {{ name: '{name}' }})" for name in ("Save", "Store"))
    Path("e2e/desk.ts").write_text(made % (old, old))
    imported("await desk.save.click();")
    repair(repository, "Store")
    assert (left_by_pull(repository), Path("e2e/desk.ts").read_text()) == ("", made % (new, old))


@pytest.mark.parametrize("other", ["submit", "save"])
def test_another_page_with_the_same_words_stays(repository, imported, other):
    text = (
        "await desk.save.click();\n"
        "class Desk { save = this.page.getByRole('button', { name: LABELS.save }); }\n"
        f"class Shop {{ {other} = this.page.getByRole('button', {{ name: 'Save' }}); }}"
    )
    imported(text)
    repair(repository, "Store")
    assert ("a.spec.ts:1 was not changed" in left_by_pull(repository), FILE.read_text()) == (
        True,
        text,
    )


@pytest.mark.parametrize(
    "check", ["await expect(page.%s).toBeVisible();", "expect(await page.%s.count()).toBe(1);"]
)
def test_a_locator_in_an_assertion_stays(repository, imported, check):
    check %= "getByRole('button', { name: 'Save' })"
    imported(text := f"await save.click();\n{check}")
    repair(repository, "Store")
    assert (bool(left_by_pull(repository)), FILE.read_text()) == (True, text)


def test_the_steps_that_replace_one_go_where_that_one_was(repository, imported):
    download = {"action": "download", "target": {"role": "button", "name": "Save"}}
    close = {"action": "hover", "target": {"role": "button", "name": "Close"}, "expect": DONE}
    FILE.write_text(f"{LINE}\nawait download;\n{LINE.replace('Save', 'Close')}")
    place = {"file": str(FILE.absolute()), "language": "javascript"}
    lines = [SourceLine(step_index=n, line=2 * n - 1, **place) for n in (1, 2)]
    how = {"force": False, "reason": "", "actor": None}
    add_import(repository, program(download, close), "a", lines, **how)
    repository.add(program(fill("File name", "a"), fill("Format", "csv"), close))
    assert left_by_pull(repository).count("a.spec.ts:1: add before this line") == 2


def test_a_new_step_is_printed_as_code_with_its_value(repository, imported):
    imported()
    now_uses(repository, {"role": "button", "name": "Save"}, fill("Word", "DELETE"))
    assert left_by_pull(repository).endswith(
        'a.spec.ts:1: add before this line: await page.getByRole("textbox", '
        '{ name: "Word", exact: true }).fill("DELETE");'
    )


@given(st.text("a'\"\\`${}#/ é\n", min_size=1), st.sampled_from([".py'", '.py"', ".ts'", ".ts`"]))
def test_any_name_reads_back(name, style):
    code = f"page.get_by_text({as_literal(name, style[-1])})"
    [chain] = Source(code.encode(), style[:-1]).chains
    assert chain.links[0].link.argument == name


def pulled_after(task, before, after):
    """What `pull` says, once the imported click on "Save" has passed on both pages."""
    FILE.parent.mkdir()
    FILE.write_text(LINE)
    target = {"role": "button", "name": "Save"}
    task.add({"action": "click", "target": target, "expect": DONE})
    line = SourceLine(
        step_index=1, file=str(FILE.absolute()), line=1, language="js", locator=keys_of(SAVE)
    )
    task.repository.write(keep_sources, ProgramSource("task", 1, [line]))
    for page in (before, after):
        task.passes(page)
    return left_by_pull(task.repository)


def test_a_name_that_has_become_ambiguous_is_reported(task):
    page = "<button onclick='did()'>Save</button>"
    assert "exact: true" in pulled_after(task, page, page + "<button>Save as</button>")


def test_no_exact_name_is_written_beside_an_icon_font(task):
    page = r"""<style>i::before { content: "\f0c7" }</style>
        <button onclick='did()'><i></i> %s</button> <button>Store as draft</button>"""
    assert "pattern" in pulled_after(task, page % "Save", page % "Store")
    assert FILE.read_text() == LINE


@pytest.mark.parametrize(("encoding", "is_written"), [("utf-8", True), ("latin-1", False)])
def test_a_name_beyond_ascii_goes_only_into_utf_8(repository, imported, encoding, is_written):
    file = FILE.with_name("test_a.py")
    text = f'# coding: {encoding}\npage.get_by_role("button", name="Save").click()\n'
    imported(text, file=file, line=2)
    repair(repository, "Übernehmen")
    assert ("Übernehmen" in left_by_pull(repository)) != is_written
    assert file.read_text(encoding) == (text.replace("Save", "Übernehmen") if is_written else text)
