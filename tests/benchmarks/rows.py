"""The peak memory of a batch: python -m tests.benchmarks.rows [ROWS ...]

Each size runs the real command with `--results`, in a process of its own. A stand-in takes the
place of Chromium, whose memory does not depend on the rows.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from store import Repository
from store.front.cli._main import main
from tests.builders import DONE, click, fill, program
from tests.gate.builders import request
from tests.run.fake_driver import GatedDriver, control


def stand_in(*_):
    controls = control("Name", "textbox"), control("Order")
    return contextlib.nullcontext(GatedDriver(*controls, sends={"Order": [request("/orders")]}))


def peak_megabytes(count, folder):
    with Repository(Path(folder, "store.db")) as store:
        steps = fill("Name", "{{who}} {{what}}"), click("Order", expect=DONE)
        store.add(program(*steps, params={"who": {}, "what": {}}))
    lines = (f"customer{n}@example.com,article {n}\n" for n in range(count))
    Path(folder, "rows.csv").write_text("who,what\n" + "".join(lines))

    files = ["--db", f"{folder}/store.db", "--rows", f"{folder}/rows.csv"]
    line = [sys.executable, "-m", __spec__.name, "run", "note", *files]
    process = subprocess.Popen([*line, "--results", f"{folder}/results.csv"])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


if __name__ == "__main__" and sys.argv[1:2] == ["run"]:
    with patch("store.front.tasks._running.chromium", stand_in), patch("store.browser.Browser"):
        main()
elif __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or ["1000", "10000"]):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{rows} rows: {peak_megabytes(rows, scratch):.0f} MB", flush=True)
