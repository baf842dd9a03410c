"""Which version a file came from. No file says so, so it is the one that the file is most like."""

from collections.abc import Sequence
from itertools import takewhile

from store.files._merging import distance, merge
from store.program import Program
from store.repository import Version


def base_of(history: Sequence[Version], file: Program, source: str, actor: str) -> Version:
    """Not one from before this person last added the same file, which has seen all of those.

    Of several that are as near, it is the oldest that merges without a conflict.
    """
    own = (n for n, e in enumerate(history) if source and e.came_from(source) and e.actor == actor)
    nearest = _nearest(history[max(own, default=0) :], file)
    head = history[-1].definition
    clean = (each for each in nearest if not merge(each.definition, file, head).conflicts)
    return next(clean, nearest[0])


def last_added_from(history: Sequence[Version], source: str) -> Version | None:
    """The file once had this version, though perhaps in someone else's checkout."""
    return next((each for each in reversed(history) if each.may_be_from(source)), None)


def as_near_as(base: Version, history: Sequence[Version], file: Program) -> list[Version]:
    """The later versions that the file is as much like."""
    return [each for each in _nearest(history[base.version - 1 :], file) if each != base]


def taken_back(history: Sequence[Version], base: Version, file: Program) -> Version | None:
    """A change of the store's that was added with the file, and that the file now lacks.

    A job that pulls and adds has such a file for as long as nobody commits what it pulled.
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


def first_unseen(
    history: Sequence[Version], file: Program, source: str, actor: str
) -> Version | None:
    """A version whose change the head has, and that storing the file would undo.

    A file may have only some of what the store made since a file was last added, so that version
    is tried as its base too.
    """
    head, base = history[-1].definition, base_of(history, file, source, actor)
    added = next(each for each in reversed(history[: base.version]) if each.is_from_a_file)

    def lacks(start: Version, program: Program) -> bool:
        return merge(start.definition, file, program).program != file

    for start in (each for each in (base, added) if lacks(each, head)):
        return next(each for each in history[start.version :] if lacks(start, each.definition))
    return None
