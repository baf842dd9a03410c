"""kill -9, a full disk and a lost connection."""

import itertools
import multiprocessing
import os
import random
import resource
import signal
import time

from store import ProgramError, Repository
from store.repository import _commit
from tests.builders import DONE, click, program, refused, repair

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__])


def _write_forever(location, pipe, mark):
    with Repository(location) as store:
        for count in itertools.count():
            if count % 2:
                version = store.get("note", repair(store, f"Save {mark} {count}").version)
            else:
                version = store.add(program(click(f"Edit {mark} {count}", expect=DONE)))
            pipe.send((version.version, version.digest))


def test_killed_writers_lose_no_acknowledged_version(new_location):
    location, chance, acknowledged = new_location(), random.Random(1), []
    for pair in range(int(os.environ.get("STORE_TEST_KILLS", "12")) // 2):
        writers = []
        for mark in (f"{pair}a", f"{pair}b"):
            ours, theirs = FORKS.Pipe(duplex=False)
            process = FORKS.Process(target=_write_forever, args=(location, theirs, mark))
            process.start()
            theirs.close()
            writers.append((process, ours))
        while writers:
            ready = multiprocessing.connection.wait([pipe for _, pipe in writers])
            process, pipe = writers.pop([pipe for _, pipe in writers].index(ready[0]))
            time.sleep(chance.uniform(0, 0.04))
            process.kill()
            process.join()
            assert process.exitcode == -signal.SIGKILL
            acknowledged += _drained(pipe)
    with Repository(location) as store:
        assert store.verify() >= len(set(acknowledged)) > 6
        assert set(acknowledged) <= {(each.version, each.digest) for each in store.history("note")}


def _drained(pipe):
    with pipe:
        try:
            while True:
                yield pipe.recv()
        except EOFError:
            pass


def _write_until_full(location, room, pipe):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with Repository(location) as store:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        for count in itertools.count():
            try:
                repair(store, f"Save {room} {count}")
            except ProgramError as error:
                pipe.send((count, error.code))
                break


def test_a_full_disk_leaves_no_half_commit():
    with Repository("store.db") as store:
        store.add(program())
    location, stored = store.location, 0
    for room in range(40_000, 400_000, 70_001):
        ours, theirs = FORKS.Pipe(duplex=False)
        FORKS.Process(target=_write_until_full, args=(location, room, theirs)).start()
        theirs.close()
        count, code = ours.recv()
        stored += count
        with Repository(location) as store:
            assert (code, store.verify()) == ("STORE_UNAVAILABLE", 1 + 3 * stored)
    assert stored


def test_a_lost_connection_leaves_no_half_commit_and_the_next_call_works(server, monkeypatch):
    url, append = server.new_database(), _commit.append_version

    def cut_off(*arguments, **facts):
        with server.connect() as admin:
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s",
                [url.rpartition("/")[2]],
            )
        return append(*arguments, **facts)

    with Repository(url) as store:
        store.add(program())
        with monkeypatch.context() as patch, refused("STORE_UNAVAILABLE"):
            patch.setattr(_commit, "append_version", cut_off)
            repair(store, "Save changes")
        assert store.verify() == 1
        assert repair(store, "Save changes").archive == "committed"


def test_a_database_password_is_in_no_message(server):
    with refused("STORE_UNAVAILABLE") as caught:
        Repository(server.url("absent").replace("store@", "store:tulip@") + "?password=tulip")
    assert "tulip" not in caught.value.message
