"""Rule 13: a guess may only do what the old control did.

The engine asks here before a request leaves. The repository and `verify` ask again, of the record.
"""

from typing import NamedTuple

from store.program import Attempt, Effect, EffectVerdict, Sent, Trial
from store.rules._likeness import Likeness, likeness


class Weighing(NamedTuple):
    """The verdict on all that came up so far, in words too, and the writes still to come."""

    effect: EffectVerdict
    words: str
    awaited: tuple[Effect, ...] = ()


def weigh(attempt: Attempt) -> Weighing:
    trial, unsure = attempt.trial, bool(attempt.proposal and attempt.proposal.unsure)
    if not trial:
        return Weighing("unseen", "no request was compared")
    awaited = [each for each in trial.expected if each.kind == "write"]
    matched: list[tuple[Effect, Likeness, Sent]] = []
    for sent in trial.sent:
        new = sent.effect
        pool = awaited if new.kind == "write" else [e for e in trial.expected if e.kind != "write"]
        due = [e for e in pool if e.step_index <= new.step_index or e.late]
        old, alike = min(
            ((e, likeness(e, new)) for e in due), key=lambda pair: pair[1].rank, default=_NOTHING
        )
        fine = alike.level == "same" or (alike.level == "drifted" and not unsure)
        if fine or sent.let_through:
            matched.append((old or new, alike, sent))
            if old in awaited and alike.level != "unrelated":
                awaited.remove(old)
        elif not _is_harmless(attempt, trial, new, alike, [each.effect for *_, each in matched]):
            return Weighing("blocked", f"was stopped before it sent {sent.shown}: {alike.how}")
    return _summed_up(trial, matched, awaited)


_FIELDS = ("textbox", "searchbox", "combobox")
_NOTHING = (None, Likeness("unrelated", "the old control sent nothing like it at this point"))


def _is_harmless(
    attempt: Attempt, trial: Trial, new: Effect, alike: Likeness, matched: list[Effect]
) -> bool:
    """For a request that is none of those expected."""
    unsure, guessed = (
        attempt.proposal and attempt.proposal.unsure,
        new.step_index == attempt.step_index,
    )
    if new.kind == "write":
        return not unsure and not trial.expected  # with nothing to go by, the names decide
    if matched and (not guessed or new.kind == "read" or any(e.kind == "write" for e in matched)):
        return True  # it follows from a request that was the same
    if not unsure and new.kind == "read" and attempt.element and attempt.element.role in _FIELDS:
        return True  # a search as one types
    before = [each for each in trial.expected if each.step_index == new.step_index]
    only_got = bool(before) and all(each.kind != "write" for each in before)
    if guessed:  # a GET can change things too
        return not unsure and not only_got and not (before and new.kind == "page")
    return not only_got or (not unsure and alike.level != "contradicts")


def _summed_up(
    trial: Trial, matched: list[tuple[Effect, Likeness, Sent]], awaited: list[Effect]
) -> Weighing:
    writes = [each for each in matched if each[0].kind == "write"]
    proof = writes if writes or awaited else matched
    if trial.value:
        proof = [
            each for each in matched if trial.value in (*each[0].fields.values(), *each[0].path)
        ]
    for _, alike, sent in matched:
        if sent.let_through:
            return Weighing(
                "drifted",
                f"sent {sent.shown}, which a person let through: {alike.how}",
                tuple(awaited),
            )
    if not proof:
        return Weighing("unseen", "sent no request that could prove it", tuple(awaited))
    for _, alike, sent in proof:
        if alike.level != "same":
            return Weighing(
                "drifted",
                f"sent nearly the same request as before: {sent.shown}, but {alike.how}",
                tuple(awaited),
            )
    if any(not each.late for each in awaited):
        return Weighing(
            "drifted",
            f"sent {proof[0][2].shown} as before, but not all that came with it",
            tuple(awaited),
        )
    return Weighing("same", f"sent the same request as before: {proof[0][2].shown}", tuple(awaited))


def effect_in_words(attempt: Attempt) -> str | None:
    """None if the attempt was not behind the gate. The verdict outlives its erased evidence."""
    if attempt.trial:
        return weigh(attempt).words
    return None if attempt.effect == "unseen" else f"had a request that was judged {attempt.effect}"
