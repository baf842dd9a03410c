"""Several repairers as one."""

from store.program import Decline, RepairProposal
from store.run import Repairer, RepairRequest, ask


def chain(*repairers: Repairer) -> Repairer:
    """Ask each in turn until one proposes. The record keeps why the earlier ones did not."""

    def ask_in_turn(request: RepairRequest) -> RepairProposal | Decline:
        declines: list[Decline] = []
        for repairer in repairers:
            answer = ask(repairer, request)
            if isinstance(answer, RepairProposal):
                return answer.copy_with(after=tuple(declines))
            declines.append(answer)
        *earlier, last = declines or [Decline(reasons=("the chain is empty",))]
        return last.copy_with(after=tuple(earlier))

    return ask_in_turn
