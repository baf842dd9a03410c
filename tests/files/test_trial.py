"""A change that is only on trial never outlasts its process."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from store.files import Rewritten, Trial
from tests.builders import refused

FILE = Path("a.py")
WAITS_IN_A_TRIAL = """
import sys
from pathlib import Path
from store.files import Rewritten, Trial
with Trial(Path.cwd()) as trial:
    trial.write({Path("a.py").resolve(): Rewritten(b"old", b"new", [])})
    print(trial._watcher.pid, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def old_file(own_folder):
    FILE.write_bytes(b"old")


def try_new_text(trial):
    trial.write({FILE.resolve(): Rewritten(b"old", b"new", [])})


def folder():
    return {each.name: each.read_bytes() for each in Path().iterdir()}


def test_an_interruption_takes_it_back_and_only_keep_keeps_it():
    with pytest.raises(KeyboardInterrupt), Trial(Path.cwd()) as trial:
        try_new_text(trial)
        assert FILE.read_bytes() == b"new"
        raise KeyboardInterrupt
    assert folder() == {"a.py": b"old"}

    with Trial(Path.cwd()) as trial:
        try_new_text(trial)
        trial.keep()
    assert folder() == {"a.py": b"new"}


@pytest.mark.parametrize("with_its_watcher", [False, True])
def test_it_is_taken_back_after_a_kill(with_its_watcher):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WAITS_IN_A_TRIAL], **pipes) as process:
        watcher = process.stdout.readline().strip()
        with refused("PROGRAM_CONFLICT"), Trial(Path.cwd()):
            pass
        if with_its_watcher:
            os.kill(int(watcher), signal.SIGKILL)
        process.kill()
        process.stdout.read()  # which ends when the watcher has ended too
    if with_its_watcher:
        assert FILE.read_bytes() == b"new"
        with Trial(Path.cwd()):
            pass
    assert folder() == {"a.py": b"old"}


def test_a_kill_before_any_change_leaves_no_traces_behind():
    code = WAITS_IN_A_TRIAL.replace("trial.write(", "(").replace("_watcher.pid", "scratch")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        scratch = Path(process.stdout.readline().strip())
        (scratch / "trace.zip").touch()
        process.kill()
        process.stdout.read()
    assert not scratch.exists()


def test_the_next_trial_removes_the_traces_of_one_that_died_with_its_watcher():
    code = WAITS_IN_A_TRIAL.replace("_watcher.pid", "_watcher.pid, trial.scratch")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        watcher, name = process.stdout.readline().strip().split(maxsplit=1)
        os.kill(int(watcher), signal.SIGKILL)
        process.kill()
        process.stdout.read()
    scratch = Path(name)
    Path("raw.trace").touch()
    (scratch / "a.delete").write_text(json.dumps([str(Path.cwd()), "*.trace"]))
    (scratch / "cut-short.delete").touch()
    assert scratch.stat().st_mode & 0o777 == 0o700

    with Trial(Path.cwd()):
        assert (scratch.exists(), folder()) == (False, {"a.py": b"old"})


def test_a_link_with_the_name_of_a_leftover_deletes_nothing(tmp_path_factory):
    planted = tmp_path_factory.mktemp("planted")
    (planted / "a.delete").write_text(json.dumps([str(Path.cwd()), "*"]))
    with Trial(Path.cwd()) as trial:
        link = trial.scratch
    link.symlink_to(planted)
    with Trial(Path.cwd()):
        link.unlink()
    assert folder() == {"a.py": b"old"}


def test_what_a_person_wrote_meanwhile_is_not_lost():
    with refused("PROGRAM_CONFLICT"), Trial(Path.cwd()) as trial:
        try_new_text(trial)
        FILE.write_bytes(b"new, and mine")
    assert folder() == {"a.py": b"new, and mine", ".a.py.before-heal": b"old"}
