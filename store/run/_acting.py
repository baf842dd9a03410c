"""One step's action, and what is put on record before it."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from pydantic import TypeAdapter

from store.gate import Mode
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
    Upload,
    origin_of,
    parameters_in,
    stored_url,
    target_of,
    without_far_names,
)
from store.run import events, timing
from store.run._plan import Guess
from store.run._proof import dropped_read, may_be_elsewhere, mode
from store.run._protocols import Lookup, LostValue, NotDispatched
from store.run._run import ActiveRun

# A step with no target gets this fingerprint, because its requests must still be remembered.
_NO_TARGET = Fingerprint(element=Element(role="document"))
_MAY_TOGGLE = ("button", "link", "menuitem", "generic")


class Hit(NamedTuple):
    """A step and the element that was found for it.

    `same_node` is set if a guess chose this very element, so the driver may not look it up again.
    """

    step: Step
    lookup: Lookup
    same_node: bool = False


def act_past_overlays(run: ActiveRun, id: int, hit: Hit) -> None:
    """Do the step's action, and close any overlay that an earlier optional step knows how to close.

    For example, a cookie banner may appear only after its optional step was skipped.
    """
    plan = run.plan
    closers = [each for each in plan.ids[: plan.index(id)] if plan.step(each).optional]
    if not closers:
        _act(run, id, hit, _reach_ms(run, hit.step))
        return
    deadline = time.monotonic() + _reach_ms(run, hit.step) / 1000
    while True:
        try:
            _act(run, id, hit, timing.OVERLAY_MS)
        except NotDispatched as error:
            if not error.may_pass or time.monotonic() > deadline:
                raise
            if error.cover and (closer := _close_overlay(run, closers)) is not None:
                closers.remove(closer)
        else:
            return


def _reach_ms(run: ActiveRun, step: Step) -> int:
    """How long an element may stay covered or disabled."""
    if run.state.resumed.hurries and target_of(step):
        return timing.HURRIED_REACH_MS
    return max(run.options.max_lookup_wait_ms, run.options.expect_wait_ms, 1_000)


def note_a_rename(run: ActiveRun) -> None:
    """Remember what the last action's control has turned into, as "Follow" into "Unfollow"."""
    state, id = run.state, run.state.step
    if id is None or not run.plan.has(id) or run.plan.step(id).action != "click":
        return
    control = state.seen[id].element
    if control.role in _MAY_TOGGLE and run.page.address() == state.addresses[id]:
        name = run.page.name_in_the_last_place()
        if name and name != control.name:
            run.log.add(events.Renamed(id, name))


def _act(run: ActiveRun, id: int, hit: Hit, wait_ms: int) -> None:
    run.setup.cancel.wait(run.values.seconds_to_wait(hit.step))
    run.values.renew_codes()
    step, seen = run.filled(hit.step), hit.lookup.fingerprint
    ref = hit.lookup.refs[0] if hit.lookup.refs else None
    url = _address_in_scope(run, step) if isinstance(step, Goto) else run.page.tab().url

    note_a_rename(run)
    guesses = [each for each in run.plan.guesses if run.plan.first_step_of(each) == id]
    _prepare_for(run, guesses, ref)
    run.assert_not_cancelled()
    run.assert_not_stopped()
    if isinstance(step, Read) and seen:
        _assert_fit_to_read(run, id, seen)

    if run.setup.asks and (sight := run.page.sight()):  # only a person can change a condition
        run.log.add(events.SawThePage(run.page.tab().url, sight.title, sight.text))

    used = {name: run.values[name] for name in parameters_in(hit.step) if name in run.values}
    fingerprint = without_far_names(seen) if seen else _NO_TARGET
    run.log.add(events.Aimed(id, fingerprint, run.page.address(), used))
    if isinstance(hit.step, Enter) and isinstance(step, Enter):
        run.log.add(events.Entered(hit.step.value, step.value))
    elif isinstance(hit.step, Upload) and isinstance(step, Upload):
        run.log.add(events.Entered(hit.step.file, PurePath(step.file).name))

    element = str(seen.element) if seen else ""
    acted = events.Acted(step=id, dispatched=not isinstance(step, Read), element=element, url=url)
    run.log.announce(acted, flush=bool(guesses))
    try:
        value = run.page.act(step, ref, same_node=hit.same_node, wait_ms=wait_ms)
    except NotDispatched as error:
        run.log.add(acted.copy_with(dispatched=False))
        if isinstance(error, LostValue) and run.setup.secrets.remove(error.given) != error.given:
            raise error.without_its_values() from None
        raise

    if isinstance(hit.step, Enter) and value:  # a list sends an option's value, not its label
        run.log.add(events.Entered(hit.step.value, value))
    if isinstance(step, Read):
        _keep_output(run, id, step, value or "", sensitive=bool(seen and seen.element.sensitive))


def _assert_fit_to_read(run: ActiveRun, id: int, seen: Fingerprint) -> None:
    """Raise if a guess may have left the wrong data on the page. The gate cannot check a `read`."""
    remembered = run.remembered(id)
    if label := dropped_read(run.state):
        cause = f"the gate dropped {label}, so the page may be out of date"
    elif may_be_elsewhere(run.state) and not (remembered and remembered.page.url == seen.page.url):
        cause = "a form has led to another page than on the last passing run"
    else:
        return
    raise ProgramError(Code.EFFECT_CHANGED, f"Nothing was read, since {cause}.")


def _prepare_for(run: ActiveRun, guesses: Sequence[Guess], ref: str | None) -> None:
    """Make the driver hold requests before a guess acts, and record the evidence for that guess.

    Until the first guess, the driver only reports what the page sends.
    """
    page = run.page
    if page.gated and any(each.kind != "wait" for each in guesses):
        page.gated.hold()
    elif page.instrumented and _has_stopped_guessing(run):
        page.instrumented.release()
    if page.instrumented and any(e.unsure for e in guesses) and run.state.sources.cookies is None:
        run.log.add(events.CookiesSeen(page.instrumented.cookies()))
    for each in guesses:
        if each.kind != "drop" and not run.state.guesses[each.id].attempt.picture_before:
            run.picture(ref, each)


def _has_stopped_guessing(run: ActiveRun) -> bool:
    """Whether all guesses are proved, so that the driver can stop holding requests.

    This is never true in a batch, which must record each write before it is sent.
    """
    return bool(run.state.started) and mode(run.state) is Mode.WATCH and not run.setup.header.row


def _close_overlay(run: ActiveRun, optional_steps: Sequence[int]) -> int | None:
    """Do the first of these steps whose target is there now, and return its id."""
    for id in optional_steps:
        step = run.plan.step(id)
        target = target_of(step)
        lookup = run.find(target, step.action) if target else Lookup()
        if len(lookup.refs) == 1:
            with contextlib.suppress(NotDispatched):
                _act(run, id, Hit(step, lookup), _reach_ms(run, step))
                note = "Done when it covered a later step."
                run.log.add(events.Finished(step=id, status="passed", note=note))
                return id
    return None


def _address_in_scope(run: ActiveRun, step: Goto) -> str:
    url = stored_url(run.setup.secrets.scrub(step.url))
    if run.setup.secrets.scrub(origin_of(step.url)) not in run.setup.header.scope:
        raise NotDispatched(f"{url} is outside the program's scope. Add its origin to `scope`.")
    return url


def _keep_output(run: ActiveRun, id: int, step: Read, value: str, *, sensitive: bool) -> None:
    secrets = run.setup.secrets
    if step.shape == "rows":
        run.log.add(events.Output(step=id, into=step.into, value=secrets.remove(_rows(value))))
        return
    run.values[step.into] = value
    if sensitive:
        secrets.add(value)
    run.log.add(events.ValueRead(step.into, value))
    output = REDACTED if sensitive else secrets.remove(value)
    run.log.add(events.Output(step=id, into=step.into, value=output))


def _rows(read: str) -> Rows:
    try:
        return TypeAdapter(Rows).validate_json(read)
    except ValueError:
        raise ProgramError(Code.ACTION_FAILED, "This driver cannot read rows.") from None
