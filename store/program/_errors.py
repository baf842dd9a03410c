"""The one exception family, and its codes."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from enum import StrEnum


class Code(StrEnum):
    """Every error code. The values are stored and documented, and never change."""

    # The run stopped.
    TARGET_NOT_FOUND = "PROGRAM_TARGET_NOT_FOUND"
    TARGET_AMBIGUOUS = "PROGRAM_TARGET_AMBIGUOUS"
    ACTION_FAILED = "PROGRAM_ACTION_FAILED"
    EXPECT_FAILED = "PROGRAM_EXPECT_FAILED"
    INTERRUPTED = "PROGRAM_INTERRUPTED"

    # A repair was refused. If it breaks several rules, the first of these counts.
    PINNED = "PROGRAM_REPAIR_PINNED"
    UNVERIFIABLE = "PROGRAM_REPAIR_UNVERIFIABLE"
    ALREADY_DISPATCHED = "PROGRAM_REPAIR_ALREADY_DISPATCHED"
    NOT_TARGET_ONLY = "PROGRAM_REPAIR_NOT_TARGET_ONLY"
    STEP_MISMATCH = "PROGRAM_REPAIR_STEP_MISMATCH"
    STALE_REF = "PROGRAM_REPAIR_STALE_REF"
    ROLE_CHANGED = "PROGRAM_REPAIR_ROLE_CHANGED"
    CONSTRAINT_LOOSENED = "PROGRAM_REPAIR_CONSTRAINT_LOOSENED"
    OUT_OF_SCOPE = "PROGRAM_REPAIR_OUT_OF_SCOPE"
    SENSITIVE = "PROGRAM_REPAIR_SENSITIVE"
    WAIT_TOO_LONG = "PROGRAM_REPAIR_WAIT_TOO_LONG"
    TARGET_UNCHANGED = "PROGRAM_REPAIR_TARGET_UNCHANGED"
    NOT_UNIQUE = "PROGRAM_REPAIR_NOT_UNIQUE"
    REJECTED = "PROGRAM_REPAIR_REJECTED"
    EFFECT_CHANGED = "PROGRAM_REPAIR_EFFECT_CHANGED"
    PROPOSED = "PROGRAM_REPAIR_PROPOSED"

    # What was asked for cannot be done.
    INVALID = "PROGRAM_INVALID"
    PARAM_MISSING = "PROGRAM_PARAM_MISSING"
    PARAM_INVALID = "PROGRAM_PARAM_INVALID"
    UNKNOWN = "PROGRAM_UNKNOWN"
    RETIRED = "PROGRAM_RETIRED"
    CONFLICT = "PROGRAM_CONFLICT"
    UNDOES_REPAIR = "PROGRAM_UNDOES_REPAIR"

    # The trouble is with the store or the machine.
    STORE_MISSING = "STORE_MISSING"
    STORE_FOREIGN = "STORE_FOREIGN"
    STORE_NOT_EMPTY = "STORE_NOT_EMPTY"
    STORE_TOO_OLD = "STORE_TOO_OLD"
    STORE_TOO_NEW = "STORE_TOO_NEW"
    STORE_LOCKED = "STORE_LOCKED"
    STORE_UNAVAILABLE = "STORE_UNAVAILABLE"
    STORE_JOURNAL_FAILED = "STORE_JOURNAL_FAILED"
    STORE_DAMAGED = "STORE_DAMAGED"
    STORE_VERIFY_FAILED = "STORE_VERIFY_FAILED"
    STORE_BROWSER_MISSING = "STORE_BROWSER_MISSING"
    STORE_EXTRA_MISSING = "STORE_EXTRA_MISSING"
    STORE_NOT_ALLOWED = "STORE_NOT_ALLOWED"


class ProgramError(Exception):
    """Something the caller can act on: a stable `code`, and a message that says what to do."""

    def __init__(self, code: str, message: str, step_index: int | None = None) -> None:
        super().__init__(str(code), message, step_index)
        self.code = str(code)
        self.message = message
        self.step_index = step_index

    @property
    def is_the_stores(self) -> bool:
        """Whether the trouble is with the store or the machine, and not with one program."""
        return self.code.startswith("STORE_")

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower()[:200], list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


@contextlib.contextmanager
def writing_to(path: object) -> Iterator[None]:
    """Turn an OSError in the block into an error that names the user's file or folder."""
    try:
        yield
    except OSError as error:
        raise ProgramError(Code.INVALID, f"Cannot write {path}: {error.strerror}.") from None


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn an ImportError in the block into advice to install this optional extra."""
    try:
        yield
    except ImportError as error:
        raise ProgramError(
            Code.STORE_EXTRA_MISSING,
            f"This needs the extra program-store[{extra}] ({error.name or error} is missing). "
            f"In the project's folder, run: pip install '.[{extra}]'",
        ) from None
