"""A request as a person sees it: its fields, and how they differ from the baseline's."""

import re
from collections.abc import Sequence
from typing import Literal

from store.gate._diff import diff
from store.gate._fields import COOKIE, HEADER, PATH, QUERY, Value, is_in_the_body
from store.gate._parsed import TOKEN, ParsedRequest, ParsedValue
from store.gate._shapes import has_a_code, is_a_uuid, looks_random
from store.program import BaselineRequest, RequestField, names_a_secret

_MAX_CHANGED = 100_000  # characters of a changed value that a record keeps
_MAX_UNCHANGED = 200
_SHORTEST_PIN = 3  # digits
_NAMES_A_CREDENTIAL = re.compile(
    r"authori[sz]ation|session|signature|credential|(?<![a-z])(auth|jwt|sid|bearer)(?![a-z])",
    re.IGNORECASE,
)
# A JSON Web Token, or the credentials of an Authorization header, under any name.
_WRITTEN_AS_A_TOKEN = re.compile(
    r"(?<![\w-])(eyJ[\w-]{8,}(\.[\w-]*){2,4}|(Bearer|Basic|Token) (?![a-z]+\b)[\w.~+/=-]{16,})"
)
# Such as "id", "order[item_id]", "userIds.0" and "location 2", but not "paid".
_NAMES_AN_ID = re.compile(
    r"((?<![A-Za-z])(?i:(uu|gu)?ids?|pk)|(?<=[a-z])(Id|ID|Uuid|UUID)s?|^location \d+)[\W\d]*$"
)
_REFERENCE = re.compile(r"[A-Z0-9/.-]+")
_SHORTEST_KEY = 32  # characters, as 128 bits have in hexadecimal
_UNSAFE = "a value that could hold a secret"


class Comparison:
    """A request beside its baseline request, if it has one. Both views read one `diff`."""

    def __init__(self, old: BaselineRequest | None, new: ParsedRequest) -> None:
        self._old, self._new = old, new
        self._changes = diff(old, new) if old else []
        self._has_another_path = any(each.name.startswith(PATH) for each in self._changes)

    def fields(self) -> tuple[RequestField, ...]:
        """Return the rows of the table that a reviewer sees, with the changed fields first.

        With no baseline request, every field counts as added.
        """
        changes = dict(self._changes)
        rest: Literal["same", "added"] = "same" if self._old else "added"

        def is_listed(name: str) -> bool:
            if name.startswith(PATH):
                return self._has_another_path or not self._old
            return name.startswith(QUERY) or is_in_the_body(name) or name in changes

        found = [
            _field(name, changes.get(name, rest), value)
            for name, value in self._new.values.items()
            if is_listed(name)
        ]
        found += [
            RequestField(name=n, change="removed") for n, how in changes.items() if how == "removed"
        ]
        return tuple(sorted(found, key=lambda each: each.change == "same"))

    def address_in_words(self) -> list[str]:
        """Describe a change of origin or of kind, which neither a label nor a field would show."""
        old, new, words = self._old, self._new, []
        if (old.origin != new.origin) if old else new.is_out_of_scope:
            words.append(f"it goes to {new.run.secrets.remove(new.site)}")
        if old and {old.kind, new.kind} == {"page", "read"}:
            words.append("only one of the two opens a page")
        return words

    def fields_in_words(self) -> list[str]:
        """Return a phrase for each changed field, such as 'plan is now "pro"'.

        A change that the labels of the two requests already show is left out.
        """
        old, new = self._old, self._new
        if not old:
            fields = (name for name in new.values if name.startswith(QUERY) or is_in_the_body(name))
            return [f"{name} is {self._quoted(name)}" for name in fields]

        words = []
        if old.label == new.label and self._has_another_path:
            parts = (self._quoted(name) for name in new.values if name.startswith(PATH))
            words.append(f"its path is another, with the parts {', '.join(parts)}")

        for name, how in (each for each in self._changes if not each.is_in_the_address):
            if how == "removed":
                words.append(f"it loses {name}")
            elif how == "added":
                words.append(f"it gains {name} with {self._quoted(name)}")
            else:
                words.append(f"{name} is now {self._quoted(name)}")
        return words

    def _quoted(self, name: str) -> str:
        """Return a field's value as it stands in a sentence, or the reason why it is hidden."""
        field = _field(name, "changed", self._new.values[name])
        if field.hidden:
            return field.hidden
        if len(field.value) > _MAX_UNCHANGED:
            return f'"{field.value[:_MAX_UNCHANGED]}…"'
        return f'"{field.value}"' + (" (shortened)" if field.cut else "")


def in_words(old: BaselineRequest | None, new: ParsedRequest) -> list[str]:
    comparison = Comparison(old, new)
    return [*comparison.address_in_words(), *comparison.fields_in_words()]


def _field(
    name: str, change: Literal["added", "changed", "removed", "same"], value: ParsedValue
) -> RequestField:
    field = RequestField(name=name, change=change, type=_type_of(value.value))
    if reason := _why_hidden(name, value, is_changed=change != "same"):
        return field.copy_with(hidden=reason)

    limit = _MAX_UNCHANGED if change == "same" else _MAX_CHANGED
    secrets = value.run.secrets
    whole = _WRITTEN_AS_A_TOKEN.sub("(a token)", secrets.remove(value.text[: 2 * limit]))
    text = secrets.scrub(whole)
    if not (value.templates or value.is_from_a_step):
        text = re.sub(r"[\w-]+", lambda word: "…" if _is_a_key(word[0]) else word[0], text)

    # The review queue does not group runs by a value that has lost characters.
    cut = max(len(value.text) - limit, len(whole) - len(text), int(text != whole))
    text = text.encode(errors="backslashreplace").decode()
    return field.copy_with(value=text[:limit], cut=cut)


def _why_hidden(name: str, value: ParsedValue, *, is_changed: bool) -> str:
    """Return what is stored in place of the value, or "" if the value itself may be stored.

    A token that the page adds is a secret too, although the run was never told of it.
    """
    if value.is_a_secret:
        return "a secret"
    in_responses = value.run.names_in_responses(value.text)
    is_from_the_program = value.templates and not in_responses
    if is_from_the_program or not value.text:
        return ""

    names = [name, *in_responses]
    is_of_interest = is_changed or bool(in_responses)
    if any(_is_a_token(each, value, is_of_interest=is_of_interest) for each in names):
        return "a token"
    # Not "a token": this may be an id after all, so the review queue must not group runs by it.
    if _may_be_a_token(names, value, is_from_a_response=bool(in_responses)):
        return _UNSAFE
    return _UNSAFE if not in_responses and value.run.may_reveal_a_secret(value.text) else ""


def _may_be_a_token(names: Sequence[str], value: ParsedValue, *, is_from_a_response: bool) -> bool:
    """Whether the value looks random, and nothing shows that it is the id of a record.

    An id is an option that a step chose, a part of the path, or a value under a name such as
    `customer_id`. So is a reference in capitals, such as an IBAN, unless a response gave it.
    """
    text = value.text
    if _type_of(value.value) != "text" or value.is_from_a_step:
        return False
    if _is_a_key(text):
        return True
    if any(each.startswith(PATH) or _NAMES_AN_ID.search(each) for each in names):
        return False
    is_a_reference = bool(_REFERENCE.fullmatch(text)) and not is_from_a_response
    return is_a_uuid(text) or (looks_random(text) and not is_a_reference)


def _is_a_key(word: str) -> bool:
    """Whether the word is random, and longer than ids usually are, whatever its field is called."""
    return len(word) >= _SHORTEST_KEY and looks_random(word)


def _is_a_token(name: str, value: ParsedValue, *, is_of_interest: bool) -> bool:
    """Whether the field's name, or the way that the value is written, shows it to be a token.

    Looking random is enough in a header. It is also enough if the value is not of interest: it has
    not changed, and no response gave it.
    """
    text, kind = value.text, _type_of(value.value)
    if kind not in ("text", "number"):
        return False
    if value.role == TOKEN or _WRITTEN_AS_A_TOKEN.fullmatch(text):
        return True
    if names_a_secret(name):
        return kind == "text" or len(text) >= _SHORTEST_PIN

    is_a_header = name.startswith((HEADER, COOKIE))
    if _NAMES_A_CREDENTIAL.search(name):
        # Such a name has everyday meanings too, as in session=morning. So the value decides.
        return is_a_header or has_a_code(text) or bool(re.search(r"\d{6}|[\w-]{16}", text))
    return kind == "text" and (is_a_header or not is_of_interest) and looks_random(text)


def _type_of(value: Value) -> str:
    if value.sort != "literal":
        return {"text": "text", "opened": "encoded", "unread": "not readable"}[value.sort]
    named = {"true": "boolean", "false": "boolean", "null": "null", "[]": "list", "{}": "object"}
    return named.get(value.text, "number")
