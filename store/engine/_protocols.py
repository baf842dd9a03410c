"""What the engine asks of an executor and of a repairer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from store.program import (
    Condition,
    Decline,
    Element,
    Failure,
    Fingerprint,
    Model,
    Page,
    ProgramError,
    RepairProposal,
    Step,
    Target,
    Viewport,
)


class Lookup(Model):
    """The refs of everything that a target matches, and a fingerprint if that is one element.

    `leaving` is set for a while if the last action is still replacing that element's view.
    """

    refs: tuple[str, ...] = ()
    fingerprint: Fingerprint | None = None
    leaving: bool = False


class Observation(Model):
    """Every element of the tab that can be acted on, in page order, unless `cut_short`."""

    page: Page = Page()
    elements: tuple[Element, ...] = ()
    cut_short: bool = False


class NotDispatched(ProgramError):
    """A driver raises this when it is certain that the action never reached the page."""

    def __init__(self, message: str) -> None:
        super().__init__("PROGRAM_ACTION_FAILED", message)


class Driver(Protocol):
    """An executor for one run. Placeholders are filled in, and the engine redacts what comes back.

    Only `act` waits. A ref names one node for as long as that node lives.
    """

    def start(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        """Get ready to act, on these origins only."""

    def tab(self) -> tuple[str, str]:
        """The current tab's id and URL."""

    def find(self, target: Target, action: str) -> Lookup:
        """The visible, in-scope elements that match right now."""

    def settled(self) -> bool:
        """Whether the page has stopped loading and changing."""

    def observe(self, target: Target) -> Observation:
        """`in_container` tells which elements lie in the target's `within`."""

    def inspect(self, ref: str, target: Target) -> Element | None:
        """The same node as it is now, or None if it is gone or hidden."""

    def act(self, step: Step, ref: str | None, *, same_node: bool, wait_ms: int) -> str | None:
        """Do the action once, and return what a `read` reads.

        Without `same_node`, a node that the page replaced may be looked up again first.
        """

    def holds(self, condition: Condition, *, any_tab: bool = False) -> bool | None:
        """None when the page cannot tell, as in the middle of a navigation."""

    def picture(self, ref: str | None, is_secret: Callable[[str], bool]) -> bytes | None:
        """A PNG with the element outlined, and sensitive fields and secret text masked."""

    def highlight(self, refs: Sequence[str]) -> None:
        """Number these elements on screen for a person; an empty list clears them."""

    def remarks(self) -> str:
        """Anything unplanned since the last call, such as a dialog that was dismissed."""


@runtime_checkable
class Patient(Protocol):
    """What a driver may have besides. While it says yes, no wait runs out."""

    def working(self) -> bool:
        """Whether the last action still waits for an answer or a download. Not for ever."""


@dataclass(frozen=True)
class RepairRequest:
    """A failed lookup. Nothing in it holds a secret.

    `target` and `expect` (the conditions that will judge the repair) have their parameters filled
    in; `step` is as the program has it.
    """

    program: str
    step_index: int
    tab_id: str
    step: Step
    target: Target
    error: Failure
    observation: Observation
    fingerprint: Fingerprint | None = None
    expect: tuple[Condition, ...] = ()
    highlight: Callable[[Sequence[str]], None] = field(default=lambda refs: None, repr=False)


def proposal_for(request: RepairRequest, ref: str, grounds: Decline) -> RepairProposal:
    """A proposal with the name, reasons and candidates that a decline would have had."""
    return RepairProposal(
        step_index=request.step_index, tab_id=request.tab_id, ref=ref, **vars(grounds)
    )


Repairer = Callable[[RepairRequest], RepairProposal | Decline | None]
