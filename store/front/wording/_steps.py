"""Steps in words: their numbers, and how two definitions differ."""

import difflib
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from store.program import Program, Step, as_text, pair_steps

NEW = "+"  # stands for the number of a step that the stored program lacks

_IN_ITS_NAME = ("action", "key", "target", "to", "url", "title", "expect", "optional", "dialog")
_BLANK = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")
_WORD = re.compile(r"\w+|\W")

Words = list[tuple[str, bool]]  # pieces of a text, and whether each has changed


class DiffLine(NamedTuple):
    """One line of a diff between two definitions.

    The numbers are the step's in the old and the new definition, or None where it is absent.
    """

    sign: Literal["-", "+", " "]
    old_number: int | None
    new_number: int | None
    words: Words

    @property
    def text(self) -> str:
        return "".join(piece for piece, _ in self.words)


def step_numbers(stored: Program, ran: Program | None) -> list[str]:
    """Return, for each step that ran, its number in the stored program, or "+" if it is new."""
    if ran is None or ran is stored:
        return [str(number) for number in range(1, len(stored.steps) + 1)]
    pairs = pair_steps(stored.steps, ran.steps)
    return [NEW if old is None else str(old + 1) for old, new in pairs if new is not None]


def in_full(step: Step, *, with_conditions: bool = True) -> str:
    """A step with its values and options."""
    parts = [str(step)]
    parts += (f"{key} {as_text(v)}" for key, v in step.plain().items() if key not in _IN_ITS_NAME)
    if step.optional:
        parts.append("optional")
    if step.dialog:
        rest = (f"{key} {as_text(v)}" for key, v in step.dialog.plain().items() if key != "answer")
        parts.append(" with ".join([f"{step.dialog.answer} its dialog", *rest]))
    if with_conditions:
        parts += map(_expectation, step.expect)
    return ", ".join(parts)


def diff_in_words(old: Program, new: Program) -> list[DiffLine]:
    """Return a line for every step, and then lines for the other settings that changed."""
    lines: list[DiffLine] = []
    for i, j in pair_steps(old.steps, new.steps):
        was = None if i is None else in_full(old.steps[i])
        now = None if j is None else in_full(new.steps[j])
        if i is not None and j is not None and was == now and old.steps[i] != new.steps[j]:
            was, now = as_text(old.steps[i].plain()), as_text(new.steps[j].plain())
        lines += _lines(was, now, None if i is None else i + 1, None if j is None else j + 1)

    before, after = _settings(old), _settings(new)
    for key in (key for key in before | after if before.get(key) != after.get(key)):
        lines += _lines(before.get(key), after.get(key), None, None)
    return lines


def _expectation(condition: object) -> str:
    wait_ms = getattr(condition, "wait_ms", None)
    return f"expect {condition}" + (f" within {wait_ms} ms" if wait_ms else "")


def _settings(program: Program) -> dict[str, str]:
    plain = program.plain()
    found = {
        key: f"{key}: {as_text(value)}"
        for key, value in plain.items()
        if key not in ("steps", "params", "expect")
    }
    for name, param in plain.get("params", {}).items():
        found[f"params {name}"] = f"parameter {name}: {as_text(param)}"
    if program.expect:
        found["expect"] = "at the end, " + ", ".join(map(_expectation, program.expect))
    return found


def _lines(
    was: str | None, now: str | None, old_number: int | None, new_number: int | None
) -> Iterator[DiffLine]:
    if was == now:
        yield DiffLine(" ", old_number, new_number, [(was or "", False)])
        return
    old_words, new_words = _marked(was, now) if was and now else ([], [])
    if was:
        yield DiffLine("-", old_number, None, old_words or [(was, True)])
    if now:
        yield DiffLine("+", None, new_number, new_words or [(now, True)])


def _marked(was: str, now: str) -> tuple[Words, Words]:
    a, b = _WORD.findall(was), _WORD.findall(now)
    sides: tuple[Words, Words] = ([], [])
    for how, i, i_end, j, j_end in difflib.SequenceMatcher(None, a, b).get_opcodes():
        for side, piece in zip(sides, ("".join(a[i:i_end]), "".join(b[j:j_end])), strict=True):
            if how != "equal" and not _BLANK.sub("", piece):
                piece = _BLANK.sub(_visible, piece)
            side += [(piece, how != "equal")] if piece else []
    return sides


def _visible(blank: re.Match[str]) -> str:
    return "␣" if blank[0] == " " else f"\\u{ord(blank[0]):04x}"
