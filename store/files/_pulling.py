"""Writing what the store has learned back into the files that people keep."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files._adding import VERSIONS_BACK, head_of
from store.files._merging import Draft, merged
from store.files._writing_back import write_back
from store.files.formats import (
    SUFFIXES,
    Document,
    FileChange,
    ProgramFile,
    StepChange,
    invalid,
    program_file,
    program_files,
    programs_among,
    with_changes,
)
from store.program import Program, ProgramError, Step, Target, target_of, writing_to
from store.repository import Repository, Version


class Pulled(NamedTuple):
    """A change to a file, in words too. A step is counted in its own file, as that was."""

    file: str
    step_index: int | None
    words: str
    old: Target | None = None
    new: Target | None = None

    def line(self) -> str:
        place = "" if self.step_index is None else f", step {self.step_index + 1}"
        return f"{self.file}{place}: {self.words}"


class _Wish(NamedTuple):
    """What one program wants of one step of a file."""

    program: str
    document: Document
    old: Step
    change: StepChange


def pull(repository: Repository | None, paths: Sequence[Path]) -> tuple[list[Pulled], list[str]]:
    """What was written, and what was left. No file is touched until all can be."""
    if repository is None:
        for missing in (each for each in paths if not each.exists()):
            raise invalid(str(missing), "there is no such file or folder")
        return [], ["There is no store yet, so there is nothing to pull."]
    suite = write_back(repository, paths)
    is_a_folder = all(each.is_dir() for each in paths)
    if is_a_folder and suite.elsewhere and not suite.has_sources and not programs_among(paths):
        return [], [f"No imported test has its source here. One is in {suite.elsewhere}."]
    named = programs_among(paths) if suite.has_sources else program_files(paths)[0]
    asked = {file for each in named for file in each.files}
    wishes = defaultdict[Path, dict[int, list[_Wish]]](lambda: defaultdict(list))
    rests: dict[Path, tuple[ProgramFile, Program]] = {}
    left = suite.left
    for file in [*named, *_other_users(named)]:
        draft = _draft_for(repository, file, left if file in named else [])
        if draft:
            rests[file.path.resolve()] = file, draft.program
            for place, wish in _wishes(file, draft):
                wishes[Path(wish.document.source).resolve()][place].append(wish)
    contents = suite.contents
    written = [
        Pulled(f"{each.file}:{each.line}", None, f'"{each.old}" -> "{each.new}"')
        for each in suite.rewritten
    ]
    for path in sorted(asked & (wishes.keys() | rests.keys())):
        if disagreement := _disagreement(wishes[path]):
            left.append(disagreement)
            continue
        document, change, told = _change_of(wishes[path], rests.get(path))
        if told:
            contents[path] = with_changes(document, change)
            written += told
    for path, content in contents.items():
        replace_file(path, content)
    return written, left


def _draft_for(repository: Repository, file: ProgramFile, left: list[str]) -> Draft | None:
    """The file's program with each later version laid on it, whole or not at all."""
    head = head_of(repository, file.program.name)
    if not head:
        left.append(f"{file.path} is not in the store. `store add` stores it.")
        return None
    draft = Draft.of(file.program)
    for version in _versions_after(repository, file.program):
        laid = merged(draft, version.previous_definition or draft.program, version.definition)
        draft = draft if laid.has_conflicts else laid.draft
    if draft.program != head.definition:
        left.append(
            f"{file.path} differs from {head.program}@{head.version} in more than repairs. "
            "`store show NAME --format yaml` prints that version."
        )
    return draft


def _versions_after(repository: Repository, program: Program) -> list[Version]:
    """What runs and rollbacks made since the version that the file has, or was last added as."""
    history = repository.history(program.name, limit=VERSIONS_BACK)
    learned = [each for each in history if each.run_id or each.kind == "rollback"]
    same = [each.version for each in history if each.digest == program.digest]
    by_hand = [each.version for each in history if each not in learned]
    start = max(same or by_hand, default=0)
    return [each for each in learned if each.version > start]


def _wishes(file: ProgramFile, draft: Draft) -> Iterator[tuple[int, _Wish]]:
    """A new step goes into the file of the step that it opens or confirms."""
    old = file.program.steps
    steps: dict[int, Step] = {}
    before, after = (defaultdict[int, list[Step]](list) for _ in range(2))
    for index, (step, place) in enumerate(zip(draft.program.steps, draft.places, strict=True)):
        if place is not None:
            steps[place] = step
            continue
        last = max(steps, default=None)
        following = next((each for each in draft.places[index:] if each is not None), None)
        if following is not None and not (step.expect and last is not None):
            before[following].append(step)
        else:
            after[len(old) - 1 if last is None else last].append(step)
    for index, step in enumerate(old):
        document, (_, number) = file.whole.origins["steps", index]
        change = StepChange(tuple(before[index]), steps.get(index), tuple(after[index]))
        yield int(number), _Wish(file.program.name, document, step, change)


def _disagreement(wishes: dict[int, list[_Wish]]) -> str | None:
    for place, (first, *others) in sorted(wishes.items()):
        for other in others:
            if other.change != first.change:
                return (
                    f"{first.document.source} is left, since its programs disagree on step "
                    f"{place + 1}: {first.program} has {_in_words(first.change)}, and "
                    f"{other.program} has {_in_words(other.change)}."
                )
    return None


def _change_of(
    wishes: dict[int, list[_Wish]], own: tuple[ProgramFile, Program] | None
) -> tuple[Document, FileChange, list[Pulled]]:
    """`own` is set for a program's own file, which also holds its final conditions."""
    first = {place: each[0] for place, each in sorted(wishes.items())}
    document = own[0].top if own else next(iter(first.values())).document
    changed = {n: wish for n, wish in first.items() if wish.change != StepChange((), wish.old, ())}
    told = [_told(document.source, place, wish) for place, wish in changed.items()]
    change = FileChange({place: wish.change for place, wish in changed.items()})
    if own and own[1].expect != own[0].program.expect:
        change = change._replace(expect=own[1].expect)
        told.append(Pulled(document.source, None, "the final conditions changed"))
    if own and (
        added := {k: p for k, p in own[1].params.items() if k not in own[0].program.params}
    ):
        change = change._replace(params=added)
        told.append(Pulled(document.source, None, f"new parameters: {', '.join(added)}"))
    return document, change, told


def _told(source: str, place: int, wish: _Wish) -> Pulled:
    change = wish.change
    old, new = target_of(wish.old), target_of(change.step) if change.step else None
    if new and change == StepChange((), wish.old.with_target(new), ()):
        return Pulled(source, place, f"{old} -> {new}", old, new)
    return Pulled(source, place, f"{wish.old} -> {_in_words(change)}", old, new)


def _in_words(change: StepChange) -> str:
    def of(step: Step) -> str:
        return ", ".join([str(step), *(f"expect {each}" for each in step.expect)])

    return "; then ".join(map(of, change.steps)) or "no step"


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


def replace_file(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.pulled")
    with writing_to(path):
        draft.write_bytes(content)
        shutil.copymode(path, draft)
        draft.replace(path)
