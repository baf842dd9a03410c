"""Requests, and what passing runs remember of them."""

import json

from store.program import Element, Secrets
from store.run.gate import Given, Request, Seen, remembered
from store.run.gate._learning import Sent
from tests.builders import SITE

JSON = {"content-type": "application/json"}
FORM = {"content-type": "application/x-www-form-urlencoded"}


def request(path="/cards/4", body=None, method="POST", **more):
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        more["headers"] = JSON | more.get("headers", {})
    url = path if "://" in path else SITE + path
    return Request(method=method, url=url, body=body or b"", **more)


def get(path, **more):
    return request(path, method="GET", **more)


def see(one, control=None, secret=None, entered=(), usual=None, **values):
    if secret:
        values["password"] = secret
    given = Given(
        origins={SITE: "{{site}}"},
        secrets=Secrets([secret] if secret else []),
        values=values,
        secret_names={"password"},
        entered=set(entered),
        control=control and Element(role="button", **control),
    )
    return Seen(one, given, usual or {})


def learned(*runs):
    """The one request that a step remembers after these passing runs."""
    memory = None
    for each in runs:
        memory = remembered([Sent(each if isinstance(each, Seen) else see(each))], memory, "salt")
    return memory[0]
