"""Of the tasks that a real upgrade breaks, how many are repaired, or one approval from it?

    python -m tests.benchmarks.upgrades [APP ...] [--keep DIR] [--agent PROVIDER:NAME]

Each folder here is an application: `releases.toml` says what to install, `serve.py` serves fresh
data on loopback, and `tasks.toml` has programs that were written for the old release. A task with
`person = true` needs another condition or value, and is counted apart.
"""

import argparse
import json
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from store.browser import Browser
from tests.benchmarks.upgrades.application import HERE, Application

FINISHED = ("repaired", "mended")


def trial(app, browser, agent, chosen):
    """The state of each task after each phase. A phase gets the tasks that are still stopped."""
    phases = {
        "plain": {},
        "mend": {"mend": True},
        "disposable": {"mend": True, "disposable": [app.site]},
    }
    if agent:
        phases["agent"] = phases["disposable"] | {"agent": agent, "agent_timeout_seconds": 900}

    app.learn(browser)
    states = dict.fromkeys(app.tasks, "stopped")
    for phase, options in phases.items():
        if not chosen or phase in chosen:
            left = [name for name, state in states.items() if state == "stopped"]
            states = states | app.phase(browser, phase, left, **options)
            yield phase, states


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", type=Path, help="folders; default: all that are here")
    parser.add_argument("--keep", type=Path, help="keep the stores and the sites' data here")
    parser.add_argument("--task", action="append", help="only this task")
    parser.add_argument("--phase", action="append", help="only plain, mend, disposable or agent")
    parser.add_argument("--agent", help="the model for the last phase")
    asked = parser.parse_args()
    folders = [each.resolve() for each in asked.apps]
    folders = folders or sorted(each.parent for each in HERE.glob("*/tasks.toml"))
    totals = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch, Browser() as browser:
        work = (asked.keep or Path(scratch)).resolve()
        os.chdir(scratch)
        for folder in folders:
            app = Application(folder, work, asked.task)
            for phase, states in trial(app, browser, asked.agent, asked.phase):
                print(folder.name, phase, json.dumps(states))
                for name, state in states.items():
                    needs_a_person = app.tasks[name].get("person") and state == "stopped"
                    totals[phase]["person" if needs_a_person else state] += 1

    for phase, total in totals.items():
        finished = sum(total[each] for each in FINISHED)
        broken = total.total() - total["whole"] - total["person"]
        print(
            f"{phase}: {finished} of {broken} broken tasks finished, {total['wrong']} wrong; "
            f"{total['person']} more need a person"
        )


if __name__ == "__main__":
    main()
