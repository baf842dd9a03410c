"""From a file to a `Program`, or to an error with the file, the place and the cause."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from store.files.formats._document import Blank, Document, Place, invalid, parse_yaml, read_document
from store.files.formats._includes import Whole, written_out
from store.program import ACTIONS, CONDITION_KEYS, MAX_STEPS, ROLES, Program, did_you_mean

_TEXT_KEYS = {"value", "default", "name", "text", "no_text", "title", "has_text", "key", "message"}
_SPELLINGS = {action.replace("_", ""): action for action in ACTIONS}
_CAUSES = {
    "string_pattern_mismatch": "must be some text, on one line if it is a name",
    "string_too_short": "must not be empty",
    "string_type": "must be text; put it in quotes",
    "tuple_type": "must be a list",
    "too_short": "must not be empty",
    "too_long": f"has more than the limit of {MAX_STEPS:,} steps",
    "model_type": "must be a mapping of keys to values",
    "model_attributes_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
}


def load_program(path: str | os.PathLike[str]) -> Program:
    """Read a program from a JSON or YAML file, with the files that it includes."""
    return program_in(written_out(read_document(Path(path))))


def parse_program(content: bytes, source: str) -> Program:
    """`source` names the content in errors. If it ends in .json, the content is JSON."""
    return program_in(Whole(Document.of(content, source), {}))


def program_from(data: Any, source: str) -> Program:
    return program_in(Whole(Document(source, data, b""), {}))


def program_in(whole: Whole) -> Program:
    source, data = whole.document.source, whole.document.data
    if not isinstance(data, dict):
        raise invalid(source, "holds no program. A program has a name and steps.")
    if "tests" in data or ("title" in data and "name" not in data):
        raise invalid(source, "looks like a recording. Use `store import`.")
    data = {key: item for key, item in _normalised(data, ()).items() if key != "$schema"}
    try:
        return Program.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also reported as a missing one; the first says more.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place, cause = _explain(problem)
        document, start = whole.origins.get(place[:2], (whole.document, place[:2]))
        place = (*start, *place[2:])
        raise document.error(place, f"{_name(place)}: {cause}" if place else cause) from None


def parse_part(kind: Any, line: str) -> Any:
    """A target, a step or a condition from one line of YAML."""
    return part_from(kind, parse_yaml(line.encode(errors="surrogatepass"), "That line")[0])


def part_from(kind: Any, data: Any) -> Any:
    if not isinstance(data, dict):
        raise invalid("That line", "write it as in a program, such as {role: link, name: Export}")
    try:
        return TypeAdapter(kind).validate_python(_normalised(data, ("steps", 0)))
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise invalid("That line", _explain(problem)[1]) from None


def _normalised(data: Any, place: Place) -> Any:
    """Normalises what people type in several ways: letter case, and keys without a value."""
    key = place[-1] if place else ""
    is_param = len(place) == 2 and place[0] == "params"
    if is_param and (data is None or isinstance(data, Blank)):
        return {}
    if len(place) > 8:  # deeper than any program
        return data
    if isinstance(data, list):
        return [_normalised(item, (*place, index)) for index, item in enumerate(data)]
    if isinstance(data, dict):
        items = ((name, _normalised(item, (*place, name))) for name, item in data.items())
        return {name: item for name, item in items if item is not None}
    if isinstance(data, Blank):
        return str(data) if key in _TEXT_KEYS else None
    if isinstance(data, str) and key in ("role", "answer", "as"):
        return data.strip().lower()
    if isinstance(data, str) and key == "action":
        return _SPELLINGS.get(re.sub(r"[\s_-]", "", data).lower(), data)
    return 1 if place == ("format",) and data == "1" else data


def _explain(problem: ErrorDetails) -> tuple[Place, str]:
    kind, context, found = problem["type"], problem.get("ctx", {}), problem["input"]
    place: Place = context.get("path") or _without_tags(problem["loc"])
    key = str(place[-1]) if place else ""
    if kind == "extra_forbidden":
        hint = did_you_mean(key, _keys() - {key}) if key not in _keys() else ""
        return place, f"the key '{key}' is not known here.{hint}"
    if kind == "missing":
        return place[:-1], f"the key '{key}' is missing"
    if kind == "union_tag_invalid":
        hint = did_you_mean(context["tag"], ACTIONS) or f" Actions: {', '.join(ACTIONS)}."
        return (*place, "action"), f"'{context['tag'][:80]}' is not an action.{hint}"
    if kind == "union_tag_not_found" and isinstance(found, dict) and "include" in found:
        return place, "only a program that is read from a file can include another"
    if kind in ("union_tag_not_found", "condition"):
        wanted = CONDITION_KEYS if kind == "condition" else ["action"]
        hints = [did_you_mean(name, wanted) for name in found] if isinstance(found, dict) else []
        cause = problem["msg"] if kind == "condition" else "a step needs the key 'action'"
        return place, f"{cause}.{max(hints, default='')}"
    if kind == "literal_error" and key == "role":
        return place, f"'{str(found)[:80]}' is not an ARIA role.{did_you_mean(str(found), ROLES)}"
    if place == ("format",):
        return place, "this release reads format 1 only. Upgrade program-store."
    if kind == "model_type" and len(place) == 2 and place[0] == "params":
        return place, "write a parameter as {default: ...}, {secret: true} or {}"
    return place, _CAUSES.get(kind, problem["msg"].removeprefix("Value error, "))


def _without_tags(location: Place) -> Place:
    """Pydantic names the kind of a step or condition after its index; the file does not."""
    return tuple(
        part for i, part in enumerate(location) if not (i and isinstance(location[i - 1], int))
    )


def _name(place: Place) -> str:
    text = ".".join(str(part + 1) if isinstance(part, int) else part[:80] for part in place)
    text = re.sub(r"\bexpect\.(\d+)\.?", r"condition \1, ", text)
    return re.sub(r"^steps\.(\d+)\.?", r"step \1, ", text).removesuffix(", ")


@cache
def _keys() -> set[str]:
    schema = Program.model_json_schema()
    parts = (schema, *schema["$defs"].values())
    return {key for part in parts for key in part.get("properties", ())}
