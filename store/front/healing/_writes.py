"""Asking the gate, after the fact, whether it would have allowed a test's writes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from store.files.imports import TracedWrite
from store.front.healing._tests import Played, PlayedTest
from store.gate import (
    Action,
    Entry,
    GateState,
    Mode,
    ParsedRequest,
    Response,
    SentRequest,
    Sources,
    decide,
    ids_in,
    in_words,
)
from store.program import BaselineRequest, Difference, Element, Secrets

_POLL = 3  # this many equal requests after one action count as polling


@dataclass
class Writes:
    """A test's writes by step position. `matched` has the steps that sent their baseline write."""

    sent: defaultdict[int, list[SentRequest]] = field(default_factory=lambda: defaultdict(list))
    matched: set[int] = field(default_factory=set)
    differences: list[Difference] = field(default_factory=list)


def compare_writes(
    test: PlayedTest, elements: Sequence[Element], unsure: Collection[int]
) -> Writes:
    """Compares the writes with the baseline, strictly from the first changed locator on.

    `elements` has each step's element, and `unsure` the steps whose guess was not convincing. The
    site's responses are left for the test's own assertions to judge.
    """
    entries = [
        Entry(position, place, request)
        for position, step in enumerate(test.steps)
        for place, request in enumerate(_baseline_of(step))
    ]
    unused = [each for each in entries if not each.request.background]
    first = next((n for n, step in enumerate(test.steps) if step.change), len(test.steps))
    writes = Writes()

    for position, request in _requests(test, elements):
        mode = Mode.UNSURE if any(each <= position for each in unsure) else Mode.CONVINCING
        state = GateState(
            mode=mode if position >= first else Mode.WATCH,
            step=position,
            begun=set(range(len(test.steps))),  # a test does not wait for one step's writes
            unused=unused,
            repeatable=[each for each in entries if each.request.background],
            write_origins={each.request.origin for each in entries if not each.request.background},
        )
        decision = decide(request, state)
        entry, is_changed = decision.entry, decision.action is Action.STOP
        if entry:
            unused = [each for each in unused if each.key != entry.key]
            position = position if is_changed else entry.step
            writes.matched |= set() if is_changed else {position}

        if is_changed:
            writes.differences.append(_difference(test, position, entry, request))
        writes.sent[position].append(SentRequest(request, decision.is_background, is_changed))

    done = range(first, len(test.steps) - bool(test.broken))
    missing = (each for each in unused if each.request.is_required and each.step in done)
    writes.differences += [
        Difference(step_index=each.step, fate="missing", old=each.request.label) for each in missing
    ]
    return writes


def requests_that_prove(test: PlayedTest, step: Played) -> list[BaselineRequest]:
    """The next writes of the last passing run, from this step on."""
    seen = test.start.fingerprints if test.start else {}
    for index in sorted(each for each in seen if step.old and each >= step.old.number):
        if writes := [each for each in seen[index].baseline or () if each.is_required]:
            return writes
    return []


def proving_step(test: PlayedTest, position: int) -> int:
    """The first step from this one on that wrote on the last passing run, or else the last step."""
    writing = (
        n
        for n, step in enumerate(test.steps)
        if n >= position and any(each.is_required for each in _baseline_of(step))
    )
    return next(writing, len(test.steps) - 1)


def _difference(
    test: PlayedTest, position: int, entry: Entry | None, request: ParsedRequest
) -> Difference:
    """The difference for a changed write. It was already sent, as on a disposable site."""
    old = entry.request if entry else None
    return Difference(
        step_index=position,
        fate="disposable",
        old=old.label if old else "",
        new=request.label,
        changes=Secrets(test.trace.tokens).remove(tuple(in_words(old, request))),
    )


def _baseline_of(step: Played) -> Sequence[BaselineRequest]:
    return (step.fingerprint.baseline or ()) if step.fingerprint else ()


def _requests(test: PlayedTest, elements: Sequence[Element]) -> Iterator[tuple[int, ParsedRequest]]:
    """The pages' writes, each with the step that it followed."""

    def position_of(write: TracedWrite) -> int:
        return max(sum(each.action.call.started <= write.started for each in test.steps) - 1, 0)

    def content(write: TracedWrite) -> object:
        return position_of(write), write.request.url.partition("?")[0], write.request.body

    traced = test.trace.writes()
    repeats, names = Counter(map(content, traced)), Counter[str]()
    sources = _sources(test, elements)
    for write in traced:
        position = position_of(write)
        raw = replace(write.request, polls=repeats[content(write)] >= _POLL)
        if page := test.steps[position].page:
            raw = replace(raw, form=page.form)
        request = ParsedRequest(raw, replace(sources, control=elements[position]))
        if request.kind == "write" and not write.by_the_test:
            yield position, request

        names[request.name] += 1
        name = f"{request.name} {names[request.name]}"
        ids = {f"{name}: {key}": text for key, text in ids_in(write.response).items()}
        sources = replace(sources, ids={**sources.ids, **ids})


def _sources(test: PlayedTest, elements: Sequence[Element]) -> Sources:
    """Where a request's values may come from. Typed texts may vary, so they go by their order."""
    values = {f"text_{number}": text for number, text in enumerate(test.trace.typed, 1)}
    ids = {
        f"address {number}: {key}": text
        for number, address in enumerate(test.trace.addresses, 1)
        for key, text in ids_in(Response(200, address)).items()
    }
    return Sources(
        origins={origin: "{{" + name + "}}" for name, origin in test.sites.items()},
        secrets=test.secrets,
        secret_names={name for name, text in values.items() if text in test.passwords},
        values=values,
        ids=ids,
        form_names={each.field for each in elements} - {""},
    )
