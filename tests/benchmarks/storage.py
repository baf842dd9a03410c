"""The repository beside git and SQLAlchemy-Continuum: python -m tests.benchmarks.storage

Each stores the same history of a 4 KB definition, one durable commit at a time, and reads old
versions back as programs. Of 20 commits, 18 are healthy runs with their fingerprints, one is a
repair and one an edit. The peers store each as JSON, and check nothing. All take turns in rounds,
so that a slow spell of the machine hits all. Times are medians over the rounds.
"""

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy_continuum import make_versioned, version_class

from store import Element, Fingerprint, Program, Repository, patch_target
from tests.benchmarks import first_release
from tests.builders import SITE, click, fill, program, repaired

WORDS = ["account", "address", "billing", "order", "invoice", "search", "customer", "report"]
ROUNDS = 10
MIXED = ("run",) * 18 + ("repair", "edit")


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


def fingerprints(made):
    def of(index, target):
        place = {"url": f"{SITE}/orders", "path": f"/html[1]/body[1]/form[1]/div[{index}]"}
        element = Element(role=target.role, name=target.name, box=(8, 40 * index, 90, 20), **place)
        return Fingerprint(element=element, peers=tuple(WORDS))

    return {index: of(index, step.target) for index, step in enumerate(made.steps) if index}


def history(pattern=MIXED):
    """Without end, the kind of each commit, the definition that it leaves, and its arguments."""
    versions = definitions()
    head, number = next(versions)[0], 1
    yield "edit", head, (head,)
    for kind in itertools.cycle(pattern):
        if kind == "run":
            healthy = repaired(head, number, repairs=[], candidate_digest=head.digest)[1]
            yield kind, head, (healthy, fingerprints(head))
            continue
        made, index = next(versions)
        record = repaired(head, number, made.steps[index].target, index)[1]
        yield kind, made, (record, fingerprints(made)) if kind == "repair" else (made,)
        head, number = made, number + 1


class Store:
    def __init__(self, folder, pattern=MIXED):
        self.path, self.history = folder / "store.db", history(pattern)
        self.repository = Repository(self.path)

    def prepare(self, count):
        return list(itertools.islice(self.history, count))

    def commit(self, item):
        kind, _, given = item
        if kind == "edit":
            self.repository.add(*given, reason="changed a target")
        else:
            run = self.repository.archive(given[0], fingerprints=given[1])
            assert run.archive == ("committed" if kind == "repair" else "unchanged")

    def read(self, number):
        return self.repository.get("note", number).definition

    def settle(self):
        self.repository.close()  # which folds the write-ahead log into the file
        return self.path.stat().st_size


class Peer:
    def prepare(self, count):
        return list(itertools.islice(history(), count))

    def commit(self, item):
        kind, made, given = item
        texts = {} if kind == "run" else {"note": made.model_dump_json(exclude_defaults=True)}
        if kind != "edit":
            texts["run"] = given[0].model_dump_json(exclude_defaults=True)
            texts["fingerprints"] = json.dumps([each.plain() for each in given[1].values()])
        self.store(texts)


class Git(Peer):
    def __init__(self, folder):
        self.folder = folder
        self.git("init")
        settings = {"core.fsync": "all", "gc.auto": "0", "maintenance.auto": "false"}
        settings |= {"user.name": "bench", "user.email": "bench@example.com"}
        for key, value in (settings | {"commit.gpgsign": "false"}).items():
            self.git("config", key, value)
        for name in ("note", "run", "fingerprints"):
            (folder / f"{name}.json").touch()
        self.git("add", ".")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.folder, check=True, capture_output=True)
        return done.stdout

    def store(self, texts):
        for name, text in texts.items():
            (self.folder / f"{name}.json").write_text(text)
        self.git("commit", "-qam", "changed a target")

    def settle(self):
        self.git("gc")
        self.commits = self.git("rev-list", "--reverse", "HEAD", "--", "note.json").split()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.reader = subprocess.Popen(["git", "cat-file", "--batch"], cwd=self.folder, **pipes)
        files = (self.folder / ".git/objects").rglob("*")
        return sum(each.stat().st_size for each in files if each.is_file())

    def read(self, number):
        self.reader.stdin.write(self.commits[number - 1] + b":note.json\n")
        self.reader.stdin.flush()
        size = int(self.reader.stdout.readline().split()[2])
        return Program.model_validate_json(self.reader.stdout.read(size + 1))


def _durable(connection, _=None):
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


class Continuum(Peer):
    def __init__(self, folder):
        make_versioned(user_cls=None)
        base = orm.declarative_base()

        class Row(base):
            __tablename__, __versioned__ = "programs", {}
            id = sa.Column(sa.Integer, primary_key=True)
            body = sa.Column(sa.Text)

        orm.configure_mappers()
        self.path, self.versions = folder / "orm.db", version_class(Row)
        self.rows = {name: Row(id=n) for n, name in enumerate(("note", "run", "fingerprints"), 1)}
        engine = sa.create_engine(f"sqlite:///{self.path}")
        sa.event.listen(engine, "connect", _durable)
        base.metadata.create_all(engine)
        self.session = orm.Session(engine, expire_on_commit=False)
        self.session.add_all(self.rows.values())

    def store(self, texts):
        for name, text in texts.items():
            self.rows[name].body = text
        self.session.commit()

    def read(self, number):
        return Program.model_validate_json(
            self.session.get(self.versions, (1, self.commits[number - 1])).body
        )

    def settle(self):
        of_note = sa.select(self.versions.transaction_id).filter_by(id=1)
        self.commits = sorted(self.session.scalars(of_note))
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
    """The time of a commit, and of verifying a record, after ten times the history."""
    stores = [Store(Path(tempfile.mkdtemp(dir=folder))) for _ in range(2)]
    for store, size in zip(stores, (count, 10 * count), strict=True):
        for item in itertools.islice(store.history, size):
            store.commit(item)
    verify = in_turns({s: (Repository.verify, [s.repository] * ROUNDS) for s in stores})
    small, large = (verify[each] / each.repository.verify() for each in stores)
    commit = in_turns({each: (each.commit, each.prepare(count)) for each in stores})
    print(f"verified: {1 / small:,.0f} records a second, and {1 / large:,.0f} at ten times")
    return {
        "commit_time_at_10x": commit[stores[1]] / commit[stores[0]],
        "verify_time_at_10x": large / small,
    }


def main(count, folder):
    kinds = {"store": Store, "store, repairs only": partial(Store, pattern=["repair"])}
    kinds |= {"git": Git, "continuum": Continuum}
    subjects = {name: kind(Path(tempfile.mkdtemp(dir=folder))) for name, kind in kinds.items()}
    commit = in_turns({name: (s.commit, s.prepare(count)) for name, s in subjects.items()})
    size = {name: each.settle() / count for name, each in subjects.items()}
    numbers = random.Random(1).choices(range(1, count // 10), k=count)
    assert len({each.read(numbers[0]).digest for each in subjects.values()}) == 1
    read = in_turns({name: (each.read, numbers) for name, each in subjects.items()})
    subjects["git"].reader.communicate()
    print(f"{f'{count:,} commits':20}{'commits/s':>10}{'read µs':>10}{'bytes each':>12}")
    for name in subjects:
        print(f"{name:20}{1 / commit[name]:>10,.0f}{read[name] * 1e6:>10.0f}{size[name]:>12,.0f}")
    figures = {
        "commits_vs_git": commit["git"] / commit["store"],
        "commits_vs_continuum": commit["continuum"] / commit["store"],
        "repair_commits_vs_git": commit["git"] / commit["store, repairs only"],
    }
    figures |= growth(folder, 500) | first_release.ratios(folder)
    print(json.dumps({key: round(value, 2) for key, value in figures.items()}))


if __name__ == "__main__":
    # Not the system's temporary folder, which may be memory, where nothing is durable.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 2000, Path(scratch).absolute())
