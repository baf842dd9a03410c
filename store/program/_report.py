"""The report of a run that another executor made. It has only what the store cannot know itself.

The docstrings and descriptions here are published by `store schema --report`.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from store.program._definition import MAX_STEPS
from store.program._errors import Code, ProgramError, did_you_mean
from store.program._model import Label, Model
from store.program._record import Rows, RunId
from store.program._target import Role, Target, Within

M = TypeVar("M", bound=Model)

_PROBLEMS_NAMED = 10
_CAUSES = {
    "missing": "is missing",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "string_type": "must be text",
    "tuple_type": "must be a list",
    "dict_type": "must be an object",
    "model_type": "must be an object",
}


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    return value


_Number = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_a_boolean)]
_Results = Annotated[tuple[StrictBool, ...], Field(fail_fast=True)]


class _Part(Model):
    model_config = ConfigDict(use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class LiveElement(_Part):
    """The element that a repair acts on, as the page shows it. It must bear out the new target."""

    role: Role
    """Its ARIA role."""
    url: str
    """The address of its page or frame."""
    name: str = ""
    """Its accessible name, or for a target with `text`, its text."""
    href: str = ""
    """The whole address that a link leads to."""
    test_id: str = ""
    selector: str = ""
    """A selector that finds it alone, and not by position."""
    containers: tuple[Within, ...] = ()
    """The containers around it. Needed if the new target gains a `within`."""
    sensitive: Literal["", "password", "card", "one-time-code"] = ""
    """The kind of field. Needed if the step enters a secret."""


class RepairReport(_Part):
    """The step's own target was not found, and the executor used this one in its place."""

    target: Target
    element: LiveElement
    matches: _Number
    """How many elements the new target matched."""
    before: _Results
    """Whether each condition at or after this step held just before the action, in order."""


class StepReport(_Part):
    """What became of one step."""

    passed: StrictBool
    """Whether its action was done. An optional step whose target was absent has not passed."""
    expect: _Results = ()
    """Whether each of its conditions held, in order. The list may end at the first false."""
    repair: RepairReport | None = None
    output: str | Rows | None = None
    """What a `read` step read."""
    error: str = ""
    """Why it did not pass."""
    dispatched: StrictBool | None = None
    """False if the action certainly never reached the page."""


class Report(_Part):
    """A run of one version of a program."""

    program: Label
    version: _Number
    """The version that was run."""
    steps: tuple[StepReport, ...] = Field(max_length=MAX_STEPS)
    """One for each step, in order. The list may end at the first failure."""
    expect: _Results = ()
    """Whether each of the program's final conditions held."""
    params: dict[str, str] = {}
    """The parameters, apart from secrets. One that is left out had its default."""
    run_id: RunId | None = None
    """Makes the report safe to send again."""
    executor: Label = "external"
    """What ran it. Its repairs are listed with this as their proposer."""
    review: StrictBool = False
    """Hold its repairs for a person's approval."""
    error: str = ""
    """Why the run broke off, if that was not at a step."""
    started: AwareDatetime | None = None
    finished: AwareDatetime | None = None

    @field_validator("started", "finished")
    @classmethod
    def _is_plausible(cls, moment: datetime | None) -> datetime | None:
        if moment and not 2000 <= moment.year <= datetime.now(UTC).year + 1:
            raise ValueError("is not the time of a run")
        return moment


def report_from(data: object) -> Report:
    """A report from JSON data, or an error that names all that is wrong with its form."""
    return part_of_a_report(Report, data)


def part_of_a_report(kind: type[M], data: object) -> M:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise invalid_report(list(dict.fromkeys(_problems(error)))) from None


def invalid_report(problems: Sequence[str]) -> ProgramError:
    named = "; ".join(problems[:_PROBLEMS_NAMED])
    if problems[_PROBLEMS_NAMED:]:
        named += f"; and {len(problems) - _PROBLEMS_NAMED:,} more"
    return ProgramError(
        Code.INVALID, f"The report is not valid: {named}. See `store schema --report`."
    )


def _problems(error: ValidationError) -> Iterator[str]:
    """Describe each validation error. No value is quoted, since it could be a secret."""
    parts = (Report, StepReport, RepairReport, LiveElement, Target)
    keys = {key for part in parts for key in part.model_fields}
    for count, problem in enumerate(error.errors(include_url=False, include_input=False)):
        kind, place = problem["type"], problem["loc"]
        cause = _CAUSES.get(kind) or f"is wrong: {problem['msg'].removeprefix('Value error, ')}"
        if kind == "extra_forbidden":
            key = str(place[-1])
            hint = did_you_mean(key, keys - {key}) if count < _PROBLEMS_NAMED else ""
            cause = "is not a known key" + (f" ({hint.strip()})" if hint else "")
        elif kind == "literal_error" and place[-1] == "role":
            cause = "is not an ARIA role"
        elif kind == "string_pattern_mismatch" and place == ("run_id",):
            cause = "must be up to 64 letters, digits, _ or -"
        elif "output" in place and place[0] != "params":
            place = place[: place.index("output") + 1]
            cause = "must be text, or a list of rows of text"
        path = "".join(f"[{each}]" if isinstance(each, int) else f".{each[:80]}" for each in place)
        yield f"{path.removeprefix('.') or 'it'} {cause}"
