"""An agent as the repairer of a run."""

from typing import NamedTuple

from store.front.agents._paused import PausedRun
from store.program import Decline, RepairProposal
from store.repair import brief, rank
from store.run import RepairRequest, proposal_for

MAX_SHOWN = 200


class AgentChoice(NamedTuple):
    ref: str | None
    reason: str


def ask_the_agent(run: PausedRun, request: RepairRequest) -> RepairProposal | Decline:
    ranking = rank(request)
    shown = brief(request, [each.element for each in ranking[:MAX_SHOWN]])
    for element, ranked in zip(shown["elements"], ranking, strict=False):
        element |= {"warning": ranked.reason} if ranked.reason and not ranked.is_a_candidate else {}

    choice = run.ask({"step_index": request.step_index, "observation": shown}, AgentChoice)
    ref, reason = choice or AgentChoice(None, f"it gave no answer in {run.seconds:g} s")
    grounds = Decline(proposer="agent", reasons=(reason or "it gave no reason",))
    return grounds if ref is None else proposal_for(request, ref, grounds)
