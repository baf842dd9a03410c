"""What can happen in a run. The list of these is its journal, and its record is read from it.

Steps are named by their ids, which stay while the run inserts or drops others.
"""

from typing import Annotated, Literal

from pydantic import Field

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
    Program,
    Rows,
    RunRecord,
    Scene,
    Time,
)
from store.run._plan import Guess


class Began(Model):
    """`run` is the record before anything has happened, and `steps` counts the stored ones."""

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
    """It is written before the action. If that never reached the page, a second one says so."""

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


class Differed(Model):
    """A request was dropped, or left on somebody's word."""

    event: Literal["differed"] = "differed"
    step: int
    difference: Difference


class Checked(Model):
    """`step` is None for the final conditions."""

    event: Literal["checked"] = "checked"
    step: int | None = None
    checks: tuple[Check, ...] = ()


class Judged(Model):
    event: Literal["judged"] = "judged"
    guess: int
    effect: EffectVerdict
    gate: GateReport


class Pictured(Model):
    """A PNG in base 64. That of a guess was taken before its action, or after."""

    event: Literal["pictured"] = "pictured"
    png: str
    guess: int | None = None
    after: bool = False


class Finished(Model):
    event: Literal["finished"] = "finished"
    step: int
    status: Literal["passed", "skipped"]
    note: str = ""


class Withdrew(Model):
    """These `steps` start afresh, and those that are `reopened` are checked again.

    `tried` says which way led nowhere.
    """

    event: Literal["withdrew"] = "withdrew"
    steps: tuple[int, ...] = ()
    reopened: tuple[int, ...] = ()
    tried: str = ""


class Ending(Model):
    """Why a run failed. It had `events` at that stop; what a search did afterwards led nowhere."""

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


Event = Annotated[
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
    | Withdrew
    | Ended
    | Remembered,
    Field(discriminator="event"),
]
