"""What there is to see where a run stopped."""

import contextlib
from dataclasses import dataclass

from store.engine._context import Context
from store.engine._locate import request_for
from store.engine._protocols import RepairRequest, Sight, Sighted
from store.program import (
    Attempt,
    Condition,
    Control,
    Failure,
    Fingerprint,
    Page,
    ProgramError,
    Scene,
    Step,
    fill,
    route_of,
    stored_url,
    target_of,
)

_TEXT, _NAME, _CONTROLS = 5_000, 200, 150  # the most that a scene keeps


@dataclass(frozen=True)
class Stop:
    """Nothing in it holds a secret. `step` is None at the final conditions.

    `missed` are the conditions that failed. If the step has not acted, `lookup` is what a repairer
    would be asked, and `matches` counts what its target finds. `usual` has the pages on which the
    last passing run stood before this step and before the next. `guess` is the one that the gate
    stopped, or else the last one made.
    """

    failure: Failure
    step: Step | None
    url: str
    sight: Sight | None = None
    missed: tuple[Condition, ...] = ()
    lookup: RepairRequest | None = None
    matches: int = 0
    cover: str = ""
    remarks: str = ""
    usual: tuple[Page | None, Page | None] = (None, None)
    guess: Attempt | None = None
    values: tuple[str, ...] = ()


def stop_at(
    run: Context, failure: Failure, cover: str, remarks: str, blocked: Attempt | None
) -> Stop:
    index, secrets = failure.step_index, run.secrets
    step = None if index is None else run.base.steps[index]
    sight, lookup, matches = None, None, 0
    with contextlib.suppress(Exception):  # the browser may be what failed
        sight = secrets.scrub(run.driver.sight()) if isinstance(run.driver, Sighted) else None
        if step and index is not None and (target := target_of(step)) and not run.has_acted(index):
            observation = secrets.scrub(run.driver.observe(fill(target, run.values)))
            lookup = request_for(run, index, target, failure, observation)
            matches = len(run.find(target, step.action).refs)
    here, then = (None if index is None else run.known.get(index + n) for n in (0, 1))
    missed = tuple(c.condition for c in run.checks if c.step_index == index and not c.held)
    url = secrets.remove(run.driver.tab()[1])
    return Stop(
        failure=failure,
        step=step and secrets.scrub(fill(step, run.values)),
        url=stored_url(url) + route_of(url),
        sight=sight,
        missed=secrets.scrub(fill(missed, run.values)),
        lookup=lookup,
        matches=matches,
        cover=secrets.scrub(cover),
        remarks=secrets.scrub(remarks),
        usual=(_page_of(here, url), _page_of(then, url)),
        guess=blocked or next(reversed(run.attempts.values()), None),
        values=secrets.remove(tuple(run.values.values())),
    )


def _page_of(known: Fingerprint | None, url: str) -> Page | None:
    """The first release remembered no route, so there the present one must count as the same."""
    if known and not known.salt:
        return known.page.copy_with(route=route_of(url))
    return known.page if known else None


def scene_of(run: Context, stop: Stop) -> Scene | None:
    if not (sight := stop.sight):
        return None
    controls = (Control(role=each.role, name=_cut(each.name, _NAME)) for each in sight.controls)
    scene = Scene(
        url=_cut(stop.url, 2_000),
        title=_cut(sight.title, _NAME),
        text=_cut(sight.text, _TEXT),
        controls=tuple(controls)[:_CONTROLS],
    )
    with contextlib.suppress(ProgramError):
        return scene.copy_with(picture=run.picture(None))
    return scene


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else text[:size] + "…"
