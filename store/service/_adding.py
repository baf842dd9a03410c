"""Adding a file that people keep elsewhere, without silently undoing what the store has learned."""

from collections import Counter
from pathlib import Path

from store.program import Program, ProgramError, Target, printable, target_of, tidy
from store.repository import Addition, Repository, Version, add_all, was_imported_from


def head_of(repository: Repository, name: str) -> Version | None:
    try:
        return repository.get(name)
    except ProgramError as error:
        if error.code != "PROGRAM_UNKNOWN":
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
    head = head_of(repository, program.name)
    if head and not force:
        _assert_keeps_repairs(repository, head.definition, program)
    number = head.version if head else 0
    [version] = add_all(repository, [Addition(program, number, source)], actor, reason)
    return version, version.version != number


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
                    "PROGRAM_UNDOES_REPAIR",
                    f"This would undo repair {repair.id}: step {repair.step_index + 1} now uses "
                    f"{current}, and the file still has {repair.old_target}. Bring the repair into "
                    "your file (`store show NAME --format yaml` prints the head), or pass --force.",
                )


def add_import(
    repository: Repository,
    program: Program,
    file: Path,
    *,
    force: bool,
    reason: str,
    actor: str | None,
) -> tuple[Version, bool]:
    """As `add_file`, but what was imported before stays as it has since been repaired or edited.

    A program from another source keeps its name, and this one gets the file's added.
    """
    source = printable(file.name)
    for name in (program.name, f"{program.name[:150]} ({tidy(printable(file.stem))[:40]})"):
        program = program.copy_with(name=name)
        history = repository.history(name) if head_of(repository, name) else []
        if not force and program.digest in {each.digest for each in history}:
            return history[-1], False
        if not history or any(was_imported_from(each, source) for each in history):
            break
    reason = "; ".join(filter(None, [f"imported from {source}", reason]))
    return add_file(repository, program, force=force, reason=reason, actor=actor, source=source)
