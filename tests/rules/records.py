"""Run records for the rules' tests, and what the rules answer."""

import contextlib

from store import RunRecord
from store.program import conditions_of
from store.rules import Case, Head, Past, decide
from tests import builders
from tests.builders import SITE


@contextlib.contextmanager
def refused(code, saying=""):
    """A refusal is stored for ever, so its message must be whole."""
    with builders.refused(f"PROGRAM_REPAIR_{code}") as caught:
        yield caught
    assert saying in caught.value.message
    assert "None" not in caught.value.message


def results(count, **changed):
    """Each step passed. `_2={...}` changes the result of the step with that index."""
    usual = {"status": "passed", "dispatched": True}
    return [{"step_index": i, **usual, **changed.get(f"_{i}", {})} for i in range(count)]


def edit_run(base, edited, **facts):
    """The record of a run that passed with `edited` in place of the stored `base`."""
    checks = [{"step_index": at, "condition": c, "held": True} for at, c in conditions_of(edited)]
    whole = {
        "rules": 4,
        "task": "passed",
        "edited": edited,
        "candidate_digest": edited.digest,
        "steps": results(len(edited.steps)),
        "checks": checks,
        "params": {name: p.default for name, p in edited.params.items() if not p.secret},
        "scope": [SITE],
    }
    return RunRecord.of(base, 1, **whole | facts)


def outcome(base, run, *blocked, **more):
    return decide(Case(base, run, Head(1, base.digest, False), Past(blocked=blocked), **more))
