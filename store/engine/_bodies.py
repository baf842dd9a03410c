"""The fields of a request: its query, and its form, multipart or JSON body."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from email.parser import BytesParser
from email.policy import HTTP
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from store.engine._protocols import Request

MAX_FIELDS = 500
_MAX_PARSED = 2_000_000


def fields_of(request: Request) -> dict[str, str]:
    """A nested or repeated name has dots, as in `items.0.id`. Any other body is one field."""
    query = parse_qsl(urlsplit(request.url).query, keep_blank_values=True)
    found, seen = dict[str, str](), Counter[str]()
    pairs = [*((f"?{key}", value) for key, value in query), *_body(request)]
    for key, value in pairs[:MAX_FIELDS]:
        found[f"{key}.{seen[key]}" if seen[key] else key] = value
        seen[key] += 1
    return found | ({"(the rest)": repr(pairs[MAX_FIELDS:])} if pairs[MAX_FIELDS:] else {})


def _body(request: Request) -> Iterable[tuple[str, str]]:
    body, kind = request.body, request.content_type.lower()
    if not body:
        return []
    if kind.startswith("multipart/"):
        head = f"Content-Type: {request.content_type}\r\n\r\n".encode()
        parts: Any = BytesParser(policy=HTTP).parsebytes(head + body).iter_parts()
        return [
            (str(part.get_param("name", header="content-disposition")), _content(part))
            for part in parts
        ]
    text = body.decode(errors="replace")
    if len(text) < _MAX_PARSED:
        with contextlib.suppress(ValueError, RecursionError):
            # A socket's message may have a number in front, for its type or its place in line.
            if isinstance(data := json.loads(text.lstrip("0123456789")), dict | list):
                return list(_leaves(data, ""))
        if "urlencoded" in kind:
            return parse_qsl(text, keep_blank_values=True)
    return [("(body)", text)]


def _content(part: Any) -> str:
    """A file's name and content come from outside the program, so only that there is one counts."""
    if part.get_filename() is not None:
        return "(a file)" if part.get_filename() else ""
    return str((part.get_payload(decode=True) or b"").decode(errors="replace"))


def _leaves(data: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict | list):
        for name, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, data if isinstance(data, str) else "" if data is None else json.dumps(data)
