"""Run a program and archive the result. Every front end comes through here."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from store.engine._context import Context, Progress
from store.engine._inputs import RunOptions, values_for
from store.engine._loop import run_steps
from store.engine._protocols import Driver, RepairRequest
from store.program._definition import scope_of, split_version
from store.program._errors import ProgramError
from store.program._record import Decline, Failure, RepairProposal, RunRecord, system_user
from store.program._secrets import Secrets
from store.program._urls import with_stored_urls
from store.repository._admission import signing
from store.repository._entries import Archive
from store.repository._repository import Repository
from store.repository._views import Repair, Run, Version
from store.service._journal import Contents, FileJournal, journal_folder

if TYPE_CHECKING:
    from store.browser._browser import Browser
    from store.browser._driver import BrowserDriver


@dataclass(frozen=True)
class RunResult:
    """Rule 10: `task` says whether the task passed, and `archive` what the store made of it."""

    record: RunRecord
    stored: Run | None
    archive_error: Failure | None = None

    @property
    def program(self) -> str:
        return self.record.program

    @property
    def task(self) -> Literal["passed", "failed"]:
        return self.record.task

    @property
    def archive(self) -> Archive:
        return self.stored.archive if self.stored else "failed"

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return self.stored.repairs if self.stored else ()

    def plain(self) -> dict[str, Any]:
        record, stored = self.record, self.stored
        unstored = [{"id": None, "status": None, **each.plain()} for each in record.repairs]
        return {
            "run_id": record.run_id,
            "program": record.program,
            "task": self.task,
            "archive": self.archive,
            "version": stored.version if stored else record.base_version,
            "error": record.error and record.error.model_dump(),
            "archive_error": self.archive_error and self.archive_error.model_dump(),
            "held_because": list(stored.held_because) if stored else [],
            "last_dispatched_step": record.last_dispatched_step,
            "outputs": record.outputs,
            "repairs": [each.plain() for each in self.repairs] or unstored,
            "declines": [each.plain() for each in record.declines],
        }


def run_program(
    repository: Repository,
    name: str,
    options: RunOptions | None = None,
    *,
    driver: Driver | None = None,
    progress: Progress | None = None,
) -> RunResult:
    """Run NAME, or NAME@N without repair, in Chromium or with your own `driver`.

    Raises `ProgramError` only when the run cannot start. A task that fails is a result.
    """
    return execute(repository, name, options or RunOptions(), driver=driver, progress=progress)


def execute(
    repository: Repository,
    name: str,
    options: RunOptions,
    *,
    driver: Driver | None = None,
    browser: "Browser | None" = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    run_id: str | None = None,
) -> RunResult:
    name, number = split_version(name)
    version = repository._runnable(name, number)
    program = version.definition
    values = values_for(program, options.params, os.environ)
    secrets = Secrets(values[key] for key, param in program.params.items() if param.secret)
    scope = scope_of(program, values)
    header = _header(version, options, values, secrets, scope, run_id)
    repair, repairer = options.repair and number is None, options.repairer or _built_in
    known, barred = repository._fingerprints(version), repository._barred(name)
    with contextlib.nullcontext(driver) if driver else chromium(options, browser) as executor:
        executor.start(scope, program.viewport)
        journal = FileJournal(journal_folder(repository), header)
        run = Context(
            base=program,
            header=header,
            options=dataclasses.replace(options, repair=repair, repairer=repairer),
            values=values,
            secrets=secrets,
            driver=executor,
            journal=journal,
            known=known,
            barred=barred,
            progress=progress,
            stop=stop or threading.Event(),
        )
        return _archive(
            repository, journal, Contents(run_steps(run), run.fingerprints, run.pictures)
        )


@contextlib.contextmanager
def chromium(options: RunOptions, shared: "Browser | None" = None) -> "Iterator[BrowserDriver]":
    from store.browser._browser import Browser
    from store.browser._driver import BrowserDriver

    with contextlib.nullcontext(shared) if shared else Browser(headed=options.headed) as browser:
        driver = BrowserDriver(
            browser, storage_state=options.storage_state, downloads=options.downloads
        )
        with contextlib.closing(driver):
            yield driver


def _header(
    version: Version,
    options: RunOptions,
    values: dict[str, str],
    secrets: Secrets,
    scope: tuple[str, ...],
    run_id: str | None,
) -> RunRecord:
    program = version.definition
    plain = (name for name, param in program.params.items() if not param.secret)
    with signing(options.reason):
        return RunRecord.of(
            program,
            version.version,
            task="failed",
            actor=options.actor or system_user(),
            reason=secrets.scrub(options.reason),
            review=options.review,
            max_lookup_wait_ms=options.max_lookup_wait_ms,
            params={name: with_stored_urls(secrets.scrub(values[name])) for name in plain},
            scope=secrets.scrub(scope),
            **({"run_id": run_id} if run_id else {}),
        )


def _archive(repository: Repository, journal: FileJournal, contents: Contents) -> RunResult:
    stored = None
    try:
        # The database may have room where the disk has none.
        with contextlib.suppress(ProgramError):
            journal.finish(contents)
        stored = contents.store_in(repository)
    except ProgramError as error:
        message = f"{error.message} The run is kept in {journal.path}; `store recover` stores it."
        return RunResult(contents.record, None, Failure(code=error.code, message=message))
    finally:
        journal.close(stored=stored is not None)
    return RunResult(contents.record, stored, stored.refusal)


def _built_in(request: RepairRequest) -> RepairProposal | Decline:
    from store.repairers._builtin import built_in  # a healthy run never loads it

    return built_in(request)
