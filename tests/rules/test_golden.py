"""A version of the rules gives the same verdicts for ever.

verdicts.jsonl holds cases, each with the verdict of every version that can read it. Those of
version 1 were given by the release that had it. Add lines and versions; never change a verdict.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from store import Repository, Step
from store.program import Failure
from store.program._model import digest_of
from store.program._record import RULES_VERSION
from store.rules import _v1
from store.rules._case import Case
from store.rules._versions import rules_of
from tests.builders import FORMATS, click, program, repair

LINES = (Path(__file__).parent / "verdicts.jsonl").read_text(encoding="utf-8").splitlines()
GOLDEN = [json.loads(line) for line in LINES]


def verdict_on(line, version):
    case = TypeAdapter(Case).validate_python(line["case"])
    refusal = line["verdicts"].get("2", {}).get("refusal")
    if version == 2 and refusal and any(each.trial for each in case.run.repairs):
        # The second release compared requests. `verify` takes its refusal from the record.
        case = case._replace(refused=Failure(code=refusal))
    if version > 2:
        case = case._replace(run=case.run.copy_with(rules=version))
    outcome = rules_of(version).decide(case)
    given = outcome._asdict() | {"refusal": outcome.refusal and outcome.refusal.code}
    return json.loads(json.dumps({key: value for key, value in given.items() if value}))


@pytest.mark.parametrize("version", range(1, RULES_VERSION + 1))
def test_each_version_gives_its_stored_verdicts(version):
    for each in (each for each in GOLDEN if str(version) in each["verdicts"]):
        assert verdict_on(each, version) == each["verdicts"][str(version)], each["name"]


@pytest.mark.parametrize(("version", "folder"), [(1, "_v1"), (RULES_VERSION, ".")])
def test_every_refusal_code_and_reason_to_hold_has_a_case(version, folder):
    files = (Path(_v1.__file__).parent.parent / folder).glob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    verdicts = [each["verdicts"].get(str(version), {}) for each in GOLDEN]
    codes = set(re.findall(r'(?:yield|return) \(?\s*"(?:PROGRAM_(?:REPAIR_)?)?([A-Z_]+)"', source))
    codes |= set(re.findall(r"Code\.([A-Z_]+)", source))
    assert len(codes) > 12
    assert codes == {
        re.sub("PROGRAM_(REPAIR_)?", "", v["refusal"]) for v in verdicts if "refusal" in v
    }
    reasons = {re.sub(r"\d", "", each) for v in verdicts for each in v.get("held_because", [])}
    assert len(reasons) == REASONS_TO_HOLD[version]


REASONS_TO_HOLD = {1: 4, 5: 14}


def test_the_frozen_code_is_as_it_was():
    files = sorted(Path(_v1.__file__).parent.glob("*.py"))
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    assert digest_of(text.encode())[:16] == "4d5c2c78e900a6af"


def test_a_stricter_rule_of_today_does_not_touch_an_old_archive(monkeypatch):
    monkeypatch.setattr("store.rules._guard._BY_POSITION", re.compile(""))
    shutil.copy(FORMATS / "0002" / "store.sqlite", "old.db")
    with Repository("old.db") as store:
        assert store.repairs(status="committed")
        assert store.verify() == store.export("bag")
        assert repair(store, "Refused today").archive == "failed"


def test_version_1_missed_a_weakened_default():
    old, new = (
        program(expect=[{"text": "{{proof}}"}], params={"proof": {"default": text}})
        for text in ("Paid", "a")
    )
    assert [rules_of(version).changes_expect(old, new) for version in (1, 2)] == [False, True]
    assert rules_of(1).changes_expect(old, old.copy_with(expect=()))
    assert rules_of(1).changes_expect(old, old.with_step(1, Step(**click("Save"))))
