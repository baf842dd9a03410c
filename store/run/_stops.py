"""What there is to see where a run stopped."""

import contextlib
from dataclasses import dataclass

from store.program import (
    Attempt,
    Condition,
    Control,
    Failure,
    Fingerprint,
    Goto,
    Page,
    ProgramError,
    Scene,
    Step,
    target_of,
)
from store.run._context import Context
from store.run._locate import request_for
from store.run._protocols import RepairRequest, Sight

# The most that a scene keeps.
_TEXT = 5_000
_NAME = 200
_CONTROLS = 150


@dataclass(frozen=True)
class Stop:
    """Nothing in it holds a secret. `step` is None at the final conditions.

    `missed` are the conditions that failed. If the step has not acted, `lookup` is what a repairer
    would be asked, and `matches` counts what its target finds. `usual` has the pages on which the
    last passing run stood before this step and before the next. `guess` is the one that the gate
    stopped, or else the last one made. `new_dialog` names one that the last action opened, if the
    last passing run did not see it.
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
    new_dialog: str = ""


def stop_at(run: Context, failure: Failure, cover: str, remarks: str) -> Stop:
    index = failure.step_index
    step = None if index is None else run.plan.program.steps[index]
    sight = lookup = None
    matches = 0
    with contextlib.suppress(ProgramError):  # the browser may be what failed
        sight = run.page.sight()
        target = target_of(step) if step else None
        if step and target and index is not None and not run.found.has_acted(index):
            lookup = request_for(run, index, target, failure, run.page.observe(run.filled(target)))
            matches = len(run.find(target, step.action).refs)
    tab = run.page.tab()
    here, following = (_remembered(run, index, ahead) for ahead in (0, 1))
    missed = tuple(c.condition for c in run.found.checks if c.step_index == index and not c.held)
    attempts = list(run.found.attempts.values())
    blocked = [each for each in attempts if each.effect == "blocked"]
    return Stop(
        failure=failure,
        step=run.shown(step),
        url=tab.url + tab.route,
        sight=sight,
        missed=run.shown(missed),
        lookup=lookup,
        matches=matches,
        cover=run.setup.secrets.scrub(cover),
        remarks=remarks,
        usual=(_page_of(here, tab.route), _page_of(following, tab.route)),
        guess=(blocked or attempts)[-1] if attempts else None,
        values=run.setup.secrets.remove(tuple(run.values.values())),
        new_dialog=_new_dialog(run, sight),
    )


def scene_of(run: Context, stop: Stop) -> Scene | None:
    if not (sight := stop.sight):
        return None
    controls = [Control(role=each.role, name=_cut(each.name, _NAME)) for each in sight.controls]
    scene = Scene(
        url=_cut(stop.url, 2_000),
        title=_cut(sight.title, _NAME),
        text=_cut(sight.text, _TEXT),
        controls=tuple(controls[:_CONTROLS]),
    )
    with contextlib.suppress(ProgramError):
        return scene.copy_with(picture=run.picture(None))
    return scene


def _new_dialog(run: Context, sight: Sight | None) -> str:
    acted = run.found.record().last_dispatched_step
    if not sight or not sight.dialog or acted is None:
        return ""
    if isinstance(run.plan.program.steps[acted], Goto):
        return ""  # one that comes with a page is a cover
    following = _remembered(run, acted, 1)
    roles = {each.role for each in following.element.containers} if following else set()
    was_expected = bool(roles & {"dialog", "alertdialog"})
    is_an_answer = run.gate.exists and not run.gate.has_sent_nothing(acted)
    return "" if was_expected or is_an_answer else sight.dialog


def _remembered(run: Context, index: int | None, ahead: int) -> Fingerprint | None:
    if index is None or index + ahead >= len(run.plan.steps):
        return None
    return run.plan.steps[index + ahead].remembered


def _page_of(remembered: Fingerprint | None, route: str) -> Page | None:
    """The first release remembered no route, so there the present one must count as the same."""
    if not remembered or not remembered.page.url:
        return None
    return remembered.page if remembered.salt else remembered.page.copy_with(route=route)


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else text[:size] + "…"
