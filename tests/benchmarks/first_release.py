"""`verify`, `export` and `restore` beside the first release, which comes from git's history.

Each release writes the same history in its own format, and times itself in a process of its own.
"""

import io
import json
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests import postgres

FIRST_RELEASE = "b793e27"
ROOT = Path(__file__).parents[2]
TURNS = 3
# 20 programs with 100 versions each, ten of them repairs.
BUILD = """
import sys
from store import Repository
from tests.builders import DONE, click, fill, program, repaired

with Repository(sys.argv[1]) as store:
    for turn in range(10):
        for name in "abcdefghijklmnopqrst":
            for edit in range(9):
                steps = fill(f"Title {turn} {edit}", "Minutes"), click("Save", expect=DONE)
                head = store.add(program(*steps, name=name))
            store.archive(repaired(head.definition, head.version, f"Save {turn}", 2)[1])
    store.export(sys.argv[2])
"""
MEASURE = """
import json, re, sys, time
from store import Repository

def seconds(act, *given):
    start = time.perf_counter()
    act(*given)
    return time.perf_counter() - start

with Repository(sys.argv[1]) as store:
    taken = {"restore": seconds(store.restore, sys.argv[2]), "verify": seconds(store.verify)}
    taken["export"] = seconds(store.export, sys.argv[3])
# getrusage would give the peak of the process that started this one, if that is higher.
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps(taken | {"MB": int(peak) / 1024}))
"""


def checked_out(folder):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"this clone lacks the commit {FIRST_RELEASE}"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    shutil.copytree(folder / "migrations", folder / "store" / "migrations")
    return folder


def python(tree, script, *arguments):
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(line, cwd=tree, check=True, stdout=subprocess.PIPE).stdout


def ratios(folder):
    """Today's time over the first release's, for each job on each database."""
    trees = {"today": ROOT, "first": checked_out(folder / "first")}
    for name, tree in trees.items():
        python(tree, BUILD, folder / f"{name}.db", folder / f"{name}.bag")

    def measured(name, location):
        out = Path(tempfile.mkdtemp(dir=folder))
        given = location or out / "store.db", folder / f"{name}.bag", out / "bag"
        return json.loads(python(trees[name], MEASURE, *given))

    found = {}
    with postgres.serving() as server:
        for suffix, location in (("", lambda: None), ("_on_postgresql", server.new_database)):
            turns = [{name: measured(name, location()) for name in trees} for _ in range(TURNS)]
            for job in ("verify", "export", "restore", "MB"):
                today, first = (statistics.median(t[name][job] for t in turns) for name in trees)
                print(f"{job}{suffix}: {today:.2f}, and in the first release {first:.2f}")
                if job != "MB":
                    found[f"{job}_vs_first_release{suffix}"] = today / first
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        figures = ratios(Path(scratch).absolute())
        print(json.dumps({key: round(value, 2) for key, value in figures.items()}))
