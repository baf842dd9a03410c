"""Changing a program file's text, so that comments, layout and every other character stay."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from yaml import YAMLError

from store.files.formats._document import Document, encoding_of
from store.files.formats._reader import part_from
from store.files.formats._splicing import Splice, Splicer
from store.files.formats._writer import step_in_reading_order
from store.program import Condition, Param, ProgramError, Step


class StepChange(NamedTuple):
    """What takes the place of one step. `step` is that step itself, or None if it goes."""

    before: tuple[Step, ...]
    step: Step | None
    after: tuple[Step, ...]

    @property
    def steps(self) -> list[Step]:
        return [*self.before, *filter(None, [self.step]), *self.after]


class FileChange(NamedTuple):
    """`steps` is by the steps' indexes in this file. `params` are new ones."""

    steps: Mapping[int, StepChange]
    expect: tuple[Condition, ...] | None = None
    params: Mapping[str, Param] = {}


def with_changes(document: Document, change: FileChange) -> bytes:
    """The file's new content, which is read back before it is trusted."""
    encoding = encoding_of(document.content)
    try:
        text = document.content.decode(encoding)
        splicer = Splicer(text, is_json=document.source.lower().endswith(".json"))
        patched = splicer.spliced(_splices(splicer, document, change))
        after = Document.of(patched.encode(encoding), document.source)
        if _meaning(after) == _meaning(document, change):
            return after.content
    except (YAMLError, ProgramError, LookupError, UnicodeError):
        pass
    first = min(change.steps, default=0)
    wanted = (
        "; ".join(map(str, change.steps[first].steps)) if change.steps else "as the head has it"
    )
    cause = f"this step cannot be changed alone; an anchor may share it. Make it {wanted}."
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
    old_rest: dict[str, Any] = {key: {} for key in document.data}
    new_rest = dict(old_rest)
    if change.expect is not None:
        old_rest |= (
            {"expect": [e.plain() for e in _expect(document)]} if "expect" in old_rest else {}
        )
        new_rest["expect"] = [each.plain() for each in change.expect]
    if change.params:
        declared: dict[str, Any] = {name: {} for name in document.data.get("params") or ()}
        old_rest |= {"params": declared} if "params" in old_rest else {}
        new_rest["params"] = declared | {name: p.plain() for name, p in change.params.items()}
    yield from splicer.changed(root, old_rest, new_rest)


def _meaning(document: Document, change: FileChange | None = None) -> dict[str, Any]:
    """What the file says, or is to say after the change."""
    change = change or FileChange({})
    steps: list[Any] = []
    for index, data in enumerate(document.data["steps"]):
        if index in change.steps:
            steps += change.steps[index].steps
        else:
            steps.append(data if "include" in data else part_from(Step, data))
    params = {
        name: part_from(Param, data or {})
        for name, data in (document.data.get("params") or {}).items()
    }
    expect = _expect(document) if change.expect is None else change.expect
    return dict(document.data, steps=steps, params=params | dict(change.params), expect=expect)


def _expect(document: Document) -> tuple[Condition, ...]:
    return tuple(part_from(Condition, each) for each in document.data.get("expect") or ())
