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

USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin") or (debian and debian[-1])
    assert found, f"{name} is not installed; `make test` installs it"
    return found


class Server:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port

    def call(self, name, *arguments):
        command = [_program(name), "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=USER, cwd=self.folder, stdout=subprocess.DEVNULL)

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
        server = Server(Path(folder), free_port())
        server.call(
            "initdb", "-U", "store", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        server.start()
        try:
            yield server
        finally:
            server.call("pg_ctl", "-m", "immediate", "stop")


@contextlib.contextmanager
def pooled(server, url):
    """The same database through pgbouncer, which gives each transaction another connection."""
    port, settings = free_port(), server.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port} user=store\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3\nlog_connections = 0\n"
    )
    line = [_program("pgbouncer"), settings]
    with subprocess.Popen(line, user=USER, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "process up" in line)
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()
