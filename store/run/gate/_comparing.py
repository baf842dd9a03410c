"""Whether a request is a remembered one, and how it differs. No difference is too small."""

from collections.abc import Iterator, Sequence

from store.program import Effect, Reading, Readings, Slot
from store.run.gate._digests import is_digest_of
from store.run.gate._fields import HEADER
from store.run.gate._seen import Part, Seen, Spelling, whole_frame
from store.run.gate._shapes import Piece, is_a_token, is_a_word, is_prose

_SHAPES = {"token": is_a_token, "word": is_a_word, "prose": is_prose}


def equals(old: Effect, new: Seen) -> bool:
    return has_its_address(old, new) and old.kind == new.kind and not any(_changes(old, new))


def has_its_address(old: Effect, new: Seen) -> bool:
    return goes_to_its_site(old, new) and _has_its_path(old, new)


def goes_to_its_site(old: Effect, new: Seen) -> bool:
    is_its_sort = old.method == new.request.method and (old.kind == "write") == (
        new.kind == "write"
    )
    return is_its_sort and has_its_origin(old, new)


def has_its_origin(old: Effect, new: Seen) -> bool:
    return any(spells(each, new.origin_spelling, old.salt) for each in old.origin)


def differences(old: Effect, new: Seen) -> list[str]:
    """In words, with the new values."""
    found = []
    if not has_its_origin(old, new):
        found.append("it goes to another site")
    elif old.shown == new.shown and not _has_its_path(old, new):
        path = ", ".join(each.shown for each in new.path)
        found.append(f"its path is another, with the parts {path}")
    if {old.kind, new.kind} == {"page", "read"}:
        found.append("only one of the two opens a page")
    for name in _changes(old, new):
        if name not in new.fields:
            found.append(f"it loses {name}")
        else:
            verb = f"{name} is now" if name in old.fields else f"it gains {name} with"
            found.append(f"{verb} {new.fields[name].shown}")
    return found


def fits(old: Readings, new: Part, salt: str) -> bool:
    """Whether the value is as the old one was, in any reading that is still open."""
    return any(reads_as(each, new, salt) for each in old)


def reads_as(old: Reading, new: Part, salt: str) -> bool:
    if old.kind == "label":
        return new.is_the_label
    if has_its_shape := _SHAPES.get(old.kind):
        return new.value.sort == "text" and has_its_shape(new.text)
    return any(spells(old, each, salt) for each in new.spellings)


def spells(old: Reading, new: Spelling, salt: str) -> bool:
    if not has_its_frame(old, new, salt):
        return False
    return all(_fills(slot, piece, salt) for slot, piece in zip(old.slots, new.slots, strict=True))


def has_its_frame(old: Reading, new: Spelling, salt: str) -> bool:
    is_alike = old.kind == new.kind and len(old.slots) == len(new.slots)
    return is_alike and is_digest_of(old.frame, new.frame, salt)


def came_or_went(old: Effect, new: Seen) -> list[str] | None:
    """The fields that only one of the two has. None if a field of both has another value."""
    changed = list(_changes(old, new))
    return None if any(e in old.fields and e in new.fields for e in changed) else changed


def only_gains_or_loses(old: Effect, new: Seen) -> bool:
    """Whether no value changed, and the path at most gained a prefix."""
    tail = new.path[len(new.path) - len(old.path) :]
    is_near = goes_to_its_site(old, new) and bool(old.path) and _all_fit(old.path, tail, old.salt)
    return is_near and came_or_went(old, new) is not None


def says_the_same(old: Effect, new: Seen) -> bool:
    """Whether it has the old address and values, and gains only tokens and empty fields."""
    changed = came_or_went(old, new)
    if changed is None or not has_its_address(old, new):
        return False

    def says_nothing(name: str) -> bool:
        if name not in new.fields:
            return name.startswith(HEADER)
        text = new.fields[name].text
        return not text or is_a_token(text)

    return all(map(says_nothing, changed))


def carries(old: Effect, template: str) -> bool:
    """Whether the remembered request had this step's value."""
    return bool(keys_of(old, template)) or any(_has(each, template, old.salt) for each in old.path)


def keys_of(old: Effect, template: str) -> list[str]:
    return [name for name, readings in old.fields.items() if _has(readings, template, old.salt)]


def carries_its_values(old: Effect, new: Seen) -> bool:
    """Whether the old request had values that steps entered, and the new one has them all."""
    sent = {each for part in (*new.path, *new.fields.values()) for each in part.templates}
    had = {template for template, text in new.given.entered if text and carries(old, template)}
    return bool(had) and had <= sent


def keeps_its_keys(old: Effect, new: Seen) -> bool:
    """Whether each value that a step entered arrives under its old key."""
    keys = {name for template, _ in new.given.entered for name in keys_of(old, template)}
    return all(n in new.fields and fits(old.fields[n], new.fields[n], old.salt) for n in keys)


def _has(readings: Readings, template: str, salt: str) -> bool:
    return any(spells(each, Spelling("given", whole_frame(template)), salt) for each in readings)


def _has_its_path(old: Effect, new: Seen) -> bool:
    return _all_fit(old.path, new.path, old.salt)


def _all_fit(old: Sequence[Readings], new: Sequence[Part], salt: str) -> bool:
    return len(old) == len(new) and all(fits(a, b, salt) for a, b in zip(old, new, strict=True))


def _changes(old: Effect, new: Seen) -> Iterator[str]:
    """The names of the fields that came, went or have another value.

    A header that the page sends with other requests too says nothing about the control.
    """
    for name, part in new.fields.items():
        is_as_before = name in old.fields and fits(old.fields[name], part, old.salt)
        if not is_as_before and not new.is_usual(name):
            yield name
    for name in (each for each in old.fields if each not in new.fields):
        went_with_the_release = name in old.usual_headers and name not in new.usual
        if not went_with_the_release:
            yield name


def _fills(slot: Slot, piece: Piece, salt: str) -> bool:
    if slot.varies:
        return slot.shape == piece.shape
    return is_digest_of(slot.digest, piece.text, salt)
