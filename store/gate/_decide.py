"""Whether a request is sent, is dropped, or stops the run. Nothing overrules this answer.

After a guess, a write is sent only if the page or the task has sent it before, or by an override.
Heuristics about timing and frameworks never let a write out. They only decide whether the run may
go on without it.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import urlsplit

from store.gate._diff import FieldChange, diff, has_same_address, is_same_operation
from store.gate._fields import (
    field_name,
    form_name,
    is_in_the_body,
    top_level_name,
)
from store.gate._moved import has_the_values_of, keeps_the_task
from store.gate._parsed import TOKEN, ParsedRequest
from store.gate._protocols import RETURN_FIELDS
from store.program import BaselineRequest, Override


class Mode(Enum):
    WATCH = auto()  # no guess still needs proof, so everything is sent
    CONVINCING = auto()  # every guess that still needs proof is convincing
    UNSURE = auto()  # a guess that still needs proof is unsure
    RELOAD = auto()  # the run is reloading a page, to go back to an earlier step
    STOPPED = auto()  # nothing is sent


class Reads(Enum):
    """Which reads may load besides assets and those of the baseline. A GET can have effects too."""

    ALL = auto()
    HARMLESS = auto()  # all but those whose address has a word such as "delete"
    SAME_PAGE = auto()  # as HARMLESS, and no navigation
    KNOWN = auto()  # only from an address that the page is known to read; otherwise as DROP_OTHERS
    DROP_OTHERS = auto()  # none; a navigation stops the run
    STOP_OTHERS = auto()  # none; any other read stops the run


class Action(Enum):
    SEND = auto()
    DROP = auto()
    STOP = auto()


class Entry(NamedTuple):
    """A baseline request: the one at index `place` in the baseline of the step with id `step`.

    If `approved` is set, the request is what an approved fix of another program sent instead.
    """

    step: int
    place: int
    request: BaselineRequest
    approved: bool = False

    @property
    def key(self) -> tuple[int, int]:
        return self.step, self.place


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """The reasons for which a request may be sent although it differs from the baseline."""

    allowed: bool = False  # a person has allowed this very request
    disposable: Set[str] = frozenset()  # the origins that --disposable names
    is_unattended: bool = True  # no person or agent has chosen the open guesses


@dataclass(frozen=True, kw_only=True)
class GateState:
    """All that `decide` knows about the run."""

    mode: Mode
    reads: Reads = Reads.ALL
    step: int | None = None  # the step whose writes the last action may send
    begun: Set[int] = frozenset()  # the ids of the steps that have started
    unused: Sequence[Entry] = ()  # the task's writes that have not left yet
    repeatable: Sequence[Entry] = ()  # reads, and what the page sends by itself
    write_origins: Set[str] | None = None  # of the task's writes; None without a passing run
    recent_writes: Sequence[ParsedRequest] = ()
    earlier_reads: Set[object] = frozenset()  # the `content` of each read before the first guess
    overrides: Overrides = Overrides()


class Decision(NamedTuple):
    """The gate's answer for one request.

    `entry` is the baseline request that this one matches, replaces, or is nearest to.
    """

    action: Action
    entry: Entry | None = None
    changes: Sequence[FieldChange] = ()
    override: Override | None = None
    is_background: bool = False  # the page would have sent it without the action
    keeps_the_task: bool = False  # a changed write that still carries all that the task gave

    @property
    def is_a_match(self) -> bool:
        """Whether the request was sent because it matched the baseline, and not by an override."""
        is_the_baselines = self.entry is not None and self.override in (None, "decided")
        return self.action is Action.SEND and is_the_baselines

    @property
    def leads_elsewhere(self) -> bool:
        """Whether a field such as `next`, which names the page to show, came, went or changed."""
        return any(RETURN_FIELDS.fullmatch(form_name(each.name)) for each in self.changes)


def decide(request: ParsedRequest, state: GateState) -> Decision:
    if state.mode is Mode.STOPPED:
        return Decision(Action.DROP, is_background=True)
    if request.kind != "write":
        return _decide_a_read(request, state)
    if request.has_persisted_text and any(map(request.has_same_content, state.recent_writes)):
        return Decision(Action.SEND, is_background=True)
    if state.mode is Mode.WATCH:
        return _watch_a_write(request, state)
    return _decide_a_write(request, state)


def _decide_a_write(request: ParsedRequest, state: GateState) -> Decision:
    # Each write of the task may be sent once, and only after its step has begun.
    expected = (
        [] if state.mode is Mode.RELOAD else [e for e in state.unused if e.step in state.begun]
    )
    if entry := _match(request, expected):
        return Decision(Action.SEND, entry, override="decided" if entry.approved else None)

    for entry in expected if state.mode is Mode.CONVINCING else ():
        changes = diff(entry.request, request)
        if _is_the_forms_own_change(entry.request, request, changes) and not entry.approved:
            return Decision(Action.SEND, entry, changes)

    if _match(request, [each for each in state.repeatable if each.step in state.begun]):
        return Decision(Action.SEND, is_background=True)

    if state.mode is Mode.RELOAD or _is_no_part_of_the_task(request, expected, state):
        return Decision(Action.DROP, is_background=True)

    changed = _as_a_changed_write(request, state)
    if override := _override(request, state, may_be_unattended=changed.keeps_the_task):
        return changed._replace(action=Action.SEND, override=override)
    # Sockets send many unrelated messages, so an unknown one is only dropped. The run fails later
    # if the expected message never comes.
    return changed._replace(action=Action.DROP) if request.raw.source == "socket" else changed


def _watch_a_write(request: ParsedRequest, state: GateState) -> Decision:
    """Send a write while no guess needs proof, and find its baseline write.

    That baseline write is then used up, so a later guess cannot send it a second time.
    """
    unused = sorted(state.unused, key=lambda each: each.step != state.step)
    if entry := _match(request, unused):
        return Decision(Action.SEND, entry)
    if _is_background(request, state):
        return Decision(Action.SEND, is_background=True)

    def stands_for(entry: Entry) -> bool:
        old = entry.request
        if not (has_same_address(old, request) and is_same_operation(old, request)):
            return False
        return entry.step in state.begun or all(e.how != "changed" for e in diff(old, request))

    own = (each for each in unused if each.step == state.step and each.request.is_required)
    moved = (each for each in own if has_the_values_of(each.request, request))
    entry = next(filter(stands_for, unused), None) or next(moved, None)
    return Decision(Action.SEND, entry, diff(entry.request, request) if entry else ())


def _decide_a_read(request: ParsedRequest, state: GateState) -> Decision:
    raw = request.raw
    is_background = request.kind == "read" and (raw.loading or raw.polls or raw.source != "script")
    if state.mode in (Mode.WATCH, Mode.RELOAD):
        return Decision(Action.SEND, is_background=is_background)
    if raw.source == "asset":
        # A page can pass what was typed to another site in the query of a script.
        leaks = _gives_away_a_secret(request, urlsplit(raw.url).query)
        return Decision(Action.DROP if leaks else Action.SEND, is_background=is_background)

    own_first = sorted(state.repeatable, key=lambda each: each.step != state.step)
    if entry := _match(request, [each for each in own_first if each.step in state.begun]):
        override: Override | None = "decided" if entry.approved else None
        return Decision(Action.SEND, entry, override=override, is_background=is_background)
    is_a_repeat = request.kind == "read" and request.content in state.earlier_reads
    may_repeat = state.mode is Mode.CONVINCING or state.reads is Reads.KNOWN
    if (
        _may_read(request, state.reads)
        or (is_a_repeat and may_repeat)
        or _is_a_refresh(request, state)
    ):
        return Decision(Action.SEND, is_background=is_background)

    changed = _as_a_changed_read(request, state)._replace(is_background=is_background)
    if raw.source != "image" and (override := _override(request, state, not request.destroys)):
        return changed._replace(action=Action.SEND, override=override)
    drops_others = state.reads in (Reads.KNOWN, Reads.DROP_OTHERS) and request.kind == "read"
    if is_background or is_a_repeat or drops_others:
        return Decision(Action.DROP, is_background=is_background)
    return changed


def _match(request: ParsedRequest, entries: Sequence[Entry]) -> Entry | None:
    alike = (each for each in entries if has_same_address(each.request, request))
    return next((each for each in alike if not diff(each.request, request)), None)


def _is_a_refresh(request: ParsedRequest, state: GateState) -> bool:
    """Whether this is a harmless read of the baseline with another query, such as a random one."""
    if state.reads is not Reads.KNOWN or not _may_read(request, Reads.SAME_PAGE):
        return False
    known = (each.request for each in state.repeatable if each.step in state.begun)
    return any(has_same_address(e, request) and is_same_operation(e, request) for e in known)


def _gives_away_a_secret(request: ParsedRequest, text: str) -> bool:
    return request.is_out_of_scope and request.run.secrets.remove(text) != text


def _may_read(request: ParsedRequest, reads: Reads) -> bool:
    if _gives_away_a_secret(request, request.raw.url):
        return False
    if reads is Reads.ALL or (request.raw.loading and request.kind == "read"):
        return True  # a page that was allowed to load may load its data
    if reads is Reads.HARMLESS or (reads is Reads.SAME_PAGE and request.kind == "read"):
        return not request.destroys
    return False


def _is_the_forms_own_change(
    old: BaselineRequest, new: ParsedRequest, changes: Sequence[FieldChange]
) -> bool:
    """Whether a form that the browser submits differs only as it may after a convincing guess.

    Any form may gain or lose fields. A login form may also name another page to show next.
    """
    form = new.raw.form
    was_filled = any(each.is_from_a_step and each.uses for each in old.values.values())
    if new.raw.source != "page" or (was_filled and not form.is_filled):
        return False
    in_the_form = set(map(field_name, form.presets))

    def is_allowed(name: str, how: str) -> bool:
        if how == "changed":
            return new.is_the_page_after_a_login(name) and not old.values[name].uses
        if not is_in_the_body(name) or name.startswith("("):
            return False
        if how == "removed":
            lost = old.values[name]
            is_still_there = form_name(name) in in_the_form or form_name(name) in new.unticked
            return not (lost.is_from_a_step or lost.uses or is_still_there)
        if form_name(name) in old.unticked:
            return False
        gained = new.values[name]
        makes_a_list_longer = "#" in name and gained.role != TOKEN
        return form_name(name) in in_the_form and not (gained.is_from_a_step or makes_a_list_longer)

    return all(is_allowed(*each) for each in changes)


def _is_background(request: ParsedRequest, state: GateState) -> bool:
    """Whether the page seems to send this write by itself."""
    raw = request.raw
    if raw.source == "page":
        return False
    is_analytics = request.is_out_of_scope and raw.source == "beacon"
    if raw.loading or raw.polls or request.is_a_heartbeat or is_analytics:
        return True
    return _saves_page_state(request, state)


def _saves_page_state(request: ParsedRequest, state: GateState) -> bool:
    """Whether this write looks like one that the page has sent without any action.

    For example, the page saves its layout or reports to a third party.
    """
    if request.raw.method not in ("PUT", "PATCH") and not request.is_out_of_scope:
        return False
    if request.has_a_given_value:
        return False

    def outline(values: Set[str]) -> set[str]:
        return {top_level_name(name) for name in values if is_in_the_body(name)}

    own = (each.request for each in state.repeatable if has_same_address(each.request, request))
    alike = (each for each in own if is_same_operation(each, request))
    return any(outline(each.values.keys()) == outline(request.values.keys()) for each in alike)


def _is_no_part_of_the_task(
    request: ParsedRequest, expected: Sequence[Entry], state: GateState
) -> bool:
    """Whether the run can go on without this write."""
    if request.is_a_heartbeat:
        return True
    if any(
        each.request.is_required and has_same_address(each.request, request) for each in expected
    ):
        return False
    if request.is_out_of_scope and state.write_origins is not None:
        is_a_third_party = request.origin not in state.write_origins
        if is_a_third_party and request.raw.source != "page":
            return True
    # A write that a page sends as it loads can be a part of the task, so it stops the run.
    is_on_load = request.raw.loading and not request.raw.polls
    return _saves_page_state(request, state) or (_is_background(request, state) and not is_on_load)


def _as_a_changed_write(request: ParsedRequest, state: GateState) -> Decision:
    """Return a stop that names the baseline write which this one most likely replaces."""

    def may_replace(entry: Entry) -> bool:
        old = entry.request
        # The page sent it, and not a guess.
        is_the_pages_doing = state.reads in (Reads.ALL, Reads.KNOWN, Reads.DROP_OTHERS)
        if is_the_pages_doing and entry.step not in state.begun:
            return has_same_address(old, request) and has_the_values_of(old, request)
        if has_same_address(old, request) or (
            entry.step in state.begun and old.uses & request.uses
        ):
            return True
        # The only remaining evidence is that the baseline write belongs to the current step. In an
        # unattended run, that is not enough for a write that used to carry the task's values.
        is_its_turn = entry.step == state.step and request.raw.source != "socket"
        return is_its_turn and not (old.uses and state.overrides.is_unattended)

    required = (each for each in state.unused if each.request.is_required and not each.approved)
    nearest = _nearest(request, list(filter(may_replace, required)))
    if not nearest.entry:
        is_an_extra = state.reads is not Reads.STOP_OTHERS or state.mode is Mode.CONVINCING
        is_a_repeat = any(map(request.has_same_content, state.recent_writes))
        return nearest._replace(keeps_the_task=is_an_extra and not is_a_repeat)
    is_sure = state.mode is Mode.CONVINCING
    keeps = keeps_the_task(nearest.entry.request, request, nearest.changes, is_sure=is_sure)
    return nearest._replace(keeps_the_task=keeps)


def _as_a_changed_read(request: ParsedRequest, state: GateState) -> Decision:
    own = [each for each in (*state.unused, *state.repeatable) if each.step == state.step]
    own = [each for each in own if not (each.request.background or each.approved)]
    same_kind = [each for each in own if each.request.kind == request.kind]
    return _nearest(request, same_kind or own)._replace(keeps_the_task=not request.destroys)


def _nearest(request: ParsedRequest, entries: Sequence[Entry]) -> Decision:
    def distance(stop: Decision) -> tuple[bool, int]:
        return any(each.is_in_the_address for each in stop.changes), len(stop.changes)

    stops = (Decision(Action.STOP, each, diff(each.request, request)) for each in entries)
    return min(stops, key=distance, default=Decision(Action.STOP))


def _override(request: ParsedRequest, state: GateState, may_be_unattended: bool) -> Override | None:
    overrides = state.overrides
    if overrides.allowed:
        return "allowed"
    if request.site not in overrides.disposable:
        return None
    return "disposable" if may_be_unattended or not overrides.is_unattended else None
