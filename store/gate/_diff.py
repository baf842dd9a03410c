"""How a request differs from one in the baseline. No difference is too small to be listed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from store.gate._digests import is_digest_of
from store.gate._fields import COOKIE, PATH
from store.gate._parsed import PAGES_HEADER, ParsedRequest, ParsedValue
from store.gate._protocols import OPERATION_FIELDS
from store.gate._shapes import Split, is_plain_text
from store.program import BaselineRequest, BaselineValue, ValuePattern

METHOD = "(method)"
ORIGIN = "(origin)"
KIND = "(kind)"


class FieldChange(NamedTuple):
    name: str
    how: Literal["added", "removed", "changed"]

    @property
    def is_in_the_address(self) -> bool:
        return self.name in (METHOD, ORIGIN, KIND) or self.name.startswith(PATH)


def diff(old: BaselineRequest, new: ParsedRequest) -> list[FieldChange]:
    """The fields that were added, removed or changed. It is empty for the same request."""
    changes = list(_address_changes(old, new))
    stale = _stale_fields(old, new)
    for name, value in new.values.items():
        if name.startswith(PATH) and name not in stale:
            continue
        if not _is_compared(name, new):
            continue
        if name not in old.values:
            if value.role != PAGES_HEADER:
                changes.append(FieldChange(name, "added"))
        elif name in stale or not matches(old.values[name], value, old.salt):
            changes.append(FieldChange(name, "changed"))

    removed = (name for name in old.values if name not in new.values)
    changes += [FieldChange(name, "removed") for name in removed if not name.startswith(COOKIE)]
    return list(dict.fromkeys(changes))


def has_same_address(old: BaselineRequest, new: ParsedRequest) -> bool:
    """Whether the two requests have the same method, origin and path."""
    return not any(_address_changes(old, new))


def is_same_operation(old: BaselineRequest, new: ParsedRequest) -> bool:
    """Whether the two requests do the same thing, perhaps to different records.

    The words of the path must be the same, and so must any field that names the operation, such as
    `action`. So /orders/1/pay and /orders/2/pay are the same operation.
    """
    if (old.kind, old.method, old.origin) != (new.kind, new.raw.method, new.origin):
        return False
    for name in old.values | new.values:
        before, now = old.values.get(name), new.values.get(name)
        if before and now and matches(before, now, old.salt):
            continue
        if name.startswith(PATH):
            patterns, texts = before.patterns if before else (), now.spellings if now else ()
            if not any(has_same_frame(a, b, old.salt) for a in patterns for b in texts):
                return False
        elif before and now and OPERATION_FIELDS.search(name):
            return False
    return True


def matches(old: BaselineValue, new: ParsedValue, salt: str) -> bool:
    if any(each in old.sources for each in new.sources):
        return True
    if old.is_any_text and new.value.sort == "text" and is_plain_text(new.text):
        return True
    return any(fits(pattern, each, salt) for pattern in old.patterns for each in new.spellings)


def fits(pattern: ValuePattern, text: Split, salt: str) -> bool:
    return has_same_frame(pattern, text, salt) and all(
        stored == slot.shape or is_digest_of(stored, slot.text, salt)
        for stored, slot in zip(pattern.slots, text.slots, strict=True)
    )


def has_same_frame(pattern: ValuePattern, text: Split, salt: str) -> bool:
    return len(pattern.slots) == len(text.slots) and is_digest_of(pattern.frame, text.frame, salt)


def could_be_one(a: BaselineRequest, b: BaselineRequest) -> bool:
    """Whether one request could match both `a` and `b`, which may be from two programs."""

    def fields(request: BaselineRequest) -> set[str]:
        return {name for name in request.values if not name.startswith(COOKIE)}

    def overlap(x: BaselineValue, y: BaselineValue) -> bool:
        return bool({*x.sources} & {*y.sources} or {*x.patterns} & {*y.patterns})

    if (a.kind, a.method, a.origin, fields(a)) != (b.kind, b.method, b.origin, fields(b)):
        return False
    return all(overlap(a.values[name], b.values[name]) for name in fields(a))


def _address_changes(old: BaselineRequest, new: ParsedRequest) -> Iterator[FieldChange]:
    for name, before, now in (
        (METHOD, old.method, new.raw.method),
        (ORIGIN, old.origin, new.origin),
        (KIND, old.kind, new.kind),
    ):
        if before != now:
            yield FieldChange(name, "changed")

    for name in (each for each in old.values | new.values if each.startswith(PATH)):
        if name not in new.values:
            yield FieldChange(name, "removed")
        elif name not in old.values:
            yield FieldChange(name, "added")
        elif not matches(old.values[name], new.values[name], old.salt):
            yield FieldChange(name, "changed")


def _is_compared(name: str, new: ParsedRequest) -> bool:
    """A cookie is compared only if it was set after an unsure guess."""
    if not name.startswith(COOKIE):
        return True
    before = new.run.cookies
    return before is not None and before.get(name.removeprefix(COOKIE)) != new.values[name].text


def _stale_fields(old: BaselineRequest, new: ParsedRequest) -> set[str]:
    """Return the fields that should carry one of this run's values, if none of them does.

    Say the last run had amount=5, and this run has amount=7. A field that sent "5" also matches "5"
    now, since it may be a constant. But if no field sends "7", the request still carries the old
    amount, so each of those fields counts as changed.
    """
    shared = [name for name in old.values if name in new.values and not name.startswith(COOKIE)]
    stale = set()
    for source in filter(new.run.has, old.uses):
        names = [name for name in shared if source in old.values[name].uses]
        if not any(source in new.values[name].uses for name in names):
            stale.update(names)
    return stale
