"""Translating a traced `expect` into conditions. Raises `Unsupported` if there are none for it."""

import re

from store.files.imports._draft import Draft, Plain, Unsupported
from store.files.imports._locators import by_selector, element_of, parts_for
from store.files.imports._selectors import Part, also_matching, in_state, with_attribute
from store.files.imports._trace import Call
from store.program import (
    ByText,
    Nth,
    TextMatch,
    literal,
    tidy,
)

_PLAIN_PATTERN = re.compile(r"(\^?)(\.\*)?((?:[^\\^$*+?()\[\]{}|]|\\\W)*?)(\.\*)?(\$?)")
_ATTRIBUTES = {"to.have.id": "id", "to.have.class": "class"}
_STATES = {
    "to.be.enabled": in_state("disabled", False),
    "to.be.disabled": in_state("disabled"),
    "to.be.focused": also_matching(":focus"),
}
_OPPOSITES = {
    "to.be.hidden": "to.be.visible",
    "to.be.detached": "to.be.attached",
    "to.be.readonly": "to.be.editable",
    "to.be.unchecked": "to.be.checked",
}
_KNOWN_OPTIONS = {
    "selector", "expression", "expressionArg", "expectedText", "expectedNumber", "expectedValue",
    "useInnerText", "isNot", "timeout",
}  # fmt: skip
_ANY_ORIGIN = "https?://[^/]+"


def conditions_for(call: Call, draft: Draft) -> list[Plain]:
    params = call.params
    if unknown := sorted(params.keys() - _KNOWN_OPTIONS):
        raise Unsupported(f"its option {unknown[0]} is not supported")
    asked: str = params["expression"]
    kind = _OPPOSITES.get(asked, asked)
    holds = bool(params.get("isNot")) == (asked in _OPPOSITES)
    texts = [_expected(each) for each in params.get("expectedText", ())]
    if kind in ("to.have.url", "to.have.title"):
        return [of_the_page(kind.removeprefix("to.have."), texts[0], holds, draft)]

    parts = parts_for(call, params["selector"])
    target = by_selector(parts)
    if kind == "to.be.attached":
        draft.note("A check that an element is in the page now asks whether it is shown.")
    match kind:
        case "to.be.visible" | "to.be.attached":
            return [shown(parts, holds)]
        case "to.have.count" if holds:
            return [{"count": params["expectedNumber"], "target": target}]
        case "to.have.count" if params["expectedNumber"] == 0:
            return [{"visible": target}]
        case "to.be.checked" if "indeterminate" not in _options(params):
            is_checked = _options(params).get("checked", True)
            return [{"checked": is_checked == holds, "target": target}]
        case "to.be.editable":
            return [{"editable": holds, "target": target}]
        case "to.have.value":
            return [_matching("value", texts[0], holds, draft) | {"target": target}]
        case "to.have.text" if params.get("useInnerText"):
            return [_matching("value", texts[0], holds, draft) | {"target": target}]
        case "to.have.text":
            return _has_text(call, parts, texts[0], holds, draft)
        case "to.have.text.array" if holds and not params.get("useInnerText"):
            each = [shown([*parts, Part(Nth(n)), _having(t)], True) for n, t in enumerate(texts)]
            return [{"count": len(texts), "target": target}, *each]
    return _is_in(parts, _state(kind, params, texts), holds)


def _is_in(parts: list[Part], state: Part, holds: bool) -> list[Plain]:
    """Conditions for an element's state. A negated check also needs the element to exist."""
    in_that_state = shown([*parts, state], holds)
    return [in_that_state] if holds else [{"visible": by_selector(parts)}, in_that_state]


def shown(parts: list[Part], is_shown: bool) -> Plain:
    text = parts[0].text
    is_only_a_phrase = len(parts) == 1 and parts[0].by == "text"
    if is_only_a_phrase and text and text.flags is None and not text.is_whole and text.text.strip():
        return {"text" if is_shown else "no_text": literal(text.text)}
    return {"visible" if is_shown else "hidden": by_selector(parts)}


def words_needed_by(call: Call) -> str | None:
    """A text that must be in the page for as long as this expect holds."""
    params = call.params
    if params.get("isNot") or not params.get("selector"):
        return None
    text = None
    if params["expression"] == "to.have.text" and not params.get("useInnerText"):
        text = _expected(params["expectedText"][0])
    elif params["expression"] == "to.be.visible":
        last = parts_for(call, params["selector"])[-1]
        text = last.text if last.by == "text" else None
    return tidy(text.text).casefold() if text and text.flags is None else None


def _expected(written: Plain) -> TextMatch:
    if "regexSource" in written:
        flags = written.get("regexFlags", "")
        source = re.sub(r"\\.|/", lambda m: r"\/" if m[0] == "/" else m[0], written["regexSource"])
        return TextMatch(
            source, flags=flags + "i" * (bool(written.get("ignoreCase")) > ("i" in flags))
        )
    is_whole = not written.get("matchSubstring")
    text = written["string"]
    if written.get("ignoreCase") and not is_whole:
        return TextMatch(text)
    if is_whole and not written.get("ignoreCase"):
        return TextMatch(text, is_whole=True)
    # A case-sensitive substring, or a case-insensitive whole text, needs a pattern.
    source = re.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", tidy(text))
    return TextMatch(f"^{source}$", flags="i") if is_whole else TextMatch(source or "^", flags="")


def _as_plain_text(text: TextMatch) -> TextMatch:
    """Turns a pattern without special characters into plain text. Any other is unsupported."""
    if text.flags is None:
        return text
    found = _PLAIN_PATTERN.fullmatch(text.text)
    if not found or not found[3]:
        raise Unsupported("it matches a pattern")
    is_whole = bool(found[1] and found[5]) and not (found[2] or found[4])
    if "i" in text.flags and is_whole:
        raise Unsupported("it matches a pattern in any case")
    return TextMatch(re.sub(r"\\(.)", r"\1", found[3]), is_whole=is_whole)


def of_the_page(key: str, asked: TextMatch, holds: bool, draft: Draft) -> Plain:
    """A condition on the page's "url" or "title", whichever `key` is."""
    condition = _matching(key, asked, holds, draft)
    return condition if condition.get("pattern") else condition | {"exact": True}


def _matching(key: str, asked: TextMatch, holds: bool, draft: Draft) -> Plain:
    """A condition with the text itself if it must match whole, and otherwise with a pattern.

    Either way it holds on whichever site the program runs against.
    """
    if asked.flags is None and asked.is_whole and holds:
        return {key: draft.with_the_site(literal(asked.text))}

    if asked.flags is None:
        plain = draft.with_the_site(asked.text).split("{{site}}")
        source = _ANY_ORIGIN.join(map(re.escape, plain))
        source, flags = (f"^{source}$", "") if asked.is_whole else (source, "i")
    else:
        source, flags = asked.text.replace("\\/", "/"), asked.flags.replace("g", "")
    if set(flags) - set("ims") or re.search(r"\\[pPck]|\(\?<\w|\[\^?\]", source):
        raise Unsupported("its pattern has a feature that only JavaScript knows")
    source = f"(?{flags}:{source})" if flags else source
    source = source if holds else f"^(?![\\s\\S]*?(?:{source}))"
    try:
        re.compile(source)
    except re.error:
        raise Unsupported("its pattern cannot be read") from None
    return {key: literal(source or "^"), "pattern": True}


def _having(text: TextMatch) -> Part:
    if text.is_whole and not tidy(text.text):
        raise Unsupported("an empty element is not shown, so no condition sees it")
    return Part(ByText("has-text", text))


def _has_text(
    call: Call, parts: list[Part], text: TextMatch, holds: bool, draft: Draft
) -> list[Plain]:
    """Conditions for `to_have_text`. An empty element needs care, since it counts as hidden."""
    if text.is_whole and not tidy(text.text):
        if holds:
            draft.note("A check that an element is empty now also holds if it is missing.")
        return [shown([*parts, _having(TextMatch(r"\S", flags=""))], not holds)]
    element = element_of(call)
    if not holds and element and not element.text():
        draft.note("A check that an empty element lacks a text now also holds if it is missing.")
        return [shown([*parts, _having(text)], False)]
    return _is_in(parts, _having(text), holds)


def _state(kind: str, params: Plain, texts: list[TextMatch]) -> Part:
    if kind in _STATES:
        return _STATES[kind]
    if kind == "to.have.accessible.name":
        return Part(ByText("name", texts[0]))
    if kind == "to.have.attribute.value" or kind in _ATTRIBUTES:
        name = _ATTRIBUTES.get(kind) or params["expressionArg"]
        return also_matching(with_attribute(name, _as_plain_text(texts[0])))
    if kind == "to.contain.class":
        names = [with_attribute("class", TextMatch(each, True)) for each in texts[0].text.split()]
        return also_matching("".join(each.replace("=", "~=", 1) for each in names))
    raise Unsupported("there is no condition for this check")


def _options(params: Plain) -> dict[str, bool]:
    """The boolean options that are set in `expectedValue`, as Playwright serializes it."""
    pairs = params.get("expectedValue", {}).get("value", {}).get("o", ())
    return {each["k"]: each["v"]["b"] for each in pairs if "b" in each["v"]}
