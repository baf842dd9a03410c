"""Playwright locators as chains of calls: made from a target, written as a selector or as code."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from store.program import (
    ANY_NUMBER,
    FRAME,
    ByRole,
    ByText,
    ByVisibility,
    Click,
    Css,
    Enter,
    Goto,
    InDocument,
    Nth,
    Press,
    Selector,
    Step,
    Target,
    TextMatch,
    XPath,
    container_of,
    fill,
    parameters_in,
    parse_selector,
    strings,
    target_of,
    write_selector,
)

_TEST_IDS = ("data-testid", "data-test-id", "data-test", "data-qa", "data-cy")
_ATTRIBUTES = {
    "get_by_placeholder": "placeholder",
    "get_by_alt_text": "alt",
    "get_by_title": "title",
}
_METHODS = {"double_click": "dblclick", "select": "select_option", "type": "press_sequentially"}


class Pattern(str):
    """A regular expression in the source, which is never rewritten."""


Value = str | int | bool


class Link(NamedTuple):
    """One call of a chain, named as in Python. The argument of `and_` is a chain of its own."""

    method: str
    argument: "Value | tuple[Link, ...] | None" = None
    options: Mapping[str, Value] = {}


def playwright_selector(links: Iterable[Link]) -> str:
    """The selector that Playwright writes into a trace for this chain of calls."""
    return " >> ".join(part for link in links for part in _playwright_parts(link) if part)


def _playwright_parts(link: Link) -> list[str]:
    method, argument, options = link

    def text(value: object, *, is_whole: object = False) -> str:
        if isinstance(value, Pattern):
            return "/./"
        return json.dumps(value, ensure_ascii=False) + ("s" if is_whole else "i")

    own, exact = "", options.get("exact")
    if isinstance(argument, tuple):
        own = f"internal:and={json.dumps(playwright_selector(argument))}"
    elif method == "get_by_role":
        states = (k for k in options if k not in ("name", "exact"))
        own = f"internal:role={argument}" + "".join(
            f"[{k}={json.dumps(options[k])}]" for k in states
        )
        own += f"[name={text(options['name'], is_whole=exact)}]" if "name" in options else ""
    elif method in ("get_by_text", "get_by_label"):
        own = f"internal:{method.removeprefix('get_by_')}={text(argument, is_whole=exact)}"
    elif method in _ATTRIBUTES:
        own = f"internal:attr=[{_ATTRIBUTES[method]}={text(argument, is_whole=exact)}]"
    elif method == "get_by_test_id":
        own = f"internal:testid=[data-testid={text(argument, is_whole=True)}]"
    elif method in ("first", "last", "nth"):
        own = f"nth={ {'first': 0, 'last': -1}.get(method, argument) }".replace(" ", "")
    elif method in ("locator", "frame_locator"):
        own = str(argument)

    filters = (key for key in ("has_text", "has_not_text") if key in options)
    parts = [own, *(f"internal:{k.replace('_', '-')}={text(options[k])}" for k in filters)]
    parts += [f"visible={json.dumps(options['visible'])}"] if "visible" in options else []
    parts += ["internal:control=enter-frame"] * (method in ("frame_locator", "content_frame"))
    return parts


def links_for(target: Target, *, exact: bool = True, by_test_id: bool = False) -> list[Link] | None:
    """The chain that finds a target, or None if literal calls cannot express it.

    Without `exact`, the name may match as a substring. `by_test_id` says that the suite's
    `get_by_test_id` is known to use the page's attribute.
    """
    if parameters_in(target) or any(ANY_NUMBER in text for _, text in strings(target)):
        return None
    target = fill(target, {})
    selector = parse_selector(target.selector)
    container = container_of(selector)
    chain = _links_of(container or selector)
    if chain is None:
        return None

    links = chain if container else []
    if within := target.within:
        links.append(Link("get_by_role", within.role, _named(within.name, exact=True)))
        links += [Link("filter", None, {"has_text": within.has_text})] if within.has_text else []
    if target.test_id:
        quoted = json.dumps(target.test_id, ensure_ascii=False)
        any_id = Link("locator", ", ".join(f"[{each}={quoted}]" for each in _TEST_IDS))
        return [*links, Link("get_by_test_id", target.test_id) if by_test_id else any_id]

    tests = [] if container or not chain else [chain]
    if target.href:
        sign = "*=" if target.href.endswith("=") else "$="
        tests.append(
            [Link("locator", f"[href{sign}{json.dumps(target.href, ensure_ascii=False)}]")]
        )
    is_by_id = re.fullmatch(r"#[\w-]+", target.selector or "")
    if target.role and target.role != "generic" and not is_by_id:
        tests.append([Link("get_by_role", target.role, _named(target.name, exact=exact))])
        tests[-1] += [Link("filter", None, {"has_text": target.text})] if target.text else []
    elif target.text:
        tests.append([Link("get_by_text", target.text, {"exact": True})])
    if not tests:
        return None
    return [*links, *tests[0], *(Link("and_", tuple(each)) for each in tests[1:])]


def as_code(links: Sequence[Link], language: str, quote: str = '"', page: str = "page") -> str:
    """The calls as source code, without the leading `page.`. Java and .NET get JavaScript."""
    is_python = language == "python"

    def value(given: object) -> str:
        if isinstance(given, tuple):
            return f"{page}.{as_code(given, language, quote, page)}"
        if isinstance(given, str):
            return as_literal(given, quote)
        return repr(given) if is_python else json.dumps(given)

    def call(link: Link) -> str:
        arguments = [] if link.argument is None else [value(link.argument)]
        if is_python:
            arguments += [f"{key}={value(each)}" for key, each in link.options.items()]
            is_a_property = link.method in ("first", "last", "content_frame")
            return link.method if is_a_property else f"{link.method}({', '.join(arguments)})"
        pairs = ", ".join(f"{_camel(key)}: {value(each)}" for key, each in link.options.items())
        return f"{_camel(link.method)}({', '.join(arguments + [f'{{ {pairs} }}'] * bool(pairs))})"

    return ".".join(map(call, links))


def as_literal(text: str, quote: str) -> str:
    content = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', '"')
    content = content.replace(quote, "\\" + quote)
    return quote + (content.replace("${", "\\${") if quote == "`" else content) + quote


def as_statement(step: Step, language: str) -> str:
    """The step as a line of code to paste, or in words if no single call performs it."""
    target, fields = target_of(step), vars(step)
    links = links_for(target) if target else []
    if links is None or not isinstance(step, Click | Enter | Press | Goto):
        return " ".join([str(step), *([json.dumps(fields["value"])] if "value" in fields else [])])
    given = next((fields[key] for key in ("value", "key", "url") if key in fields), None)
    action = Link(_METHODS.get(step.action, step.action), given)
    if step.action == "right_click":
        action = Link("click", None, {"button": "right"})
    elif step.action == "download":
        action = Link("click")
    code = f"page.{'keyboard.' * (isinstance(step, Press) and not target)}"
    code += as_code([*links, action], language)
    return code if language == "python" else f"await {code};"


def _named(name: str | None, *, exact: bool) -> dict[str, Value]:
    return {"name": name, **({"exact": True} if exact else {})} if name else {}


def _links_of(selector: Selector) -> list[Link] | None:
    """The calls for one of our own selectors, or None if a part has no plain call."""
    links: list[Link] = []
    for part in selector:
        match part:
            case ByText("name", TextMatch(text, is_whole, None)):
                if not links or links[-1].method != "get_by_role":
                    return None
                links[-1] = links[-1]._replace(options=_named(text, exact=is_whole))
            case ByText("text" | "label", TextMatch(text, is_whole, None)):
                links.append(Link(f"get_by_{part.kind}", text, {"exact": True} if is_whole else {}))
            case ByText(kind, TextMatch(text, is_whole=False, flags=None)):
                links.append(Link("filter", None, {kind.replace("-", "_"): text}))
            case ByRole(role):
                links.append(Link("get_by_role", role))
            case Nth(int(position)):
                links.append(Link("nth", position))
            case InDocument():
                links += [Link("content_frame")] if part == FRAME else []
            case Css() | XPath() | ByVisibility():
                links.append(Link("locator", write_selector([part])))
            case _:
                return None
    return links


def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name).rstrip("_")
