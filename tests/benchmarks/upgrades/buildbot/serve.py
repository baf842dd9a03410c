"""Serve Buildbot with a few builders and builds on loopback: python serve.py PORT RELEASE

The data lies in state.sqlite in the working folder. To list it:

    sqlite3 state.sqlite "select id, name, paused, graceful from workers;
        select name, enabled from schedulers;
        select r.id, name, reason, r.complete, r.results from buildrequests r
            join builders b on b.id = builderid join buildsets s on s.id = buildsetid;
        select name, number, results from builds join builders b on b.id = builderid;
        select buildsetid, property_name, property_value from buildset_properties"

There is no login, as in Buildbot's default configuration. The results are 0 for success, 2 for
failure and 6 for cancelled.
"""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from hashlib import sha1
from pathlib import Path
from types import SimpleNamespace

from buildbot.master import BuildMaster
from buildbot.plugins import schedulers, steps, util, worker
from twisted.internet import defer, reactor, task
from twisted.python import log

if sys.argv[2] == "old":
    from buildbot.config import MasterConfig
else:
    from buildbot.config.master import MasterConfig

PORT = int(sys.argv[1])
# The command of each builder, and its worker. "bellows" never connects, so its builds wait.
BUILDERS = {
    "docs": (["echo", "42 pages written"], "anvil"),
    "package": (["true"], "anvil"),
    "flaky": (["test", "-e", str(Path("second-try").resolve())], "anvil"),
    "soak": (["tail", f"--pid={os.getpid()}", "-f", "/dev/null"], "anvil"),  # ends with the server
    "firmware": (["true"], "bellows"),
    "installer": (["true"], "chisel"),
}


def configuration(port):
    builders = [
        util.BuilderConfig(
            name=name,
            workernames=[machine],
            factory=util.BuildFactory(
                [steps.ShellCommand(name="run", command=command, logEnviron=False)]
            ),
        )
        for name, (command, machine) in BUILDERS.items()
    ]
    label = util.StringParameter(name="label", label="Release label")
    connected = [worker.LocalWorker(name) for name in ("anvil", "chisel")]
    return {
        "title": "Boatyard",
        "titleURL": f"http://127.0.0.1:{PORT}/",
        "buildbotURL": f"http://127.0.0.1:{PORT}/",
        "buildbotNetUsageData": None,
        "protocols": {"pb": {"port": "tcp:0:interface=127.0.0.1"}},
        "workers": [*connected, worker.Worker("bellows", "never-connects")],
        "builders": builders,
        "schedulers": [
            schedulers.ForceScheduler(name="force", builderNames=[*BUILDERS], properties=[label]),
            schedulers.SingleBranchScheduler(name="on-push", branch="main", builderNames=["docs"]),
        ],
        "www": {
            "port": port and f"tcp:{port}:interface=127.0.0.1",
            "avatar_methods": [],
        },
    }


def create_database():
    """Buildbot would number these records in an order that differs from start to start."""
    subprocess.run([Path(sys.executable).with_name("buildbot"), "create-master", "-q"], check=True)
    with closing(sqlite3.connect("state.sqlite")) as database, database:
        for table, names in {"builders": BUILDERS, "schedulers": ("force", "on-push")}.items():
            rows = [(name, sha1(name.encode()).hexdigest()) for name in names]
            database.executemany(f"insert into {table} (name, name_hash) values (?, ?)", rows)
        for name in ("anvil", "bellows", "chisel"):
            database.execute("insert into workers (name, info) values (?, '{}')", [name])


async def force(master, builder, reason):
    scheduler = master.scheduler_manager.namedServices["force"]
    await scheduler.force("keeper", builderNames=[builder], reason=reason)


async def wait_for_builds(master, started, finished):
    while True:
        builds = await master.data.get(("builds",))
        if (len(builds), sum(build["complete"] for build in builds)) == (started, finished):
            return
        await task.deferLater(reactor, 0.2)


async def fill(master):
    await force(master, "flaky", "First try")
    await wait_for_builds(master, started=1, finished=1)
    Path("second-try").touch()
    await force(master, "docs", "Weekly manual")
    await wait_for_builds(master, started=2, finished=2)
    await force(master, "soak", "Overnight run")
    await wait_for_builds(master, started=3, finished=2)
    await force(master, "firmware", "Wrong branch")


async def start():
    """The site opens only after the first builds, so that no task meets half of the data."""
    loader = SimpleNamespace(loadConfig=lambda: MasterConfig.loadFromDict(configuration(None), ""))
    master = BuildMaster(str(Path.cwd()), config_loader=loader)
    await master.startService()
    await fill(master)
    loader.loadConfig = lambda: MasterConfig.loadFromDict(configuration(PORT), "")
    await master.reconfig()


def give_up(failure):
    log.err(failure)
    reactor.stop()


# A worker reports its environment to the site, so it gets none of this machine's.
os.environ.clear()
os.environ["PATH"] = os.defpath
create_database()
log.startLogging(sys.stdout)
reactor.callWhenRunning(lambda: defer.ensureDeferred(start()).addErrback(give_up))
reactor.run()
