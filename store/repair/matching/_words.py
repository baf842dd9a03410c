"""A control's name as a sequence of meanings."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_EAST = "\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_IS_EAST = re.compile(f"[{_EAST}]")
_WEST = f"[^\\W_{_EAST}]"
# An address or a number stays whole: example.com is no part of shop.example.com.
_TOKEN = re.compile(
    rf"[{_EAST}]+(?: [{_EAST}]+)*|\d+(?:[.,:/-]\d+)+|{_WEST}+(?:[.@]{_WEST}{{2,}})*|[&$€£¥₩%]"
)
_LONGEST_PHRASE = 6


class Word(NamedTuple):
    """`kind` is action, shift, filler, number, thing or unknown. Synonyms share a `sense`."""

    kind: str
    sense: str
    group: str = ""
    text: str = ""


@cache
def lexicon() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "lexicon.toml").read_text(encoding="utf-8"))


def entries() -> list[tuple[str, Word]]:
    tables = [(kind, "", lexicon()[kind]) for kind in ("action", "shift", "filler")]
    tables += [("thing", group, table) for group, table in lexicon()["thing"].items()]
    return [
        (" ".join(tokens(phrase)), Word(kind, sense, group))
        for kind, group, table in tables
        for sense, phrases in table.items()
        for phrase in phrases.split(",")
    ]


@cache
def _known() -> dict[str, Word]:
    return dict(entries())


def tokens(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return _TOKEN.findall(unicodedata.normalize("NFC", plain))


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[Word, ...]:
    parts, found, start = tokens(text), list[Word](), 0
    while start < len(parts):
        if _IS_EAST.match(parts[start]):
            found += _eastern(parts[start])
            start += 1
            continue
        sizes = range(min(_LONGEST_PHRASE, len(parts) - start), 1, -1)
        size = next((n for n in sizes if " ".join(parts[start : start + n]) in _known()), 1)
        found.append(_word(" ".join(parts[start : start + size])))
        start += size
    return tuple(found)


def _eastern(run: str) -> list[Word]:
    """Split Korean or Japanese text into words, by taking the longest known one at each place."""
    found, rest, start = list[Word](), "", 0
    while start < len(run):
        spans = (run[start:end] for end in range(min(start + 9, len(run)), start + 1, -1))
        usable = (s for s in spans if " " not in s[0] + s[-1] and s.replace(" ", "") in _known())
        known = next(usable, "")
        particle = run[start] in "をのにへはがで" and not known
        if known or particle or run[start] == " ":
            found += _leftover(rest)
            found += [_word((known or run[start]).replace(" ", ""))] if known or particle else []
            rest = ""
        else:
            rest += run[start]
        start += len(known) or 1
    return found + _leftover(rest)


def _leftover(text: str) -> list[Word]:
    if len(text) > 2 and text[-1] in "을를의에로":  # a Korean particle
        return [_word(text[:-1]), _word(text[-1])]
    return [_word(text)] if text else []


def _word(text: str) -> Word:
    singular = re.sub(r"(?<=\w{2})ies$", "y", text)
    singular = re.sub(r"(?<=\w{2}[^s\d])s$|(?<=ch|sh|ss)es$", "", singular)
    known = _known().get(text)
    if not known and (base := _known().get(singular)) and base.kind != "shift":
        # With an s, an action is a thing: "Downloads", "Reports".
        known = base if base.kind != "action" else Word("unknown", base.sense)
    if known:
        return known._replace(text=text)
    if any(char.isdigit() for char in text) or not text[0].isalpha():
        return Word("number", text, text=text)
    return Word("unknown", singular, text=text)
