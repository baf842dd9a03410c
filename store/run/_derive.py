"""Rule 3: a new target comes from the live element, never from the repairer."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from store.program import (
    ANY_NUMBER,
    Element,
    Target,
    literal,
    map_text,
    placeholders,
    stored_url,
    templated,
    without_numbers,
)
from store.rules import by_position


def derive_target(
    old: Target,
    element: Element,
    values: Mapping[str, str],
    find: Callable[[Target], Sequence[str]],
) -> tuple[Target, int]:
    """The plainest target for the element that keeps the old one's limits, and its match count."""

    def still_fits(field: str) -> bool:
        return element.ref in find(Target.model_validate({field: getattr(old, field)}))

    fields: dict[str, Any] = {"role": element.role, "or_selector": None}
    if old.text:
        fields["text"] = _templated(element.name, old.text, values)
    if old.name or (old.selector and not old.text):
        fields["name"] = _templated(element.name, old.name, values)
    if old.test_id:
        fields["test_id"] = _templated(element.test_id, old.test_id, values)
    if old.href and not still_fits("href"):
        fields["href"] = _templated(_href(element, old.href), old.href, values)
    if old.selector and (by_position(old.selector) or not still_fits("selector")):
        fields["selector"] = _templated(element.selector, old.selector, values)
    plain = old.model_copy(update=fields)
    if not (plain.name or plain.text or plain.href or plain.test_id or plain.selector):
        plain = plain.copy_with(name=literal(element.name) or None)
    for target in _narrowings(plain, element):
        if list(find(target)) == [element.ref]:
            return target, 1
    refs = find(plain)
    return plain, len(refs) if element.ref in refs else 0


def without_a_changing_id(element: Element, old: Element | None) -> Element:
    """Return the element without its id as the selector, if the id seems to be generated.

    An id counts as generated if it is unreadable ("x7k2"), or if the same control had another id of
    the same shape on the last passing run.
    """
    if not element.selector.startswith("#"):
        return element
    new_id, old_id = element.id, old.id if old else ""
    is_unreadable = any(map(_is_no_word, re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+", new_id)))
    has_its_form = old_id != new_id and _outline(old_id) == _outline(new_id)
    is_the_same_control = old is not None and (old.name, old.field) == (element.name, element.field)
    if not is_unreadable and not (has_its_form and is_the_same_control):
        return element
    is_a_plain_name = re.fullmatch(r"[\w.\[\]-]+", element.field)
    by_name = f'{element.tag}[name="{element.field}"]' if is_a_plain_name else ""
    return element.copy_with(selector=by_name)


def _is_no_word(part: str) -> bool:
    """Whether a part of an id looks random, like "x7k2" or "qzkfw", and unlike "btn" or "step2"."""
    return bool(re.search(r"\d[a-z]+\d|[a-z]\d+[a-z]{2}|[^aeiouy\d]{5}", part.lower()))


def _outline(id: str) -> str:
    return re.sub(r"[A-Za-z0-9]", "x", id)


def _narrowings(plain: Target, element: Element) -> Iterator[Target]:
    yield plain
    extras = [
        ("name", literal(element.name)),
        *(("within", map_text(container, literal)) for container in element.containers),
        ("test_id", literal(element.test_id)),
        ("href", literal(_href(element, ""))),
        ("selector", "" if element.name else literal(element.selector)),
    ]
    for field, value in extras:
        if value and not getattr(plain, field):
            yield plain.model_copy(update={field: value})


def _href(element: Element, old: str) -> str:
    """Return the link's address for a target.

    Query values may be tokens, so they are kept only if the old `href` had a query or fragment.
    """
    written = element.written_href or element.href
    return written if "?" in old or "#" in old else stored_url(written)


def _templated(text: str, old: str | None, values: Mapping[str, str]) -> str | None:
    """`text`, with the old field's parameters put back where their values stand."""
    template = templated(text, {name: values[name] for name in placeholders(old or "")})
    if ANY_NUMBER in (old or ""):  # a number that the old field had in digits stays
        stay = set(re.findall(r"\d+", old or ""))
        parts = re.split(r"(\{\{.*?\}\}| )", template)
        template = "".join(p if "{{" in p or p in stay else without_numbers(p) for p in parts)
    return template or None
