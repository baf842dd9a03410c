"""Splitting a value into *slots*, which are its numbers and codes, and a *frame* of words.

"order 17 of 20" has the frame "order _ of _" and the slots 17 and 20. So one number can vary
between runs while everything else is still compared.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

# A value with more slots is not split, or each digest could cover one character of a secret.
MAX_SLOTS = 6
MAX_SPLIT = 100_000  # characters; a longer value is not split
NOW_SECONDS = 120  # how far a time may be from the time of sending, and still count as that

_HOLE = "\0"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_DATE_AND_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_EPOCH = r"(?<![\d.])\d{10}(?:\d{3})?(?:\.\d+)?(?!\d)"
_TIME = re.compile(f"{_DATE_AND_TIME}|{_EPOCH}", re.ASCII)
_WHOLE_CODE = re.compile(f"({_UUID}|{_DATE_AND_TIME})", re.IGNORECASE | re.ASCII)
_RUN = re.compile(r"([A-Za-z0-9_+/=|.-]+)")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)", re.ASCII)
_CAMEL_CASE = re.compile(r"(?:[a-z]+|[A-Z]+)?(?:[A-Z][a-z]+)*(?:[A-Z]{1,4})?\d{0,4}")
_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_SYNTAX = re.compile(r"[\x00-\x08\x0e-\x1f{}<>;=|&\udc80-\udcff]")


class Slot(NamedTuple):
    shape: Literal["number", "code"]
    text: str


class Split(NamedTuple):
    frame: str
    slots: tuple[Slot, ...]


def split(text: str) -> Split:
    """Split a text into its frame and slots. No two texts give the same result."""
    parts = [] if len(text) > MAX_SPLIT or _HOLE in text else list(_parts(text))
    slots = tuple(each for each in parts if isinstance(each, Slot))
    if not slots or len(slots) > MAX_SLOTS:
        return Split(text, ())
    return Split("".join(_HOLE if isinstance(each, Slot) else each for each in parts), slots)


def without_the_time(text: str, now: float) -> str:
    """The text with a placeholder wherever it has the time of sending."""
    return _TIME.sub(lambda found: "{{(now)}}" if _is_now(found[0], now) else found[0], text)


def without_random_uuids(text: str) -> str:
    return _RANDOM_UUID.sub("", text)


def is_a_uuid(text: str) -> bool:
    return bool(re.fullmatch(_UUID, text, re.IGNORECASE))


def looks_random(text: str) -> bool:
    """Whether the text is long and mostly a code, as a token is.

    A UUID does not count, since it often names a record.
    """
    if len(text) < 16 or not re.fullmatch(r"[\w+/=|.:~%-]+", text, re.ASCII):
        return False
    in_slots = sum(len(each.text) for each in _parts(text) if isinstance(each, Slot))
    return not _WHOLE_CODE.fullmatch(text) and 2 * in_slots > len(text) and has_a_code(text)


def has_a_code(text: str) -> bool:
    return any(map(_is_a_code, re.findall(r"[A-Za-z0-9]+", text)))


def is_plain_text(text: str) -> bool:
    """Whether the text is not empty, and has no syntax characters such as braces or "=".

    Only plain text may vary freely. Structured text could hide an operation in what differs.
    """
    return bool(text) and not _SYNTAX.search(text)


def _parts(text: str) -> Iterator[str | Slot]:
    # Splitting by a pattern with one group puts each match at an odd index.
    for index, piece in enumerate(_WHOLE_CODE.split(text)):
        if index % 2:
            yield Slot("code", piece)
            continue
        for place, run in enumerate(_RUN.split(piece)):
            yield from _parts_of_a_run(run) if place % 2 else [run]


def _parts_of_a_run(run: str) -> Iterator[str | Slot]:
    """Split a text without spaces into words and slots.

    A code takes in the punctuation and digits around it, up to the next word. So a signed token is
    one slot.
    """
    pieces = re.findall(r"[A-Za-z0-9]+|[^A-Za-z0-9]+", run)
    for is_a_word, group in itertools.groupby(pieces, lambda each: bool(_WORD.fullmatch(each))):
        segment = "".join(group)
        if not is_a_word and has_a_code(segment):
            yield Slot("code", segment)
        else:
            for index, piece in enumerate(_NUMBER.split(segment)):
                yield Slot("number", piece) if index % 2 else piece


def _is_a_code(piece: str) -> bool:
    return len(piece) >= 6 and not piece.isdigit() and not _CAMEL_CASE.fullmatch(piece[:200])


def _is_now(written: str, now: float) -> bool:
    moments = []
    if "-" not in written:
        moments = [float(written), float(written) / 1000]
    with contextlib.suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(written)
        # A time without a zone is either local or UTC.
        moments += [moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()]
    return any(abs(each - now) <= NOW_SECONDS for each in moments)
