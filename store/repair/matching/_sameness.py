"""Is it the same control? A weighted mean over the traits that the old one had."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from store.program import Element
from store.repair.matching._words import tokens

WEIGHTS = {
    "name": 3.0,
    "destination": 1.0,
    "id": 1.5,
    "field": 2.0,
    "test id": 3.0,
    "tag": 0.5,
    "classes": 0.5,
    "form": 1.0,
    "heading": 1.0,
    "nearby text": 1.0,
    "path": 1.0,
    "place": 1.5,
    "size": 0.5,
}
SAME_REGION = 0.25  # for `nearness`


def traits(old: Element, new: Element) -> dict[str, float]:
    """How alike the two are in each trait, from 0 to 1."""
    found = {"tag": ((old.role == new.role) + ((old.tag, old.type) == (new.tag, new.type))) / 2}
    if old.name or new.name:
        found["name"] = name_likeness(old.name, new.name)
    if old.href:
        found["destination"] = _destination(old, new)
    for trait, a, b in (
        ("id", old.id, new.id),
        ("field", old.field, new.field),
        ("test id", old.test_id, new.test_id),
        ("form", old.form, new.form),
    ):
        if a:
            found[trait] = (
                1.0 if squashed(a) == squashed(b) else 0.5 * _overlap(_parts(a), _parts(b))
            )
    if old.classes and new.classes:
        found["classes"] = _overlap(old.classes, new.classes)
    if old.heading:
        found["heading"] = text_likeness(old.heading, new.heading)
    if old.nearby and new.nearby:
        found["nearby text"] = text_likeness(old.nearby, new.nearby)
    if old.path:
        steps, tags = (
            Indel.normalized_similarity(_steps(old.path, numbered), _steps(new.path, numbered))
            for numbered in (True, False)
        )
        found["path"] = (steps + tags) / 2
    if old.box[2] and old.box[3]:
        found["place"] = nearness(old, new)
        found["size"] = (_ratio(old.box[2], new.box[2]) + _ratio(old.box[3], new.box[3])) / 2
    return found


def nearness(old: Element, new: Element) -> float:
    """Return how near two elements are on the page, from 0 to 1.

    More vertical distance is allowed far down a page, where the content above shifts things.
    """
    (x, y, *_), (x2, y2, *_) = old.box, new.box
    return math.exp(-math.hypot((x - x2) / 400, (y - y2) / (200 + 0.8 * max(y, 0))))


def score(found: dict[str, float]) -> float:
    total = sum(WEIGHTS[trait] for trait in found)
    return 100 * sum(WEIGHTS[trait] * likeness for trait, likeness in found.items()) / total


def anchor(old: Element, new: Element) -> str | None:
    """Say so if the two have the same link address or the same form field. Else return None.

    Those are what the site itself uses to tell controls apart.
    """
    if old.href and _destination(old, new) == 1 and (old.href != old.url or old.query_key):
        return "it leads to the same address"
    if old.field and (squashed(old.field), old.choice) == (squashed(new.field), new.choice):
        return f'it is the same form field ("{new.field}")'
    return None


def same_mark(old: Element, new: Element) -> bool:
    return bool((old.id and old.id == new.id) or (old.test_id and old.test_id == new.test_id))


def name_likeness(a: str, b: str) -> float:
    a, b = _lowered(a), _lowered(b)
    if a == b or not a or not b:
        return float(a == b)
    return 0.9 * max(fuzz.ratio(a, b) / 100, 0.85 * _covered(a, b)) ** 2


def text_likeness(a: str, b: str) -> float:
    return _overlap(_lowered(a).split(), _lowered(b).split())


def address(element: Element) -> str:
    """A link's destination, without the origin if that is the page's own."""
    origin = "/".join(element.url.split("/")[:3])
    href = element.href.removeprefix(origin) if origin else element.href
    return re.sub(r"^https?://(www\.)?|(\.html?|/)(?=\?|$)", "", href)


def squashed(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).lower()


def _destination(old: Element, new: Element) -> float:
    a, b = address(old), address(new)
    if not new.href:
        return 0.0
    if a.partition("?")[0] == b.partition("?")[0]:
        return 1.0 if old.query_key == new.query_key else 0.8
    return 0.8 * _overlap(_parts(a.partition("?")[0]), _parts(b.partition("?")[0]))


def _covered(a: str, b: str) -> float:
    """The share of the shorter name's words that the longer one has."""
    first, second = set(a.split()), set(b.split())
    return len(first & second) / min(len(first), len(second))


def _overlap(a: Iterable[str], b: Iterable[str]) -> float:
    first, second = set(a), set(b)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _ratio(a: int, b: int) -> float:
    return max(min(a, b), 0) / max(a, b, 1)


@lru_cache(maxsize=1024)
def _lowered(text: str) -> str:
    return " ".join(tokens(text)) or text


def _parts(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


@lru_cache(maxsize=64)
def _steps(path: str, numbered: bool) -> list[str]:
    return (path if numbered else re.sub(r"\[\d+\]", "", path)).split("/")
