"""Serve TiddlyWiki with a few tiddlers on loopback: python serve.py PORT RELEASE"""

import os
import subprocess
import sys
from pathlib import Path

command = str(Path(sys.prefix) / "node_modules" / ".bin" / "tiddlywiki")
subprocess.run([command, "notes", "--init", "server"], check=True)
folder = Path("notes/tiddlers")
folder.mkdir(exist_ok=True)
for title in ("Knots", "Tides", "Buoys", "Flags", "Charts", "Lights"):
    (folder / f"{title}.tid").write_text(f"title: {title}\ntags: harbour\n\nAbout {title}.")
os.execv(command, [command, "notes", "--listen", f"port={sys.argv[1]}"])
