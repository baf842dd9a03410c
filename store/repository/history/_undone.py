"""Whether the head still has what a version changed."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import bindparam, select

from store.repository.database._tables import versions
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import version_of, view_of
from store.repository.ledger._views import Version

_V = versions.c
_OF_PROGRAM = (_V.program == bindparam("name"), _V.seq < bindparam("size"))
_HAS_LATER = select(_V.version).where(*_OF_PROGRAM, _V.version > bindparam("number")).limit(1)
_ALL = select(_V.version, _V.kind, _V.digest).where(*_OF_PROGRAM).order_by(_V.version)

# A fact is one field of a step or of the program, with its value. It has no step index, so it stays
# the same when its step moves.
_Facts = Counter[str]


class _Definition(NamedTuple):
    """A definition as facts.

    `parts` has the facts of each step, and last those of the program. `facts` counts them all.
    """

    parts: list[list[str]]
    facts: _Facts


_READ = WeakKeyDictionary[Ledger, dict[str, _Definition]]()  # by digest, for one transaction


def undone_in(ledger: Ledger, name: str, number: int, step_index: int | None = None) -> int | None:
    """Return the version that undid the change of version `number`, or None if it is not undone.

    A change is undone when the old values are back, or a whole definition from before it. One that
    a later change built on is not. With `step_index`, only the change to that step counts.
    """
    asked = {"name": name, "size": ledger.size}
    if number == 1 or not ledger.seqs(_HAS_LATER, number=number, **asked):
        return None
    rows = ledger.connection.execute(_ALL, asked).all()
    digests = {row.version: bytes(row.digest).hex() for row in rows}
    known = _READ.setdefault(ledger, {})

    def read(version: int) -> _Definition:
        if (digest := digests[version]) not in known:
            known[digest] = _definition(ledger.blobs.get(digest))
        return known[digest]

    def facts(version: int) -> _Facts:
        return read(version).facts

    old, new = read(number - 1).parts, read(number).parts
    before, after = facts(number - 1), facts(number)
    changed = {*(before - after), *(after - before)}
    if step_index is not None:
        changed &= {*old[step_index], *new[step_index]}

    def has_it(version: int) -> bool | None:
        """True with the new values, False with earlier ones, and None with any others."""
        parts, now = read(version)
        if (in_place := _has_it_in_place(old, new, parts, step_index)) is not None:
            return in_place
        for answer, wanted in ((True, after), (False, before)):
            if changed and all(now[fact] == wanted[fact] for fact in changed):
                return answer
        is_by_hand = rows[version - 1].kind != "repair" and version > number
        if is_by_hand and _has_older_values(facts, changed, number, version):
            return False
        return None

    return None if has_it(rows[-1].version) else _follow(rows, number, has_it)


def _has_it_in_place(
    old: list[list[str]], new: list[list[str]], now: list[list[str]], step_index: int | None
) -> bool | None:
    """As `has_it`, but step by step. Return None if the numbers of steps differ.

    This tells two steps with the same target apart, which counting facts cannot.
    """
    if not len(old) == len(new) == len(now):
        return None
    places = [n for n in range(len(old)) if old[n] != new[n] and step_index in (None, n)]
    for answer, wanted in ((True, new), (False, old)):
        if places and all(now[n] == wanted[n] for n in places):
            return answer
    return None


def _has_older_values(
    facts: Callable[[int], _Facts], changed: set[str], number: int, version: int
) -> bool:
    """Whether `version` gave each field that `number` had changed a value from before that."""
    gained = facts(version) - facts(version - 1)
    replaced = changed & {*(facts(number - 1) - facts(number))}

    def is_back(fact: str) -> bool:
        if not any(_field_of(each) == _field_of(fact) for each in gained):
            return False  # which saves reading every earlier version
        for earlier in range(number - 1, 1, -1):
            if fact in gained:
                break
            if facts(earlier)[fact] > facts(earlier - 1)[fact]:
                lost = facts(earlier - 1) - facts(earlier)
                was = [each for each in lost if _field_of(each) == _field_of(fact)]
                if len(was) != 1:
                    return False
                fact = was[0]
        return fact in gained

    is_gone = all(facts(version)[each] <= facts(number - 1)[each] for each in changed - replaced)
    return is_gone and bool(replaced) and all(map(is_back, replaced))


def _field_of(fact: str) -> list[str]:
    return fact.split(" ", 2)[:2]


def _follow(rows: Sequence[Any], number: int, has_it: Callable[[int], bool | None]) -> int | None:
    """Goes through the versions after `number`, and says since which one its change is gone."""
    undone: dict[int, int | None] = {number: None}
    last_with: dict[bytes, int] = {}  # the latest version so far with each digest
    for version, kind, digest in rows:
        repeats = last_with.get(digest)
        last_with[digest] = version
        if version <= number:
            continue
        # A repair seldom undoes anything, and reading every one of them would be slow.
        is_worth_reading = kind != "repair" or repeats or version == len(rows)
        stands = has_it(version) if is_worth_reading else None
        if stands is None and repeats:
            stands = repeats >= number and undone[repeats] is None
        if stands is None:
            undone[version] = undone[version - 1]
        else:
            undone[version] = None if stands else undone[version - 1] or version

    since = undone[rows[-1].version]
    while since and has_it(since - 1) is False:
        since -= 1
    return since


def undoing_version(ledger: Ledger, name: str, number: int) -> Version | None:
    if not (since := undone_in(ledger, name, number)):
        return None
    found = version_of(ledger, name, since)
    return view_of(ledger, found.seq, found.entry, found.content)


def _definition(content: bytes) -> _Definition:
    program = json.loads(content)
    parts = [_facts_of(part) for part in (*program.pop("steps"), program)]
    return _Definition(parts, Counter(fact for part in parts for fact in part))


def _facts_of(part: dict[str, Any]) -> list[str]:
    """The stored JSON has its keys in order, so equal values give equal text."""
    return [f"{part.get('action')} {key} {value!r}" for key, value in part.items()]
