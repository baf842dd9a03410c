"""Serve Kinto and its admin pages, with a few records, on loopback: python serve.py PORT RELEASE"""

import json
import socketserver
import sys
from wsgiref.simple_server import WSGIServer, make_server

import kinto
from pyramid.request import Request

SETTINGS = {
    "kinto.includes": "kinto.plugins.admin kinto.plugins.history",
    "kinto.userid_hmac_secret": "only for this trial",
    "kinto.bucket_create_principals": "system.Authenticated",
    "kinto.experimental_permissions_endpoint": "true",
    "multiauth.policies": "basicauth",
    **{f"kinto.{e}_backend": f"kinto.core.{e}.memory" for e in ("storage", "cache", "permission")},
}
DATA = {
    "harbour": {},
    "harbour/collections/boats": {},
    "harbour/collections/scratch": {},
    "harbour/collections/boats/records/heron": {"name": "Heron"},
    "harbour/collections/boats/records/wreck": {"name": "Wreck"},
    "harbour/groups/crew": {"members": ["account:cook"]},
    "attic": {},
}


class Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True


app = kinto.main({}, **SETTINGS)
for path, data in DATA.items():
    request = Request.blank(f"/v1/buckets/{path}", method="PUT", content_type="application/json")
    request.text = json.dumps({"data": data})
    request.authorization = "Basic a2VlcGVyOnNhbHQtbWFyc2gtNw=="  # keeper:salt-marsh-7
    assert request.get_response(app).status_code == 201
make_server("127.0.0.1", int(sys.argv[1]), app, Server).serve_forever()
