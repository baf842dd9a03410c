"""Serve sqlite-web with a small database on loopback: python serve.py PORT RELEASE"""

import os
import sqlite3
import sys
from pathlib import Path

with sqlite3.connect("data.db") as database:
    database.executescript(
        """
        CREATE TABLE boats (id INTEGER PRIMARY KEY, title TEXT, berth TEXT, colour TEXT, fax TEXT);
        CREATE INDEX by_mooring ON boats (berth);
        CREATE TABLE tides (id INTEGER PRIMARY KEY, height TEXT);
        CREATE TABLE scratch (id INTEGER PRIMARY KEY);
        INSERT INTO boats VALUES (1, 'Tern', 'A1', 'red', ''), (2, 'Gull', 'B2', 'blue', '');
        """
    )
command = str(Path(sys.executable).with_name("sqlite_web"))
os.execv(command, [command, "--no-browser", "--port", sys.argv[1], "data.db"])
