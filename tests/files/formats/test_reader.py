import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store import load_program
from store.files.formats._reader import parse_program
from store.files.formats._writer import as_json, as_yaml
from store.program._text import literal
from tests.builders import fill, program, refused

CLEAN = """\
name: note
params:
  who: {default: "no"}
steps:
  - {action: goto, url: "https://notes.example/"}
  - action: fill
    target: {role: textbox, name: 제목, in_viewport: true}
    value: "04524"
  - action: double_click
    target: {role: button, name: "1.10"}
    expect: [{text: "2024-01-02"}]
"""


def read(text, source="note.yaml"):
    return parse_program(text if isinstance(text, bytes) else text.encode(), source)


AS_SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "comments": "# notes\n---\n" + CLEAN.replace("note\n", "note  # the name\n") + "---\n",
    "decomposed Hangul": unicodedata.normalize("NFD", CLEAN),
    "letter case": CLEAN.replace("fill", "Fill").replace("textbox", "TextBox"),
    "camelCase": CLEAN.replace("in_viewport", "inViewport").replace("double_click", "doubleClick"),
    "no quotes": CLEAN.replace('"', ""),
    "yes for true": CLEAN.replace("true", "yes"),
    "keys left empty": CLEAN + "expect:\nscope:\n",
    "format given": "format: 1\n" + CLEAN,
    "anchors": CLEAN.replace("target: {role: button,", "target: {<<: &b {role: button},"),
}


@pytest.mark.parametrize("case", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_same_program(case):
    assert read(AS_SAVED[case]) == read(CLEAN)


def test_text_stays_as_typed():
    made = read(AS_SAVED["no quotes"])
    typed = made.params["who"].default, made.steps[1].value, made.steps[2].target.name
    assert (*typed, made.steps[2].expect[0].text) == ("no", "04524", "1.10", "2024-01-02")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_keeps_numbers_as_typed(encoding):
    text = as_json(read(CLEAN)).replace('"1.10"', "1.10").replace("  ", "\t")
    assert read(text.encode(encoding), "note.json") == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "value:",
            "valeu:",
            "line 8: step 2, valeu: the key 'valeu' is not known here. Did you mean 'value'?",
        ),
        ("fill", "fil", "line 6: step 2, action: 'fil' is not an action. Did you mean 'fill'?"),
        (
            "button",
            "buton",
            "line 10: step 3, target.role: 'buton' is not an ARIA role. Did you mean 'button'?",
        ),
        (
            "04524",
            "{{woh}}",
            "line 8: step 2, value: {{woh}} is not declared under params. Did you mean 'who'?",
        ),
        ('"04524"', "{{who}}", "line 8: text that starts with {{ needs quotes"),
        ('    value: "04524"\n', "", "line 6: step 2: the key 'value' is missing"),
        ("name: note", "name: note\nname: again", "line 2: the key 'name' is repeated"),
        ("{text:", "{txet:", "Did you mean 'text'?"),
        (
            "https://notes.example/",
            "file:///etc/hosts",
            "line 5: step 1, url: goto takes a whole http",
        ),
        ('"no"}', '"no", secret: true}', "line 3: params.who: a secret has no default"),
        ("true}", "true, inViewport: false}", "line 7: step 2, target.inViewport"),
        (
            "    expect",
            "    optional: true\n    expect",
            "an optional step needs a target, and has no expect",
        ),
        ('"2024-01-02"', '" "', "line 11: step 3, condition 1, text: must be some text"),
        ("name: note", "format: 2\nname: note", "reads format 1 only"),
        ("name: note", "name: note@2", "end like a version"),
        ('"04524"', "!important", "needs quotes"),
        ("steps:", "steps: [", "this is not valid YAML"),
        ("steps:", "---\nsteps:", "line 5: a second document"),
    ],
)
def test_bad_input_names_the_file_the_place_and_the_cause(old, new, message):
    with refused("PROGRAM_INVALID") as caught:
        read(CLEAN.replace(old, new))
    assert caught.value.message.startswith("note.yaml")
    assert message in caught.value.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"name": "a",\n"name": "b"}', "line 3: the key 'name' is repeated"),
        ('{"name": "a",\n"steps": [\n{"action": "jump"}]}', "line 3: step 1, action"),
        ('{"name": "a",\n}', "line 2: this is not JSON"),
        ('{"name": "\\ud800"}', "not valid Unicode"),
        ("[" * 100_000, "nested deeper"),
        ("[]", "holds no program"),
    ],
    ids=range(6),
)
def test_bad_json_names_the_cause(text, message):
    with refused("PROGRAM_INVALID") as caught:
        read(text, "note.json")
    assert message in caught.value.message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
LIMITS = {
    "5 MB": " " * 5_000_001,
    "5,000 steps": json.dumps({"name": "a", "steps": [{"action": "close_tab"}] * 5001}),
    "nested deeper": "[" * 100,
    "nest": "[" * 100_000,
    "aliases": BOMB,
    "names no anchor": "a: &a [*a]",
    "Save it as UTF-8": "name: caf\xe9",
}


@pytest.mark.parametrize("message", LIMITS)
def test_a_file_past_a_limit_is_refused(message, tmp_path):
    (tmp_path / "big.yaml").write_text(LIMITS[message], encoding="latin-1")
    with refused("PROGRAM_INVALID") as caught:
        load_program("big.yaml")
    assert message in caught.value.message


@given(st.text() | st.sampled_from(["no", "~", "null", "", "1.10", "a: b", "- x", "<<"]))
def test_what_is_written_reads_back_the_same(text):
    made = program(fill("A", literal(unicodedata.normalize("NFC", text))))
    assert read(as_yaml(made)) == made
    assert read(as_json(made), "note.json") == made
