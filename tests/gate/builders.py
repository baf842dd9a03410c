"""Requests, and the baselines that passing runs leave of them."""

import json

from store.gate import ParsedRequest, Request, SentRequest, Sources, learn
from store.program import Element, Secrets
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


def parse(one, control=None, secret=None, known=None, **values):
    """`known` has other fields of `Sources`."""
    if isinstance(one, ParsedRequest):
        return one
    if secret:
        values["password"] = secret
    sources = Sources(
        origins={SITE: "{{site}}"},
        secrets=Secrets([secret] if secret else []),
        values=values,
        secret_names={"password"},
        control=control and Element(role="button", **control),
        **known or {},
    )
    return ParsedRequest(one, sources)


def learned(*runs):
    """The one request in a step's baseline after these passing runs."""
    baseline = None
    for each in runs:
        baseline = learn([SentRequest(parse(each))], baseline, "salt")
    return baseline[0]
