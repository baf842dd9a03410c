"""The repository beside git, SQLAlchemy-Continuum and sqlite3: python -m tests.benchmarks.storage

Each stores the same versions of a 4 KB definition, one durable commit each, and is handed the
definition as an object. They take turns in rounds, so that a slow spell of the machine hits all.
A time is the median over the rounds.
"""

import json
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_continuum import make_versioned, version_class

from store import Repository, patch_target
from tests.builders import click, fill, program, repaired

WORDS = ["account", "address", "billing", "order", "invoice", "search", "customer", "report"]
ROUNDS = 10


def definitions(name="note"):
    """Without end, each differing from the last in one target."""
    chance = random.Random(name)

    def label():
        return f"{' '.join(chance.sample(WORDS, 2))} {chance.randrange(10**4)}"

    steps = [
        fill(label(), label()) if n % 2 else click(label(), expect=[{"text": label()}])
        for n in range(36)
    ]
    made = program(*steps, name=name, expect=[{"url": "/done"}])
    while True:
        index = chance.randrange(1, 37)
        target = made.steps[index].target.model_copy(update={"name": label()})
        made = made.with_step(index, patch_target(made.steps[index], target))
        yield made, index


class Store:
    def __init__(self, folder):
        self.path = folder / "store.db"
        self.repository = Repository(self.path)

    def prepare(self, made, index):
        return made

    def commit(self, made):
        self.repository.add(made, reason="changed a target")

    def read(self, number):
        return self.repository.get("note", number).content

    def verify(self):
        self.repository.verify()

    def settle(self):
        self.repository.close()  # which folds the write-ahead log into the file
        return self.path.stat().st_size


class Repairs(Store):
    """For scale: each version comes with a run and its evidence, judged by the rules."""

    head, number = None, 0

    def prepare(self, made, index):
        old, self.head, self.number = self.head, made, self.number + 1
        return repaired(old, self.number - 1, made.steps[index].target, index) if old else (made,)

    def commit(self, given):
        self.repository.commit_repair(*given) if given[1:] else super().commit(*given)


class Peer:
    def prepare(self, made, index):
        return made.plain()


class Git(Peer):
    def __init__(self, folder):
        self.folder = folder
        self.git("init")
        settings = {"core.fsync": "all", "gc.auto": "0", "maintenance.auto": "false"}
        settings |= {"user.name": "bench", "user.email": "bench@example.com"}
        for key, value in (settings | {"commit.gpgsign": "false"}).items():
            self.git("config", key, value)
        (folder / "note.json").touch()
        self.git("add", "note.json")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.folder, check=True, capture_output=True)
        return done.stdout

    def commit(self, data):
        (self.folder / "note.json").write_text(json.dumps(data, separators=(",", ":")))
        self.git("commit", "-qam", "changed a target")

    def settle(self):
        self.git("gc")
        self.commits = self.git("rev-list", "--reverse", "HEAD").split()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.reader = subprocess.Popen(["git", "cat-file", "--batch"], cwd=self.folder, **pipes)
        files = (self.folder / ".git/objects").rglob("*")
        return sum(each.stat().st_size for each in files if each.is_file())

    def read(self, number):
        self.reader.stdin.write(self.commits[number - 1] + b":note.json\n")
        self.reader.stdin.flush()
        return self.reader.stdout.read(int(self.reader.stdout.readline().split()[2]) + 1)

    def verify(self):
        self.git("fsck", "--full")


def _durable(connection, _=None):
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


class Sqlite(Peer):
    def __init__(self, folder):
        self.path = folder / "raw.db"
        self.connection = sqlite3.connect(self.path)
        _durable(self.connection)
        self.connection.execute("CREATE TABLE versions (id INTEGER PRIMARY KEY, body TEXT)")

    def commit(self, data):
        with self.connection:
            body = json.dumps(data, separators=(",", ":"))
            self.connection.execute("INSERT INTO versions (body) VALUES (?)", [body])

    def read(self, number):
        query = "SELECT body FROM versions WHERE id = ?"
        return self.connection.execute(query, [number]).fetchone()[0]

    def settle(self):
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self.path.stat().st_size


class Continuum(Peer):
    def __init__(self, folder):
        make_versioned(user_cls=None)
        base = orm.declarative_base()

        class Row(base):
            __tablename__, __versioned__ = "programs", {}
            id = sa.Column(sa.Integer, primary_key=True)
            body = sa.Column(sa.Text)

        orm.configure_mappers()
        self.path, self.row, self.versions = folder / "orm.db", Row(), version_class(Row)
        engine = sa.create_engine(f"sqlite:///{self.path}")
        sa.event.listen(engine, "connect", _durable)
        base.metadata.create_all(engine)
        self.session = orm.Session(engine, expire_on_commit=False)
        self.session.add(self.row)

    def commit(self, data):
        self.row.body = json.dumps(data, separators=(",", ":"))
        self.session.commit()

    def read(self, number):
        return self.session.get(self.versions, (1, number)).body

    def settle(self):
        self.session.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
        return self.path.stat().st_size


def in_turns(work):
    """`work` maps a name to a function and a list of items. Returns the seconds per item."""
    times = {name: [] for name in work}
    for turn in range(ROUNDS):
        for name, (act, items) in work.items():
            part = items[turn * len(items) // ROUNDS : (turn + 1) * len(items) // ROUNDS]
            start = time.perf_counter()
            for item in part:
                act(item)
            times[name].append((time.perf_counter() - start) / len(part))
    return {name: statistics.median(each) for name, each in times.items()}


def growth(folder, count):
    """The time of a commit after ten times the history, over that after the plain history."""
    work = {}
    for size in (count, 10 * count):
        store, made = Store(Path(tempfile.mkdtemp(dir=folder))), definitions()
        for _ in range(size):
            store.commit(next(made)[0])
        work[size] = (store.commit, [next(made)[0] for _ in range(count // 2)])
    times = in_turns(work)
    return times[10 * count] / times[count]


def main(count, folder):
    kinds = {"store": Store, "git": Git, "continuum": Continuum, "sqlite3": Sqlite}
    kinds["store, as repairs"] = Repairs
    subjects = {name: kind(Path(tempfile.mkdtemp(dir=folder))) for name, kind in kinds.items()}
    made = [each for each, _ in zip(definitions(), range(count), strict=False)]
    commit = in_turns(
        {name: (s.commit, [s.prepare(*each) for each in made]) for name, s in subjects.items()}
    )
    size = {name: each.settle() / count for name, each in subjects.items()}
    numbers = random.Random(1).choices(range(1, count + 1), k=5 * count)
    for each in subjects.values():
        assert json.loads(each.read(count // 2)) == made[count // 2 - 1][0].plain()
    read = in_turns({name: (each.read, numbers) for name, each in subjects.items()})
    checkers = {name: each for name, each in subjects.items() if hasattr(each, "verify")}
    verify = in_turns({name: (type(s).verify, [s] * ROUNDS) for name, s in checkers.items()})
    subjects["git"].reader.communicate()
    print(f"{count:,} versions of {len(made[0][0].canonical()):,} bytes")
    print(f"{'':18}{'commits/s':>10}{'read µs':>10}{'bytes each':>12}{'verified/s':>12}")
    for name in subjects:
        verified = f"{count / verify[name]:,.0f}" if name in verify else ""
        cells = f"{1 / commit[name]:>10,.0f}{read[name] * 1e6:>10.0f}{size[name]:>12,.0f}"
        print(f"{name:18}{cells}{verified:>12}")
    figures = {f"commits_vs_{name}": commit[name] / commit["store"] for name in list(kinds)[1:4]}
    figures |= {
        "read_time_vs_git": read["store"] / read["git"],
        "bytes_vs_git_gc": size["store"] / size["git"],
        "verify_vs_git_fsck": verify["git"] / verify["store"],
        "commit_time_at_10x": growth(folder, 1000),
    }
    print(json.dumps({key: round(value, 2) for key, value in figures.items()}))


if __name__ == "__main__":
    # Not the system's temporary folder, which may be memory, where nothing is durable.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 3000, Path(scratch).absolute())
