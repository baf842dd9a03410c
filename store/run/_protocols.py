"""What the engine asks of an executor and of a repairer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from store.gate import Request, Response
from store.program import (
    BaselineRequest,
    Code,
    Condition,
    Control,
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
    """Every element of the tab that can be acted on, in page order, unless `cut_short`.

    `target_hidden` is set if the target is in the page, and not shown.
    """

    page: Page = Page()
    elements: tuple[Element, ...] = ()
    cut_short: bool = False
    target_hidden: bool = False


class NotDispatched(ProgramError):
    """A driver raises this when it is certain that the action never reached the page.

    `cover` names what covered the element, if that was the cause. `may_pass` is set if the driver
    ran out of time while the element was covered or disabled, so a later try may work.
    """

    def __init__(self, message: str, cover: str = "", *, may_pass: bool = False) -> None:
        super().__init__(Code.ACTION_FAILED, message)
        self.cover = cover
        self.may_pass = may_pass


class LostValue(NotDispatched):
    """A field does not hold what a step gave it. `form` says what it takes, if the page tells."""

    def __init__(self, field: str, given: str, held: str, form: str, is_secret: bool) -> None:
        state = f'holds "{held[:200]}", and not "{given[:200]}"'
        if not held:
            state = f'is empty, though it was given "{given[:200]}"'
        if is_secret:
            state = "does not hold the secret that it was given"
        takes = f" It takes {form}." if form else ""
        super().__init__(
            f'The field "{field}" {state}, so the run went no further.{takes} If the page rightly '
            "changes the value, give the step that fills it a `value` or `checked` condition."
        )
        self._field, self._form, self.given = field, form, given

    def without_its_values(self) -> "LostValue":
        """Return this error without its values, since redaction would miss a part of a secret."""
        return LostValue(self._field, "", "", self._form, is_secret=True)


class DownloadMissing(ProgramError):
    """The click was made, and started no download."""


class DialogMissing(ProgramError):
    """The action was done, and the dialog that its step plans for did not open."""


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
        """List the tab's controls, and set `in_container` on those inside the target's `within`."""

    def inspect(self, ref: str, target: Target) -> Element | None:
        """The same node as it is now, or None if it is gone or hidden."""

    def act(self, step: Step, ref: str | None, *, same_node: bool, wait_ms: int) -> str | None:
        """Do the action once, and return what a `read` reads, or the value of a chosen option.

        Rows are read as JSON. Without `same_node`, a node that the page replaced may be looked up
        again first.
        """

    def holds(self, condition: Condition, *, any_tab: bool = False) -> bool | None:
        """Whether the condition holds, or None if the page cannot tell, as during a navigation."""

    def picture(self, ref: str | None, is_secret: Callable[[str], bool]) -> bytes | None:
        """A PNG with the element outlined, and sensitive fields and secret text masked."""

    def highlight(self, refs: Sequence[str]) -> None:
        """Number these elements on screen for a person; an empty list clears them."""

    def remarks(self) -> str:
        """Anything unplanned since the last call, such as a dialog that was dismissed."""


@runtime_checkable
class Patient(Protocol):
    """Optional driver methods that let a run wait for a slow site."""

    def working(self) -> bool:
        """Whether the last action is still waiting for a response or a download.

        No wait of the run times out while this is true, so the driver must set its own limit.
        """

    def refused_write(self) -> str:
        """Describe a write of the last action that got an error from the site, or return ""."""

    def finish_saving(self) -> None:
        """Wait briefly for the last action's pending writes to be sent and answered."""

    def scroll_to(self, target: Target, action: str) -> bool:
        """Scroll through a virtual list or a feed, and return whether the target turned up."""


@runtime_checkable
class Localized(Protocol):
    """What a driver needs for a program that has a `locale` or a `timezone_id`."""

    def localize(self, locale: str | None, timezone_id: str | None) -> None:
        """Set the browser's locale and time zone. This is called before `start`."""


@runtime_checkable
class WithHeaders(Protocol):
    """What a driver needs for a program that has `headers`."""

    def send_headers(self, headers: Mapping[str, str]) -> None:
        """Set the headers to add to each request to an origin in scope.

        This is called before `start`. Read the mapping again for each request, since a one-time
        code changes.
        """


class Sight(Model):
    """A snapshot of the tab at a stop.

    `status` is the document's HTTP status, or 0 if the site did not answer. These fields cover the
    time since the last action: `trouble` describes a failed request, `alerts` has new error
    messages, `news` has all other new text, `dialog` names a dialog that opened, and `dismissed`
    has the browser's own dialogs that no step planned for.
    """

    title: str = ""
    text: str = ""
    controls: tuple[Control, ...] = ()
    status: int = 200
    trouble: str = ""
    trouble_url: str = ""
    trouble_status: int = 0
    dismissed: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    news: tuple[str, ...] = ()
    dialog: str = ""


@runtime_checkable
class Sighted(Protocol):
    """An optional driver method that lets a failed run keep a snapshot of the page."""

    def sight(self) -> Sight:
        """The current tab as it is now."""


@runtime_checkable
class Gated(Protocol):
    """Optional driver methods for the gate (rule 13). Without them, no request checks a guess."""

    def intercept(self, may_leave: Callable[[Request], bool]) -> None:
        """From now until the pages have closed, a request leaves only if `may_leave` says so.

        Call it from any thread, for one request at a time. It may take as long as a person does.
        """

    def hold(self) -> None:
        """Start holding the requests that until now were only reported after they were sent."""


@runtime_checkable
class Instrumented(Protocol):
    """Optional methods that the built-in driver has. The gate is stricter without them."""

    def report_responses(self, answered: Callable[[Request, Response], None]) -> None:
        """Call `answered` with the response to each write, before the page gets that response."""

    def release(self) -> None:
        """Undo `hold`: the gate only watches again, so a socket's messages need not wait."""

    def cookies(self) -> dict[str, str]:
        """Return all of the browser's cookies, by name."""

    def name_in_the_last_place(self) -> str:
        """The name of the control that now stands where the last action's control stood."""

    def track_new_controls(self) -> None:
        """From now on, set `Element.is_new` by what was shown before each action."""


class Opener(Model):
    """A control that may reveal others. It is `declared` if its markup says that it does."""

    element: Element
    declared: bool = False
    holds_target: bool = False  # what it controls has the hidden target in it
    is_open: bool = False
    by_hover: bool = False


class Surroundings(Model):
    """What a search for an edit can work with.

    `in_dialog` has the controls of a dialog that the last action opened, and `in_cover` those of
    what lies over the target.
    """

    openers: tuple[Opener, ...] = ()
    in_dialog: tuple[Element, ...] = ()
    is_covered: bool = False
    in_cover: tuple[Element, ...] = ()


@runtime_checkable
class Exploring(Protocol):
    """Optional driver methods that the search for an edit needs.

    The driver must also be `Gated`.
    """

    def surroundings(self, target: Target | None) -> Surroundings:
        """Find the tab's openers, its new dialog, and whatever covers the target."""

    def targets_for(self, ref: str, action: str) -> list[Target]:
        """What a person could write for the element, the plainest first."""


@dataclass(frozen=True)
class RepairRequest:
    """A failed lookup. Nothing in it holds a secret.

    `target` and `expect` (the conditions that will judge the repair) have their parameters filled
    in; `step` is as the program has it. `baseline` has the requests that could prove a guess, or
    is None if there is no gate or no passing run. A person's repairer can hand `on_difference` a
    function, which is then told how a request differs and may let it through.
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
    baseline: Sequence[BaselineRequest] | None = None
    on_difference: Callable[[Callable[[str], bool]], None] = field(
        default=lambda ask: None, repr=False
    )

    @property
    def can_be_proved(self) -> bool:
        return can_prove(self.baseline)


def can_prove(baseline: Sequence[BaselineRequest] | None) -> bool:
    """Whether these baseline requests can prove a guess: there are some, and none is weak."""
    return bool(baseline) and not any(each.is_weak for each in baseline or ())


Grade = Literal["convincing", "unsure", "excluded"]


class Match(NamedTuple):
    """How a control compares with the old one. It has no `grade` if nothing speaks for it.

    `evidence` says what speaks for it, and `reason` why it has this grade.
    """

    element: Element
    score: float  # from 0 to 100
    grade: Grade | None = None
    reason: str = ""
    evidence: str = ""

    @property
    def is_a_candidate(self) -> bool:
        return self.grade in ("convincing", "unsure")


def proposal_for(request: RepairRequest, ref: str, grounds: Decline) -> RepairProposal:
    """Build a proposal for `ref`, copying its proposer, reasons and candidates from `grounds`."""
    return RepairProposal(
        step_index=request.step_index, tab_id=request.tab_id, ref=ref, **vars(grounds)
    )


Repairer = Callable[[RepairRequest], RepairProposal | Decline | None]
