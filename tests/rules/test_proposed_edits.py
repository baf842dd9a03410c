"""What a run could propose by itself under versions 3 and 4 of the rules."""

import pytest

from store.program import Move
from store.rules import assert_proposable
from tests.builders import DONE, button, click, fill, program
from tests.rules.records import refused

OPEN, NOTE, SAVE = click("Open"), fill("Note", "milk"), click("Save", expect=DONE)
SHOWN = [{"text": "Shown"}]
ACCEPT = {"answer": "accept"}
SIZE = {"action": "select", "target": {"role": "combobox", "name": "Size"}, "value": "Large"}
LARGE = {"action": "click", "target": {"role": "option", "name": "Large"}}
THERE = {"action": "goto", "url": "{{site}}/there"}


def doing(action, name="Menu", **fields):
    return click(name, **fields) | {"action": action}


def move(kind, index, origin=None):
    return Move(kind=kind, step_index=index, origin=origin)


def drop(origin):
    return move("drop", origin, origin)


# Each case has the old steps, the new steps and the moves. A goto is step 0.
BY_BOTH = {
    "another control": ([SAVE], [click("Keep", expect=DONE)], [move("use", 1)]),
    "an opener": ([SAVE], [OPEN, SAVE], [move("open", 1)]),
    "a dismissal": ([SAVE], [OPEN, SAVE], [move("dismiss", 1)]),
    "a confirmation that takes the conditions": (
        [SAVE], [click("Save"), click("Yes", expect=DONE)], [move("confirm", 2)],
    ),
    "a confirmation that leaves them": ([SAVE], [SAVE, click("Yes")], [move("confirm", 2)]),
    "a click that is dropped": ([OPEN, SAVE], [SAVE], [drop(1)]),
    "a hover that is dropped": ([doing("hover"), SAVE], [SAVE], [drop(1)]),
    "a new dialog": ([SAVE], [SAVE | {"dialog": ACCEPT}], [move("accept", 1)]),
    "an opener before a pinned step": (
        [SAVE | {"pinned": True}], [OPEN, SAVE | {"pinned": True}], [move("open", 1)],
    ),
}  # fmt: skip
FROM_VERSION_4 = {
    "a hover that opens": ([SAVE], [doing("hover"), SAVE], [move("open", 1)]),
    "a word that confirms": ([SAVE], [NOTE, SAVE], [move("confirm", 1)]),
    "a box that confirms": ([SAVE], [doing("check"), SAVE], [move("confirm", 1)]),
    "a goto on the same site": ([SAVE], [THERE, SAVE], [move("goto", 1)]),
    "a goto that takes the conditions": (
        [SAVE], [click("Save"), THERE | {"expect": DONE}], [move("goto", 2)],
    ),
    "two clicks for a select": ([SIZE, SAVE], [click("Size"), LARGE, SAVE], [move("choose", 2)]),
    "an option by its text": (
        [SIZE], [click("Size"), LARGE | {"target": {"text": "Large"}}], [move("choose", 2)],
    ),
    "an option that takes the conditions": (
        [SIZE | {"expect": DONE}], [click("Size"), LARGE | {"expect": DONE}], [move("choose", 2)],
    ),
    "a dialog that is gone": ([SAVE | {"dialog": ACCEPT}], [SAVE], [move("unask", 1)]),
    "a dropped step's conditions on the one before": (
        [click("Open", expect=SHOWN), SAVE], [click("Open", expect=SHOWN + DONE)], [drop(2)],
    ),
}  # fmt: skip
BY_NEITHER = {
    "a weaker condition": ([SAVE], [click("Save", expect=[{"text": "D"}])], []),
    "a new condition on a confirmation": (
        [SAVE], [SAVE, click("Yes", expect=SHOWN)], [move("confirm", 2)],
    ),
    "another condition on a confirmation": (
        [SAVE], [click("Save"), click("Yes", expect=SHOWN)], [move("confirm", 2)],
    ),
    "the only condition dropped with its step": ([OPEN, SAVE], [OPEN], [drop(2)]),
    "a condition on an opener": (
        [click("Open", expect=DONE), SAVE], [click("Menu", expect=DONE), SAVE],
        [drop(1), move("open", 1)],
    ),
    "a condition that moves to the step before": (
        [OPEN, SAVE], [click("Open", expect=DONE), click("Save")], [],
    ),
    "a condition that moves past a confirmation": (
        [SAVE, OPEN], [click("Save"), click("Yes"), click("Open", expect=DONE)],
        [move("confirm", 2)],
    ),
    "one of two conditions that moves": (
        [click("Save", expect=SHOWN + DONE)],
        [click("Save", expect=SHOWN), click("Yes", expect=DONE)], [move("confirm", 2)],
    ),
    "another value": ([NOTE], [fill("Note", "wine")], []),
    "another action": ([OPEN], [doing("hover", "Open")], []),
    "a parameter in a target": ([click("{{who}}")], [OPEN], []),
    "a step that no move inserts": ([SAVE], [SAVE, OPEN], []),
    "a step that a move only uses": ([SAVE], [OPEN, SAVE], [move("use", 1)]),
    "a step that no move drops": ([SAVE, OPEN], [SAVE], [move("use", 2, 2)]),
    "an opener that types": ([SAVE], [NOTE, SAVE], [move("open", 1)]),
    "a later opener that types": ([SAVE], [OPEN, SAVE, NOTE], [move("open", 1), move("open", 3)]),
    "a dismissal that hovers": ([SAVE], [doing("hover"), SAVE], [move("dismiss", 1)]),
    "a choice that types": ([SAVE], [NOTE, SAVE], [move("choose", 1)]),
    "an opener with a dialog": ([SAVE], [OPEN | {"dialog": ACCEPT}, SAVE], [move("open", 1)]),
    "an opener that is pinned": ([SAVE], [OPEN | {"pinned": True}, SAVE], [move("open", 1)]),
    "a goto to another site": (
        [SAVE], [THERE | {"url": "https://other.example/"}, SAVE], [move("goto", 1)],
    ),
    "a fill that is dropped": ([NOTE, SAVE], [SAVE], [drop(1)]),
    "a pinned step that is dropped": ([OPEN | {"pinned": True}, SAVE], [SAVE], [drop(1)]),
    "another control for a pinned step": (
        [OPEN | {"pinned": True}], [click("Menu", pinned=True)], [move("use", 1)],
    ),
    "another option": (
        [SIZE], [click("Size"), LARGE | {"target": button("Small")}], [move("choose", 2)],
    ),
    "a select that is opened by a hover": ([SIZE], [doing("hover"), LARGE], [move("choose", 2)]),
    "a select with no choice": ([SIZE], [click("Size"), LARGE], [move("confirm", 2)]),
    "a choice for a hover": ([doing("hover")], [click("Menu"), LARGE], [move("choose", 2)]),
    "a select whose dialog is answered with a text": (
        [SIZE], [click("Size", dialog=ACCEPT | {"value": "x"}), LARGE], [move("choose", 2)],
    ),
    "a select that takes a later condition": (
        [SIZE, SAVE], [click("Size", expect=DONE), LARGE, click("Save")], [move("choose", 2)],
    ),
    "a text for a new prompt": (
        [SAVE], [SAVE | {"dialog": ACCEPT | {"value": "x"}}], [move("accept", 1)],
    ),
    "another answer": (
        [SAVE | {"dialog": {"answer": "dismiss"}}], [SAVE | {"dialog": ACCEPT}], [move("unask", 1)],
    ),
    "a dialog that no move takes away": ([SAVE | {"dialog": ACCEPT}], [SAVE], [move("use", 1)]),
    "a key that gains a target": (
        [{"action": "press", "key": "Enter"}], [doing("press", key="Enter")], [move("use", 1)],
    ),
    "a key that loses its target": (
        [doing("press", key="Enter")], [{"action": "press", "key": "Enter"}], [move("use", 1)],
    ),
    "a goto for a click": ([OPEN], [THERE], [move("use", 1)]),
}  # fmt: skip


def propose(old, new, moves, rules, **fields):
    params = {"who": {"default": "Ann"}}
    edited = program(*new, **{"params": params} | fields)
    assert_proposable(program(*old, params=params), edited, moves, rules)


@pytest.mark.parametrize("rules", [3, 4])
@pytest.mark.parametrize("case", BY_BOTH)
def test_a_run_may_propose_how_a_control_is_reached(case, rules):
    propose(*BY_BOTH[case], rules)


@pytest.mark.parametrize("case", FROM_VERSION_4)
def test_version_4_allows_more_moves_than_version_3(case):
    propose(*FROM_VERSION_4[case], 4)
    with refused("NOT_TARGET_ONLY"):
        propose(*FROM_VERSION_4[case], 3)


@pytest.mark.parametrize("rules", [3, 4])
@pytest.mark.parametrize("case", BY_NEITHER)
def test_a_run_may_not_propose_another_task(case, rules):
    with refused("NOT_TARGET_ONLY", "store fix"):
        propose(*BY_NEITHER[case], rules)


def test_a_refusal_names_the_step_that_changed():
    with refused("NOT_TARGET_ONLY", "step 2 "):
        propose(*BY_NEITHER["another value"], 4)


@pytest.mark.parametrize(
    "fields",
    [
        {"scope": ["https://other.example"]},
        {"params": {"who": {"default": "Bo"}}},
        {"expect": DONE},
    ],
)
def test_a_run_may_propose_nothing_outside_the_steps(fields):
    with refused("NOT_TARGET_ONLY"):
        propose([SAVE], [SAVE], [], 4, **fields)
