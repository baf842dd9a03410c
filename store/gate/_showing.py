"""A request as a person sees it: its fields, and how they differ from the baseline's."""

import re
from collections.abc import Sequence
from typing import Literal

from store.gate._diff import diff
from store.gate._fields import COOKIE, HEADER, PATH, QUERY, Value, is_in_the_body
from store.gate._parsed import TOKEN, ParsedRequest, ParsedValue
from store.gate._shapes import has_a_code, looks_random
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
_REFERENCE = re.compile(r"[A-Z0-9/.-]{1,31}")  # from 32 on, it may be a 128-bit key in hexadecimal
_UNSAFE = "a value that could hold a secret"


def fields_to_show(old: BaselineRequest | None, new: ParsedRequest) -> tuple[RequestField, ...]:
    """The changed fields first. With no baseline request, every field counts as added."""
    changes = {each.name: each.how for each in diff(old, new)} if old else {}
    rest: Literal["same", "added"] = "same" if old else "added"
    is_another_path = any(name.startswith(PATH) for name in changes) or not old

    def is_listed(name: str) -> bool:
        return name.startswith(QUERY) or is_in_the_body(name) or name in changes

    found = []
    for name, value in new.values.items():
        if is_listed(name) or (name.startswith(PATH) and is_another_path):
            found.append(_field(name, changes.get(name, rest), value))
    found += [
        RequestField(name=n, change="removed") for n, how in changes.items() if how == "removed"
    ]
    return tuple(sorted(found, key=lambda each: each.change == "same"))


def shown(name: str, value: ParsedValue) -> str:
    """For a sentence."""
    field = _field(name, "changed", value)
    return (
        field.hidden
        or f'"{field.value[:_MAX_UNCHANGED]}{"…" * (len(field.value) > _MAX_UNCHANGED)}"'
    )


def in_words(old: BaselineRequest | None, new: ParsedRequest) -> list[str]:
    """Each change, with its new value. What the two labels already show is not repeated."""
    if not old:
        fields = (name for name in new.values if name.startswith(QUERY) or is_in_the_body(name))
        return [f"{name} is {shown(name, new.values[name])}" for name in fields]

    changes = diff(old, new)
    words = address_in_words(old, new)
    if old.label == new.label and any(each.name.startswith(PATH) for each in changes):
        parts = (shown(name, value) for name, value in new.values.items() if name.startswith(PATH))
        words.append(f"its path is another, with the parts {', '.join(parts)}")

    for name, how in (each for each in changes if not each.is_in_the_address):
        if how == "removed":
            words.append(f"it loses {name}")
        elif how == "added":
            words.append(f"it gains {name} with {shown(name, new.values[name])}")
        else:
            words.append(f"{name} is now {shown(name, new.values[name])}")
    return words


def address_in_words(old: BaselineRequest | None, new: ParsedRequest) -> list[str]:
    """The changes that neither a label nor a field shows."""
    words = []
    if (old.origin != new.origin) if old else new.is_out_of_scope:
        words.append(f"it goes to {new.run.secrets.remove(new.site)}")
    if old and {old.kind, new.kind} == {"page", "read"}:
        words.append("only one of the two opens a page")
    return words


def _field(
    name: str, change: Literal["added", "changed", "removed", "same"], value: ParsedValue
) -> RequestField:
    field = RequestField(name=name, change=change, type=_type_of(value.value))
    if reason := _why_hidden(name, value, is_changed=change != "same"):
        return field.copy_with(hidden=reason)

    limit = _MAX_UNCHANGED if change == "same" else _MAX_CHANGED
    text = value.run.secrets.scrub(value.text[: 2 * limit])
    text = _WRITTEN_AS_A_TOKEN.sub("(a token)", text)
    text = text.encode(errors="backslashreplace").decode()
    return field.copy_with(value=text[:limit], cut=max(len(value.text) - limit, 0))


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
    if _may_be_a_token(names, value):
        return _UNSAFE
    return _UNSAFE if not in_responses and value.run.may_reveal_a_secret(value.text) else ""


def _may_be_a_token(names: Sequence[str], value: ParsedValue) -> bool:
    """Whether the value looks random, and nothing shows that it is the id of a record.

    An id is a UUID, a part of the path, an option that a step chose, a value under a name such as
    `customer_id`, or a reference in capitals such as an IBAN.
    """
    if _type_of(value.value) != "text" or not looks_random(value.text):
        return False
    is_named_as_an_id = any(each.startswith(PATH) or _NAMES_AN_ID.search(each) for each in names)
    return not (is_named_as_an_id or value.is_from_a_step or _REFERENCE.fullmatch(value.text))


def _is_a_token(name: str, value: ParsedValue, *, is_of_interest: bool) -> bool:
    """Whether the field's name, or the way that the value is written, shows it to be a token.

    Looking random is enough in a header, and in a value that a reviewer has no need to see.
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
