"""Rule 11: the targets that a person has ruled out."""

from typing import NamedTuple

from store.program import Target, digest_of, target_of
from store.rules._case import Past


class Barred(NamedTuple):
    step_index: int
    key: str
    target: Target | None = None

    def covers(self, key: str) -> bool:
        return self.key == key


def target_key(target: Target) -> str:
    """Names a target, whatever its wait, where its words may not stand."""
    return digest_of(target.copy_with(lookup_wait_ms=None).canonical())


def barred_by(past: Past) -> list[Barred]:
    barred = [Barred(e.step_index, e.key, e.target) for e in past.rejections if not e.stale]
    for dropped, restored in past.undone:
        for index, (step, kept) in enumerate(zip(dropped.steps, restored.steps, strict=False)):
            target, kept_target = target_of(step), target_of(kept)
            if target and kept_target and step != kept and step.with_target(kept_target) == kept:
                barred.append(Barred(index, target_key(target), target))
    return barred
