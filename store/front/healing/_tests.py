"""One run of a test, with each of its actions paired with the stored step that it matches."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from store.files import Keys, chains_for, head_of, keys_for
from store.files.imports import TracedAction, TracedPage, TracedTest
from store.front.healing._changes import ChangeSet, LocatorChange, Place
from store.front.healing._generated import STAND_IN, generated_in, numbered, replaced
from store.front.healing._runner import Result
from store.program import (
    REDACTED,
    Code,
    Fingerprint,
    Program,
    ProgramError,
    Secrets,
    SourceLine,
    Step,
    Target,
    digest_of,
    origin_of,
    printable,
    target_of,
    tidy,
)
from store.repository import ProgramSource, Repository, Start
from store.rules import BlockedChange, target_key

T = TypeVar("T")

_LONGEST_NAME = 180
# The field of each action's value. It is never stored, since it may be secret or generated.
_GIVEN = {"fill": "value", "type": "value", "select": "value", "press": "key", "upload": "file"}


class StoredStep(NamedTuple):
    """A step of the stored program.

    `written` is its target as the source last had it, and `locator` has that locator's keys. The
    target of `step` differs if the store has a repair that is not in the source yet.
    """

    number: int  # its index
    step: Step
    written: Target
    locator: Keys
    fingerprint: Fingerprint | None


@dataclass(eq=False)
class Played:
    """An action of this run. `change` is set if it used a locator that is being tried."""

    action: TracedAction
    stand_ins: dict[str, str]  # for each generated word of its locator
    line: SourceLine
    old: StoredStep | None = None
    change: LocatorChange | None = None

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self.old.fingerprint if self.old else None

    @property
    def is_behind(self) -> bool:
        """Whether the store has a repair of this step that the source lacks."""
        return bool(self.old and target_of(self.old.step) != self.old.written)

    @cached_property
    def page(self) -> TracedPage | None:
        page = self.action.page(self.fingerprint.element.url if self.fingerprint else "")
        return page if page and origin_of(page.url) else None


class PlayedTest:
    """One run of a test. If it failed at a locator that once passed, that step is `broken`.

    The broken step is the last of `steps`.
    """

    def __init__(
        self,
        result: Result,
        repository: Repository,
        sources: dict[str, ProgramSource],
        change_set: ChangeSet,
        in_the_source: Sequence[LocatorChange],
    ) -> None:
        self.result = result
        self.in_the_source = in_the_source  # the changes that this run had
        written = change_set.words
        self.trace = TracedTest(result.traces)
        self.passwords = self.trace.passwords
        selectors = [each.selector for each in self.trace.actions]
        # A password such as "admin" is also a word of pages and locators, and stays there.
        self.secrets = Secrets(self.passwords, public=filter(str.isalpha, self.passwords & written))
        self.generated = generated_in([*self.trace.typed, *selectors], written)

        self.name = _program_name(result, self.secrets, sources)
        self.start = _start_of(repository, self.name)
        remembered = list(_remembered(repository, self.start, sources.get(self.name)))
        self.steps: list[Played] = []
        self.broken: Played | None = None
        for place, action in enumerate(self.trace.actions):
            step = self._paired(action, remembered, change_set)
            if not action.has_failed:
                self.steps.append(step)
            elif step.old and not result.passed and not self._passes_later(place):
                self.steps.append(step)
                self.broken = step
                break
            if step.old and not action.has_failed:
                remembered = [each for each in remembered if each.number > step.old.number]

    @property
    def changes(self) -> set[LocatorChange]:
        return {each.change for each in self.steps if each.change}

    @cached_property
    def sites(self) -> dict[str, str]:
        """The origins that the test acted on, by parameter name."""
        origins = dict.fromkeys(origin_of(each.page.url) or "" for each in self.steps if each.page)
        return {f"site_{n}" if n > 1 else "site": each for n, each in enumerate(origins, 1)}

    def block_of(self, step: Played, target: Target) -> BlockedChange | None:
        """The rejection or rollback that rules this target out for the step."""
        if not self.start or not step.old:
            return None
        own = (each for each in self.start.blocked if each.step_index == step.old.number)
        return next((each for each in own if each.covers(target_key(target))), None)

    def cleaned(self, part: T) -> T:
        """What a page shows, without this run's secrets and generated words."""
        return replaced(self.secrets.scrub(part), dict.fromkeys(self.generated, STAND_IN))

    def program(self) -> Program:
        """The test as its source was before any change of this trial."""
        return Program(
            name=self.name,
            runner=self.result.runner,
            params={name: {} for name in self.sites},
            scope=tuple("{{" + name + "}}" for name in self.sites),
            steps=tuple(map(self._as_a_step, self.steps)),
        )

    def _as_a_step(self, played: Played) -> Step:
        if old := played.old:
            return old.step if played.change else old.step.with_target(old.written)
        action = played.action.name
        target = replaced(self.secrets.remove(played.action.target), played.stand_ins)
        given = {_GIVEN[action]: "(given by the test)"} if action in _GIVEN else {}
        return Step(action=action, target=target, **given)  # type: ignore[call-arg]

    def _passes_later(self, place: int) -> bool:
        """Whether the test retried this failed action, and it then passed."""
        failed, *later = self.trace.actions[place:]
        return any(each.selector == failed.selector and not each.has_failed for each in later)

    def _paired(
        self, action: TracedAction, remembered: Sequence[StoredStep], change_set: ChangeSet
    ) -> Played:
        """Pairs the action with the next stored step that has its locator, or its old locator."""
        stand_ins = numbered(generated_in([action.selector], change_set.words))
        keys = replaced(self.secrets.remove(action.line.locator), stand_ins)
        line = action.line.copy_with(locator=keys)
        for old in (each for each in remembered if each.step.action == action.name):
            if keys == old.locator:
                return Played(action, stand_ins, line, old)
            before = line.copy_with(locator=old.locator)
            place = Place(self.name, len(self.steps), before, self.in_the_source)
            if change := change_set.used_at(place, keys):
                return Played(action, stand_ins, before, old, change)
            stored = target_of(old.step) or old.written
            if keys in map(keys_for, chains_for(line, stored)):
                return Played(action, stand_ins, line, old._replace(written=stored))
        return Played(action, stand_ins, line)


def _program_name(result: Result, secrets: Secrets, stored: Collection[str]) -> str:
    """The program's name: the test's title, with a case number if a password was removed."""
    title = secrets.remove(result.name)
    number = f" #{result.case}" if result.case > 1 else ""
    if title != result.name:
        return _name_of(title + number)
    name = _name_of(title)
    if result.passed or name in stored:
        return name

    # A test that failed early never typed the password in its title, so that was not redacted.
    for each in (each for each in stored if REDACTED in each):
        pattern = ".+".join(map(re.escape, each.split(REDACTED)))
        if re.fullmatch(pattern, name + number) and _case_in(each) == result.case:
            return each
    return name


def _case_in(name: str) -> int:
    found = re.search(r" #(\d+)$", name)
    return int(found[1]) if found else 1


def _name_of(title: str) -> str:
    name = re.sub(r"@(\d+)$", r" \1", tidy(printable(title)))
    is_long = len(name) > _LONGEST_NAME
    return f"{name[:_LONGEST_NAME]}… {digest_of(name.encode())[:8]}" if is_long else name


def _start_of(repository: Repository, name: str) -> Start | None:
    if not (head := head_of(repository, name)):
        return None
    if not head.definition.runner:
        raise ProgramError(Code.CONFLICT, "Its name is taken by a program that is not a test.")
    return repository.start(name)


def _remembered(
    repository: Repository, start: Start | None, sources: ProgramSource | None
) -> Iterator[StoredStep]:
    if not start:
        return
    head = written = start.version.definition
    lines = {each.step_index: each.locator for each in sources.lines} if sources else {}
    if sources and sources.version != start.version.version:
        written = repository.get(sources.program, sources.version).definition
    if [each.action for each in written.steps] != [each.action for each in head.steps]:
        written, lines = head, {}
    for index, step in enumerate(head.steps):
        if target := target_of(written.steps[index]):
            yield StoredStep(
                index, step, target, lines.get(index, ()), start.fingerprints.get(index)
            )
