"""The one exception family."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class ProgramError(Exception):
    """Something the caller can act on: a stable `code`, and a message that says what to do."""

    def __init__(self, code: str, message: str, step_index: int | None = None) -> None:
        super().__init__(code, message, step_index)
        self.code = code
        self.message = message
        self.step_index = step_index

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower()[:200], list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


@contextlib.contextmanager
def writing_to(path: object) -> Iterator[None]:
    """Around the writes to a file or folder that a user named."""
    try:
        yield
    except OSError as error:
        raise ProgramError("PROGRAM_INVALID", f"Cannot write {path}: {error.strerror}.") from None


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports that an optional extra provides."""
    try:
        yield
    except ImportError as error:
        raise ProgramError(
            "STORE_EXTRA_MISSING",
            f"This needs the extra program-store[{extra}] ({error.name or error} is missing). "
            f"In the project's folder, run: pip install '.[{extra}]'",
        ) from None
