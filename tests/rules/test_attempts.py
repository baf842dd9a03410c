"""The edges of the rules for one repaired step: what is just allowed, and what just is not."""

from contextlib import nullcontext

import pytest

from store import Step, Target, assert_target_repair, patch_target
from store.rules import (
    ANY_CHANGE,
    BlockedChange,
    assert_attempt,
    assert_only_targets,
    target_key,
    values_at,
    why_unrepairable,
)
from tests.builders import DONE, SITE, button, click, fill, program, repaired
from tests.rules.records import refused, results

ROW = {"role": "row", "has_text": "Invoice 17"}
ASKED = {"proposal": {"step_index": 1, "tab_id": "", "ref": ""}}


def attempt(old, new, seen=(), blocked=(), rules=4, ceiling=10_000, **evidence):
    """A click on `old` is repaired to `new`. The element is as `new` says, and as `seen` says."""
    base = program({"action": "click", "target": old, "expect": DONE})
    element = {"role": new.get("role", "button"), "name": new.get("name", ""), "url": SITE + "/"}
    evidence = {"element": element | dict(seen)} | evidence
    facts = {"attempt": evidence, "rules": rules, "max_lookup_wait_ms": ceiling}
    record = repaired(base, to=Target(**new), **facts)[1]
    assert_attempt(base, record.repairs[0], record, blocked)


def link(href):
    return {"role": "link", "href": href}


# The old target, the new one, what the element has, and the code of the refusal.
EDGES = {
    "a container that stays": (button("A", within=ROW), button("B", within=ROW), {}, None),
    "a new or_selector": (button("A"), button("B", or_selector="a"), {}, "CONSTRAINT_LOOSENED"),
    "a live count that stays": (button("A {{#}}"), button("B {{#}}"), {"name": "B 4"}, None),
    "one of two live counts": (
        button("A {{#}} {{#}}"), button("B {{#}}"), {"name": "B 4"}, "CONSTRAINT_LOOSENED",
    ),
    "on screen, as asked": (button("A", in_viewport=True), button("B", in_viewport=True), {}, None),
    "off screen, if nothing is asked": (button("A"), button("B"), {"in_viewport": False}, None),
    "a test id that the element has lost": (button("A", test_id="a"), button("B"), {}, None),
    "no test id": (button("A"), button("B"), {"test_id": "b"}, None),
    "a text that stays": ({"text": "A"}, {"role": "button", "text": "B"}, {"name": "B"}, None),
    "no text": ({"text": "A"}, {"role": "button"}, {"name": "B"}, "CONSTRAINT_LOOSENED"),
    "a text that the element has lost": ({"text": "A"}, {"role": "button"}, {}, None),
    "a selector from nowhere": (button("A"), button("B", selector=".b"), {}, "STALE_REF"),
    "an id that is kept, for an element without one": (
        button("A", selector="#a"), button("B", selector="#a"), {}, None,
    ),
    "an id that is kept, for an element with another": (
        button("A", selector="#a"), button("B", selector="#a"), {"selector": "#b"}, "STALE_REF",
    ),
    "a slash at a path's end": (link("/a"), link("/b"), {"href": SITE + "/b/"}, None),
    "a longer path": (link("/a"), link("/b"), {"href": SITE + "/bX"}, "STALE_REF"),
    "a shorter path": (link("/a"), link("/bX"), {"href": SITE + "/b"}, "STALE_REF"),
    "a path that the browser encodes": (link("/a"), link("/é"), {"href": SITE + "/%C3%A9"}, None),
    "a long wait that stays": (
        button("A", lookup_wait_ms=20_000), button("B", lookup_wait_ms=20_000), {}, None,
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", EDGES)
def test_a_new_target_keeps_the_old_limits_and_describes_its_element(case):
    old, new, seen, code = EDGES[case]
    with refused(code) if code else nullcontext() as caught:
        attempt(old, new, seen)
    assert not caught or caught.value.step_index == 1


@pytest.mark.parametrize(
    ("target", "seen", "code"),
    [
        (button("A"), {"href": "https://other.example/"}, "OUT_OF_SCOPE"),
        (button("A"), {"sensitive": "card"}, "SENSITIVE"),
        (button("A"), {"name": "B"}, "STALE_REF"),
        (button("A", selector="a:first-child"), {}, "NOT_UNIQUE"),
    ],
)
def test_a_steps_own_target_that_was_only_late_is_no_guess_unless_proposed(target, seen, code):
    late = target | {"lookup_wait_ms": 900}
    attempt(target, late, seen)
    with refused(code):
        attempt(target, late, seen, **ASKED)


def test_an_ambiguous_target_may_be_narrowed():
    attempt(button("A"), button("B"), ambiguous=True)


def test_a_repair_with_no_wait_meets_a_ceiling_of_zero():
    attempt(button("A"), button("B"), ceiling=0)


def test_an_attempt_without_a_new_target_is_stale():
    with refused("STALE_REF"):
        attempt(button("A"), button("B"), new_target=None)


@pytest.mark.parametrize(("rules", "is_allowed"), [(2, False), (3, True), (4, True)])
def test_from_version_3_an_earlier_target_is_judged_by_its_own_limits(rules, is_allowed):
    with nullcontext() if is_allowed else refused("STALE_REF"):
        attempt(button("A"), button("B", selector=".b"), rules=rules, known=True)


def test_a_refusal_says_what_was_expected():
    for old, new in ((button("A"), {"name": "B"}), ({"name": "A"}, button("B"))):
        with refused("ROLE_CHANGED", "is a link, not a button"):
            attempt(old, new, {"role": "link"})
    with refused("ROLE_CHANGED", "is a link, not a button"):
        attempt(button("A"), {"role": "link", "name": "B"})
    with refused("SENSITIVE", "a card field"):
        attempt(button("A"), button("B"), {"sensitive": "card"})
    with refused("SENSITIVE", "a plain field"):
        attempt(button("A"), button("B"), old_element={"role": "button", "sensitive": "card"})


@pytest.mark.parametrize("value", ["milk", "{{who}}"])
def test_a_field_needs_to_be_sensitive_only_if_its_own_value_is_a_secret(value):
    params = {"key": {"secret": True}, "who": {"default": "Ann"}}
    base = program(fill("Note", value, expect=DONE), params=params)
    record = repaired(base)[1]
    assert_attempt(base, record.repairs[0], record, ())


def test_a_bar_covers_its_own_target_or_any_and_says_why():
    own, other = (target_key(Target(**button(name))) for name in "BC")
    attempt(button("A"), button("B"), blocked=[BlockedChange(1, other)])
    for bars, why in (
        (
            [BlockedChange(1, other, why="Bo said no"), BlockedChange(1, own, why="Ann said no")],
            "Ann said no",
        ),
        ([BlockedChange(1, ANY_CHANGE), BlockedChange(1, other, why="Bo said no")], "Bo said no"),
        ([BlockedChange(1, own)], "a person ruled it out"),
    ):
        with refused("REJECTED", f": {why}."):
            attempt(button("A"), button("B"), blocked=bars)


@pytest.mark.parametrize("flag", ["pinned", "optional"])
def test_a_step_that_is_never_repaired_says_why(flag):
    base = program(click("Save", **{flag: True}), expect=DONE)
    assert f"is {flag}," in why_unrepairable(base, 1)[1]
    record = repaired(base)[1]
    with refused("PINNED") as caught:
        assert_attempt(base, record.repairs[0], record, ())
    assert caught.value.step_index == 1


def test_a_key_neither_gains_nor_loses_a_target_by_a_repair():
    bare, aimed = (Step(action="press", key="a", target=each) for each in (None, button("A")))
    for old, new in ((bare, aimed), (aimed, bare), (bare, bare)):
        with refused("NOT_TARGET_ONLY", "and nothing else"):
            assert_target_repair(old, new)
    with refused("NOT_TARGET_ONLY"):
        patch_target(bare, aimed.target)


BASE = program(click("Open"), click("Save", expect=DONE))


@pytest.mark.parametrize(
    ("candidate", "code"),
    [
        (program(click("Open")), "NOT_TARGET_ONLY"),
        (BASE.copy_with(description="other"), "NOT_TARGET_ONLY"),
        (program(click("Open"), click("Save")), "NOT_TARGET_ONLY"),
        (BASE.plain(), "NOT_TARGET_ONLY"),
        (BASE.with_step(1, Step(action="click", target={"name": "Open"})), "ROLE_CHANGED"),
    ],
)
def test_two_definitions_may_differ_only_in_their_targets(candidate, code):
    assert_only_targets(BASE, program(click("Show"), click("Keep", expect=DONE)))
    with refused(code):
        assert_only_targets(BASE, candidate)


def test_a_value_is_what_the_last_read_before_the_step_gave():
    read = {"action": "read", "target": button("A"), "into": "x"}
    base = program(read, read, read, click("Save", expect=DONE))
    steps = results(5, _0={"output": "no read"}, _1={"output": "a"}, _3={"output": "c"})
    run = repaired(base, index=4, steps=steps, outputs={"x": "c", "table": [["1"]]})[1]
    assert [values_at(base, run, index)["x"] for index in (2, 3, 4)] == ["a", "a", "c"]
    assert values_at(base, run, 4).keys() == {"site", "x"}
