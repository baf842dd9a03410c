"""The part of the plug-in that loads only when a program is run."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from store.browser import Browser
from store.front.tasks import RunResult, execute, options_for, select_programs
from store.front.testing import REPAIR
from store.front.wording import diffs_of, stopped_in
from store.program import Code, ProgramError, printable
from store.repository import Repository
from store.run import RunOptions


class _Shared:
    """One store and one browser for the whole test run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._open = config, contextlib.ExitStack()
        config.add_cleanup(self._open.close)

    @cached_property
    def repository(self) -> Repository:
        return self._open.enter_context(Repository(self._config.option.store_db, create=False))

    @cached_property
    def browser(self) -> Browser:
        return self._open.enter_context(Browser())


_KEY = pytest.StashKey[_Shared]()


def _shared(config: pytest.Config) -> _Shared:
    if _KEY not in config.stash:
        config.stash[_KEY] = _Shared(config)
    return config.stash[_KEY]


class Programs(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        option = self.config.option
        if not all("=" in pair for pair in option.store_param):
            raise self.CollectError("--store-param takes KEY=VALUE.")
        given = RunOptions(params=dict(pair.split("=", 1) for pair in option.store_param))
        try:
            repository = _shared(self.config).repository
            names = select_programs(repository, option.store_run)
            for name, own in zip(names, options_for(repository, names, given), strict=True):
                yield _ProgramItem.from_parent(self, name=name, params=own.params)
        except ProgramError as error:
            raise self.CollectError(printable(str(error))) from None


class _ProgramItem(pytest.Item):
    def __init__(self, *, params: Mapping[str, str], **node: Any) -> None:
        super().__init__(**node)
        self.params = params

    def runtest(self) -> None:
        run_as_test(self, self.name, self.params)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, printable(self.name)


def run_as_test(item: pytest.Item, name: str, params: Mapping[str, str]) -> RunResult:
    shared, option = _shared(item.config), item.config.option
    options = RunOptions(
        params=params,
        repair=not option.store_no_repair,
        review=option.store_review,
        mend=option.store_mend,
        agent=option.store_agent,
        disposable=option.store_disposable,
    )
    try:
        result = execute(shared.repository, name, options, browser=shared.browser)
    except ProgramError as error:
        raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
    diffs = [f"{printable(name)}, {each}" for each in diffs_of(shared.repository, result.stored)]
    item.user_properties += [(REPAIR, each) for each in diffs]
    if failure := result.record.error or result.archive_error:
        if failure.code == Code.INTERRUPTED:
            raise KeyboardInterrupt
        stop = stopped_in(shared.repository, result.record)
        lines = dict.fromkeys([*(stop.lines() if stop else ()), failure.message])
        pytest.fail(printable("\n".join(lines) + f" [{failure.code}]"), pytrace=False)
    was_changed = result.record.edited or any(each.is_a_change for each in result.repairs)
    if option.store_fail_on_repair and was_changed:
        pytest.fail("\n".join(["The task passed only after a repair.", *diffs]), pytrace=False)
    return result
