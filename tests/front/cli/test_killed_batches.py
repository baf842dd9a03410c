"""Three processes share a batch on PostgreSQL, and are killed at random. `make soak` has 1,000 rows."""

import os
import random
import subprocess
import time
from collections import Counter
from pathlib import Path

from store import Repository
from store.front.tasks import each_row
from store.repository import Paging, list_batches
from tests.builders import DONE, click, fill
from tests.front.cli.test_batches import FORM, RUN, rows
from tests.front.cli.test_commands import on

ROWS = int(os.environ.get("STORE_TEST_KILLS", 30))


def test_no_row_comes_twice_and_each_that_came_says_so(server, command, site, monkeypatch):
    monkeypatch.setenv("STORE_DB", server.new_database())
    with Repository() as store:
        store.add(
            on(site, fill("Name", "{{who}}"), click("Order", expect=DONE), params={"who": {}})
        )
    site.show(FORM)
    rows(*map(str, range(2, ROWS + 2)))

    def start(person):
        env = os.environ | {"STORE_ACTOR": person, "STORE_JOURNAL": str(Path(person).absolute())}
        return subprocess.Popen([*command.line, *RUN], env=env, stdout=subprocess.DEVNULL)

    chance, kills = random.Random(1), 0
    processes = {person: start(person) for person in ("ann", "bo", "cy")}
    while (seen := len(site.done)) < ROWS * 0.6 or (ROWS - seen > 30):
        more = seen + chance.randint(1, 8)
        while len(site.done) < more:
            assert any(each.poll() is None for each in processes.values())
            time.sleep(0.005)
        time.sleep(chance.random() * 0.3)
        person = chance.choice(list(processes))
        processes[person].kill()
        processes[person].wait()
        processes[person] = start(person)
        kills += 1
    for process in processes.values():
        process.wait(600)
    subprocess.run([*command.line, "run", "note", "--resume"], stdout=subprocess.DEVNULL)

    with Repository() as store:
        [batch] = store.read(list_batches, None, Paging())
        found = list(each_row(store, batch.id))
        assert store.verify()
    came = Counter(site.done)
    print(f"\n{kills} kills, {len(came)} rows came: {dict(batch.counts)}")
    assert set(came.values()) == {1}
    for row in found:
        assert row.state != "not begun"
        if str(row.number) in came:
            assert row.wrote != "no", row
        else:
            assert row.state != "done", row
