"""The fields of a request: its query, the headers that a script set, and its body.

Parsing loses nothing that a server could act on. What cannot be parsed is one field of bytes, and
bytes that are not UTF-8 stay distinct, as Python's surrogate escapes.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from email.message import Message
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from store.run.gate._protocols import IGNORED_HEADERS, KERNEL_PARTS, KERNEL_SOCKETS
from store.run.gate._request import Request

MAX_FIELDS = 500
MAX_PARSED_BYTES = 2_000_000
BODY = "(body)"
REST = "(the rest)"
CONTENT_TYPE = "header content-type"


class Value(NamedTuple):
    """A `literal` is a JSON value that is no string. `unread` is what the browser does not show."""

    text: str
    sort: Literal["text", "literal", "file", "unread"] = "text"


Field = tuple[str, Value]


class _Number(str):
    """A JSON number, as it was written."""


class _Members(list[tuple[str, Any]]):
    """A JSON object, with its repeated keys."""


def fields_of(request: Request) -> dict[str, Value]:
    """Names are like `?page`, `header x-mode`, `items.0.id`, and `tag#2` for a repeated one."""
    found = [*_query(request.url), *_headers(request), *_body(request)]
    fields: dict[str, Value] = {}
    counts = Counter[str]()
    for name, value in found[:MAX_FIELDS]:
        counts[name] += 1
        fields[name if counts[name] == 1 else f"{name}#{counts[name]}"] = value
    if rest := found[MAX_FIELDS:]:
        fields[REST] = Value(repr(rest))
    return fields


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _query(url: str) -> list[Field]:
    return [(f"?{name}", value) for name, value in _form(urlsplit(url).query)]


def _headers(request: Request) -> Iterator[Field]:
    for name, text in sorted(request.headers.items()):
        if name == "content-type":
            yield CONTENT_TYPE, Value(re.sub(r";\s*boundary=[^;]*", "", text))
        elif not IGNORED_HEADERS.fullmatch(name):
            yield f"header {name}", Value(text)


def _body(request: Request) -> list[Field]:
    body = request.body
    if body is None:
        return [(BODY, Value("", "unread"))]
    if not body:
        return []
    content_type = _header("content-type", request.headers.get("content-type", ""))
    boundary = content_type.get_boundary()
    if boundary and (parts := _multipart(body, boundary.encode())):
        return parts
    if len(body) <= MAX_PARSED_BYTES:
        if request.source == "socket" and KERNEL_SOCKETS.search(request.url):
            body = _kernel_message(body) or body
        if leaves := _json(body):
            return leaves
        if content_type.get_content_type() == "application/x-www-form-urlencoded":
            return _form(as_text(body))
    return [(BODY, Value(as_text(body)))]


def _form(text: str) -> list[Field]:
    pairs = parse_qsl(text, keep_blank_values=True, errors="surrogateescape")
    return [(_name(name), Value(value)) for name, value in pairs]


def _multipart(body: bytes, boundary: bytes) -> list[Field] | None:
    """None unless it is exactly as a browser writes it."""
    before, *parts = (b"\r\n" + body).split(b"\r\n--" + boundary)
    if before or not parts or parts.pop().rstrip() != b"--":
        return None
    fields: list[Field] = []
    for part in parts:
        head, _, content = part.partition(b"\r\n\r\n")
        names = re.fullmatch(
            r'\r\nContent-Disposition: form-data; name="([^"]*)"'
            r'(?:; filename="([^"]*)"\r\nContent-Type: .*)?',
            as_text(head),
        )
        if not names:
            return None
        name, filename = _name(names[1]), names[2]
        if filename is None:
            fields.append((name, Value(as_text(content))))
        else:
            fields.append((f"{name} (file name)", Value(filename)))
            fields.append((name, Value(as_text(content), "file")))
    return fields


def _kernel_message(frame: bytes) -> bytes | None:
    """Jupyter's binary framing, as the JSON message that it stands for.

    It starts with a count and that many offsets, of 8 bytes each. The parts lie between those.
    """
    numbers = [int.from_bytes(frame[at : at + 8], "little") for at in range(0, 56, 8)]
    count, *offsets = numbers
    is_whole = offsets[0] == 56 and offsets[-1] == len(frame) and offsets == sorted(offsets)
    if count != len(KERNEL_PARTS) + 1 or not is_whole:
        return None
    channel, *documents = (frame[start:end] for start, end in itertools.pairwise(offsets))
    if not channel.isalpha() or not all(map(_json, documents)):
        return None
    parts = zip(KERNEL_PARTS, [b'"%s"' % channel, *documents], strict=True)
    return b'{%s,"buffers":[]}' % b",".join(b'"%s":%s' % part for part in parts)


def _json(body: bytes) -> list[Field] | None:
    """A socket's message may have a number in front, for its type or its place in line."""
    document = body.lstrip(b"0123456789")
    prefix = as_text(body.removesuffix(document))
    try:
        data = json.loads(
            document.decode(),
            object_pairs_hook=_Members,
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=_Number,
        )
        leaves = list(_leaves(data, ())) if isinstance(data, list) else None
    except (ValueError, RecursionError):
        return None
    return [("(prefix)", Value(prefix)), *leaves] if prefix and leaves else leaves


def _leaves(data: Any, path: tuple[str, ...]) -> Iterator[Field]:
    name = ".".join(path) or BODY
    if isinstance(data, list) and not data:
        yield name, Value("{}" if isinstance(data, _Members) else "[]", "literal")
    elif isinstance(data, _Members):
        for key, item in data:
            yield from _leaves(item, (*path, _name(key)))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _leaves(item, (*path, str(index)))
    elif isinstance(data, _Number):
        yield name, Value(str(data), "literal")
    elif isinstance(data, str):
        yield name, Value(data)
    else:
        yield name, Value(json.dumps(data), "literal")


def _name(name: str) -> str:
    """Quoted if it could be taken for a name that this module puts together."""
    is_plain = re.fullmatch(r"[\w$:\[\]-]+", name) and not name.isdigit()
    return name if is_plain else json.dumps(name)


def _header(name: str, value: str) -> Message:
    message = Message()
    message[name] = value
    return message
