"""From Playwright's selectors to those of docs/format.md, part by part."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from store.files.imports._draft import Unsupported
from store.program import ROLES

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
_STATES = {
    "checked": ":checked,[aria-checked=true]",
    "disabled": ':disabled,[aria-disabled="true"],[aria-disabled="true"] *',
    "expanded": "[aria-expanded=true]",
    "pressed": "[aria-pressed=true]",
    "selected": "option:checked,[aria-selected=true]",
}
_KNOWN_BY = ("name", "text", "label", "css", "placeholder", "alt", "title")
_BY_ATTRIBUTE = ("id", "data-testid", "data-test-id", "data-test")


class Text(NamedTuple):
    """What a locator asks of a text. `flags` is set for a regular expression."""

    text: str
    is_whole: bool = False
    flags: str | None = None

    def __str__(self) -> str:
        if self.flags is not None:
            return "/" + self.text.replace(">>", r"\x3e\x3e") + "/" + self.flags
        return quoted(self.text) + ("" if self.is_whole else "i")


class Part(NamedTuple):
    """`written` is in our own syntax. `by` and `text` say what a person found the element by."""

    written: str
    by: str = ""
    text: Text | None = None


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace(">>", r"\u003e\u003e")


def joined(parts: list[Part]) -> str:
    return " >> ".join(each.written for each in parts)


def in_state(state: str, wanted: bool = True) -> Part:
    return fitting(_STATES[state] if wanted else f":not({_STATES[state]})")


def fitting(css: str) -> Part:
    return Part(f"and={quoted(css)}")


def with_attribute(name: str, text: Text) -> str:
    if text.flags is not None or not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise Unsupported("no target matches an attribute by a pattern")
    value = re.sub(r'["\\>\x00-\x1f]', lambda found: f"\\{ord(found[0]):x} ", text.text)
    return f'[{name}="{value}"]' if text.is_whole else f'[{name}*="{value}" i]'


def parts_of(selector: str, *, is_nested: bool = False) -> list[Part]:
    parts: list[Part] = []
    for each in _PART.findall(selector):
        parts += _translated(each.strip(), is_inside=is_nested or bool(parts))
    return parts


def keys_of(selector: str) -> tuple[str, ...]:
    """By which a locator in a trace is known again in the source.

    The source does not show the attribute for test ids, nor how a pattern is sent.
    """

    def key(part: Part) -> str:
        if part.text and part.by not in _KNOWN_BY:
            return f"test id={part.text}"
        return re.sub(r"(?s)^(name|text|label|has-text|has-not-text)=/.*", r"\1=/", part.written)

    return tuple(map(key, parts_of(selector)))


def _translated(part: str, *, is_inside: bool) -> list[Part]:
    if re.match(r"\(*//|\.\.", part):
        part = f"xpath={part}"
    elif re.fullmatch(_QUOTED, part):
        part = f"text={part}"
    found = _ENGINE.fullmatch(part)
    engine, body = found.groups() if found else ("css", part)
    match engine:
        case "css":
            return list(_css(body))
        case "xpath":  # in Playwright, even a path from the root starts at the element before
            return [Part("xpath=" + ("." if is_inside and body.startswith("/") else "") + body)]
        case "role":
            return list(_role(body))
        case "text" | "label":
            return [Part(f"{engine}={_text(body)}", engine, _text(body))]
        case "has-text" | "has-not-text":
            return [Part(f"{engine}={_text(body)}")]
        case "attr" | "testid" if option := _OPTION.fullmatch(body):
            return [Part(with_attribute(option[1], _text(option[2])), option[1], _text(option[2]))]
        case _ if engine in _BY_ATTRIBUTE:
            return [Part(with_attribute(engine, Text(body, is_whole=True)))]
        case "has" | "has-not" | "and" | "or":
            inner = parts_of(json.loads(body), is_nested=engine.startswith("has"))
            if Part("frame") not in inner:
                return [Part(f"{engine}={quoted(joined(inner))}")]
        case "chain":
            return parts_of(json.loads(body), is_nested=True)
        case "nth" | "visible":
            return [Part(f"{engine}={body}")]
        case "control" if body == "enter-frame":
            return [Part("frame")]
        case "describe":
            return []
    raise Unsupported(f"no target can say what its locator does ({engine})")


def _role(body: str) -> Iterator[Part]:
    role = body.partition("[")[0].strip()
    if role not in ROLES:
        raise Unsupported("its locator has a role that WAI-ARIA 1.2 does not know")
    options = dict(_OPTION.findall(body))
    name = options.pop("name", None)
    yield Part(f"role={role}", "role")
    if name:
        yield Part(f"name={_text(name)}", "name", _text(name))
    for key, value in options.items():
        if key in _STATES and value in ("", "true", "false"):
            yield in_state(key, value != "false")
        elif key == "level" and value.isdecimal():
            yield fitting(f'h{value}:not([aria-level]),[aria-level="{value}"]')
        else:
            raise Unsupported(f"no target can say what its locator does ({key})")


def _css(css: str) -> Iterator[Part]:
    """Playwright's own pseudo-classes become parts of their own, where they end a compound."""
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
        yield Part(re.sub(r"^\s*>", ":scope >", css).strip(), "css", Text(css, is_whole=True))
        return
    yield Part(next(_css(before if before[-1:].strip() else before + "*")).written)
    if not found[1]:
        yield Part("visible=true")
    else:
        text = Text(_text(found[2]).text, is_whole=found[1] == "text-is")
        yield Part(f"has-text={text}") if found[1] == "has-text" else fitting(f"text={text}")
    rest = list(_css(after)) if after.strip() else []
    if after.startswith(":"):  # it goes on about the same element
        if not _PSEUDO.match(after):
            raise Unsupported("its CSS has one of Playwright's own pseudo-classes inside it")
        rest = rest[1:]
    yield from (Part(each.written) for each in rest)


def _text(written: str) -> Text:
    if re.fullmatch(_REGEX, written):
        source, _, flags = written[1:].rpartition("/")
        return Text(source, flags=flags)
    if not re.fullmatch(_TEXT, written, re.S):
        return Text(written)  # as in text=Save
    content = written.rstrip("is")[1:-1]
    try:
        text = json.loads(f'"{content}"')
    except ValueError:  # it is escaped as in CSS
        text = re.sub(r"\\(.)", r"\1", content)
    return Text(text, is_whole=not written.endswith("i"))
