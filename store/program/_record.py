"""The record of a run: everything that the rules need to judge it again, years later."""

import getpass
import platform
import uuid
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from store.program._conditions import Condition
from store.program._definition import Program, known_origin, scope_templates
from store.program._differences import Difference, EffectVerdict, GateReport, Write
from store.program._element import Element, Page
from store.program._errors import ProgramError
from store.program._model import PRODUCT_VERSION, Count, Digest, Label, Model, Time, timestamp
from store.program._scene import Diagnosis, Scene
from store.program._target import Target
from store.program._urls import StoredUrl

RULES_VERSION = 5

Rows = tuple[tuple[str, ...], ...]
RunId = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
_Name = Annotated[str, Field(pattern=r"^[^\U00010000-\U0010ffff]+$")]


class Failure(Model):
    code: Label
    message: str = ""
    step_index: Count | None = None

    @classmethod
    def of(cls, error: ProgramError) -> "Failure":
        return cls(code=error.code, message=error.message, step_index=error.step_index)

    def as_error(self) -> ProgramError:
        return ProgramError(self.code, self.message, self.step_index)


class Candidate(Model):
    """An element that a repairer weighed. `score` runs from 0 to 100."""

    label: str
    score: int | None = Field(None, ge=0, le=100)
    reasons: tuple[str, ...] = ()


class _Answer(Model):
    """`after` holds the declines of the repairers that a chain asked first."""

    reasons: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    proposer: Label | None = None
    proposer_version: str = ""
    tokens: Count | None = None
    raw_answer: str = ""
    after: "tuple[Decline, ...]" = ()


class RepairProposal(_Answer):
    """A repairer's choice: `ref` names an element of the observation that it was given.

    An `unsure` choice is tried only behind the gate, and must send just what the old control did.
    """

    step_index: Count
    tab_id: str
    ref: str
    lookup_wait_ms: Count | None = None
    unsure: bool = False


class Decline(_Answer):
    """A repairer's refusal to choose, with its reasons and the candidates that it weighed."""


class Declined(Model):
    step_index: Count
    decline: Decline


class Check(Model):
    """Whether a condition held. `step_index` is None for the program's final conditions."""

    step_index: Count | None = None
    condition: Condition
    held: bool


class NewCondition(Model):
    """A condition that a person wrote at a stop. `held_before` is None if that is not known."""

    condition: Condition
    held_before: bool | None = None
    page_text: str = ""


class StepResult(Model):
    step_index: Count
    status: Literal["passed", "skipped", "failed"]
    dispatched: bool = False
    at: Time | None = None
    url: StoredUrl = ""
    element: str = ""
    note: str = ""
    output: str | None = None


class Attempt(Model):
    """A proposal or a learned wait, with all that the guard was given.

    `element` is the proposed element as the driver confirmed it, or None if it was gone. `matches`
    counts what the new target matched on the live page, and `before` holds the conditions still
    ahead, as they stood just before the action. `effect` is the gate's verdict, and `gate` its
    words; the second release kept its `trial` in their place. A `known` target is one that the step
    had in an earlier version, and makes no new one. One that was `withdrawn` was acted on or
    refused, and the run then went another way. Its `step_index` counts in the stored program.
    """

    step_index: Count
    tab_id: str = ""
    proposer: Label
    error: Failure | None = None
    ambiguous: bool = False
    already_dispatched: bool = False
    old_target: Target
    new_target: Target | None = None
    old_element: Element | None = None
    element: Element | None = None
    page: Page = Page()
    matches: Count = 0
    proposal: RepairProposal | None = None
    was_rejected: bool = False
    refusal: Failure | None = None
    before: tuple[Check, ...] = ()
    picture_before: Digest | None = None
    picture_after: Digest | None = None
    effect: EffectVerdict = "unseen"
    gate: GateReport | None = None
    trial: dict[str, JsonValue] | None = None
    known: bool = False
    withdrawn: bool = False

    @property
    def is_a_change(self) -> bool:
        """Whether the new version gets this attempt's target, if the run passes."""
        return not (self.known or self.withdrawn)


MoveKind = Literal[
    "use", "replace", "accept", "unask", "drop",
    "open", "dismiss", "confirm", "choose", "goto", "insert",
]  # fmt: skip
INSERTING: tuple[MoveKind, ...] = ("open", "dismiss", "confirm", "choose", "goto", "insert")


class Move(Model):
    """One change that an edit made to the steps, with what the gate said of its action.

    `step_index` counts in the edited program, and `origin` is the step of the base version at which
    the run had stopped. To `accept` is to answer the browser's own dialog, and to `unask` is to
    wait for it no longer. `by` names who made the move, and `reason` is what a model said of it.
    """

    kind: MoveKind
    step_index: Count
    origin: Count | None = None
    target: Target | None = None
    picture: Digest | None = None
    effect: EffectVerdict = "unseen"
    gate: GateReport | None = None
    unsure: bool = False
    by: str = ""
    reason: str = ""

    def acts_at(self, index: int) -> bool:
        return self.kind != "drop" and self.step_index == index


class RunRecord(Model):
    """One run, bound to the version that it started from and to the definition that it ran.

    If the program was changed on the way, that is `edited`, and the steps are counted in it. With
    `mend`, the run itself may look for such an edit. `writes` are the task's writes that left, and
    `row` is the run's row of a CSV file. `differences` are the requests that did not match the
    baseline, and `tried` says in words which fixes a search tried in vain. An `agent` is named if
    it worked on the edit, with the `tokens` that a model used. `replayed` is the id of the run
    whose edit this one began with. An `executor` is named if the record was made from its report.
    From version 4 of the rules, the `error` counts the stored program's steps.
    """

    rules: Annotated[Count, Field(ge=1)]
    run_id: RunId
    program: Label
    base_version: Count
    base_digest: Digest
    candidate_digest: Digest
    task: Literal["passed", "failed"]
    started: Time
    finished: Time | None = None
    actor: Label
    host: str
    product_version: str
    reason: str = ""
    review: bool = False
    ignore_certificate_errors: bool = False
    max_lookup_wait_ms: Count = 10_000
    params: dict[_Name, str] = {}
    scope: tuple[str, ...] = ()
    steps: tuple[StepResult, ...] = ()
    checks: tuple[Check, ...] = ()
    outputs: dict[_Name, str | Rows] = Field(default_factory=dict)
    repairs: tuple[Attempt, ...] = ()
    declines: tuple[Declined, ...] = ()
    error: Failure | None = None
    diagnosis: Diagnosis | None = None
    scene: Scene | None = None
    edited: Program | None = None
    mend: bool = False
    moves: tuple[Move, ...] = ()
    writes: tuple[Write, ...] = ()
    row: Count | None = None
    differences: tuple[Difference, ...] = ()
    tried: tuple[str, ...] = ()
    agent: str = ""
    tokens: Count = 0
    replayed: str = ""
    executor: str = ""
    new_conditions: tuple[NewCondition, ...] = ()

    @classmethod
    def of(cls, base: Program, base_version: int, **facts: Any) -> "RunRecord":
        """A record with a new id, stamped with this time, user, host and release.

        Unless a `scope` is given, it is the one that the parameters lead to.
        """
        digest = base.digest
        stamps = {
            "rules": RULES_VERSION,
            "run_id": new_run_id(),
            "program": base.name,
            "base_version": base_version,
            "base_digest": digest,
            "candidate_digest": digest,
            "started": timestamp(),
            "actor": system_user(),
            "host": platform.node(),
            "product_version": PRODUCT_VERSION,
        }
        record = cls.model_validate(stamps | facts)
        if "scope" in facts:
            return record
        origins = (known_origin(each, record.params) for each in scope_templates(base))
        return record.copy_with(scope=tuple(sorted({each for each in origins if each})))

    @property
    def pictures(self) -> list[str]:
        named = [each for a in self.repairs for each in (a.picture_before, a.picture_after)]
        named += [move.picture for move in self.moves]
        named.append(self.scene.picture if self.scene else None)
        return [digest for digest in named if digest]

    @property
    def kept_repairs(self) -> list[Attempt]:
        """The repairs that the run did not withdraw."""
        return [each for each in self.repairs if not each.withdrawn]

    def stored_index(self, index: int) -> int | None:
        """Map an index in the edited program to the stored one, or to None for a new step."""
        inserted = {move.step_index for move in self.moves if move.kind in INSERTING}
        if index in inserted:
            return None
        stored = index - sum(each < index for each in inserted)
        for dropped in sorted(m.origin or 0 for m in self.moves if m.kind == "drop"):
            stored += dropped <= stored
        return stored

    @property
    def has_written(self) -> bool:
        """Whether it sent a write other than a login."""
        return not all(each.login for each in self.writes)

    @property
    def last_dispatched_step(self) -> int | None:
        return max((step.step_index for step in self.steps if step.dispatched), default=None)


def diagnosis_of(run: RunRecord) -> Diagnosis | None:
    """Return why a run failed, or None if it has no error.

    A run that was interrupted, or stored by the first release, has no diagnosis of its own. One is
    then made from its error.
    """
    error = run.error
    return run.diagnosis or (Diagnosis(kind="other", message=error.message) if error else None)


def new_run_id() -> str:
    return uuid.uuid4().hex[:20]


@cache
def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
