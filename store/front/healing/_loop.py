"""Run the suite, try a locator for each break, run it again, and keep what that run has proved."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from store.files import Rewritten, Suite, Trial
from store.files.formats import as_code
from store.front.healing._assertions import altered_assertions
from store.front.healing._changes import ChangeSet, LocatorChange, Place
from store.front.healing._keeping import proved_changes
from store.front.healing._pages import TracePages
from store.front.healing._records import Findings
from store.front.healing._runner import Result, Runner, SuiteRun
from store.front.healing._tests import PlayedTest
from store.program import Code, Failure, ProgramError, counted
from store.repository import Repository, Run, all_sources, stamp

MAX_RUNS = 30  # each run reveals at most one more broken locator in each test


class Healed(NamedTuple):
    """The result of `heal`. `left` maps a test's name to why it was not repaired or stored."""

    is_green: bool
    written: dict[Path, Rewritten]
    runs: list[Run]
    left: dict[str, Failure]


def heal(
    repository: Repository,
    command: Sequence[str],
    *,
    tell: Callable[[str], None],
    actor: str | None = None,
    reason: str = "",
) -> Healed:
    """Repairs the suite that `command` runs. Only files in or below the current folder change."""
    by, folder = stamp(actor, reason), Path.cwd().resolve()
    with Trial(folder) as trial, contextlib.closing(TracePages()) as pages:
        runner = Runner(command, trial.scratch)
        first = run = runner.run()
        _assert_it_was_traced(first)
        healer = _Healer(repository, pages, ChangeSet(Suite([folder])))
        changes = healer.changes

        # `whole` is the last run of the whole suite, and `judged` the changes that it had.
        whole, judged = first, list[LocatorChange]()
        for _ in range(MAX_RUNS):
            files = healer.try_new_locators(run)
            if not files and not changes.on_trial:
                whole, judged = first, []
            if not files and changes.on_trial == judged:
                break
            trial.write(changes.texts(changes.on_trial))
            scope = counted(len(files), "file") if files else "the whole suite"
            tell(f"Running {scope} again, with {counted(len(changes.on_trial), 'new locator')}.")
            run = runner.run(files)
            if not files or (run.is_green and run.is_whole):
                whole, judged = run, list(changes.on_trial)

        were_green = {name for name, each in first.results.items() if each.passed}
        kept, runs = healer.store(whole, judged, were_green, by["actor"], reason)
        written = changes.texts(kept)
        trial.write(written)
        trial.keep()
    return Healed(whole.is_green and kept == set(judged), written, runs, healer.left)


class _Healer:
    def __init__(self, repository: Repository, pages: TracePages, changes: ChangeSet) -> None:
        self.changes = changes
        self.left: dict[str, Failure] = {}
        self._repository = repository
        self._pages = pages
        self._sources = {each.program: each for each in repository.read(all_sources)}
        self._rerun_already: set[str] = set()  # the tests whose trace lacked their last page

    def try_new_locators(self, run: SuiteRun) -> set[str]:
        """Put a change on trial for each broken test. Returns the files to run again, if any."""
        failed = [each for each in run.results.values() if not each.passed]
        tests = list(self._played(failed, tuple(self.changes.on_trial)))
        for test in tests:
            self._withdraw_what_did_not_help(test)

        files = set()
        # Tests with a blocked change go first, since they may forbid changing a shared locator.
        for test in sorted(tests, key=lambda each: not (each.start and each.start.blocked)):
            with self._recording_failure(test.name):
                if self._try_a_new_locator(test):
                    files.add(test.result.file)
        # Tests that did not run after a failed set-up have no trace, and must run again too.
        hidden = {each.file for each in failed if not each.traces}
        return files | hidden if files else set()

    def store(
        self,
        run: SuiteRun,
        judged: Sequence[LocatorChange],
        were_green: Collection[str],
        actor: str,
        reason: str,
    ) -> tuple[set[LocatorChange], list[Run]]:
        """Store each test's run. Returns the changes that stay in the source, and those runs."""
        runs: list[Run] = []
        with_changes: list[Findings] = []
        in_doubt: set[LocatorChange] = set()
        for name in run.skipped.intersection(were_green) if judged else ():
            message = "It passed as it was written, and with the new locators it is skipped."
            self.left[name] = Failure(code=Code.UNVERIFIABLE, message=message)
            in_doubt.update(judged)  # any of them may have caused the skip

        def store(findings: Findings, *, review: bool = False) -> Run | None:
            with self._recording_failure(findings.test.name):
                stored = findings.store(self._repository, review=review, actor=actor, reason=reason)
                runs.extend(filter(None, [stored]))
                return stored
            return None

        for test in self._played(run.results.values(), judged):
            failure, findings = self.left.pop(test.name, None), None
            altered = self._changes_that_alter_an_assertion(test)
            in_doubt |= altered
            if not test.trace.actions or (altered and not test.changes):
                continue
            with self._recording_failure(test.name):
                findings = Findings(test, self._pages, failure)
            if not findings:
                in_doubt |= test.changes
            elif test.changes:
                with_changes.append(findings)
            else:
                store(findings)  # at once, so that a large suite's traces need not be in memory

        proved = proved_changes(with_changes, were_green, in_doubt)
        kept: set[LocatorChange] = set()
        for findings in with_changes:
            is_proved = findings.test.changes <= proved
            stored = store(findings, review=not is_proved)
            if is_proved and findings.is_a_proof and stored and not _was_refused(stored):
                kept |= findings.test.changes
        return kept, runs

    def _changes_that_alter_an_assertion(self, test: PlayedTest) -> set[LocatorChange]:
        altered = dict(altered_assertions(test, self._pages))
        for change, line in altered.items():
            message = (
                f"With the new locator {change.edit.text}, its assertion at "
                f"{line.file}:{line.line} would check another element."
            )
            self.left[test.name] = Failure(code=Code.UNVERIFIABLE, message=message)
        return set(altered)

    def _try_a_new_locator(self, test: PlayedTest) -> bool:
        """Tries a change for the test's broken step. Returns whether to run the test again."""
        step = test.broken
        if not step:
            return False
        if step.change:
            message = f"With the new locator {step.change.edit.text}, it got no further."
            raise ProgramError(Code.ACTION_FAILED, message)
        if not step.action.has_lost_its_element:
            message = "Its locator found an element, and the action on that failed."
            raise ProgramError(Code.ACTION_FAILED, message)
        if not step.action.has_ended:
            is_the_first_time = test.name not in self._rerun_already
            self._rerun_already.add(test.name)
            return is_the_first_time

        place = Place(test.name, test.steps.index(step), step.line, test.in_the_source)
        try:
            locator = self._pages.new_locator(test, step)
        except ProgramError as error:
            if error.code == Code.REJECTED:
                self.changes.close(place, f"It shares a locator with {test.name}. {error.message}")
            raise
        if not self.changes.add(place, locator):
            where = f"{step.line.file}:{step.line.line}"
            code = as_code(locator, step.line.language)
            message = f"The locator of {where} could not be rewritten. Try: {code}"
            raise ProgramError(Code.TARGET_NOT_FOUND, message)
        return True

    def _withdraw_what_did_not_help(self, test: PlayedTest) -> None:
        """Withdraws the changes made for this test whose step it still does not get past."""
        passed = len(test.steps) - bool(test.broken)
        self.changes.on_trial = [
            each
            for each in self.changes.on_trial
            if each.test != test.name or each.position < passed
        ]

    def _played(
        self, results: Collection[Result], changes: Sequence[LocatorChange]
    ) -> Iterator[PlayedTest]:
        """Yields the tests whose trace can be read."""
        for result in (each for each in results if each.traces):
            test = None
            with self._recording_failure(result.name):
                test = PlayedTest(result, self._repository, self._sources, self.changes, changes)
            if test:
                yield test

    @contextlib.contextmanager
    def _recording_failure(self, name: str) -> Iterator[None]:
        """Records an error in `left`, so that the other tests are still repaired."""
        try:
            yield
        except ProgramError as error:
            if error.is_the_stores:
                raise
            self.left[name] = Failure(code=error.code, message=error.message)
        except (ValidationError, RecursionError):
            message = "Its trace exceeds the limits of a program, or a page is nested too deeply."
            self.left[name] = Failure(code=Code.INVALID, message=message)


def _was_refused(run: Run) -> bool:
    return run.archive not in ("committed", "unchanged")


def _assert_it_was_traced(run: SuiteRun) -> None:
    if run.is_green and not any(each.traces for each in run.results.values()):
        raise ProgramError(
            Code.INVALID,
            "The command passed, and no test left a trace. It must run Playwright Test or "
            "pytest-playwright on this machine, and pass its environment on to that runner.",
        )
