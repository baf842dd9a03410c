"""The program files under some paths."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files.formats._document import Document, invalid, read_document
from store.files.formats._includes import Whole, written_out
from store.files.formats._reader import program_in
from store.program import Program, ProgramError

SUFFIXES = (".yaml", ".yml", ".json")


class ProgramFile(NamedTuple):
    path: Path
    program: Program
    whole: Whole
    top: Document  # as it is written, with its includes

    @property
    def files(self) -> set[Path]:
        """The program's own file, and those that it includes."""
        parts = {document for document, _ in self.whole.origins.values()}
        return {self.path.resolve(), *(Path(each.source).resolve() for each in parts)}


def program_file(path: Path, drafts: Mapping[Path, bytes] = {}) -> ProgramFile | None:
    """Reads a program with its includes. Returns None for a file that is only for including."""
    document = read_document(path, drafts)
    data = document.data
    if isinstance(data, dict) and "steps" in data and not {"name", "title"} & data.keys():
        return None
    whole = written_out(document, drafts)
    return ProgramFile(path, program_in(whole), whole, document)


def program_files(paths: Sequence[Path]) -> tuple[list[ProgramFile], list[Path]]:
    """The programs under `paths`, and the nameless files that no program includes."""
    files = {file.resolve(): file for path in paths for file in _files_in(path)}
    found = dict[str, ProgramFile]()
    for each in filter(None, map(program_file, files.values())):
        if (first := found.setdefault(each.program.name, each)) is not each:
            raise invalid(str(each.path), f"{first.path} has the name '{each.program.name}' too")
    if not found and len(files) == 1:
        program_in(
            written_out(read_document(next(iter(files.values()))))
        )  # raises, and names what the file lacks
    if not found:
        raise invalid(", ".join(map(str, paths)), "no YAML or JSON file here has a program's name")
    used = {file for each in found.values() for file in each.files}
    return list(found.values()), [file for real, file in files.items() if real not in used]


def programs_among(paths: Sequence[Path]) -> list[ProgramFile]:
    """Like `program_files`, but skips invalid files: a suite has other YAML and JSON too."""
    found = []
    for file in (each for path in paths for each in _files_in(path)):
        with contextlib.suppress(ProgramError):
            found.append(program_file(file) if file.suffix.lower() in SUFFIXES else None)
    return [each for each in found if each]


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for each in sorted(path.glob("[!.]*")):
        is_our_folder = each.is_dir() and not each.is_symlink() and each.name != "node_modules"
        if is_our_folder or each.suffix.lower() in SUFFIXES:
            yield from _files_in(each)
