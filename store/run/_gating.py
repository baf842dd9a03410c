"""The gate in a run: the browser's thread brings each request here, and `decide` answers."""

from collections.abc import Callable
from dataclasses import replace

from store.gate import (
    Action,
    Comparison,
    Decision,
    Entry,
    GateState,
    Mode,
    Overrides,
    ParsedRequest,
    Request,
    as_baseline,
    decide,
    diff,
)
from store.program import Difference, Goto, ProgramError, Reload, placeholders
from store.run import events
from store.run._changed import ChangedRequest, GateStop
from store.run._log import EventLog
from store.run._proof import mode, open_guesses, reads_allowed, started_guesses
from store.run._setup import Setup
from store.run._state import RunState

_MAX_READ_DIFFERENCES = 10  # the most differences in reads that a record lists for one step


class Gate:
    """Decides whether each request of a run may be sent, and logs the decision.

    `asks` asks a person to allow a changed request. It is None in an unattended run.
    """

    def __init__(self, setup: Setup, state: RunState, log: EventLog) -> None:
        self.asks: Callable[[ChangedRequest], bool] | None = setup.asks
        self._setup = setup
        self._state = state
        self._log = log

    def may_send(self, raw: Request) -> bool:
        state = self._state
        with self._log.lock:
            request = ParsedRequest(self._with_its_cause(raw), state.sources)
            step = state.writer if request.kind == "write" else state.step
            gate = self._gate_state(request, step)

            decision = decide(request, gate)
            if self._is_for_a_person(request, decision) and self.asks:
                allowed = self.asks(self._changed(request, decision, step))
                overrides = replace(gate.overrides, allowed=allowed)
                decision = decide(request, replace(gate, overrides=overrides))

            try:
                self._record(request, decision, step)
            except ProgramError as error:  # a write leaves only once it is on record
                self._log.add(events.Blocked(error))
                return False
            return decision.action is Action.SEND

    def _with_its_cause(self, raw: Request) -> Request:
        """Return the request with its `polls` and `loading` flags corrected.

        The driver sets them from timing alone, but the run knows which step has acted.
        """
        plan, writer = self._state.plan, self._state.writer
        if raw.method == "GET" or raw.source == "page" or writer is None or not plan.has(writer):
            return raw
        if raw.polls and self._continues_the_action(ParsedRequest(raw, self._state.sources)):
            return replace(raw, polls=False)

        # If no step has done more than read or hover since the page loaded, the write counts as
        # part of loading.
        step = self._state.step
        is_untouched = isinstance(plan.step(writer), Goto | Reload)
        has_guessed = step is not None and plan.control_guess(step) is not None
        return replace(raw, loading=True) if is_untouched and not has_guessed else raw

    def _continues_the_action(self, request: ParsedRequest) -> bool:
        """Whether a request that looks like a poll is really the next write of the last action.

        It is if the action began the series, and this request differs from the one before it.
        """
        state = self._state
        series = [e.request for e in state.writes(state.writer) if e.request.name == request.name]
        if not series or series[0].raw.late or request.label in state.polled:
            return False
        return bool(diff(as_baseline(series[-1]), request))

    def _gate_state(self, request: ParsedRequest, step: int | None) -> GateState:
        state, setup = self._state, self._setup
        # A page that is closing may still send a beacon after the next one has begun to load.
        now = mode(state, is_loading=request.raw.loading and request.raw.source != "beacon")
        gate = GateState(
            mode=now,
            step=None if step is None else state.origin(step),
            begun=state.begun,
            unused=state.unused,
            repeatable=state.repeatable,
            write_origins=state.write_origins,
            recent_writes=state.recent_writes,
            earlier_reads=state.earlier_reads,
        )
        if now is Mode.WATCH:
            return gate
        overrides = Overrides(
            disposable=setup.options.disposable_origins if setup.may_edit else set(),
            is_unattended=not self._is_attended(),
        )
        return replace(gate, reads=reads_allowed(state), overrides=overrides)

    def _is_attended(self) -> bool:
        """Whether a person or an agent has chosen one of the guesses."""
        guesses = started_guesses(self._state)
        return any(e.by_a_person or (not e.is_a_repair and e.by != "search") for e in guesses)

    def _is_for_a_person(self, request: ParsedRequest, decision: Decision) -> bool:
        """Whether to ask a person to allow a request that the gate would not send.

        A person is asked about moves that they made or resumed. For a move of the search, they are
        asked only if the request still carries the task's values.
        """
        is_a_changed_message = decision.action is Action.DROP and decision.entry is not None
        if decision.action is not Action.STOP and not is_a_changed_message:
            return False
        is_likely = self._setup.options.mend and decision.keeps_the_task and decision.entry
        is_the_repairer = self.asks is not self._setup.asks
        return is_the_repairer or self._state.is_a_replay or self._is_attended() or bool(is_likely)

    def _record(self, request: ParsedRequest, decision: Decision, step: int | None) -> None:
        # A background write counts as a write of the batch's row if it carries one of the row's
        # values.
        columns = () if request.is_out_of_scope else self._setup.row_columns
        is_the_rows = bool(columns and set(columns) & set(request.params))
        is_a_write = request.kind == "write" and (is_the_rows or not decision.is_background)
        is_a_write |= is_the_rows and not decision.is_background and self._ends_by_a_get(step)
        if is_a_write and decision.action is Action.SEND and step is not None:
            self._note_a_write(request, step)
        if request.raw.source not in ("asset", "image"):
            self._log.add(events.Requested(step, request, decision))

        is_dropped = decision.action is Action.DROP and self._may_be_the_tasks(request, decision)
        if not (decision.override or is_dropped or decision.action is Action.STOP):
            return
        changed = self._changed(request, decision, step)
        self._note_a_difference(changed, step)
        if decision.action is Action.STOP:
            guesses = open_guesses(self._state) or started_guesses(self._state)
            words = f"was stopped before it sent {changed}"
            self._log.add(
                events.Blocked(GateStop(guesses[-1] if guesses else None, words, changed))
            )

    def _ends_by_a_get(self, step: int | None) -> bool:
        """Whether this is the task's last click or key, and it has sent no write.

        What it requests is then the point of the task, as when a form saves by GET.
        """
        plan = self._state.plan
        is_last = step == plan.ids[-1] and plan.step(plan.ids[-1]).action in ("click", "press")
        return is_last and not self._state.writes(step)

    def _note_a_write(self, request: ParsedRequest, step: int) -> None:
        login = self._is_a_login(request)
        sent = events.Sent(step=step, request=request.label, params=request.params, login=login)
        if self._setup.header.row:
            self._log.announce(sent, flush=True)  # only this shows that the row must not run again
        else:
            self._log.add(sent)

    def _is_a_login(self, request: ParsedRequest) -> bool:
        """Whether this write is a login.

        Carrying a secret is not enough, since a payment with a PIN does too. In a batch, it must
        come before any of the row's values is used. Otherwise it must be named like a login.
        """
        columns = self._setup.row_columns
        if columns is None:
            return request.carries_a_secret and request.names_a_login
        in_headers = map(placeholders, self._setup.program.headers.values())
        used = set(self._state.sources.values).union(*in_headers)
        return request.carries_a_secret and bool(columns) and not used & columns

    def _may_be_the_tasks(self, request: ParsedRequest, decision: Decision) -> bool:
        """Whether a dropped write may belong to the task, so that a reviewer must see it."""
        state, raw = self._state, request.raw
        if request.kind != "write" or state.stop or state.is_reloading:
            return False
        if not decision.is_background:
            return True
        # It looks like background traffic. We doubt that only if the task has no other write.
        follows_the_action = not (raw.polls or raw.loading or request.is_a_heartbeat)
        has_a_write = any(each.request.is_required for each in state.unused) or any(
            state.writes(each.step_id) for each in started_guesses(state)
        )
        is_analytics = request.is_out_of_scope and raw.source == "beacon"
        return follows_the_action and not is_analytics and not has_a_write

    def _changed(
        self, request: ParsedRequest, decision: Decision, step: int | None
    ) -> ChangedRequest:
        state, entry = self._state, decision.entry
        old = state.baselines[entry.step][entry.place].request if entry else None
        comparison = Comparison(old, request)
        changes = (*self._why_not_due(request, entry), *comparison.address_in_words())
        difference = Difference(
            step_index=0 if step is None else state.origin(step),
            fate=decision.override or ("stopped" if decision.action is Action.STOP else "dropped"),
            old=old.label if old else "",
            new=request.label,
            changes=changes,
            fields=comparison.fields(),
        )
        words = (*changes, *comparison.fields_in_words())
        return ChangedRequest(request, decision, difference, words)

    def _why_not_due(self, request: ParsedRequest, entry: Entry | None) -> list[str]:
        state = self._state
        if entry:
            words = f"the last passing run sent that only at step {entry.step + 1}"
            return [] if entry.step in state.begun else [words]
        if state.write_origins is None:
            return ["no passing run has shown what the task sends"]
        known = (each.request for step in state.baselines.values() for each in step)
        if any(each.is_required and not diff(each, request) for each in known):
            return ["that has been sent already"]
        return ["the last passing run sent nothing like it here"]

    def _note_a_difference(self, changed: ChangedRequest, step: int | None) -> None:
        if step is None:
            return
        known = self._state.differences.get(step, [])
        has_room = len(known) < _MAX_READ_DIFFERENCES or changed.request.kind == "write"
        if has_room and changed.difference not in known:
            self._log.add(events.Differed(step=step, difference=changed.difference))
