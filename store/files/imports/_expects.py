"""The conditions for a traced `expect`. One that no condition can say raises `Unsupported`."""

import re

from store.files.imports._draft import Draft, Plain, Unsupported
from store.files.imports._locators import by_selector, parts_for
from store.files.imports._selectors import Part, Text, fitting, in_state, with_attribute
from store.files.imports._trace import Call
from store.program import literal, origin_of, tidy

_PLAIN_PATTERN = re.compile(r"(\^?)(\.\*)?((?:[^\\^$*+?()\[\]{}|]|\\\W)*?)(\.\*)?(\$?)")
_ATTRIBUTES = {"to.have.id": "id", "to.have.class": "class"}
_STATES = {
    "to.be.enabled": in_state("disabled", False),
    "to.be.disabled": in_state("disabled"),
    "to.be.focused": fitting(":focus"),
}
_OPPOSITES = {
    "to.be.hidden": "to.be.visible",
    "to.be.detached": "to.be.attached",
    "to.be.readonly": "to.be.editable",
}


def conditions_for(call: Call, draft: Draft) -> list[Plain]:
    params = call.params
    asked: str = params["expression"]
    kind = _OPPOSITES.get(asked, asked)
    holds = bool(params.get("isNot")) == (asked in _OPPOSITES)
    texts = [_expected(each) for each in params.get("expectedText", ())]
    if kind in ("to.have.url", "to.have.title"):
        return [_of_the_page(kind.removeprefix("to.have."), texts[0], holds, draft)]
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
        case "to.have.value" if holds and (whole := _as_plain_text(texts[0])).is_whole:
            return [{"value": literal(whole.text), "target": target}]
        case "to.have.text":
            return [_has_text(parts, texts[0], holds)]
        case "to.have.text.array" if holds:
            each = [_has_text([*parts, Part(f"nth={n}")], t, True) for n, t in enumerate(texts)]
            return [{"count": len(texts), "target": target}, *each]
    return [shown([*parts, _state(kind, params, texts)], holds)]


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
    if params["expression"] == "to.have.text":
        text = _expected(params["expectedText"][0])
    elif params["expression"] == "to.be.visible":
        last = parts_for(call, params["selector"])[-1]
        text = last.text if last.by == "text" else None
    return tidy(text.text).casefold() if text and text.flags is None else None


def _expected(written: Plain) -> Text:
    if "regexSource" in written:
        flags = written.get("regexFlags", "")
        source = re.sub(r"\\.|/", lambda m: r"\/" if m[0] == "/" else m[0], written["regexSource"])
        return Text(source, flags=flags + "i" * (bool(written.get("ignoreCase")) > ("i" in flags)))
    is_whole = not written.get("matchSubstring")
    text = written["string"]
    if written.get("ignoreCase") and not is_whole:
        return Text(text)
    if is_whole and not written.get("ignoreCase"):
        return Text(text, is_whole=True)
    # Only a pattern can ask for a part in its own case, or for the whole in any.
    source = re.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", tidy(text))
    return Text(f"^{source}$", flags="i") if is_whole else Text(source or "^", flags="")


def _as_plain_text(text: Text) -> Text:
    """A pattern that is only literal text is that text."""
    if text.flags is None:
        return text
    found = _PLAIN_PATTERN.fullmatch(text.text)
    if not found or not found[3]:
        raise Unsupported("it matches a pattern")
    is_whole = bool(found[1] and found[5]) and not (found[2] or found[4])
    return Text(re.sub(r"\\(.)", r"\1", found[3]), is_whole=is_whole)


def _of_the_page(key: str, asked: Text, holds: bool, draft: Draft) -> Plain:
    if not holds:
        raise Unsupported(f"no condition says what the {key} is not")
    text = _as_plain_text(asked)
    if asked.flags is not None and not text.is_whole and re.search(r"^\^|\$$", asked.text):
        draft.note(f"A check of how the {key} begins or ends now looks anywhere in it.")
    wanted = literal(text.text)
    if key == "url" and (origin := origin_of(text.text)) and text.text.startswith(origin):
        wanted = draft.template_of(origin) + literal(text.text.removeprefix(origin))
    return {key: wanted, "exact": text.is_whole}


def _has_text(parts: list[Part], text: Text, holds: bool) -> Plain:
    if text.is_whole and not tidy(text.text):  # an empty element has no size, so it is not shown
        return shown([*parts, Part(r"has-text=/\S/")], not holds)
    return shown([*parts, Part(f"has-text={text}")], holds)


def _state(kind: str, params: Plain, texts: list[Text]) -> Part:
    if kind in _STATES:
        return _STATES[kind]
    if kind == "to.have.accessible.name":
        return Part(f"name={texts[0]}")
    if kind == "to.have.attribute.value" or kind in _ATTRIBUTES:
        name = _ATTRIBUTES.get(kind) or params["expressionArg"]
        return fitting(with_attribute(name, _as_plain_text(texts[0])))
    if kind == "to.contain.class":
        names = [with_attribute("class", Text(each, True)) for each in texts[0].text.split()]
        return fitting("".join(each.replace("=", "~=", 1) for each in names))
    raise Unsupported("no condition says that")


def _options(params: Plain) -> dict[str, bool]:
    """Those that are set, of an object as Playwright serializes it."""
    pairs = params.get("expectedValue", {}).get("value", {}).get("o", ())
    return {each["k"]: each["v"]["b"] for each in pairs if "b" in each["v"]}
