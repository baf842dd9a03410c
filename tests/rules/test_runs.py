"""The edges of the rules for a whole run, for an edit, and for what is left after an erasure."""

import json

import pytest

from store import Target
from store.program import Failure, Move
from store.rules import (
    ANY_CHANGE,
    BlockedChange,
    Case,
    Head,
    Past,
    Rejection,
    UndoneDefinition,
    blocked_by,
    candidate_of,
    decide,
    judge_edit_outline,
    judge_outline,
    move_key,
    outline,
    rules_of,
    target_key,
)
from store.rules._coherence import assert_coherent
from store.rules._verdict import judge, judge_edit
from tests.builders import DONE, SITE, button, click, program, repaired
from tests.rules.records import edit_run, outcome, refused, results

SAVE = click("Save", expect=DONE)
BASE = program(SAVE)
LONGER = program(click("Open"), SAVE)
OPENING = [{"kind": "open", "step_index": 1, "origin": 1, "target": button("Open")}]
REFUSAL = {"code": "PROGRAM_REPAIR_STALE_REF"}
ON_THE_SITE = {"element": button("Save changes", url=SITE + "/")}
GATED = {"gate": {"words": "sent something"}}
READ = {"action": "read", "target": button("Total"), "into": "x"}


def run_with(*attempts, base=BASE, **facts):
    """A run whose repairs are the usual one, each with these changes."""
    record = repaired(base, **facts)[1]
    [usual] = record.model_dump()["repairs"]
    return type(record).model_validate(
        record.model_dump() | {"repairs": [usual | a for a in attempts]}
    )


@pytest.mark.parametrize(
    ("run", "saying"),
    [
        (run_with(), "it has none"),
        (run_with({}, {}), "one repair for each"),
        (run_with({"refusal": REFUSAL}, candidate_digest=BASE.digest), "was refused"),
        (run_with({}, base_digest="0" * 64), "another definition"),
        (run_with({}, candidate_digest="0" * 64), "another candidate"),
        (run_with({}, task="failed"), "task did not pass"),
        (run_with({}, steps=results(1)), "every step"),
        (run_with({}, steps=results(2, _1={"status": "skipped"})), "step 2 (click)"),
        (run_with({}, steps=results(2, _1={"dispatched": False})), "never dispatched"),
        (run_with({}, checks=[]), "every original condition"),
        (run_with({}, params={"other": "x"}), "every parameter"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_run_that_proves_no_repair_is_told_why(run, saying):
    with refused("UNVERIFIABLE", saying):
        judge(BASE, run)


def test_a_read_is_repaired_though_it_dispatches_nothing():
    base = program(READ | {"expect": DONE})
    assert judge(base, repaired(base, steps=results(2, _1={"dispatched": False}))[1]) == ()


@pytest.mark.parametrize(
    ("outputs", "is_empty"),
    [(("a", "b", ""), False), (("", "b", "c"), False), (("a", "", "c"), True)],
)
def test_a_condition_is_filled_in_with_what_was_read_by_its_own_step(outputs, is_empty):
    base = program(SAVE, READ, READ | {"expect": [{"text": "{{x}}"}]}, READ)
    steps = results(5, **{f"_{i}": {"output": each} for i, each in enumerate(outputs, 2)})
    found = outcome(base, repaired(base, steps=steps, outputs={"x": outputs[-1]})[1])
    assert found.archive == ("failed" if is_empty else "committed")
    assert not is_empty or "fills in to empty text" in found.refusal.message


def test_a_condition_may_ask_for_a_blank_value():
    base = program(click("Save", expect=[{"value": " ", "target": button("A")}]))
    assert judge(base, repaired(base)[1]) == ()


@pytest.mark.parametrize(
    ("url", "params", "is_trusted"),
    [
        ("https://{{key}}.example/", {}, True),
        ("{{other}}/", {"other": "https://[redacted].example"}, True),
        ("https://b.example/{{key}}", {}, False),
        ("https://{{x}}.example/", {}, False),
    ],
)
def test_only_an_origin_with_a_secret_in_it_is_taken_on_trust(url, params, is_trusted):
    declared = {"key": {"secret": True}, "other": {}}
    base = program(SAVE, READ, {"action": "goto", "url": url}, params=declared)
    run = repaired(base, params={"other": "https://zz.example"}, attempt=ON_THE_SITE)[1]
    run = run.copy_with(params=run.params | params, scope=(SITE, "https://unknown.example"))
    if is_trusted:
        assert judge(base, run) == ()
    else:
        with refused("UNVERIFIABLE", "scope is wider"):
            judge(base, run)


UNSURE = {"proposal": {"step_index": 1, "tab_id": "", "ref": "", "unsure": True}}


@pytest.mark.parametrize("doubt", [UNSURE | GATED, {"effect": "opaque"} | GATED, {"before": []}])
def test_an_earlier_target_gives_no_reason_to_hold_the_other_repairs(doubt):
    base = program(click("Open"), SAVE)
    second = repaired(base, index=2)[1]
    first = run_with(doubt | {"known": True}, base=base).repairs
    found = outcome(base, second.copy_with(repairs=(*first, *second.repairs)))
    assert (found.archive, found.statuses) == ("committed", ["known", "committed"])
    assert outcome(base, run_with(doubt, base=base)).archive == "held"


def test_a_withdrawn_guess_keeps_its_own_status():
    run = run_with({"withdrawn": True}, {"withdrawn": True, "refusal": REFUSAL}, {})
    assert outcome(BASE, run).statuses == ["failed", "refused", "committed"]


def test_a_stored_refusal_is_not_taken_on_trust():
    assert outcome(BASE, run_with({}), refused=Failure(**REFUSAL)).archive == "committed"


def test_a_candidate_has_only_the_targets_that_were_acted_on():
    assert candidate_of(BASE, run_with({"new_target": None}, {"refusal": REFUSAL})) == BASE
    assert candidate_of(BASE, edit_run(BASE, LONGER)) == LONGER


def test_version_1_passes_over_a_rejection_whose_target_was_erased():
    past = Past(rejections=(Rejection(1, "key", None),))
    case = Case(BASE, run_with({}), Head(1, BASE.digest, False), past)
    assert rules_of(1).decide(case).archive == "committed"
    refusal = rules_of(1).decide(case._replace(run=run_with({"matches": 2}))).refusal
    assert refusal.code in refusal.message


# ---- A record that contradicts itself


def stop(index):
    return {"task": "failed", "error": {"code": "X", "step_index": index}}


@pytest.mark.parametrize(
    "facts",
    [
        {"checks": [{"step_index": 2, "condition": DONE[0], "held": True}]},
        {"steps": results(3)},
        stop(2),
        {"differences": [{"step_index": 2, "fate": "allowed"}]},
        {"attempt": {"step_index": 2, "withdrawn": True}},
        {"steps": results(2, _1={"status": "failed"})},
    ],
    ids=lambda facts: next(iter(facts)),
)
def test_a_record_names_only_steps_that_exist_and_passes_only_if_they_did(facts):
    with refused("UNVERIFIABLE", "contradicts itself"):
        assert_coherent(BASE, repaired(BASE, **facts)[1])


def test_a_final_condition_names_no_step():
    base = BASE.copy_with(steps=BASE.steps[:1], expect=BASE.steps[1].expect)
    assert_coherent(base, edit_run(base, base))


@pytest.mark.parametrize(("rules", "archive"), [(3, "unchanged"), (4, "failed")])
def test_from_version_4_an_edits_error_counts_the_stored_steps(rules, archive):
    assert outcome(BASE, edit_run(BASE, LONGER, rules=rules, **stop(2))).archive == archive


def test_an_edits_repair_counts_the_edited_steps():
    made = repaired(LONGER, index=2, base_digest=BASE.digest, edited=LONGER, rules=4)[1]
    assert outcome(BASE, made).archive == "committed"


# ---- Edits


@pytest.mark.parametrize(
    "run",
    [
        edit_run(BASE, BASE),
        edit_run(BASE, LONGER.copy_with(name="other")),
        edit_run(BASE, LONGER).copy_with(edited=None),
    ],
)
def test_an_edit_changes_this_program(run):
    with refused("UNVERIFIABLE", "no edit of this program"):
        judge_edit(BASE, run)


@pytest.mark.parametrize("rules", [3, 4])
@pytest.mark.parametrize(
    ("maker", "code"),
    [
        ({"mend": True}, "PROGRAM_REPAIR_NOT_TARGET_ONLY"),
        ({"agent": "a"}, "STORE_NOT_ALLOWED"),
    ],
)
def test_only_a_person_changes_a_condition(maker, code, rules):
    edited = program(SAVE, click("Yes", expect=[{"text": "More"}]))
    facts = {"moves": [{"kind": "confirm", "step_index": 2}], "rules": rules}
    assert outcome(BASE, edit_run(BASE, edited, **facts)).archive == "committed"
    assert outcome(BASE, edit_run(BASE, edited, **facts, **maker)).refusal.code == code


@pytest.mark.parametrize("maker", [{"mend": True}, {"agent": "a"}])
def test_a_blocked_move_is_refused_on_its_own_step_only(maker):
    run = edit_run(BASE, LONGER, moves=OPENING, **maker)
    key = target_key(Target(**button("Open")))
    assert outcome(BASE, run, BlockedChange(0, key), BlockedChange(1, "another")).archive == "held"
    for bar in (key, ANY_CHANGE):
        refusal = outcome(BASE, run, BlockedChange(1, bar, why="Ann said no")).refusal
        assert refusal.code == "PROGRAM_REPAIR_REJECTED"
        assert "step 2: Ann said no" in refusal.message


@pytest.mark.parametrize(("rules", "archive"), [(4, "held"), (5, "failed")])
def test_from_version_5_an_agent_may_change_only_what_its_moves_say(rules, archive):
    assert outcome(BASE, edit_run(BASE, LONGER, agent="a", rules=rules)).archive == archive
    assert outcome(BASE, edit_run(BASE, LONGER, rules=rules)).archive == "committed"


@pytest.mark.parametrize(
    ("others", "archive"),
    [
        ([(1, "missing")], "committed"),
        ([(0, "missing")], "held"),
        ([(1, "dropped")], "held"),
    ],
)
def test_a_request_that_a_person_allowed_replaces_only_its_own_steps_missing_write(others, archive):
    differences = [{"step_index": at, "fate": fate} for at, fate in [(1, "allowed"), *others]]
    assert outcome(BASE, run_with({}, differences=differences)).archive == archive


def test_a_move_is_known_by_its_target_or_else_by_its_kind():
    target = Target(**button("Open"))
    moves = (("open", target), ("drop", target), ("accept", None))
    keys = [move_key(Move(kind=kind, step_index=1, target=each)) for kind, each in moves]
    assert keys == [target_key(target), "drop", "accept"]


def test_a_rejection_and_a_rollback_bar_the_target_that_they_took_away():
    key, keep = {"action": "press", "key": "a"}, Target(**button("Keep"))
    aimed = key | {"target": button("A")}
    dropped = program(click("Same"), click("Keep"), click("B", expect=DONE), key, aimed)
    restored = program(click("Same"), click("Save"), click("C"), aimed, key, SAVE)
    past = Past(
        (Rejection(5, "k", keep),), (UndoneDefinition(dropped, restored),), (BlockedChange(6, "b"),)
    )
    assert blocked_by(past) == [
        BlockedChange(6, "b"),
        BlockedChange(5, "k", keep),
        BlockedChange(2, target_key(keep), keep),
    ]


# ---- Outlines


@pytest.mark.parametrize(("rules", "shows_the_candidate"), [(2, True), (3, False), (4, False)])
def test_an_outline_has_nothing_from_a_page_or_a_parameter(rules, shows_the_candidate):
    mark = "private"
    base = program(SAVE, params={"who": {}})
    candidate, run = repaired(
        base,
        to=mark,
        rules=rules,
        params={"who": mark},
        outputs={"x": mark},
        steps=results(
            2, _1={"url": f"{SITE}/{mark}", "element": mark, "note": mark, "output": mark}
        ),
        error={"code": "X", "message": mark},
        diagnosis={"kind": "other", "message": mark},
        moves=[{"kind": "open", "step_index": 1, "target": button(mark), "gate": {"words": mark}}],
        writes=[{"step_index": 1, "request": mark}],
        differences=[{"step_index": 1, "fate": "allowed", "old": mark, "new": mark}],
        attempt={"refusal": {"code": "X", "message": mark}, "gate": {"words": mark}},
    )
    kept = outline(run)
    assert mark not in json.dumps(kept.plain())
    assert (kept.candidate_digest == candidate.digest) == shows_the_candidate
    assert (kept.checks, kept.repairs[0].before) == (run.checks, run.repairs[0].before)


def test_an_outline_is_held_for_the_same_reasons_as_its_run():
    for facts in ({}, {"review": True}, {"agent": "a"}, {"attempt": {"before": []}}):
        version, run = repaired(BASE, **facts)
        assert judge_outline(BASE, outline(run), version) == judge(BASE, run)


PINNED = program(SAVE | {"pinned": True})


@pytest.mark.parametrize(
    ("base", "version", "facts", "code"),
    [
        (BASE, program(click("Keep")), {}, "NOT_TARGET_ONLY"),
        (LONGER, program(click("Show"), click("Keep", expect=DONE)), {}, "UNVERIFIABLE"),
        (PINNED, None, {}, "PINNED"),
        (BASE, None, {"base_digest": "0" * 64}, "UNVERIFIABLE"),
        (BASE, None, {"checks": []}, "UNVERIFIABLE"),
        (BASE, None, {"error": {"code": "X"}}, "UNVERIFIABLE"),
    ],
)
def test_an_outline_still_shows_a_version_that_its_run_did_not_earn(base, version, facts, code):
    candidate, run = repaired(base, **facts)
    with refused(code):
        judge_outline(base, outline(run), version or candidate)


@pytest.mark.parametrize(
    ("facts", "code"),
    [
        ({"mend": True}, "NOT_TARGET_ONLY"),
        ({"checks": []}, "UNVERIFIABLE"),
        ({"differences": [{"step_index": 2, "fate": "allowed"}]}, "UNVERIFIABLE"),
    ],
)
def test_an_edits_outline_still_shows_what_its_run_did_not_earn(facts, code):
    for sound in ({}, {"mend": True, "moves": OPENING}):
        judge_edit_outline(BASE, outline(edit_run(BASE, LONGER, **sound)), LONGER)
    with refused(code):
        judge_edit_outline(BASE, outline(edit_run(BASE, LONGER, **facts)), LONGER)


def test_a_run_that_used_only_earlier_targets_changes_nothing():
    run = run_with({"known": True}, candidate_digest=BASE.digest)
    assert decide(Case(BASE, run, Head(1, BASE.digest, False)))[:3] == ("unchanged", ["known"], 1)
