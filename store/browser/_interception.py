"""The one place where every HTTP request of the browser waits for its run's answer.

It is Chromium's `Fetch` domain, on a session of the whole browser. A route on a context would miss
shared workers, `fetchLater`, download links and beacons that leave as a page closes. Runs that
share the browser are told apart by the context of the frame or worker that sends the request.
"""

import asyncio
import base64
import contextlib
import json
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urldefrag

from playwright.async_api import Browser, BrowserContext, CDPSession, Error

from store.browser._logins import Login, proxy_login
from store.browser._script import socket_script
from store.gate import Response
from store.program import origin_of
from store.run import timing

Event = dict[str, Any]

WORKER_MARK = "#program-store-worker"  # as in sockets.js
_MAX_BODY = 100_000  # bytes of a response that are searched for ids


@dataclass
class Owner:
    """The callbacks and settings of the run that owns a browser context."""

    may_leave: Callable[[Event], Awaitable[bool]]
    wants_response: Callable[[str], bool]  # by the id of a request that may leave
    on_response: Callable[[str, Response | None], Awaitable[None]]
    is_holding: bool = False
    logins: dict[str, Login] = field(default_factory=dict)  # by origin
    headers: dict[str, Mapping[str, str]] = field(default_factory=dict)  # its own, by origin
    shared_scripts: set[str] = field(default_factory=set)  # the addresses of its shared workers


class Interception:
    def __init__(self, browser: Browser, session: CDPSession) -> None:
        self._browser = browser
        self._session = session
        self._owners: dict[str, Owner] = {}  # by the id of their context
        self._contexts: dict[str, str] = {}  # the context's id for each frame and worker
        self._shared_workers: dict[str, str] = {}  # the session for each of them
        self._challenged = deque[tuple[str, str]](maxlen=1_000)
        self._creating = asyncio.Lock()

    @classmethod
    async def start(cls, browser: Browser) -> Self:
        session = await browser.new_browser_cdp_session()
        interception = cls(browser, session)
        session.on("Target.targetCreated", interception._on_target)
        session.on("Target.receivedMessageFromTarget", interception._on_message)
        session.on("Fetch.requestPaused", interception._on_request)
        session.on("Fetch.authRequired", interception._on_challenge)
        await session.send("Target.setDiscoverTargets", {"discover": True})
        await session.send("Fetch.enable", {"handleAuthRequests": True})
        return interception

    async def new_context(self, owner: Owner, **settings: Any) -> BrowserContext:
        """Open a context for this owner.

        Playwright does not tell a context's id, so this compares the list of ids before and after.
        """
        async with self._creating:
            before = await self._context_ids()
            context = await self._browser.new_context(**settings)
            [context_id] = await self._context_ids() - before
        self._owners[context_id] = owner

        def forget_it_later(_: BrowserContext) -> None:
            asyncio.get_running_loop().call_later(
                timing.AFTER_CLOSING_SECONDS, self._forget, context_id
            )

        context.on("close", forget_it_later)
        return context

    async def hold(self, owner: Owner) -> None:
        """Mark the owner as holding requests, and block the sockets of its shared workers.

        Playwright cannot reach into those, so their messages could not be judged.
        """
        owner.is_holding = True
        for target_id, session_id in list(self._shared_workers.items()):
            if self._owners.get(self._contexts.get(target_id, "")) is owner:
                await self._switch_off_sockets(session_id)

    async def _on_request(self, event: Event) -> None:
        if "responseStatusCode" in event or "responseErrorReason" in event:
            is_a_writes = event["request"]["method"] != "GET"
            await (self._on_response(event) if is_a_writes else self._on_workers_script(event))
            return
        answer: Event = {"requestId": event["requestId"]}
        leaves = False
        try:
            leaves = await self._may_leave(event)
        finally:  # a request that could not be judged does not leave
            with contextlib.suppress(Error):  # its page has gone
                if leaves:
                    pauses_again = {"interceptResponse": self._wants_response(event)}
                    await self._session.send(
                        "Fetch.continueRequest", answer | pauses_again | self._more_headers(event)
                    )
                elif is_a_navigation(event):  # after this answer the page stays as it is
                    await self._session.send("Fetch.fulfillRequest", answer | {"responseCode": 204})
                else:
                    await self._session.send(
                        "Fetch.failRequest", answer | {"errorReason": "Aborted"}
                    )

    def _more_headers(self, event: Event) -> Event:
        """Add the program's headers for this request's origin.

        Chromium pauses a redirect as a new request, so they never follow one to another site.
        """
        sent = event["request"]
        owner = self._owner_of(event)
        own = owner.headers.get(origin_of(sent["url"]) or "") if owner else None
        if not own:
            return {}
        every = {name.lower(): value for name, value in (*sent["headers"].items(), *own.items())}
        return {"headers": [{"name": name, "value": value} for name, value in every.items()]}

    def _owner_of(self, event: Event) -> Owner | None:
        return self._owners.get(self._contexts.get(event.get("frameId", ""), ""))

    async def _on_response(self, event: Event) -> None:
        """Pass a write's response to the run before the page gets it, and can use an id in it."""
        owner, asked = self._owner_of(event), {"requestId": event["requestId"]}
        headers = {e["name"].lower(): e["value"] for e in event.get("responseHeaders", ())}
        status, body = event.get("responseStatusCode", 0), b""
        with contextlib.suppress(Error):  # its page has gone
            if 200 <= status < 300 and not is_a_navigation(event) and _may_hold_an_id(headers):
                body = _decoded(await self._session.send("Fetch.getResponseBody", asked))

        was_given_up = event.get("responseErrorReason") == "Aborted"
        response = Response(status, headers.get("location", ""), body[: _MAX_BODY + 1])
        try:
            if owner:
                await owner.on_response(event["requestId"], None if was_given_up else response)
        finally:
            with contextlib.suppress(Error):
                await self._session.send("Fetch.continueRequest", asked)

    def _wants_response(self, event: Event) -> bool:
        """Whether to pause this request's response too.

        That is needed for a write, and for the script of a worker that starts while requests are
        held.
        """
        sent = event["request"]
        owner = self._owner_of(event)
        if owner and owner.wants_response(event["requestId"]):
            return True
        is_a_service_workers = "Service-Worker" in sent["headers"] and owner and owner.is_holding
        return bool(is_a_service_workers) or sent.get("urlFragment") == WORKER_MARK

    async def _on_workers_script(self, event: Event) -> None:
        """Prepend sockets.js to a worker's script, which is the only way to run before its code."""
        asked = {"requestId": event["requestId"]}
        with contextlib.suppress(Error):  # its page has gone
            if event.get("responseStatusCode") != 200:
                await self._session.send("Fetch.continueRequest", asked)
                return
            own = _decoded(await self._session.send("Fetch.getResponseBody", asked))
            body = base64.b64encode(f"{socket_script(hold=True)};\n".encode() + own).decode()
            headers = [
                each
                for each in event["responseHeaders"]
                if each["name"].lower() not in ("content-length", "content-encoding")
            ]
            whole = {"responseCode": 200, "responseHeaders": headers, "body": body}
            await self._session.send("Fetch.fulfillRequest", asked | whole)

    async def _on_challenge(self, event: Event) -> None:
        """Answer an HTTP authentication challenge with its origin's login, once per request."""
        challenge = event["authChallenge"]
        owner = self._owner_of(event)
        login = owner.logins.get(challenge["origin"]) if owner else None
        if challenge.get("source") == "Proxy":
            login = proxy_login(challenge["origin"])
        answer = {"response": "CancelAuth"}
        if login and (asked := (event["requestId"], challenge["origin"])) not in self._challenged:
            self._challenged.append(asked)
            answer = {"response": "ProvideCredentials", **login._asdict()}
        with contextlib.suppress(Error):
            reply = {"requestId": event["requestId"], "authChallengeResponse": answer}
            await self._session.send("Fetch.continueWithAuth", reply)

    async def _may_leave(self, event: Event) -> bool:
        for _ in range(timing.OWNER_SECONDS * 100):
            if context_id := self._contexts.get(event.get("frameId", "")):
                owner = self._owners.get(context_id)
                return await owner.may_leave(event) if owner else True
            await asyncio.sleep(0.01)
        # No run can judge or record this request. It may leave only if it is a read, and no run
        # has made a guess.
        owners = self._owners.values()
        is_a_read = event["request"]["method"] in ("GET", "HEAD")
        return all(is_a_read and not each.is_holding for each in owners)

    async def _on_target(self, event: Event) -> None:
        target = event["targetInfo"]
        context_id = target.get("browserContextId", "")
        self._contexts[target["targetId"]] = context_id
        owner = self._owners.get(context_id)
        if not owner or target["type"] not in ("page", "iframe", "shared_worker"):
            return
        if target["type"] == "shared_worker":
            owner.shared_scripts.add(urldefrag(target["url"]).url)
        with contextlib.suppress(Error):  # it has gone again
            asked = {"targetId": target["targetId"]}
            session_id = (await self._session.send("Target.attachToTarget", asked))["sessionId"]
            if target["type"] != "shared_worker":
                await self._tell(session_id, "Page.enable")
                await self._tell(session_id, "Page.getFrameTree")
                return
            self._shared_workers[target["targetId"]] = session_id
            await self._tell(session_id, "Runtime.evaluate", expression=socket_script())
            if owner.is_holding:
                await self._switch_off_sockets(session_id)

    def _on_message(self, event: Event) -> None:
        """Note which context each frame belongs to.

        A frame in its parent's process is not a DevTools target, so only its page's events report
        it.
        """
        message = json.loads(event["message"])
        context_id = self._contexts.get(event.get("targetId", ""), "")
        if message.get("method") == "Page.frameAttached":
            self._contexts[message["params"]["frameId"]] = context_id
        trees = [tree] if (tree := message.get("result", {}).get("frameTree")) else []
        for tree in trees:
            self._contexts[tree["frame"]["id"]] = context_id
            trees.extend(tree.get("childFrames", ()))

    async def _switch_off_sockets(self, session_id: str) -> None:
        with contextlib.suppress(Error):
            await self._tell(session_id, "Runtime.evaluate", expression=socket_script(hold=True))

    async def _tell(self, session_id: str, method: str, **params: Any) -> None:
        message = json.dumps({"id": 1, "method": method, "params": params})
        addressed = {"sessionId": session_id, "message": message}
        await self._session.send("Target.sendMessageToTarget", addressed)

    async def _context_ids(self) -> set[str]:
        return set((await self._session.send("Target.getBrowserContexts"))["browserContextIds"])

    def _forget(self, context_id: str) -> None:
        del self._owners[context_id]
        for key in [key for key, each in self._contexts.items() if each == context_id]:
            del self._contexts[key]
            self._shared_workers.pop(key, None)


def is_a_navigation(event: Event) -> bool:
    """Whether the request loads a page.

    If a service worker forwards it, only a header shows that.
    """
    headers = event["request"]["headers"]
    return event["resourceType"] == "Document" or "Upgrade-Insecure-Requests" in headers


def _may_hold_an_id(headers: Mapping[str, str]) -> bool:
    """Whether to search the response's body for ids.

    Reading delays the body until it has all arrived, so a possible stream is not read.
    """
    length, kind = headers.get("content-length", ""), headers.get("content-type", "")
    if length.isdecimal():
        return 0 < int(length[:10]) <= _MAX_BODY
    return kind.partition(";")[0].strip() in ("application/json", "text/html")


def _decoded(got: Event) -> bytes:
    return base64.b64decode(got["body"]) if got["base64Encoded"] else got["body"].encode()
