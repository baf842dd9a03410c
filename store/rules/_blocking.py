"""Rule 11: the changes that a person has ruled out."""

from store.program import Move, Target, digest_of, target_of
from store.rules._case import BlockedChange, Past


def target_key(target: Target) -> str:
    """Return a digest that identifies a target, whatever its `lookup_wait_ms`."""
    return digest_of(target.copy_with(lookup_wait_ms=None).canonical())


def move_key(move: Move) -> str:
    return target_key(move.target) if move.target and move.kind != "drop" else move.kind


def blocked_by(past: Past) -> list[BlockedChange]:
    blocked = list(past.blocked)
    blocked += [
        BlockedChange(e.step_index, e.key, e.target) for e in past.rejections if not e.stale
    ]
    for dropped, restored in past.undone:
        for index, (step, kept) in enumerate(zip(dropped.steps, restored.steps, strict=False)):
            target, kept_target = target_of(step), target_of(kept)
            if target and kept_target and step != kept and step.with_target(kept_target) == kept:
                blocked.append(BlockedChange(index, target_key(target), target))
    return blocked
