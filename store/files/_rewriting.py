"""Safely replacing the content of a user's file."""

import os
import shutil
from io import FileIO
from pathlib import Path

from store.program import Code, ProgramError, writing_to


def rewrite(path: Path, old: bytes, new: bytes) -> None:
    """Writes in place, so that the file keeps its owner, mode and links.

    If the write fails, the old content is put back. During the write a backup lies beside the file,
    in case the process dies.
    """
    copy = path.with_name(f".{path.name}.before-pull")
    with writing_to(path), FileIO(path, "r+") as file:
        if file.readall() != old:
            message = f"{path} was not written, since something else has just changed it."
            raise ProgramError(Code.CONFLICT, message)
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
                _replace_content(file, old)  # fits even on a full disk
            except OSError as error:
                message = f"Cannot write {path}: {error.strerror}. Its old text is in {copy}."
                raise ProgramError(Code.INVALID, message) from None
            copy.unlink()
            raise
        copy.unlink()


def _replace_content(file: FileIO, content: bytes) -> None:
    """Loops because a nearly full disk accepts part of a write, and only fails on the next."""
    file.seek(0)
    while content:
        content = content[file.write(content) :]
    file.truncate()
    os.fsync(file.fileno())
