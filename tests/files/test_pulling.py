import os
import re
import resource
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from store import ProgramError, Step, Target, load_program
from store.files import add_file
from store.files._merging import merge
from store.files._pulling import _step_updates, _text_of, pull
from store.files._rewriting import rewrite
from store.files.formats import program_file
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
    wanted = text.replace("name: 'Save'", "# a fallback\n      name: 'Keep'").replace(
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
    written, [left], _ = pull(local, [Path("a.yaml")])
    assert (written, "disagree" in left, Path("login.yaml").read_text()) == ([], True, HEAD + FLOW)
    repair(local, "Keep", "b")
    assert len(pull(local, [Path()])[0]) == 1
    assert load_program("b.yaml") == local.get("b").definition
    assert pull(local, [Path()]) == ([], [], False)


def test_a_files_own_edit_is_kept(local):
    file = Path("note.yaml")
    file.write_text("name: note\n" + HEAD + FLOW + FLOW.replace("Save", "Next"))
    local.add(load_program(file))
    repair(local, "Store")
    file.write_text(file.read_text().replace("Next", "Mine"))
    assert "has changes that" in pull(local, [file])[1][0]
    assert [step.target.name for step in load_program(file).steps[1:]] == ["Store", "Mine"]


def test_a_file_that_cannot_be_merged_is_left_and_named_and_the_others_are_written(local, command):
    for name in ("note", "other"):
        Path(f"{name}.yaml").write_text(
            f"name: {name}\n" + HEAD + FLOW + FLOW.replace("Save", "Go")
        )
    command("add", ".")
    for name in ("note", "other"):
        repair(local, "Store", name)
    Path("note.yaml").write_text(text := "name: note\n" + HEAD + FLOW.replace("Save", "Go"))
    head = local.get("note").definition
    local.add(head.copy_with(steps=(*head.steps[:2], Step(action="reload"), head.steps[2])))
    assert "note.yaml was not changed" in command("pull", ".", status=1).stdout
    assert (Path("note.yaml").read_text(), "Store" in Path("other.yaml").read_text()) == (
        text,
        True,
    )


def test_add_undoes_only_what_the_same_person_added_from_the_same_file(local, command):
    def add(text, *flags, status=0):
        Path("note.yaml").write_text("name: note\n" + HEAD + text)
        return command("add", "note.yaml", *flags, status=status)

    for text in (FLOW, FLOW * 2, FLOW):
        add(text)
    add(FLOW * 3, "--force", "--actor", "colleague")
    assert "by colleague" in add(FLOW, status=2).stderr
    local.add(local.get("note").definition.copy_with(description="from `store edit`"))
    assert "description" in add(FLOW * 3, status=2).stderr


PAYS = "name: note\n" + HEAD + "  - {action: fill, target: {name: Amount}, value: '%s'}\n" * 2


def added(store, text, actor, name="note.yaml"):
    Path(name).write_text(text)
    add_file(store, load_program(name), force=True, reason="", actor=actor, source=name)


@pytest.mark.parametrize("values", [("100", "rent"), ("100", "May")])
def test_a_revert_of_what_a_colleague_added_is_left_and_named(local, values):
    added(local, PAYS % ("100", "rent"), "ann")
    added(local, PAYS % ("900", "May"), "ann")
    (file := Path("note.yaml")).write_text(PAYS % values)
    _, [told], has_left_it = pull(local, [file], "nightly")
    assert (has_left_it, file.read_text()) == (True, PAYS % values)
    assert 'value is "100", not "900"' in told
    assert not pull(local, [file], "ann").has_left_a_file
    assert file.read_text() == PAYS % values


def test_a_file_with_half_of_a_change_is_left(local):
    added(local, PAYS % ("100", "rent"), "ann")
    added(local, PAYS % ("900", "May"), "bo", "elsewhere.yaml")
    (file := Path("note.yaml")).write_text(PAYS % ("100", "May"))
    assert (pull(local, [file]).has_left_a_file, "900" in file.read_text()) == (True, False)


def test_a_job_whose_pull_was_never_committed_does_not_take_its_file_for_a_revert(local):
    in_git = "name: note\n" + HEAD + FLOW
    added(local, in_git, "nightly")
    repair(local, "Store")
    in_git += "description: changed in git\n"
    added(local, in_git.replace("Save", "Store"), "nightly")
    (file := Path("note.yaml")).write_text(in_git)
    _, [told], has_left_it = pull(local, [file], "nightly")
    assert (has_left_it, "may revert note@2" in told) == (True, True)


def test_a_changed_value_is_named(local):
    added(local, PAYS % ("100", "rent"), "ann")
    added(local, PAYS % ("900", "rent") + "description: Rent", "bo", "elsewhere.yaml")
    assert [each.words for each in pull(local, [Path("note.yaml")]).written] == [
        'fill "Amount": `value` "100" -> "900"',
        '`description` absent -> "Rent"',
    ]


@pytest.mark.parametrize("room", [0, -1])
def test_a_full_disk_leaves_the_file_whole_and_no_copy(tmp_path, room):
    (file := tmp_path / "note.yaml").write_bytes(old := b"a" * 100_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) + room, limits[1]))
    try:
        with pytest.raises(ProgramError, match="Cannot write"):
            rewrite(file, old, b"b" * 100_010)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (old, [file])


@pytest.mark.parametrize("replaces", [True, False])
def test_a_new_step_after_an_include_goes_into_the_programs_own_file(local, replaces):
    Path("login.yaml").write_text(HEAD)
    for name in "ab":
        Path(f"{name}.yaml").write_text(f"name: {name}\nsteps:\n  - include: login.yaml\n" + FLOW)
        head = local.add(load_program(f"{name}.yaml")).definition
        new = Step(action="hover", target={"text": name}, expect=[{"text": "Menu"}])
        local.add(head.copy_with(steps=(head.steps[0], new, *head.steps[1 + replaces :])))
    assert not pull(local, [Path()]).left
    assert (load_program("b.yaml"), Path("login.yaml").read_text()) == (
        local.get("b").definition,
        HEAD,
    )


def test_owner_mode_and_links_stay(local):
    file = Path("note.yaml")
    file.write_text("name: note\n" + HEAD + FLOW)
    file.chmod(0o640)
    os.link(file, "deployed")
    local.add(load_program(file))
    repair(local, "Store")
    before = file.stat()
    pull(local, [file])
    assert (file.stat()[:6], "Store" in Path("deployed").read_text()) == (before[:6], True)


STYLES = (
    "  - {{action: click, target: {{role: button, name: {0}}}{1}}}  # on {0}\n",
    "  # above {0}\n  - action: click\n    target:\n      # in {0}\n      role: button\n"
    "      name: {0}  # by {0}\n{2}",
    "  - action: fill\n    target: {{name: {0}}}\n{2}    value: |  # of {0}\n      a # b\n\n",
)
EDITS = st.lists(
    st.tuples(st.sampled_from(["rename", "check", "uncheck", "insert", "drop"]), st.integers(0, 5)),
    max_size=3,
    unique_by=lambda each: each[1],
)


def edited(steps, edits, side):
    """Each step is a name, a style and a condition."""
    steps = [[each] for each in steps]
    for kind, index in edits:
        [(name, style, check)] = steps[index]
        steps[index] = {
            "rename": [(f"{name}{side}", style, check)],
            "check": [(name, style, f"{side}{index}")],
            "uncheck": [(name, style, "")],
            "insert": [(name, style, check), (f"New{side}{index}", 0, "")],
            "drop": [],
        }[kind]
    return [step for each in steps for step in each]


def as_text(steps):
    def one(name, style, check):
        inline = f", expect: [{{text: {check}}}]" * bool(check)
        block = f"    expect:\n      - {{text: {check}}}  # checks {name}\n" * bool(check)
        return STYLES[style].format(name, inline, block)

    return "name: note\n" + HEAD + "".join(one(*each) for each in steps)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=6, max_size=6), EDITS, EDITS)
@settings(max_examples=300)
def test_random_edits_on_both_sides_lose_nothing(looks, ours, theirs):
    start = [(f"B{n}", style, f"C{n}" * checks) for n, (style, checks) in enumerate(looks)]
    texts = [as_text(edited(start, *each)) for each in (((), ""), (ours, "f"), (theirs, "h"))]
    base, file, head = (parse_program(each.encode(), "note.yaml") for each in texts)
    merged = merge(base, file, head)
    are_apart = all(abs(a - b) > 3 for _, a in ours for _, b in theirs)
    assert not (are_apart and merged.conflicts)
    if merged.conflicts:
        return

    def words(program):
        return set(re.findall(r"\b(?:B\d\w?|C\d|[fh]\d|New\w+)", program.model_dump_json()))

    was, mine, now = map(words, (base, file, head))
    assert words(merged.program) == (mine & now) | (mine - was) | (now - was)
    assert merge(head, merged.program, head).program == merged.program

    Path("note.yaml").write_text(texts[1])
    opened = program_file(Path("note.yaml"))
    updates = {place: [update] for place, update in _step_updates(opened, merged)}
    written = _text_of(updates, (opened, merged)).new or texts[1].encode()
    assert parse_program(written, "note.yaml") == merged.program
    comments = (re.findall(r"# \w+ \w+", each) for each in (texts[1], written.decode()))
    assert len(set(map(frozenset, comments))) == 1
