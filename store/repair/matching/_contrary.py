"""New names that are never tried, because the same request could mean something else.

The gate cannot catch these. A toggle sends the same request to switch on and off, a generated id
does not say which record it names, and a price may be known only to the server.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from store.repair.matching._change import FIELDS, NameChange, actions, change_of, without_hints
from store.repair.matching._words import Word, lexicon

_REVERSING = ("un", "de", "des", "dis", "non", "in", "im", "ab", "ent", "anti", "не")
_OPPOSED_SIGNS = (("+", "-−"), ("<‹«←", ">›»→"), ("↑▲", "↓▼"))
_NEVER_LOST = ("a negation", "a narrower reach")
_NEVER_GAINED = ("a negation", "a wider reach", "for good", "an override", "a charge")


def contradiction(old: str, new: str, role: str, context: str = "") -> str | None:
    """Why the new name reverses, negates or widens the old, or names another record or amount."""
    old, new = without_hints(old, role), without_hints(new, role)
    if _opposed_signs(old, new):
        return "its name has another sign or symbol"
    change = change_of(old, new, context)
    reasons = [*_negates_or_widens(change, role), *_other_thing(change, old, new)]
    return next(iter(reasons if role in FIELDS else [*reasons, *_reverses(change, role)]), None)


def _negates_or_widens(change: NameChange, role: str) -> Iterator[str]:
    asks_only = role in FIELDS  # a field's label names no action
    for side, never in ((change.lost, _NEVER_LOST), (change.gained, _NEVER_GAINED)):
        for word in side:
            if word.sense in never[: 1 if asks_only else None]:
                yield f'"{word.text}" is {word.sense}'
    if asks_only:
        return
    joined = any(word.sense == "a second effect" for word in change.gained)
    if joined and actions(change.gained) and not change.lost:
        yield f"its name {change}, a second effect"
    if actions(change.gained, "pays") and not _paid_already(change):
        yield f"its name {change}, which takes money"
    if change.has("risky"):
        for word in change.gained:
            if word.group == "stake" and word.sense not in change.context:
                yield f'"{word.text}" changes what a costly action applies to'
    if change.has("risky") or (change.has("outward") and len(change.new) > 1):
        texts = {word.text for word in change.old}
        for word in change.new:
            if word.text not in texts and word.text.removesuffix("s") in texts:
                yield f'"{word.text}" is more than one'


def _paid_already(change: NameChange) -> bool:
    """Whether the old name already meant paying, as "Order" does beside "Place order"."""
    old = {word.text for word in change.old if word.kind != "filler"}
    phrases = [set(word.text.split()) for word in change.gained if actions([word], "pays")]
    return bool(actions(change.old, "pays")) or (bool(old) and all(old <= each for each in phrases))


def _reverses(change: NameChange, role: str) -> Iterator[str]:
    for these, others in ((change.lost, change.gained), (change.gained, change.lost)):
        undoes = actions(these, "undoes")
        rest = change.old if others is change.lost else change.new
        # "Remove pin" reverses "Pin". But "Close and discard" does not reverse "Close".
        undoes_the_rest = not others and not actions(rest, "undoes") and role != "link"
        only_keeps = actions(these + others) <= set(lexicon()["keeps"]) and bool(others)
        if undoes and not only_keeps and (actions(others, "does") or undoes_the_rest):
            yield f"its name {change}, which reverses it"
    if not (change.lost or change.gained) and role == "button":
        for a, b in change.inflected:
            if bool(re.search("(ed|ing)$", a.text)) != bool(re.search("(ed|ing)$", b.text)):
                yield f'"{a.text}" and "{b.text}" may be the two states of a toggle'


def _other_thing(change: NameChange, old: str, new: str) -> Iterator[str]:
    for word in change.lost + change.gained:
        if word.kind == "number" and (word in change.lost or word.sense not in change.context):
            yield f'"{word.text}" makes it another record or amount'
    for a in change.lost:
        for b in change.gained:
            if a.group and a.group == b.group and a.group not in ("stake", "place"):
                yield f'"{b.text}" is not "{a.text}"'
            elif any(p + a.text == b.text or p + b.text == a.text for p in _REVERSING):
                yield f'"{b.text}" reverses "{a.text}"'
            elif _is_a_name(a, old, change) and _is_a_name(b, new, change):
                yield f'"{b.text}" and "{a.text}" may name two records'
    if _swapped(change):
        yield "its words have changed places"


def _is_a_name(word: Word, text: str, change: NameChange) -> bool:
    """Whether the word may name a record: it is an email address, quoted, or capitalised.

    In a title-case name every word has a capital. There it counts only if the action is costly or
    reaches other people.
    """
    if word.kind != "unknown":
        return False
    it = re.escape(word.text)
    if "@" in word.text or re.search(rf"[\"“„«「][^\"”“»」]*{it}", text, re.IGNORECASE):
        return True
    later = [each for each in text.split()[1:] if len(each) > 2]
    capital = any(each.istitle() and each.casefold().startswith(word.text) for each in later)
    return capital and (
        change.has("risky") or change.has("outward") or any(map(str.islower, later))
    )


def _swapped(change: NameChange) -> bool:
    """Whether the same words changed places, as in "From A to B" and "From B to A"."""

    def after(name: tuple[Word, ...]) -> dict[str, str]:
        plain = [word for word in name if word.kind != "filler"]
        return {a.sense: b.sense for a, b in pairwise(plain) if a.group == "whom"}

    old, new = after(change.old), after(change.new)
    numbers = [[w.sense for w in name if w.kind == "number"] for name in (change.old, change.new)]
    reordered = any(new.get(key, value) != value for key, value in old.items())
    return not change.lost and not change.gained and (reordered or numbers[0] != numbers[1])


def _opposed_signs(old: str, new: str) -> bool:
    def has(name: str, signs: str) -> bool:
        return bool(re.search(rf"(?<!\w)[{re.escape(signs)}]|[{re.escape(signs)}](?!\w)", name))

    pairs = (*_OPPOSED_SIGNS, *(pair[::-1] for pair in _OPPOSED_SIGNS))
    return any(has(old, a) and has(new, b) and not has(new, a) for a, b in pairs)
