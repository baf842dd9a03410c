"""The tutorial's commands, as a newcomer would give them."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_command_of_the_tutorial_prints_what_the_tutorial_says():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    shutil.copytree(ROOT / "examples/tutorial", ".", dirs_exist_ok=True)
    Path("note.yaml").write_text(Path("note.yaml").read_text().replace("8765", port))
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    line = [sys.executable, "serve.py", port]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as site:
        try:
            site.stdout.readline()
            for command, *told in map(str.splitlines, script.split("$ ")[1:]):
                done = subprocess.run(command, shell=True, env=env, capture_output=True, text=True)
                said = done.stdout + done.stderr
                assert done.returncode == any("failed" in each for each in told), said
                assert all(each in said for each in told), said
        finally:
            site.terminate()
        received = site.stdout.read().splitlines()
    assert received == [f"POST /notes title={each}" for each in ("Agenda", "Minutes", "Minutes")]
