"""Requests, and a gate that has learned from some."""

import json

from store.program import Element, Secrets
from store.run.gate import Fate, Gate, Guess, Marker, Request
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


def marker(control=None, secret=None, entered=(), **values):
    if secret:
        values["password"] = secret
    return Marker(
        salt="salt",
        origins={SITE: "{{site}}"},
        secrets=Secrets([secret] if secret else []),
        values=values,
        secret_names={"password"},
        entered=set(entered),
        control=control and Element(role="button", **control),
    )


def see(one, **knowledge):
    return marker(**knowledge).see(one)


def send(gate, one, **knowledge):
    seen = see(one, **knowledge)
    ruling = gate.judge(seen)
    assert gate.settle(seen, ruling) == (ruling.fate is Fate.LEAVES)
    return ruling


def learned(*steps, before=None, **knowledge):
    """The memory that a passing run leaves, given each step's requests."""
    gate = Gate(before or [None] * len(steps))
    for index, requests in enumerate(steps):
        gate.begin(index)
        for each in requests:
            send(gate, each, **knowledge)
    return [gate.learned(index) for index in range(len(steps))]


def guessing(memory, step=0, last_step=None, **guess):
    gate = Gate(memory)
    for index in range(step + 1):
        gate.begin(index)
    gate.add(Guess(step, step if last_step is None else last_step, **guess))
    return gate


def verdict(gate):
    return gate.verdict(gate.guesses[-1]).effect
