"""The words that a test generates in each run, such as the name of a new team.

A word counts as generated if it is not in the suite's source. The store keeps a stand-in for each,
so that two runs of a test look the same.
"""

import re
from collections.abc import Iterable, Mapping, Set
from typing import TypeVar

from store.files import WORD
from store.program import ROLES, map_text

T = TypeVar("T")

STAND_IN = "‹generated›"
# What our own selectors add to the words of a locator.
_SYNTAX = {
    *ROLES, "role", "name", "text", "label", "has", "has-not", "has-text", "has-not-text", "and",
    "or", "nth", "visible", "frame", "xpath", "scope", "not", "true", "false", "i", "id", "0", "1",
    "placeholder", "alt", "title", "data-testid",
}  # fmt: skip
_NEVER_GENERATED = frozenset({"ref", "role", "tag", "type", "sensitive", "path", "url"})


def generated_in(texts: Iterable[str], written: Set[str]) -> list[str]:
    words = dict.fromkeys(word for text in texts for word in WORD.findall(text))
    return [each for each in words if each not in written and each not in _SYNTAX]


def numbered(words: Iterable[str]) -> dict[str, str]:
    """A numbered stand-in for each word of one locator, so that the words can be put back."""
    return {word: f"‹generated {number}›" for number, word in enumerate(words, 1)}


def replaced(part: T, texts: Mapping[str, str]) -> T:
    """A model, tuple or text in which each key of `texts` has become its value."""
    if not texts:
        return part
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])")
    return map_text(part, lambda text: pattern.sub(lambda e: texts[e[0]], text), _NEVER_GENERATED)
