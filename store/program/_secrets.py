"""Rule 12: a secret is removed, however it is spelt."""

import html.entities
import json
import re
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from store.program._text import map_text, tidy

T = TypeVar("T")

REDACTED = "[redacted]"
_CUT = "…"
# Our own vocabulary, never a page's text. A short secret would otherwise break it.
_OURS = frozenset({"ref", "tab_id", "role", "sensitive", "query_key", "code", "proposer"})
_SECRET_FIELD = re.compile(
    r"pass(word|wort|wd|phrase|code)|(?<![a-z])(pass|pwd?|pin|t?otp|cv[cv]|token|secret)(?![a-z])"
    r"|pwd|api.?key|(card|cc).?num|one.?time.?code|kennwort|mot.de.passe|contrase[nñ]a|senha"
    r"|wachtwoord|hasło|пароль|비밀번호|암호|パスワード|暗証番号|密码|密碼"
)


def names_a_secret(text: str) -> bool:
    """Whether a field's name or selector, or a variable's name, suggests that it holds a secret."""
    return bool(_SECRET_FIELD.search(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text).lower()))


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        # A page tidies what it shows, and a style sheet may change its case.
        forms = {form for v in values for form in (v, tidy(v), v.upper(), v.lower()) if form}
        self._forms = sorted(forms, key=len, reverse=True)
        spellings = ("".join(map(_spellings, form)) for form in self._forms)
        self._pattern = re.compile("|".join([re.escape(REDACTED), *spellings]))

    def __bool__(self) -> bool:
        return bool(self._forms)

    def scrub(self, part: T) -> T:
        """A string, tuple or model with every secret in it replaced."""
        return map_text(part, self._scrub_text, _OURS) if self else part

    def _scrub_text(self, text: str) -> str:
        text = self._pattern.sub(REDACTED, text)
        if text.endswith(_CUT):  # a driver may have cut the text in the middle of a secret
            for form in self._forms:
                for size in range(min(len(form), len(text)), 2, -1):
                    if text.endswith(form[:size] + _CUT):
                        return text[: -size - 1] + REDACTED + _CUT
        return text


@cache
def _spellings(char: str) -> str:
    """A pattern for one character: as it is, or as a URL, HTML or JSON writes it."""
    if char.isascii() and char.isalnum():
        return char
    code = ord(char)
    encoded = char.encode(errors="surrogatepass")
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in encoded),
        f"&#0*{code};",
        f"&#x0*{code:x};",
        rf"\\u{code:04x}",
        re.escape(json.dumps(char)[1:-1]),
        re.escape("\\" + char),
        *(f"&{name}" for name, text in html.entities.html5.items() if text == char and ";" in name),
        *([r"\+"] if char == " " else []),
    ]
    return f"(?:(?i:{'|'.join(dict.fromkeys(escapes))})|{re.escape(char)})"
