"""Changing a file that belongs to a person."""

import os
import shutil
from io import FileIO
from pathlib import Path

from store.program import Code, ProgramError, writing_to


def rewrite(path: Path, old: bytes, new: bytes) -> None:
    """In place, so that its owner, mode and links stay. If that fails, it has its old text again.

    Meanwhile a copy lies beside it, for the case that the process dies.
    """
    copy = path.with_name(f".{path.name}.before-pull")
    with writing_to(path), FileIO(path, "r+") as file:
        if file.readall() != old:
            raise ProgramError(Code.CONFLICT, f"{path} is left, since it has just been changed.")
        try:
            with FileIO(copy, "w") as kept:
                shutil.copymode(path, copy)
                _replace_content(kept, old)
        except BaseException:
            copy.unlink(missing_ok=True)
            raise

        try:
            _replace_content(file, new)
        except BaseException:
            try:
                _replace_content(file, old)  # which needs no more room than the file had
            except OSError as error:
                message = f"Cannot write {path}: {error.strerror}. Its old text is in {copy}."
                raise ProgramError(Code.INVALID, message) from None
            copy.unlink()
            raise
        copy.unlink()


def _replace_content(file: FileIO, content: bytes) -> None:
    """On a disk that fills, a write takes only a part of its bytes, and the next one raises."""
    file.seek(0)
    while content:
        content = content[file.write(content) :]
    file.truncate()
    os.fsync(file.fileno())
