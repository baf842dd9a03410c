"""Serve Radicale with a few collections on loopback: python serve.py PORT RELEASE"""

import json
import os
import sys
from pathlib import Path

COLLECTIONS = {
    "Tides": "VCALENDAR",
    "Regattas": "VCALENDAR",
    "Scratch": "VCALENDAR",
    "Crew": "VADDRESSBOOK",
}
SETTINGS = f"""
[server]
hosts = 127.0.0.1:{sys.argv[1]}
[auth]
type = htpasswd
htpasswd_filename = users
htpasswd_encryption = plain
[storage]
filesystem_folder = data
"""

for name, kind in COLLECTIONS.items():
    folder = Path("data/collection-root/keeper", name.lower())
    folder.mkdir(parents=True)
    (folder / ".Radicale.props").write_text(json.dumps({"D:displayname": name, "tag": kind}))
Path("users").write_text("keeper:salt-marsh-7\n")
Path("settings").write_text(SETTINGS)
os.execv(sys.executable, [sys.executable, "-m", "radicale", "--config", "settings"])
