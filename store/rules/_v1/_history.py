"""FROZEN. Version 1 of the mark for a changed expect, and of the barring of targets."""

from store.rules._v1._text import Json


def changes_expect(old: Json, new: Json) -> bool:
    before, after = (
        [(i, step) for i, step in enumerate(each["steps"]) if step.get("expect")]
        for each in (old, new)
    )
    stayed = len(before) == len(after) and all(
        a["expect"] == b["expect"] if i == j else a == b
        for (i, a), (j, b) in zip(before, after, strict=True)
    )
    return not stayed or old.get("expect") != new.get("expect")


def barred(
    rejected: list[tuple[int, Json]], undone: list[tuple[Json, Json]]
) -> list[tuple[int, Json]]:
    """`undone` pairs each definition that a rollback dropped with the one that it restored."""
    found = list(rejected)
    for dropped, restored in undone:
        pairs = zip(dropped["steps"], restored["steps"], strict=False)
        for index, (step, kept) in enumerate(pairs):
            both = "target" in step and "target" in kept
            if both and step != kept and step | {"target": kept["target"]} == kept:
                found.append((index, step["target"]))
    return found
