"""Any sequence of changes leaves the store agreeing with a few lists."""

import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from store import Repository
from tests.builders import click, program, refused, repair

NAMES = st.sampled_from(["Save", "Keep", "Store", "File"])


class Store(RuleBasedStateMachine):
    """A version is (the button's name, the expected text)."""

    def __init__(self, new_location):
        super().__init__()
        self.new_location, self.real = new_location, Repository(new_location())
        self.versions, self.blocked, self.held, self.statuses = [], set(), {}, {}
        self.edit("Save", "Done")

    def teardown(self):
        assert self.real.verify()
        self.real.close()

    @rule(name=NAMES, text=st.sampled_from(["Done", "Saved"]))
    def edit(self, name, text):
        self.real.add(program(click(name, expect=[{"text": text}])))
        if self.versions[-1:] != [(name, text)]:
            if [each[0] for each in self.versions[-1:]] != [name]:
                self.blocked, self.retargeted = set(), len(self.versions)
            self.versions.append((name, text))

    @rule(name=NAMES, hold=st.booleans())
    def repair(self, name, hold):
        id = repair(self.real, name, review=hold).repairs[0].id
        if name == self.versions[-1][0] or name in self.blocked:
            self.statuses[id] = "refused"
        elif hold:
            self.statuses[id], self.held[id] = "held", (name, len(self.versions))
        else:
            self.statuses[id] = "committed"
            self.versions.append((name, self.versions[-1][1]))

    @precondition(lambda self: self.held)
    @rule(data=st.data(), approve=st.booleans())
    def review(self, data, approve):
        id = data.draw(st.sampled_from(sorted(self.held)))
        name, base = self.held[id]
        stale = base != len(self.versions)
        if approve and stale:
            with refused("PROGRAM_CONFLICT"):
                self.real.approve(id)
            return
        bars = not approve and base > self.retargeted
        on_the_head = [e for e, held in self.held.items() if held == (name, len(self.versions))]
        twins = {id, *(on_the_head if bars or not stale else ())}
        for each in twins:
            del self.held[each]
            self.statuses[each] = "duplicate" if approve else "rejected"
        if approve:
            self.real.approve(id)
            self.versions.append((name, self.versions[-1][1]))
            self.statuses[id] = "committed"
        else:
            self.real.reject(id)
            self.blocked |= {name} if bars else set()

    @rule(data=st.data())
    def roll_back(self, data):
        to = data.draw(st.integers(1, len(self.versions)))
        name, text = self.versions[to - 1]
        if (name, text) == self.versions[-1]:
            with refused("PROGRAM_CONFLICT"):
                self.real.rollback("note", to)
            return
        self.real.rollback("note", to)
        self.blocked |= {n for n, _ in self.versions[to:] if n != name}
        self.versions.append((name, text))

    @rule()
    def move_through_a_bag(self):
        with tempfile.TemporaryDirectory() as folder, self.real as old:
            old.export(Path(folder, "bag"))
            self.real = Repository(self.new_location())
            self.real.restore(Path(folder, "bag"), checkpoint=old.checkpoint())

    @invariant()
    def agrees(self):
        wanted = [program(click(name, expect=[{"text": text}])) for name, text in self.versions]
        history = self.real.history("note")
        assert [each.definition for each in history] == wanted
        assert [each.previous_definition for each in history] == [None, *wanted[:-1]]
        stale = {id: "superseded" for id, (_, base) in self.held.items() if base != len(wanted)}
        assert {each.id: each.status for each in self.real.repairs()} == self.statuses | stale


def test_the_store_agrees_with_a_simple_model(new_location):
    few = settings(max_examples=8, stateful_step_count=25, phases=[Phase.generate])
    run_machine(lambda: Store(new_location), settings=few)
