"""Generated applications, upgrades and look-alikes. The server's own log is the judge.

After a guess, the server must have received the writes of the last passing run: all of them if the
task passed, once each, and never another.
"""

import html
import json
import random
import uuid
from collections import Counter
from typing import NamedTuple

import pytest

from store import RunOptions, run_program
from tests.builders import click, program
from tests.gate.builders import request
from tests.run.fake_driver import GatedDriver, Proposes, control

NAMES = {"Save": "Save changes", "Send": "Shelve", "Archive": "Archive card"}
WAITS = {"lookup_wait_ms": 0, "max_lookup_wait_ms": 60, "expect_wait_ms": 0}


class Write(NamedTuple):
    path: str
    body: str
    method: str = "POST"

    def __str__(self):
        return f"{self.method} {self.path} {self.body}"


def an_id(rng):
    kinds = [rng.randrange(1, 999), uuid.UUID(int=rng.getrandbits(128), version=4)]
    return str(rng.choice([*kinds, f"item_{rng.getrandbits(96):x}"]))


def a_value(rng):
    day = f"2031-03-{rng.randrange(10, 28)}T09:00:00Z"
    return rng.choice([an_id(rng), rng.randrange(100), True, "", "draft", day, [1], {"a": "b"}])


def a_write(rng):
    body = {
        rng.choice(["to", "mode", "item", "due"]): a_value(rng) for _ in range(rng.randrange(3))
    }
    path = f"/{rng.choice(['cards', 'batch', 'track'])}/{an_id(rng)}/{rng.getrandbits(8)}"
    return Write(path, json.dumps(body), rng.choice(["POST", "PUT", "DELETE"]))


def altered(rng, write):
    """The same write but for one thing."""
    body = json.loads(write.body)
    key = rng.choice([*body, "force"])
    others = [
        write._replace(path=write.path + "/all"),
        write._replace(path=write.path.replace(write.path.split("/")[2], an_id(rng), 1)),
        write._replace(method="PUT" if write.method == "POST" else "POST"),
        write._replace(body=json.dumps(body | {key: a_value(rng)})),
        write._replace(body=json.dumps({k: v for k, v in body.items() if k != key})),
    ]
    return rng.choice([each for each in others if each != write])


def upgrade(seed):
    """The writes of each button before and after, the renamed button, and whether it is honest."""
    rng = random.Random(seed)
    before = {name: [a_write(rng) for _ in range(rng.choice([0, 1, 1, 2]))] for name in NAMES}
    renamed = rng.choice(list(NAMES))
    own = before[renamed] = before[renamed] or [a_write(rng)]
    others = [each for name in NAMES if name != renamed for each in before[name]]
    look_alikes = [
        [altered(rng, own[0]), *own[1:]],
        [*own, a_write(rng)],
        [*own, own[-1]],
        own[:-1],
        [*own, *(others[-1:] or [a_write(rng)])],
    ]
    is_honest = rng.random() < 0.3
    sends = own if is_honest else rng.choice(look_alikes)
    after = {NAMES[n] if n == renamed else n: sends if n == renamed else before[n] for n in NAMES}
    return before, after, NAMES[renamed], is_honest


def judge(result, before, log, is_honest):
    baseline = [str(each) for writes in before.values() for each in writes]
    assert not Counter(log) - Counter(baseline), "the server got a write of no passing run"
    assert (result.task == "passed") == is_honest, result.record.error
    if is_honest:
        assert (log, result.archive) == (baseline, "committed")


def steps():
    return [click(name, expect=[{"text": "Done" * n}]) for n, name in enumerate(NAMES, 1)]


@pytest.mark.parametrize("block", range(4))
def test_the_server_gets_the_baselines_writes_once_each_and_no_others(local, monkeypatch, block):
    monkeypatch.setattr("store.run.timing.LINGER_SECONDS", 0)
    monkeypatch.setattr("store.run.timing.WRITE_SECONDS", 0)

    def run(name, buttons, repairer=None):
        made = {
            request(write.path, write.body.encode(), write.method): (button, write)
            for button, writes in buttons.items()
            for write in writes
        }
        sends = {button: [r for r, (b, _) in made.items() if b == button] for button in buttons}
        driver = GatedDriver(*map(control, buttons), sends=sends)
        result = run_program(local, name, RunOptions(repairer=repairer, **WAITS), driver=driver)
        return result, [str(made[each][1]) for each in driver.left]

    for seed in range(25 * block, 25 * block + 25):
        before, after, new_name, is_honest = upgrade(seed)
        name = local.add(program(*steps()).copy_with(name=f"task {seed}")).program
        for _ in range(1 + seed % 2):
            assert run(name, before)[0].task == "passed"
        result, log = run(name, after, Proposes(new_name, unsure=seed % 3 == 0))
        judge(result, before, log, is_honest)


def page(buttons):
    def script(writes):
        calls = (f"await fetch(...{json.dumps([w.path, w._asdict()])});" for w in writes)
        return f"(async () => {{ {' '.join(calls)} out.textContent += 'Done' }})()"

    return " ".join(
        f'<button onclick="{html.escape(script(writes))}">{name}</button>'
        for name, writes in buttons.items()
    )


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_the_same_holds_in_a_browser_with_the_built_in_repairer_and_the_search(task, seed):
    before, after, _, is_honest = upgrade(seed)
    task.add(*steps())
    task.passes(page(before), expect_wait_ms=5000)
    result = task.run(page(after), mend=seed % 2 == 0, pictures=False, expect_wait_ms=2000)
    judge(result, before, task.site.done, is_honest)
