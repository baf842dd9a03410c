"""Whether a value has the shape of a time or of a generated id."""

import re

from store.run.gate._protocols import COUNTED_NAMES

_YEAR_SECONDS = 366 * 86_400
_PLAINLY_GENERATED = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|(?=.*\d)[0-9a-f]{16,}"
    r"|-?\d+\.\d{9,}"  # a random fraction, or a clock's reading
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]*",
    re.IGNORECASE | re.ASCII,
)
_CODE = re.compile(r"[\w+/=|.:~-]{16,}", re.ASCII)
# Words change between letters, capitals and digits far less often than random text does.
_CHANGE = re.compile(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])")


def looks_generated(text: str, now: float) -> bool:
    return bool(_PLAINLY_GENERATED.fullmatch(text)) or _is_near(text, now) or _is_random(text)


def is_a_code(text: str) -> bool:
    """Long, and no plain words. By chance, a random token may not look random."""
    return bool(_CODE.fullmatch(text) and _CHANGE.search(text))


def is_made_up(name: str) -> bool:
    """Whether a build generated the name of a form's control, or counted it out."""
    parts = re.findall(r"[A-Za-z0-9]+", name)
    has_a_digest = any(re.fullmatch(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{8,}", each) for each in parts)
    return has_a_digest or _is_random(name) or bool(COUNTED_NAMES.search(name))


def is_a_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", text, re.ASCII))


def is_a_version(text: str) -> bool:
    return bool(re.fullmatch(r"v?\d+\.\d+\.\d+[\w.+-]*", text, re.ASCII))


def _is_near(text: str, now: float) -> bool:
    """Seconds or milliseconds since 1970, within a year of now."""
    if not is_a_number(text):
        return False
    return any(abs(float(text) / unit - now) < _YEAR_SECONDS for unit in (1, 1000))


def _is_random(text: str) -> bool:
    if not _CODE.fullmatch(text):
        return False
    start = text[:200]
    changes = len(_CHANGE.findall(start))
    least_share = 0.18 if re.search(r"\d", start) else 0.3
    return changes >= max(4, least_share * len(start))
