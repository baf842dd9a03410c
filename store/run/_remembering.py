"""What a passing run leaves for the next one."""

import re
from urllib.parse import unquote

from store.gate import Action, SentRequest, learn
from store.program import BaselineRequest, Fingerprint, Page, as_name, route_of
from store.run._mismatches import is_elsewhere
from store.run._run import ActiveRun


def to_remember(run: ActiveRun) -> dict[int, Fingerprint]:
    fingerprints = {index: _fingerprint_of(run, id) for index, id in enumerate(run.plan.ids)}
    return {index: each for index, each in fingerprints.items() if each}


def _fingerprint_of(run: ActiveRun, id: int) -> Fingerprint | None:
    """Return the fingerprint to remember for this step.

    The old one is kept if the step did not act, or passed with an earlier version's target. It is
    also kept the first time that the target finds a look-alike elsewhere on the page, since that
    would mislead the next repair.
    """
    old, seen, guess = run.remembered(id), run.state.seen.get(id), run.plan.control_guess(id)
    if not seen or (guess and guess.attempt.known):
        return old
    has_moved = bool(old and not guess and is_elsewhere(old.element, seen.element))
    if old and has_moved and (not old.stranger or is_elsewhere(old.stranger, seen.element)):
        return old.copy_with(stranger=seen.element)
    baseline = _baseline_of(run, id, afresh=has_moved) if run.page.gated else None
    page = seen.page.copy_with(has_a_value=_has_a_value(run, seen.page.url + seen.page.route))
    return seen.copy_with(baseline=baseline, page=page, led_to=_page_after(run, id))


def _baseline_of(run: ActiveRun, id: int, *, afresh: bool) -> tuple[BaselineRequest, ...]:
    """Build the step's new baseline from what it sent. With `afresh`, the old one is ignored."""
    state, plan, old = run.state, run.plan, run.remembered(id)
    is_another_step = afresh or plan.insertion(id) or plan.is_followed_up(id)
    before = old.baseline if old and not is_another_step else None

    sent = []
    for each in list(state.requests.get(id, ())):
        request, decision = each.request, each.decision
        is_a_retry = request.has_persisted_text and decision.is_background
        if decision.action is Action.SEND and not is_a_retry:
            refused = request.raw.id in state.refusals
            replaces = decision.override is not None
            # A poll's first requests look like the task's writes, until they are seen to repeat.
            is_a_poll = request.raw.late and request.label in state.polled
            sent.append(
                SentRequest(request, decision.is_background or is_a_poll, replaces, refused)
            )
    return learn(sent, before, run.setup.history.salt)


def _page_after(run: ActiveRun, id: int) -> Page | None:
    """Return the page that the step led to, or None if it stayed on its page."""
    later = run.plan.ids[run.plan.index(id) + 1 :]
    address = next(
        (run.state.addresses[each] for each in later if each in run.state.addresses), None
    )
    address = address or run.page.address()
    if address == run.state.addresses.get(id):
        return None
    address = run.setup.secrets.remove(address)
    return Page(url=address, route=route_of(address), has_a_value=_has_a_value(run, address))


def _has_a_value(run: ActiveRun, address: str) -> bool:
    parts = {as_name(unquote(each)).lower() for each in re.split("[/#?]", address)[3:]}
    return any(as_name(value).lower() in parts for value in run.values.values() if value)
