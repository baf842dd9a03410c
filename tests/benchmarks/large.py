"""A large archive on both databases: python -m tests.benchmarks.large [VERSIONS [FOLDER]]

Each program has 100 versions, ten of them repairs. `verify`, `export` and `restore` run as the real
command, and PostgreSQL is filled by `restore`. Lists and pages are timed at 10,000 versions and at
the whole size, in turns. A FOLDER keeps the SQLite stores for the next time.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from starlette.testclient import TestClient

from store import Repository
from store.front.web import Site
from store.program import digest_of
from store.repository import Paging, Wanted, list_changes, stamp
from store.repository._commit import archive_run
from store.repository.ledger._entries import VersionEntry
from tests import postgres
from tests.builders import DONE, click, fill, program, repaired

SMALL = 10_000
NAME = "program 00042"


def build(path, programs, edits):
    """Programs take turns, as they do in life: each round is some edits and one repair.

    The edits are appended in bulk, since building is not what is measured. `verify` checks them.
    """
    heads = {}

    def one_round(ledger, turn, numbers):
        for number in numbers:
            name, records, contents = f"program {number:05}", [], []
            version, previous, made = heads.get(name, (0, None, None))
            for edit in range(edits if edits or turn else 1):
                made = definitions[edit].copy_with(name=name)
                contents.append((made.canonical(), previous))
                version, digest = version + 1, digest_of(contents[-1][0])
                own = {"program": name, "version": version, "kind": "edit" if previous else "add"}
                own |= {"digest": digest, "previous_digest": previous}
                entry = VersionEntry(type="version", **own, **stamp(f"person {number % 7}", ""))
                records.append((entry, entry.canonical()))
                previous = digest
            ledger.blobs.put_all(contents)
            ledger.append_all(records)

            held = turn == 9 and number % 100 == 1
            made, record = repaired(made, version, f"Save {turn}", 2, review=held)
            archive_run(ledger, record, {}, ())
            heads[name] = version + 1, record.candidate_digest, None if edits else made

    with Repository(path) as store:
        for turn in range(10):
            titles = (fill(f"Title {turn} {edit}", "Minutes") for edit in range(edits or 1))
            definitions = [program(each, click("Save", expect=DONE)) for each in titles]
            for first in range(0, programs, 200):
                store.write(one_round, turn, range(first, min(first + 200, programs)))


def command(*arguments):
    start = time.perf_counter()
    line = [sys.executable, "-m", "store", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:.0f} s ({cpu:.0f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"


def milliseconds(act, repeats=5):
    def once():
        start = time.perf_counter()
        act()
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(repeats))


def reads_of(store):
    """The lists as their commands ask for them, and the pages without a socket."""
    client = TestClient(Site(store, token=None, read_only=True, actor=None).app, "http://localhost")
    repair = store.repairs(NAME)[-1]
    reads = {
        "log": lambda: store.history(limit=100),
        "log NAME": lambda: store.history(NAME, limit=100),
        "repairs": lambda: store.repairs(limit=100),
        "changes": lambda: store.read(list_changes, Wanted(), Paging(100)),
        "changes --person": lambda: store.read(
            list_changes, Wanted(person="person 3"), Paging(100)
        ),
        "changes --kind": lambda: store.read(list_changes, Wanted(kind="add"), Paging(100)),
    }
    pages = {
        **{
            each: each
            for each in ("", "review", "changes", "repairs", "runs", "promises", "ledger")
        },
        "changes?until": "changes?until=2001-01-01",
        "program": f"program?name={NAME}",
        "compare": f"compare?name={NAME}&old=1&new=99",
        "repair": f"repair?id={repair.id}",
        "run": f"run?run={repair.run_id}",
    }
    for label, path in pages.items():
        reads[f"/{label}"] = lambda path=path: client.get(f"/{path}").raise_for_status()
    return reads


def compare_reads(kind, small, large):
    with Repository(small) as first, Repository(large) as second:
        both = reads_of(first), reads_of(second)
        for label in both[0]:
            turns = [[milliseconds(each[label], 1) for each in both] for _ in range(9)]
            few, many = map(statistics.median, zip(*turns, strict=True))
            print(f"{kind} {label}: {few:.0f} ms, then {many:.0f} ms: {many / few:.2f}", flush=True)


def main(folder, versions, server):
    small, large = (folder / f"{each}.db" for each in (SMALL, versions))
    for file, size in ((small, SMALL), (large, versions)):
        if not file.exists():
            build(file.with_suffix(".part"), size // 100, 9)
            file.with_suffix(".part").rename(file)
    print(f"{versions:,} versions, {large.stat().st_size / 10**6:,.0f} MB in SQLite", flush=True)

    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch, urls = Path(name), [server.new_database() for _ in range(2)]
        bag = scratch / "bag"
        print("SQLite verify:", command("verify", "--db", large), flush=True)
        print("SQLite export:", command("export", bag, "--db", large), flush=True)
        compare_reads("SQLite", small, large)
        print("PostgreSQL restore:", command("restore", bag, "--db", urls[1]), flush=True)
        print("PostgreSQL verify:", command("verify", "--db", urls[1]), flush=True)
        command("export", scratch / "small", "--db", small)
        command("restore", scratch / "small", "--db", urls[0])
        compare_reads("PostgreSQL", *urls)
        print("SQLite restore:", command("restore", bag, "--db", scratch / "again.db"), flush=True)
        shutil.rmtree(bag)
        print("PostgreSQL export:", command("export", bag, "--db", urls[1]), flush=True)


if __name__ == "__main__":
    with (
        postgres.serving() as running,
        tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as own,
    ):
        main(Path(sys.argv[2] if sys.argv[2:] else own), int([*sys.argv, 10**6][1]), running)
