"""What can happen in a run. Its state and its record are derived from the list of these events.

Steps are named by their ids, which stay while the run inserts or drops others. The first events
here are also written to the journal. The last ones hold raw values, and stay in memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from store.gate import Decision, Entry, ParsedRequest, Request, Response
from store.program import (
    Check,
    Decline,
    Diagnosis,
    Difference,
    Digest,
    EffectVerdict,
    Failure,
    Fingerprint,
    GateReport,
    Model,
    NewCondition,
    Program,
    ProgramError,
    Rows,
    RunRecord,
    Scene,
    Time,
)
from store.run._plan import Guess, Plan


class Began(Model):
    """A run begins. `run` is its initial record, and `steps` is the number of stored steps."""

    event: Literal["began"] = "began"
    run: RunRecord
    steps: int


class Looked(Model):
    """A step begins, by looking for its target."""

    event: Literal["looked"] = "looked"
    step: int
    at: Time
    url: str


class GotNoProposal(Model):
    event: Literal["got no proposal"] = "got no proposal"
    origin: int
    decline: Decline


class Guessed(Model):
    event: Literal["guessed"] = "guessed"
    guess: Guess


class Planned(Model):
    """The steps from now on, and the guesses that stand. Any other guess is withdrawn."""

    event: Literal["planned"] = "planned"
    ids: tuple[int, ...]
    edited: Program | None = None
    guesses: tuple[int, ...] = ()


class Acted(Model):
    """A step is about to act. If the action never reaches the page, a second event says so."""

    event: Literal["acted"] = "acted"
    step: int
    dispatched: bool
    element: str = ""
    url: str = ""


class Output(Model):
    event: Literal["output"] = "output"
    step: int
    into: str
    value: str | Rows


class Sent(Model):
    """A write of the task is about to leave."""

    event: Literal["sent"] = "sent"
    step: int
    request: str
    params: tuple[str, ...] = ()
    login: bool = False


class Differed(Model):
    """A request was dropped, or left by an override."""

    event: Literal["differed"] = "differed"
    step: int
    difference: Difference


class Checked(Model):
    """Conditions were checked. `step` is None for the final conditions."""

    event: Literal["checked"] = "checked"
    step: int | None = None
    checks: tuple[Check, ...] = ()


class Judged(Model):
    event: Literal["judged"] = "judged"
    guess: int
    effect: EffectVerdict
    gate: GateReport


class Pictured(Model):
    """A screenshot was taken, as a PNG in base 64.

    It may be from before or after a guess's action.
    """

    event: Literal["pictured"] = "pictured"
    png: str
    guess: int | None = None
    after: bool = False


class Finished(Model):
    event: Literal["finished"] = "finished"
    step: int
    status: Literal["passed", "skipped"]
    note: str = ""


class Undone(Model):
    """The run has gone back: these `steps` start afresh. The page may be `reloaded` for that."""

    event: Literal["undone"] = "undone"
    steps: tuple[int, ...] = ()
    reloaded: bool = False


class Reopened(Model):
    """The conditions of these steps have changed, and are checked again."""

    event: Literal["reopened"] = "reopened"
    steps: tuple[int, ...] = ()


class WroteACondition(Model):
    event: Literal["wrote a condition"] = "wrote a condition"
    new: NewCondition


class Tried(Model):
    """A candidate fix that led nowhere, in words."""

    event: Literal["tried"] = "tried"
    words: str


class AgentAnswered(Model):
    """A model has answered. `tokens` is the total for all of its answers so far."""

    event: Literal["agent answered"] = "agent answered"
    agent: str
    tokens: int = 0


class Replayed(Model):
    """The run begins with the edit of an earlier run. An empty id takes that back."""

    event: Literal["replayed"] = "replayed"
    run_id: str = ""


class Ending(Model):
    """Why a run failed.

    `events` is the length of the log at that stop. Later events come from fixes that did not work.
    """

    events: int
    error: Failure
    diagnosis: Diagnosis | None = None
    scene: Scene | None = None


class Ended(Model):
    event: Literal["ended"] = "ended"
    at: Time
    candidate_digest: Digest
    failed: Ending | None = None


class Remembered(Model):
    """What a passing run leaves for the next, by the index of each step."""

    event: Literal["remembered"] = "remembered"
    fingerprints: dict[int, Fingerprint]


JournalEvent = Annotated[
    Began
    | Looked
    | GotNoProposal
    | Guessed
    | Planned
    | Acted
    | Output
    | Sent
    | Differed
    | Checked
    | Judged
    | Pictured
    | Finished
    | Undone
    | Reopened
    | Tried
    | WroteACondition
    | AgentAnswered
    | Replayed
    | Ended
    | Remembered,
    Field(discriminator="event"),
]


@dataclass(frozen=True)
class SawThePage:
    """The page just before an action, kept in case a person later writes a condition for it."""

    url: str
    title: str
    text: str


@dataclass(frozen=True)
class Adopted:
    plan: Plan


@dataclass(frozen=True)
class Aimed:
    """A step is about to act on the element of this fingerprint, at this address."""

    step: int
    fingerprint: Fingerprint
    address: str
    values: Mapping[str, str]  # the parameters and outputs that it uses


@dataclass(frozen=True)
class Entered:
    """A step gives this text to the page. `template` is the text as the program has it."""

    template: str
    text: str


@dataclass(frozen=True)
class ValueRead:
    name: str
    text: str


@dataclass(frozen=True)
class Renamed:
    """After a step's action, its control has this new name, as "Follow" becomes "Unfollow"."""

    step: int
    name: str


@dataclass(frozen=True)
class CookiesSeen:
    """The cookies just before the first unsure guess acts."""

    cookies: Mapping[str, str]


@dataclass(frozen=True)
class Approved:
    """These requests of an approved fix may leave in the place of the baseline's."""

    entries: Sequence[Entry]


@dataclass(frozen=True, eq=False)
class Requested:
    """The gate has decided a request. `step` is the one whose action it follows, if any."""

    step: int | None
    request: ParsedRequest
    decision: Decision


@dataclass(frozen=True)
class Answered:
    request: Request
    response: Response


@dataclass(frozen=True)
class Blocked:
    """No request may leave any more."""

    error: ProgramError


@dataclass(frozen=True)
class Reloaded:
    """The page that the run went back to has loaded."""


@dataclass(frozen=True)
class Resumed:
    """A fix session lets the run go on. If it `hurries`, waits end once the page is at rest."""

    hurries: bool
    until_a_write: bool = False  # the usual waits return after the next write
    pause_at: int | None = None  # a step at which the run stops before it acts


LiveEvent = (
    Adopted
    | Aimed
    | Entered
    | ValueRead
    | Renamed
    | CookiesSeen
    | SawThePage
    | Approved
    | Requested
    | Answered
    | Blocked
    | Reloaded
    | Resumed
)
Event = JournalEvent | LiveEvent
