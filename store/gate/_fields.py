"""The fields of a request: its query, the headers that a script set, and its body.

Nested encodings are parsed too, such as JSON inside a form field. Parsing loses nothing that a
server could act on, and a text that cannot be parsed is one field. Bytes that are not UTF-8 stay
distinct, as surrogate escapes.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from email.message import Message
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit
from xml.parsers import expat

from store.gate._protocols import KERNEL_PARTS, KERNEL_SOCKETS, UNCOMPARED_HEADERS
from store.gate._request import Request
from store.gate._shapes import MAX_SLOTS

MAX_FIELDS = 500
MAX_PARSED_BYTES = 2_000_000
MAX_NESTING = 8  # of one encoding in another

BODY = "(body)"
REST = "(the rest)"
# The prefixes of the names of fields that are not in the body.
PATH = "/"
QUERY = "?"
HEADER = "header "
COOKIE = "cookie "


class Value(NamedTuple):
    """The value of one field.

    The sort `literal` is a JSON value that is not a string, and `unread` is a body that the browser
    does not show. `opened` marks a nested text whose parts became fields of their own, and `text`
    then names its encoding, such as "json".
    """

    text: str
    sort: Literal["text", "literal", "unread", "opened"] = "text"


Field = tuple[str, Value]


class _Number(str):
    """A JSON number, as it was written."""


class _Members(list[tuple[str, Any]]):
    """A JSON object, with its repeated keys."""


def fields_of(request: Request, is_given: Callable[[str], bool]) -> dict[str, Value]:
    """Return the fields by name, such as `?page`, `header x-mode`, `items.0.id` and `tag#2`.

    `data>id` is the field `id` nested in the text of the field `data`. A text that the run itself
    gave to the page is never parsed further, whatever it looks like.
    """
    outer = [*_query(request.url), *_headers(request), *_body(request)]
    found = [each for field in outer for each in _opened(field, is_given, MAX_NESTING)]
    fields: dict[str, Value] = {}
    counts = Counter[str]()
    for name, value in found[:MAX_FIELDS]:
        counts[name] += 1
        fields[name if counts[name] == 1 else f"{name}#{counts[name]}"] = value
    if rest := found[MAX_FIELDS:]:
        fields[REST] = Value(repr(rest))
    return fields


def is_in_the_body(name: str) -> bool:
    return not name.startswith((PATH, QUERY, HEADER, COOKIE))


def form_name(name: str) -> str:
    """Return the `name` attribute behind a field, such as "tag" for `?tag#2`.

    The result is quoted as `field_name` would quote it.
    """
    return re.sub(r"^\?|[#>].*| \(file name\).*", "", name)


def top_level_name(name: str) -> str:
    return re.split(r"[.#>]", name)[0]


def json_fields(text: str) -> list[Field]:
    return _json(text) or []


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def field_name(name: str) -> str:
    """Quote a name such as "a.b", which could be taken for one that this module composes."""
    is_plain = re.fullmatch(r"[\w$:\[\]-]+", name) and not name.isdigit()
    return name if is_plain else json.dumps(name)


def _query(url: str) -> list[Field]:
    return [(QUERY + name, value) for name, value in _form(urlsplit(url).query)]


def _headers(request: Request) -> Iterator[Field]:
    for name, text in sorted(request.headers.items()):
        is_the_browsers = name == "accept" and (request.source != "script" or text == "*/*")
        if name == "content-type" and request.body == b"":
            continue
        if name == "content-type":
            yield HEADER + name, Value(text.partition(";")[0].strip().lower())
        elif not (is_the_browsers or UNCOMPARED_HEADERS.fullmatch(name)):
            yield HEADER + name, Value(text)


def _body(request: Request) -> list[Field]:
    body = request.body
    if body is None:
        return [(BODY, Value("", "unread"))]
    if request.source == "socket" and KERNEL_SOCKETS.search(request.url):
        body = _kernel_message(body) or body
    return _content(as_text(body), request.headers.get("content-type", ""), MAX_NESTING)


def _content(text: str, content_type: str, depth: int) -> list[Field]:
    header = Message()
    header["content-type"] = content_type
    boundary = header.get_boundary()
    if depth and boundary and (parts := _multipart(text, boundary, depth - 1)):
        return parts
    if len(text) <= MAX_PARSED_BYTES:
        if leaves := _json(text):
            return leaves
        if header.get_content_type() == "application/x-www-form-urlencoded":
            return _form(text)
    return [(BODY, Value(text))] if text else []


def _opened(field: Field, is_given: Callable[[str], bool], depth: int) -> Iterator[Field]:
    name, value = field
    may_nest = depth and value.sort == "text" and 1 < len(value.text) <= MAX_PARSED_BYTES
    for encoding, read in _NESTED.items() if may_nest else ():
        if (parts := read(value.text)) and not is_given(value.text):
            yield name, Value(encoding, "opened")
            for inner, each in parts:
                yield from _opened((f"{name}>{inner}", each), is_given, depth - 1)
            return
    yield field


def _form(text: str) -> list[Field]:
    pairs = parse_qsl(text, keep_blank_values=True, errors="surrogateescape")
    return [(field_name(name), Value(value)) for name, value in pairs]


def _nested_form(text: str) -> list[Field] | None:
    """Parse a text such as "a=1&b=2", or return None.

    It needs several keys. It may have no "+" or "%", with which two texts could parse the same.
    """
    pair = r"[\w.\[\]-]+=[^&=\s+%]*"
    return _form(text) if re.fullmatch(rf"{pair}(&{pair})+", text) else None


def _multipart(text: str, boundary: str, depth: int) -> list[Field] | None:
    before, *parts = ("\r\n" + text).split("\r\n--" + boundary)
    if before.strip() or not parts or parts.pop().rstrip() != "--":
        return None
    fields: list[Field] = []
    for index, part in enumerate(parts):
        head, _, content = part.partition("\r\n\r\n")
        fields += _form_part(head, content) or _other_part(f"(part {index})", head, content, depth)
    return fields


def _form_part(head: str, content: str) -> list[Field] | None:
    """Parse one field of a multipart form. Return None unless a browser would write it so."""
    names = re.fullmatch(
        r'\r\nContent-Disposition: form-data; name="([^"]*)"'
        r'(?:; filename="([^"]*)"\r\nContent-Type: .*)?',
        head,
    )
    if not names:
        return None
    name, filename = field_name(names[1]), names[2]
    if filename is None:
        return [(name, Value(content))]
    # The browser does not show the content of a file from disk, so its name is compared too.
    return [(f"{name} (file name)", Value(filename)), (name, Value(content))]


def _other_part(name: str, head: str, content: str, depth: int) -> list[Field]:
    content_type = re.search(r"(?im)^content-type:(.*)$", head)
    inner = _content(content, content_type[1].strip() if content_type else "", depth)
    headers = re.sub(r"(?i);\s*boundary=[^;\r]*", "", head)
    return [(name, Value(headers)), *((f"{name}>{key}", value) for key, value in inner)]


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
    if not channel.isalpha() or not all(_json(as_text(each)) for each in documents):
        return None
    parts = zip(KERNEL_PARTS, [b'"%s"' % channel, *documents], strict=True)
    return b'{%s,"buffers":[]}' % b",".join(b'"%s":%s' % part for part in parts)


def _json(text: str) -> list[Field] | None:
    """Return the leaves of a JSON object or list, or None if the text is neither.

    A socket's message may have a number in front, and a record separator at its end.
    """
    prefix = text.removesuffix(text.lstrip("0123456789"))
    document = text[len(prefix) :].rstrip("\x1e")
    if not document.lstrip().startswith(("{", "[")):
        return None
    try:
        data = json.loads(
            document,
            object_pairs_hook=_Members,
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=_Number,
        )
        leaves = list(_leaves(data, ()))
    except (ValueError, RecursionError):
        return None
    return [("(prefix)", Value(prefix)), *leaves] if prefix else leaves


def _leaves(data: Any, path: tuple[str, ...]) -> Iterator[Field]:
    name = ".".join(path) or BODY
    if isinstance(data, list) and not data:
        yield name, Value("{}" if isinstance(data, _Members) else "[]", "literal")
    elif isinstance(data, _Members):
        for key, item in data:
            yield from _leaves(item, (*path, field_name(key)))
    elif isinstance(data, list) and len(data) > MAX_SLOTS and all(type(n) is _Number for n in data):
        yield name, Value(f"[{','.join(data)}]", "literal")  # such as the bytes of a text
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _leaves(item, (*path, str(index)))
    elif isinstance(data, _Number):
        yield name, Value(str(data), "literal")
    elif isinstance(data, str):
        yield name, Value(data)
    else:
        yield name, Value(json.dumps(data), "literal")


def _xml(text: str) -> list[Field] | None:
    """Return each tag, attribute and text of an XML document, in order.

    Return None for a document with a DTD, a comment or the like, so that it is compared whole.
    """
    if not text.lstrip().startswith("<") or re.search(r"<!(?!\[CDATA\[)|<\?(?!xml )", text):
        return None
    fields: list[Field] = []
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(f"{field_name(tag)}({len(fields)})")
        name = ".".join(open_tags[-2:])
        fields.append((name, Value("tag", "opened")))
        fields.extend((f"{name}@{key}", Value(each)) for key, each in sorted(attributes.items()))

    def characters(data: str) -> None:
        fields.append((f"{open_tags[-1]}.text({len(fields)})", Value(data)))

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_tags.pop()
    parser.CharacterDataHandler = characters
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, UnicodeError):
        return None
    return fields


_NESTED: dict[str, Callable[[str], list[Field] | None]] = {
    "json": _json,
    "xml": _xml,
    "form": _nested_form,
}
