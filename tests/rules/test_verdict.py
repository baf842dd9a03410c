import pytest

from store.rules._verdict import candidate_of, judge
from tests.builders import DONE, SITE, click, program, refused, repaired

BASE = program(click("Save", expect=DONE), click("Next"), expect=[{"url": "/end"}])


def passed(*indexes, **fields):
    return [{"step_index": i, "status": "passed", "dispatched": True} | fields for i in indexes]


def check(at, held=True, **condition):
    return {"step_index": at, "condition": condition, "held": held}


UNPROVEN = {
    "a failed task": {"task": "failed"},
    "an error": {"error": {"code": "X", "message": ""}},
    "another base": {"base_digest": "0" * 64},
    "another candidate": {"candidate_digest": "0" * 64},
    "a missing step": {"steps": passed(0, 1)},
    "a failed step": {"steps": passed(0, 1) + passed(2, status="failed")},
    "a skipped step": {"steps": passed(0, 1) + passed(2, status="skipped")},
    "no dispatch": {"steps": passed(0, 1, 2, dispatched=False)},
    "a missing condition": {"checks": [check(1, text="Done")]},
    "a weakened condition": {"checks": [check(1, text="D"), check(None, url="/end")]},
    "a failed condition": {"checks": [check(1, text="Done"), check(None, False, url="/end")]},
    "a failure among passes": {
        "checks": [check(1, False, text="Done"), check(1, text="Done"), check(None, url="/end")]
    },
    "a wider scope": {"scope": [SITE, "https://other.example"]},
    "an undeclared parameter": {"params": {"password": "x"}},
    "no repair": {"repairs": [], "candidate_digest": BASE.digest},
    "a step beyond the end": {"attempt": {"step_index": 9}},
}


@pytest.mark.parametrize("case", UNPROVEN)
def test_rule_8_only_the_whole_task_earns_a_version(case):
    with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
        judge(BASE, repaired(BASE, **UNPROVEN[case])[1])


def test_rule_8_a_whole_run_gives_its_candidate():
    candidate, record = repaired(BASE)
    assert (judge(BASE, record), candidate_of(BASE, record)) == ((), candidate)


def test_rule_8_a_run_on_another_site_is_held():
    def held(site):
        return judge(BASE, repaired(BASE, params={"site": site})[1])

    assert "another site" in held("https://staging.example")[0]
    assert not held(SITE.upper() + ":443")


def test_rule_8_a_condition_that_fills_in_empty_is_an_error():
    base = program(click("Save", expect=[{"text": "{{word}}"}]), params={"word": {"default": "x"}})
    with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
        judge(base, repaired(base, params={"word": " "})[1])


@pytest.mark.parametrize(
    "before", [[], [check(1, text="Done")], [check(1, text="Done"), check(None, False, url="/end")]]
)
def test_rule_9_witnesses_that_already_held_prove_nothing(before):
    assert "already true" in judge(BASE, repaired(BASE, attempt={"before": before})[1])[0]


def test_rule_9_a_goto_before_the_witnesses_proves_nothing():
    base = program(click("Save"), {"action": "goto", "url": SITE, "expect": DONE})
    assert "goto" in judge(base, repaired(base)[1])[0]


def test_rule_9_the_next_steps_conditions_are_witnesses():
    base = program(click("Save"), click("Next", expect=DONE))
    assert not judge(base, repaired(base)[1])
