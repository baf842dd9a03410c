"""Several repairers as one."""

from store.program import Decline, RepairProposal
from store.run._asking import ask
from store.run._protocols import Repairer, RepairRequest


class Adviser:
    """A repairer that a search may ask too, for the order of its candidates."""

    def __init__(self, repairer: Repairer, advise: Repairer | None = None) -> None:
        self._repairer = repairer
        self._advise = advise or repairer

    def __call__(self, request: RepairRequest) -> RepairProposal | Decline | None:
        return (self._advise if request.for_an_edit else self._repairer)(request)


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

    advisers = [each for each in repairers if isinstance(each, Adviser)]
    return Adviser(ask_in_turn, advisers[0]) if advisers else ask_in_turn
