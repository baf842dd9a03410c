"""Run a program and archive the result. Every front end comes through here."""

import contextlib
import dataclasses
import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from store.front.tasks._run_result import RunResult
from store.front.tasks._strategies import Attendant, Row, run_to_the_end, strategy_for
from store.program import (
    Code,
    Decline,
    Failure,
    Headers,
    Program,
    ProgramError,
    RepairProposal,
    RunRecord,
    Secrets,
    Values,
    new_run_id,
    scope_of,
    secrets_of,
    split_version,
    values_for,
    writing_to,
)
from store.repository import (
    Repository,
    Start,
    Version,
    approved_fixes,
    earlier_targets,
    renames,
    stamp,
)
from store.run import (
    ActiveRun,
    Driver,
    FileJournal,
    FinishedRun,
    History,
    Localized,
    Match,
    Progress,
    RepairRequest,
    RunOptions,
    Setup,
    WithHeaders,
    store_in,
)

if TYPE_CHECKING:
    from store.browser import Browser, BrowserDriver


def run_program(
    repository: Repository,
    name: str,
    options: RunOptions | None = None,
    *,
    driver: Driver | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> RunResult:
    """Run NAME, or NAME@N without repair, in Chromium or with your own `driver`.

    Raises `ProgramError` only when the run cannot start. A task that fails is a result. Once
    `cancel` is set, from any thread, no further action begins and the run is stored as interrupted.
    """
    options = options or RunOptions()
    return execute(repository, name, options, driver=driver, progress=progress, stop=cancel)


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
    attendant: Attendant | None = None,
    narrate: Callable[[str], None] = lambda words: None,
    row: Row | None = None,
) -> RunResult:
    """With an `attendant`, such as the person of `store fix`, the run waits for them at a stop."""
    name, number = split_version(name)
    start = repository.start(name, number)
    program = start.version.definition
    if program.runner:
        message = f"'{name}' is a test of a {program.runner} suite. Run that with `store heal`."
        raise ProgramError(Code.INVALID, message)
    given = values_for(program, options.params, os.environ)
    secrets = secrets_of(program, given)
    values = Values(program, given, secrets)
    scope = scope_of(program, values)

    may_mend = options.mend and number is None and not options.propose_only
    options = dataclasses.replace(
        options,
        repair=options.repair and number is None,
        repairer=options.repairer or _built_in,
        mend=may_mend,
        storage_state=None if program.logged_out else options.storage_state,
        agent=options.agent if may_mend else None,
    )
    header = _header(start.version, options, values, secrets, scope, run_id).copy_with(
        row=row.number if row else None,
        agent=attendant.agent if attendant else "",
        mend=options.mend and not attendant,
    )
    strategy = strategy_for(repository, start.version, options, attendant, row)

    if options.trace:
        with writing_to(options.trace):  # now, so that a wrong path costs no run
            options.trace.mkdir(mode=0o700, parents=True, exist_ok=True)
    stop = stop or threading.Event()
    with contextlib.nullcontext(driver) if driver else chromium(options, browser, stop) as executor:
        _localize(executor, program)
        _send_headers(executor, Headers(program.headers, values))
        executor.start(scope, program.viewport)
        journal = _open_journal(repository, header.run_id, row)
        setup = Setup(
            program=program,
            header=header,
            options=options,
            values=values,
            secrets=secrets,
            driver=executor,
            journal=journal,
            history=_history(repository, start, header.scope),
            rank=_rank,
            may_edit=strategy is not None,
            asks=attendant.asks if attendant else None,
            row_columns=row.columns if row else None,
            progress=progress,
            narrate=narrate,
            cancel=stop,
        )
        result = _archive(repository, journal, run_to_the_end(ActiveRun(setup), strategy))
        if options.trace and not driver and result.task == "failed":
            return _with_a_trace(result, cast("BrowserDriver", executor), options.trace)
        return result


def _open_journal(repository: Repository, run_id: str, row: Row | None) -> FileJournal:
    """Open the run's journal, and then mark its row as started.

    In this order, a run that cannot open its journal leaves the row free to run later.
    """
    journal = FileJournal(repository, run_id)
    try:
        if row:
            row.start(run_id)
    except ProgramError:
        journal.close(stored=True)  # it is empty
        raise
    return journal


def _history(repository: Repository, start: Start, scope: Sequence[str]) -> History:
    """Build the run's `History`. The parts that few runs need are read from the store on demand."""
    version = start.version
    return History(
        fingerprints=start.fingerprints,
        salt=start.salt,
        blocked=start.blocked,
        stopped_guesses=start.stopped_guesses,
        earlier_targets=lambda index: repository.read(earlier_targets, version, index),
        renames=cache(lambda old: repository.read(renames, version.program, scope, old)),
        approved_fixes=cache(lambda: repository.read(approved_fixes, version.program, scope)),
    )


@contextlib.contextmanager
def chromium(
    options: RunOptions, shared: "Browser | None" = None, stop: threading.Event | None = None
) -> "Iterator[BrowserDriver]":
    from store.browser import Browser, BrowserDriver

    with contextlib.nullcontext(shared) if shared else Browser(headed=options.headed) as browser:
        driver = BrowserDriver(browser, options, stop)
        with contextlib.closing(driver):
            yield driver


def _localize(driver: Driver, program: Program) -> None:
    if isinstance(driver, Localized):
        driver.localize(program.locale, program.timezone_id)
    elif program.locale or program.timezone_id:
        message = f"'{program.name}' has a locale or a time zone, and this driver cannot set one."
        raise ProgramError(Code.INVALID, message)


def _send_headers(driver: Driver, headers: Mapping[str, str]) -> None:
    for name in (name for name, value in headers.items() if not value.isprintable()):
        raise ProgramError(Code.PARAM_INVALID, f"The header {name} must be one line of text.")
    if isinstance(driver, WithHeaders):
        driver.send_headers(headers)
    elif headers:
        raise ProgramError(Code.INVALID, "The program has headers, and this driver sends none.")


def _header(
    version: Version,
    options: RunOptions,
    values: dict[str, str],
    secrets: Secrets,
    scope: tuple[str, ...],
    run_id: str | None,
) -> RunRecord:
    program = version.definition
    by = stamp(options.actor, options.reason)
    given = {name: values[name] for name, param in program.params.items() if not param.secret}
    return RunRecord.of(
        program,
        version.version,
        run_id=run_id or new_run_id(),
        task="failed",
        actor=by["actor"],
        reason=secrets.scrub(options.reason),
        review=options.review,
        ignore_certificate_errors=options.ignore_certificate_errors,
        max_lookup_wait_ms=options.max_lookup_wait_ms,
        params=secrets.scrub(given),
        scope=secrets.scrub(scope),
    )


def _archive(repository: Repository, journal: FileJournal, outcome: FinishedRun) -> RunResult:
    stored = None
    try:
        stored = store_in(repository, outcome)
    except ProgramError as error:
        message = f"{error.message} The run is kept in {journal.path}; `store recover` stores it."
        return RunResult(outcome.record, None, Failure(code=error.code, message=message))
    finally:
        journal.close(stored=stored is not None)
    return RunResult(outcome.record, stored, stored.refusal)


def _with_a_trace(result: RunResult, driver: "BrowserDriver", folder: Path) -> RunResult:
    file = folder / f"{result.record.run_id}.zip"
    try:
        driver.save_trace(file)
    except ProgramError as error:
        logging.getLogger("store").warning("No trace was written. %s", error.message)
        return result
    return dataclasses.replace(result, trace=file)


def _built_in(request: RepairRequest) -> RepairProposal | Decline:
    from store.repair import built_in

    return built_in(request)


def _rank(request: RepairRequest) -> list[Match]:
    """Rank the page's controls. The import is here so that a healthy run never pays for it."""
    from store.repair import rank

    return rank(request)
