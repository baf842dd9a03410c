"""Which meanings a new name has lost and gained."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from store.repair.matching._words import Word, lexicon, words

FIELDS = frozenset({"textbox", "searchbox", "combobox", "listbox", "spinbutton", "slider"})
_HINT = re.compile(
    r"\((e\.g|eg\b|for example|z\. ?b|p\. ?ej|ex\b|예|例|optional|required)[^)]*\)", re.IGNORECASE
)
# A few words that start with a capital and end with a full stop, or that stand in brackets.
_SENTENCE = re.compile(r"[\s*:–—-]+([^\Wa-z]\S*( \S+){2,}[.!。]|\(\S+( \S+){3,}\))[\s*]*")
_SAY_LITTLE = ({"view"}, {"open"}, {"select"}, {"manage"})
_BADGE = re.compile(r"\s*\(\d+\)$")


class NameChange(NamedTuple):
    """The words that a control's name has lost and gained.

    `inflected` pairs the words that only changed their ending, which are not lost or gained.
    """

    old: tuple[Word, ...]
    new: tuple[Word, ...]
    lost: list[Word]
    gained: list[Word]
    inflected: list[tuple[Word, Word]]
    context: frozenset[str]

    def has(self, kind: str) -> bool:
        """Whether either name has an action from this list of the lexicon."""
        return bool(actions(self.old + self.new, kind))

    def __str__(self) -> str:
        parts = (("loses", self.lost), ("gains", self.gained))
        told = (f'{verb} "{" ".join(w.text for w in side)}"' for verb, side in parts if side)
        return " and ".join(told) or "changes an ending"


def change_of(old: str, new: str, context: str = "") -> NameChange:
    before, after = words(old), words(new)
    before, after = _with_implied_verb(before, after), _with_implied_verb(after, before)
    lost, gained = _only_in(before, after), _only_in(after, before)
    inflected = [(a, b) for a in lost for b in gained if _same_stem(a, b)]
    return NameChange(
        before,
        after,
        [word for word in lost if all(word != a for a, _ in inflected)],
        [word for word in gained if all(word != b for _, b in inflected)],
        inflected,
        frozenset(word.sense for word in words(context)),
    )


def actions(name: Iterable[Word], kind: str | None = None) -> set[str]:
    found = {word.sense for word in name if word.kind == "action"}
    return found & set(lexicon()[kind]) if kind else found


def only_gains_a_hint(old: str, new: str, role: str) -> bool:
    """Whether a field's label is the old one, followed by a sentence of help."""
    stem = old.rstrip(" *:")
    if role not in (*FIELDS, "checkbox", "switch") or not new.startswith(stem):
        return False
    return bool(_SENTENCE.fullmatch(new.removeprefix(stem)))


def without_hints(name: str, role: str) -> str:
    if role in FIELDS:
        return _HINT.sub("", name)
    return _BADGE.sub("", name) if role in ("link", "tab") and not actions(words(name)) else name


def _with_implied_verb(name: tuple[Word, ...], other: tuple[Word, ...]) -> tuple[Word, ...]:
    """Return the name with a verb added or dropped, where the other name implies that.

    So "New user" equals "Add user", "Start export" equals "Export", and "View log" equals "Log".
    """
    if len(name) > 1 and not actions(other) and actions(name) in _SAY_LITTLE:
        return tuple(word for word in name if word.kind != "action")
    verb = next((word for word in other if word.sense in ("add", "create")), None)
    if verb and not actions(name):
        return tuple(verb._replace(text=w.text) if w.sense == "new" else w for w in name)
    if actions(name, "nouns") & actions(other) and actions(name) ^ actions(other) == {"start"}:
        return tuple(word for word in name if word.sense != "start")
    return name


def _only_in(these: Iterable[Word], others: Iterable[Word]) -> list[Word]:
    senses = {word.sense for word in others}
    return [word for word in these if word.kind != "filler" and word.sense not in senses]


def _same_stem(a: Word, b: Word) -> bool:
    """Whether two words differ only in their ending.

    At least one must be unknown to the lexicon, which has already told known words apart.
    """
    stem = Prefix.similarity(a.text, b.text)
    plain = {a.kind, b.kind} <= {"unknown", "action", "thing"} and "unknown" in (a.kind, b.kind)
    shorter, longer = sorted((len(a.text), len(b.text)))
    return plain and stem >= (4 if stem == shorter else 5) and longer - stem <= 3
