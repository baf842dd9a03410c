"""A real application: installing a release, serving it, and running its tasks."""

import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from store import Program, Repository, RunOptions
from store.front.tasks import execute

HERE = Path(__file__).parent
INSTALLED = Path.home() / ".cache" / "program-store-upgrades"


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

    def fields_of(self, task):
        """Those of its `Program`."""
        params = {key: {"secret": True} for key in task.get("secrets", {})}
        params["site"] = {"default": self.site}
        return {"params": params, "steps": task["steps"], "expect": task.get("expect", [])}

    def provide_for(self, name):
        """Set the task's secrets, and write its files."""
        task = self.tasks[name]
        os.environ |= {f"STORE_PARAM_{k.upper()}": v for k, v in task.get("secrets", {}).items()}
        for file, text in task.get("files", {}).items():
            Path(file).write_text(text, encoding="utf-8")

    def run(self, browser, name, store, **options):
        self.provide_for(name)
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
            self.work.mkdir(parents=True, exist_ok=True)
            with Repository(self.work / f"{name}.old.db") as repository:
                repository.add(Program(name=name, **self.fields_of(self.tasks[name])))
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
