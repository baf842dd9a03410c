"""Placeholders, and the form in which names are compared."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from store.program._selector import fill_selector

T = TypeVar("T")

PARAM_NAME = r"(?:[^\W\d\U00010000-\U0010ffff])(?:[^\W\U00010000-\U0010ffff]|-){0,99}"
ANY_NUMBER = "{{#}}"
_NUMBER = r"\d+(?:[.,' ]\d+)*[kK]?\+?"
_LITERAL_BRACES = "{{'{{'}}"
# A literal "{{#}}" in a name or text that has been filled in. It does not match a number.
_NOT_ANY_NUMBER = _LITERAL_BRACES + "#}}"
_PLACEHOLDER = re.compile(r"\{\{\s*(" + PARAM_NAME + r")\s*\}\}|" + re.escape(_LITERAL_BRACES))
# Icon-font glyphs, soft hyphens and zero-width spaces: nobody can see or type them.
_UNSEEN = re.compile("[\ue000-\uf8ff\u00ad\u200b\ufeff]")
# Letters of scripts that put spaces between words: "mallard" is not a part of "mallards".
_LETTER = "[0-9A-Za-z\u00c0-\u024f\u0370-\u04ff]"


def tidy(text: str) -> str:
    return " ".join(_UNSEEN.sub("", unicodedata.normalize("NFC", text)).split())


def with_any_number(text: str) -> re.Pattern[str]:
    """A pattern for the text, in which {{#}} stands for a number."""
    parts = (
        re.escape(each.replace(_NOT_ANY_NUMBER, ANY_NUMBER)) for each in text.split(ANY_NUMBER)
    )
    return re.compile(f"(?:{_NUMBER}|{re.escape(ANY_NUMBER)})".join(parts))


def without_numbers(text: str) -> str:
    return re.sub(_NUMBER, ANY_NUMBER, text)


def placeholders(text: str) -> set[str]:
    return {name for name in _PLACEHOLDER.findall(text) if name}


def literal(text: str) -> str:
    """Escape a text, so that a "{{" from a site is not taken for a placeholder."""
    return text.replace("{{", _LITERAL_BRACES)


def templated(text: str, values: Mapping[str, str]) -> str:
    """A template that fills in to `text`, with a placeholder wherever one of the values stands."""
    names = {tidy(value): name for name, value in sorted(values.items()) if tidy(value)}
    if not names:
        return literal(text)
    choices = "|".join(
        (f"(?<!{_LETTER})" if re.match(_LETTER, value) else "")
        + re.escape(value)
        + (f"(?!{_LETTER})" if re.match(_LETTER, value[-1]) else "")
        for value in sorted(names, key=len, reverse=True)
    )
    parts = re.split(f"({choices})", text)
    return "".join("{{" + names[p] + "}}" if i % 2 else literal(p) for i, p in enumerate(parts))


def pieces(template: str) -> Iterator[tuple[str, str | None]]:
    """Yield each literal part of a template, with the name of the placeholder after it."""
    start = 0
    for match in _PLACEHOLDER.finditer(template):
        yield template[start : match.start()] + ("" if match[1] else "{{"), match[1]
        start = match.end()
    yield template[start:], None


def as_name(text: str) -> str:
    """The nearest thing to `text` that can name a parameter."""
    name = re.sub(r"[\W\U00010000-\U0010ffff]+", "_", text).strip("_")[:60]
    return name if re.fullmatch(PARAM_NAME, name) else f"value_{name}".rstrip("_")


def fill_text(template: str, values: Mapping[str, str]) -> str:
    """Fill in the placeholders in one pass, so a value that looks like one stays as it is."""
    return _PLACEHOLDER.sub(lambda m: values.get(m[1], m[0]) if m[1] else "{{", template)


def fill_url(template: str, values: Mapping[str, str]) -> str:
    """Fill in a URL. Values in a "user:password@" part are percent-encoded."""
    login = re.match(r"https?://[^/?#@]*@", template, re.IGNORECASE)
    head = login[0] if login else ""
    escaped = {name: quote(value, safe=":%") for name, value in values.items()} if head else {}
    return fill_text(head, escaped) + fill_text(template.removeprefix(head), values)


def fill(part: T, values: Mapping[str, str]) -> T:
    """Fill in the placeholders in every string of a model, dict or tuple.

    A "{{#}}" inside a value stays plain text, and does not come to match any number.
    """

    def fill_pattern(template: str) -> str:
        parts = (fill_text(each, values) for each in template.split(ANY_NUMBER))
        return ANY_NUMBER.join(each.replace(ANY_NUMBER, _NOT_ANY_NUMBER) for each in parts)

    def fill_a_selector(template: str) -> str:
        used = {name: values[name] for name in placeholders(template) if name in values}
        return fill_selector(template, used, fill_text)

    special: dict[str, Callable[[str], str]] = {"url": lambda text: fill_url(text, values)}
    special |= dict.fromkeys(("name", "text", "has_text", "no_text"), fill_pattern)
    special |= dict.fromkeys(("selector", "or_selector"), fill_a_selector)
    return map_text(part, lambda text: fill_text(text, values), special=special)


def map_text(
    part: T,
    change: Callable[[str], str],
    keep: Container[str] = (),
    special: Mapping[str, Callable[[str], str]] = {},
) -> T:
    """A copy of a model, dict, tuple or string with its strings changed.

    A model's fields in `keep` stay, and those in `special` have a change of their own.
    """
    result: Any = part
    if isinstance(part, str):
        result = change(part)
    elif isinstance(part, tuple):
        result = tuple(map_text(item, change, keep, special) for item in part)
    elif isinstance(part, dict):
        result = {key: map_text(item, change, keep, special) for key, item in part.items()}
    elif isinstance(part, BaseModel):
        changed: dict[str, object] = {}
        for key, old in vars(part).items():
            if old and key not in keep:
                new = map_text(old, special.get(key, change), keep, special)
                changed |= {key: new} if new != old else {}
        result = part.model_copy(update=changed) if changed else part
    return result  # type: ignore[no-any-return]


def strings(part: object, path: tuple[str | int, ...] = ()) -> Iterator[tuple[Any, str]]:
    """Every string in a model, dict, tuple or list, with its path."""
    if isinstance(part, str):
        yield path, part
    elif isinstance(part, tuple | list):
        for index, item in enumerate(part):
            yield from strings(item, (*path, index))
    elif isinstance(part, BaseModel | dict):
        for key, item in (part if isinstance(part, dict) else vars(part)).items():
            if item:
                yield from strings(item, (*path, key))


def parameters_in(part: object) -> set[str]:
    return {name for _, text in strings(part) for name in placeholders(text)}
