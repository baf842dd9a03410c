"""From a request to an effect, which has none of its values. `Effect` explains the marks."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

from store.engine._bodies import fields_of
from store.engine._protocols import Request
from store.program import (
    Effect,
    Element,
    Secrets,
    digest_of,
    names_a_secret,
    origin_of,
    placeholders,
    templated,
    tidy,
)
from store.rules import names_an_operation

_GENERATED = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=.*\d)[0-9a-f]{16,}|1\d{9}(\d{3})?(\.\d+)?"
    r"|-?\d+\.\d{6,}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"
    r"|(?=.*\d.*\d)(?=.*[a-z]\d|.*\d[a-z])[\w+/=|.:~-]{20,}",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(
    r"[cx]srf|nonce|authenticity|signature|viewstate|verification|^\W?(_|t|ts|timestamp)$", re.I
)
_RECORD = re.compile(r"(^|[\W_])(ids?|pk|type)(\[\])?$|[a-z]Ids?$")
_ASIDE = re.compile(
    r"api|rest|ajax|admin|edit|update|change|v\d+|(en|de|fr|es|it|pt|nl|pl|ru|ko|ja|zh)(-\w\w)?"
)
_READS = re.compile(
    r"_?search|query|list|find|lookup|count|autocomplete|(search|list|get)([-_A-Z][\w-]*)"
)
_ANALYTICS = re.compile(
    r"(/(api|v\d+|\w|\d+))*/((analytics|telemetry|metrics|rum)(/\D*)?|collect|envelope|track)/?"
)
_HEARTBEAT = re.compile(r"\W*(\d|((type|event)\W+)?(ping|pong|heartbeat))\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Marker:
    """`given` maps each value that the program gave to its template."""

    salt: str
    scope: Sequence[str]
    secrets: Secrets
    given: Mapping[str, str]
    values: Mapping[str, str]
    secret_names: Set[str]
    control: Element | None

    def effect(self, request: Request, step_index: int) -> Effect:
        url, fields = urlsplit(request.url), fields_of(request)
        parts = [unquote(each) for each in url.path.split("/") if each]
        origin = self.secrets.remove(origin_of(re.sub("^ws", "http", request.url)) or "")
        kind = _kind(request, parts, fields)
        return Effect(
            step_index=step_index,
            kind=kind,
            method=request.method,
            path=(
                "word:site" if origin in self.scope else self._digest("word", origin),
                *map(self._part, parts),
            ),
            fields={
                self._key(key): self._field(key, value, request)
                for key, value in fields.items()
                if not _GENERATED.fullmatch(key.lstrip("?"))
            },
            late=request.late,
            background=request.unprompted or _is_noise(request, url.path),
            unread=request.body is None,
            toggles=bool(
                re.search(
                    "toggle|switch|flip", f"{url.path} {fields.keys()} {fields.get('action')}", re.I
                )
            ),
        )

    def shown(self, request: Request) -> str:
        """For people. A part of the path that could be a name or a value is left out."""
        parts = urlsplit(request.url).path.split("/")
        plain = (
            p if re.fullmatch(r"[A-Za-z_]{0,24}|v\d", p) and "given:" not in self._part(p) else "…"
            for p in parts
        )
        return self.secrets.remove(f"{request.method} {'/'.join(plain)}"[:200])

    def mark_of(self, template: str) -> str:
        return self._digest("given", template)

    def _part(self, text: str) -> str:
        readings = self._readings(text)
        return (
            self._digest("aside", text)
            if _ASIDE.fullmatch(text) and len(readings) == 1
            else "|".join(readings)
        )

    def _field(self, key: str, value: str, request: Request) -> str:
        name, control = re.sub(r"^\?|\.\d+$", "", key), self.control
        readings = self._readings(value)
        if names_a_secret(name) or _TOKEN.search(name):
            readings = [each for each in readings if each.startswith("given:")] + [
                "any" if value else "empty"
            ]
        presets = {_squashed(each): preset for each, preset in request.presets.items()}
        found = presets.get(_squashed(name)) or presets.get(_squashed(name.rpartition(".")[2]))
        preset, hidden = found or (None, False)
        # A hidden field may carry what an earlier page was given, or say what to do, and to what.
        carried = readings[0].startswith("given:")
        decides = hidden and (carried or names_an_operation(name) or _RECORD.search(name))
        if control and _is_label(name, value, control):
            readings.insert(0, "label")
        elif preset == value and not decides:
            counted = hidden and value.isdigit() and readings[0] != "id"
            readings.insert(0, self._digest("preset", value) if counted else "any")
        return "|".join(dict.fromkeys(readings))

    def _readings(self, text: str) -> list[str]:
        """As a value that was given, as one with such values in it, and as a constant."""
        if not text.strip():
            return ["empty"]
        plain = tidy(text).casefold()
        templates = [t for value, t in self.given.items() if tidy(value).casefold() == plain]
        inside = templated(text, {k: v for k, v in self.values.items() if len(v) > 2})
        if placeholders(inside) and self.secrets.remove(inside) == inside:
            templates.append(inside)
        readings = [self.mark_of(each) for each in dict.fromkeys(templates)]
        if self.secrets.remove(text) != text or any(
            placeholders(t) & self.secret_names for t in templates
        ):
            return readings or ["any"]
        if _GENERATED.fullmatch(text[:500]):
            return [*readings, "id"]
        return [
            *readings,
            self._digest("number" if re.fullmatch(r"-?[\d.]+", text) else "word", text),
        ]

    def _key(self, key: str) -> str:
        """A name stays as text unless it could be data itself."""
        plain = (
            re.fullmatch(r"[?(]?[\w\[\].$: )-]{1,80}", key, re.ASCII)
            and self.secrets.remove(key) == key
        )
        return key if plain else self._digest("key", self.secrets.remove(key))

    def _digest(self, kind: str, text: str) -> str:
        return f"{kind}:{digest_of((self.salt + text).encode(errors='replace'))[:12]}"


def _squashed(name: str) -> str:
    """A script may send the field `spawnRate` as `spawn_rate`."""
    return name.replace("_", "").replace("-", "").lower()


def _kind(
    request: Request, parts: Sequence[str], fields: Mapping[str, str]
) -> Literal["write", "page", "read"]:
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return "page" if request.kind == "page" else "read"
    queries = [
        text for key, text in fields.items() if re.fullmatch(r"(\d+\.)?query", key) and "{" in text
    ]
    if queries:  # GraphQL says which it is
        return "write" if any(re.search(r"\bmutation\b", each) for each in queries) else "read"
    asks = (
        request.method == "POST"
        and request.kind != "page"
        and parts
        and _READS.fullmatch(parts[-1])
    )
    return "read" if asks else "write"


def _is_noise(request: Request, path: str) -> bool:
    if request.method == "SEND":
        return bool(_HEARTBEAT.fullmatch((request.body or b"").decode(errors="replace")[:100]))
    return request.method == "POST" and request.kind != "page" and bool(_ANALYTICS.fullmatch(path))


def _is_label(key: str, value: str, control: Element) -> bool:
    if control.role not in ("button", "link", "menuitem", "tab"):
        return False
    own = key == control.field or (
        control.field == "" and re.search("label|text|title|button", key, re.I)
    )
    return bool(own) and tidy(value) in (control.name, "" if key == control.field else None)
