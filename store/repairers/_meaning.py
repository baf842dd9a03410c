"""Does the new name still mean what the old one did?"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from store.repairers._words import Word, lexicon, tokens, words

FIELDS = frozenset({"textbox", "searchbox", "combobox", "listbox", "spinbutton", "slider"})
_EXAMPLE = re.compile(r"\((e\.g|eg\b|for example|z\. ?b|p\. ?ej|ex\b|예|例)[^)]*\)", re.IGNORECASE)
_BADGE = re.compile(r"\s*\(\d+\)$")
_REVERSING = ("un", "de", "des", "dis", "non", "in", "im", "ab", "ent", "anti", "не")
_OPPOSED_SIGNS = (("+", "-−"), ("<‹«←", ">›»→"), ("↑▲", "↓▼"))
_CHOICES = ("audience", "period", "stage", "age", "direction")
_MAX_NEW_WORDS = 3


class Level(IntEnum):
    DIFFERENT = 0
    UNKNOWN = 1  # the words cannot tell; the same destination or form field can
    NEAR = 2
    SAME = 3


class Meaning(NamedTuple):
    level: Level
    reason: str


class _Change(NamedTuple):
    old: tuple[Word, ...]
    new: tuple[Word, ...]
    lost: list[Word]
    gained: list[Word]
    context: frozenset[str]


def compare(old: str, new: str, role: str, context: str = "") -> Meaning:
    """`context` is text that stood around the old control, and that its conditions expect."""
    if old and old == new:
        return Meaning(Level.SAME, "its name is the same")
    old, new = (_without_hints(name, role) for name in (old, new))
    if not tokens(old) or not tokens(new) or _opposed_signs(old, new):
        if old and new:
            return _different("its name has another sign or symbol")
        return Meaning(Level.UNKNOWN, "there is no name to compare")
    if _joined(old) == _joined(new):
        return Meaning(Level.SAME, "its name differs only in case, spacing or punctuation")
    change = _change(old, new, context)
    judge = _field if role in FIELDS else _link if role == "link" else _command
    objections = [*_any_control(change, role), *judge(change)]
    if objections:
        return min(objections, key=lambda each: each.level)
    if change.lost or change.gained:
        return Meaning(Level.NEAR, f"its name {_told(change)}, which leaves the meaning")
    return Meaning(Level.SAME, "its name says the same in other words")


def contradiction(old: str, new: str, role: str) -> str | None:
    """A difference that rests on known words, and so is no gap in the lexicon."""
    change = _change(_without_hints(old, role), _without_hints(new, role), "")
    for objection in _any_control(change, role):
        if objection.level == Level.DIFFERENT:
            return objection.reason
    costly = set(lexicon()["risky"])
    if _actions(change.gained) & costly and not _actions(change.old) & costly:
        return f"its name {_told(change)}, a costly action"
    return None


def _change(old: str, new: str, context: str) -> _Change:
    before, after = words(old), words(new)
    before, after = _with_implied_verb(before, after), _with_implied_verb(after, before)
    around = frozenset(word.sense for word in words(context))
    return _Change(before, after, _only_in(before, after), _only_in(after, before), around)


def _with_implied_verb(name: tuple[Word, ...], other: tuple[Word, ...]) -> tuple[Word, ...]:
    """Beside "Add user", the name "New user" adds one too. "Start export" just exports."""
    verb = next((word for word in other if word.sense in ("add", "create")), None)
    if verb and not _actions(name):
        return tuple(verb._replace(text=w.text) if w.sense == "new" else w for w in name)
    shared = _actions(name) & _actions(other) & {*lexicon()["nouns"]}
    if shared and _actions(name) ^ _actions(other) == {"start"}:
        return tuple(word for word in name if word.sense != "start")
    return name


def _any_control(change: _Change, role: str) -> Iterator[Meaning]:
    lost, gained = change.lost, change.gained
    for word in lost + gained:
        if word.kind == "shift":
            # "Export as CSV" names a format, and a link's destination outweighs a joining word.
            formats = word.sense == "another way" and any(
                w.group == "format" for w in lost + gained
            )
            joins = word.sense in ("a second effect", "another way")
            soft = (joins and role in FIELDS) or (role == "link" and not _actions(change.new))
            level = Level.UNKNOWN if soft and word.sense != "a negation" else Level.DIFFERENT
            if not formats:
                yield Meaning(level, f'"{word.text}" is {word.sense}')
        elif word.kind == "number" and (word in lost or word.sense not in change.context):
            yield _different(f'"{word.text}" makes it another record or amount')
    for a in lost:
        for b in gained:
            if a.group and a.group == b.group:
                yield _different(f'"{b.text}" is not "{a.text}"')
            elif any(p + a.text == b.text or p + b.text == a.text for p in _REVERSING):
                yield _different(f'"{b.text}" reverses "{a.text}"')
    if _swapped(change):
        yield _different("its words have changed places")


def _field(change: _Change) -> Iterator[Meaning]:
    """A field does nothing by itself; what matters is which fact it asks for."""
    changed = change.lost + change.gained
    shared = [word for word in change.old if word.kind != "filler" and word not in change.lost]
    if not shared and any(word.group == "field" for word in changed):
        yield _different(f"it asks for something else: its name {_told(change)}")
    elif (
        not shared
        or (change.lost and change.gained)
        or any(word.kind != "unknown" for word in changed)
        or len(change.gained) > _MAX_NEW_WORDS
    ):
        yield _unknown(change)


def _link(change: _Change) -> Iterator[Meaning]:
    """A link is judged as a command, but where it leads can settle words that are merely other."""
    changed = _actions(change.lost + change.gained)
    acts = _actions(change.old) and _actions(change.gained)
    grave = acts or changed & {*lexicon()["risky"], "logout", "unsubscribe"} or _is(change, "risky")
    for objection in _command(change):
        yield objection if grave else objection._replace(level=Level.UNKNOWN)


def _command(change: _Change) -> Iterator[Meaning]:
    lost, gained = _without_related(change)
    kept = _actions(change.old) - _actions(lost)
    for word in lost + gained:
        if word.kind == "action" and not _is_object(word, change, kept):
            verb = "adds the action" if word in gained else "drops the action"
            yield _different(f'its name {verb} "{word.text}"')
    lost, gained = ([word for word in side if word.sense != "to"] for side in (lost, gained))
    if lost and gained:
        yield _different(f"it is about something else: its name {_told(change)}")
    elif len(gained) > _MAX_NEW_WORDS or not _core_stays(change, lost, kept):
        yield _unknown(change)
    for word in gained:
        if word.group in _CHOICES and not kept & {"add", "create"}:
            yield _different(f'"{word.text}" is a choice that the old name did not make')
        elif word.group == "power" and word.sense not in change.context:
            yield _different(f'"{word.text}" raises the stakes, and the page never said it')
        elif word.kind == "unknown" and re.search(r"\w{3}(?<!mi|mb|pp)ly$|\w{4}mente$", word.text):
            yield _different(f'"{word.text}" changes how it acts')
    yield from _stakes(change, lost, gained)


def _core_stays(change: _Change, lost: list[Word], kept: set[str]) -> bool:
    """An action may shed its object. A name without one must keep at least half of itself."""
    remaining = [word for word in change.old if word.kind != "filler" and word not in lost]
    first_action = next((word for word in change.old if word.kind == "action"), None)
    leads = bool(kept) and (change.old[0] not in lost or change.old[-1] == first_action)
    return leads or len(remaining) >= max(len(lost), 1)


def _stakes(change: _Change, lost: list[Word], gained: list[Word]) -> Iterator[Meaning]:
    """Where an action is costly, a word may come or go only if the page already said it."""
    unexplained = [word for word in lost + gained if word.sense not in change.context]
    addressed = any(word.sense == "to" for word in change.gained + change.lost)
    if _is(change, "risky"):
        alone = len([word for word in change.old if word.kind != "filler"]) == 1
        backs_out = alone and _actions(change.old) & {"cancel", "close"}  # "Cancel order" does not
        large = [word for word in gained if word.group == "stake" or backs_out]
        for word in large + unexplained:
            yield _different(f'"{word.text}" changes what a costly action applies to')
    elif _is(change, "outward") and addressed and unexplained:
        yield _different(f'"{unexplained[0].text}" changes whom it reaches')
    if _is(change, "risky") or _is(change, "outward"):
        texts = {word.text for word in change.old}
        for word in change.new:
            if word.text not in texts and word.text.removesuffix("s") in texts:
                yield _different(f'"{word.text}" is more than one')


def _without_related(change: _Change) -> tuple[list[Word], list[Word]]:
    related = {frozenset(pair.split()) for pair in lexicon()["related"]}
    for a in change.lost:
        for b in change.gained:
            if a.kind == b.kind == "action" and frozenset((a.sense, b.sense)) in related:
                return [w for w in change.lost if w != a], [w for w in change.gained if w != b]
    return change.lost, change.gained


def _is_object(word: Word, change: _Change, kept: set[str]) -> bool:
    """Whether an action's word stands where the object of another action would."""
    name = change.new if word in change.gained else change.old
    actions = [each for each in name if each.kind == "action"]
    verb = actions[-1] if word.text[0] >= "\u1100" else actions[0]  # Korean and Japanese end on it
    return bool(kept) and word.sense in lexicon()["nouns"] and word != verb


def _swapped(change: _Change) -> bool:
    """ "From savings to checking" and "From checking to savings" have the same words."""

    def after(name: tuple[Word, ...]) -> dict[str, str]:
        plain = [word for word in name if word.kind != "filler"]
        return {a.sense: b.sense for a, b in pairwise(plain) if a.group == "whom"}

    old, new = after(change.old), after(change.new)
    numbers = [[w.sense for w in name if w.kind == "number"] for name in (change.old, change.new)]
    reordered = any(new.get(key, value) != value for key, value in old.items())
    return not change.lost and not change.gained and (reordered or numbers[0] != numbers[1])


def _only_in(these: Iterable[Word], others: Iterable[Word]) -> list[Word]:
    senses = {word.sense for word in others}
    return [word for word in these if word.kind != "filler" and word.sense not in senses]


def _actions(name: Iterable[Word]) -> set[str]:
    return {word.sense for word in name if word.kind == "action"}


def _is(change: _Change, kind: str) -> bool:
    return bool(_actions(change.old + change.new) & set(lexicon()[kind]))


def _without_hints(name: str, role: str) -> str:
    if role in FIELDS:
        return _EXAMPLE.sub("", name)
    return _BADGE.sub("", name) if role in ("link", "tab") and not _actions(words(name)) else name


def _joined(name: str) -> str:
    return "".join(
        f"|{part}|" if part[0].isdigit() else part.replace(" ", "") for part in tokens(name)
    )


def _opposed_signs(old: str, new: str) -> bool:
    def has(name: str, signs: str) -> bool:
        return bool(re.search(rf"(?<!\w)[{re.escape(signs)}]|[{re.escape(signs)}](?!\w)", name))

    pairs = (*_OPPOSED_SIGNS, *(pair[::-1] for pair in _OPPOSED_SIGNS))
    return any(has(old, a) and has(new, b) and not has(new, a) for a, b in pairs)


def _told(change: _Change) -> str:
    parts = (("loses", change.lost), ("gains", change.gained))
    return " and ".join(
        f'{verb} "{" ".join(w.text for w in side)}"' for verb, side in parts if side
    )


def _different(reason: str) -> Meaning:
    return Meaning(Level.DIFFERENT, reason)


def _unknown(change: _Change) -> Meaning:
    return Meaning(Level.UNKNOWN, f"its name {_told(change)}, and words alone cannot settle that")
