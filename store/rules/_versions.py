"""Each record is judged for ever by the version of the rules that admitted it."""

from collections.abc import Callable
from typing import NamedTuple

from store.program import Failure, Program, changes_expect
from store.rules import _v1
from store.rules._case import Case, Outcome
from store.rules._outcome import decide
from store.rules._traits import Traits


class Rules(NamedTuple):
    decide: Callable[[Case], Outcome]
    changes_expect: Callable[[Program, Program], bool]


def rules_of(version: int) -> Rules:
    """From version 2 on there is one set of rules, which reads the version from the record."""
    if not Traits.SHARES_TODAYS_CODE.under(version):
        return Rules(_decide_by_v1, _changes_expect_by_v1)
    return Rules(decide, changes_expect)


def _decide_by_v1(case: Case) -> Outcome:
    blocked = _v1.barred(
        [(each.step_index, each.target.plain()) for each in case.past.rejections if each.target],
        [(each.dropped.plain(), each.restored.plain()) for each in case.past.undone],
    )
    answer = _v1.decide(case.base.plain(), case.run.plain(), case.head._asdict(), blocked)
    if code := answer.get("refusal"):
        answer["refusal"] = Failure(code=code, message=f"Version 1 refuses it with {code}.")
    return Outcome(**answer)


def _changes_expect_by_v1(old: Program, new: Program) -> bool:
    return _v1.changes_expect(old.plain(), new.plain())
