"""Of the tasks that a real upgrade breaks, how many are repaired, or one approval from it?

    python -m tests.benchmarks.upgrades [APP ...] [--keep DIR] [--agent PROVIDER:NAME]

Each folder here is an application: `releases.toml` says what to install, `serve.py` serves fresh
data on loopback, and `tasks.toml` has programs that were written for the old release. A task with
`person = true` needs another condition or value, and is counted apart.
"""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from store import Program, Repository, RunOptions
from store.browser import Browser
from store.front.tasks import execute

HERE = Path(__file__).parent
INSTALLED = Path.home() / ".cache" / "program-store-upgrades"
FINISHED = ("repaired", "mended")


def install(packages):
    """A folder with its own Python. A package that begins with npm: goes in beside that."""
    home = INSTALLED / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    from_npm = [each.removeprefix("npm:") for each in packages if each.startswith("npm:")]
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        pip, npm = (
            [home / "bin" / "pip", "-qq", "install", "--no-warn-conflicts"],
            ["npm", "i", "-s", "--prefix", home],
        )
        subprocess.run([*npm, *from_npm] if from_npm else [*pip, *packages], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


class Application:
    def __init__(self, folder, work, only):
        self.folder, self.work = folder, work / folder.name
        self.releases = tomllib.loads((folder / "releases.toml").read_text(encoding="utf-8"))
        tasks = tomllib.loads((folder / "tasks.toml").read_text(encoding="utf-8"))
        self.tasks = {name: task for name, task in tasks.items() if not only or name in only}
        self.port = 20_000 + int(hashlib.sha256(folder.name.encode()).hexdigest(), 16) % 9_000
        self.site = f"http://127.0.0.1:{self.port}"

    @contextlib.contextmanager
    def serving(self, release, phase):
        """Its data stays in the phase's folder, to be checked afterwards."""
        if self._listens():
            sys.exit(f"Another server has the port {self.port}.")
        data = self.work / f"data-{phase}"
        shutil.rmtree(data, ignore_errors=True)
        data.mkdir(parents=True)
        line = [install(self.releases[release]), self.folder / "serve.py", str(self.port), release]
        with (data / "server.log").open("w") as log:
            server = subprocess.Popen(line, cwd=data, stdout=log, stderr=log, process_group=0)
        try:
            while not self._listens():
                if server.poll() is not None:
                    sys.exit((data / "server.log").read_text()[-2000:])
                time.sleep(0.2)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            deadline = time.monotonic() + 10
            while self._listens() and time.monotonic() < deadline:  # its workers end a little later
                time.sleep(0.1)

    def run(self, browser, name, store, **options):
        task = self.tasks[name]
        os.environ |= {f"STORE_PARAM_{k.upper()}": v for k, v in task.get("secrets", {}).items()}
        for file, text in task.get("files", {}).items():
            Path(file).write_text(text, encoding="utf-8")
        chosen = RunOptions(lookup_wait_ms=self.releases.get("wait_ms", 10_000), **options)
        with Repository(self.work / f"{name}.{store}.db") as repository:
            result = execute(repository, name, chosen, browser=browser)
            if result.archive == "held":
                repository.approve(result.record.run_id)
        return result

    def learn(self, browser):
        """Two passing runs on the old release, each on fresh data."""
        new = [name for name in self.tasks if not self._has_learned(name)]
        for name in new:
            task = self.tasks[name]
            params = {key: {"secret": True} for key in task.get("secrets", {})}
            params["site"] = {"default": self.site}
            fields = {"steps": task["steps"], "expect": task.get("expect", [])}
            self.work.mkdir(parents=True, exist_ok=True)
            with Repository(self.work / f"{name}.old.db") as repository:
                repository.add(Program(name=name, params=params, **fields))
        for _ in range(2 * bool(new)):
            with self.serving("old", "old"):
                for name in list(new):
                    if error := self.run(browser, name, "old", repair=False).record.error:
                        print(f"{name} fails on the old release, at {error}")
                        (self.work / f"{name}.old.db").unlink()
                        new.remove(name)
                        del self.tasks[name]

    def phase(self, browser, store, names, **options):
        """Each task starts from what it learned, and is then confirmed on fresh data."""
        states = {}
        with self.serving("new", store) if names else contextlib.nullcontext():
            for name in names:
                shutil.copy(self.work / f"{name}.old.db", self.work / f"{name}.{store}.db")
                start = time.monotonic()
                result = self.run(browser, name, store, **options)
                seconds = time.monotonic() - start
                passed = {"committed": "repaired", "held": "proposed"}.get(result.archive, "whole")
                states[name] = passed if result.task == "passed" else "stopped"
                cause = result.record.diagnosis.message if result.record.diagnosis else ""
                print(
                    f"  {store}: {name} {states[name]} in {seconds:.0f} s {cause[:400]}", flush=True
                )
        proposed = [name for name, state in states.items() if state == "proposed"]
        with self.serving("new", f"{store}-again") if proposed else contextlib.nullcontext():
            for name in proposed:
                again = self.run(browser, name, store, repair=False)
                states[name] = "mended" if again.task == "passed" else "wrong"
        return states

    def _has_learned(self, name):
        if not (file := self.work / f"{name}.old.db").exists():
            return False
        with Repository(file) as repository:
            return len(repository.runs()) >= 2

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def trial(app, browser, agent, chosen):
    """The state of each task after each phase. A phase gets the tasks that are still stopped."""
    phases = {
        "plain": {},
        "mend": {"mend": True},
        "disposable": {"mend": True, "disposable": [app.site]},
    }
    if agent:
        phases["agent"] = phases["disposable"] | {"agent": agent, "agent_timeout_seconds": 900}

    app.learn(browser)
    states = dict.fromkeys(app.tasks, "stopped")
    for phase, options in phases.items():
        if not chosen or phase in chosen:
            left = [name for name, state in states.items() if state == "stopped"]
            states = states | app.phase(browser, phase, left, **options)
            yield phase, states


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", type=Path, help="folders; default: all that are here")
    parser.add_argument("--keep", type=Path, help="keep the stores and the sites' data here")
    parser.add_argument("--task", action="append", help="only this task")
    parser.add_argument("--phase", action="append", help="only plain, mend, disposable or agent")
    parser.add_argument("--agent", help="the model for the last phase")
    asked = parser.parse_args()
    folders = [each.resolve() for each in asked.apps]
    folders = folders or sorted(each.parent for each in HERE.glob("*/tasks.toml"))
    totals = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch, Browser() as browser:
        work = (asked.keep or Path(scratch)).resolve()
        os.chdir(scratch)
        for folder in folders:
            app = Application(folder, work, asked.task)
            for phase, states in trial(app, browser, asked.agent, asked.phase):
                print(folder.name, phase, json.dumps(states))
                for name, state in states.items():
                    needs_a_person = app.tasks[name].get("person") and state == "stopped"
                    totals[phase]["person" if needs_a_person else state] += 1

    for phase, total in totals.items():
        finished = sum(total[each] for each in FINISHED)
        broken = total.total() - total["whole"] - total["person"]
        print(
            f"{phase}: {finished} of {broken} broken tasks finished, {total['wrong']} wrong; "
            f"{total['person']} more need a person"
        )


if __name__ == "__main__":
    main()
