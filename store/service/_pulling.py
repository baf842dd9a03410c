"""Writing what the store has learned back into the files that people keep."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from store.formats import SUFFIXES, Document, ProgramFile, program_file, program_files, with_targets
from store.program import ProgramError, Target, align, target_of, writing_to
from store.repository import Repository, earlier_targets_of
from store.service._adding import head_of


class Pulled(NamedTuple):
    """A step that was given a new target. It is counted in its own file."""

    file: str
    step_index: int
    old: Target
    new: Target


class _Wish(NamedTuple):
    program: str
    document: Document
    old: Target
    new: Target


def pull(repository: Repository, paths: Sequence[Path]) -> tuple[list[Pulled], list[str]]:
    """What was written, and what was left. No file is touched until all can be."""
    named = program_files(paths)[0]
    asked = {file for each in named for file in each.files}
    wishes, left = defaultdict[tuple[Path, int], list[_Wish]](list), list[str]()
    for each in [*named, *_other_users(named)]:
        targets = _targets_for(repository, each, left if each in named else [])
        for index, new in targets.items():
            document, (_, place) = each.whole.origins["steps", index]
            wish = _Wish(
                each.program.name, document, target_of(each.program.steps[index]) or new, new
            )
            wishes[Path(document.source).resolve(), int(place)].append(wish)
    changes = defaultdict[Path, dict[int, _Wish]](dict)
    for (path, place), (first, *others) in sorted(wishes.items()):
        if path in asked and (other := next((e for e in others if e.new != first.new), None)):
            left.append(
                f"{first.document.source}, step {place + 1} is left, since its programs disagree: "
                f"{first.program} has {first.new}, and {other.program} has {other.new}."
            )
        elif path in asked and first.new != first.old:
            changes[path][place] = first
    contents = {
        path: with_targets(next(iter(own.values())).document, {n: w.new for n, w in own.items()})
        for path, own in changes.items()
    }
    for path, content in contents.items():
        _replace(path, content)
    written = ((place, wish) for own in changes.values() for place, wish in own.items())
    return [Pulled(w.document.source, place, w.old, w.new) for place, w in written], left


def _targets_for(repository: Repository, file: ProgramFile, left: list[str]) -> dict[int, Target]:
    """What each step's target should be. One that the store never had is the file's own edit."""
    program, head = file.program, head_of(repository, file.program.name)
    if not head:
        left.append(f"{file.path} is not in the store. `store add` stores it.")
        return {}
    steps = head.definition.steps
    for i, j in align(program.steps, steps):
        if i is not None and j is not None and program.steps[i].action == steps[j].action:
            old, new = target_of(program.steps[i]), target_of(steps[j])
            if (
                new
                and old != new
                and old in earlier_targets_of(repository, head, j, past_fixes=True)
            ):
                program = program.with_step(i, program.steps[i].with_target(new))
    if program != head.definition:
        left.append(
            f"{file.path} differs from {head.program}@{head.version} in more than repairs. "
            "`store show NAME --format yaml` prints that version."
        )
    return {n: target for n, step in enumerate(program.steps) if (target := target_of(step))}


def _other_users(named: Sequence[ProgramFile]) -> Iterator[ProgramFile]:
    """A program that includes a file lies in its folder, or in one above it."""
    tops = {each.path.resolve().parent for each in named}
    folders = {folder for each in named for file in each.files for folder in file.parents}
    near = (folder for folder in folders if any(folder.is_relative_to(top) for top in tops))
    own = {each.path.resolve() for each in named}
    for path in sorted(path for folder in near for path in folder.glob("*")):
        with contextlib.suppress(ProgramError):  # it is no program, and was not asked for
            if path.suffix.lower() in SUFFIXES and path not in own and (file := program_file(path)):
                yield file


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.pulled")
    with writing_to(path):
        draft.write_bytes(content)
        shutil.copymode(path, draft)
        draft.replace(path)
