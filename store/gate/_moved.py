"""Whether a write that differs from the baseline still does the same task."""

import re
from collections.abc import Sequence

from store.gate._diff import FieldChange, matches
from store.gate._fields import COOKIE, HEADER, PATH, QUERY, field_name, form_name, is_in_the_body
from store.gate._parsed import ParsedRequest
from store.program import BaselineRequest

_NAMES_A_RECORD = re.compile(r"(id|pk|key)s?([.#]\d+)?$", re.IGNORECASE)


def keeps_the_task(
    old: BaselineRequest, new: ParsedRequest, changes: Sequence[FieldChange], *, is_sure: bool
) -> bool:
    """Whether a changed write still carries every value that the task gave, and no new choice.

    `is_sure` says that every guess that led to the write is convincing.
    """
    if not has_the_values_of(old, new):
        return False

    # The ids in the old path say which record is meant. They may move, but must not change.
    path = [name for name in old.values if name.startswith(PATH) and not _is_a_version(old, name)]
    ids = [name for name in path if any(each.slots for each in old.values[name].patterns)]
    if not all(_is_carried(old, name, new) for name in ids):
        return False

    changed = [name for name, how in changes if how == "changed"]
    choices = [name for name in changed if not _is_bookkeeping(name, new)]
    choices = [name for name in choices if not (is_sure and _is_a_scripts_constant(name, old, new))]
    if choices and not _is_only_a_counter(choices, changes, new):
        return False
    return is_sure or _is_the_old_form(old, new, path)


def _is_bookkeeping(name: str, new: ParsedRequest) -> bool:
    """Whether a changed field is technical, and so is not a choice that a user makes.

    Examples are a header, an address to return to, and an id that the site has just given out.
    """
    if name.startswith((PATH, HEADER, COOKIE, "(")):
        return True
    value = new.values[name]
    return value.text.startswith(("/", "http")) or value.text in new.run.ids.values()


def _is_a_scripts_constant(name: str, old: BaselineRequest, new: ParsedRequest) -> bool:
    """Whether a field is a constant of the page's script: it is in no form and names no record.

    A request that has the task's values counts as coming from a form, even if a script sends it.
    """
    in_the_form = {*map(field_name, new.raw.form.presets), *new.unticked}
    is_from_a_form = new.raw.source == "page" or old.uses or form_name(name) in in_the_form
    return not (is_from_a_form or name.startswith(QUERY) or _NAMES_A_RECORD.search(name))


def _is_only_a_counter(
    names: Sequence[str], changes: Sequence[FieldChange], new: ParsedRequest
) -> bool:
    """Whether the only changed value is a number in the query, such as a request counter.

    The body must be unchanged and have a number of its own, which is taken to name the record.
    """
    body = [value.text for name, value in new.values.items() if is_in_the_body(name)]
    is_the_same_body = not any(is_in_the_body(each.name) for each in changes)
    is_a_number = names[0].startswith(QUERY) and new.values[names[0]].text.isdigit()
    return len(names) == 1 and is_a_number and is_the_same_body and any(map(str.isdigit, body))


def _is_the_old_form(old: BaselineRequest, new: ParsedRequest, path: Sequence[str]) -> bool:
    """Whether the request itself shows that it comes from the same form as the old one.

    This is required after an unsure guess. `path` names the parts of the old request's path.
    """
    filled = [name for name, value in old.values.items() if value.uses]
    fields = [name for name in old.values if not name.startswith((PATH, HEADER, COOKIE))]

    def carries(names: Sequence[str]) -> bool:
        return bool(names) and all(_is_carried(old, name, new) for name in names)

    has_every_field = bool(fields) and all(name in new.values for name in fields)
    has_an_old_key = any(name in new.values for name in filled)
    # The last part of a path often says what to do.
    return carries(path) or has_an_old_key or (has_every_field and carries(path[-1:]))


def _is_carried(old: BaselineRequest, name: str, new: ParsedRequest) -> bool:
    return any(matches(old.values[name], each, old.salt) for each in new.values.values())


def has_the_values_of(old: BaselineRequest, new: ParsedRequest) -> bool:
    return set(filter(new.run.has, old.uses)) <= new.uses


def emptied_field(old: BaselineRequest, new: ParsedRequest) -> str | None:
    """Return the name of a field that had a value of the task and is now empty, or None.

    A field does not count if its value is now sent in another field.
    """
    lost = {each for each in old.uses - new.uses if new.run.text_of(each)}
    had_one = (name for name, value in old.values.items() if lost.intersection(value.sources))
    return next(
        (name for name in had_one if name in new.values and not new.values[name].text), None
    )


def _is_a_version(request: BaselineRequest, name: str) -> bool:
    """Whether this part of the path is like the "v2" of /api/v2/."""
    parts = [each for each in request.label.partition(" ")[2].split("/") if each]
    index = int(name.removeprefix(PATH)) - 1
    return index < len(parts) and bool(re.fullmatch(r"v\d+", parts[index]))
