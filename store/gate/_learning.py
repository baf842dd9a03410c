"""Building a step's baseline from a passing run.

A value is allowed to vary only after two passing runs have sent different ones.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from store.gate._diff import diff, fits, has_same_frame, is_same_operation
from store.gate._digests import digest, is_digest_of
from store.gate._fields import BODY, REST
from store.gate._parsed import ParsedRequest, ParsedValue
from store.gate._shapes import Split, is_plain_text, split
from store.program import BaselineRequest, BaselineValue, ValuePattern

MAX_WRITES = 200  # the most writes of the task in one step's baseline
MAX_OTHERS = 50  # the most reads, or background requests, of each kind
MAX_SLOW_DIGESTS = 40  # in one request; a further value that needs one matches nothing

_NO_DIGEST = "?"
_EMPTY = split("text: ")


class SentRequest(NamedTuple):
    """A request that was sent.

    `replaces` is set if it was sent instead of a baseline request. Its differences from that
    request are then not learned as values that may vary.
    """

    request: ParsedRequest
    is_background: bool = False
    replaces: bool = False
    refused: bool = False


def learn(
    sent: Sequence[SentRequest], before: Sequence[BaselineRequest] | None, salt: str
) -> tuple[BaselineRequest, ...]:
    """Return the step's new baseline, after a passing run has sent these requests.

    `before` is the step's baseline so far, or None if no passing run has left one.
    """
    kept = list(_within_limits(sent))
    pairs = _pairs(kept, before or ())
    has_lost_a_write = any(
        old.is_required and place not in pairs.values() for place, old in enumerate(before or ())
    )

    baseline = []
    for place, each in enumerate(kept):
        old = before[pairs[place]] if before and place in pairs else None
        # A new write, sent in addition to all the known ones, is optional until it is seen again.
        is_an_extra = before is not None and not (has_lost_a_write or each.replaces)
        learned = _Learner(each.request, old.salt if old else salt).request(old)
        baseline.append(
            learned.copy_with(
                background=each.is_background,
                optional=is_an_extra and not old and learned.kind == "write",
                refused=each.refused,
            )
        )
    return tuple(baseline)


def as_baseline(request: ParsedRequest) -> BaselineRequest:
    """Turn a request into a baseline request, to compare others with in the same run.

    The result is never stored, so it needs no slow digests.
    """
    return _Learner(request, "", is_stored=False).request(None).copy_with(background=True)


def _within_limits(sent: Sequence[SentRequest]) -> Iterator[SentRequest]:
    """Yield the requests to keep. Only the task's writes are kept again when they repeat."""
    counts = Counter[object]()
    seen = set()
    for each in sent:
        raw, kind = each.request.raw, each.request.kind
        is_the_tasks_write = kind == "write" and not each.is_background
        content = raw.method, raw.url, raw.body, each.is_background
        if is_the_tasks_write or content not in seen:
            seen.add(content)
            counts[kind, each.is_background] += 1
            limit = MAX_WRITES if is_the_tasks_write else MAX_OTHERS
            if counts[kind, each.is_background] <= limit:
                yield each


def _pairs(sent: Sequence[SentRequest], before: Sequence[BaselineRequest]) -> dict[int, int]:
    """Map the index of each sent request to the index of its old baseline request.

    Equal requests are paired first, and then the nearest ones with the same operation.
    """
    pairs: dict[int, int] = {}
    free = dict(enumerate(before))
    for must_be_equal in (True, False):
        for place, each in enumerate(sent):
            if place in pairs or each.replaces:
                continue
            alike = (n for n, old in free.items() if is_same_operation(old, each.request))
            distances = {n: len(diff(free[n], each.request)) for n in alike}
            nearest = min(distances, key=distances.__getitem__, default=None)
            if nearest is not None and not (must_be_equal and distances[nearest]):
                pairs[place] = nearest
                del free[nearest]
    return pairs


class _Learner:
    """Turns the values of one request into digests."""

    def __init__(self, request: ParsedRequest, salt: str, *, is_stored: bool = True) -> None:
        self._request = request
        self._salt = salt
        self._is_stored = is_stored
        self._slow_digests = 0

    def request(self, old: BaselineRequest | None) -> BaselineRequest:
        new = self._request
        before = old.values if old else {}
        return BaselineRequest(
            kind=new.kind,
            method=new.raw.method,
            origin=new.origin,
            label=new.label,
            salt=self._salt,
            values={
                name: self._merged(name, before[name], value)
                if name in before
                else self._new(value)
                for name, value in new.values.items()
            },
            unticked=new.unticked,
            late=new.raw.late,
            opaque=new.is_opaque,
            toggles=new.toggles,
        )

    def _new(self, value: ParsedValue) -> BaselineValue:
        return BaselineValue(
            sources=tuple(value.sources),
            patterns=tuple(self._pattern(each, value) for each in value.spellings),
            uses=tuple(value.uses),
            is_from_a_step=value.is_from_a_step,
        )

    def _merged(self, name: str, old: BaselineValue, new: ParsedValue) -> BaselineValue:
        """Return a baseline value that both the old and the new value match.

        It keeps the sources and patterns that fit both. If none does, only the part that differed
        may vary from now on.
        """
        salt = self._salt
        both = BaselineValue(
            sources=tuple(each for each in old.sources if each in new.sources),
            patterns=tuple(e for e in old.patterns if any(fits(e, s, salt) for s in new.spellings)),
            uses=tuple(each for each in old.uses if each in new.uses),
            is_from_a_step=new.is_from_a_step,
        )
        if both.sources or both.patterns:
            return both
        if old.sources or new.sources or set(old.uses) != set(new.uses):
            return self._new(new)  # the program or the page changed where the value comes from

        loosened = tuple(
            self._loosened(pattern, text)
            for pattern in old.patterns
            for text in new.spellings
            if has_same_frame(pattern, text, salt)
        )
        if loosened:
            return both.copy_with(patterns=loosened)

        was_empty = any(fits(each, _EMPTY, salt) for each in old.patterns)
        is_text = new.value.sort == "text" and is_plain_text(new.text)
        may_vary = is_text and not (was_empty or new.uses or name in (BODY, REST))
        return self._new(new).copy_with(is_any_text=may_vary)

    def _loosened(self, pattern: ValuePattern, text: Split) -> ValuePattern:
        slots = (
            stored if is_digest_of(stored, slot.text, self._salt) else slot.shape
            for stored, slot in zip(pattern.slots, text.slots, strict=True)
        )
        return pattern.copy_with(slots=tuple(slots))

    def _pattern(self, text: Split, value: ParsedValue) -> ValuePattern:
        is_risky = self._is_stored and value.run.could_hold_a_secret(value.text)
        has_words = any(map(str.isalnum, text.frame.partition(": ")[2]))
        frame = self._digest(text.frame, is_slow=is_risky and has_words)
        if is_risky and self._request.kind == "read":
            # Pages send many reads, and slow digests would cost too much. Keep only the shapes.
            return ValuePattern(frame=frame, slots=tuple(each.shape for each in text.slots))
        slots = (self._digest(each.text, is_slow=is_risky) for each in text.slots)
        return ValuePattern(frame=frame, slots=tuple(slots))

    def _digest(self, text: str, *, is_slow: bool) -> str:
        self._slow_digests += is_slow
        if is_slow and self._slow_digests > MAX_SLOW_DIGESTS:
            return _NO_DIGEST
        return digest(text, self._salt, slow=is_slow)
