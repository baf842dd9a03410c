"""One-time codes (RFC 6238). The secret is the key, and its placeholder the code of the moment."""

import base64
import contextlib
import re
import time
from typing import TYPE_CHECKING

from store.program import Code, Program, ProgramError, Secrets, Step, placeholders, strings

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

_PERIOD, _MARGIN = 30, 5  # seconds; a code must outlast the steps that send it


class Codes:
    """Takes the keys out of `values`, and keeps their codes there."""

    def __init__(self, program: Program, values: dict[str, str], secrets: Secrets) -> None:
        self._values, self._secrets = values, secrets
        self._keys = {
            name: _key(name, values[name]) for name, p in program.params.items() if p.totp
        }
        self.renew()

    def wait_for(self, step: Step) -> float:
        """How many seconds the step must wait for a code that is not about to expire."""
        texts = (text for _, text in strings(step)) if self._keys else ()
        left = _PERIOD - time.time() % _PERIOD
        uses_a_code = any(placeholders(text) & self._keys.keys() for text in texts)
        return left if uses_a_code and left < _MARGIN else 0

    def renew(self) -> None:
        for name, key in self._keys.items():
            self._values[name] = key.generate(time.time()).decode()
            self._secrets.add(self._values[name])


def assert_keys(program: Program, values: dict[str, str]) -> None:
    for name in (name for name, param in program.params.items() if param.totp):
        _key(name, values[name])


def _key(name: str, text: str) -> "TOTP":
    from cryptography.hazmat.primitives.hashes import SHA1
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

    letters = re.sub(r"[\s=-]", "", text)  # sites show a key in groups
    with contextlib.suppress(ValueError):
        key = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)
        if len(key) >= 10:  # many sites give out fewer bits than RFC 4226 asks for
            return TOTP(key, 6, SHA1(), _PERIOD, enforce_key_length=False)
    raise ProgramError(
        Code.PARAM_INVALID,
        f"'{name}' must be the key for one-time codes: at least 16 characters of base 32 (A to Z "
        "and 2 to 7). It is not a code itself.",
    )
