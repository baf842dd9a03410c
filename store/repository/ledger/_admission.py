"""Checking what a caller hands in, before any of it is stored."""

import contextlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypedDict, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from store.program import (
    RULES_VERSION,
    Code,
    Label,
    Model,
    Program,
    ProgramError,
    RunRecord,
    system_user,
    timestamp,
)

M = TypeVar("M", bound=Model)


class Stamp(TypedDict):
    """When, by whom, why, and under which rules."""

    at: str
    actor: str
    reason: str
    rules: int


def stamp(actor: str | None, reason: str) -> Stamp:
    try:
        reason.encode()
        actor = _label().validate_python(actor or system_user())
    except (ValueError, AttributeError):
        raise ProgramError(
            Code.INVALID, "An actor is one line of up to 200 characters, and a reason is text."
        ) from None
    return Stamp(at=timestamp(), actor=actor, reason=reason, rules=RULES_VERSION)


def admitted(kind: type[M], model: M) -> M:
    """Validate a model again, and return it as it will be read back.

    A caller may have made it with `model_copy`, which skips validation.
    """
    if not isinstance(model, kind):
        code = Code.INVALID if kind is Program else Code.UNVERIFIABLE
        raise ProgramError(code, f"Pass a {kind.__name__}, not a {type(model).__name__}.")
    return validated(kind, as_data(model))


def as_data(model: Model) -> dict[str, Any]:
    with _explained(type(model)):
        return model.model_dump(mode="json", exclude_defaults=True, warnings=False)


def validated(kind: type[M], data: dict[str, Any]) -> M:
    with _explained(kind):
        return kind.model_validate_json(to_json(data))


@contextlib.contextmanager
def _explained(kind: type[Model]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is not text"
        raise ProgramError(Code.INVALID, f"The {kind.__name__} is invalid: {cause}.") from None


def admitted_record(record: RunRecord) -> RunRecord:
    """Validate a new record, and mark it for the newest rules, whichever it claims."""
    return admitted(RunRecord, record).copy_with(rules=RULES_VERSION)


def is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


def conflict(message: str) -> ProgramError:
    return ProgramError(Code.CONFLICT, message)


@cache
def _label() -> TypeAdapter[str]:
    return TypeAdapter(Label)
