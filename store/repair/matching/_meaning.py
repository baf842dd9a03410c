"""Does the new name still mean what the old one did?"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from store.repair.matching._change import (
    FIELDS,
    NameChange,
    actions,
    change_of,
    only_gains_a_hint,
    without_hints,
)
from store.repair.matching._contrary import contradiction
from store.repair.matching._words import Word, lexicon, tokens
from store.run import Grade

_CHOICES = ("audience", "period", "stage", "age", "direction")
_MAX_NEW_WORDS = 3


class Meaning(NamedTuple):
    """How a new name compares with the old one. `is_a_synonym`: it has lost and gained nothing."""

    grade: Grade
    reason: str
    is_a_synonym: bool = False


def compare(old: str, new: str, role: str, context: str = "") -> Meaning:
    """Grade a new name against the old one, by their words alone.

    `context` is text that stood around the old control, or that its conditions expect.
    """
    if old and old == new:
        return Meaning("convincing", "its name is the same", True)
    if not (old and new):
        return Meaning("unsure", "there is no name to compare")
    if only_gains_a_hint(old, new, role):
        return Meaning("convincing", "its label has only gained a hint", True)
    if why := contradiction(old, new, role, context):
        return Meaning("excluded", why)

    old, new = without_hints(old, role), without_hints(new, role)
    if not tokens(old) or not tokens(new):
        return Meaning("unsure", "its name has another sign or symbol")
    if _joined(old) == _joined(new):
        return Meaning("convincing", "its name differs only in case, spacing or punctuation", True)

    change = change_of(old, new, context)
    doubts = _field(change) if role in FIELDS else _command(change)
    if doubt := next(chain(doubts, _another_object(change, role)), None):
        return Meaning("unsure", doubt)
    if change.lost or change.gained or change.inflected:
        return Meaning("convincing", f"its name {change}, which does not change the meaning")
    return Meaning("convincing", "its name says the same in other words", True)


def _field(change: NameChange) -> Iterator[str]:
    """Yield a doubt if a field's new label may ask for something else."""
    changed = change.lost + change.gained
    shared = [word for word in change.old if word.kind != "filler" and word not in change.lost]
    if (
        not shared
        or (change.lost and change.gained)
        or any(word.kind != "unknown" for word in changed)
        or len(change.gained) > _MAX_NEW_WORDS
    ):
        yield _unknown(change)


def _command(change: NameChange) -> Iterator[str]:
    lost, gained = change.lost, change.gained
    kept = actions(change.old) - actions(lost)
    formats = any(word.group == "format" for word in lost + gained)  # "Export as CSV"
    for word in lost + gained:
        if word.kind == "shift" and not (formats and word.sense == "another way"):
            yield f'"{word.text}" is {word.sense}'
        elif word.kind == "action" and not _is_object(word, change, kept):
            verb = "adds the action" if word in gained else "drops the action"
            yield f'its name {verb} "{word.text}"'
    lost, gained = ([word for word in side if word.sense != "to"] for side in (lost, gained))
    if lost and gained:
        yield f"it is about something else: its name {change}"
    elif len(gained) > _MAX_NEW_WORDS or not _core_stays(change, lost, kept):
        yield _unknown(change)
    for word in gained:
        if word.group in _CHOICES and not kept & {"add", "create"}:
            yield f'"{word.text}" is a choice that the old name did not make'
        elif word.group == "power" and word.sense not in change.context:
            yield f'"{word.text}" raises the stakes, and the page never said it'
        elif word.kind == "unknown" and re.search(r"\w{3}(?<!mi|mb|pp)ly$|\w{4}mente$", word.text):
            yield f'"{word.text}" changes how it acts'
    yield from _stakes(change, lost, gained)


def _another_object(change: NameChange, role: str) -> Iterator[str]:
    """Yield a doubt if the name may now be about another object.

    "Change cover picture" is not "Change picture". A checkbox is about the last word of its name.
    """
    name, changed = (change.old, change.lost) if change.lost else (change.new, change.gained)
    plain = [word for word in name if word.kind != "filler"]
    unexplained = [w for w in changed if w.sense not in change.context and w.sense != "new"]
    if (
        len(plain) == 3
        and actions(plain[:1])
        and plain[1] in unexplained
        and plain[2] not in changed
    ) or (role in ("checkbox", "switch", "radio") and change.lost and plain[-1] in unexplained):
        yield _unknown(change)


def _core_stays(change: NameChange, lost: list[Word], kept: set[str]) -> bool:
    """Whether enough of the old name is left.

    A known action may lose its object, as from "Save note" to "Save". Any other name that loses
    words must keep at least half of them, and at least two.
    """
    remaining = [word for word in change.old if word.kind != "filler" and word not in lost]
    first_action = next((word for word in change.old if word.kind == "action"), None)
    leads = bool(kept) and (change.old[0] not in lost or change.old[-1] == first_action)
    return leads or len(remaining) >= (max(len(lost), 2) if lost else 1)


def _stakes(change: NameChange, lost: list[Word], gained: list[Word]) -> Iterator[str]:
    """Yield a doubt if a costly action gains or loses a word that the page did not already have."""
    unexplained = [word for word in lost + gained if word.sense not in change.context]
    addressed = any(word.sense == "to" for word in change.gained + change.lost)
    if change.has("risky"):
        alone = len([word for word in change.old if word.kind != "filler"]) == 1
        backs_out = alone and actions(change.old) & {"cancel", "close"}  # "Cancel order" does not
        large = [word for word in gained if word.group == "stake" or backs_out]
        for word in large + unexplained + [new for _, new in change.inflected]:
            yield f'"{word.text}" changes what a costly action applies to'
    elif change.has("outward") and addressed and unexplained:
        yield f'"{unexplained[0].text}" changes whom it reaches'


def _is_object(word: Word, change: NameChange, kept: set[str]) -> bool:
    """Whether an action's word stands where the object of another action would."""
    name = change.new if word in change.gained else change.old
    verbs = [each for each in name if each.kind == "action"]
    verb = verbs[-1] if word.text[0] >= "\u1100" else verbs[0]  # Korean and Japanese end on it
    return bool(kept) and word.sense in lexicon()["nouns"] and word != verb


def _joined(name: str) -> str:
    return "".join(
        f"|{part}|" if part[0].isdigit() else part.replace(" ", "") for part in tokens(name)
    )


def _unknown(change: NameChange) -> str:
    return f"its name {change}, and words alone cannot settle that"
