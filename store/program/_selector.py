"""A target's selector as a chain of typed parts. docs/format.md describes the syntax.

A program stores the string, so its digest does not depend on this module. The page script gets the
parts as JSON, and tells them apart by `kind`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

from store.program._target import ROLES


@dataclass(frozen=True)
class TextMatch:
    """`"the whole text"`, `"a part in any case"i`, or `/a pattern/flags` if `flags` is not None."""

    text: str
    is_whole: bool = False
    flags: str | None = None

    def __str__(self) -> str:
        if self.flags is not None:
            return "/" + self.text.replace(">>", r"\x3e\x3e") + "/" + self.flags
        return _quoted(self.text) + ("" if self.is_whole else "i")


@dataclass(frozen=True)
class Css:
    css: str
    has_prefix: bool = field(default=False, compare=False)  # as in `css=frame`, which needs it
    kind: Literal["css"] = "css"


@dataclass(frozen=True)
class XPath:
    path: str
    kind: Literal["xpath"] = "xpath"


@dataclass(frozen=True)
class ByRole:
    role: str
    kind: Literal["role"] = "role"


@dataclass(frozen=True)
class ByText:
    kind: Literal["text", "label", "name", "has-text", "has-not-text"]
    match: TextMatch


@dataclass(frozen=True)
class Nested:
    kind: Literal["has", "has-not", "and", "or"]
    selector: "Selector"


@dataclass(frozen=True)
class Nth:
    position: int | str  # a string has a placeholder that is not filled in yet
    kind: Literal["nth"] = "nth"


@dataclass(frozen=True)
class ByVisibility:
    is_visible: bool
    kind: Literal["visible"] = "visible"


@dataclass(frozen=True)
class InDocument:
    kind: Literal["frame", "page"]


@dataclass(frozen=True)
class Malformed:
    """A part such as `text=Save`, which lacks its quotes. Using it is an error."""

    written: str
    kind: Literal["malformed"] = "malformed"


SelectorPart = Css | XPath | ByRole | ByText | Nested | Nth | ByVisibility | InDocument | Malformed
Selector = tuple[SelectorPart, ...]
FRAME, PAGE, ANYTHING = InDocument("frame"), InDocument("page"), Css("*")

_XPATH = re.compile(r"xpath=|\(*/")
# A pattern may have unpaired quotes and brackets, so a part with one is recognised as a whole.
_PATTERN_PART = re.compile(
    r"(?!xpath=)[a-z-]+=/(?:\\.|\[(?:\\.|[^\]\\])*+\]|[^\\\[])*?/[a-z]*(?=\s+>>\s|\s*\Z)",
    re.DOTALL,
)
_CSS_STRING = re.compile(r"""("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')""", re.DOTALL)
_XPATH_STRING = re.compile(r"""("[^"]*"|'[^']*')""")
_DELIMITER = r"(?P<open>[(\[])|(?P<close>[)\]])|(?P<end>\s+>>\s+|\s*\Z)|\s+"
_TOKEN = re.compile(rf"""\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|{_DELIMITER}""", re.DOTALL)
_XPATH_TOKEN = re.compile(rf""""[^"]*"|'[^']*'|{_DELIMITER}""")  # XPath has no escapes


def parse_selector(written: str | None) -> Selector:
    """Never raises: a part that cannot be read is `Malformed`. CSS and XPath are not checked."""
    return tuple(map(_parse_part, _split(written or "")))


def write_selector(parts: Iterable[SelectorPart]) -> str:
    return " >> ".join(map(_write_part, parts))


def why_malformed(selector: Selector) -> str | None:
    """Name the first part that cannot be read. CSS and XPath are left to the browser."""
    for before, part in pairwise((PAGE, *selector)):
        is_a_filter = isinstance(part, ByText) and part.kind not in ("text", "label")
        if is_a_filter and isinstance(before, InDocument):
            return f"`{_write_part(part)}` is not a valid selector: it needs a part to filter."
    return next(map(_why_unreadable, _malformed_parts(selector)), None)


def split_at_quotes(part: Css | XPath) -> list[str]:
    """The written part in pieces. Every second one is a string, with its quotes."""
    return (_CSS_STRING if isinstance(part, Css) else _XPATH_STRING).split(_write_part(part))


def fill_selector(
    written: str, values: Mapping[str, str], fill_text: Callable[[str, Mapping[str, str]], str]
) -> str:
    """Fill in placeholders so that a value inside quotes stays text, such as `5" disk`."""
    in_css = {name: _for_a_css_string(value) for name, value in values.items()}
    if in_css == values:
        return fill_text(written, values)

    def fill(text: str) -> str:
        return fill_text(text, values)

    def filled(part: SelectorPart) -> str:
        match part:
            case ByText(kind, text) if text.flags is None:
                return f"{kind}={replace(text, text=fill(text.text))}"
            case Nested():
                return f"{part.kind}={_quoted(' >> '.join(map(filled, part.selector)))}"
            case Css():
                pieces = enumerate(split_at_quotes(part))
                return "".join(fill_text(each, in_css if at % 2 else values) for at, each in pieces)
            case XPath():
                pieces = enumerate(split_at_quotes(part))
                return "".join(
                    _as_an_xpath_string(fill(each[1:-1])) if at % 2 else fill(each)
                    for at, each in pieces
                )
        return fill(_write_part(part))

    return " >> ".join(map(filled, parse_selector(written)))


def split_at_last_frame(selector: Selector) -> tuple[Selector, Selector]:
    """The parts that find the innermost frame's element, if any, and the parts inside the frame."""
    for index in range(len(selector) - 2, 0, -1):
        if selector[index] == FRAME:
            return selector[:index], selector[index + 1 :]
    return (), selector


def container_of(selector: Selector) -> Selector:
    """`form` for `form >> *`, which only says where to look. Empty for any other selector."""
    return selector[:-1] if selector[-1:] == (ANYTHING,) else ()


def _malformed_parts(selector: Selector) -> Iterator[Malformed]:
    """A part that ends in a placeholder is left out, since the value may make it valid."""
    for part in selector:
        if isinstance(part, Malformed) and not part.written.endswith("}}"):
            yield part
        elif isinstance(part, Nested):
            yield from _malformed_parts(part.selector)


def _why_unreadable(part: Malformed) -> str:
    example = 'role=button >> name="Save" >> nth=0'
    return f"`{part.written}` is not a valid selector. Write parts as in `{example}`."


def _split(written: str) -> Iterator[str]:
    """Cuts at each ` >> ` that is outside quotes, brackets and patterns."""
    start = 0
    while start < len(written):
        pattern, depth = _PATTERN_PART.match(written, start), 0
        tokens = _XPATH_TOKEN if _XPATH.match(written, start) else _TOKEN
        for token in tokens.finditer(written, pattern.end() if pattern else start):
            depth += (token.lastgroup == "open") - (token.lastgroup == "close")
            if token.lastgroup == "end" and (depth <= 0 or token.end() == len(written)):
                yield written[start : token.start()]
                start = token.end()
                break


def _parse_part(written: str) -> SelectorPart:
    if _XPATH.match(written):
        return XPath(written.removeprefix("xpath="))
    kind: Any
    kind, equals, value = written.partition("=")
    if not equals:
        return InDocument(kind) if kind in ("frame", "page") else Css(written)
    try:
        match kind:
            case "css":
                return Css(value, has_prefix=True)
            case "role":
                is_valid = value in ROLES or value.startswith("{{")
                return ByRole(value) if is_valid else Malformed(written)
            case "text" | "label" | "name" | "has-text" | "has-not-text":
                return ByText(kind, _parse_text(value))
            case "has" | "has-not" | "and" | "or":
                inner = parse_selector(_unquoted(value))
                return Nested(kind, inner) if inner else Malformed(written)
            case "nth":
                return Nth(value if "{{" in value else int(value))
            case "visible":
                is_valid = value in ("true", "false")
                return ByVisibility(value == "true") if is_valid else Malformed(written)
    except ValueError:
        return Malformed(written)
    return Malformed(written) if re.fullmatch(r"[\w-]+", kind) else Css(written)  # as `id=save`


def _parse_text(written: str) -> TextMatch:
    if pattern := re.fullmatch(r"/(.*)/([a-z]*)", written, re.DOTALL):
        return TextMatch(pattern[1], flags=pattern[2])
    return TextMatch(_unquoted(written.removesuffix("i")), is_whole=not written.endswith("i"))


def _write_part(part: SelectorPart) -> str:
    match part:
        case Css(css, has_prefix):
            return f"css={css}" if has_prefix else css
        case XPath(value) | ByRole(value):
            return f"{part.kind}={value}"
        case ByText(kind, text):
            return f"{kind}={text}"
        case Nested():
            return f"{part.kind}={_quoted(write_selector(part.selector))}"
        case Nth(position):
            return f"nth={position}"
        case ByVisibility(is_visible):
            return f"visible={json.dumps(is_visible)}"
        case InDocument():
            return part.kind
        case Malformed(written):
            return written


def _quoted(text: str) -> str:
    """Stored imports have `>>` escaped, so importing the same trace again must escape it too."""
    return json.dumps(text, ensure_ascii=False).replace(">>", r"\u003e\u003e")


def _for_a_css_string(text: str) -> str:
    escaped = re.sub(r"""["'\\]""", r"\\\g<0>", text)
    return re.sub(r"[\x00-\x1f]", lambda control: f"\\{ord(control[0]):06x} ", escaped)


def _as_an_xpath_string(text: str) -> str:
    """XPath has no escapes, so a text with double quotes is joined from pieces."""
    pieces = [f'"{each}"' for each in text.split('"')]
    return pieces[0] if len(pieces) == 1 else "concat(" + """, '"', """.join(pieces) + ")"


def _unquoted(written: str) -> str:
    if not written.lstrip().startswith('"'):
        raise ValueError("not a JSON string")
    return str(json.loads(written))
