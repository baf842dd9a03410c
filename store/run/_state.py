"""Where a run stands. It changes in `apply` alone, so it follows from the event log."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from store.gate import (
    Action,
    Entry,
    ParsedRequest,
    Sources,
    as_baseline,
    has_same_address,
    ids_in,
)
from store.program import BaselineRequest, Fingerprint, Program, ProgramError
from store.run import events
from store.run._plan import Plan
from store.run._results import Results
from store.run.events import Event, Requested

_PASSIVE_ACTIONS = ("hover", "read", "switch_tab")
# requests kept for each step, so that a page that polls for hours uses no more memory
_MAX_BACKGROUND = 200
_MAX_IDS = 200  # how many of the latest ids from responses are kept


class RunState(Results):
    def __init__(
        self,
        began: events.Began,
        program: Program,
        baselines: Mapping[int, Sequence[BaselineRequest]],
        sources: Sources,
    ) -> None:
        super().__init__(began)
        self.plan = Plan.of(program)
        self.seen: dict[int, Fingerprint] = {}  # what each step acted on
        self.addresses: dict[int, str] = {}  # each step's URL, not redacted
        self.step: int | None = None  # the last step that began to act
        self.writer: int | None = None  # the last step whose action could cause a write
        self.resumed = events.Resumed(hurries=False)
        self.is_a_replay = False  # it repeats the moves of an earlier run
        self.before_the_action: events.SawThePage | None = None

        self.baselines = {
            step: [Entry(step, place, each) for place, each in enumerate(requests)]
            for step, requests in baselines.items()
        }
        entries = [each for step in self.baselines.values() for each in step]
        self.unused = [each for each in entries if _is_the_tasks_write(each)]
        self.repeatable = [each for each in entries if not _is_the_tasks_write(each)]
        self.write_origins = {each.request.origin for each in self.unused} if baselines else None
        self.begun: set[int] = set()  # the stored steps whose baseline may now be sent
        self.sources = sources

        self.requests: dict[int | None, list[Requested]] = {}  # by step
        self.refusals: dict[int, int] = {}  # the status of each refused write, by its id
        self.recent_writes: list[ParsedRequest] = []
        self.earlier_reads: set[object] = set()
        self.polled: set[str] = set()  # the labels of the requests that come again and again
        self.started: set[int] = set()  # the guesses whose step has begun to act
        self.stop: ProgramError | None = None
        self.is_reloading = False
        self.has_residue = False  # a guess was undone in place, and the page may remember it
        # The task's writes by request id, each with a name that is the same in every run.
        self._writes: dict[int, tuple[str, Requested]] = {}
        self._labels = Counter[str]()
        self._background = Counter[int | None]()

    def apply(self, event: Event) -> None:
        super().apply(event)
        match event:
            case events.Adopted(plan=plan):
                self.plan = plan
            case events.Aimed():
                self._aim(event)
            case events.Acted(step=step, dispatched=False) if self.plan.step(step).action != "read":
                self._take_back(step)
            case events.Entered(template=template, text=text):
                self._know(entered={*self.sources.entered, (template, text)})
            case events.ValueRead(name=name, text=text):
                self._know(values={**self.sources.values, name: text})
                self.seen = self.sources.secrets.remove(self.seen)  # it may be a new secret
            case events.Renamed(step=step, name=name):
                self.seen[step] = self.seen[step].copy_with(became=name)
            case events.SawThePage():
                self.before_the_action = event
            case events.CookiesSeen(cookies=cookies):
                self._know(cookies=cookies)
            case events.Approved(entries=entries):
                self.unused = [*self.unused, *filter(_is_the_tasks_write, entries)]
                self.repeatable += [each for each in entries if not _is_the_tasks_write(each)]
            case events.Requested():
                self._note_a_request(event)
            case events.Answered():
                self._note_an_answer(event)
            case events.Blocked(error=error):
                self.stop = self.stop or error
            case events.Undone():
                self._undo(event)
            case events.Reloaded():
                self.is_reloading = False
            case events.Resumed():
                self.resumed = event
            case events.Replayed(run_id=run_id):
                self.is_a_replay = bool(run_id)

    @property
    def last_acted(self) -> int | None:
        return next((id for id in reversed(self.plan.ids) if self.has_acted(id)), None)

    def sent(self, step: int | None) -> list[Requested]:
        """The requests that left after this step's action, without the page's own."""
        own = (each for each in self.requests.get(step, ()) if not each.decision.is_background)
        return [each for each in own if each.decision.action is Action.SEND]

    def writes(self, step: int | None) -> list[Requested]:
        return [each for each in self.sent(step) if each.request.kind == "write"]

    def _aim(self, event: events.Aimed) -> None:
        id, plan, control = event.step, self.plan, event.fingerprint.element
        self.seen[id] = event.fingerprint
        self.addresses[id] = event.address
        self.step = id
        if plan.step(id).action not in _PASSIVE_ACTIONS:
            self.writer = id
        if (stored := plan.baseline_step(id)) is not None:
            self.begun.add(stored)
        self.started |= {each.id for each in plan.guesses if plan.first_step_of(each) == id}
        self._know(
            values={**self.sources.values, **event.values},
            control=control,
            form_names={*self.sources.form_names, control.field} - {""},
        )

    def _take_back(self, id: int) -> None:
        """Mark the step as not begun, so that the gate no longer expects its baseline."""
        if not self.plan.has(id) or not self.plan.insertion(id):
            self.begun.discard(id)

    def _undo(self, event: events.Undone) -> None:
        """Forget the undone steps, and clear the gate's stop, which nothing else does.

        A step that has written is never undone.
        """
        undone = set(event.steps)
        plan = self.plan
        guesses = {each.id for each in plan.guesses if plan.first_step_of(each) in undone}
        self.has_residue |= bool(guesses & self.started)
        self.has_residue &= not event.reloaded
        self.started -= guesses
        for id in undone:
            self._take_back(id)
            self.requests.pop(id, None)
        self.step = None if self.step in undone else self.step
        self.writer = None if self.writer in undone else self.writer
        self.is_reloading = event.reloaded
        self.stop = None

    def _note_a_request(self, event: Requested) -> None:
        request, decision = event.request, event.decision
        if request.raw.polls:
            self.polled.add(request.label)
        self._background[event.step] += decision.is_background
        if decision.is_background and self._background[event.step] > _MAX_BACKGROUND:
            return
        self.requests.setdefault(event.step, []).append(event)
        if decision.action is not Action.SEND:
            return

        if not self.started and (request.raw.loading or request.kind == "read"):
            # Learn the page's usual headers only from reads and from loading, since the header of
            # another write may name its operation.
            self._know(headers=request.script_headers | dict(self.sources.headers))
        if not self.started and request.kind == "read" and not request.destroys:
            self.earlier_reads.add(request.content)
        if request.kind == "write":
            self._note_a_write(event)

    def _note_a_write(self, event: Requested) -> None:
        request, decision = event.request, event.decision
        if request.has_persisted_text:
            self.recent_writes = [e for e in self.recent_writes if not e.has_same_content(request)]
        else:
            self.recent_writes = [*self.recent_writes[-10:], request]

        if not decision.is_background:
            if self.resumed.until_a_write:
                self.resumed = events.Resumed(hurries=False)
            self._labels[request.name] += 1
            self._writes[request.raw.id] = f"{request.name} {self._labels[request.name]}", event
        elif not decision.entry and event.step is not None and not self._is_known(request):
            # What a page has sent by itself, it may send again.
            own = Entry(self.origin(event.step), -1, as_baseline(request))
            self.repeatable = [*self.repeatable, own]
        if decision.entry and not decision.is_background:
            self.unused = [each for each in self.unused if each.key != decision.entry.key]

    def _is_known(self, request: ParsedRequest) -> bool:
        """Whether a repeatable request to this address is already known, so one entry covers a
        poll.
        """
        known = (each.request for each in self.repeatable if each.step in self.begun)
        return not request.raw.loading and any(has_same_address(each, request) for each in known)

    def _note_an_answer(self, event: events.Answered) -> None:
        if event.response.is_a_refusal:
            self.refusals[event.request.id] = event.response.status
        if event.request.id not in self._writes:
            return
        name, write = self._writes[event.request.id]
        if 400 <= event.response.status < 500 and write.decision.entry:
            self.unused = [write.decision.entry, *self.unused]  # the page may try it again
        elif ids := {f"{name}: {key}": text for key, text in ids_in(event.response).items()}:
            self._know(ids=dict([*self.sources.ids.items(), *ids.items()][-_MAX_IDS:]))

    def _know(self, **sources: object) -> None:
        self.sources = replace(self.sources, **sources)  # type: ignore[arg-type]


def _is_the_tasks_write(entry: Entry) -> bool:
    return entry.request.kind == "write" and not entry.request.background
