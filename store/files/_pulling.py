"""Writing what the store has learned back into the files that people keep."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from store.files._adding import head_of
from store.files._lineage import as_near_as, base_of, last_added_from, taken_back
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

    @property
    def is_a_change(self) -> bool:
        return self.change != StepChange((), self.old, ())


class Pull(NamedTuple):
    """`left` says what was not written, and why."""

    written: list[Pulled]
    left: list[str]
    has_left_a_file: bool = False  # a program file, which therefore lacks a change of the head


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
        told = [Pulled(f"{path}:{line}", None, words) for line, words in changes]
        texts[path] = _Text(old, new, told)
    for path, (old, new, told) in texts.items():
        try:
            rewrite(path, old, new)
            written += told
        except ProgramError as error:
            problems.append(error.message)
    return Pull(written, [*suite.left, *programs.notes, *problems], bool(problems))


class _Text(NamedTuple):
    old: bytes
    new: bytes
    told: list[Pulled]


class _Programs:
    """The new texts of the named programs' files. Those of one program are written all, or none."""

    def __init__(self, repository: Repository, named: Sequence[ProgramFile], actor: str) -> None:
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._named = named
        self._merges: dict[Path, tuple[ProgramFile, Merged]] = {}
        self._left: set[Path] = set()
        for file in [*named, *_other_users(named)]:
            if head := head_of(repository, file.program.name):
                self._merge(file, repository.history(head.program), actor)
            elif file in named:
                self.notes.append(f"{file.path} is not in the store. `store add` stores it.")

    def texts(self) -> dict[Path, _Text]:
        wishes = defaultdict[Path, dict[int, list[_Wish]]](lambda: defaultdict(list))
        for file, merged in self._merges.values():
            for place, wish in _wishes(file, merged):
                wishes[Path(wish.document.source).resolve()][place].append(wish)

        texts = {}
        asked = {path for each in self._named for path in each.files}
        for path in sorted(asked & (wishes.keys() | self._merges.keys())):
            try:
                texts[path] = _text_of(wishes[path], self._merges.get(path))
            except ProgramError as error:
                self.problems.append(error.message)
                self._left.add(path)

        while True:  # a file that is left may be a part of another program too
            texts = {k: v for k, v in texts.items() if k not in self._left and v.told}
            contents = {path: each.new for path, each in texts.items()}
            touched = (each for each in self._merges.values() if each[0].files & texts.keys())
            wrong = next((e for e, m in touched if not self._reads_back(e, m, contents)), None)
            if not wrong:
                return texts
            self.problems.append(
                f"{wrong.path} is left, with its includes: not all can be written."
            )
            self._left |= wrong.files

    def _merge(self, file: ProgramFile, history: list[Version], actor: str) -> None:
        head, own = history[-1], file.program
        as_stored = own.copy_with(name=head.program)
        base = base_of(history, as_stored, file.path.name, actor)
        merged = merge(base.definition, as_stored, head.definition)
        name = f"{head.program}@{head.version}"
        if merged.conflicts:
            self._left |= file.files
            self.problems += [
                f"{file.path} is left, since both it and {name} have changed "
                f"{merged.conflicts[0]}. `store show NAME --format yaml` prints that version."
            ] * (file in self._named)
            return
        if other := _in_doubt(file, history, base, merged):
            self._left |= file.files
            self.problems += [_reverted_or_old(file, other)] * (file in self._named)
            return
        if merged.program != head.definition and file in self._named:
            self.notes.append(
                f"{file.path} has changes that {name} lacks. `store add` stores them."
            )
        program = merged.program.copy_with(name=own.name)
        self._merges[file.path.resolve()] = file, merged._replace(program=program)

    def _reads_back(self, file: ProgramFile, merged: Merged, contents: dict[Path, bytes]) -> bool:
        """A program that was not named only has to agree on the files that it shares."""
        with contextlib.suppress(ProgramError):
            found = program_file(file.path, contents)
            return file not in self._named or bool(found and found.program == merged.program)
        return False


def _in_doubt(
    file: ProgramFile, history: list[Version], base: Version, merged: Merged
) -> Version | None:
    """A version that the file either reverts or is older than, where nothing says which."""
    head = history[-1].definition
    own = file.program.copy_with(name=head.name)
    added = last_added_from(history[base.version :], file.path.name)
    # A file that a program shares may have been pulled without the program's other files.
    behind = _files_unlike(file, base.definition)
    near = (e for e in as_near_as(base, history, own) if behind & _files_unlike(file, e.definition))
    for other in (*filter(None, [added]), *near):
        if merge(other.definition, own, head).program != merged.program:
            return other
    return taken_back(history, base, own)


def _files_unlike(file: ProgramFile, definition: Program) -> set[str]:
    """Those of a program's files that have other steps or fields than this definition."""
    own = file.program.copy_with(name=definition.name)
    wishes = (wish for _, wish in _wishes(file, merge(own, own, definition)))
    unlike = {wish.document.source for wish in wishes if wish.is_a_change}
    has_its_fields = own.copy_with(steps=definition.steps) == definition
    return unlike if has_its_fields else unlike | {file.top.source}


def _reverted_or_old(file: ProgramFile, version: Version) -> str:
    name = f"{version.program}@{version.version}"
    changes = diff(version.definition, file.program.copy_with(name=version.program))
    told = "; ".join(
        f"{each.place} is {_value(each.new)}, not {_value(each.old)}" for each in changes[:3]
    )
    return (
        f"{file.path} is left, since it may revert {name} (by {version.actor}), or be older than "
        f"that: {told}. If the file is right, `store add --force` stores it. If not, update it: "
        "`store show NAME --format yaml` prints the head."
    )


def _value(data: object) -> str:
    return "absent" if data is None else as_text(data)


def _text_of(wishes: dict[int, list[_Wish]], own: tuple[ProgramFile, Merged] | None) -> _Text:
    """`own` is set for a program's own file, which also holds all that is not a step."""
    if disagreement := _disagreement(wishes):
        raise ProgramError(Code.CONFLICT, disagreement)
    first = {place: each[0] for place, each in sorted(wishes.items())}
    document = own[0].top if own else next(iter(first.values())).document
    changed = {n: wish for n, wish in first.items() if wish.is_a_change}
    told = [_told(document.source, place, wish) for place, wish in changed.items()]

    change = FileChange({place: wish.change for place, wish in changed.items()})
    if own:
        was, now = (each.program.plain() for each in own)
        keys = [key for key in was | now if key != "steps" and was.get(key) != now.get(key)]
        rests = ({key: each[key] for key in keys if key in each} for each in (was, now))
        change = FileChange(change.steps, *rests)
        told += [Pulled(document.source, None, _changed(key, was, now)) for key in keys]
    return _Text(document.content, with_changes(document, change) if told else b"", told)


def _wishes(file: ProgramFile, merged: Merged) -> Iterator[tuple[int, _Wish]]:
    """A new step goes into the file of the step that it replaces, confirms or opens.

    A step that confirms another has taken over its conditions.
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


def _told(source: str, place: int, wish: _Wish) -> Pulled:
    change = wish.change
    old, new = target_of(wish.old), target_of(change.step) if change.step else None
    if new and change == StepChange((), wish.old.with_target(new), ()):
        return Pulled(source, place, f"{old} -> {new}", old, new)

    words = [f"{wish.old} -> {_in_words(change)}"]
    if change.step and change.step.action == wish.old.action:
        was, now = wish.old.plain(), change.step.plain()
        keys = [key for key in was | now if was.get(key) != now.get(key)]
        if len(change.steps) == 1:
            words = [f"{wish.old}: {'; '.join(_changed(key, was, now) for key in keys)}"]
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
    """A program that includes a file lies in its folder, or in one above it."""
    tops = {each.path.resolve().parent for each in named}
    folders = {folder for each in named for file in each.files for folder in file.parents}
    near = (folder for folder in folders if any(folder.is_relative_to(top) for top in tops))
    own = {each.path.resolve() for each in named}
    for path in sorted(path for folder in near for path in folder.glob("*")):
        with contextlib.suppress(ProgramError):  # it is no program, and was not asked for
            if path.suffix.lower() in SUFFIXES and path not in own and (file := program_file(path)):
                yield file
