"""The values that a run has given to the site or received from it. They are never stored.

A value is named by a template: "{{amount}}" for a parameter, the step's own text for what a step
typed, and "{{POST /orders: id}}" for an id that came in the response to a write.
"""

import base64
import contextlib
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl, unquote, urlsplit

from store.gate._fields import as_text, json_fields
from store.gate._request import Response
from store.gate._shapes import MAX_SLOTS, MAX_SPLIT, has_a_code, without_random_uuids
from store.program import Element, Secrets, placeholders, templated, tidy

_MIN_EMBEDDED = 3  # characters; a shorter value turns up inside other texts by chance
_MAX_IDS = 20  # that are taken from one response
_BINARY = re.compile(r"[\x01-\x08\udc80-\udcff]")
_ID = re.compile(r"(?=.*\d)[\w.:-]{1,100}", re.ASCII)
_NAME_OUTSIDE_A_LIST = re.compile(r"[A-Za-z_]{1,40}(\.[A-Za-z_]{1,40})*")


@dataclass(frozen=True, kw_only=True)
class Sources:
    origins: Mapping[str, str]  # the template of each origin in scope
    secrets: Secrets
    secret_names: Set[str] = frozenset()
    values: Mapping[str, str] = field(default_factory=dict)  # that steps have used, by name
    entered: Set[tuple[str, str]] = frozenset()  # the template and text of what steps entered
    ids: Mapping[str, str] = field(default_factory=dict)  # from responses to earlier writes
    headers: Mapping[str, str] = field(default_factory=dict)  # as first sent, before any guess
    control: Element | None = None  # of the last action
    form_names: Set[str] = frozenset()  # of all the controls that steps have acted on
    cookies: Mapping[str, str] | None = None  # as they were before the first unsure guess

    def templates_of(self, text: str) -> list[str]:
        """Return each template whose value is this whole text, such as "{{amount}}" for "5"."""
        return self._by_text.get(tidy(text).casefold(), []) if len(text) <= MAX_SPLIT else []

    def has(self, template: str) -> bool:
        return any(each == template for each, _ in self._all)

    def text_of(self, template: str) -> str:
        return next((text for each, text in self._all if each == template), "")

    def names_in_responses(self, text: str) -> list[str]:
        """Return the names under which responses gave this text, such as "id" or "user.token"."""
        return [name.rpartition(": ")[2] for name, each in self.ids.items() if each == text]

    def is_a_secret(self, template: str) -> bool:
        return bool(placeholders(template) & self.secret_names)

    def with_placeholders(self, text: str) -> str:
        """Replace each of the run's values in the text by its placeholder.

        Secrets are removed, also where they are encoded in base 64.
        """
        if self.secrets:
            text = re.sub(r"[A-Za-z0-9+/]{8,}={0,2}", self._decoded, self.secrets.remove(text))
        return templated(text, self.embedded)

    @cached_property
    def embedded(self) -> dict[str, str]:
        """The values that are recognised inside a longer text, by name."""
        named = {**self.ids, **self.values}
        return {name: value for name, value in named.items() if len(value) >= _MIN_EMBEDDED}

    def could_hold_a_secret(self, text: str) -> bool:
        """Whether the page could have computed the text from a secret, as a hash or reordering."""
        if not self.secrets:
            return False
        if _BINARY.search(text) or self.secrets.has_one_as_long_as(text):
            return True
        return self._looks_derived(text, digits=6)

    def may_reveal_a_secret(self, text: str) -> bool:
        """A narrower test than `could_hold_a_secret`, for a value that a reviewer needs to see.

        It lets through an amount of up to eight digits, and a word that is merely as long as a
        secret.
        """
        if not self.secrets:
            return False
        if _BINARY.search(text[:MAX_SPLIT]) or self.secrets.has_one_disguised_as(text):
            return True
        return self._looks_derived(text, digits=9)

    def _looks_derived(self, text: str, *, digits: int) -> bool:
        """Whether the text has a code, a long number, many numbers, or a piece of a secret."""
        start = without_random_uuids(text[:MAX_SPLIT])
        numbers = re.findall(r"\d+", start)
        is_numeric = len(numbers) > MAX_SLOTS or any(len(each) >= digits for each in numbers)
        return is_numeric or has_a_code(start) or self.secrets.has_a_piece_in(start)

    def _decoded(self, code: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            inner = base64.b64decode(code[0], validate=True).decode()
            if self.secrets.remove(inner) != inner:
                return f"base64({self.secrets.remove(inner)})"
        return code[0]

    @cached_property
    def _all(self) -> list[tuple[str, str]]:
        named = {**self.ids, **self.values}
        return [*(("{{" + name + "}}", text) for name, text in named.items()), *self.entered]

    @cached_property
    def _by_text(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for template, text in sorted(set(self._all)):
            in_base64 = as_text(base64.b64encode(text.encode(errors="surrogatepass")))
            for spelling in {tidy(text).casefold(), in_base64.casefold()}:
                found.setdefault(spelling, []).append(template)
        return found


def ids_in(response: Response) -> dict[str, str]:
    """Return the ids in a response's body and redirect, each under the name of its place.

    Ids in a list are left out, because another record can take the same place there.
    """
    address = urlsplit(response.location)
    in_the_path = filter(_ID.fullmatch, map(unquote, address.path.split("/")))
    found = {f"location {number}": text for number, text in enumerate(in_the_path, 1)}

    body = as_text(response.body).strip()
    named = [(name, value.text) for name, value in json_fields(body)]
    named += [("body", body.strip('"')), *parse_qsl(address.query)]
    for name, text in named:
        if _NAME_OUTSIDE_A_LIST.fullmatch(name) and _ID.fullmatch(text) and len(found) < _MAX_IDS:
            found[name] = text
    return found
