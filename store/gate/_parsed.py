"""A request of this run, with the source of each of its values. It is never stored."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote, urlsplit

from store.gate import _graphql
from store.gate import _protocols as protocols
from store.gate._fields import (
    BODY,
    COOKIE,
    HEADER,
    PATH,
    Value,
    field_name,
    fields_of,
    form_name,
)
from store.gate._request import Request
from store.gate._shapes import (
    MAX_SPLIT,
    Split,
    has_a_code,
    looks_random,
    split,
    without_the_time,
)
from store.gate._sources import Sources
from store.program import REDACTED, RequestKind, literal, origin_of, tidy

# The sources of a value other than a template such as "{{amount}}".
TOKEN = "(token)"
LABEL = "(label)"
PAGES_HEADER = "(header of the page)"

_NAMES_A_TOKEN = re.compile(r"[cx]srf|forgery", re.IGNORECASE)
_NAMES_AN_ID = re.compile(r"id$", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedValue:
    """One value of a request. `role` is TOKEN, LABEL or PAGES_HEADER, if it is one of those."""

    value: Value
    run: Sources
    at: float
    role: str | None = None
    is_from_a_step: bool = False

    @property
    def text(self) -> str:
        return self.value.text

    @cached_property
    def templates(self) -> list[str]:
        return self.run.templates_of(self.text) if self.value.sort in ("text", "literal") else []

    @property
    def sources(self) -> list[str]:
        return [*self.templates, *filter(None, [self.role])]

    @cached_property
    def uses(self) -> list[str]:
        """The templates of the run's values that this value equals or contains."""
        named = ("{{" + name + "}}" for name in self.run.embedded)
        return self.templates or [each for each in named if each in self._with_placeholders]

    @cached_property
    def spellings(self) -> list[Split]:
        """The forms in which this value is compared: with placeholders, and as it is.

        A form that would contain a secret is left out.
        """
        if self.role == TOKEN or self.is_a_secret:
            return []
        template = without_the_time(self._with_placeholders, self.at)
        has_a_secret = REDACTED in template or self.run.secrets.remove(template) != template
        has_the_time = template != self._with_placeholders

        found = []
        if template != literal(self.text) and not self.templates:
            found.append(split(f"{self.value.sort} template: {template}"))
        if not has_a_secret and (self.templates or not has_the_time):
            found.append(split(f"{self.value.sort}: {self.text}"))
        return found

    @property
    def is_a_secret(self) -> bool:
        return any(map(self.run.is_a_secret, self.templates))

    @cached_property
    def _with_placeholders(self) -> str:
        is_too_long = len(self.text) > MAX_SPLIT
        return literal(self.text) if is_too_long else self.run.with_placeholders(self.text)


@dataclass(frozen=True, eq=False)
class ParsedRequest:
    raw: Request
    run: Sources

    @cached_property
    def kind(self) -> RequestKind:
        raw = self.raw
        if raw.source == "socket" or any(map(protocols.METHOD_OVERRIDE.fullmatch, self._fields)):
            return "write"
        if raw.method in protocols.SAFE_METHODS:
            return "page" if raw.source == "page" else "read"
        is_a_scripts_post = raw.method == "POST" and raw.source == "script"
        return "read" if is_a_scripts_post and _graphql.only_reads(self._fields) else "write"

    @cached_property
    def site(self) -> str:
        """The request's origin as a browser writes it, such as "https://shop.example"."""
        return origin_of(re.sub("^ws", "http", self.raw.url)) or ""

    @property
    def origin(self) -> str:
        """The request's origin as a baseline stores it, such as "{{site}}"."""
        return self.run.origins.get(self.site) or self.run.secrets.remove(self.site)

    @property
    def is_out_of_scope(self) -> bool:
        return self.site not in self.run.origins

    @cached_property
    def values(self) -> dict[str, ParsedValue]:
        """The values that are compared, by field name.

        A read's headers and cookies are left out: they say how to answer, and not what to do.
        """
        texts = (unquote(each, errors="surrogateescape") for each in self._path.split("/") if each)
        fields = {f"{PATH}{number}": Value(text) for number, text in enumerate(texts, 1)}
        fields |= _graphql.without_persisted_text(self._fields)
        if self.kind == "write":
            fields |= self._cookie_fields()
        else:
            fields = {name: each for name, each in fields.items() if not name.startswith(HEADER)}

        by_steps = set(map(field_name, self.run.form_names))
        return {
            name: ParsedValue(
                value, self.run, self.raw.at, self._role(name, value), form_name(name) in by_steps
            )
            for name, value in self._with_storable_names(fields)
        }

    @property
    def uses(self) -> set[str]:
        return {source for value in self.values.values() for source in value.uses}

    @property
    def params(self) -> tuple[str, ...]:
        """The parameters and outputs that it carries."""
        used = " ".join(self.uses)
        return tuple(name for name in self.run.values if "{{" + name + "}}" in used)

    @property
    def has_a_given_value(self) -> bool:
        """Whether one of the request's values equals a value that the task gave."""
        return any(each.templates for each in self.values.values())

    @property
    def carries_a_secret(self) -> bool:
        """Whether the path, query or body has a secret.

        Headers and cookies do not count, since they may go with every request.
        """
        own = (each for name, each in self.values.items() if not name.startswith((HEADER, COOKIE)))
        return any(self.run.is_a_secret(text) for each in own for text in each.templates)

    @property
    def names_a_login(self) -> bool:
        """Whether its address, or the control that sent it, says that it logs in."""
        control = self.run.control.name if self.run.control else ""
        return bool(protocols.LOGINS.search(f"{self._path} {control}"))

    def is_the_page_after_a_login(self, name: str) -> bool:
        """Whether this field of a login only names a page to show next.

        An address with a digit does not count, since it may name a record.
        """
        is_a_login = protocols.LOGIN_PAGES.search(self._path)
        if not (is_a_login and protocols.RETURN_FIELDS.fullmatch(form_name(name))):
            return False
        page = self.values[name].text
        is_a_plain_path = bool(re.fullmatch(r"/(?!/)[A-Za-z_/.-]*", page))
        return is_a_plain_path and not protocols.DESTROYS.search(page)

    @property
    def unticked(self) -> tuple[str, ...]:
        """The names of the unticked checkboxes, if this is a form that the browser submits."""
        is_a_form = self.kind == "write" and self.raw.source == "page"
        names = map(field_name, self.raw.form.unticked if is_a_form else ())
        return tuple(dict.fromkeys(filter(self._is_storable, names)))

    @property
    def script_headers(self) -> dict[str, str]:
        """The headers that a script set, except the content type, which belongs to the body."""
        own = (name for name in self._fields if name.startswith(HEADER))
        return {name: self._fields[name].text for name in own if name != HEADER + "content-type"}

    @cached_property
    def label(self) -> str:
        """The method and path, for people to read, such as "POST /users/…/lock".

        A part of the path that could be a name or a value is left out.
        """

        def plain(segment: str) -> str:
            is_a_word = re.fullmatch(r"[A-Za-z_-]{0,24}|v?\d{1,6}", segment)
            is_a_value = self.run.templates_of(segment) or self.run.could_hold_a_secret(segment)
            return segment if not segment or (is_a_word and not is_a_value) else "…"

        path = "/".join(map(plain, self._path.split("/")))
        return self.run.secrets.remove(f"{self.raw.method} {path}"[:200])

    @property
    def name(self) -> str:
        """The label without its numbers, so that it is the same in every run."""
        return re.sub(r"\d+", "…", self.label)

    @property
    def content(self) -> object:
        """A key that is equal for repeats of a request, even if the address has a new time."""
        return self.raw.method, without_the_time(self.raw.url, self.raw.at), self.raw.body

    def has_same_content(self, other: "ParsedRequest") -> bool:
        """Whether the two differ at most in the text of a persisted query."""
        a, b = (_graphql.without_persisted_text(each._fields) for each in (self, other))
        return self.raw.url == other.raw.url and a == b

    @property
    def has_persisted_text(self) -> bool:
        return len(_graphql.without_persisted_text(self._fields)) < len(self._fields)

    @property
    def is_a_heartbeat(self) -> bool:
        is_a_message = self.raw.source == "socket" or "EIO=" in self.raw.url  # Socket.IO over HTTP
        return is_a_message and bool(protocols.HEARTBEATS.fullmatch((self.raw.body or b"")[:100]))

    @property
    def is_opaque(self) -> bool:
        raw, body = self.raw, self._fields.get(BODY)
        if raw.body is None or protocols.OPAQUE_ADDRESSES.search(raw.url):
            return True
        is_a_binary_message = raw.source == "socket" and body and not body.text.isprintable()
        return is_a_binary_message or any(map(protocols.OPAQUE_FIELDS.fullmatch, self._fields))

    @property
    def toggles(self) -> bool:
        names = (name for name in self._fields if not name.startswith(HEADER))
        return bool(protocols.TOGGLES.search(" ".join([self._operation, *names])))

    @property
    def destroys(self) -> bool:
        return bool(protocols.DESTROYS.search(self._operation))

    @cached_property
    def _fields(self) -> dict[str, Value]:
        return fields_of(self.raw, lambda text: bool(self.run.templates_of(text)))

    @property
    def _path(self) -> str:
        return urlsplit(self.raw.url).path

    @property
    def _operation(self) -> str:
        named = (v for k, v in self._fields.items() if protocols.OPERATION_FIELDS.search(k))
        return " ".join([self._path, *(each.text[:100] for each in named)])

    @cached_property
    def _cookies(self) -> dict[str, str]:
        pairs = (each.partition("=") for each in self.raw.headers.get("cookie", "").split("; "))
        return {name: text for name, _, text in pairs if name}

    def _cookie_fields(self) -> dict[str, Value]:
        """Return the cookies that could be a user's choice, such as a workspace.

        A cookie that looks like a session token or a secret is left out.
        """
        return {
            COOKIE + name: Value(text)
            for name, text in self._cookies.items()
            if not (looks_random(unquote(text)) or self.run.could_hold_a_secret(text))
        }

    @cached_property
    def _tokens(self) -> set[str]:
        """The page's cookies and <meta> values that can be an anti-forgery token."""
        found = set()
        for name, written in (*self._cookies.items(), *self.raw.form.meta.items()):
            text = unquote(written.strip('"'))
            is_random = looks_random(text) and not _NAMES_AN_ID.search(name)
            if is_random or (_NAMES_A_TOKEN.search(name) and len(text) >= 16):
                found |= {text, written.strip('"')}
        return found

    def _role(self, name: str, value: Value) -> str | None:
        if name.startswith((PATH, COOKIE)) or value.sort != "text" or not value.text:
            return None
        is_a_nested_token = name.endswith(protocols.NESTED_TOKEN_FIELDS)
        if form_name(name) in protocols.TOKEN_FIELDS or is_a_nested_token:
            return TOKEN
        if value.text in self._tokens:
            return TOKEN
        if self.run.headers.get(name) == value.text:
            return PAGES_HEADER
        return LABEL if self._is_the_label(name, value.text) else None

    def _is_the_label(self, name: str, text: str) -> bool:
        """Whether this field is only the label of the submit button that was clicked.

        If several buttons share a form name, the server tells them apart by their labels. The field
        is then an ordinary value.
        """
        button = self.run.control
        if not button or (button.tag, button.type) != ("input", "submit"):
            return False
        is_alone = self.raw.form.buttons.count(button.field) == 1
        is_its_field = form_name(name) == field_name(button.field)
        return is_alone and is_its_field and tidy(text) in (button.name, button.text)

    def _with_storable_names(self, fields: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
        """Yield the fields under names that are safe to store.

        A baseline stores names in clear. So a name that could be data is replaced by "(field 1)",
        and becomes the value of "(name of field 1)", of which only a digest is stored.
        """
        count = 0
        for name, value in fields.items():
            if self._is_storable(name):
                yield name, value
            elif not name.startswith(COOKIE):
                count += 1
                yield f"(field {count})", value
                yield f"(name of field {count})", Value(name)

    def _is_storable(self, name: str) -> bool:
        secrets = self.run.secrets
        is_plain = re.fullmatch(r'[\w/?()\[\].$:#">@ -]{1,200}', name, re.ASCII)
        stem = protocols.OPERATION_FIELDS.sub("", name)
        is_data = has_a_code(stem) or re.search(r"\d{6}", name)
        has_a_secret = secrets.remove(name) != name or secrets.has_a_piece_in(name)
        return bool(is_plain) and not (is_data or has_a_secret)
