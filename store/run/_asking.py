"""Asking a repairer. An error in the repairer becomes a decline, so the run is still recorded."""

import sys

from store.program import Decline, RepairProposal, map_text
from store.run._protocols import Repairer, RepairRequest


def ask(repairer: Repairer, request: RepairRequest) -> RepairProposal | Decline:
    """The repairer's answer, with its name and version."""
    try:
        answer = repairer(request)
        if answer is None:
            answer = Decline(reasons=("it proposed nothing",))
        if not isinstance(answer, RepairProposal | Decline):
            raise TypeError(f"it returned a {type(answer).__name__}")
        answer = map_text(
            answer, lambda text: text[:2_000].encode(errors="backslashreplace").decode()
        )
        answer = type(answer).model_validate(answer.model_dump())
    except Exception as error:
        answer = Decline(reasons=(f"it failed with {error!a}"[:500],))
    if answer.proposer:
        return answer
    module = getattr(repairer, "__module__", None) or type(repairer).__module__
    name = getattr(repairer, "__qualname__", type(repairer).__qualname__)
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")
    return answer.copy_with(proposer=f"{module}:{name}"[:200], proposer_version=str(version))
