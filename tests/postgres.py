"""A real PostgreSQL server in a temporary folder, on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and debian[-1])
    assert found, "PostgreSQL is not installed; `make test` installs it"
    return found


class Server:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port

    def call(self, name, *arguments):
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        command = [_program(name), "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self.call("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database), autocommit=True)

    def url(self, database):
        return f"postgresql://store@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"t{uuid.uuid4().hex}"
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextlib.contextmanager
def serving():
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            server = Server(Path(folder), probe.getsockname()[1])
        server.call(
            "initdb", "-U", "store", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        server.start()
        try:
            yield server
        finally:
            server.call("pg_ctl", "-m", "immediate", "stop")
