"""What becomes of a request, from a guess on. It gets the first row that fits.

1. It equals a remembered one that is due: it leaves.
2. It differs only where no guess had a hand: it leaves, as drifted.
3. It equals one that the page sent before any action on it: it leaves.
4. It is a read, and the guess has sent what the old control sent first: it leaves.
5. It is a write that is no part of the task: it is dropped, and the run goes on.
6. Anything else is dropped, and the run stops.

Dropping is always safe. So a word or a timing may choose between rows 5 and 6, and never lets a
request out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from store.program import Effect
from store.run.gate._comparing import (
    came_or_went,
    carries_its_values,
    differences,
    equals,
    goes_to_its_site,
    has_its_address,
    has_its_origin,
    keeps_its_keys,
    keys_of,
)
from store.run.gate._fields import HEADER, field_name
from store.run.gate._seen import Seen


class Due(NamedTuple):
    """A remembered request: the one at `place` among those of the step with this id.

    It is `decided` if it is known from a decision on another program, and stands for that one.
    """

    step: int
    place: int
    effect: Effect
    decided: bool = False


class Hands(NamedTuple):
    """Where the guesses that are not yet proved had a hand.

    `fields` has the template of each value that went into a guessed field. `submit` is set if the
    last action is a guess at a submit button of the form that the task filled. `narrows` is set
    if its guess only chose among the controls that the step's own target finds.
    """

    fields: tuple[str, ...] = ()
    submit: bool = False
    narrows: bool = False


@dataclass(frozen=True, kw_only=True)
class Moment:
    """All that the judge knows about the run."""

    due: Sequence[Due] = ()
    retriable: Sequence[Seen] = ()  # what has just left, and may be sent again with its text
    own: Sequence[Effect] = ()  # what the page sent before any action on it
    background: Sequence[Effect] = ()  # what it seemed to send by itself on the last passing run
    writes: Sequence[Effect] | None = None  # those of the last passing run, if there was one
    hands: Hands | None = None  # None if a guess had a hand anywhere else
    guessing: bool = False  # the last action is a guess
    awaited: Sequence[Due] = ()  # what the old control sent first, until one of these has come
    unsent: Sequence[Due] = ()  # the writes that the last action has yet to send
    may_read: bool = False  # the guess opens something, and may read what it shows
    stays: bool = False  # the guess only looks for a control, and is to stay on its page
    is_a_gamble: bool = False  # nothing but a later write could speak for the guess


class Fate(Enum):
    LEAVES = "leaves"
    DROPPED = "dropped"
    STOPS = "stops"


class Ruling(NamedTuple):
    """`twin` is the remembered request that it is, or in rows 5 and 6 the nearest one."""

    row: int
    fate: Fate
    twin: Due | None = None


def rule_on(seen: Seen, moment: Moment) -> Ruling:
    if twin := next((each for each in moment.due if equals(each.effect, seen)), None):
        return Ruling(1, Fate.LEAVES, twin)
    if seen.is_retry and any(_is_the_retry_of(each, seen) for each in moment.retriable):
        return Ruling(1, Fate.LEAVES)
    if twin := next((e for e in moment.due if _no_guess_had_a_hand(e.effect, seen, moment)), None):
        return Ruling(2, Fate.LEAVES, twin)
    if any(equals(each, seen) for each in moment.own):
        return Ruling(3, Fate.LEAVES)
    if seen.kind != "write" and _may_read(seen, moment):
        return Ruling(4, Fate.LEAVES)
    if _is_no_part_of_the_task(seen, moment):
        return Ruling(5, Fate.DROPPED, _unsent_on_its_socket(seen, moment))
    return Ruling(6, Fate.STOPS, _nearest(seen, moment))


def saves_own_state(seen: Seen, own: Sequence[Effect]) -> bool:
    """Whether it goes to an address where the page also saves by itself."""
    saves = seen.request.method in ("PUT", "PATCH")
    return saves and any(has_its_address(each, seen) for each in own)


def _is_the_retry_of(first: Seen, seen: Seen) -> bool:
    a, b = ({name: part.value for name, part in e.fields.items()} for e in (first, seen))
    return first.request.url == seen.request.url and a == b


def _no_guess_had_a_hand(old: Effect, seen: Seen, moment: Moment) -> bool:
    hands = moment.hands
    if not hands or not old.is_required or not goes_to_its_site(old, seen):
        return False
    values_arrive = all(keys_of(old, each) for each in hands.fields) and keeps_its_keys(old, seen)
    form = seen.request.form
    may_be_blank = form.blanks if hands.narrows else form.presets if hands.submit else None
    is_a_scripts = seen.request.source == "script"
    if may_be_blank and is_a_scripts and values_arrive and _only_gains(old, seen, may_be_blank):
        return True
    if hands.submit:
        return values_arrive and _is_the_same_submission(old, seen)
    return values_arrive and bool(hands.fields) and not moment.guessing


def _only_gains(old: Effect, seen: Seen, fields: Sequence[str]) -> bool:
    """Whether all that is new is some of these fields of the page, and those are empty."""
    changed = came_or_went(old, seen)
    if changed is None or not has_its_address(old, seen):
        return False
    names = set(map(field_name, fields))

    def is_a_blank(name: str) -> bool:
        is_empty = name in seen.fields and not seen.fields[name].text
        return is_empty and name.rpartition(".")[2] in names

    return all(map(is_a_blank, changed))


def _is_the_same_submission(old: Effect, seen: Seen) -> bool:
    """The browser's own, in which the button adds what the old one did."""
    changed = came_or_went(old, seen)
    if seen.request.source != "page" or changed is None or not has_its_address(old, seen):
        return False
    form = seen.request.form
    in_the_form = set(map(field_name, form.presets))

    def is_the_forms_doing(name: str) -> bool:
        if name in (*old.by_the_button, *seen.by_the_button) or name.startswith(HEADER):
            return False
        if name.startswith("?"):
            return not form.is_redirected
        # What the form had before the click, no script of the button has added or removed.
        own_name = name.partition("#")[0].partition(">")[0].removesuffix(" (file name)")
        is_a_repeat = name in seen.fields and "#" in name and seen.fields[name].is_a_token
        if "#" in name and not is_a_repeat:  # a list has another length
            return False
        return (own_name in in_the_form) == (name in seen.fields)

    return all(map(is_the_forms_doing, changed))


def _may_read(seen: Seen, moment: Moment) -> bool:
    """A GET can change things too, so none may stand in for what the guess should do."""
    if seen.request.source == "asset":
        return True
    if moment.guessing and seen.destroys:
        return False
    if seen.kind == "page":
        writes = (each.effect for each in moment.unsent)
        is_the_form = any(carries_its_values(each, seen) for each in writes)  # now sent by GET
        return not (moment.awaited or moment.stays or moment.is_a_gamble or is_the_form)
    return moment.may_read or not (moment.awaited or moment.stays)


def _is_no_part_of_the_task(seen: Seen, moment: Moment) -> bool:
    request = seen.request
    if seen.kind != "write":
        return request.source == "image" or seen.is_incidental
    if seen.is_outside and moment.writes is not None:
        return not any(has_its_origin(each, seen) for each in moment.writes)
    if request.source == "socket" or (seen.is_incidental and not request.polls):
        return True
    required = (each for each in moment.writes or () if each.is_required)
    stands_in_for_a_write = any(has_its_address(each, seen) for each in required)
    saves_state = saves_own_state(seen, [*moment.own, *moment.background])
    return not stands_in_for_a_write and (request.polls or saves_state)


def _unsent_on_its_socket(seen: Seen, moment: Moment) -> Due | None:
    """The remembered message that this one may have taken the place of."""
    if seen.request.source != "socket" or seen.is_incidental:
        return None
    unsent = [each for each in moment.unsent if has_its_address(each.effect, seen)]
    return min(unsent, key=lambda each: len(differences(each.effect, seen)), default=None)


def _nearest(seen: Seen, moment: Moment) -> Due | None:
    """The remembered request that a person would hold it against."""

    def distance(due: Due) -> tuple[object, ...]:
        old = due.effect
        is_alike = has_its_address(old, seen), carries_its_values(old, seen), old.kind == seen.kind
        return *(not each for each in is_alike), len(differences(old, seen)), -due.step

    def is_comparable(due: Due) -> bool:
        """An earlier step's write that never came, such as a login that changed, is not."""
        is_alike = has_its_address(due.effect, seen) or carries_its_values(due.effect, seen)
        return due.effect.is_required and not due.decided and (is_alike or due in moment.unsent)

    required = filter(is_comparable, moment.due)
    return min([*moment.awaited, *required], key=distance, default=None)
