"""What the engine asks of an executor and of a repairer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from store.program import (
    Condition,
    Control,
    Decline,
    Effect,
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
    """Every element of the tab that can be acted on, in page order, unless `cut_short`.

    `target_hidden` is set if the target is in the page, and not shown.
    """

    page: Page = Page()
    elements: tuple[Element, ...] = ()
    cut_short: bool = False
    target_hidden: bool = False


class NotDispatched(ProgramError):
    """A driver raises this when it is certain that the action never reached the page.

    `cover` names what lay over the element, if that was the cause.
    """

    def __init__(self, message: str, cover: str = "") -> None:
        super().__init__("PROGRAM_ACTION_FAILED", message)
        self.cover = cover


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
        """Do the action once, and return what a `read` reads, or the value of a chosen option.

        Rows are read as JSON. Without `same_node`, a node that the page replaced may be looked up
        again first.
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


class Sight(Model):
    """The tab at a stop. `status` is that of its document, and 0 if the site did not answer.

    The rest came since the last action: `trouble` tells of a request that failed, `alerts` are the
    messages that say something is wrong, and `news` all other text.
    """

    title: str = ""
    text: str = ""
    controls: tuple[Control, ...] = ()
    status: int = 200
    trouble: str = ""
    alerts: tuple[str, ...] = ()
    news: tuple[str, ...] = ()


@runtime_checkable
class Sighted(Protocol):
    """What a driver may have besides, so that a failed run keeps its scene."""

    def sight(self) -> Sight:
        """The current tab as it is now."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request as it is, with its values. It is never stored.

    `kind` is page for a tab's navigation, and script for all else. A message on a socket has the
    method SEND. `body` is None if there is one that the browser does not show. The request is
    `unprompted` if the page makes it by itself, as it loads or at a steady beat, and `late` if it
    came a while after the action. `presets` has the form fields that the site filled in and no
    step touched: for each name, its value and whether it is hidden.
    """

    method: str
    url: str
    kind: Literal["page", "script"] = "script"
    content_type: str = ""
    body: bytes | None = b""
    unprompted: bool = False
    late: bool = False
    presets: Mapping[str, tuple[str, bool]] = field(default_factory=dict)


@runtime_checkable
class Gated(Protocol):
    """What a driver may have besides, for rule 13. Without it, names alone decide."""

    def requests(self) -> Sequence[Request]:
        """What all tabs and frames have sent since the last call."""

    def raise_gate(self, allows: Callable[[Request], bool]) -> None:
        """From now on a request leaves only if `allows` says so. After a no, none does.

        It may be called from any thread, and may take as long as a person does.
        """

    def lower_gate(self) -> None:
        """Let requests leave freely again."""


@dataclass(frozen=True)
class RepairRequest:
    """A failed lookup. Nothing in it holds a secret.

    `target` and `expect` (the conditions that will judge the repair) have their parameters filled
    in; `step` is as the program has it. `effects` is what the gate will hold a guess to, or None
    if there is no gate. A person's repairer can hand `on_difference` a function, which is then told
    how a request differs and may let it through.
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
    effects: Sequence[Effect] | None = None
    on_difference: Callable[[Callable[[str], bool]], None] = field(
        default=lambda ask: None, repr=False
    )


def proposal_for(request: RepairRequest, ref: str, grounds: Decline) -> RepairProposal:
    """A proposal with the name, reasons and candidates that a decline would have had."""
    return RepairProposal(
        step_index=request.step_index, tab_id=request.tab_id, ref=ref, **vars(grounds)
    )


Repairer = Callable[[RepairRequest], RepairProposal | Decline | None]
