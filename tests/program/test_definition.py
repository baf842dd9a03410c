import json

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from store import Program, diff
from store.program._definition import scope_of
from store.program._diff import align
from store.program._element import Fingerprints
from store.program._expectations import changes_expect
from store.program._text import fill_text, literal
from store.program._urls import origin_of, stored_url
from store.repository.ledger._entries import entry_adapter
from tests.builders import DONE, click, fill, program


def test_a_digest_covers_canonical_bytes_without_defaults():
    written = Program(name="a", format=1, steps=[click("Save", pinned=False)], expect=[])
    content = b'{"name":"a","steps":[{"action":"click","target":{"name":"Save","role":"button"}}]}'
    assert written.canonical() == content
    assert written.digest == "9d89ee31ab95ac8c6370565cc3ad47febe3c807580ac66d3347670395b18837d"


keys = st.text(
    st.characters(categories=["Lu", "Ll", "Lo"], max_codepoint=0xFFFF), min_size=1, max_size=4
)


@given(st.text(), st.dictionaries(keys, st.text(), max_size=4))
def test_canonical_bytes_are_those_of_rfc_8785(text, defaults):
    params = {name: {"default": value} for name, value in defaults.items()}
    made = program(fill("A", literal(text)), params=params)
    assert made.canonical() == rfc8785.dumps(made.plain())


def test_no_stored_model_can_hold_a_float_or_an_astral_key():
    schemas = [
        entry_adapter().json_schema(),
        Program.model_json_schema(),
        Fingerprints.model_json_schema(),
    ]
    assert '"type": "number"' not in json.dumps(schemas)
    with pytest.raises(ValidationError):
        program(params={"\U00010400": {}})


@given(st.text("{}'a ", max_size=12))
def test_a_sites_text_never_becomes_a_placeholder(text):
    assert fill_text(literal(text), {"a": "secret"}) == text


def test_models_are_frozen():
    with pytest.raises(ValidationError):
        program().steps[1].target.name = "Other"


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTPS://Example.com:443/a", "https://example.com"),
        ("http://user:pw@example.com:81", "http://example.com:81"),
        ("http://evil.example\\@example.com/", "http://evil.example"),
        ("http://bücher.example", "http://xn--bcher-kva.example"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
        ("file:///etc/hosts", None),
        ("http://a:port", None),
    ],
)
def test_origins_are_written_as_a_browser_writes_them(url, origin):
    assert origin_of(url) == origin


def test_rule_12_a_stored_url_loses_user_info_query_values_and_fragment():
    url = "https://me:pw@example.com/a@b?token=1&bare&q=2#key"
    assert stored_url(url) == "https://example.com/a@b?token=&q="


def test_an_output_never_widens_the_scope():
    read = {"action": "read", "target": {"role": "status"}, "into": "next"}
    made = program(read, {"action": "goto", "url": "{{next}}"})
    assert scope_of(made, {"site": "https://a.example"}) == ("https://a.example",)


@pytest.mark.parametrize(
    ("steps", "changed"),
    [
        ([click("A"), click("Other", expect=DONE)], False),
        ([click("New"), click("A"), click("B", expect=DONE)], False),
        ([click("A", expect=DONE), click("B")], True),
        ([click("A"), click("B", expect=[{"text": "Do"}])], True),
        ([click("A"), click("B")], True),
        ([click("B", expect=DONE), click("A")], False),
        ([click("New"), click("A"), click("Other", expect=DONE)], True),
    ],
)
def test_a_changed_expect_is_noticed(steps, changed):
    old, new = program(click("A"), click("B", expect=DONE)), program(*steps)
    assert changes_expect(old, new) == changed
    assert any(change.changes_expect for change in diff(old, new)) == changed


def test_one_checked_step_may_keep_its_place_and_another_its_content():
    old = program(click("A", expect=DONE), click("B", expect=DONE))
    new = program(click("Other", expect=DONE), click("New"), click("B", expect=DONE))
    assert not changes_expect(old, new)


_CHECKS = st.sampled_from([[], [], DONE, [{"text": "Other"}]])
_STEPS = st.lists(
    st.builds(click, st.sampled_from("AB"), expect=_CHECKS)
    | st.builds(fill, st.just("F"), st.just("x"), expect=_CHECKS),
    min_size=1,
    max_size=4,
)


@settings(max_examples=500)
@given(_STEPS, _STEPS)
def test_the_diff_and_the_ledger_agree_on_whether_an_expect_changed(before, after):
    old, new = program(*before), program(*after)
    marked = changes_expect(old, new)
    assert any(change.changes_expect for change in diff(old, new)) == marked
    pairs = list(align(old.steps, new.steps))
    assert [i for i, _ in pairs if i is not None] == list(range(len(old.steps)))
    assert [j for _, j in pairs if j is not None] == list(range(len(new.steps)))


@pytest.mark.parametrize(("name", "marked"), [("proof", True), ("site", False)])
def test_a_default_that_a_condition_uses_is_a_part_of_the_promise(name, marked):
    old = program(expect=[{"text": "{{proof}}"}], params={"proof": {"default": "Paid"}})
    new = old.copy_with(params=old.params | {name: old.params[name].copy_with(default="https://e")})
    assert changes_expect(old, new) == marked
    assert [change.changes_expect for change in diff(old, new)] == [marked]


def test_a_diff_lines_steps_up():
    old = program(click("A"), click("B"), click("C"))
    new = program(fill("F", "x"), click("A"), click("B"), click("D"), expect=DONE)
    assert [(c.place, c.changes_expect) for c in diff(old, new)] == [
        ("step 2 (fill)", False),
        ("step 5 (click) target", False),
        ("expect", True),
    ]
