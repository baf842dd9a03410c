"""FROZEN. Version 1 of the rules for one repaired step."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from store.rules._v1._text import REDACTED, Json, fill, in_scope, placeholders, strings, tidy

_BY_POSITION = re.compile(
    r":(nth|first|last|only)-|\bnth=|(^|>>\s*)(xpath=|\(*/).*(\[\s*\d+\s*\]|position\(|last\()"
)


def breaches(base: Json, attempt: Json, run: Json, barred: list[tuple[int, Json]]) -> Iterator[str]:
    """The code of each rule that the attempt breaks. The first one counts."""
    index, proposal, element = (
        attempt["step_index"],
        attempt.get("proposal"),
        attempt.get("element"),
    )
    step, old, new = base["steps"][index], attempt["old_target"], attempt.get("new_target")
    if step.get("pinned") or step.get("optional"):
        yield "PINNED"
    if not any(part.get("expect") for part in (base, *base["steps"][index:])):
        yield "UNVERIFIABLE"
    if attempt.get("already_dispatched"):
        yield "ALREADY_DISPATCHED"
    if old != step.get("target"):
        yield "NOT_TARGET_ONLY"
    failed = (index, attempt.get("tab_id", ""))
    if proposal and (proposal["step_index"], proposal["tab_id"]) != failed:
        yield "STEP_MISMATCH"
    if not element or not new or (proposal and proposal["ref"] != element.get("ref", "")):
        yield "STALE_REF"
        return
    if {old.get("role"), new.get("role")} - {None, element["role"]}:
        yield "ROLE_CHANGED"
    if old.get("role") and new.get("role") != old["role"]:
        yield "ROLE_CHANGED"
    changed = not _same_apart_from_wait(old, new)
    guessed = changed or bool(proposal)
    if not _limits_stay(old, new) or (guessed and not _element_keeps_limits(old, new, element)):
        yield "CONSTRAINT_LOOSENED"
    scope = run.get("scope", [])
    if not in_scope(element.get("url", ""), scope):
        yield "OUT_OF_SCOPE"
    if guessed and element.get("href") and not in_scope(element["href"], scope):
        yield "OUT_OF_SCOPE"
    if guessed and not _as_sensitive(base, step, attempt.get("old_element"), element):
        yield "SENSITIVE"
    if any(REDACTED in text for _, text in strings(new)):
        yield "SENSITIVE"
    wait = new.get("lookup_wait_ms")
    learned = wait if wait != old.get("lookup_wait_ms") else None
    asked = (proposal or {}).get("lookup_wait_ms")
    if max(learned or 0, asked or 0) > run.get("max_lookup_wait_ms", 10_000):
        yield "WAIT_TOO_LONG"
    if new == old or (attempt.get("ambiguous") and not changed):
        yield "TARGET_UNCHANGED"
    if guessed and not _describes(new, element, run.get("params", {}) | run.get("outputs", {})):
        yield "STALE_REF"
    if attempt.get("matches") != 1 or (guessed and _BY_POSITION.search(new.get("selector", ""))):
        yield "NOT_UNIQUE"
    rejected = (target for at, target in barred if at == index)
    if attempt.get("was_rejected") or any(_same_apart_from_wait(new, each) for each in rejected):
        yield "REJECTED"


def _same_apart_from_wait(a: Json, b: Json) -> bool:
    return a | {"lookup_wait_ms": 0} == b | {"lookup_wait_ms": 0}


def _limits_stay(old: Json, new: Json) -> bool:
    before, after = (
        {(path, name) for path, text in strings(target) for name in placeholders(text)}
        for target in (old, new)
    )
    return (
        old.get("within") in (None, new.get("within"))
        and old.get("in_viewport") == new.get("in_viewport")
        and before == after
    )


def _element_keeps_limits(old: Json, new: Json, element: Json) -> bool:
    fields = ("name", "href", "test_id", "selector")
    return bool(
        element.get("in_container", True)
        and (element.get("in_viewport", True) or not old.get("in_viewport"))
        and not any(old.get(key) and element.get(key) and not new.get(key) for key in fields)
        and new.get("role")
    )


def _as_sensitive(base: Json, step: Json, old: Json | None, element: Json) -> bool:
    if old:
        return old.get("sensitive") == element.get("sensitive")
    used = placeholders(step.get("value", ""))
    secret = any(p.get("secret") and name in used for name, p in base.get("params", {}).items())
    return secret == bool(element.get("sensitive"))


def _describes(target: Json, element: Json, values: dict[str, str]) -> bool:
    name, test_id, href = (fill(target.get(key, ""), values) for key in ("name", "test_id", "href"))
    return (
        (not name or tidy(name) == tidy(element.get("name", "")))
        and test_id in ("", element.get("test_id"))
        and (not href or _same_path(href, element.get("href", "")))
    )


def _same_path(written: str, absolute: str) -> bool:
    if not re.fullmatch(r"(/|https?://)[\w/.:?=&#-]*", written, re.ASCII) or "/." in written:
        return True
    return urlsplit(written).path.rstrip("/") == urlsplit(absolute).path.rstrip("/")
