"""Adding a file that people keep elsewhere, without silently undoing what the store has learned."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from store.files._merging import Draft, merged
from store.program import (
    Code,
    Program,
    ProgramError,
    SourceLine,
    Step,
    Target,
    printable,
    target_of,
    tidy,
)
from store.repository import Addition, Repository, Sources, Version, add_all, keep_sources, stamp

VERSIONS_BACK = 200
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
    return add_files(repository, [program], force=force, reason=reason, actor=actor, source=source)[
        0
    ]


def add_files(
    repository: Repository,
    programs: Sequence[Program],
    *,
    force: bool,
    reason: str,
    actor: str | None,
    source: str = "",
) -> list[tuple[Version, bool]]:
    """All of them, or none."""
    additions = []
    for program in programs:
        head = head_of(repository, program.name)
        if head and not force and head.digest != program.digest:
            _assert_keeps_repairs(repository, head.definition, program)
            _assert_keeps_fixes(repository, head.definition, program)
        additions.append(Addition(program, head.version if head else 0, source))
    pairs = zip(repository.write(add_all, additions, stamp(actor, reason)), additions, strict=True)
    return [(version, version.version != each.base) for version, each in pairs]


def _assert_keeps_fixes(repository: Repository, head: Program, program: Program) -> None:
    """The file must not lack a part of an edit that a run verified, and that the head has."""

    def lacks(whole: Program, version: Version) -> bool:
        draft = Draft.of(whole)
        old = version.previous_definition or whole
        return merged(draft, old, version.definition).draft != draft

    history = repository.history(program.name, limit=VERSIONS_BACK)
    for version in reversed([each for each in history if each.kind == "edit" and each.run_id]):
        is_older = any(e.digest == program.digest for e in history if e.version < version.version)
        is_in_the_head = not lacks(head, version)
        only_runs_since = all(each.run_id for each in history if each.version > version.version)
        if (is_in_the_head and lacks(program, version)) or (is_older and only_runs_since):
            raise ProgramError(
                Code.UNDOES_REPAIR,
                f"This would undo {version.program}@{version.version}, an edit that "
                f"{version.actor} made with `store fix` or approved. {_ADVICE}",
            )


def _assert_keeps_repairs(repository: Repository, head: Program, program: Program) -> None:
    now, then = (Counter(filter(None, map(target_of, each.steps))) for each in (head, program))
    dropped, returning = now - then, then - now
    if not dropped or not returning:
        return
    # Each target that the file drops, and those that it replaced through committed repairs.
    lineage: dict[Target | None, Target] = {target: target for target in dropped}
    for repair in reversed(repository.repairs(head.name, status="committed")):
        if current := lineage.get(repair.new_target):
            lineage[repair.old_target] = current
            if repair.old_target in returning:
                raise ProgramError(
                    Code.UNDOES_REPAIR,
                    f"This would undo repair {repair.id} of {head.name}: step "
                    f"{repair.step_index + 1} now uses {current}, and the file still has "
                    f"{repair.old_target}. {_ADVICE}",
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
        if same or not history or any(each.was_imported_from(source) for each in history):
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
