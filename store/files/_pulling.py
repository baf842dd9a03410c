"""`store pull`: writing the store's repairs and edits back into the user's files."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from store.files._adding import head_of
from store.files._lineage import as_near_as, base_of, last_added_from, pulled_but_uncommitted
from store.files._merging import Merged, merge
from store.files._rewriting import rewrite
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
from store.program import Code, Program, ProgramError, Step, Target, as_text, diff, target_of
from store.repository import Repository, Version, stamp


class Pulled(NamedTuple):
    """One change that was written. `step_index` counts in that file, before the change."""

    file: str
    step_index: int | None
    words: str
    old: Target | None = None
    new: Target | None = None

    def line(self) -> str:
        place = "" if self.step_index is None else f", step {self.step_index + 1}"
        return f"{self.file}{place}: {self.words}"


class _StepUpdate(NamedTuple):
    """The change that one program needs in one step of a file. Programs may share the file."""

    program: str
    document: Document
    old: Step
    change: StepChange

    @property
    def is_a_change(self) -> bool:
        return self.change != StepChange((), self.old, ())


class Pull(NamedTuple):
    """The result of a pull. `left` has a message for each change that was not written."""

    written: list[Pulled]
    left: list[str]
    has_left_a_file: bool = False  # a program file could not be brought up to date


def pull(repository: Repository | None, paths: Sequence[Path], actor: str | None = None) -> Pull:
    if repository is None:
        for missing in (each for each in paths if not each.exists()):
            raise invalid(str(missing), "there is no such file or folder")
        return Pull([], ["There is no store yet, so there is nothing to pull."])

    suite = write_back(repository, paths)
    is_a_folder = all(each.is_dir() for each in paths)
    if is_a_folder and suite.elsewhere and not suite.has_sources and not programs_among(paths):
        return Pull([], [f"No imported test has its source here. One is in {suite.elsewhere}."])

    named = programs_among(paths) if suite.has_sources else program_files(paths)[0]
    programs = _Programs(repository, named, stamp(actor, "")["actor"])
    written = []
    problems = programs.problems
    texts = programs.texts()
    for path, (old, new, changes) in suite.texts.items():
        reported = [Pulled(f"{path}:{line}", None, words) for line, words in changes]
        texts[path] = _Text(old, new, reported)
    for path, (old, new, reported) in texts.items():
        try:
            rewrite(path, old, new)
            written += reported
        except ProgramError as error:
            problems.append(error.message)
    return Pull(written, [*suite.left, *programs.notes, *problems], bool(problems))


class _Text(NamedTuple):
    old: bytes
    new: bytes
    reported: list[Pulled]


class _Programs:
    """Computes the new content of program files. A program's files all change, or none does."""

    def __init__(self, repository: Repository, named: Sequence[ProgramFile], actor: str) -> None:
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._named = named
        self._merges: dict[Path, tuple[ProgramFile, Merged]] = {}
        self._skipped: set[Path] = set()
        for file in [*named, *_other_users(named)]:
            if head := head_of(repository, file.program.name):
                self._merge(file, repository.history(head.program), actor)
            elif file in named:
                self.notes.append(f"{file.path} is not in the store. `store add` stores it.")

    def texts(self) -> dict[Path, _Text]:
        updates = defaultdict[Path, dict[int, list[_StepUpdate]]](lambda: defaultdict(list))
        for file, merged in self._merges.values():
            for place, update in _step_updates(file, merged):
                updates[Path(update.document.source).resolve()][place].append(update)

        texts = {}
        asked = {path for each in self._named for path in each.files}
        for path in sorted(asked & (updates.keys() | self._merges.keys())):
            try:
                texts[path] = _text_of(updates[path], self._merges.get(path))
            except ProgramError as error:
                self.problems.append(error.message)
                self._skipped.add(path)

        while True:  # skipping one file may break another program that includes it
            texts = {k: v for k, v in texts.items() if k not in self._skipped and v.reported}
            contents = {path: each.new for path, each in texts.items()}
            touched = (each for each in self._merges.values() if each[0].files & texts.keys())
            wrong = next((e for e, m in touched if not self._reads_back(e, m, contents)), None)
            if not wrong:
                return texts
            self.problems.append(
                f"{wrong.path} and its includes were not changed: one of them cannot be written."
            )
            self._skipped |= wrong.files

    def _merge(self, file: ProgramFile, history: list[Version], actor: str) -> None:
        head, own = history[-1], file.program
        as_stored = own.copy_with(name=head.program)
        base = base_of(history, as_stored, file.path.name, actor)
        merged = merge(base.definition, as_stored, head.definition)
        name = f"{head.program}@{head.version}"
        if merged.conflicts:
            self._skipped |= file.files
            self.problems += [
                f"{file.path} was not changed, since both it and {name} have changed "
                f"{merged.conflicts[0]}. `store show NAME --format yaml` prints that version."
            ] * (file in self._named)
            return
        if other := _possibly_reverted(file, history, base, merged):
            self._skipped |= file.files
            self.problems += [_reverted_or_old(file, other)] * (file in self._named)
            return
        if merged.program != head.definition and file in self._named:
            self.notes.append(
                f"{file.path} has changes that {name} lacks. `store add` stores them."
            )
        program = merged.program.copy_with(name=own.name)
        self._merges[file.path.resolve()] = file, merged._replace(program=program)

    def _reads_back(self, file: ProgramFile, merged: Merged, contents: dict[Path, bytes]) -> bool:
        """Whether the new contents parse to the merged program.

        A program that the user did not name only has to stay readable.
        """
        with contextlib.suppress(ProgramError):
            found = program_file(file.path, contents)
            return file not in self._named or bool(found and found.program == merged.program)
        return False


def _possibly_reverted(
    file: ProgramFile, history: list[Version], base: Version, merged: Merged
) -> Version | None:
    """Finds a version whose change the file lacks, when it is unclear if that is deliberate."""
    head = history[-1].definition
    own = file.program.copy_with(name=head.name)
    added = last_added_from(history[base.version :], file.path.name)
    # A shared include may have been pulled already, while the program's other files were not.
    behind = _files_unlike(file, base.definition)
    near = (e for e in as_near_as(base, history, own) if behind & _files_unlike(file, e.definition))
    for other in (*filter(None, [added]), *near):
        if merge(other.definition, own, head).program != merged.program:
            return other
    return pulled_but_uncommitted(history, base, own)


def _files_unlike(file: ProgramFile, definition: Program) -> set[str]:
    """The program's files whose steps or fields differ from this definition."""
    own = file.program.copy_with(name=definition.name)
    updates = (update for _, update in _step_updates(file, merge(own, own, definition)))
    unlike = {update.document.source for update in updates if update.is_a_change}
    has_its_fields = own.copy_with(steps=definition.steps) == definition
    return unlike if has_its_fields else unlike | {file.top.source}


def _reverted_or_old(file: ProgramFile, version: Version) -> str:
    name = f"{version.program}@{version.version}"
    changes = diff(version.definition, file.program.copy_with(name=version.program))
    summary = "; ".join(
        f"{each.place} is {_value(each.new)}, not {_value(each.old)}" for each in changes[:3]
    )
    return (
        f"{file.path} was not changed, since it may revert {name} (by {version.actor}), or be "
        f"older than that: {summary}. If the file is right, `store add --force` stores it. "
        "If not, update it: `store show NAME --format yaml` prints the head."
    )


def _value(data: object) -> str:
    return "absent" if data is None else as_text(data)


def _text_of(
    updates: dict[int, list[_StepUpdate]], own: tuple[ProgramFile, Merged] | None
) -> _Text:
    """The new content of one file. `own` is None for an included file, where only steps change."""
    if disagreement := _disagreement(updates):
        raise ProgramError(Code.CONFLICT, disagreement)
    first = {place: each[0] for place, each in sorted(updates.items())}
    document = own[0].top if own else next(iter(first.values())).document
    changed = {n: update for n, update in first.items() if update.is_a_change}
    reported = [_describe(document.source, place, update) for place, update in changed.items()]

    change = FileChange({place: update.change for place, update in changed.items()})
    if own:
        was, now = (each.program.plain() for each in own)
        keys = [key for key in was | now if key != "steps" and was.get(key) != now.get(key)]
        rests = ({key: each[key] for key in keys if key in each} for each in (was, now))
        change = FileChange(change.steps, *rests)
        reported += [Pulled(document.source, None, _changed(key, was, now)) for key in keys]
    return _Text(document.content, with_changes(document, change) if reported else b"", reported)


def _step_updates(file: ProgramFile, merged: Merged) -> Iterator[tuple[int, _StepUpdate]]:
    """Yields each step's index in the file that holds it, with the change to make there.

    A new step goes into the file of the step that it replaces, confirms or prepares. A confirming
    step is recognised by having taken over the conditions of the step before it.
    """
    old = file.program.steps
    steps: dict[int, Step] = {}
    before, after = (defaultdict[int, list[Step]](list) for _ in range(2))
    for index, (step, place) in enumerate(zip(merged.program.steps, merged.places, strict=True)):
        if place is not None:
            steps[place] = step
            continue
        last = max(steps, default=None)
        following = next((each for each in merged.places[index:] if each is not None), None)
        next_old = 0 if last is None else last + 1
        confirms = last is not None and step.expect and steps[last].expect != old[last].expect
        confirms = confirms or last in after  # the order of new steps must stay
        if not confirms and next_old < len(old) and next_old not in merged.places:
            before[next_old].append(step)
        elif following is not None and not confirms:
            before[following].append(step)
        else:
            after[len(old) - 1 if last is None else last].append(step)
    for index, step in enumerate(old):
        document, (_, number) = file.whole.origins["steps", index]
        change = StepChange(tuple(before[index]), steps.get(index), tuple(after[index]))
        yield int(number), _StepUpdate(file.program.name, document, step, change)


def _disagreement(updates: dict[int, list[_StepUpdate]]) -> str | None:
    for place, (first, *others) in sorted(updates.items()):
        for other in others:
            if other.change != first.change:
                return (
                    f"{first.document.source} was not changed: its programs disagree on step "
                    f"{place + 1}: {first.program} has {_in_words(first.change)}, and "
                    f"{other.program} has {_in_words(other.change)}."
                )
    return None


def _describe(source: str, place: int, update: _StepUpdate) -> Pulled:
    change = update.change
    old, new = target_of(update.old), target_of(change.step) if change.step else None
    if new and change == StepChange((), update.old.with_target(new), ()):
        return Pulled(source, place, f"{old} -> {new}", old, new)

    words = [f"{update.old} -> {_in_words(change)}"]
    if change.step and change.step.action == update.old.action:
        was, now = update.old.plain(), change.step.plain()
        keys = [key for key in was | now if was.get(key) != now.get(key)]
        if len(change.steps) == 1:
            words = [f"{update.old}: {'; '.join(_changed(key, was, now) for key in keys)}"]
        else:
            words += [_changed(key, was, now) for key in keys if key not in ("target", "expect")]
    return Pulled(source, place, "; ".join(words), old, new)


def _changed(key: str, was: dict[str, Any], now: dict[str, Any]) -> str:
    return f"`{key}` {_value(was.get(key))} -> {_value(now.get(key))}"


def _in_words(change: StepChange) -> str:
    def of(step: Step) -> str:
        given = (f"{k} {as_text(v)}" for k, v in step.plain().items() if k in ("value", "file"))
        return ", ".join([str(step), *given, *(f"expect {each}" for each in step.expect)])

    return "; then ".join(map(of, change.steps)) or "no step"


def _other_users(named: Sequence[ProgramFile]) -> Iterator[ProgramFile]:
    """Other programs that may include the same files: those in a file's folder or above it."""
    tops = {each.path.resolve().parent for each in named}
    folders = {folder for each in named for file in each.files for folder in file.parents}
    near = (folder for folder in folders if any(folder.is_relative_to(top) for top in tops))
    own = {each.path.resolve() for each in named}
    for path in sorted(path for folder in near for path in folder.glob("*")):
        with contextlib.suppress(ProgramError):  # it is no program, and was not asked for
            if path.suffix.lower() in SUFFIXES and path not in own and (file := program_file(path)):
                yield file
