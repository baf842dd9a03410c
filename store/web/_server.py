"""The pages over HTTP. They hold no script and set no cookie."""

import base64
import contextlib
import re
import secrets
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from store.program import ProgramError, system_user
from store.repository import Decision, Repository, decide_in, stamp
from store.web._pages import TEMPLATES, Pages, Query

_LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS = {"PROGRAM_UNKNOWN": 404, "PROGRAM_INVALID": 400}
_MAX_FORM_BYTES = 65_536
_REST_SECONDS = 1
_DECISIONS: dict[str, Decision] = {"approve": "approved", "reject": "rejected"}
_OUT_OF_DATE = "That form was out of date, so nothing was done. This one is new: send it again."


def link(page: str, **given: Any) -> str:
    query = urlencode({key: value for key, value in given.items() if value})
    return "/" + ("" if page == "index" else page) + (f"?{query}" if query else "")


class Site:
    """Without a `token`, only requests that name a loopback host are answered."""

    def __init__(
        self, repository: Repository, *, token: str | None, read_only: bool, actor: str | None
    ) -> None:
        self._store, self._token, self._actor = repository, token, actor
        self._csrf, self._read_only = secrets.token_urlsafe(), read_only
        self._pages = Pages(repository, link, live=True, csrf=self._csrf, read_only=read_only)
        self._was_asked = False
        self.app = Starlette(routes=[Route("/{page:path}", self._answer, methods=["GET", "POST"])])

    def verify(self) -> None:
        with contextlib.suppress(ProgramError):  # the pages show the result
            self._pages.verify(self._give_way)

    def _give_way(self, done: int, total: int) -> None:
        """Beside a thread that verifies, a page waits for the interpreter at every row it reads."""
        if self._was_asked and done < total:
            self._was_asked = False
            time.sleep(_REST_SECONDS)

    async def _answer(self, request: Request) -> Response:
        self._was_asked = True
        user, password = _credentials(request)
        page, response = request.path_params["page"] or "index", Response()
        if self._token and not _same(password, self._token):
            challenge = {"WWW-Authenticate": 'Basic realm="program-store", charset="UTF-8"'}
            response = PlainTextResponse("Give the access token as the password.", 401, challenge)
        elif not self._token and not _LOOPBACK.fullmatch(request.headers.get("host", "")):
            response = PlainTextResponse("This server answers only to a loopback name.", 400)
        elif request.method != "POST":
            given = {key: value for key, value in request.query_params.items() if value}
            response = await self._guarded(lambda: self._get(page, given, self._reviewer(user)))
        elif (length := request.headers.get("content-length", "")).isdigit() and int(
            length
        ) <= _MAX_FORM_BYTES:
            form = await request.form(max_files=0)
            response = await self._guarded(lambda: self._post(page, form, self._reviewer(user)))
        else:
            response = self._error(403, "This form is too large.")
        response.headers.update(_HEADERS)
        return response

    def _reviewer(self, user: str) -> str:
        """With a token, anyone may be at the other end, so the server's own user never counts."""
        return user.strip() if self._token else self._actor or system_user()

    async def _guarded(self, work: Callable[[], Response]) -> Response:
        try:
            return await run_in_threadpool(work)
        except ValidationError as error:
            first = error.errors()[0]
            return self._error(400, f"{first['loc'][0]}: {first['msg']}.")
        except ProgramError as error:
            self._pages.note(error)
            return self._error(_status_of(error), error.message)

    def _get(self, page: str, given: dict[str, str], reviewer: str = "") -> Response:
        digest = given.get("digest", "")
        if page in self._pages.views:
            return HTMLResponse(
                self._pages.render(page, Query.model_validate(given), reviewer=reviewer)
            )
        if page == "style":
            return Response((TEMPLATES / "style.css").read_bytes(), media_type="text/css")
        named = page == "picture" and re.fullmatch("[0-9a-f]{64}", digest)
        if picture := named and self._store.picture(digest):
            return Response(picture, media_type="image/png")
        return self._error(404, "There is no such page.")

    def _post(self, page: str, form: FormData, reviewer: str) -> Response:
        is_ours = _same(str(form.get("csrf", "")), self._csrf)
        if page == "ledger":
            if is_ours:
                self.verify()
            problem = "" if is_ours else _OUT_OF_DATE
            return HTMLResponse(
                self._pages.render(page, Query(), problem=problem), 200 if is_ours else 403
            )
        if page not in _DECISIONS:
            return self._error(404 if is_ours else 403, "There is no such page.")
        if self._read_only:
            return self._error(403, "This server is read-only.")
        ids = [Query.model_validate({"id": each}).id for each in form.getlist("id")]
        origin = (
            ("repair", Query(id=ids[0]))
            if len(ids) == 1 and "queue" not in form
            else ("review", Query())
        )
        actor, decision = reviewer or str(form.get("actor", "")).strip(), _DECISIONS[page]

        def again(status: int, problem: str) -> Response:
            """The form's own page, as it is now, with what was typed."""
            shown: dict[str, Any] = {"reviewer": reviewer, "problem": problem, "form": dict(form)}
            return HTMLResponse(self._pages.render(*origin, **shown), status)

        if not is_ours:
            return again(403, _OUT_OF_DATE)
        if not ids or not actor:
            return again(400, "Give your name, for the history." if ids else "Choose a repair.")
        try:
            by = stamp(actor, str(form.get("reason", "")))
            decide_in(self._store, ids, decision, by, alike="alike" in form)
        except ProgramError as error:
            if error.code.startswith("STORE_") or error.code == "PROGRAM_UNKNOWN":
                raise
            if not all(self._is_decided(each, decision, actor) for each in ids):  # a double click
                return again(_status_of(error), f"Nothing was changed. {error.message}")
        return RedirectResponse(link(origin[0], id=origin[1].id), 303)

    def _is_decided(self, repair: int, decision: str, actor: str) -> bool:
        review = self._store.get_run(self._store.get_repair(repair).run_id).review
        return review is not None and (review.decision, review.actor) == (decision, actor)

    def _error(self, status: int, message: str) -> Response:
        message = message.replace(self._store.location, "this store")
        return HTMLResponse(self._pages.render("error", Query(), message=message), status)


def _status_of(error: ProgramError) -> int:
    return 503 if error.code.startswith("STORE_") else _STATUS.get(error.code, 409)


def _credentials(request: Request) -> tuple[str, str]:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return user, password
    return "", value


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
