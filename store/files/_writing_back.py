"""Writing repaired names back into the source of the Playwright tests that programs came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files._adding import VERSIONS_BACK
from store.files._merging import Draft, merged
from store.files.formats import Spot, as_locator, read_bytes, spots_of, with_string
from store.program import ANY_NUMBER, Program, SourceLine, Step, Target, fill, target_of, tidy
from store.repository import Repository, Sources, all_sources

_FIELD_BY = {"text": "text", "css": "selector"} | dict.fromkeys(
    ("name", "label", "placeholder", "alt", "title"), "name"
)


class Rewritten(NamedTuple):
    file: Path
    line: int
    old: str
    new: str


class WriteBack(NamedTuple):
    """`contents` has each file as it is to be, and `left` what a person must write.

    `elsewhere` is a source file of an imported test that is not below the paths.
    """

    has_sources: bool
    elsewhere: str
    contents: dict[Path, bytes]
    rewritten: list[Rewritten]
    left: list[str]


class _Wish(NamedTuple):
    """What one step wants of its locator's string. `earlier` is what may stand there today."""

    program: str
    source: SourceLine
    target: Target
    string: str
    earlier: frozenset[str]


def write_back(repository: Repository, paths: Sequence[Path]) -> WriteBack:
    """Changes no file. Only those in or below `paths` are read, whatever a trace has named."""
    roots = [each.resolve() for each in paths]
    wishes = defaultdict[Path, list[_Wish]](list)
    left: list[str] = []
    has_sources = False
    elsewhere = ""
    for sources in repository.read(all_sources):
        inside = [each for each in sources.lines if _is_below(each.file, roots)]
        has_sources |= bool(inside)
        elsewhere = next((each.file for each in sources.lines if each not in inside), elsewhere)
        for each in _changes(repository, sources._replace(lines=inside)) if inside else ():
            if isinstance(each, str):
                left.append(each)
            else:
                wishes[Path(each.source.file).resolve()].append(each)
    result = WriteBack(has_sources, elsewhere, {}, [], left)
    for file, of_the_file in sorted(wishes.items()):
        _rewrite(file, of_the_file, result)
    return result._replace(left=list(dict.fromkeys(left)))


def _is_below(file: str, roots: Sequence[Path]) -> bool:
    if "\0" in file or not Path(file).is_absolute():
        return False
    return any(Path(file).resolve().is_relative_to(root) for root in roots)


def _changes(repository: Repository, sources: Sources) -> Iterator[_Wish | str]:
    """A wish for each step whose string is all that could have changed, and advice for the rest."""
    base = repository.get(sources.program, sources.version).definition
    history = repository.history(sources.program, limit=VERSIONS_BACK)
    later = [_steps_by_place(base, e.definition) for e in history if e.version > sources.version]
    head = merged(Draft.of(base), base, history[-1].definition).draft
    steps = _steps_by_place(base, head.program)
    for source in sources.lines:
        old, new = base.steps[source.step_index], steps.get(source.step_index)
        old_target, new_target = target_of(old), target_of(new) if new else None
        if not new or not old_target or not new_target:
            yield f"{_place(source)}: {sources.program} no longer has this step ({old})."
            continue
        if new.copy_with(target=old_target) != old:
            yield f"{_place(source)}: {sources.program} now has other conditions or values here."
        string = _string_for(source, old_target, new_target)
        if string is None:
            yield _advice(source, new_target, "More than its string has changed")
        elif source.by:
            between = (target_of(e[source.step_index]) for e in later if source.step_index in e)
            earlier = {_string_for(source, old_target, each) for each in between if each}
            had = frozenset(filter(None, {source.string, *earlier}))
            yield _Wish(sources.program, source, new_target, string, had)
    yield from _new_steps(head, sources)


def _steps_by_place(base: Program, program: Program) -> dict[int, Step]:
    draft = merged(Draft.of(base), base, program).draft
    pairs = zip(draft.places, draft.program.steps, strict=True)
    return {place: step for place, step in pairs if place is not None}


def _new_steps(head: Draft, sources: Sources) -> Iterator[str]:
    by_step = {each.step_index: each for each in sources.lines}
    for index, step in enumerate(head.program.steps):
        if head.places[index] is not None:
            continue
        earlier = [by_step[each] for each in head.places[:index] if each in by_step]
        following = [by_step[each] for each in head.places[index:] if each in by_step]
        confirms = earlier and (step.expect or not following)
        if not (confirms or following):
            continue
        source = earlier[-1] if confirms else following[0]
        target = target_of(step)
        words = f"{step.action} {as_locator(target, source.language)}" if target else str(step)
        yield f"{_place(source)}: add a step {'after' if confirms else 'before'} this: {words}"


def _string_for(source: SourceLine, old: Target, new: Target) -> str | None:
    """The string with which the same locator finds the new target. None if no string does."""
    field = _FIELD_BY.get(source.by, "test_id")
    if old.role and new.role != old.role:
        return None
    ignored = {"or_selector", "lookup_wait_ms", "role"}
    if not source.by or field == "selector":
        ignored.add("name")  # the locator does not look at it
    was, now = (each.model_dump(exclude=ignored) for each in (old, new))
    if was == now:
        return source.string
    if not source.by or not now[field] or was | {field: now[field]} != now:
        return None
    string: str = getattr(fill(new, {}), field)
    if "{{" in now[field] or ANY_NUMBER in string or ">>" in string or not string.isprintable():
        return None
    took_a_part = field in ("name", "text") and tidy(source.string) != was[field]
    return source.string if took_a_part and source.string.lower() in string.lower() else string


def _rewrite(file: Path, wishes: list[_Wish], result: WriteBack) -> None:
    wishes = [each for each in wishes if any(_concerns(other, each) for other in wishes)]
    if not wishes:
        return
    text = read_bytes(file).decode(errors="surrogateescape") if file.is_file() else ""
    lines = text.split("\n")
    spots = defaultdict[Spot, list[_Wish]](list)
    for wish in wishes:
        source = wish.source
        texts = frozenset().union(*(e.earlier for e in wishes if e.source.line == source.line))
        found = spots_of(lines, source.line - 1, source.language, source.by, texts)
        found = [each for each in found if each.text in wish.earlier] or found
        if len(found) == 1:
            spots[found[0]].append(wish)
        elif wish.string != source.string:
            result.left.append(_advice(source, wish.target, "Its string is not there exactly once"))
    count = len(result.rewritten)
    for spot, (first, *others) in sorted(spots.items(), reverse=True):
        if other := next((each for each in others if each.string != first.string), None):
            changed = first if first.string != spot.text else other
            why = f"{first.program} and {other.program} disagree about it"
            result.left.append(_advice(changed.source, changed.target, why))
        elif first.string != spot.text:
            lines[spot.line] = with_string(lines[spot.line], spot, first.string)
            result.rewritten.insert(count, Rewritten(file, spot.line + 1, spot.text, first.string))
    if len(result.rewritten) > count:
        result.contents[file] = "\n".join(lines).encode(errors="surrogateescape")


def _concerns(changed: _Wish, wish: _Wish) -> bool:
    """Whether `changed` has had another string, on the line of `wish`."""
    return len(changed.earlier) > 1 and changed.source.line == wish.source.line


def _place(source: SourceLine) -> str:
    return f"{source.file}:{source.line}"


def _advice(source: SourceLine, target: Target, why: str) -> str:
    locator = as_locator(target, source.language)
    return f"{_place(source)} is left. {why}. The new locator: {locator}"
