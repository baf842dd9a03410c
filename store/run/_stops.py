"""What there is to see where a run stopped. Nothing that a stop gives out holds a secret."""

import contextlib
import re
from collections.abc import Sequence
from functools import cached_property

from store.program import (
    Attempt,
    Code,
    Condition,
    Control,
    Diagnosis,
    Downloaded,
    Failure,
    Fingerprint,
    Goto,
    HasText,
    NewCondition,
    NoText,
    Page,
    ProgramError,
    Reload,
    Scene,
    Target,
    TitleHas,
    UrlHas,
    fill,
    is_in_a_dialog,
    stored_url,
    target_of,
    tidy,
)
from store.run import events
from store.run._diagnosis import Facts, diagnose
from store.run._guessing import why_blocked
from store.run._proof import dropped_read, has_left_undone, missing_writes
from store.run._protocols import (
    DownloadMissing,
    LostValue,
    Match,
    NotDispatched,
    RepairRequest,
    Sight,
)
from store.run._run import ActiveRun
from store.run._waiting import request_for
from store.run._writes import WriteRefused
from store.run.events import Ending

# The most that a scene keeps.
_TEXT = 5_000
_NAME = 200
_CONTROLS = 150


class Stop:
    """The point at which a run stopped, with its cause and the state of the page.

    `step` is the id of the step that failed, or None at the final conditions. Properties that need
    the page read it when they are first used.
    """

    def __init__(self, run: ActiveRun, error: BaseException) -> None:
        self.run = run
        self.error = error
        self.plan = plan = run.plan
        now = run.state
        self.step = next((each for each in plan.ids if not now.is_finished(each)), None)
        self.last_acted = now.last_acted
        self.has_acted = self.step is None or now.has_acted(self.step)
        self.missed = [each.condition for each in now.checks.get(self.step, ()) if not each.held]
        self.is_undone = self._is_undone()
        self.failure = self._failure()
        self.bare_ending = Ending(events=len(run.log.events), error=self.failure)

    @cached_property
    def ending(self) -> Ending:
        """The run's end, if nobody fixes this stop."""
        if isinstance(self.error, KeyboardInterrupt):
            return self.bare_ending
        scene = self.scene
        with contextlib.suppress(ProgramError):
            scene = scene and scene.copy_with(picture=self.run.picture(None))
        return self.bare_ending.copy_with(diagnosis=self.diagnosis, scene=scene)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.facts)

    @cached_property
    def sight(self) -> Sight | None:
        with contextlib.suppress(ProgramError):  # the browser may be what failed
            return self.run.page.sight()
        return None

    @cached_property
    def lookup(self) -> RepairRequest | None:
        """What a repairer would be asked, if the step has yet to act on a target."""
        if self.step is None or self.has_acted or not (target := self.target):
            return None
        with contextlib.suppress(ProgramError):
            observation = self.run.page.observe(self.run.filled(target))
            return request_for(self.run, self.step, target, self.failure, observation)
        return None

    @cached_property
    def matches(self) -> tuple[str, ...]:
        """The refs of what its target finds."""
        if self.step is None or not self.lookup or not self.target:
            return ()
        return self.run.find(self.target, self.plan.step(self.step).action).refs

    @cached_property
    def ranking(self) -> Sequence[Match]:
        """The page's controls, graded against the one that the step has lost."""
        return self.run.setup.rank(self.lookup) if self.lookup else ()

    @property
    def target(self) -> Target | None:
        return None if self.step is None else target_of(self.plan.step(self.step))

    @property
    def cover(self) -> str:
        cover = self.error.cover if isinstance(self.error, NotDispatched) else ""
        return self.run.setup.secrets.scrub(cover)

    @cached_property
    def facts(self) -> Facts:
        run, tab = self.run, self.run.page.tab()
        here = self._remembered(self.step)
        return Facts(
            failure=self.failure,
            url=tab.url + tab.route,
            sight=self._sight_that_matters(here),
            missed=run.shown(tuple(self.missed)),
            lookup=self.lookup,
            matches=len(self.matches),
            ranking=[each for each in self.ranking if not self._is_ruled_out(each)],
            cover=self.cover,
            is_a_refused_write=isinstance(self.error, WriteRefused),
            has_lost_a_value=isinstance(self.error, LostValue),
            last_action_was_checked=self._last_action_was_checked(),
            usual=self._usual_pages(),
            guess=self._guess(),
            blocked=self._blocked,
            values=run.setup.secrets.remove(tuple(run.values.values())),
            new_dialog=self._new_dialog(),
            unsent=self._unsent(),
            dropped_read=dropped_read(run.state),
        )

    def evidence_for(self, condition: Condition) -> NewCondition:
        """What the page shows of a condition that a person writes here."""
        before, held_before = self.run.state.before_the_action, None
        if before:
            held_before = _holds_on(fill(condition, self.run.values), before)
        page_text = self.scene.text if self.scene else ""
        return NewCondition(condition=condition, held_before=held_before, page_text=page_text)

    def _is_undone(self) -> bool:
        """Whether the last action has failed to cause its write, page load or download."""
        lacks_a_file = any(isinstance(each, Downloaded) for each in self.missed)
        if lacks_a_file or isinstance(self.error, DownloadMissing):
            return True
        return self.last_acted is not None and has_left_undone(self.run.state, self.last_acted)

    def _failure(self) -> Failure:
        error, run = self.error, self.run
        code: str = Code.ACTION_FAILED
        message = in_words(run, error)
        if isinstance(error, ProgramError):
            code = error.code
            message = f"{message} {run.page.remarks()}".strip()
        elif isinstance(error, KeyboardInterrupt):
            code = Code.INTERRUPTED
            message = "The run was interrupted. Check the site before a new run."
        if self.step is None:
            return Failure(code=code, message=message)
        if self.plan.insertion(self.step):
            message = f"At the inserted step {self.plan.step(self.step)}: {message}"
        return Failure(code=code, message=message, step_index=self.plan.origin(self.step))

    def _guess(self) -> Attempt | None:
        """The one that the gate stopped, or else the last one made."""
        guesses = self.run.state.guesses
        attempts = [guesses[e.id].attempt for e in self.plan.guesses if e.chooses_the_control]
        blocked = [each for each in attempts if each.effect == "blocked"]
        return (blocked or attempts)[-1] if attempts else None

    def _is_ruled_out(self, match: Match) -> bool:
        """Whether a person has rejected this control, or the gate has stopped it."""
        run, element = self.run, match.element
        if not match.evidence or self.step is None:
            return False
        tried = (each.attempt for each in run.state.guesses.values())
        stopped = (each for each in tried if each.refusal or each.effect == "blocked")
        was_stopped = any(str(each.element) == str(element) for each in stopped)
        return was_stopped or why_blocked(run, self.plan.origin(self.step), "", element) is not None

    @property
    def _blocked(self) -> str:
        """A sentence that says why a change that would fit this page is blocked, or ""."""
        if self.step is None:
            return ""
        origin = self.plan.origin(self.step)
        for block in (e for e in self.run.setup.history.blocked if e.step_index == origin):
            if block.target and self.lookup and self.run.find(block.target, "click").refs:
                return f"{self.run.shown(block.target)} is blocked on this step: {block.why}."
            if block.key == "accept" and self.sight and self.sight.dismissed:
                return f"Accepting the browser's question is blocked on this step: {block.why}."
        return ""

    def _sight_that_matters(self, remembered: Fingerprint | None) -> Sight | None:
        """Return the page snapshot without errors that cannot be the cause of the stop.

        These are a status that the last passing run got too, and a 404 for a request that is not in
        the baseline.
        """
        sight = self.sight
        if not sight:
            return None
        if remembered and sight.status and sight.status == remembered.page.status:
            sight = sight.copy_with(status=200)
        if sight.trouble_status == 404 and self.last_acted is not None:
            state, acted = self.run.state, self.last_acted
            known = (each for each in state.sent(acted) if each.decision.entry)
            urls = {stored_url(each.request.raw.url) for each in known}
            if urls and sight.trouble_url not in urls and not has_left_undone(state, acted):
                sight = sight.copy_with(trouble="", trouble_status=0)
        return sight

    def _last_action_was_checked(self) -> bool:
        acted = self.last_acted
        return acted is not None and acted != self.step and bool(self.plan.step(acted).expect)

    def _unsent(self) -> tuple[int, str] | None:
        state = self.run.state
        acted = (id for id in self.plan.ids if state.has_acted(id))
        for id in (each for each in acted if not self.plan.is_followed_up(each)):
            if (writes := missing_writes(state, id)) and has_left_undone(state, id):
                return self.plan.origin(id), writes[0].request.label
        return None

    def _usual_pages(self) -> tuple[Page | None, Page | None]:
        """Where the last passing run stood before this step, and after it."""
        ids = self.plan.ids
        step = ids[-1] if self.step is None else self.step
        here, following = self._remembered(step), self._remembered(self.plan.after(step))
        before = _page_of(here) if self.step is not None else None
        return before, (here and here.led_to) or _page_of(following)

    def _new_dialog(self) -> str:
        """Name the dialog that the last action opened, if the last passing run saw none."""
        acted, sight = self.last_acted, self.sight
        if not sight or not sight.dialog or acted is None:
            return ""
        if isinstance(self.plan.step(acted), Goto | Reload):
            return ""  # a dialog that opens with the page counts as an overlay
        following = self._remembered(self.plan.after(acted))
        was_expected = following is not None and is_in_a_dialog(following.element)
        return "" if was_expected or self.run.state.writes(acted) else sight.dialog

    def _remembered(self, step: int | None) -> Fingerprint | None:
        stored = None if step is None else self.plan.baseline_step(step)
        return None if stored is None else self.run.remembered(stored)

    @cached_property
    def scene(self) -> Scene | None:
        """The page snapshot that is stored with a failed run. `ending` adds the picture."""
        if not (sight := self.sight):
            return None
        controls = [Control(role=each.role, name=_cut(each.name, _NAME)) for each in sight.controls]
        return Scene(
            url=_cut(self.facts.url, 2_000),
            title=_cut(sight.title, _NAME),
            text=_cut(sight.text, _TEXT),
            controls=tuple(controls[:_CONTROLS]),
        )


def in_words(run: ActiveRun, error: BaseException) -> str:
    text = error.message if isinstance(error, ProgramError) else f"{type(error).__name__}: {error}"
    return run.setup.secrets.scrub(text).encode(errors="backslashreplace").decode()


def _holds_on(condition: Condition, page: events.SawThePage) -> bool | None:
    """Check the condition against a saved page. Returns None if it needs the live page."""
    match condition:
        case HasText(text=text, within=None):
            return tidy(text).casefold() in tidy(page.text).casefold()
        case NoText(no_text=text, within=None):
            return tidy(text).casefold() not in tidy(page.text).casefold()
        case TitleHas(title=title, exact=False, pattern=False):
            return title.casefold() in page.title.casefold()
        case UrlHas(url=url, exact=False, pattern=False) if not re.search("[=#]", url):
            return url in page.url
    return None


def _page_of(remembered: Fingerprint | None) -> Page | None:
    return remembered.page if remembered and remembered.page.url else None


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else text[:size] + "…"
