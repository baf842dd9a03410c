"""A value as its *slots*, which are its numbers, times and codes, and the *frame* around them.

So a slot can vary while the words around it are still compared.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from store.program import SlotShape

MAX_SLOTS = 6  # more are frame, so that no digest stands for a single character of a secret
MAX_SPLIT = 100_000  # characters; a longer value is all frame
_NEAR_SECONDS = 2 * 86_400  # a clock may be wrong, or in another zone
_HOLE = "\0"

_PARTS = re.compile(
    r"(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![\w.])0\.\d{12,})"
    r"|(?P<date>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)",
    re.IGNORECASE | re.ASCII,
)
_RUN = re.compile(r"[A-Za-z0-9_+/=|.-]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?", re.ASCII)
_WORDS = re.compile(r"(?:[a-z]+|[A-Z]+)?(?:[A-Z][a-z]+)*(?:[A-Z]{1,4})?\d{0,4}")
_A_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_SYNTAX = re.compile(r"[\x00-\x08\x0e-\x1f{}<>;=|&\udc80-\udcff]")


class Piece(NamedTuple):
    shape: SlotShape
    text: str


class Split(NamedTuple):
    frame: str
    slots: tuple[Piece, ...]


def split(text: str, now: float) -> Split:
    """No two texts give the same frame and slots."""
    if len(text) > MAX_SPLIT or _HOLE in text:
        return Split("whole " + text, ())
    parts = list(_parts(text, now))
    if sum(map(_is_a_number_or_code, parts)) > MAX_SLOTS:
        parts = [e.text if isinstance(e, Piece) and _is_a_number_or_code(e) else e for e in parts]
    frame = "".join(_HOLE if isinstance(each, Piece) else each for each in parts)
    return Split("split " + frame, tuple(each for each in parts if isinstance(each, Piece)))


def is_a_token(text: str) -> bool:
    """Long, and with a code in it. A UUID is none: it may name a record."""
    if len(text) < 16 or not re.fullmatch(r"[\w+/=|.:~%-]+", text, re.ASCII):
        return False
    codes = (each.text for each in _parts(text, 0) if isinstance(each, Piece))
    return not _PARTS.fullmatch(text) and 2 * sum(map(len, codes)) > len(text) and has_a_code(text)


def has_a_code(text: str) -> bool:
    return any(map(_is_a_code, re.findall(r"[A-Za-z0-9]+", text)))


def is_a_word(text: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+", text))


def is_prose(text: str) -> bool:
    """What has the signs of a syntax may hold an operation beside whatever differed."""
    return bool(text) and not _SYNTAX.search(text)


def _is_a_number_or_code(part: str | Piece) -> bool:
    return isinstance(part, Piece) and part.shape in ("number", "code")


def _parts(text: str, now: float) -> Iterator[str | Piece]:
    start = 0
    for match in _PARTS.finditer(text):
        yield from _runs(text[start : match.start()], now)
        if match["uuid"]:
            yield Piece("uuid", match[0])
        else:
            yield Piece("time" if _is_now(match[0], now) else "code", match[0])
        start = match.end()
    yield from _runs(text[start:], now)


def _runs(text: str, now: float) -> Iterator[str | Piece]:
    """Between two words, a code takes in the signs and digits around it, as in a signed token."""
    start = 0
    for run in _RUN.finditer(text):
        yield text[start : run.start()]
        pieces = re.findall(r"[A-Za-z0-9]+|[^A-Za-z0-9]+", run[0])
        for is_word, group in itertools.groupby(pieces, lambda p: bool(_A_WORD.fullmatch(p))):
            stretch = "".join(group)
            if not is_word and has_a_code(stretch):
                yield Piece("code", stretch)
            else:
                yield from _numbers(stretch, now)
        start = run.end()
    yield text[start:]


def _numbers(text: str, now: float) -> Iterator[str | Piece]:
    start = 0
    for match in _NUMBER.finditer(text):
        yield text[start : match.start()]
        moments = (float(match[0]) / unit for unit in (1, 1000))
        is_the_time = now and any(abs(each - now) < _NEAR_SECONDS for each in moments)
        yield Piece("time" if is_the_time else "number", match[0])
        start = match.end()
    yield text[start:]


def _is_a_code(piece: str) -> bool:
    return len(piece) >= 6 and not piece.isdigit() and not _WORDS.fullmatch(piece[:200])


def _is_now(written: str, now: float) -> bool:
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(written)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return abs(moment.timestamp() - now) < _NEAR_SECONDS
    return False
