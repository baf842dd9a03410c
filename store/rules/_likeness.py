"""Rule 13: is one request the same as a remembered one? `Effect` explains the marks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from store.program import Effect


class Likeness(NamedTuple):
    """`unrelated` is another address. `contradicts` is the same one, for something else."""

    level: Literal["same", "drifted", "contradicts", "unrelated"]
    how: str = ""

    @property
    def rank(self) -> int:
        return ("same", "drifted", "contradicts", "unrelated").index(self.level)


_SAYS_NOTHING = {"empty", "id", "any", "number", "label"}
_OPERATION = re.compile(r"(^|[\W_])(method|action|op|operation|do|cmd|command|intent|mode)$", re.I)


def likeness(old: Effect, new: Effect) -> Likeness:
    if (old.kind, old.method) != (new.kind, new.method):
        return Likeness("unrelated", f"the old control sent a {old.method}")
    found = [_path(old.path, new.path)]
    if old.unread != new.unread:
        found.append(Likeness("drifted", "its body could not be compared"))
    else:
        found += _fields(old.fields, new.fields)
    return max(found, key=lambda each: each.rank)


def names_an_operation(key: str) -> bool:
    return bool(_OPERATION.search(key))


def fits(old: str, new: str) -> bool:
    """Whether a value, in any of its readings, is one that the remembered mark allows."""
    readings = new.split("|")
    kinds = {each.partition(":")[0] for each in readings}
    if old in ("id", "number"):
        return bool(kinds & {"id", "number"})
    return old == "any" or old in readings or (old == "empty" and "any" in readings)


def _path(old: Sequence[str], new: Sequence[str]) -> Likeness:
    def differences(a: Sequence[str], b: Sequence[str]) -> list[str] | None:
        return (
            [x for x, y in zip(a, b, strict=True) if not fits(x, y)] if len(a) == len(b) else None
        )

    if differences(old, new) == []:
        return Likeness("same")
    shorter, longer = sorted(
        ([p for p in each if p.startswith("aside:")] for each in (old, new)), key=len
    )
    parts = differences(*([p for p in each if not p.startswith("aside:")] for each in (old, new)))
    if parts == [] and len(shorter) < len(longer):
        return Likeness("drifted", "its path gained or lost a harmless part")
    if parts and not any(each.startswith("word:") for each in parts):
        return Likeness("contradicts", "its path names another record")
    return Likeness("unrelated", "the old control sent its request to another address")


def _fields(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Likeness]:
    went = {key: mark for key, mark in old.items() if key not in new}
    came = {key: mark for key, mark in new.items() if key not in old}
    for key in sorted(old.keys() & new.keys()):
        if not fits(old[key], new[key]) and (old[key], new[key]) != ("id", "empty"):
            level: Any = "drifted" if old[key].startswith("preset:") else "contradicts"
            yield Likeness(level, f'its field "{key}" has another value')
    if "label" in went.values() and any(mark.startswith("label") for mark in came.values()):
        yield Likeness("contradicts", "it names another submit button")
    lists = {_without_places(key) for key in old.keys() & new.keys()}
    for verb, fields in (("lost", went), ("gained", came)):
        for key, mark in fields.items():
            first = mark.partition("|")[0]
            if _without_places(key) in lists and first not in ("empty", "any"):
                yield Likeness("contradicts", f'its list "{key}" has another length')
            elif first not in _SAYS_NOTHING:
                level = "contradicts" if names_an_operation(key) else "drifted"
                yield Likeness(level, f'it {verb} the field "{key}"')


def _without_places(key: str) -> str:
    return re.sub(r"\.\d+(?=\.|$)", "", key)
