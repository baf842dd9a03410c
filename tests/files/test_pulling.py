from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store import ProgramError, Step, Target, load_program
from store.files._pulling import pull
from store.files.formats._document import Document
from store.files.formats._patching import FileChange, StepChange, with_changes
from store.files.formats._reader import parse_program
from tests.builders import SITE, repair

HEAD = (
    f"params: {{site: {{default: '{SITE}'}}}}\nsteps:\n  - {{action: goto, url: '{{{{site}}}}'}}\n"
)
BLOCK = """\
  - action:   click  # the main one
    target:
      role: button
      name: 'Save'   # top right
      or_selector: "#a"  # a fallback

    # Must hold.
    expect: [{text: Done}]
"""
FLOW = "  - {action: click, target: { role: button,  name: Save }, expect: [{text: Done}]} # ok\n"
JSON = """{\n\t"name": "note",\n\t"steps": [{"action": "close_tab"},
\t\t{"action": "click", "target": {"name": "Save"}}]\n}"""


def patched(text, source="note.yaml", encoding="utf-8", **fields):
    document = Document.of(text.encode(encoding), source)
    step = Step(**document.data["steps"][1]).with_target(Target(role="button", **fields))
    return with_changes(document, FileChange({1: StepChange((), step, ())})).decode(encoding)


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_only_the_target_changes(newline, encoding):
    text = HEAD + BLOCK
    wanted = text.replace("'Save'", "'Keep'").replace(
        'or_selector: "#a"  # a fallback', "lookup_wait_ms: 3000"
    )
    found = patched(
        text.replace("\n", newline), encoding=encoding, name="Keep", lookup_wait_ms=3000
    )
    assert found == wanted.replace("\n", newline)
    assert patched(HEAD + FLOW, name="Keep") == HEAD + FLOW.replace("Save", "Keep")
    assert patched(JSON, "note.json", name="Keep") == JSON.replace(
        '"Save"', '"Keep", "role": "button"'
    )


@given(
    st.text("a: #,{}[]'\"&*!|>%@-?~é한😀\\", min_size=1).filter(str.strip),
    st.sampled_from([BLOCK, FLOW]),
)
def test_any_name_reads_back(name, step):
    text = patched(
        "name: note\n" + HEAD + step, name=name, within={"role": "row", "has_text": name}
    )
    target = parse_program(text.encode(), "note.yaml").steps[1].target
    assert (target.name, target.within.has_text) == (name, name)


def test_a_target_that_an_anchor_shares_is_left():
    shared = FLOW.replace("target: ", "target: &save ") + "  - {action: hover, target: *save}\n"
    with pytest.raises(ProgramError, match="cannot be changed alone"):
        patched(HEAD + shared, name="Keep")


def test_an_included_file_changes_only_when_all_its_programs_agree(local):
    Path("login.yaml").write_text(HEAD + FLOW)
    for name in "ab":
        Path(f"{name}.yaml").write_text(f"name: {name}\nsteps: [include: login.yaml]")
        local.add(load_program(f"{name}.yaml"))
    repair(local, "Store", "a")
    repair(local, "Keep", "a")
    written, [left] = pull(local, [Path("a.yaml")])
    assert (written, "disagree" in left, Path("login.yaml").read_text()) == ([], True, HEAD + FLOW)
    repair(local, "Keep", "b")
    assert len(pull(local, [Path()])[0]) == 1
    assert load_program("b.yaml") == local.get("b").definition
    assert pull(local, [Path()]) == ([], [])


def test_a_files_own_edit_is_kept(local):
    file = Path("note.yaml")
    file.write_text("name: note\n" + HEAD + FLOW + FLOW.replace("Save", "Next"))
    local.add(load_program(file))
    repair(local, "Store")
    file.write_text(file.read_text().replace("Next", "Mine"))
    assert "more than repairs" in pull(local, [file])[1][0]
    assert [step.target.name for step in load_program(file).steps[1:]] == ["Store", "Mine"]
