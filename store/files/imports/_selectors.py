"""Translating Playwright's selectors into those of docs/format.md, part by part."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from store.files.imports._draft import Unsupported
from store.program import (
    FRAME,
    ROLES,
    ByRole,
    ByText,
    ByVisibility,
    Css,
    Nested,
    SelectorPart,
    TextMatch,
    XPath,
    parse_selector,
    write_selector,
)

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_REGEX = r"/(?:[^/\\\[]|\\.|\[(?:[^\]\\]|\\.)*\])+/[a-z]*"
_TEXT = rf"(?:{_QUOTED})[is]?|{_REGEX}"
_PART = re.compile(rf"(?:(?<==){_REGEX}(?=\]|\s*>>|$)|{_QUOTED}|\\.|[^>]|(?<!>)>(?!>))+", re.S)
_ENGINE = re.compile(r"(?:internal:)?([a-z][a-z-]*)=(.*)", re.S)
_OPTION = re.compile(rf"\[([\w:, -]+)(?:=({_TEXT}|[^\]]*))?\]", re.S)
_PSEUDO = re.compile(rf":(?:(has-text|text|text-is)\(\s*({_QUOTED})\s*\)|visible\b)")
_ONLY_IN_PLAYWRIGHT = re.compile(
    r":(has-text|text|visible|nth-match|light|near|above|below|left-of|right-of)\b"
)
ENTER_FRAME = "internal:control=enter-frame"
_STATES = {
    "checked": ":checked,[aria-checked=true]",
    "disabled": ':disabled,[aria-disabled="true"],[aria-disabled="true"] *',
    "expanded": "[aria-expanded=true]",
    "pressed": "[aria-pressed=true]",
    "selected": "option:checked,[aria-selected=true]",
}
_KNOWN_BY = ("name", "text", "label", "css", "placeholder", "alt", "title")
_BY_ATTRIBUTE = ("id", "data-testid", "data-test-id", "data-test")


class Part(NamedTuple):
    """A translated part. `by` and `text` say how the test found the element, such as by a label."""

    ours: SelectorPart
    by: str = ""
    text: TextMatch | None = None


def joined(parts: list[Part]) -> str:
    return write_selector(each.ours for each in parts)


def in_state(state: str, wanted: bool = True) -> Part:
    return also_matching(_STATES[state] if wanted else f":not({_STATES[state]})")


def also_matching(css: str) -> Part:
    return Part(Nested("and", (Css(css),)))


def with_attribute(name: str, text: TextMatch) -> str:
    if text.flags is not None or not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise Unsupported("no target matches an attribute by a pattern")
    value = re.sub(r'["\\>\x00-\x1f]', lambda found: f"\\{ord(found[0]):x} ", text.text)
    return f'[{name}="{value}"]' if text.is_whole else f'[{name}*="{value}" i]'


def split_playwright(selector: str) -> list[str]:
    """The parts of a selector in Playwright's syntax, where `>>` needs no spaces around it."""
    return [each.strip() for each in _PART.findall(selector)]


def inside_last_frame(selector: str) -> str:
    """The end of a Playwright selector, from where it enters its last frame."""
    parts = split_playwright(selector)
    entries = [index + 1 for index, each in enumerate(parts) if each == ENTER_FRAME]
    return " >> ".join(parts[max(entries, default=0) :])


def parts_of(selector: str, *, is_nested: bool = False) -> list[Part]:
    parts: list[Part] = []
    for each in split_playwright(selector):
        parts += _translated(each, is_inside=is_nested or bool(parts))
    return parts


def keys_of(selector: str) -> tuple[str, ...]:
    """A Playwright selector in a form that lets a traced locator be compared with source code.

    The name of the test id attribute and the text of a pattern are left out, since the source does
    not show them as the trace does.
    """

    def key(part: Part) -> str:
        if part.text and part.by not in _KNOWN_BY:
            return f"test id={part.text}"
        if isinstance(part.ours, ByText) and part.ours.match.flags is not None:
            return f"{part.ours.kind}=/"
        return joined([part])

    return tuple(map(key, parts_of(selector)))


def _translated(part: str, *, is_inside: bool) -> list[Part]:
    if re.match(r"\(*//|\.\.", part):
        part = f"xpath={part}"
    elif re.fullmatch(_QUOTED, part):
        part = f"text={part}"
    found = _ENGINE.fullmatch(part)
    engine: Any
    engine, body = found.groups() if found else ("css", part)
    match engine:
        case "css":
            return list(_css(body))
        case "xpath":  # in Playwright, even a path from the root starts at the element before
            return [Part(XPath(f".{body}" if is_inside and body.startswith("/") else body))]
        case "role":
            return list(_role(body))
        case "text" | "label":
            return [Part(ByText(engine, _text(body)), engine, _text(body))]
        case "has-text" | "has-not-text":
            return [Part(ByText(engine, _text(body)))]
        case "attr" | "testid" if option := _OPTION.fullmatch(body):
            text = _text(option[2])
            return [Part(Css(with_attribute(option[1], text)), option[1], text)]
        case _ if engine in _BY_ATTRIBUTE:
            return [Part(Css(with_attribute(engine, TextMatch(body, is_whole=True))))]
        case "has" | "has-not" | "and" | "or":
            inner = parts_of(json.loads(body), is_nested=engine.startswith("has"))
            if Part(FRAME) not in inner:
                return [Part(Nested(engine, tuple(each.ours for each in inner)))]
        case "chain":
            return parts_of(json.loads(body), is_nested=True)
        case "nth" | "visible":
            return list(map(Part, parse_selector(f"{engine}={body}")))
        case "control" if body == "enter-frame":
            return [Part(FRAME)]
        case "describe":
            return []
    raise Unsupported(f"its locator uses a feature that targets lack ({engine})")


def _role(body: str) -> Iterator[Part]:
    role = body.partition("[")[0].strip()
    if role not in ROLES:
        raise Unsupported("its locator has a role that WAI-ARIA 1.2 does not know")
    options = dict(_OPTION.findall(body))
    name = options.pop("name", None)
    yield Part(ByRole(role), "role")
    if name:
        yield Part(ByText("name", _text(name)), "name", _text(name))
    for key, value in options.items():
        if key in _STATES and value in ("", "true", "false"):
            yield in_state(key, value != "false")
        elif key == "level" and value.isdecimal():
            yield also_matching(f'h{value}:not([aria-level]),[aria-level="{value}"]')
        else:
            raise Unsupported(f"its locator uses a feature that targets lack ({key})")


def _css(css: str) -> Iterator[Part]:
    """Translates CSS. A trailing `:has-text()`, `:text()` or `:visible` becomes a separate part."""
    found = _PSEUDO.search(css)
    before = css[: found.start()] if found else css
    bare = re.sub(_QUOTED, "", before)
    after = css[found.end() :] if found else ""
    is_nested = bare.count("(") != bare.count(")")
    has_alternatives = "," in re.sub(_QUOTED, "", css)
    is_tangled = is_nested or has_alternatives or after[:1] not in ("", " ", ":")
    if _ONLY_IN_PLAYWRIGHT.search(bare) or (found and is_tangled):
        raise Unsupported("its CSS has one of Playwright's own pseudo-classes inside it")
    if not found:
        scoped = re.sub(r"^\s*>", ":scope >", css).strip()
        yield Part(Css(scoped), "css", TextMatch(css, is_whole=True))
        return
    yield Part(next(_css(before if before[-1:].strip() else before + "*")).ours)
    if not found[1]:
        yield Part(ByVisibility(is_visible=True))
    else:
        text = TextMatch(_text(found[2]).text, is_whole=found[1] == "text-is")
        own_text = Nested("and", (ByText("text", text),))
        yield Part(ByText("has-text", text) if found[1] == "has-text" else own_text)
    rest = list(_css(after)) if after.strip() else []
    if after.startswith(":"):  # another pseudo-class of the same element
        if not _PSEUDO.match(after):
            raise Unsupported("its CSS has one of Playwright's own pseudo-classes inside it")
        rest = rest[1:]
    yield from (Part(each.ours) for each in rest)


def _text(written: str) -> TextMatch:
    if re.fullmatch(_REGEX, written):
        source, _, flags = written[1:].rpartition("/")
        return TextMatch(source, flags=flags)
    if not re.fullmatch(_TEXT, written, re.S):
        return TextMatch(written)  # as in text=Save
    content = written.rstrip("is")[1:-1]
    try:
        text = json.loads(f'"{content}"')
    except ValueError:  # it is escaped as in CSS
        text = re.sub(r"\\(.)", r"\1", content)
    return TextMatch(text, is_whole=not written.endswith("i"))
