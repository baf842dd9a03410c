"""BagIt 1.0 (RFC 8493): writing a bag, and validating one in constant memory."""

import contextlib
import hashlib
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from store.program import Code, ProgramError
from store.repository.archive._checkpoint import unverified

_DECLARATION = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
_ALGORITHMS = ("sha256", "sha512")


class BagWriter:
    def __init__(self, folder: Path) -> None:
        self._folder, self._bytes, self._files = folder, 0, 0
        (folder / "data").mkdir(parents=True)
        self._manifest = (folder / "manifest-sha256.txt").open("wb")

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        path, digest = self._folder / "data" / name, hashlib.sha256()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            for chunk in chunks:
                self._bytes += file.write(chunk)
                digest.update(chunk)
        self._files += 1
        self._manifest.write(f"{digest.hexdigest()}  data/{name}\n".encode())

    def close(self) -> None:
        self._manifest.close()

    def seal(self, info: dict[str, str]) -> None:
        self.close()
        fields = info | {"Payload-Oxum": f"{self._bytes}.{self._files}"}
        (self._folder / "bag-info.txt").write_bytes(
            "".join(f"{key}: {value}\n" for key, value in fields.items()).encode()
        )
        (self._folder / "bagit.txt").write_bytes(_DECLARATION)
        tags = ("bagit.txt", "bag-info.txt", "manifest-sha256.txt")
        lines = (f"{_checksum(self._folder / name, 'sha256')}  {name}\n" for name in tags)
        (self._folder / "tagmanifest-sha256.txt").write_bytes("".join(lines).encode())


def validate(folder: Path) -> None:
    """Raise unless the bag is complete and every checksum holds."""
    if not folder.is_dir():
        raise ProgramError(Code.INVALID, f"{folder} is not a folder. A bag is one.")
    try:
        declaration = (folder / "bagit.txt").read_bytes()
        if declaration.splitlines() != _DECLARATION.splitlines():
            raise damaged_bag("bagit.txt does not declare BagIt 1.0 in UTF-8")
        if not any((folder / f"manifest-{name}.txt").exists() for name in _ALGORITHMS):
            raise damaged_bag("it has no manifest")
        for name in _ALGORITHMS:
            for kind in ("tagmanifest", "manifest"):
                if (manifest := folder / f"{kind}-{name}.txt").exists():
                    _check_manifest(folder, manifest, name, payload=kind == "manifest")
    except OSError as error:
        raise damaged_bag(f"{error.filename}: {error.strerror}") from None
    except ValueError:
        raise damaged_bag("a manifest is not UTF-8 text") from None


def damaged_bag(cause: str) -> ProgramError:
    return unverified(f"The bag is damaged: {cause}")


def _check_manifest(folder: Path, manifest: Path, algorithm: str, *, payload: bool) -> None:
    # A temporary database spills to disk, where a set of a million paths would not.
    with contextlib.closing(sqlite3.connect("")) as seen, manifest.open(encoding="utf-8") as lines:
        seen.execute("CREATE TABLE paths (path TEXT PRIMARY KEY) WITHOUT ROWID")
        for line in lines:
            entry = re.fullmatch(r"(\w+)[ \t]+(.+)\n?", line)
            name = re.sub(r"%(0[AD]|25)", lambda m: unquote(m[0]), entry[2]) if entry else ""
            parts = name.replace("\\", "/").split("/")
            if (
                not entry
                or {"", ".."} & set(parts)
                or ":" in name
                or (parts[0] == "data") != payload
            ):
                raise damaged_bag(f"{manifest.name} has the bad line {line[:200]!r}")
            if not seen.execute("INSERT OR IGNORE INTO paths VALUES (?)", [name]).rowcount:
                raise damaged_bag(f"{manifest.name} lists {name} twice")
            if not (folder / name).is_file():
                raise damaged_bag(f"{name} is missing")
            if _checksum(folder / name, algorithm) != entry[1].lower():
                raise damaged_bag(f"{name} does not match its checksum")
        for name in _files(folder, "data") if payload else ():
            if not seen.execute("SELECT 1 FROM paths WHERE path = ?", [name]).fetchone():
                raise damaged_bag(f"{name} is not listed in {manifest.name}")


def _files(folder: Path, prefix: str) -> Iterator[str]:
    with os.scandir(folder / prefix) as entries:
        for entry in entries:
            name = f"{prefix}/{entry.name}"
            if entry.is_symlink():
                raise damaged_bag(f"{name} is a link")
            yield from _files(folder, name) if entry.is_dir() else [name]


def _checksum(path: Path, algorithm: str) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
