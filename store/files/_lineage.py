"""Finding the version that a file was based on. Files do not record it, so the nearest is used."""

from collections.abc import Sequence
from itertools import takewhile

from store.files._merging import distance, merge
from store.program import Program
from store.repository import Version


def base_of(history: Sequence[Version], file: Program, source: str, actor: str) -> Version:
    """The base for a three-way merge: the version most like the file.

    Versions from before this actor last added the file are ruled out. Among equally near versions,
    the oldest that merges without a conflict wins.
    """
    own = (n for n, e in enumerate(history) if source and e.came_from(source) and e.actor == actor)
    nearest = _nearest(history[max(own, default=0) :], file)
    head = history[-1].definition
    clean = (each for each in nearest if not merge(each.definition, file, head).conflicts)
    return next(clean, nearest[0])


def last_added_from(history: Sequence[Version], source: str) -> Version | None:
    """The newest version that may have been added from this file, in anyone's checkout."""
    return next((each for each in reversed(history) if each.may_be_from(source)), None)


def as_near_as(base: Version, history: Sequence[Version], file: Program) -> list[Version]:
    """The versions after `base` that are equally near to the file."""
    return [each for each in _nearest(history[base.version - 1 :], file) if each != base]


def pulled_but_uncommitted(
    history: Sequence[Version], base: Version, file: Program
) -> Version | None:
    """Finds a change that was pulled and added with this file, but that the file now lacks.

    This happens when a CI job pulls and adds, and nobody commits what it pulled.
    """

    def lacks(program: Program, version: Version) -> bool:
        before = history[version.version - 2].definition
        return merge(before, program, version.definition).program != program

    if not base.is_from_a_file or file == base.definition:
        return None
    since_last_added = takewhile(lambda e: not e.is_from_a_file, history[: base.version - 1][::-1])
    for version in since_last_added:
        if lacks(file, version) and not lacks(base.definition, version):
            return version
    return None


def _nearest(candidates: Sequence[Version], file: Program) -> list[Version]:
    digest = file.digest
    if same := [each for each in candidates if each.digest == digest]:
        return same[-1:]
    distances = [distance(each.definition, file) for each in candidates]
    least = min(distances)
    return [each for each, far in zip(candidates, distances, strict=True) if far == least]


def first_undone(
    history: Sequence[Version], file: Program, source: str, actor: str
) -> Version | None:
    """The first version whose change is in the head and would be undone by storing the file.

    The file may have only some of the changes made since a file was last added, so that last added
    version is tried as the base too.
    """
    head, base = history[-1].definition, base_of(history, file, source, actor)
    added = next(each for each in reversed(history[: base.version]) if each.is_from_a_file)

    def lacks(start: Version, program: Program) -> bool:
        return merge(start.definition, file, program).program != file

    for start in (each for each in (base, added) if lacks(each, head)):
        return next(each for each in history[start.version :] if lacks(start, each.definition))
    return None
