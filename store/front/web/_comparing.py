"""Two definitions side by side."""

import re
from itertools import groupby
from typing import Any, NamedTuple

from store.program import Program, as_text, pair_steps


class Side(NamedTuple):
    number: int | None
    fields: dict[str, str]


class Row(NamedTuple):
    """A step, or the rest of the program. `changed` names its fields that differ."""

    kind: str
    sides: tuple[Side, Side]
    changed: set[str]


def stretches(old: Program, new: Program) -> list[tuple[bool, list[Row]]]:
    """The rows, in runs that are all changed or all unchanged."""
    a, b = old.plain(), new.plain()
    rows = [
        _row(
            "Step",
            *((None, {}) if n is None else (n + 1, of["steps"][n]) for n, of in ((i, a), (j, b))),
        )
        for i, j in pair_steps(old.steps, new.steps)
    ]
    rest = ({key: each[key] for key in each if key not in ("name", "steps")} for each in (a, b))
    rows.append(_row("Program", *((None, each) for each in rest)))
    return [(key, list(run)) for key, run in groupby(rows, lambda row: bool(row.changed))]


def changed_defaults(old: Program, new: Program) -> list[tuple[str, str | None, str | None]]:
    """Each parameter whose default differs, with both."""
    shared = [name for name in new.params if name in old.params]
    pairs = [(name, old.params[name].default, new.params[name].default) for name in shared]
    return [each for each in pairs if each[1] != each[2]]


def _row(kind: str, *sides: tuple[int | None, dict[str, Any]]) -> Row:
    old, new = (Side(n, {key: as_text(v) for key, v in fields.items()}) for n, fields in sides)
    changed = {key for key in old.fields | new.fields if old.fields.get(key) != new.fields.get(key)}
    for key in changed & old.fields.keys() & new.fields.keys():
        if _BLANK.sub("", old.fields[key]) == _BLANK.sub("", new.fields[key]):
            for side in (old, new):
                side.fields[key] = _BLANK.sub(_visible, side.fields[key])
    return Row(kind, (old, new), changed)


_BLANK = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")


def _visible(blank: re.Match[str]) -> str:
    return "␣" if blank[0] == " " else f"\\u{ord(blank[0]):04x}"
