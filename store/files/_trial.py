"""Temporary changes to a user's files. Unless they are kept, the files get their old text back.

That also holds if this process is killed: a watcher process waits for it to end, then restores the
files from a journal and deletes the traces. If the watcher dies too, the next trial in the same
folder does both.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import filelock

from store.files._rewriting import rewrite
from store.files._source_edits import Rewritten
from store.program import Code, ProgramError, digest_of, writing_to

_JOURNAL = ".store-heal.json"
_AS_TEXT = "latin-1"  # maps every byte to a character, so JSON can hold any file


class Trial:
    """`scratch` is a folder that only this user can read. It is removed when the trial ends.

    To have files elsewhere deleted with it, write `[folder, glob]` as JSON into a `*.delete` file
    anywhere below it. The runners' plug-ins do that for the traces that are still being recorded.
    """

    def __init__(self, folder: Path) -> None:
        self._journal = folder / _JOURNAL
        self._name = f"store-heal-{digest_of(bytes(folder))[:16]}"
        lock = Path(tempfile.gettempdir(), f"{self._name}.lock")
        self._lock = filelock.FileLock(lock, timeout=0, mode=0o666)
        # Each text that a file has had: the old one first, the present one last.
        self._texts: dict[Path, list[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            message = "Another `store heal` is running in this folder. Wait until it ends."
            raise ProgramError(Code.CONFLICT, message) from None
        for leftover in Path(tempfile.gettempdir()).glob(f"{self._name}-*"):
            _remove_scratch(leftover)
        _restore(self._journal)
        self.scratch = Path(tempfile.mkdtemp(prefix=f"{self._name}-"))
        command = [sys.executable, "-P", "-m", __name__, str(self._journal), str(self.scratch)]
        self._watcher = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            _restore(self._journal)
        finally:
            _remove_scratch(self.scratch)
            self._lock.release()
        self._watcher.kill()
        self._watcher.communicate()

    def write(self, texts: Mapping[Path, Rewritten]) -> None:
        """Gives these files their new text. Files changed earlier and not named go back."""
        for file, text in texts.items():
            self._texts.setdefault(file, [text.old])
        for file, known in self._texts.items():
            present, new = known[-1], texts[file].new if file in texts else known[0]
            if new != present:
                known.append(new)
                self._note_the_texts()
                rewrite(file, present, new)

    def keep(self) -> None:
        """Makes the current changes permanent."""
        self._journal.unlink(missing_ok=True)

    def _note_the_texts(self) -> None:
        texts = {str(k): [each.decode(_AS_TEXT) for each in v] for k, v in self._texts.items()}
        folder = self._journal.parent
        with (
            writing_to(self._journal),
            tempfile.NamedTemporaryFile("w", dir=folder, prefix=_JOURNAL, delete=False) as draft,
        ):
            json.dump(texts, draft)
        Path(draft.name).replace(self._journal)


def _remove_scratch(scratch: Path) -> None:
    """Deletes the folder, and the files that its `*.delete` notes name."""
    if not _is_our_own(scratch):  # anyone can put a folder with such a name, and notes, there
        return
    for note in scratch.rglob("*.delete"):
        with contextlib.suppress(OSError, ValueError):  # a kill may have cut the note short
            folder, pattern = json.loads(note.read_bytes())
            for path in list(Path(folder).glob(pattern)):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()
    shutil.rmtree(scratch, ignore_errors=True)


def _is_our_own(folder: Path) -> bool:
    try:
        status = folder.lstat()
    except OSError:
        return False
    # On Windows, each user has a temporary folder of their own.
    is_ours = sys.platform == "win32" or status.st_uid == os.getuid()
    return is_ours and not folder.is_symlink()


def _restore(journal: Path) -> None:
    """Undoes the journal's changes. A file that was edited meanwhile only gets a backup copy."""
    try:
        texts = json.loads(journal.read_bytes())
    except FileNotFoundError:
        return
    changed = []
    for name, written in texts.items():
        file, (old, *tried) = Path(name), (each.encode(_AS_TEXT) for each in written)
        if not file.resolve().is_relative_to(journal.parent) or not file.is_file():
            continue  # the folder is a copy of the one in which the trial ran
        if (present := file.read_bytes()) in tried:
            rewrite(file, present, old)
        elif present != old and any(each != old for each in tried):
            file.with_name(f".{file.name}.before-heal").write_bytes(old)
            changed.append(name)
    journal.unlink(missing_ok=True)
    if changed:
        raise ProgramError(
            Code.CONFLICT,
            f"{', '.join(changed)} changed while a locator was being tried there, and may still "
            "have that locator. Its earlier text is beside it, as .NAME.before-heal.",
        )


if __name__ == "__main__":
    sys.stdin.read()  # returns when the trial's process ends
    with contextlib.suppress(ProgramError):
        _restore(Path(sys.argv[1]))
    _remove_scratch(Path(sys.argv[2]))
