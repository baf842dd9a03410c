"""What the requests so far say about a run's guesses. These functions only read its state."""

from itertools import chain
from typing import NamedTuple

from store.gate import Action, Entry, Mode, Reads, in_words
from store.program import (
    BaselineRequest,
    EffectVerdict,
    Enter,
    GateReport,
    Goto,
    Read,
    Reload,
    Step,
    Upload,
)
from store.run._plan import Guess
from store.run._state import RunState
from store.run.events import Requested

NO_WRITE = "did not send the write that the old control led to"


class Verdict(NamedTuple):
    effect: EffectVerdict
    words: str

    @property
    def report(self) -> GateReport:
        return GateReport(words=self.words)


def mode(state: RunState, *, is_loading: bool = False) -> Mode:
    """How strict the gate is. `is_loading` is for a request that a new page sends as it loads."""
    if state.stop:
        return Mode.STOPPED
    if state.is_reloading:
        return Mode.RELOAD
    guesses = open_guesses(state, is_loading=is_loading)
    if any(each.unsure for each in guesses):
        return Mode.UNSURE
    return Mode.CONVINCING if guesses or state.has_residue else Mode.WATCH


def open_guesses(state: RunState, *, is_loading: bool = False) -> list[Guess]:
    """The guesses for which the gate is still strict. An unsure one stays open to the end."""

    def is_closed(guess: Guess) -> bool:
        proof = None if guess.unsure else proof_of(state, guess)
        if not proof or not proof.decision.is_a_match or proof.step is None:
            return False
        if proof.decision.leads_elsewhere:
            return False  # on another page, the later steps could act on another record
        if _gives_a_value(state, guess) and not _has_left_for_good(state, guess, proof):
            return False
        has_loaded_its_page = is_loading and proof.request.raw.source == "page"
        return has_loaded_its_page or state.is_finished(proof.step)

    return [each for each in started_guesses(state) if not is_closed(each)]


def _has_left_for_good(state: RunState, guess: Guess, proof: Requested) -> bool:
    """Whether a guessed field's value has been sent, and no baseline write is left to carry it."""
    value, request = _value_of(state, guess), proof.request
    is_in_it = value in request.uses or request.raw.source == "page" or proof.step == guess.step_id
    return is_in_it and not any(value in each.request.uses for each in state.unused)


def started_guesses(state: RunState) -> list[Guess]:
    return [e for e in state.plan.guesses if e.kind != "wait" and e.id in state.started]


def proof_of(state: RunState, guess: Guess) -> Requested | None:
    """Return the request that tests this guess, or None if there is none yet.

    That is the page that a guessed link loaded, or else the first baseline write from the guess on.
    For a guessed field, the write must carry the field's value, if any baseline request does.
    """
    plan, first = state.plan, state.plan.first_step_of(guess)
    if first is None:
        return None
    if guess.chooses_the_control and guess.element and guess.element.href:
        pages = (each for each in state.sent(first) if each.request.kind == "page")
        if page := next((each for each in pages if each.decision.is_a_match), None):
            return page

    value = _value_of(state, guess)
    entries = (each for step in state.baselines.values() for each in step)
    must_carry = value is not None and any(value in each.request.uses for each in entries)
    for id in plan.ids[plan.index(first) :]:
        for write in state.writes(id):
            entry = write.decision.entry
            if (
                entry
                and entry.step >= guess.origin
                and (not must_carry or value in entry.request.uses)
            ):
                return write
    return None


def reads_allowed(state: RunState) -> Reads:
    """Which reads may load after the last action, besides those of the baseline."""
    plan, id = state.plan, state.step
    guess = plan.control_guess(id) if id is not None and plan.has(id) else None
    if not guess or id is None:
        return _reads_after_the_guesses(state)

    is_awaited = bool(_awaited(state, id))
    if guess.unsure:
        if state.writes(id) and not is_awaited and proof_of(state, guess):
            return Reads.KNOWN  # a page often loads its list again after a write
        has_sent_it = bool(baseline_of(state, id)) and not is_awaited
        return Reads.DROP_OTHERS if has_sent_it or _value_of(state, guess) else Reads.STOP_OTHERS
    if isinstance(plan.step(id), Goto):
        return Reads.HARMLESS
    if guess.only_reveals or plan.is_followed_up(id):
        return Reads.SAME_PAGE
    return Reads.STOP_OTHERS if is_awaited else Reads.HARMLESS


def _reads_after_the_guesses(state: RunState) -> Reads:
    """Which reads may load after a step whose control is no guess."""
    unsure = (each for each in started_guesses(state) if each.unsure)
    if not all(proof_of(state, each) or _read_that_proves(state, each) for each in unsure):
        return Reads.DROP_OTHERS
    return Reads.HARMLESS if may_be_elsewhere(state) else Reads.ALL


def dropped_read(state: RunState) -> str:
    """Return the label of the first read of an action that the gate has dropped, or ""."""
    for each in chain.from_iterable(state.requests.values()):
        is_dropped = each.decision.action is Action.DROP and not each.decision.is_background
        if is_dropped and each.request.kind == "read" and not each.request.is_out_of_scope:
            return each.request.label
    return ""


def may_be_elsewhere(state: RunState) -> bool:
    """Whether a form that proved a guess has named another page to show next."""
    proofs = (proof_of(state, each) for each in started_guesses(state))
    return any(each and each.decision.leads_elsewhere for each in proofs)


def baseline_of(state: RunState, id: int) -> list[Entry]:
    """Return the requests that this step's action sent on the last passing run."""
    stored = state.plan.baseline_step(id)
    entries = state.baselines.get(stored, ()) if stored is not None else ()
    return [each for each in entries if not each.request.background]


def missing_writes(state: RunState, id: int) -> list[Entry]:
    """The step's baseline writes that have not left."""
    unused = {each.key for each in state.unused}
    return [e for e in baseline_of(state, id) if e.request.is_required and e.key in unused]


def has_left_undone(state: RunState, id: int) -> bool:
    """Whether the step should have written or navigated, and has done neither."""
    kinds = {each.request.kind for each in state.sent(id)}
    baseline = [each.request for each in baseline_of(state, id)]
    if any(each.is_required for each in baseline):
        return bool(missing_writes(state, id)) and "write" not in kinds
    return any(each.kind == "page" for each in baseline) and not kinds & {"page", "write"}


def is_excused(state: RunState, stored: int) -> bool:
    """Whether a stored step need not send all its writes, after a person's move or an override."""
    plan = state.plan
    if any(each.by_a_person and each.origin == stored for each in plan.guesses):
        return True
    decisions = (
        e.decision for id in plan.ids if plan.origin(id) == stored for e in state.writes(id)
    )
    return any(each.override and each.entry for each in decisions)


def span(state: RunState, id: int) -> list[int]:
    """Return the steps from this one up to the next that has a baseline write.

    If a `goto`, a reload or the program's end comes first, return only this step.
    """
    plan, steps = state.plan, list[int]()
    for each in plan.ids[plan.index(id) :]:
        if steps and isinstance(plan.step(each), Goto | Reload) and not plan.insertion(each):
            break
        steps.append(each)
        writes = any(entry.request.is_required for entry in baseline_of(state, each))
        if writes and not plan.is_followed_up(each):
            return steps
    return [id]


def requests_that_prove(state: RunState, id: int) -> list[BaselineRequest] | None:
    """The baseline requests that could prove a guess at this step. None without a passing run.

    A write after a `read` is compared with whatever was read, so it matches a wrong value too.
    """
    plan = state.plan
    if plan.origin(id) not in state.baselines:
        return None

    step = plan.step(id)
    if isinstance(step, Read):
        return []
    if isinstance(step, Enter) and not plan.insertion(id):
        later = (e.request for each in plan.ids[plan.index(id) :] for e in baseline_of(state, each))
        carrying = [each for each in later if step.value in each.uses]
        return [each for each in carrying if each.is_required] or carrying

    own = [each.request for each in baseline_of(state, id)]
    steps = span(state, id)
    has_a_read = any(isinstance(plan.step(each), Read) for each in steps)
    following = [] if has_a_read else [each.request for each in baseline_of(state, steps[-1])]
    return (
        [each for each in own if each.is_required]
        or [each for each in own if each.kind == "page"]
        or [each for each in following if each.is_required]
        or own
    )


def verdict(state: RunState, guess: Guess) -> Verdict:
    plan, first = state.plan, state.plan.first_step_of(guess)
    if first is None:
        return Verdict("unseen", "sent no request that could prove it")
    steps = span(state, first)

    proof = proof_of(state, guess)
    if proof and proof.request.kind == "write":
        value = _value_of(state, guess)
        is_its_own = proof.step in steps and not isinstance(plan.step(first), Enter)
        bears_on_it = is_its_own or value in proof.request.uses
        proof = proof if bears_on_it or proof.decision.override else None

    last = steps[-1]
    is_due = state.has_acted(last) and not is_excused(state, plan.origin(last))
    if is_due and missing_writes(state, last) and (not proof or proof.request.kind == "write"):
        return Verdict("blocked", NO_WRITE)

    overridden = (each for id in steps for each in state.sent(id) if each.decision.override)
    sent = proof or next(overridden, None) or _read_that_proves(state, guess)
    if not sent:
        return Verdict("unseen", "sent no request that could prove it")
    return _verdict_on(state, guess, sent)


def _verdict_on(state: RunState, guess: Guess, sent: Requested) -> Verdict:
    request, decision = sent.request, sent.decision
    verb = "sent"
    if sent.step not in (None, guess.step_id):
        verb = f"led to {state.plan.step(sent.step or 0)}, which sent"

    if decision.override:
        return Verdict("drifted", f"{verb} another request than before: {request.label}")
    if request.is_opaque or (decision.entry and decision.entry.request.opaque):
        return Verdict("opaque", f"{verb} {request.label}, which does not say what it calls")
    if decision.changes and decision.entry:
        how = "; ".join(in_words(decision.entry.request, request))
        return Verdict(
            "drifted", f"{verb} nearly the same request as before: {request.label}, but {how}"
        )
    return Verdict("same", f"{verb} the same request as before: {request.label}")


def _awaited(state: RunState, id: int) -> list[Entry]:
    """Return the baseline requests that the step is expected to send first.

    The list is empty once it has sent one of them, or an allowed replacement.
    """
    baseline = baseline_of(state, id)
    first = [each for each in baseline if each.request.is_required]
    first = first or [each for each in baseline if each.request.kind == "page"]
    if not first and not (isinstance(state.plan.step(id), Enter) or state.plan.insertion(id)):
        first = [each for each in baseline if not each.request.late]

    keys = {each.key for each in first}
    for each in state.requests.get(id, ()):
        decision = each.decision
        is_a_replacement = decision.override and each.request.kind != "read"
        if decision.action is Action.SEND and (is_a_replacement or _key(decision.entry) in keys):
            return []
    return first


def _read_that_proves(state: RunState, guess: Guess) -> Requested | None:
    """Return a read that matched the baseline and so supports the guess, or None.

    For a guessed field, the read must carry its value. Otherwise the guessed step must send it.
    """
    plan, value = state.plan, _value_of(state, guess)
    if not plan.has(guess.step_id):
        return None
    for id in plan.ids[plan.index(guess.step_id) :] if value else [guess.step_id]:
        for each in state.sent(id):
            entry = each.decision.entry if each.decision.is_a_match else None
            if entry and (value in entry.request.uses if value else entry.step == guess.origin):
                return each
    return None


def _gives_a_value(state: RunState, guess: Guess) -> bool:
    step = _chosen_step(state, guess)
    return isinstance(step, Enter | Upload) or bool(step and step.action in ("check", "uncheck"))


def _value_of(state: RunState, guess: Guess) -> str | None:
    """Return the value for a guessed field as the program writes it, such as "{{email}}"."""
    step = _chosen_step(state, guess)
    if isinstance(step, Upload):
        return step.file
    return step.value if isinstance(step, Enter) else None


def _chosen_step(state: RunState, guess: Guess) -> Step | None:
    is_at_a_stored_step = guess.chooses_the_control and state.plan.has(guess.step_id)
    return state.plan.step(guess.step_id) if is_at_a_stored_step else None


def _key(entry: Entry | None) -> tuple[int, int] | None:
    return entry.key if entry else None
