"""Adding a program file to the store, without silently undoing a repair or an edit."""

from collections.abc import Sequence
from pathlib import Path

from store.files._lineage import first_undone
from store.files.imports import Recording, with_distinct_secret_names
from store.program import (
    Code,
    Program,
    ProgramError,
    SourceLine,
    Step,
    diff,
    printable,
    target_of,
    tidy,
)
from store.repository import (
    Addition,
    ProgramSource,
    Repository,
    Version,
    add_all,
    keep_sources,
    program_statuses,
    stamp,
)

_ADVICE = (
    "`store pull` writes such changes into your files, and `store show NAME --format yaml` prints "
    "the head. --force stores the file as it is."
)


def head_of(repository: Repository, name: str) -> Version | None:
    try:
        return repository.get(name)
    except ProgramError as error:
        if error.code != Code.UNKNOWN:
            raise
    return None


def add_file(
    repository: Repository,
    program: Program,
    *,
    force: bool,
    reason: str,
    actor: str | None,
    source: str = "",
) -> tuple[Version, bool]:
    """Stores the program. Returns the head afterwards, and whether that version is new."""
    [added] = add_files(repository, [(program, source)], force=force, reason=reason, actor=actor)
    return added


def add_files(
    repository: Repository,
    programs: Sequence[tuple[Program, str]],
    *,
    force: bool,
    reason: str,
    actor: str | None,
) -> list[tuple[Version, bool]]:
    """Stores all of the programs or none. Each is paired with the name of its file."""
    by, additions = stamp(actor, reason), []
    for program, source in programs:
        head, source = head_of(repository, program.name), printable(source)
        if head and not force and head.digest != program.digest:
            history, as_stored = repository.history(head.program), {"name": head.program}
            if undone := first_undone(history, program.copy_with(**as_stored), source, by["actor"]):
                raise _would_undo(undone)
        additions.append(Addition(program, head.version if head else 0, source))

    pairs = zip(repository.write(add_all, additions, by), additions, strict=True)
    return [(version, version.version != each.base) for version, each in pairs]


def _would_undo(version: Version) -> ProgramError:
    kind = "an edit made with `store fix` or approved" if version.run_id else "an edit"
    kind = kind if version.kind == "edit" else f"a {version.kind}"
    changes = diff(version.previous_definition or version.definition, version.definition)
    places = ", ".join(each.place for each in changes[:3])
    return ProgramError(
        Code.UNDOES_REPAIR,
        f"This would undo {version.program}@{version.version}, {kind}, by {version.actor}. "
        f"The file lacks its change to {places}. {_ADVICE}",
    )


def with_secret_names(repository: Repository, recordings: Sequence[Recording]) -> list[Recording]:
    """Renames imported secrets whose names may stand for other values in stored programs."""
    has_secrets = any(each.secrets for each in recordings)
    active = (
        each.name for each in repository.read(program_statuses) if has_secrets and not each.retired
    )
    return with_distinct_secret_names(
        recordings, {each: repository.get(each).definition for each in active}
    )


def add_import(
    repository: Repository,
    program: Program,
    source: str,
    lines: Sequence[SourceLine] = (),
    *,
    force: bool,
    reason: str,
    actor: str | None,
) -> tuple[Version, bool]:
    """Like `add_file`, but importing the same test again keeps its later repairs and edits.

    If a program from another source already has the name, the source's name is appended to this
    one.
    """
    source = printable(source)
    for name in (program.name, f"{program.name[:150]} ({tidy(Path(source).stem)[:40]})"):
        program = program.copy_with(name=name)
        history = repository.history(name) if head_of(repository, name) else []
        same = [each for each in history if not force and _is_same_test(program, each.definition)]
        if same or not history or any(each.came_from(source) for each in history):
            break
    if same:
        head, is_new = history[-1], False
    else:
        reason = "; ".join(filter(None, [f"imported from {source}", reason]))
        how = {"reason": reason, "source": source}
        head, is_new = add_file(repository, program, force=force, actor=actor, **how)
    if lines:
        repository.write(keep_sources, ProgramSource(name, (same or [head])[-1].version, lines))
    return head, is_new


def _is_same_test(imported: Program, stored: Program) -> bool:
    """Whether the two are equal, apart from what writing a repair back into a test loses.

    An import of the rewritten test lacks the learned role and wait, and has an `or_selector` again.
    """

    def as_stored(step: Step, other: Step) -> Step:
        target, repaired = target_of(step), target_of(other)
        if not target or not repaired or repaired.or_selector or not repaired.role:
            return step
        learned = {"or_selector": None, "lookup_wait_ms": repaired.lookup_wait_ms}
        return step.with_target(target.copy_with(role=target.role or repaired.role, **learned))

    if imported == stored or len(imported.steps) != len(stored.steps):
        return imported == stored
    steps = tuple(map(as_stored, imported.steps, stored.steps))
    return imported.copy_with(steps=steps) == stored
