"""A request of this run, beside what the run has given to the site. It is never stored."""

import base64
import contextlib
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from store.program import (
    REDACTED,
    Element,
    Secrets,
    literal,
    origin_of,
    placeholders,
    templated,
    tidy,
)
from store.run.gate import _graphql
from store.run.gate import _protocols as protocols
from store.run.gate._fields import BODY, HEADER, Value, as_text, field_name, fields_of
from store.run.gate._request import Request
from store.run.gate._shapes import MAX_SLOTS, MAX_SPLIT, Piece, has_a_code, is_a_token, split

_SHOWN_LENGTH = 60


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the run has given to the site so far, by which a value can be recognised.

    `origins` has the template of each origin in scope. `values` has the parameters and outputs by
    name, and `entered` what steps have typed, chosen or uploaded, by template. `control` is what
    the last action was done to.
    """

    origins: Mapping[str, str]
    secrets: Secrets
    values: Mapping[str, str] = field(default_factory=dict)
    secret_names: Set[str] = frozenset()
    entered: Set[tuple[str, str]] = frozenset()
    control: Element | None = None

    def templates_of(self, text: str) -> list[str]:
        """Each template that fills in to the whole of this text."""
        return self._by_text.get(tidy(text).casefold(), []) if len(text) <= MAX_SPLIT else []

    def around(self, text: str) -> str:
        """The text with a placeholder for each value in it, also inside base 64."""

        def opened(code: re.Match[str]) -> str:
            with contextlib.suppress(ValueError):
                inner = base64.b64decode(code[0], validate=True).decode()
                if self.secrets.remove(inner) != inner:
                    return f"base64({self.secrets.remove(inner)})"
            return code[0]

        if self.secrets:
            text = re.sub(r"[A-Za-z0-9+/]{8,}={0,2}", opened, self.secrets.remove(text))
        telling = {name: value for name, value in self.values.items() if len(value) > 2}
        return templated(text, telling)

    def could_hold_a_secret(self, text: str) -> bool:
        """Words and small numbers cannot, unless they are a secret's own letters in a new order."""
        if not self.secrets:
            return False
        start = text[:MAX_SPLIT]
        is_binary = bool(re.search(r"[\x01-\x08\udc80-\udcff]", text))
        has_many_digits = re.search(r"\d{6}", text) or len(re.findall(r"\d+", start)) > MAX_SLOTS
        is_coded = is_binary or has_a_code(start) or bool(has_many_digits)
        return is_coded or self.secrets.has_one_as_long_as(text)

    @cached_property
    def _by_text(self) -> dict[str, list[str]]:
        named = [("{{" + name + "}}", value) for name, value in self.values.items()]
        found: dict[str, list[str]] = {}
        for template, value in [*named, *sorted(self.entered)]:
            in_base64 = as_text(base64.b64encode(value.encode(errors="surrogatepass")))
            for form in {tidy(value).casefold(), in_base64.casefold()}:
                found.setdefault(form, []).append(template)
        return found


class Spelling(NamedTuple):
    """A `Reading` with its texts, and not their digests."""

    kind: Literal["constant", "given"]
    frame: str
    slots: tuple[Piece, ...] = ()


@dataclass(frozen=True)
class Part:
    """One value of a request."""

    value: Value
    given: Given
    at: float
    is_the_label: bool = False
    is_hidden: bool = False  # a hidden field, a meta tag or a cookie has this value

    @property
    def text(self) -> str:
        return self.value.text

    @property
    def is_a_token(self) -> bool:
        return self.is_hidden and is_a_token(self.text)

    @cached_property
    def templates(self) -> list[str]:
        return self.given.templates_of(self.text) if self.value.sort in ("text", "literal") else []

    @cached_property
    def spellings(self) -> list[Spelling]:
        """What has a secret in it is spelt only with the secret left out."""
        text, given = self.text, self.given
        found = [Spelling("given", whole_frame(each)) for each in dict.fromkeys(self.templates)]
        if any(placeholders(each) & given.secret_names for each in self.templates):
            return found
        around = given.around(text) if len(text) <= MAX_SPLIT else literal(text)
        if around != literal(text) and not found:
            found.append(self._spelling("given", around))
        if given.secrets.remove(around) == around and REDACTED not in around:
            found.append(self._spelling("constant", text))
        return found

    @property
    def shown(self) -> str:
        """For people, without a secret or what could have been made from one."""
        text = self.given.secrets.scrub(self.text[: 4 * _SHOWN_LENGTH])
        is_a_secret = any(placeholders(each) & self.given.secret_names for each in self.templates)
        if is_a_secret or self.is_a_token:
            return "a secret" if is_a_secret else "a token"
        if not self.templates and self.given.could_hold_a_secret(self.text):
            return "a value that could hold a secret"
        text = text.encode(errors="backslashreplace").decode()
        return f'"{text[:_SHOWN_LENGTH]}{"…" * (len(text) > _SHOWN_LENGTH)}"'

    def _spelling(self, kind: Literal["constant", "given"], text: str) -> Spelling:
        frame, slots = split(text, self.at)
        return Spelling(kind, f"{self.value.sort} {frame}", slots)


def whole_frame(template: str) -> str:
    return f"template {template}"


@dataclass(frozen=True)
class Seen:
    """`usual` has the headers that the page had sent with other requests, and their values."""

    request: Request
    given: Given
    usual: Mapping[str, Set[str]] = field(default_factory=dict)

    @cached_property
    def kind(self) -> Literal["write", "page", "read"]:
        request = self.request
        if request.source == "socket" or any(map(protocols.METHOD_OVERRIDE.fullmatch, self._sent)):
            return "write"
        if request.method in protocols.SAFE_METHODS:
            return "page" if request.source == "page" else "read"
        is_a_scripts_post = request.method == "POST" and request.source == "script"
        return "read" if is_a_scripts_post and _graphql.only_reads(self._sent) else "write"

    @cached_property
    def origin(self) -> str:
        return origin_of(re.sub("^ws", "http", self.request.url)) or ""

    @property
    def is_outside(self) -> bool:
        return self.origin not in self.given.origins

    @cached_property
    def origin_spelling(self) -> Spelling:
        """An origin goes by its template, so that {{site}} is the same site on staging."""
        if self.is_outside:
            return Spelling("constant", self.given.secrets.remove(self.origin))
        return Spelling("given", whole_frame(self.given.origins[self.origin]))

    @cached_property
    def path(self) -> list[Part]:
        texts = (unquote(each, errors="surrogateescape") for each in self._path.split("/") if each)
        return [Part(Value(each), self.given, self.request.at) for each in texts]

    @cached_property
    def fields(self) -> dict[str, Part]:
        """A read's headers say how to answer, and not what to do."""
        sent = _graphql.without_persisted_text(self._sent)
        return {
            name: Part(
                value,
                self.given,
                self.request.at,
                is_the_label=self._is_the_label(name, value),
                is_hidden=value.text in self._hidden,
            )
            for name, value in self._with_lasting_names(sent)
            if self.kind == "write" or not name.startswith(HEADER)
        }

    @property
    def headers(self) -> dict[str, str]:
        """Those that a script set. The content type is a part of the body."""
        named = ((k, v.text) for k, v in self._sent.items() if k.startswith(HEADER))
        return {name: text for name, text in named if name != HEADER + "content-type"}

    def is_usual(self, name: str) -> bool:
        return name in self.fields and self.fields[name].text in self.usual.get(name, ())

    @cached_property
    def by_the_button(self) -> list[str]:
        control = self.given.control
        if not control or control.role != "button" or not control.field:
            return []
        own = field_name(control.field)
        return [name for name in self.fields if name.removeprefix("?").partition("#")[0] == own]

    @property
    def is_retry(self) -> bool:
        """Whether it is a persisted GraphQL query, sent again with its text."""
        return len(_graphql.without_persisted_text(self._sent)) < len(self._sent)

    @property
    def params(self) -> tuple[str, ...]:
        """The parameters and outputs that it carries."""
        parts = (*self.path, *self.fields.values())
        frames = (e.frame for part in parts for e in part.spellings if e.kind == "given")
        carried = {name for frame in frames for name in placeholders(frame)}
        return tuple(name for name in self.given.values if name in carried)

    @cached_property
    def shown(self) -> str:
        """For people. A part of the path that could be a name or a value is left out."""

        def plain(segment: str) -> str:
            is_a_word = re.fullmatch(r"[A-Za-z_-]{0,24}|v?\d{1,6}", segment)
            is_a_value = self.given.templates_of(segment) or self.given.could_hold_a_secret(segment)
            return segment if not segment or (is_a_word and not is_a_value) else "…"

        path = "/".join(map(plain, self._path.split("/")))
        return self.given.secrets.remove(f"{self.request.method} {path}"[:200])

    @property
    def is_incidental(self) -> bool:
        request = self.request
        if request.source == "socket" or "EIO=" in request.url:
            return bool(protocols.HEARTBEATS.fullmatch((request.body or b"")[:100]))
        reports = request.source == "beacon" or protocols.ANALYTICS_PATHS.search(self._path)
        return request.polls or (self.is_outside and bool(reports))

    @property
    def is_opaque(self) -> bool:
        request = self.request
        if protocols.OPAQUE_ADDRESSES.search(request.url) or request.body is None:
            return True
        if any(map(protocols.OPAQUE_FIELDS.fullmatch, self.fields)):
            return True
        body = self.fields.get(BODY)
        if request.source == "socket" and body and not body.text.isprintable():
            return True
        control = self.given.control
        sends_its_label = any(self.fields[name].is_the_label for name in self.by_the_button)
        return bool(control and sends_its_label and request.form.buttons.count(control.field) > 1)

    @property
    def toggles(self) -> bool:
        return bool(protocols.TOGGLES.search(" ".join([self._what_it_does, *self.fields])))

    @property
    def destroys(self) -> bool:
        return bool(protocols.DESTROYS.search(self._what_it_does))

    @cached_property
    def _sent(self) -> dict[str, Value]:
        return fields_of(self.request, lambda text: bool(self.given.templates_of(text)))

    @property
    def _path(self) -> str:
        return urlsplit(self.request.url).path

    @cached_property
    def _hidden(self) -> set[str]:
        pairs = self.request.headers.get("cookie", "").split("; ")
        cookies = [each.partition("=")[2].strip('"') for each in pairs]
        return {*self.request.form.hidden, *cookies, *map(unquote, cookies)}

    @property
    def _what_it_does(self) -> str:
        named = (v for k, v in self._sent.items() if protocols.OPERATION_FIELDS.search(k))
        return " ".join([self._path, *(each.text[:100] for each in named)])

    def _is_the_label(self, name: str, value: Value) -> bool:
        control = self.given.control
        if not control or control.role not in ("button", "link", "menuitem", "tab"):
            return False
        if control.field and name == field_name(control.field):
            return tidy(value.text) in (control.name, "")
        says_label = protocols.LABEL_FIELDS.search(name) and control.name
        return bool(says_label) and tidy(value.text) == control.name

    def _with_lasting_names(self, fields: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
        """A name is stored as text. One that could be data becomes the value of a field."""
        given = self.given
        count = 0
        for name, value in fields.items():
            is_plain = re.fullmatch(r'[\w?()\[\].$:#">@ -]{1,200}', name, re.ASCII)
            without_a_known_end = protocols.OPERATION_FIELDS.sub("", name)
            is_data = has_a_code(without_a_known_end) or re.search(r"\d{6}", name)
            if is_plain and not is_data and given.secrets.remove(name) == name:
                yield name, value
                continue
            count += 1
            yield f"(field {count})", value
            yield f"(name of field {count})", Value(name)
