"""A large archive on both databases: python -m tests.benchmarks.large [VERSIONS]

At a tenth of the size and then at the whole, each program has 100 versions, ten of them repairs.
`verify`, `export` and `restore` run as the real command, and PostgreSQL is filled by `restore`.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from store import Repository
from tests import postgres
from tests.builders import DONE, click, fill, program, repaired


def build(path, programs, edits):
    """Programs take turns, as they do in life: each round is some edits and one repair."""
    with Repository(path) as store:
        with store._db.transaction("PRAGMA synchronous = OFF"):
            pass  # building is not what is measured
        for turn in range(10):
            for number in range(programs):
                name, head = f"program {number:05}", None
                for edit in range(edits if edits or turn else 1):
                    text = [{"text": f"Done {turn}"}] if number % 100 == 0 else DONE
                    steps = fill(f"Title {turn} {edit}", "Minutes"), click("Save", expect=text)
                    head = store.add(program(*steps, name=name))
                head = head or store.get(name)
                held = turn == 9 and number % 100 == 1
                to = f"Save {turn}"
                store.archive(repaired(head.definition, head.version, to, 2, review=held)[1])


def command(*arguments):
    start = time.perf_counter()
    line = [sys.executable, "-m", "store", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"


def milliseconds(act, repeats=5):
    def once():
        start = time.perf_counter()
        act()
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(repeats))


def queries(store):
    name, page = "program 00042", {"limit": 100}
    middle = store.get(name, 50)
    then = datetime.fromisoformat(middle.at)
    return {
        "programs": lambda: store.programs(after=name, **page),
        "log": lambda: store.history(after=middle.id, **page),
        "log NAME": lambda: store.history(name, **page),
        "changed expects": lambda: store.history(changes_expect=True, **page),
        "as of": lambda: store.get(name, as_of=then),
        "runs NAME": lambda: store.runs(name, **page),
        "repairs NAME": lambda: store.repairs(name, **page),
        "by status": lambda: store.repairs(status="held", **page),
        "by proposer": lambda: store.repairs(proposer="nobody", **page),
        "by date": lambda: store.repairs(since=then, until=then + timedelta(seconds=1), **page),
        "none since": lambda: store.repairs(since=datetime.now(UTC), **page),
        "blame": lambda: store.blame(name),
        "unstable": lambda: store.unstable(limit=100),
        "prove": lambda: store.prove(middle.id),
    }


def measure(folder, versions, server):
    file, bag = folder / "built.db", folder / "bag"
    build(file, versions // 100, 9)
    print(f"\n{versions:,} versions, {file.stat().st_size / 10**6:,.0f} MB in SQLite", flush=True)
    print("SQLite export:", command("export", bag, "--db", file), flush=True)
    url = server.new_database()
    for kind, location in (("SQLite", folder / "restored.db"), ("PostgreSQL", url)):
        print(kind, "restore:", command("restore", bag, "--db", location), flush=True)
        print(kind, "verify:", command("verify", "--db", location), flush=True)
        print(kind, "store log:", command("log", "program 00042", "--db", location))
        with Repository(location) as store:
            times = (f"{key} {milliseconds(act):.1f}" for key, act in queries(store).items())
            print(kind, "queries, ms:", ", ".join(times), flush=True)
    shutil.rmtree(bag)
    print("PostgreSQL export:", command("export", bag, "--db", url), flush=True)


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10**6
    with postgres.serving() as running:
        for each in (size // 10, size):
            with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
                measure(Path(scratch), each, running)
