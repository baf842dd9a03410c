"""The `Driver` for Chromium. Each run has a browser context of its own."""

import asyncio
import contextlib
import functools
import math
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from playwright.async_api import Error, FloatRect, Frame

from store.browser._actions import StepAction
from store.browser._browser import Browser
from store.browser._conditions import holds
from store.browser._cropping import area_around
from store.browser._interception import Owner
from store.browser._logins import split_login
from store.browser._requests import Requests
from store.browser._script import call, locator
from store.browser._scrolling import Scroller
from store.browser._session import new_session
from store.browser._tabs import Tabs, on_screen
from store.browser._traffic import Traffic
from store.gate import Request, Response
from store.program import (
    Code,
    Condition,
    Downloaded,
    Element,
    Goto,
    Press,
    ProgramError,
    Read,
    Reload,
    Step,
    Target,
    Viewport,
    origin_of,
    route_of,
    writing_to,
)
from store.run import (
    DialogMissing,
    Lookup,
    NotDispatched,
    Observation,
    Opener,
    RunOptions,
    Sight,
    Surroundings,
    timing,
)

_NEEDS_DATA = ("fill", "type", "select", "check", "uncheck", "read")

P = ParamSpec("P")
T = TypeVar("T")
D = TypeVar("D", bound="BrowserDriver")


def blocking(
    method: Callable[Concatenate[D, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[D, P], T]:
    """A driver's method that runs on the browser's loop, while its caller waits."""

    @functools.wraps(method)
    def wait(self: D, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.browser.wait(method(self, *args, **kwargs), timing.HUNG_SECONDS)

    return wait


class BrowserDriver:
    tabs: Tabs
    traffic: Traffic
    _requests: Requests
    _owner: Owner

    def __init__(
        self, browser: Browser, options: RunOptions, stop: threading.Event | None = None
    ) -> None:
        self.browser, self._options, self._stop = browser, options, stop
        self._frames: dict[str, Frame] = {}
        self._last_frame: Frame | None = None  # of the last action's control
        self._settings: dict[str, Any] = {}
        self._headers: Mapping[str, str] = {}
        self._untrue: set[str] = set()  # the conditions that were false when last checked
        self._route: str | None = None  # the address at which the last action was done
        self._awaits_data_since = math.inf  # when a step began to wait for the last action's data

    def localize(self, locale: str | None, timezone_id: str | None) -> None:
        self._settings = {"locale": locale, "timezone_id": timezone_id}

    def send_headers(self, headers: Mapping[str, str]) -> None:
        self._headers = headers

    def start(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        self.browser.make_ready()
        self._open_a_context(scope, viewport)

    @blocking
    async def _open_a_context(self, scope: Sequence[str], viewport: Viewport | None) -> None:
        settings = self._settings | ({"viewport": viewport.plain()} if viewport else {})
        session = await new_session(self.browser, self._options, settings)
        self.tabs, self.traffic, self._requests, self._owner = session
        self.tabs.scope = scope
        self._owner.headers = dict.fromkeys(scope, self._headers)

    @blocking
    async def save_trace(self, file: Path) -> None:
        """Save Playwright's trace.

        It holds passwords and cookies, so only its owner can read it.
        """
        with writing_to(file), tempfile.TemporaryDirectory(dir=file.parent) as private:
            draft = Path(private, file.name)
            await self.tabs.context.tracing.stop(path=draft)
            draft.chmod(0o600)
            draft.replace(file)

    def close(self) -> None:
        if hasattr(self, "tabs"):
            with contextlib.suppress(ProgramError):
                self.browser.wait(self._close(), 10)

    def intercept(self, may_leave: Callable[[Request], bool]) -> None:
        self._requests.may_leave = may_leave

    @blocking
    async def hold(self) -> None:
        if not self._owner.is_holding:
            await (await self.browser.interception()).hold(self._owner)
        await self._requests.hold(True)

    @blocking
    async def release(self) -> None:
        await self._requests.hold(False)

    def report_responses(self, answered: Callable[[Request, Response], None]) -> None:
        self._requests.answered = answered

    def track_new_controls(self) -> None:
        self.tabs.tracks_new_controls = True

    @blocking
    async def cookies(self) -> dict[str, str]:
        return {each["name"]: each["value"] for each in await self.tabs.context.cookies()}

    @blocking
    async def name_in_the_last_place(self) -> str:
        frame = self._last_frame
        return (
            (await call(frame, "nameInTheLastPlace") or "")
            if frame in self.tabs.frames() and frame
            else ""
        )

    def tab(self) -> tuple[str, str]:
        page = self.tabs.page
        return f"tab-{self.tabs.opened.index(page) + 1}", self.tabs.url_of(page.main_frame)

    def remarks(self) -> str:
        remarks, self.tabs.remarks = self.tabs.remarks, []
        return " ".join(remarks)

    def working(self) -> bool:
        if self._requests.is_judging and self._owner.is_holding:
            return True
        age = time.time() - self.traffic.since
        downloading = len(self.tabs.arrived) < len(self.tabs.downloads)
        return (downloading and age < timing.DOWNLOAD_SECONDS) or (
            self._awaits_an_answer() and age < timing.SLOW_ANSWER_SECONDS
        )

    def refused_write(self) -> str:
        return next(iter(self.traffic.refused.values()), "")

    @blocking
    async def finish_saving(self) -> None:
        if self._route is None or self.tabs.page.is_closed():
            return  # the last action left no page that could have something to save
        deadline = time.monotonic() + timing.SAVING_SECONDS
        while time.monotonic() < deadline:
            timers = [await call(frame, "hasPendingTimer") for frame in self.tabs.frames()]
            if not any(timers) and not self.traffic.is_writing() and not self._requests.is_judging:
                return
            await asyncio.sleep(0.01)

    def scroll_to(self, target: Target, action: str) -> bool:
        return self.browser.wait(self._scroll_to(target, action), None, self._stop)

    async def _scroll_to(self, target: Target, action: str) -> bool:
        for frame in await self.tabs.shown_frames():

            async def is_there(frame: Frame = frame) -> bool:
                return bool(await self.ask(frame, "refs", target=target.plain(), action=action))

            if await Scroller(frame, self.traffic, is_there).finds_it():
                return True
        return False

    @blocking
    async def find(self, target: Target, action: str) -> Lookup:
        asked = {"target": target.plain(), "action": action, "since": self.traffic.since * 1000}
        frames = await self.tabs.shown_frames()
        replies = await asyncio.gather(*(self.ask(each, "find", **asked) for each in frames))
        answers = [
            (frame, answer)
            for frame, answer in zip(frames, replies, strict=True)
            if answer and answer["refs"] and (not target.in_viewport or await on_screen(frame))
        ]
        best = min((answer["level"] for _, answer in answers), default=0)
        answers = [(frame, answer) for frame, answer in answers if answer["level"] == best]
        refs = [
            self._with_its_frame(ref, frame) for frame, answer in answers for ref in answer["refs"]
        ]
        if len(refs) != 1:
            return Lookup(refs=tuple(refs))
        [(frame, answer)] = answers
        seen = answer["fingerprint"]
        name, peers = seen["element"]["name"].casefold(), [*seen["peers"], *seen["far_peers"]]
        has_a_rival = seen.get("more_peers") or any(name in each.casefold() for each in peers)
        seen["has_a_name_of_its_own"] = not has_a_rival
        seen["element"] |= {"ref": "", "url": self.tabs.url_of(frame)}
        if button := seen["default_button"]:
            button["url"] = self.tabs.url_of(frame)
        seen["page"] |= {"url": self.tab()[1], "route": route_of(self.tab()[1])}
        if (status := self.traffic.statuses.get(self.tabs.page, 200)) >= 400:
            seen["page"]["status"] = status
        return Lookup(
            refs=tuple(refs),
            fingerprint=seen,
            leaving=self._is_leaving(**answer["view"]) or self._awaits_its_data(action),
        )

    @blocking
    async def settled(self) -> bool:
        milliseconds = timing.QUIET_SECONDS * 1000
        quiet = [
            await call(each, "quiet", milliseconds=milliseconds) for each in self.tabs.frames()
        ]
        return all(quiet) and self.traffic.quiet_for(timing.QUIET_SECONDS)

    @blocking
    async def observe(self, target: Target) -> Observation:
        page, elements, cut_short, hidden = {"url": self.tab()[1]}, [], False, False
        for frame in await self.tabs.shown_frames():
            answer = await self.ask(frame, "observe", target=target.plain())
            cut_short |= answer is None or answer["cut_short"]
            if answer:
                page, hidden = answer["page"] | page, hidden or answer["target_hidden"]
                elements += await self._elements(frame, answer["elements"])
        return Observation.model_validate(
            {"page": page, "elements": elements, "cut_short": cut_short, "target_hidden": hidden}
        )

    @blocking
    async def inspect(self, ref: str, target: Target) -> Element | None:
        frame = self.frame_of(ref)
        found = frame and await self.ask(frame, "inspect", ref=ref, target=target.plain())
        return (await self._elements(frame, [found]))[0] if frame and found else None

    def act(self, step: Step, ref: str | None, *, same_node: bool, wait_ms: int) -> str | None:
        limit = (
            timing.DOWNLOAD_SECONDS
            if step.action == "download"
            else 2 * timing.HUNG_SECONDS + 3 * wait_ms / 1000
        )
        try:
            return self.browser.wait(self._act(step, ref, same_node, wait_ms), limit, self._stop)
        except KeyboardInterrupt:
            self.close()  # or Playwright would go on waiting for its chance to act
            raise

    @blocking
    async def holds(self, condition: Condition, *, any_tab: bool = False) -> bool | None:
        if isinstance(condition, Downloaded):
            names = (each.suggested_filename for each, whole in self.tabs.arrived.items() if whole)
            return any(condition.downloaded in name for name in names)
        pages = self.tabs.context.pages if any_tab else [self.tabs.page]
        results = [await holds(condition, page, self.tabs) for page in pages]
        if True not in results:
            self._untrue.add(str(condition))
            return None if None in results else False
        if str(condition) in self._untrue:
            self._untrue.remove(str(condition))
            self.traffic.has_shown_its_result = True
        return True

    @blocking
    async def picture(self, ref: str | None, is_secret: Callable[[str], bool]) -> bytes | None:
        page, masks = self.tabs.page, []
        try:
            await self._mark([ref] if ref else [], numbers=False)
            for frame in (each for each in page.frames if each.url):
                showing = await call(frame, "showing")
                if showing is None:
                    return None  # a secret in this frame could not be masked
                refs = [ref for ref, sensitive, text in showing if sensitive or is_secret(text)]
                masks += [locator(frame, "these", refs=refs)] if refs else []
            clip = await self._area_around(ref) if ref else None
            return await page.screenshot(mask=masks, mask_color="#444", clip=clip, timeout=10_000)
        except Error:
            return None
        finally:
            with contextlib.suppress(Error):
                await self._mark([], numbers=False)

    async def _area_around(self, ref: str) -> FloatRect | None:
        """None if the control is gone or off the screen. Then the picture has the whole screen."""
        frame, screen = self._frames.get(ref.partition("-")[0]), self.tabs.page.viewport_size
        box = None
        with contextlib.suppress(Error):
            control = locator(frame, "these", refs=[ref]) if frame else None
            if control and await control.count():
                box = await control.bounding_box(timeout=1_000)
        return area_around(box, screen) if box and screen else None

    @blocking
    async def sight(self) -> Sight:
        page, traffic = self.tabs.page, self.traffic
        frames = dict.fromkeys([page.main_frame, *await self.tabs.shown_frames()])
        answers = [await call(each, "sight", since=traffic.since * 1000) for each in frames]
        parts = [each for each in answers if each]

        def new(key: str) -> tuple[str, ...]:
            texts = (text for each in parts for text in each[key])
            return tuple(dict.fromkeys(t for t in texts if t and t not in self.tabs.messages))

        return Sight(
            title=parts[0]["title"] if parts else "",
            text=" ".join(each["text"] for each in parts),
            controls=tuple(control for each in parts for control in each["controls"]),
            status=traffic.statuses.get(page, 200),
            trouble=traffic.trouble.words,
            trouble_url=traffic.trouble.url,
            trouble_status=traffic.trouble.status,
            dismissed=tuple(text for kind, text in self.tabs.dismissed if kind == "confirm"),
            alerts=(
                *new("alerts"),
                *(text for kind, text in self.tabs.dismissed if kind == "alert"),
            ),
            news=new("news"),
            dialog=next((each["dialog"] for each in parts if each["dialog"]), ""),
        )

    @blocking
    async def surroundings(self, target: Target | None) -> Surroundings:
        openers: list[Opener] = []
        in_dialog: list[Element] = []
        in_cover: list[Element] = []
        is_covered = False
        for frame in await self.tabs.shown_frames():
            if found := await self.ask(frame, "surroundings", target=target and target.plain()):
                elements = await self._elements(frame, [e["element"] for e in found["openers"]])
                pairs = zip(found["openers"], elements, strict=True)
                openers += [Opener(**each | {"element": element}) for each, element in pairs]
                in_dialog += await self._elements(frame, found["in_dialog"])
                in_cover += await self._elements(frame, found["in_cover"])
                is_covered |= found["is_covered"]
                shown = await self.tabs.shown_frames() if found["is_framed"] else []
                for inner in (each for each in shown if each.parent_frame == frame):
                    in_cover += await self._elements(inner, await self.ask(inner, "controls") or [])
        return Surroundings(
            openers=tuple(openers),
            in_dialog=tuple(in_dialog),
            is_covered=is_covered,
            in_cover=tuple(in_cover),
        )

    @blocking
    async def targets_for(self, ref: str, action: str) -> list[Target]:
        frame = self.frame_of(ref)
        found = frame and await self.ask(frame, "targets", ref=ref, action=action)
        return [Target.model_validate(each) for each in found or ()]

    @blocking
    async def highlight(self, refs: Sequence[str]) -> None:
        await self._mark(refs, numbers=True)

    async def ask(self, frame: Frame, name: str, **argument: Any) -> Any:
        """Call a function of calls.js in the frame. A frame that is out of scope answers None."""
        answer = await call(frame, name, self.tabs.scope, **argument)
        if self.tabs.page.is_closed():
            raise ProgramError(Code.ACTION_FAILED, "The browser or its last tab has closed.")
        return answer

    async def _close(self) -> None:
        self._requests.close()
        await self.tabs.context.close()

    def _awaits_an_answer(self) -> bool:
        return self._route is not None and self.traffic.may_replace_the_view()

    def _is_leaving(self, old: bool, busy: bool, replaced: bool) -> bool:
        """Whether an element's view is still being replaced, or has yet to get its scripts."""
        age, moved = time.time() - self.traffic.since, self._route not in (None, self.tab()[1])
        return (
            self.traffic.awaits_scripts(self.tabs.scope)
            or (busy and age < timing.BUSY_SECONDS)
            or (old and self._awaits_an_answer() and age < timing.SLOW_ANSWER_SECONDS)
            or (old and moved and not replaced and age < timing.NEW_ROUTE_SECONDS)
        )

    def _awaits_its_data(self, action: str) -> bool:
        """Whether a form still awaits data that would replace what the action enters or reads."""
        if action not in _NEEDS_DATA or not self.traffic.awaits_data():
            return False
        self._awaits_data_since = min(self._awaits_data_since, time.monotonic())
        # After a click, what is read may be a message that soon goes away.
        is_patient = action == "read" and self._route is None
        limit = timing.READ_DATA_SECONDS if is_patient else timing.FORM_DATA_SECONDS
        return time.monotonic() < self._awaits_data_since + limit

    async def _act(self, step: Step, ref: str | None, same_node: bool, wait_ms: int) -> str | None:
        tabs, frame = self.tabs, self.frame_of(ref) if ref else None
        if ref and not frame:
            raise NotDispatched("The element's frame has gone. Run the program again.")
        if frame and isinstance(step, Read):
            rows = step.shape == "rows"
            if (value := await self.ask(frame, "read", ref=ref, rows=rows)) is None:
                raise NotDispatched("The element went away before it was read.")
            if rows and value == "null":
                raise NotDispatched("The element is no table or grid, so it has no rows to read.")
            return str(value)
        self._last_frame = frame
        self._awaits_data_since = math.inf
        tabs.planned = step.dialog
        tabs.answered.clear()
        tabs.dismissed = []
        self._requests.dropped_pages = 0
        # After a step that leads to another page or tab, no old view is left to wait out.
        self._route = self.tab()[1] if ref or isinstance(step, Press) else None
        if isinstance(step, Goto) and (login := split_login(step.url)[1]):
            self._owner.logins[origin_of(step.url) or ""] = login
        downloads = self._options.downloads or Path()
        action = StepAction(
            step, tabs, self._requests, wait_ms, downloads, self.traffic.has_written
        )
        chosen = None
        with self.traffic.action(loads=isinstance(step, Goto | Reload)):
            if frame and ref:
                chosen = await action.on_element(frame, ref, same_node)
            else:
                await self._without_element(action)
        if step.dialog:
            try:
                await asyncio.wait_for(tabs.answered.wait(), max(wait_ms / 1000, 1))
            except TimeoutError:
                message = "The dialog that the step plans for did not open."
                raise DialogMissing(Code.ACTION_FAILED, message) from None
        return chosen

    async def _without_element(self, action: StepAction) -> None:
        try:
            await action.without_element()
        except Error:
            has_an_error_status = self.traffic.statuses.get(self.tabs.page, 200) >= 400
            if isinstance(action.step, Goto) and not (has_an_error_status or self.tabs.downloads):
                self.traffic.statuses[self.tabs.page] = 0
            raise

    async def _mark(self, refs: Sequence[str], *, numbers: bool) -> None:
        for frame in self.tabs.frames():
            await call(frame, "mark", refs=list(refs), numbers=numbers)

    async def _elements(self, frame: Frame, found: list[dict[str, Any]]) -> list[Element]:
        extra = {"url": self.tabs.url_of(frame)} | (
            {} if await on_screen(frame) else {"in_viewport": False}
        )
        return [
            Element(**each | extra | {"ref": self._with_its_frame(each["ref"], frame)})
            for each in found
        ]

    def _with_its_frame(self, ref: str, frame: Frame) -> str:
        self._frames[ref.partition("-")[0]] = frame
        return ref

    def frame_of(self, ref: str) -> Frame | None:
        frame = self._frames.get(ref.partition("-")[0])
        return frame if frame in self.tabs.frames() else None
