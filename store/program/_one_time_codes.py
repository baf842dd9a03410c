"""One-time codes (RFC 6238). The secret is the key, and its placeholder gives the current code."""

import base64
import contextlib
import re
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from store.program._definition import Program
from store.program._errors import Code, ProgramError
from store.program._secrets import Secrets
from store.program._steps import Step
from store.program._text import fill_text, parameters_in

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

_PERIOD, _MARGIN = 30, 5  # seconds; a code must outlast the steps that send it


class Values(dict[str, str]):
    """A run's parameters and outputs. For a `totp` parameter it holds the code, never the key."""

    def __init__(self, program: Program, given: Mapping[str, str], secrets: Secrets) -> None:
        super().__init__(given)
        self._secrets = secrets
        self._keys = {
            name: _key(name, given[name]) for name, param in program.params.items() if param.totp
        }
        self.renew_codes()

    def seconds_to_wait(self, step: Step) -> float:
        """How long the step must wait for a code that is not about to expire."""
        left = _PERIOD - time.time() % _PERIOD
        uses_a_code = bool(self._keys and parameters_in(step) & self._keys.keys())
        return left if uses_a_code and left < _MARGIN else 0

    def renew_codes(self) -> None:
        for name, key in self._keys.items():
            code = key.generate(time.time()).decode()
            if code != self[name]:
                self._secrets.add(code)
                self[name] = code


class Headers(Mapping[str, str]):
    """A program's headers, filled in whenever one is read, so that a one-time code is current."""

    def __init__(self, templates: Mapping[str, str], values: Values) -> None:
        self._templates = templates
        self._values = values

    def __getitem__(self, name: str) -> str:
        self._values.renew_codes()
        return fill_text(self._templates[name], self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._templates)

    def __len__(self) -> int:
        return len(self._templates)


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
