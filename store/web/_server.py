"""The pages over HTTP. They hold no script and set no cookie."""

import base64
import contextlib
import re
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from store.program import ProgramError
from store.repository import Repository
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
        self.app = Starlette(routes=[Route("/{page:path}", self._answer, methods=["GET", "POST"])])

    def verify(self) -> None:
        with contextlib.suppress(ProgramError):  # the pages show the result
            self._pages.verify()

    async def _answer(self, request: Request) -> Response:
        user, password = _credentials(request)
        page, response = request.path_params["page"] or "index", Response()
        if self._token and not _same(password, self._token):
            challenge = {"WWW-Authenticate": 'Basic realm="program-store", charset="UTF-8"'}
            response = PlainTextResponse("Give the access token as the password.", 401, challenge)
        elif not self._token and not _LOOPBACK.fullmatch(request.headers.get("host", "")):
            response = PlainTextResponse("This server answers only to a loopback name.", 400)
        elif request.method != "POST":
            given = {key: value for key, value in request.query_params.items() if value}
            response = await self._guarded(lambda: self._get(page, given))
        elif form := await self._form(request):
            actor = (self._token and user) or self._actor
            response = await self._guarded(lambda: self._post(page, form, actor))
        else:
            response = self._error(403, "This form is out of date. Reload its page.")
        response.headers.update(_HEADERS)
        return response

    async def _form(self, request: Request) -> dict[str, str] | None:
        length = request.headers.get("content-length", "")
        if not length.isdigit() or int(length) > _MAX_FORM_BYTES:
            return None
        form = {key: str(value) for key, value in (await request.form(max_files=0)).items()}
        return form if _same(form.get("csrf", ""), self._csrf) else None

    async def _guarded(self, work: Callable[[], Response]) -> Response:
        try:
            return await run_in_threadpool(work)
        except ValidationError as error:
            first = error.errors()[0]
            return self._error(400, f"{first['loc'][0]}: {first['msg']}.")
        except ProgramError as error:
            self._pages.note(error)
            status = 503 if error.code.startswith("STORE_") else _STATUS.get(error.code, 409)
            return self._error(status, error.message)

    def _get(self, page: str, given: dict[str, str]) -> Response:
        digest = given.get("digest", "")
        if page in self._pages.views:
            return HTMLResponse(self._pages.render(page, Query.model_validate(given)))
        if page == "style":
            return Response((TEMPLATES / "style.css").read_bytes(), media_type="text/css")
        named = page == "picture" and re.fullmatch("[0-9a-f]{64}", digest)
        if picture := named and self._store.picture(digest):
            return Response(picture, media_type="image/png")
        return self._error(404, "There is no such page.")

    def _post(self, page: str, form: dict[str, str], actor: str | None) -> Response:
        if page == "ledger":
            self.verify()
            return self._get(page, {})
        if page not in ("approve", "reject"):
            return self._error(404, "There is no such page.")
        if self._read_only:
            return self._error(403, "This server is read-only.")
        repair = Query.model_validate(form).id
        decide = self._store.approve if page == "approve" else self._store.reject
        decide(repair, reason=form.get("reason", ""), actor=actor)
        return RedirectResponse(link("repair", id=repair), 303)

    def _error(self, status: int, message: str) -> Response:
        return HTMLResponse(self._pages.render("error", Query(), message=message), status)


def _credentials(request: Request) -> tuple[str, str]:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return user, password
    return "", value


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
