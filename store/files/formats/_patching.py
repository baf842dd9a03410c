"""Changing a program file's text, so that comments, layout and every other character stay."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from yaml import YAMLError

from store.files.formats._document import Document, encoding_of
from store.files.formats._reader import part_from
from store.files.formats._splicing import Splice, Splicer
from store.files.formats._writer import step_in_reading_order
from store.program import ProgramError, Step


class StepChange(NamedTuple):
    """What replaces one step. `step` is its new form, or None if it is removed."""

    before: tuple[Step, ...]
    step: Step | None
    after: tuple[Step, ...]

    @property
    def steps(self) -> list[Step]:
        return [*self.before, *filter(None, [self.step]), *self.after]


class FileChange(NamedTuple):
    """`steps` is keyed by index in this file. `was` and `now` have the other keys that change."""

    steps: Mapping[int, StepChange]
    was: Mapping[str, Any] = {}
    now: Mapping[str, Any] = {}


def with_changes(document: Document, change: FileChange) -> bytes:
    """The file's new content. It is parsed again, to check its steps and its comments."""
    encoding = encoding_of(document.content)
    with contextlib.suppress(YAMLError, ProgramError, LookupError, UnicodeError, ValueError):
        is_json = document.source.lower().endswith(".json")
        splicer = Splicer(document.content.decode(encoding), is_json=is_json)
        patched = splicer.spliced(_splices(splicer, document, change))
        after = Document.of(patched.encode(encoding), document.source)
        comments = (each.comments.values() for each in (splicer, Splicer(patched, is_json=is_json)))
        old, new = map(sorted, comments)
        if _steps(after, {}) == _steps(document, change.steps) and old == new:
            return after.content

    first = min(change.steps, default=0)
    steps = change.steps[first].steps if change.steps else ()
    wanted = "; ".join(map(str, steps)) or "as the head has it"
    cause = (
        "this step cannot be changed alone, perhaps because a YAML anchor shares it. "
        f"Edit the file to make it {wanted}."
    )
    raise document.error(("steps", first), cause)


def _splices(splicer: Splicer, document: Document, change: FileChange) -> Iterator[Splice]:
    root = splicer.root
    steps = splicer.value_of(root, "steps")
    for index, (before, step, after) in change.steps.items():
        new = [step_in_reading_order(each) for each in (*before, *after)]
        if step is None and not new:
            yield splicer.item_removed(steps, index)
        elif step is None:
            yield splicer.item_replaced(steps, index, new)
        else:
            old = part_from(Step, document.data["steps"][index])
            yield from splicer.changed(steps.value[index], old.plain(), step.plain())
            yield from splicer.items_added(steps, index, new[: len(before)], new[len(before) :])
    # A parameter that only an included file declares is declared again here.
    was, now = dict(change.was), dict(change.now)
    if "params" in was:
        here, had = document.data.get("params") or (), was["params"]
        was["params"] = {name: each for name, each in had.items() if name in here}
        params = now.get("params", {}).items()
        now["params"] = {
            name: each for name, each in params if name in here or had.get(name) != each
        }
    yield from splicer.changed(root, was, now)


def _steps(document: Document, changes: Mapping[int, StepChange]) -> list[Any]:
    """The steps that the file would have after these changes."""
    steps: list[Any] = []
    for index, data in enumerate(document.data["steps"]):
        if index in changes:
            steps += changes[index].steps
        else:
            steps.append(data if "include" in data else part_from(Step, data))
    return steps
