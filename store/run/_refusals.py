"""Whether the site has refused one of the task's writes."""

from store.gate import Action, as_baseline, diff, is_same_operation
from store.program import Enter
from store.run._state import RunState
from store.run.events import Requested


def refused_write(state: RunState) -> tuple[Requested, int] | None:
    """The first refusal that fails the run, with its status."""
    for id in state.plan.ids if state.refusals else ():
        writes = _writes_that_count(state, id)
        for index, write in enumerate(writes):
            status = state.refusals.get(write.request.raw.id)
            if status is None or _was_made_good(state, id, write, writes[index + 1 :]):
                continue
            if _was_accepted_before(state, id, write) or _has_only_server_errors(state, id):
                return write, status
    return None


def _writes_that_count(state: RunState, id: int) -> list[Requested]:
    """Return the step's writes whose refusal could fail the run.

    That leaves out polls, and a third party's analytics that are sent beside a write to the site.
    """
    sent = (each for each in state.requests.get(id, ()) if each.decision.action is Action.SEND)
    writes = [each for each in sent if each.request.kind == "write"]
    has_a_write_in_scope = any(not each.request.is_out_of_scope for each in state.writes(id))

    def counts(write: Requested) -> bool:
        request, is_background = write.request, write.decision.is_background
        if request.label in state.polled and is_background:
            return False
        if request.is_out_of_scope and not request.uses:
            return not (is_background or has_a_write_in_scope)
        return True

    return list(filter(counts, writes))


def _was_made_good(state: RunState, id: int, write: Requested, later: list[Requested]) -> bool:
    """Whether a later request made up for this refused write.

    It must be the same write sent again or, for a step that types, a write with newer text.
    """
    others = (each.request for each in later if each.request.raw.id not in state.refusals)
    alike = [each for each in others if each.label == write.request.label]
    if isinstance(state.plan.step(id), Enter):
        return bool(alike)
    return any(not diff(as_baseline(write.request), each) for each in alike)


def _was_accepted_before(state: RunState, id: int, write: Requested) -> bool:
    """Whether the site accepted this write on the last passing run.

    If the baseline has no such operation, the step's unsent baseline writes are checked instead.
    """
    baseline = state.baselines.get(state.origin(id), ())
    same = [each for each in baseline if is_same_operation(each.request, write.request)]
    if not same and not write.decision.is_background:
        stands_for = [*state.unused, write.decision.entry]
        same = [each for each in baseline if each.request.is_required and each in stands_for]
    return bool(same) and not any(each.request.refused for each in same)


def _has_only_server_errors(state: RunState, id: int) -> bool:
    statuses = [state.refusals.get(each.request.raw.id, 200) for each in state.writes(id)]
    return bool(statuses) and min(statuses) >= 500
