"""A person as the repairer, at the terminal."""

import sys
import threading

from store.program import Candidate, Decline, RepairProposal, printable, system_user
from store.repair.matching import rank
from store.run import RepairRequest

_LISTED = 9
_TERMINAL = threading.Lock()


def ask_a_person(request: RepairRequest) -> RepairProposal | Decline:
    """List the best candidates, number them in a headed browser, and read a choice."""
    proposer = f"person:{system_user()}"
    ranking = [e for e in rank(request) if request.target.role in (None, e.element.role)][:_LISTED]
    if not ranking:
        return Decline(proposer=proposer, reasons=("no element has the target's role",))
    lines = [f"{request.program}, step {request.step_index + 1} ({request.step.action}):"]
    lines[0] += f" {request.error.message}"
    for number, each in enumerate(ranking, 1):
        element, warning = each.element, "" if each.is_a_candidate else each.reason
        place = ", ".join(filter(None, [element.heading, element.record, element.href, warning]))
        lines.append(f"  {number}. {element}" + (f"  ({place})" if place else ""))
    choices = {str(number): each for number, each in enumerate(ranking, 1)}
    with _TERMINAL:
        request.highlight([each.element.ref for each in ranking])
        print("\n".join(map(printable, lines)), file=sys.stderr)
        answer = None
        while answer != "" and answer not in choices:
            print(
                "Number of the same control, or Enter for none: ",
                end="",
                file=sys.stderr,
                flush=True,
            )
            answer = sys.stdin.readline().strip()
        request.highlight([])
    chosen = choices.get(answer or "")
    lost = tuple(
        Candidate(label=str(e.element), score=round(e.score)) for e in ranking if e != chosen
    )
    if not chosen:
        return Decline(proposer=proposer, reasons=("no candidate was chosen",), candidates=lost)
    request.on_difference(_let_through)
    return RepairProposal(
        step_index=request.step_index,
        tab_id=request.tab_id,
        ref=chosen.element.ref,
        proposer=proposer,
        reasons=("chosen at the terminal",),
        candidates=lost,
    )


def _let_through(difference: str) -> bool:
    with _TERMINAL:
        question = f"{difference}\nLet the request through? [y/N] "
        print(printable(question), end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")
