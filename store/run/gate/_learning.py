"""What a passing run remembers of a step's requests. Only evidence lets a value vary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from store.program import Effect, Reading, Readings, Slot
from store.run.gate._comparing import (
    differences,
    equals,
    fits,
    goes_to_its_site,
    has_its_frame,
    reads_as,
)
from store.run.gate._digests import digest, is_digest_of
from store.run.gate._fields import BODY, REST
from store.run.gate._protocols import OPERATION_FIELDS
from store.run.gate._seen import Part, Seen, Spelling
from store.run.gate._shapes import Piece, is_a_word, is_prose

MAX_WRITES = 200  # that one step remembers
MAX_OTHERS = 20  # reads, and requests that are not the action's, of each kind
MAX_SLOW = 40  # slow digests in one request. A further value matches nothing.

_UNKEPT = "?"


class Sent(NamedTuple):
    """A request that left. One that is `afresh` is known to be another than the step's old one."""

    seen: Seen
    afresh: bool = False
    repeats: bool = False
    in_the_background: bool = False


def remembered(
    sent: Sequence[Sent], before: Sequence[Effect] | None, salt: str
) -> tuple[Effect, ...]:
    """`before` is what the step remembered so far, and None if no passing run has shown that."""
    kept = list(_within_limits(sent))
    twins = _twins(kept, before or ())
    lost = [old for place, old in enumerate(before or ()) if place not in twins.values()]
    is_the_first_sight = before is None or any(old.is_required for old in lost)
    effects = []
    for place, each in enumerate(kept):
        old = before[twins[place]] if before and place in twins else None
        is_new = each.seen.kind == "write" and not (is_the_first_sight or each.afresh)
        effect = _Learner(each.seen, old.salt if old else salt).effect(old)
        effects.append(
            effect.copy_with(
                optional=old.optional if old else is_new,
                repeats=each.repeats,
                incidental=effect.incidental or each.in_the_background,
            )
        )
    return tuple(effects)


def as_it_is(seen: Seen) -> Effect:
    """For comparing within one run. It is never stored, so its digests may be quick."""
    return _Learner(seen, "", is_stored=False).effect(None)


def _within_limits(sent: Sequence[Sent]) -> Iterator[Sent]:
    """Each write of the action counts. Of any other request, a repeat says nothing new."""
    others: dict[tuple[str, bool], list[Effect]] = {}
    writes = 0
    for each in sent:
        seen = each.seen
        is_own = seen.request.loading
        if seen.kind == "write" and not (is_own or seen.is_incidental or each.in_the_background):
            writes += 1
            yield from [each] * (writes <= MAX_WRITES)
            continue
        alike = others.setdefault((seen.kind, is_own), [])
        if len(alike) < MAX_OTHERS and not any(equals(old, seen) for old in alike):
            alike.append(as_it_is(seen))
            yield each


def _twins(sent: Sequence[Sent], before: Sequence[Effect]) -> dict[int, int]:
    """For each new request, the place of the old one that it is. The closest pairs come first."""
    twins: dict[int, int] = {}
    free = dict(enumerate(before))
    for is_its_twin in (equals, _may_be_one):
        for place, each in enumerate(sent):
            if place in twins or each.afresh:
                continue
            seen = each.seen
            alike = [
                n for n, old in free.items() if old.own == seen.request.loading
                and is_its_twin(old, seen)
            ]  # fmt: skip
            if alike:
                twins[place] = min(alike, key=lambda n: len(differences(free[n], seen)))
                del free[twins[place]]
    return twins


def _may_be_one(old: Effect, new: Seen) -> bool:
    """Two requests that name other operations are two, and teach nothing about what varies."""
    if not goes_to_its_site(old, new) or len(old.path) != len(new.path):
        return False
    for readings, part in zip(old.path, new.path, strict=True):
        frames = (has_its_frame(a, b, old.salt) for a in readings for b in part.spellings)
        if not (fits(readings, part, old.salt) or any(frames)):
            return False
    operations = (n for n in old.fields.keys() & new.fields.keys() if OPERATION_FIELDS.search(n))
    return all(fits(old.fields[name], new.fields[name], old.salt) for name in operations)


class _Learner:
    """For one request."""

    def __init__(self, seen: Seen, salt: str, *, is_stored: bool = True) -> None:
        self._seen = seen
        self._salt = salt
        self._is_stored = is_stored
        self._slow_digests = 0

    def effect(self, old: Effect | None) -> Effect:
        seen = self._seen
        old_path = old.path if old else [()] * len(seen.path)
        old_fields = old.fields if old else {}
        origin = seen.origin_spelling
        return Effect(
            kind=seen.kind,
            method=seen.request.method,
            shown=seen.shown,
            salt=self._salt,
            origin=(Reading(kind=origin.kind, frame=digest(origin.frame, self._salt, slow=False)),),
            path=tuple(map(self._narrowed, old_path, seen.path)),
            fields={
                name: self._narrowed(old_fields.get(name, ()), part, is_whole=name in (BODY, REST))
                for name, part in seen.fields.items()
            },
            usual_headers=tuple(filter(seen.is_usual, seen.fields)),
            by_the_button=tuple(seen.by_the_button),
            own=seen.request.loading,
            late=seen.request.late,
            incidental=seen.is_incidental,
            opaque=seen.is_opaque,
            toggles=seen.toggles,
        )

    def _narrowed(self, old: Readings, part: Part, *, is_whole: bool = False) -> Readings:
        """The readings that hold for both runs. Failing that, only what differed is set free."""
        if not old or part.is_a_token:
            return self._readings(part)
        still_true = [each for each in old if reads_as(each, part, self._salt)]
        candidates = still_true or old
        merged = [self._merged(each, part) for each in candidates]
        if found := tuple(each for each in merged if each):
            return found
        a_step_made_the_difference = part.templates or any(each.kind == "given" for each in old)
        was_empty = any(self._is_empty(each) for each in old)
        if a_step_made_the_difference or was_empty or is_whole or part.value.sort != "text":
            return self._readings(part)
        if is_prose(part.text):
            is_still_a_word = is_a_word(part.text) and all(each.kind != "prose" for each in old)
            return (Reading(kind="word" if is_still_a_word else "prose"),)
        return self._readings(part)

    def _merged(self, old: Reading, part: Part) -> Reading | None:
        if not old.frame:
            return old if reads_as(old, part, self._salt) else None
        new = next((e for e in part.spellings if has_its_frame(old, e, self._salt)), None)
        if not new:
            return None
        return old.copy_with(slots=tuple(map(self._merged_slot, old.slots, new.slots)))

    def _merged_slot(self, old: Slot, piece: Piece) -> Slot:
        if old.digest == _UNKEPT:
            return old
        if old.digest and is_digest_of(old.digest, piece.text, self._salt):
            return old.copy_with(on_trial=False)  # two runs agree on it
        return Slot(shape=piece.shape) if old.shape == piece.shape else self._slot(piece)

    def _is_empty(self, old: Reading) -> bool:
        return has_its_frame(old, Spelling("constant", "text split "), self._salt)

    def _readings(self, part: Part) -> Readings:
        if part.is_a_token:
            return (Reading(kind="token"),)
        readings = [self._reading(each, part) for each in part.spellings]
        return (*readings, Reading(kind="label")) if part.is_the_label else tuple(readings)

    def _reading(self, spelling: Spelling, part: Part) -> Reading:
        is_a_template = spelling.kind == "given" and bool(part.templates)
        is_risky = not is_a_template and part.given.could_hold_a_secret(part.text)
        has_words = any(map(str.isalnum, spelling.frame.split(" ", 2)[-1]))
        return Reading(
            kind=spelling.kind,
            frame=self._digest(spelling.frame, is_risky and has_words),
            slots=tuple(self._slot(each, is_risky=is_risky) for each in spelling.slots),
        )

    def _slot(self, piece: Piece, *, is_risky: bool = True) -> Slot:
        is_risky = is_risky and bool(self._seen.given.secrets)
        # A read leaves without proof, so its codes are not worth a slow digest each.
        if piece.shape == "time" or (is_risky and self._seen.kind == "read"):
            return Slot(shape=piece.shape)
        stored = self._digest(piece.text, is_risky)
        return Slot(shape=piece.shape, digest=stored, on_trial=piece.shape == "uuid")

    def _digest(self, text: str, is_risky: bool) -> str:
        is_slow = is_risky and self._is_stored
        self._slow_digests += is_slow
        if is_slow and self._slow_digests > MAX_SLOW:
            return _UNKEPT
        return digest(text, self._salt, slow=is_slow)
