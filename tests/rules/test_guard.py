import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import ValidationError

from store import Step, Target, assert_target_repair, patch_target
from store.program._steps import Click
from store.rules._blocking import BlockedChange, target_key
from store.rules._guard import assert_attempt, by_position
from tests.builders import DONE, SITE, button, click, fill, program, refused, repaired

names = st.sampled_from(["Save", "Send", "저장", "a b"])
targets = st.builds(button, names)
conditions = st.one_of(
    *(st.fixed_dictionaries({key: names}) for key in ("text", "no_text", "url", "title")),
    *(st.fixed_dictionaries({key: targets}) for key in ("visible", "hidden")),
    st.fixed_dictionaries({"count": st.integers(0, 2), "target": targets}),
)
OWN_FIELDS = {"fill": "value", "type": "value", "press": "key", "upload": "file", "read": "into"}


@st.composite
def steps(draw):
    action = draw(st.sampled_from(["click", "hover", "check", "download", *OWN_FIELDS]))
    step = {"action": action, "target": draw(targets)}
    step |= {OWN_FIELDS[action]: draw(names)} if action in OWN_FIELDS else {}
    extras = {
        "expect": st.lists(conditions, max_size=2),
        "pinned": st.booleans(),
        "optional": st.booleans(),
        "dialog": st.fixed_dictionaries({"answer": st.sampled_from(["accept", "dismiss"])}),
    }
    try:
        return Step.model_validate(step | draw(st.fixed_dictionaries({}, optional=extras)))
    except ValidationError:
        assume(False)


@given(steps(), steps(), st.data())
def test_rule_1_no_change_outside_the_target_gets_through(original, other, data):
    field = data.draw(st.sampled_from(sorted(vars(other).keys() - {"target"})))
    candidate = patch_target(original, other.target).model_copy(update={field: vars(other)[field]})
    if field in vars(original) and vars(original)[field] == vars(other)[field]:
        assert_target_repair(original, candidate)
    else:
        with refused("PROGRAM_REPAIR_NOT_TARGET_ONLY"):
            assert_target_repair(original, candidate)


def test_rule_1_protects_a_field_that_is_added_later():
    class Later(Click):
        force: bool = False

    with refused("PROGRAM_REPAIR_NOT_TARGET_ONLY"):
        assert_target_repair(Later(**click("Save")), Later(**click("Store", force=True)))


def test_rule_1_a_target_inside_an_expect_belongs_to_the_expect():
    old, new = (Step(**click("Save", expect=[{"visible": button(name)}])) for name in "AB")
    with refused("PROGRAM_REPAIR_NOT_TARGET_ONLY"):
        assert_target_repair(old, new)


def test_rule_1_a_step_without_a_target_cannot_be_patched():
    with refused("PROGRAM_REPAIR_NOT_TARGET_ONLY"):
        patch_target(Step(action="goto", url=SITE), Target(name="Save"))


ROW = {"role": "row", "has_text": "Invoice 17"}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (button("A"), {"role": "link", "name": "A"}, "ROLE_CHANGED"),
        (button("A"), {"name": "B"}, "ROLE_CHANGED"),
        (button("A", within=ROW), button("B"), "CONSTRAINT_LOOSENED"),
        (button("A", within=ROW), button("A", within={"role": "row"}), "CONSTRAINT_LOOSENED"),
        (button("A", inViewport=True), button("B"), "CONSTRAINT_LOOSENED"),
        (button("Pay {{who}}"), button("Pay"), "CONSTRAINT_LOOSENED"),
        (button("Pay {{who}}"), button("Pay", test_id="{{who}}"), "CONSTRAINT_LOOSENED"),
        (button("Pay"), button("Pay {{password}}"), "CONSTRAINT_LOOSENED"),
    ],
)
def test_rule_2_known_limits_stay(old, new, code):
    with refused(f"PROGRAM_REPAIR_{code}"):
        assert_target_repair(Step(action="click", target=old), Step(action="click", target=new))


def test_rule_2_a_role_may_be_learned_and_a_container_added():
    step = Step(action="click", target={"name": "A"})
    patched = patch_target(step, Target(**button("B", within=ROW)))
    assert_target_repair(step, patched)
    assert patched.target.within.has_text == "Invoice 17"


def element(**fields):
    return {"element": {"role": "button", "name": "Save changes", "url": SITE + "/"} | fields}


def proposal(**fields):
    return {"proposal": {"step_index": 1, "tab_id": "", "ref": ""} | fields}


BREACHES = {
    "rule_1_other_start": ({"old_target": button("Other")}, "NOT_TARGET_ONLY"),
    "rule_2_role": (element(role="link"), "ROLE_CHANGED"),
    "rule_2_container": (element(in_container=False), "CONSTRAINT_LOOSENED"),
    "rule_2_name_dropped": ({"new_target": {"role": "button"}}, "CONSTRAINT_LOOSENED"),
    "rule_3_gone": ({"element": None}, "STALE_REF"),
    "rule_3_other_ref": (proposal(ref="e9"), "STALE_REF"),
    "rule_3_imagined_name": (element(name="Delete"), "STALE_REF"),
    "rule_3_frame": (element(url="https://notes.example.net/"), "OUT_OF_SCOPE"),
    "rule_3_link": (element(href="https://other.example/"), "OUT_OF_SCOPE"),
    "rule_3_sensitive": (element(sensitive="card"), "SENSITIVE"),
    "rule_3_less_sensitive": (
        {"old_element": {"role": "button", "sensitive": "card"}},
        "SENSITIVE",
    ),
    "rule_3_two_matches": ({"matches": 2}, "NOT_UNIQUE"),
    "rule_3_position": (
        {"new_target": button("Save changes", selector="a:nth-child(2)")},
        "NOT_UNIQUE",
    ),
    "rule_4_step": (proposal(step_index=0), "STEP_MISMATCH"),
    "rule_4_tab": (proposal(tab_id="tab-2"), "STEP_MISMATCH"),
    "rule_5_long_wait": (proposal(lookup_wait_ms=10_001), "WAIT_TOO_LONG"),
    "rule_5_ambiguity": (
        {"ambiguous": True, "new_target": button("Save", lookup_wait_ms=900)},
        "TARGET_UNCHANGED",
    ),
    "rule_5_nothing_new": ({"new_target": button("Save")}, "TARGET_UNCHANGED"),
    "rule_6_dispatched": ({"already_dispatched": True}, "ALREADY_DISPATCHED"),
    "rule_11_rejected": ({"was_rejected": True}, "REJECTED"),
    "rule_12_secret": ({"new_target": button("Save [redacted]")}, "SENSITIVE"),
    "the_first_code_wins": (element(role="link") | proposal(step_index=0), "STEP_MISMATCH"),
}


def check(base, blocked=(), **facts):
    record = repaired(base, **facts)[1]
    assert_attempt(base, record.repairs[0], record, blocked)


@pytest.mark.parametrize("case", BREACHES)
def test_an_attempt_is_refused(case):
    check(program())
    with refused(f"PROGRAM_REPAIR_{BREACHES[case][1]}"):
        check(program(), attempt=BREACHES[case][0])


def test_rule_2_an_element_off_screen_does_not_meet_in_viewport():
    base = program({"action": "click", "target": button("Save", in_viewport=True), "expect": DONE})
    with refused("PROGRAM_REPAIR_CONSTRAINT_LOOSENED"):
        check(base, attempt=element(in_viewport=False))


def test_rule_3_without_a_fingerprint_a_secret_needs_a_sensitive_field():
    base = program(fill("Key", "{{key}}", expect=DONE), params={"key": {"secret": True}})
    check(base, attempt=element(role="textbox", sensitive="password"))
    with refused("PROGRAM_REPAIR_SENSITIVE"):
        check(base)


def test_rule_9_nothing_is_guessed_on_a_pinned_or_unwitnessed_step():
    with refused("PROGRAM_REPAIR_PINNED"):
        check(program(click("Save", pinned=True, expect=DONE)))
    with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
        check(program(click("Open", expect=DONE), click("Save")), index=2)


def test_rule_11_a_target_is_blocked_on_its_own_step_only():
    target = Target(**button("Save changes", lookup_wait_ms=5))
    check(program(), [BlockedChange(2, target_key(target))])
    with refused("PROGRAM_REPAIR_REJECTED"):
        check(program(), [BlockedChange(1, target_key(target))])


@pytest.mark.parametrize(
    "selector", ["li:first-child", "xpath=//a[2]", "(//a)[last()]", "x >> //b[1]"]
)
def test_positional_selectors_are_known(selector):
    assert by_position(selector)
    assert not by_position('input[name="rows[0]"]')
