"""One step's action, and what is put on record before it."""

import contextlib
from collections.abc import Sequence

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
    origin_of,
    stored_url,
    target_of,
    without_far_names,
)
from store.run._context import Context
from store.run._locate import Hit
from store.run._protocols import Lookup, NotDispatched

# A step with no target still has requests to remember.
_NO_TARGET = Fingerprint(element=Element(role="document"))


def reach_ms(run: Context) -> int:
    """How long an element may stay covered or disabled."""
    return max(run.options.max_lookup_wait_ms, run.options.expect_wait_ms, 1_000)


def act(run: Context, index: int, hit: Hit, wait_ms: int | None = None) -> None:
    run.setup.cancel.wait(run.codes.wait_for(hit.step))
    run.codes.renew()
    step = run.filled(hit.step)
    seen = hit.lookup.fingerprint
    url = _address_in_scope(run, step) if isinstance(step, Goto) else run.page.tab().url
    run.found.fingerprints[index] = without_far_names(seen) if seen else _NO_TARGET
    run.assert_not_cancelled()
    _tell_the_gate(run, index, hit)
    # Rule 6: from here on, the step is never repaired or tried again.
    result = run.found.steps[index].copy_with(
        dispatched=not isinstance(step, Read), element=str(seen.element) if seen else "", url=url
    )
    run.found.announce(result, flush=hit.repaired)
    ref = hit.lookup.refs[0] if hit.lookup.refs else None
    try:
        value = run.page.act(step, ref, same_node=hit.repaired, wait_ms=wait_ms or reach_ms(run))
    except NotDispatched:
        run.found.keep(result.copy_with(dispatched=False))
        run.gate.take_back(index)
        raise
    if isinstance(hit.step, Enter) and value:
        run.gate.chose(hit.step, value)
    if isinstance(step, Read):
        _keep_output(run, index, step, value or "", sensitive=bool(seen and seen.element.sensitive))


def close_overlay(run: Context, optional_steps: Sequence[int]) -> int | None:
    """Do the first of these steps whose target is there now, and return its index."""
    for index in optional_steps:
        step = run.plan.program.steps[index]
        target = target_of(step)
        lookup = run.find(target, step.action) if target else Lookup()
        if len(lookup.refs) == 1:
            with contextlib.suppress(NotDispatched):
                act(run, index, Hit(step, lookup))
                note = "Done when it covered a later step."
                run.found.keep(run.found.steps[index].copy_with(status="passed", note=note))
                return index
    return None


def _address_in_scope(run: Context, step: Goto) -> str:
    url = stored_url(run.setup.secrets.scrub(step.url))
    if run.setup.secrets.scrub(origin_of(step.url)) not in run.found.header.scope:
        raise NotDispatched(f"{url} is outside the program's scope. Add its origin to `scope`.")
    return url


def _tell_the_gate(run: Context, index: int, hit: Hit) -> None:
    confidence = hit.guess or run.plan.steps[index].chosen
    if confidence:
        run.gate.hold()
        run.gate.guard(index, hit.step, convinced=confidence == "convinced")
    seen = hit.lookup.fingerprint
    run.gate.begin(index, hit.step, seen.element if seen else None, run.values)


def _keep_output(run: Context, index: int, step: Read, value: str, *, sensitive: bool) -> None:
    found, secrets = run.found, run.setup.secrets
    if step.shape == "rows":
        found.outputs[step.into] = secrets.remove(_rows(value))
        return
    run.values[step.into] = value
    if sensitive:
        secrets.add(value)
        found.fingerprints = secrets.remove(found.fingerprints)  # the page may have shown it
    output = REDACTED if sensitive else secrets.remove(value)
    found.outputs[step.into] = output
    found.keep(found.steps[index].copy_with(output=output))


def _rows(read: str) -> Rows:
    try:
        return TypeAdapter(Rows).validate_json(read)
    except ValueError:
        raise ProgramError(Code.ACTION_FAILED, "This driver cannot read rows.") from None
