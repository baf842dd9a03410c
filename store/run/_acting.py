"""One step's action, and what is put on record before it."""

import contextlib
import time
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from store.program import (
    REDACTED,
    Code,
    Element,
    Enter,
    Fingerprint,
    Goto,
    ProgramError,
    Read,
    Rows,
    Step,
    origin_of,
    stored_url,
    target_of,
    without_far_names,
)
from store.run import _events as events
from store.run._context import Context
from store.run._protocols import Lookup, LostValue, NotDispatched

# A step with no target still has requests to remember.
_NO_TARGET = Fingerprint(element=Element(role="document"))
_OVERLAY_MS = 300  # that a target may be covered before the optional steps are tried
_LOOKING_MS = 800  # that it may be out of reach while a search only looks


class Hit(NamedTuple):
    """With `same_node`, a guess was made at this very element."""

    step: Step
    lookup: Lookup
    same_node: bool = False


def act_past_overlays(run: Context, id: int, hit: Hit) -> None:
    """An optional step also closes its overlay when that comes later, and covers this target."""
    plan = run.plan
    closers = [each for each in plan.ids[: plan.index(id)] if plan.step(each).optional]
    if not closers:
        _act(run, id, hit, _reach_ms(run))
        return
    deadline = time.monotonic() + _reach_ms(run) / 1000
    while True:
        try:
            _act(run, id, hit, _OVERLAY_MS)
        except NotDispatched as error:
            if not error.may_pass or time.monotonic() > deadline:
                raise
            if error.cover and (closer := _close_overlay(run, closers)) is not None:
                closers.remove(closer)
        else:
            return


def _reach_ms(run: Context) -> int:
    """How long an element may stay covered or disabled."""
    if run.gate.is_looking:
        return _LOOKING_MS
    return max(run.options.max_lookup_wait_ms, run.options.expect_wait_ms, 1_000)


def _act(run: Context, id: int, hit: Hit, wait_ms: int) -> None:
    run.setup.cancel.wait(run.codes.wait_for(hit.step))
    run.codes.renew()
    step, seen = run.filled(hit.step), hit.lookup.fingerprint
    ref = hit.lookup.refs[0] if hit.lookup.refs else None
    url = _address_in_scope(run, step) if isinstance(step, Goto) else run.page.tab().url
    run.seen[id] = without_far_names(seen) if seen else _NO_TARGET
    run.addresses[id] = run.page.address()
    guesses = run.plan.guesses_on(id)
    for each in guesses:
        if not run.story.now.guesses[each.id].attempt.picture_before:
            run.picture(ref, each)
    run.assert_not_cancelled()
    run.gate.begin(id, hit.step, seen.element if seen else None, hit.lookup.document, run.values)
    element = str(seen.element) if seen else ""
    acted = events.Acted(step=id, dispatched=not isinstance(step, Read), element=element, url=url)
    run.story.announce(acted, flush=bool(guesses))
    try:
        value = run.page.act(step, ref, same_node=hit.same_node, wait_ms=wait_ms)
    except NotDispatched as error:
        run.story.add(acted.copy_with(dispatched=False))
        run.gate.withdraw([id])
        if isinstance(error, LostValue) and run.setup.secrets.remove(error.given) != error.given:
            raise error.without_its_values() from None
        raise
    if isinstance(hit.step, Enter) and value:
        run.gate.chose(hit.step.value, value)
    if isinstance(step, Read):
        _keep_output(run, id, step, value or "", sensitive=bool(seen and seen.element.sensitive))


def _close_overlay(run: Context, optional_steps: Sequence[int]) -> int | None:
    """Do the first of these steps whose target is there now, and return its id."""
    for id in optional_steps:
        step = run.plan.step(id)
        target = target_of(step)
        lookup = run.find(target, step.action) if target else Lookup()
        if len(lookup.refs) == 1:
            with contextlib.suppress(NotDispatched):
                _act(run, id, Hit(step, lookup), _reach_ms(run))
                note = "Done when it covered a later step."
                run.story.add(events.Finished(step=id, status="passed", note=note))
                return id
    return None


def _address_in_scope(run: Context, step: Goto) -> str:
    url = stored_url(run.setup.secrets.scrub(step.url))
    if run.setup.secrets.scrub(origin_of(step.url)) not in run.story.header.scope:
        raise NotDispatched(f"{url} is outside the program's scope. Add its origin to `scope`.")
    return url


def _keep_output(run: Context, id: int, step: Read, value: str, *, sensitive: bool) -> None:
    secrets = run.setup.secrets
    if step.shape == "rows":
        run.story.add(events.Output(step=id, into=step.into, value=secrets.remove(_rows(value))))
        return
    run.values[step.into] = value
    if sensitive:
        secrets.add(value)
        run.seen = secrets.remove(run.seen)  # the page may have shown it
    output = REDACTED if sensitive else secrets.remove(value)
    run.story.add(events.Output(step=id, into=step.into, value=output))


def _rows(read: str) -> Rows:
    try:
        return TypeAdapter(Rows).validate_json(read)
    except ValueError:
        raise ProgramError(Code.ACTION_FAILED, "This driver cannot read rows.") from None
