"""Rule 12: a secret is removed, however it is spelt, and nothing else is."""

import html.entities
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from store.program._text import map_text, tidy
from store.program._urls import origin_of, with_stored_urls

T = TypeVar("T")

REDACTED = "[redacted]"
_SHORTEST = 3  # a shorter secret is on every page, and removing it would only give it away
_GAP = r"[\s\u00ad\u200b]*"  # markup can part any two characters
_CUT = r"(?=\s*…$)"  # a driver may have cut the text in the middle of a secret
# These fields hold the product's own values and never a page's text, so they are not redacted.
_OURS = frozenset(
    {"ref", "refs", "tab_id", "role", "sensitive", "query_key", "code", "proposer", "baseline"}
)
_MAY_HAVE_A_QUERY = _OURS | {"written_href", "selector"}  # a repair derives its target from it
_SECRET_FIELD = re.compile(
    r"pass(word|wort|wd|phrase|code)|(?<![a-z])(pass|pwd?|pin|t?otp|cv[cv]|token|secret)(?![a-z])"
    r"|pwd|api.?key|(card|cc).?num|one.?time.?code|kennwort|mot.de.passe|contrase[nñ]a|senha"
    r"|wachtwoord|hasło|пароль|비밀번호|암호|パスワード|暗証番号|密码|密碼"
)


def names_a_secret(text: str) -> bool:
    """Whether a field's name or selector, or a variable's name, suggests that it holds a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text).lower()
    # Up to three letters between digits are a part of a made-up id, as in "k7pw3m".
    return bool(_SECRET_FIELD.search(re.sub(r"(?<=\d)[a-z]{1,3}(?=\d)", "", words)))


class Secrets:
    """Finds and removes the secrets of a run, however they are encoded.

    `public` is text that anyone can read, such as the program's own. A secret that occurs in it is
    not removed, because the gaps in a known text would reveal it.
    """

    def __init__(self, values: Iterable[str] = (), public: Iterable[str] = ()) -> None:
        self._public, self._sources = "\0".join(public), dict[str, int]()
        self._pattern: re.Pattern[str] | None = None
        self._lengths: set[int] = set()
        self._pieces: set[str] = set()
        self._values: set[str] = set()
        for value in values:
            self.add(value)

    def __bool__(self) -> bool:
        return bool(self._lengths)

    def has_one_as_long_as(self, text: str) -> bool:
        """Whether a secret has as many letters and digits as the text.

        Reversing a secret or shifting its characters keeps that count.
        """
        return len(text) < 1_000 and sum(map(str.isalnum, text)) in self._lengths

    def has_one_disguised_as(self, text: str) -> bool:
        """Whether the text is a secret in another order, or with each character exchanged."""
        if not self.has_one_as_long_as(text):
            return False
        other = _letters_and_digits(text)
        return any(
            sorted(each) == sorted(other)
            or (each.isdigit() and other.isdigit() and len(each) == len(other))
            or _repeats(each) in (_repeats(other), _repeats(other[::-1]))
            for each in self._values
        )

    def has_a_piece_in(self, text: str) -> bool:
        """Whether the text has a piece of a secret.

        If a page does not escape a secret, its request is split at each "&", "=" or "/" in it.
        """
        return any(each in text for each in self._pieces)

    def add(self, value: str) -> None:
        size, source = len(tidy(value).replace(" ", "")), _as_a_secret(value)
        if size >= _SHORTEST and not re.search(source, self._public + "\0", re.IGNORECASE):
            self._lengths.add(sum(map(str.isalnum, value)))
            self._values.add(_letters_and_digits(value))
            pieces = re.findall(r"[^&=/?#+%]{3,}", value)
            self._pieces |= {each for each in pieces if each != value and each not in self._public}
            self._sources |= {source: size, **dict.fromkeys(_left_in_a_url(value), 0)}
            longest_first = sorted(self._sources, key=lambda each: -self._sources[each])
            self._pattern = re.compile("|".join([re.escape(REDACTED), *longest_first]), re.I)

    def remove(self, part: T) -> T:
        """A string, tuple or model with every secret in it replaced."""
        pattern = self._pattern
        return map_text(part, lambda text: pattern.sub(REDACTED, text), _OURS) if pattern else part

    def scrub(self, part: T) -> T:
        """As `remove`, and also strip the user info, query values and fragment from every URL."""
        return map_text(self.remove(part), with_stored_urls, _MAY_HAVE_A_QUERY)


def spelled(text: str, *, or_cut: bool = False) -> str:
    """Return a regular expression for the text as a page, a URL, HTML or JSON may write it.

    Use it with re.IGNORECASE.
    """

    def of(form: str) -> str:
        parts, gap = list[str](), ""
        for char in form.strip():
            if char.isspace():
                gap = rf"(?:[\u00ad\u200b]|\s|\+|{_escapes(char)}|{_escapes(' ')})*"
                continue
            part = rf"{gap}(?:{_escapes(char)}|{re.escape(char)})"
            parts.append(f"(?:{part}|{_CUT})" if or_cut and len(parts) >= _SHORTEST else part)
            gap = _GAP
        return "".join(parts)

    forms = {each.lower() if each.isascii() else each for each in (text, tidy(text), text.upper())}
    return f"(?:{'|'.join(of(form) for form in sorted(forms) if form.strip())})"


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _repeats(text: str) -> list[int]:
    """Return where each character first occurs: "abba" gives [0, 1, 1, 0].

    A substitution cipher keeps this pattern.
    """
    return [text.index(each) for each in text]


def _as_a_secret(value: str) -> str:
    """Return the regular expression that finds this secret.

    A short word or number matches only where it stands alone, and not inside an order number.
    """
    if len(value) >= 8 or not (value.isalpha() or value.isdigit()):
        return spelled(value, or_cut=True)
    before = r"(?:(?<![0-9a-z])(?<!\d[.,-])|(?<=%[0-9a-f]{2})|(?<=\\[nt]))"
    return rf"{before}{spelled(value, or_cut=True)}(?![0-9a-z])(?![.,-]\d)"


def _left_in_a_url(value: str) -> Iterator[str]:
    """Patterns for what is left of the secret in a URL that has already lost its tokens."""
    head, *rest = re.split(r"[?#]", re.sub(r"^https?://[^/?#]*/?", "", value), maxsplit=1)
    if rest and len(head.strip()) >= _SHORTEST:
        yield rf"(?<=[/_.=-]){spelled(head)}(?:\s|%20)*(?:\?\S*)?$"
    if not origin_of(value):
        for key in re.findall(r"[?&]([^?&=#\s]{3,})=", value):
            yield rf"(?<=[?&]){spelled(key)}(?==)"


@cache
def _escapes(char: str) -> str:
    code = ord(char)
    escapes = [f"&#0*{code};", f"&#x0*{code:x};", rf"\\u{code:04x}"]
    for each in {char, char.lower(), char.upper()}:
        escapes.append("".join(f"%(?:25)?{n:02x}" for n in each.encode(errors="surrogatepass")))
    if not (char.isascii() and char.isalnum()):
        escapes += [
            re.escape(each) for each in (json.dumps(char)[1:-1], "\\" + char) if each != char
        ]
        names = html.entities.html5.items()
        escapes += [f"&{name}" for name, text in names if text == char and ";" in name]
    return "|".join(sorted(set(escapes)))
