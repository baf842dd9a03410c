"""The string in a locator of a test's source, in any of Playwright's four languages."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from store.program import Target, fill

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\\n]|\\.)*`"""
_COMMENT = {"python": r"#.*"}
_USUAL_COMMENT = r"//.*|/\*.*?\*/"
_LONGEST_STATEMENT = 20  # lines
# What stands before the string, for each way of finding an element.
_LEADS = {
    "name": r"\b(name\s*[:=]|setName\()",
    "label": r"get_?by_?label\(",
    "placeholder": r"get_?by_?placeholder\(",
    "alt": r"get_?by_?alt_?text\(",
    "title": r"get_?by_?title\(",
    "text": r"get_?by_?text\(",
    "css": r"\.(locator|click|dblclick|hover|fill|type|press|check|uncheck|select_?option)\(",
}
_TEST_ID_LEAD = r"get_?by_?test_?id\("


class Spot(NamedTuple):
    """A string literal, with its quotes. `line` counts from 0."""

    line: int
    start: int
    end: int
    text: str


def spots_of(
    lines: Sequence[str], line: int, language: str, by: str, texts: Set[str]
) -> list[Spot]:
    """Each literal with one of these texts that is a locator's, in the statement at `line`."""
    lead = re.compile(rf"({_LEADS.get(by, _TEST_ID_LEAD)})\s*$", re.I)
    numbers = _statement_at(lines, line, language)
    found = []
    for spot in (each for number in numbers for each in _strings(lines, number, language)):
        before = [*lines[numbers[0] : spot.line], lines[spot.line][: spot.start]]
        after = [lines[spot.line][spot.end :], *lines[spot.line + 1 : numbers[-1] + 1]]
        is_whole = re.match(r"\s*[,)}]", _bare(after, language))  # and no part of an expression
        if spot.text in texts and lead.search(_bare(before, language)) and is_whole:
            found.append(spot)
    return found


def with_string(line: str, spot: Spot, text: str) -> str:
    """In the quotes that it had."""
    quote = line[spot.start]
    content = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
    if quote == "`":
        content = content.replace("${", "\\${")
    return f"{line[: spot.start]}{quote}{content}{quote}{line[spot.end :]}"


def as_locator(target: Target, language: str) -> str:
    """For a person to paste. Java and .NET get it as JavaScript has it."""
    target = fill(target, {})
    is_python = language == "python"

    def call(method: str, first: str, **options: str | None) -> str:
        given = {key: _code(value) for key, value in options.items() if value}
        if "name" in given or method == "getByText":
            given["exact"] = "True" if is_python else "true"
        if is_python:
            method = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", method)
            rest = [f"{key}={value}" for key, value in given.items()]
        else:
            pairs = ", ".join(f"{key}: {value}" for key, value in given.items())
            rest = [f"{{ {pairs} }}"] if pairs else []
        return f"{method}({', '.join([_code(first), *rest])})"

    calls = []
    if within := target.within:
        calls.append(call("getByRole", within.role, name=within.name))
        if within.has_text:
            text = _code(within.has_text)
            calls.append(
                f"filter(has_text={text})" if is_python else f"filter({{ hasText: {text} }})"
            )
    if target.test_id:
        calls.append(call("getByTestId", target.test_id))
    elif target.role and target.role != "generic" and (target.name or not target.selector):
        calls.append(call("getByRole", target.role, name=target.name or target.text))
    elif words := target.name or target.text:
        calls.append(call("getByText", words))
    else:
        calls.append(call("locator", target.selector or f'[href="{target.href}"]'))
    return ".".join(calls)


def _code(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _tokens(language: str) -> re.Pattern[str]:
    return re.compile(rf"({_STRING})|{_COMMENT.get(language, _USUAL_COMMENT)}")


def _bare(lines: Sequence[str], language: str) -> str:
    """Without comments, and with a letter for each string."""
    tokens = _tokens(language)
    return "".join(tokens.sub(lambda found: "s" if found[1] else "", each) for each in lines)


def _strings(lines: Sequence[str], number: int, language: str) -> Iterator[Spot]:
    for found in _tokens(language).finditer(lines[number]):
        if found[1]:
            yield Spot(number, *found.span(), re.sub(r"\\(.)", r"\1", found[1][1:-1]))


def _statement_at(lines: Sequence[str], line: int, language: str) -> range:
    """A formatter spreads a chain of calls over lines, and a trace names only one of them."""
    if not 0 <= line < len(lines):
        return range(0)

    def code(start: int, end: int) -> str:
        return _bare(lines[start : end + 1], language)

    def depths(start: int, end: int) -> list[int]:
        levels = [0]
        for bracket in re.findall(r"[()]", code(start, end)):
            levels.append(levels[-1] + (1 if bracket == "(" else -1))
        return levels

    first = last = line
    while first > max(0, line - _LONGEST_STATEMENT):
        goes_on_from_above = code(first, first).lstrip().startswith(".")
        if not goes_on_from_above and min(depths(first, line)) == 0:
            break
        first -= 1
    while last < min(len(lines) - 1, line + _LONGEST_STATEMENT):
        if depths(first, last)[-1] <= 0 and not code(last + 1, last + 1).lstrip().startswith("."):
            break
        last += 1
    return range(first, last + 1)
