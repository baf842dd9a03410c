"""Batches under a seeded mix of runs, workers, kills, other files, edits, erasures and moves.

The site's own count is the judge. A row may arrive only as often as a person has asked for it: by
the file that began a batch, by `--restart`, or by its number. `make soak` runs many more steps.
"""

import contextlib
import csv
import gc
import itertools
import os
import random
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from store import ProgramError, Repository, RunOptions, erase
from store.front.tasks import ResultsFile, RowBatch, RowSelection, RowWorker, each_row, row_jobs
from store.program import new_run_id
from store.repository import Paging, list_batches, numbers_in
from tests.builders import DONE, click, fill, program
from tests.gate.builders import request
from tests.run.fake_driver import GatedDriver, control

STEPS = int(os.environ.get("STORE_TEST_KILLS", 60))
OPTIONS = RunOptions(repair=False, lookup_wait_ms=0, max_lookup_wait_ms=0, expect_wait_ms=0)
FATES = ["passes"] * 6 + ["fails early", "fails late", "killed early", "killed late"]
BROWSER = SimpleNamespace()


class Killed(BaseException):
    """No handler of the product's catches it, so the run's journal stays as a kill leaves it."""


class Desk(GatedDriver):
    def __init__(self, machine):
        super().__init__(control("Name", "textbox"), control("Order"), sends={}, shows="")
        self.machine, self.fate = machine, machine.chance.choice(FATES)

    def act(self, step, ref, **how):
        if ref == "Name":
            self.who = step.value
            if self.fate == "killed early":
                raise Killed
            if self.fate == "fails early":
                self.elements.pop()
            return self.who
        if ref == "Order" and self.may_leave(request("/orders", body={"who": self.who})):
            self.machine.arrives(self.who)
            if self.fate == "killed late":
                raise Killed
            self.text = "Done" * (self.fate == "passes")
        return ""


class Machine:
    def __init__(self, seed, new_location):
        self.chance, self.new_location = random.Random(seed), new_location
        self.store, self.count = Repository(new_location()), itertools.count()
        self.credit = set()  # the customers who may arrive once more
        self.arrived = Counter()  # in the newest batch of the file
        self.files = [[f"{letter}{n}x" for n in range(4)] for letter in "ab"]
        self.newest = {}  # the id of each file's newest batch, with the customer of each row
        self.queue, self.seen = [], Counter()
        self.edit()

    def arrives(self, who):
        self.seen["arrivals"] += 1
        self.arrived[who] += 1
        self.twice = self.twice or (who not in self.credit and who)
        self.credit.discard(who)

    def step(self):
        self.twice = None
        moves = [self.run] * 6 + [self.enqueue, self.work, self.work]
        moves += [self.edit, self.erase, self.move, self.change_machines]
        try:
            self.chance.choice(moves)()
        except Killed:
            self.seen["kills"] += 1
        except ProgramError as error:
            assert error.code in ("PROGRAM_CONFLICT", "PROGRAM_UNKNOWN", "PROGRAM_INVALID"), error
            self.seen["refusals"] += 1
        gc.collect()  # which frees a killed run's lock
        assert not self.twice
        self.check_the_rows()

    def join(self):
        """Give one of the commands that a person might."""
        file = self.chance.choice([0, 0, 0, 1])
        customers = list(self.files[file])
        if self.chance.random() < 0.2:
            self.chance.shuffle(customers)
        column = self.chance.choice(["", "", "", "", ",note"])  # as if someone had added one
        lines = [f"who{column}", *(each + column for each in customers)]
        Path("rows.csv").write_text("\n".join(lines))
        kind = self.chance.choice(["file"] * 4 + ["resume", "resume", "only", "restart"])
        selection = RowSelection(
            path=None if kind == "resume" else Path("rows.csv"),
            only={self.chance.randint(2, 5)} if kind == "only" else None,
            resume=kind == "resume",
            restart=kind == "restart",
        )

        earlier = {each.id: each for each in self.store.read(list_batches, None, Paging())}
        batch = RowBatch(self.store, "note", OPTIONS, selection, {})
        id = batch.batch.id
        if id not in earlier:
            assert kind == "restart" or all(e.status != "unfinished" for e in earlier.values())
            self.newest[file] = id, dict(enumerate(customers, 2))
            self.credit |= set(customers)
            for each in customers:
                self.arrived[each] = 0
        self.assert_nothing_is_skipped_in_silence(batch, selection)
        return batch

    def assert_nothing_is_skipped_in_silence(self, batch, selection):
        round = batch.round
        told = set(numbers_in(round.due + round.sent + round.erased))
        assert selection.resume or told == (selection.only or {2, 3, 4, 5})
        if batch.batch.id not in [id for id, _ in self.newest.values()]:
            # An older batch, of the file with or without its added column, has its own credit.
            self.credit |= {batch.values_of(row)["who"] for row in batch.due_rows()}
            self.newest = {}
        elif selection.only:
            self.credit |= {batch.values_of(row)["who"] for row in batch.due_rows()}

    def run(self):
        batch = self.join()
        with contextlib.closing(ResultsFile(Path("out.csv"), self.store, batch)) as results:
            results.write()
            try:
                batch.run(BROWSER, 1, before=results.before, after=lambda r, _: results.after(r))
                results.write()
                batch.end()
            finally:
                self.check_the_results(batch.batch.id)

    def enqueue(self):
        self.queue += row_jobs(self.join())

    def work(self):
        self.chance.shuffle(self.queue)
        while self.queue and self.chance.random() < 0.8:
            job, options = self.queue.pop()
            RowWorker(self.store).run("note", options, job, BROWSER, new_run_id())

    def edit(self):
        params = {"who": {}, "note": {"default": str(next(self.count))}}
        self.store.add(program(fill("Name", "{{who}}"), click("Order", expect=DONE), params=params))

    def erase(self):
        by_text = {"containing": self.chance.choice(self.files[0])}
        erase(self.store, **self.chance.choice([by_text, by_text, {"before": datetime.now(UTC)}]))

    def move(self):
        bag = f"bag{next(self.count)}"
        self.store.export(bag)
        self.store.close()
        self.store = Repository(self.new_location())
        self.store.restore(bag)

    def change_machines(self):
        """The journals of killed runs stay behind."""
        os.environ["STORE_JOURNAL"] = f"journals{next(self.count)}"

    def check_the_rows(self):
        for id, customers in self.newest.values():
            for row in each_row(self.store, id):
                has_arrived = bool(self.arrived[customers[row.number]])
                self.seen[row.state] += 1
                if row.state != "unknown" and row.wrote != "unknown":
                    assert (row.wrote == "yes", row.has_sent_nothing) == (
                        has_arrived,
                        not has_arrived,
                    ), row

    def check_the_results(self, batch):
        lines = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
        for id, customers in self.newest.values():
            for line in lines if id == batch else ():
                if self.arrived[customers[int(line["row"])]]:
                    assert line["task"] != "not run" and line["wrote"] != "no", line
                else:
                    assert line["task"] != "passed" and line["wrote"] != "yes", line


@pytest.mark.parametrize("seed", [1, 2])
def test_no_row_arrives_twice_and_every_result_is_true(seed, new_location, monkeypatch):
    machine = Machine(seed, new_location)
    monkeypatch.setenv("STORE_JOURNAL", "journals")
    monkeypatch.setattr(
        "store.front.tasks._running.chromium", lambda *_: contextlib.nullcontext(Desk(machine))
    )
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: machine.store.close())
        gc.freeze()  # so that each step's collection is quick
        stack.callback(gc.unfreeze)
        for _ in range(STEPS):
            machine.step()
        assert machine.store.verify()
    print(dict(machine.seen))
    assert all(machine.seen[each] for each in ("arrivals", "kills", "refusals", "done", "unknown"))
