"""From a request to an effect, which has marks in place of its values."""

import base64
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from store.program import (
    Constant,
    Effect,
    Element,
    Given,
    Marks,
    OwnLabel,
    Secrets,
    Untouched,
    Volatile,
    digest_of,
    origin_of,
    placeholders,
    templated,
    tidy,
)
from store.run.gate import _graphql
from store.run.gate import _protocols as protocols
from store.run.gate._fields import BODY, Value, as_text, fields_of
from store.run.gate._request import Form, Preset, Request
from store.run.gate._shapes import is_a_code, is_a_number, is_a_version, is_made_up, looks_generated
from store.run.gate._table import Seen

_LONGEST_GIVEN = 100_000  # characters; a longer value is only ever a constant
_THE_BUTTON = "(the submit button)"
_LABELLED_ROLES = ("button", "link", "menuitem", "tab")


@dataclass(frozen=True, kw_only=True)
class Marker:
    """What the run has given to the site so far, by which a value can be recognised.

    `origins` has the template of each origin in scope. `values` has the parameters and outputs by
    name, and `entered` what steps have typed, chosen or uploaded, by template.
    """

    salt: str
    origins: Mapping[str, str]
    secrets: Secrets
    values: Mapping[str, str] = field(default_factory=dict)
    secret_names: Set[str] = frozenset()
    entered: Set[tuple[str, str]] = frozenset()
    control: Element | None = None

    def see(self, request: Request) -> Seen:
        sent = fields_of(request)
        fields = _graphql.without_persisted_text(sent)
        is_retry = len(fields) < len(sent)
        fields = self._with_lasting_names(_graphql.with_selections_apart(fields), request)
        marks = {self._key(name): self._field(name, fields, request) for name in fields}
        origin = origin_of(re.sub("^ws", "http", request.url)) or ""
        path = urlsplit(request.url).path
        outside = origin not in self.origins
        what_it_does = " ".join([path, *_operations(fields)])
        effect = Effect(
            kind=_kind(request, sent),
            method=request.method,
            origin=self._origin(origin),
            path=tuple(self._segment(each, request) for each in path.split("/") if each),
            fields=marks,
            outside=outside,
            own=request.loading or request.polls,
            late=request.late,
            incidental=_is_incidental(request, outside),
            opaque=self._is_opaque(request, fields, marks),
            toggles=bool(protocols.TOGGLES.search(" ".join([what_it_does, *fields]))),
        )
        return Seen(
            effect=effect,
            shown=self._shown(request),
            source=request.source,
            polls=request.polls,
            is_retry=is_retry,
            destroys=bool(protocols.DESTROYS.search(what_it_does)),
        )

    def mark_of(self, template: str) -> Given:
        return Given(given=self._digest(f"template {template}"))

    def params_in(self, effect: Effect) -> tuple[str, ...]:
        """The parameters and outputs that are the whole of one of its values."""
        marks = effect.marks
        return tuple(name for name in self.values if self.mark_of("{{" + name + "}}") in marks)

    def _origin(self, origin: str) -> Marks:
        if origin in self.origins:
            return (self.mark_of(self.origins[origin]),)
        return (Constant(constant=self._digest(self.secrets.remove(origin))),)

    def _segment(self, segment: str, request: Request) -> Marks:
        text = unquote(segment, errors="surrogateescape")
        marks = self._marks(Value(text), request)
        if protocols.FILLERS.fullmatch(text) and len(marks) == 1:
            return (Constant(constant=self._digest(text), sort="filler"),)
        return marks

    def _field(self, name: str, fields: Mapping[str, Value], request: Request) -> Marks:
        value = fields[name]
        if protocols.HANDLER_FIELDS.fullmatch(name):
            return (Constant(constant=self._digest(value.text), sort="handler"),)
        if value.sort == "unread":
            return (Volatile(volatile="any"),)
        if value.sort == "file" and not value.text:
            # The browser shows no file from the disk, so the file's name stands for it.
            return self._marks(fields.get(f"{name} (file name)", value), request)
        preset = _preset_for(name, value, request.form)
        if _is_a_token(name, value, preset, request):
            return (Volatile(volatile="token"),)
        marks = self._marks(value, request)
        if self._is_the_label(name, value):
            return (*marks, OwnLabel(label=True))
        if preset and not preset.hidden:
            return (*marks, Untouched(untouched=True))
        return marks

    def _marks(self, value: Value, request: Request) -> Marks:
        """As what was given, as what looks generated, and as a constant."""
        text = value.text
        digest = text and self._digest(f"{value.sort} {text}")
        constant = Constant(constant=digest, sort="number" if is_a_number(text) else "text")
        if len(text) > _LONGEST_GIVEN:
            return (constant,)
        templates = list(dict.fromkeys(self._templates(text)))
        given = tuple(map(self.mark_of, templates))
        uses_a_secret = any(placeholders(each) & self.secret_names for each in templates)
        if uses_a_secret or self.secrets.remove(text) != text:
            return given or (Volatile(volatile="any"),)  # a digest would help to guess it
        if looks_generated(text, request.at):
            return (*given, Volatile(volatile="generated"), constant)
        return (*given, constant)

    def _templates(self, text: str) -> Iterator[str]:
        """Each template that fills in to this text."""
        plain = tidy(text).casefold()
        named = [("{{" + name + "}}", value) for name, value in self.values.items()]
        for template, value in [*named, *sorted(self.entered)]:
            in_base64 = as_text(base64.b64encode(value.encode(errors="surrogatepass")))
            if tidy(value).casefold() == plain or in_base64 == text:
                yield template
        telling = {name: value for name, value in self.values.items() if len(value) > 2}
        around = templated(text, telling)
        if placeholders(around) and self.secrets.remove(around) == around:
            yield around

    def _is_the_label(self, name: str, value: Value) -> bool:
        control = self.control
        if not control or control.role not in _LABELLED_ROLES:
            return False
        if name in (control.field, _THE_BUTTON):
            return tidy(value.text) in (control.name, "")
        says_label = re.search("label|text|title|button|event", name, re.I)
        return bool(says_label and control.name) and tidy(value.text) == control.name

    def _with_lasting_names(self, fields: dict[str, Value], request: Request) -> dict[str, Value]:
        """A generated part of a name becomes a field of its own, so that the name stays."""
        lasting: dict[str, Value] = {}
        for name, value in fields.items():
            if protocols.HANDLER_FIELDS.fullmatch(name):
                lasting[name] = value
            elif self.control and name == self.control.field and is_made_up(name):
                lasting[_THE_BUTTON if self.control.role == "button" else name] = value
            elif ids := [p for p in re.split(r'[.?"]', name) if looks_generated(p, request.at)]:
                for each in ids:
                    name = name.replace(each, f"(id {len(lasting)})")
                lasting[name] = value
                lasting |= {f"{name} (name {n})": Value(each) for n, each in enumerate(ids)}
            else:
                lasting[name] = value
        return lasting

    def _is_opaque(
        self, request: Request, fields: Mapping[str, Value], marks: Mapping[str, Marks]
    ) -> bool:
        if protocols.OPAQUE_ADDRESSES.search(request.url) or request.body is None:
            return True
        if any(map(protocols.OPAQUE_FIELDS.fullmatch, fields)):
            return True
        if request.source == "socket" and BODY in fields and not fields[BODY].text.isprintable():
            return True
        buttons = request.form.buttons
        if _THE_BUTTON in fields:
            return len(buttons) > 1  # only the made-up name told it from the others
        name = self.control.field if self.control else ""
        return OwnLabel(label=True) in marks.get(name, ()) and buttons.count(name) > 1

    def _shown(self, request: Request) -> str:
        """For people. A part of the path that could be a name or a value is left out."""

        def plain(segment: str) -> str:
            is_a_word = re.fullmatch(r"[A-Za-z_-]{0,24}|v?\d{1,6}", segment)
            is_given = segment and any(self._templates(segment))
            return segment if is_a_word and not is_given else "…"

        path = "/".join(map(plain, urlsplit(request.url).path.split("/")))
        return self.secrets.remove(f"{request.method} {path}"[:200])

    def _key(self, name: str) -> str:
        """A name stays as text, unless it could be data itself."""
        is_plain = re.fullmatch(r'[\w?()\[\].$:#" -]{1,100}', name, re.ASCII)
        if is_plain and self.secrets.remove(name) == name:
            return name
        return f"(field {self._digest(self.secrets.remove(name))})"

    def _digest(self, text: str) -> str:
        return digest_of((self.salt + text).encode(errors="surrogatepass"))[:16]


def _kind(request: Request, fields: Mapping[str, Value]) -> Literal["write", "page", "read"]:
    if request.source == "socket" or any(map(protocols.METHOD_OVERRIDE.fullmatch, fields)):
        return "write"
    if request.method in protocols.READING_METHODS:
        return "page" if request.source == "page" else "read"
    if request.method != "POST" or request.source != "script":
        return "write"
    last_segment = urlsplit(request.url).path.rstrip("/").rpartition("/")[2]
    reads = last_segment in protocols.READING_PATHS or _graphql.only_reads(fields)
    return "read" if reads else "write"


def _operations(fields: Mapping[str, Value]) -> list[str]:
    return [
        value.text[:100]
        for name, value in fields.items()
        if protocols.OPERATION_FIELDS.search(name)
    ]


def _is_incidental(request: Request, outside: bool) -> bool:
    if request.source == "socket" or "EIO=" in request.url:
        return bool(protocols.HEARTBEATS.fullmatch((request.body or b"")[:100]))
    reports = request.source == "beacon" or protocols.ANALYTICS_PATHS.search(
        urlsplit(request.url).path
    )
    return outside and bool(reports)


def _is_a_token(name: str, value: Value, preset: Preset | None, request: Request) -> bool:
    for address, names in protocols.SESSION_FIELDS:
        if address.search(request.url) and names.fullmatch(name):
            return True
    if name.startswith("header ") and is_a_version(value.text):
        return True
    if not protocols.TOKEN_FIELDS.search(name):
        return False
    is_hidden = bool(preset and preset.hidden)
    return is_hidden or is_a_code(value.text) or looks_generated(value.text, request.at)


def _preset_for(name: str, value: Value, form: Form) -> Preset | None:
    """The form field that holds this value. A script may send `spawnRate` as `spawn_rate`."""

    def squashed(text: str) -> str:
        return re.sub(r'[_"?-]', "", text).lower()

    whole = squashed(name.partition("#")[0])
    names = (whole, whole.rpartition(".")[2])
    for own_name, preset in form.presets.items():
        if preset.value == value.text and squashed(own_name) in names:
            return preset
    return None
