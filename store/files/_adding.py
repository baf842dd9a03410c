"""Adding a file that people keep elsewhere, without silently undoing what the store has learned."""

from collections.abc import Sequence
from pathlib import Path

from store.files._lineage import first_unseen
from store.files.imports import Recording, with_secrets_apart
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
    Repository,
    Sources,
    Version,
    add_all,
    keep_sources,
    stamp,
    standings,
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
    """The head afterwards, and whether it is new."""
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
    """All of them, or none. Each comes with the name of its file."""
    by, additions = stamp(actor, reason), []
    for program, source in programs:
        head, source = head_of(repository, program.name), printable(source)
        if head and not force and head.digest != program.digest:
            history, as_stored = repository.history(head.program), {"name": head.program}
            if unseen := first_unseen(history, program.copy_with(**as_stored), source, by["actor"]):
                raise _would_undo(unseen)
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
    """No secret of theirs gets a name that may stand for another value in a stored program."""
    has_secrets = any(each.secrets for each in recordings)
    active = (each.name for each in repository.read(standings) if has_secrets and not each.retired)
    return with_secrets_apart(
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
    """As `add_file`, but what was imported before stays as it has since been repaired or edited.

    A program from another source keeps its name, and this one gets its source's added.
    """
    source = printable(source)
    for name in (program.name, f"{program.name[:150]} ({tidy(Path(source).stem)[:40]})"):
        program = program.copy_with(name=name)
        history = repository.history(name) if head_of(repository, name) else []
        same = [each for each in history if not force and _says_the_same(program, each.definition)]
        if same or not history or any(each.came_from(source) for each in history):
            break
    if same:
        head, is_new = history[-1], False
    else:
        reason = "; ".join(filter(None, [f"imported from {source}", reason]))
        how = {"reason": reason, "source": source}
        head, is_new = add_file(repository, program, force=force, actor=actor, **how)
    if lines:
        repository.write(keep_sources, Sources(name, (same or [head])[-1].version, lines))
    return head, is_new


def _says_the_same(imported: Program, stored: Program) -> bool:
    """A test that got its repairs back imports without what a repair adds, and with fallbacks."""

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
