"""Changing a file that belongs to a person."""

import os
import shutil
from pathlib import Path

from store.program import Code, ProgramError, writing_to


def rewrite(path: Path, old: bytes, new: bytes) -> None:
    """In place, so that its owner, mode and links stay. Meanwhile a copy lies beside it."""
    copy = path.with_name(f".{path.name}.before-pull")
    with writing_to(path), path.open("r+b") as file:
        if file.read() != old:
            raise ProgramError(Code.CONFLICT, f"{path} is left, since it has just been changed.")
        with copy.open("wb") as kept:
            shutil.copymode(path, copy)
            kept.write(old)
            kept.flush()
            os.fsync(kept.fileno())

        file.seek(0)
        file.write(new)
        file.truncate()
        os.fsync(file.fileno())
        copy.unlink()
