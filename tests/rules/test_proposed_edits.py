"""What a run may propose by itself, under each version of the rules that lets it."""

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
AWAY = {"action": "goto", "url": "https://other.example/"}


def doing(action, name="Menu", **fields):
    return click(name, **fields) | {"action": action}


def move(kind, index, origin=None):
    return Move(kind=kind, step_index=index, origin=origin)


def drop(origin):
    return move("drop", origin, origin)


# Each case has the old steps, the new steps and the moves. A goto is step 0.
BY_ALL = {
    "another control": ([SAVE], [click("Keep", expect=DONE)], [move("use", 1)]),
    "an opener": ([SAVE], [OPEN, SAVE], [move("open", 1)]),
    "a dismissal": ([SAVE], [OPEN, SAVE], [move("dismiss", 1)]),
    "a confirmation that takes the conditions": (
        [SAVE], [click("Save"), click("Yes", expect=DONE)], [move("confirm", 2)],
    ),
    "a confirmation that leaves them": ([SAVE], [SAVE, click("Yes")], [move("confirm", 2)]),
    "a click that is dropped": ([OPEN, SAVE], [SAVE], [drop(1)]),
    "a hover that is dropped": ([doing("hover"), SAVE], [SAVE], [drop(1)]),
    "a confirmation in a dropped step's place": (
        [click("Open", expect=SHOWN), SAVE], [OPEN, click("Yes", expect=SHOWN + DONE)],
        [move("confirm", 2), drop(2)],
    ),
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
NOT_BY_3_OR_4 = {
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
    "a condition that moves to a later step's confirmation": (
        [SAVE, OPEN], [click("Save"), OPEN, click("Yes", expect=DONE)], [move("confirm", 3)],
    ),
    "a select's conditions that are split": (
        [SIZE | {"expect": SHOWN + DONE}],
        [click("Size", expect=SHOWN), LARGE | {"expect": DONE}], [move("choose", 2)],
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
        [SAVE], [AWAY, SAVE], [move("goto", 1)],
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


PINNED = OPEN | {"pinned": True}
READ = doing("read", into="x")
PROMPT = {"dialog": ACCEPT | {"value": "x"}}
ONLY_BY_VERSION_5 = {
    "another action": ([OPEN], [doing("hover")], [move("use", 1)]),
    "another address": ([THERE], [THERE | {"url": "{{site}}/new"}], [move("replace", 1)]),
    "any step that is inserted": ([SAVE], [NOTE, SAVE], [move("insert", 1)]),
    "a box that is dropped": ([doing("check"), SAVE], [SAVE], [drop(1)]),
    "a dropped step's conditions on a pinned one": (
        [PINNED, SAVE], [PINNED | {"expect": DONE}], [drop(2)],
    ),
}  # fmt: skip
# Each also has the words that its refusal must have.
NOT_BY_VERSION_5 = {
    "a new condition": ([SAVE], [SAVE | {"expect": DONE + SHOWN}], [], "changes a condition"),
    "a step that no move inserts": ([SAVE], [SAVE, OPEN], [move("use", 2)], "its moves"),
    "a step that no move drops": ([SAVE, OPEN], [SAVE], [move("use", 2, 2)], "its moves"),
    "a pinned step that is dropped": ([PINNED, SAVE], [SAVE], [drop(1)], "drops"),
    "a fill that is dropped": ([NOTE, SAVE], [SAVE], [drop(1)], "drops"),
    "a read that is dropped": ([READ, SAVE], [SAVE], [drop(1)], "drops"),
    "a pinned step that is inserted": ([SAVE], [PINNED, SAVE], [move("insert", 1)], "inserts"),
    "a new goto to another site": ([SAVE], [AWAY, SAVE], [move("goto", 1)], "another site"),
    "a goto that moves to another site": ([THERE], [AWAY], [move("replace", 1)], "another site"),
    "another control for a pinned step": (
        [PINNED], [click("Menu", pinned=True)], [move("use", 1)], "pinned action of step 2",
    ),
    "a control that no move names": ([OPEN], [click("Menu")], [], "the action of step 2"),
    "a control that only an insertion names": (
        [OPEN], [OPEN, click("Menu")], [move("insert", 1)], "the action",
    ),
    "a control in a dropped step's place": ([OPEN, OPEN], [click("Menu")], [drop(1)], "the action"),
    "a step that becomes optional": (
        [OPEN], [OPEN | {"optional": True}], [move("replace", 1)], "the options",
    ),
    "a step that becomes pinned": ([OPEN], [PINNED], [move("replace", 1)], "the options"),
    "another value": ([NOTE], [fill("Note", "wine")], [move("use", 1)], "the value"),
    "another file": (
        [doing("upload", file="a")], [doing("upload", file="b")], [move("use", 1)], "the value",
    ),
    "unticking": ([doing("check")], [doing("uncheck")], [move("use", 1)], "the value"),
    "another output": ([READ], [READ | {"into": "y"}], [move("use", 1)], "the value"),
    "rows for a text": ([READ], [READ | {"as": "rows"}], [move("use", 1)], "the value"),
    "a text for a prompt": ([OPEN], [OPEN | PROMPT], [move("accept", 1)], "the value"),
    "a text for a field's prompt": ([NOTE], [NOTE | PROMPT], [move("accept", 1)], "the value"),
    "another option": (
        [SIZE], [click("Size"), click("Small")], [move("use", 1), move("choose", 2)], "the value",
    ),
    "an option that was there before": (
        [SIZE, LARGE], [click("Size"), LARGE], [move("use", 1)], "the value",
    ),
    "a goto for an option": (
        [SIZE], [click("Size"), THERE], [move("use", 1), move("goto", 2)], "the value",
    ),
    "an option for a prompt": (
        [OPEN | PROMPT], [OPEN, LARGE], [move("use", 1), move("choose", 2)], "the value",
    ),
    "a condition that moves to the step before": (
        [OPEN, SAVE], [click("Open", expect=DONE), click("Save")], [], "moves a condition",
    ),
    "a condition that moves before its step": (
        [SAVE], [click("Open", expect=DONE), click("Save")], [move("open", 1)], "moves a condition",
    ),
}  # fmt: skip


def propose(old, new, moves, rules, **fields):
    params = {"who": {"default": "Ann"}}
    edited = program(*new, **{"params": params} | fields)
    assert_proposable(program(*old, params=params), edited, moves, rules)


@pytest.mark.parametrize("rules", [3, 4, 5])
@pytest.mark.parametrize("case", BY_ALL)
def test_a_run_may_propose_how_a_control_is_reached(case, rules):
    propose(*BY_ALL[case], rules)


@pytest.mark.parametrize("case", FROM_VERSION_4)
def test_version_4_allows_more_moves_than_version_3(case):
    propose(*FROM_VERSION_4[case], 4)
    with refused("NOT_TARGET_ONLY"):
        propose(*FROM_VERSION_4[case], 3)


@pytest.mark.parametrize("rules", [3, 4])
@pytest.mark.parametrize("case", NOT_BY_3_OR_4)
def test_a_run_may_not_propose_another_task(case, rules):
    with refused("NOT_TARGET_ONLY", "store fix"):
        propose(*NOT_BY_3_OR_4[case], rules)


@pytest.mark.parametrize("case", FROM_VERSION_4)
def test_version_5_allows_what_version_4_did_if_a_move_names_each_step(case):
    old, new, moves = FROM_VERSION_4[case]
    propose(old, new, moves + [move("use", 1)] * (moves[0].kind == "choose"), 5)


@pytest.mark.parametrize("case", ONLY_BY_VERSION_5)
def test_version_5_allows_any_step_that_keeps_the_given_values(case):
    propose(*ONLY_BY_VERSION_5[case], 5)
    with refused("NOT_TARGET_ONLY"):
        propose(*ONLY_BY_VERSION_5[case], 4)


@pytest.mark.parametrize("case", NOT_BY_VERSION_5)
def test_version_5_keeps_conditions_values_and_pinned_steps(case):
    *edit, words = NOT_BY_VERSION_5[case]
    with refused("NOT_TARGET_ONLY", words):
        propose(*edit, 5)


def test_a_goto_that_no_move_touches_may_leave_a_written_scope():
    base = program(AWAY, SAVE, scope=["{{site}}"])
    assert_proposable(base, base, [], 5)


def test_a_final_condition_stays_one():
    base, edited = program(OPEN, expect=DONE), program(OPEN, OPEN, expect=DONE)
    assert_proposable(base, edited, [move("insert", 2)], 5)


def test_a_refusal_names_the_step_that_changed():
    with refused("NOT_TARGET_ONLY", "step 2 "):
        propose(*NOT_BY_3_OR_4["another value"], 4)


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
