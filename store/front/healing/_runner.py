"""Running the user's test command with tracing on. Only its environment is changed."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from store.program import Code, Model, ProgramError

_SCRIPTS = Path(__file__).parent / "scripts"
_PLUGIN = "store_heal_plugin"
_SHORT_TIMEOUT_MS = 10_000  # for an action, in a run that only looks for the next break
# Together they leave time to restore the files before `docker stop` kills, after 10 seconds.
_SECONDS_TO_CLEAN_UP, _SECONDS_TO_END = 7, 2
_SIGNALS = range(129, 160)  # as a shell reports them


class Result(Model):
    """One test's last attempt. `file` is empty for a pytest fixture.

    `case` numbers the cases of a parametrized test, from 1.
    """

    runner: str
    name: str
    case: int
    file: str
    passed: bool
    traces: tuple[Path, ...]


class SuiteRun(NamedTuple):
    """One run of the command. `is_whole` says that our plug-in left no test out.

    A test that was `skipped`, or is expected to fail, has no result.
    """

    is_green: bool
    is_whole: bool
    results: dict[str, Result]
    skipped: set[str]


class Runner:
    """Runs the command, and collects its traces in `folder`, which must be private."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command = [shutil.which(command[0]) or command[0], *command[1:]]
        self._folder = folder
        # The plug-in is copied, so that nothing else of ours gets onto the suite's PYTHONPATH.
        shutil.copy(_SCRIPTS / f"{_PLUGIN}.py", folder)

    def run(self, files: Collection[str] = ()) -> SuiteRun:
        """Runs the whole suite, or only these `files` with a short timeout for each action."""
        folder = tempfile.mkdtemp(dir=self._folder)
        settings = {
            "folder": folder,
            "files": sorted(files) or None,
            "timeout_ms": _SHORT_TIMEOUT_MS if files else None,
        }
        status = self._wait_for_the_command(json.dumps(settings))
        if status < 0 or status in _SIGNALS:
            message = "The suite's command was stopped by a signal. No file is changed."
            raise ProgramError(Code.INTERRUPTED, message)

        reported = sorted(Path(folder).glob("*.json"))
        results = (Result.model_validate_json(each.read_bytes()) for each in reported)
        is_whole = not Path(folder, "partial").exists()
        skipped = {json.loads(each.read_bytes()) for each in Path(folder).glob("*.skipped")}
        return SuiteRun(status == 0, is_whole, {each.name: each for each in results}, skipped)

    def _wait_for_the_command(self, settings: str) -> int:
        environment = os.environ | {
            "STORE_HEAL": settings,
            "PW_TEST_REPORTER": str(_SCRIPTS / "reporter.cjs"),
            "PLAYWRIGHT_HTML_OPEN": "never",  # or a failed run would wait for Ctrl-C
            "PYTEST_PLUGINS": _extended("PYTEST_PLUGINS", ",", _PLUGIN),
            "PYTHONPATH": _extended("PYTHONPATH", os.pathsep, str(self._folder)),
        }
        try:
            process = subprocess.Popen(self._command, env=environment)
        except OSError as error:
            message = f"Cannot run {self._command[0]}: {error.strerror}."
            raise ProgramError(Code.INVALID, message) from None

        try:
            return process.wait()
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Gives the runner, which got the Ctrl-C too, time to clean up. Then ends it."""
    for wait, end in (_SECONDS_TO_CLEAN_UP, process.terminate), (_SECONDS_TO_END, process.kill):
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(wait)
        finally:
            end()


def _extended(variable: str, separator: str, value: str) -> str:
    return separator.join(filter(None, [os.environ.get(variable), value]))
