"""What a passing run remembers of its requests."""

from collections import Counter
from collections.abc import Iterable, Sequence

from store.program import Effect
from store.rules import fits, likeness

_READS_KEPT = 20  # of each kind, for each step; writes are all kept
_WRITES_KEPT = 200


def is_background(new: Effect, noise: Iterable[Effect]) -> bool:
    """Whether a request is of the traffic that goes on whatever the user does.

    A PUT that the page makes by itself saves its state, whatever the body. A POST's address may
    serve every command, so there the words in the body must agree too.
    """
    if new.background:
        return True
    for old in noise:
        if (
            likeness(
                old.copy_with(fields={}, unread=False), new.copy_with(fields={}, unread=False)
            ).level
            == "same"
        ):
            words = {key: mark for key, mark in old.fields.items() if mark.startswith("word:")}
            commands = (
                any(mark.startswith("word:") for mark in new.fields.values()) and not old.fields
            )
            agree = all(fits(mark, new.fields.get(key, "")) for key, mark in words.items())
            if old.method in ("PUT", "PATCH") or (agree and not commands):
                return True
    return False


def noise_in(effects: Iterable[Effect]) -> list[Effect]:
    """A page that saves its state does so a while after an action, so a late PUT counts too."""
    return [e for e in effects if e.background or (e.late and e.method in ("PUT", "PATCH"))]


def remembered(
    seen: Sequence[Effect], noise: Sequence[Effect], before: Sequence[Effect]
) -> tuple[Effect, ...]:
    """One step's effects. What differs from the last passing run, `before`, becomes volatile."""
    kept: list[Effect] = []
    unpaired, counts = list(before), Counter[tuple[bool, str]]()
    for each in seen:
        new = each.copy_with(
            step_index=0,
            background=is_background(each, noise),
            path=tuple(map(_first, each.path)),
            fields={key: _first(mark) for key, mark in each.fields.items()},
        )
        twins = [
            e
            for e in unpaired
            if e.background == new.background and likeness(e, each).level != "unrelated"
        ]
        if twins:
            unpaired.remove(old := min(twins, key=lambda e: likeness(e, each).rank))
            new = _widened(old, new, each)
        limit = _WRITES_KEPT if new.kind == "write" and not new.background else _READS_KEPT
        counts[new.background, new.kind] += 1
        if counts[new.background, new.kind] <= limit and not (new in kept and limit == _READS_KEPT):
            kept.append(new)
    return tuple(kept)


def _first(mark: str) -> str:
    return mark.partition("|")[0]


def _widened(old: Effect, new: Effect, read: Effect) -> Effect:
    def of(before: str | None, readings: str) -> str:
        now = _first(readings)
        if (
            before is None
            or now.startswith("given:")
            or before.startswith("given:")
            or "empty" in (before, now)
        ):
            return now  # a step or a parameter made the difference
        if fits(before, readings):
            return before
        return "number" if before.startswith("number:") and now.startswith("number:") else "any"

    same_length = len(old.path) == len(new.path)
    return new.copy_with(
        path=tuple(map(of, old.path, read.path)) if same_length else new.path,
        fields={key: of(old.fields.get(key), mark) for key, mark in read.fields.items()},
    )
