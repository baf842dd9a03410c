"""RFC 3161 timestamps, from an authority that the test runs with OpenSSL."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.builders import program

SETTINGS = """[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
certs = chain.pem
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256, sha512
ess_cert_id_alg = sha256
"""


def openssl(line, **options):
    return subprocess.run(["openssl", *line.split()], check=True, capture_output=True, **options)


def certificate(name, more=""):
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
    openssl(f"req -x509 {key} -out {name}.pem -subj /CN={name} {more}")


class Authority(BaseHTTPRequestHandler):
    def do_POST(self):
        query = self.rfile.read(int(self.headers["Content-Length"]))
        reply = openssl("ts -reply -config tsa.cnf -queryfile /dev/stdin", input=query).stdout
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply if self.path == "/" else b"<html>")


@pytest.fixture
def authority():
    Path("tsa.cnf").write_text(SETTINGS)
    certificate("root")
    uses = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
    certificate("intermediate-with-a-long-name", "-CA root.pem -CAkey root.key")
    issuer = "-CA intermediate-with-a-long-name.pem -CAkey intermediate-with-a-long-name.key"
    certificate("tsa", f"{issuer} {uses}")
    chain = (Path(f"{name}.pem").read_text() for name in ("intermediate-with-a-long-name", "root"))
    Path("chain.pem").write_text("".join(chain))  # from signer to root, which is not DER's order
    with HTTPServer(("127.0.0.1", 0), Authority) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_timestamp_holds_for_its_checkpoint_and_authority_alone(authority, command, local):
    local.add(program())
    command("checkpoint", "--out", "kept.txt", "--timestamp", authority)
    openssl("ts -verify -data kept.txt -in kept.txt.tsr -CAfile root.pem")
    check = ("verify", "--checkpoint", "kept.txt", "--timestamp-ca")
    assert "UTC" in command(*check, "root.pem").stdout
    certificate("other")
    command(*check, "other.pem", status=1)
    local.add(program(name="later"))
    Path("kept.txt").write_text(local.checkpoint(), encoding="utf-8")
    command(*check, "root.pem", status=1)


def test_an_answer_that_is_no_timestamp_leaves_no_token(authority, command, local):
    local.add(program())
    done = command("checkpoint", "--out", "kept.txt", "--timestamp", authority + "x", status=2)
    assert ("not an RFC 3161" in done.stderr, Path("kept.txt.tsr").exists()) == (True, False)
