"""What a passing run leaves for the next one."""

import re
from urllib.parse import unquote

from store.program import Fingerprint, Page, as_name, route_of
from store.run._context import Context
from store.run._impostors import is_elsewhere


def to_remember(run: Context) -> dict[int, Fingerprint]:
    fingerprints = {index: _fingerprint_of(run, id) for index, id in enumerate(run.plan.ids)}
    return {index: each for index, each in fingerprints.items() if each}


def _fingerprint_of(run: Context, id: int) -> Fingerprint | None:
    """A step keeps what it remembered if it did not act, or passed by an earlier target.

    So it does after one pass on a namesake elsewhere, which would mislead the next repair.
    """
    old, seen, guess = run.remembered(id), run.seen.get(id), run.plan.control_guess(id)
    if not seen or (guess and guess.attempt.known):
        return old
    has_moved = bool(old and not guess and is_elsewhere(old.element, seen.element))
    if old and has_moved and (not old.stranger or is_elsewhere(old.stranger, seen.element)):
        return old.copy_with(stranger=seen.element)
    requests = run.gate.learned(id, afresh=has_moved)
    page = seen.page.copy_with(has_a_value=_has_a_value(run, seen.page.url + seen.page.route))
    return seen.copy_with(requests=requests, page=page, led_to=_page_after(run, id))


def _page_after(run: Context, id: int) -> Page | None:
    """None if the step stayed on its page."""
    later = run.plan.ids[run.plan.index(id) + 1 :]
    address = next((run.addresses[each] for each in later if each in run.addresses), None)
    address = address or run.page.address()
    if address == run.addresses.get(id):
        return None
    address = run.setup.secrets.remove(address)
    return Page(url=address, route=route_of(address), has_a_value=_has_a_value(run, address))


def _has_a_value(run: Context, address: str) -> bool:
    parts = {as_name(unquote(each)).lower() for each in re.split("[/#?]", address)[3:]}
    return any(as_name(value).lower() in parts for value in run.values.values() if value)
