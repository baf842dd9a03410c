"""Checking what a caller hands in, before any of it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError

from store.program._bytes import Pairs
from store.program._definition import MAX_BYTES, Program
from store.program._errors import ProgramError
from store.program._model import Model, timestamp
from store.program._record import RunRecord, system_user
from store.program._target import Target

M = TypeVar("M", bound=Model)


def signed(kind: type[M], actor: str | None, reason: str, /, **facts: Any) -> M:
    """A record with who, when and why."""
    facts |= {"at": timestamp(), "actor": actor or system_user(), "reason": reason}
    with signing(reason):
        return kind.model_validate(facts)


@contextmanager
def signing(reason: str) -> Iterator[None]:
    """Around building a record in which only the actor and the reason can be wrong."""
    try:
        reason.encode()
        yield
    except ValueError:
        raise ProgramError(
            "PROGRAM_INVALID", "An actor is one line of up to 200 characters, and a reason is text."
        ) from None


def canonical(kind: type[M], model: M) -> bytes:
    if not isinstance(model, kind):
        code = "PROGRAM_INVALID" if kind is Program else "PROGRAM_REPAIR_UNVERIFIABLE"
        raise ProgramError(code, f"Pass a {kind.__name__}, not a {type(model).__name__}.")
    with _validating(kind):
        return model.canonical()


def checked(record: RunRecord) -> RunRecord:
    with _validating(RunRecord):
        return RunRecord.model_validate_json(canonical(RunRecord, record))


def assert_readable(content: bytes, pairs: Pairs | None) -> None:
    """`model_copy` skips validation, and what cannot be read back must never be stored."""
    if len(content) > MAX_BYTES:
        raise ProgramError("PROGRAM_INVALID", f"A definition is {MAX_BYTES // 10**6} MB at most.")
    with _validating(Program):
        # The head was valid, so new targets without placeholders are all that could be wrong.
        if pairs and all(_has_plain_new_target(*pair) for pair in pairs):
            for _, step in pairs:
                Target.model_validate(step["target"])
        else:
            Program.model_validate_json(content)


def _has_plain_new_target(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return "target" in old and old | {"target": new.get("target")} == new and "{{" not in str(new)


@contextmanager
def _validating(kind: type[Model]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is not text"
        raise ProgramError("PROGRAM_INVALID", f"The {kind.__name__} is invalid: {cause}.") from None


def unverifiable(message: str) -> ProgramError:
    return ProgramError("PROGRAM_REPAIR_UNVERIFIABLE", message)
