"""The outline of a run: who did what and when, with nothing from its parameters or from a page.

The ledger hashes the outline. The whole record is kept apart as evidence, and can be erased.
"""

from typing import Any

from store.program import RunRecord
from store.rules._traits import Traits

_CODE = {"code", "step_index"}
_REPAIR = dict.fromkeys(
    ("step_index", "tab_id", "proposer", "old_target", "before", "matches", "effect"), True
) | {"known": True, "withdrawn": True, "error": _CODE, "refusal": _CODE}
_RUN: dict[str, Any] = {
    **dict.fromkeys(("rules", "run_id", "program", "base_version", "base_digest"), True),
    **dict.fromkeys(("candidate_digest", "task", "checks", "review", "max_lookup_wait_ms"), True),
    **dict.fromkeys(("started", "finished", "actor", "reason", "host", "product_version"), True),
    "ignore_certificate_errors": True,
    "mend": True,
    "row": True,
    "agent": True,
    "tokens": True,
    "replayed": True,
    "executor": True,
    "differences": {"__all__": {"step_index", "fate"}},
    "moves": {"__all__": {"kind", "step_index", "origin", "effect"}},
    "writes": {"__all__": {"step_index", "login"}},
    "error": _CODE,
    "diagnosis": {"kind"},
    "steps": {"__all__": {"step_index", "status", "dispatched", "at"}},
    "repairs": {"__all__": _REPAIR},
}


def outline(run: RunRecord) -> RunRecord:
    # With the candidate's digest, anyone could confirm a guess at an erased target.
    if Traits.OUTLINES_HIDE_TARGETS.under(run.rules):
        run = run.copy_with(candidate_digest=run.base_digest)
    return RunRecord.model_validate_json(run.model_dump_json(include=_RUN, exclude_defaults=True))
