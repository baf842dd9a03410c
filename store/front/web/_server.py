"""The pages over HTTP. They hold no script and set no cookie."""

import base64
import contextlib
import re
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from store.front.web._csv import changes_as_csv
from store.front.web._pages import TEMPLATES, VIEWS, Pages
from store.front.web._query import Query
from store.front.web._verifying import Verifier
from store.program import Code, ProgramError, system_user
from store.repository import (
    Decision,
    Repository,
    Run,
    alike_to,
    approve_all,
    reject_all,
    run_of,
    stamp,
)

_LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS: dict[str, int] = {Code.UNKNOWN: 404, Code.INVALID: 400}
_MAX_FORM_BYTES = 65_536
_MAX_NAMED = 200  # of the runs that one form has decided
_DECISIONS: dict[str, Decision] = {"approve": "approved", "reject": "rejected"}
_STEPS = TypeAdapter(set[int])
_OUT_OF_DATE = "That form was out of date, so nothing was done. This one is new: send it again."


def link(page: str, **given: Any) -> str:
    query = urlencode({key: value for key, value in given.items() if value})
    return "/" + ("" if page == "index" else page) + (f"?{query}" if query else "")


class Site:
    """The web application. Without a `token`, it answers only requests for a loopback host."""

    def __init__(
        self,
        repository: Repository,
        *,
        token: str | None,
        read_only: bool,
        actor: str | None,
        user_header: str | None = None,
    ) -> None:
        self._store = repository
        self._token = token
        self._actor = actor
        self._user_header = user_header
        self._read_only = read_only
        self._csrf = secrets.token_urlsafe()
        self._pages = Pages(repository, link, live=True, csrf=self._csrf, read_only=read_only)
        self._verifier = Verifier(repository)
        self._closed = threading.Event()
        self.app = Starlette(routes=[Route("/{page:path}", self._answer, methods=["GET", "POST"])])

    def verify(self) -> None:
        self._pages.verification = self._verifier.verify()

    def keep_verifying(self, seconds: float) -> None:
        """Verify the store again and again, until the site is closed.

        A large store gets longer pauses, so that verifying takes at most a tenth of the time.
        """
        while True:
            start = time.monotonic()
            self.verify()
            if self._closed.wait(max(seconds, 9 * (time.monotonic() - start))):
                return

    def close(self) -> None:
        self._closed.set()
        self._verifier.stop()

    async def _answer(self, request: Request) -> Response:
        response = self._refusal(request) or await self._respond(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        if self._token and not _same(_credentials(request)[1], self._token):
            challenge = {"WWW-Authenticate": 'Basic realm="program-store", charset="UTF-8"'}
            return PlainTextResponse("Give the access token as the password.", 401, challenge)
        if not self._token and not _LOOPBACK.fullmatch(request.headers.get("host", "")):
            return PlainTextResponse("This server answers only to a loopback name.", 400)
        if self._user_header and not self._reviewer(request):
            return PlainTextResponse(f"The proxy must name one user in {self._user_header}.", 403)
        return None

    async def _respond(self, request: Request) -> Response:
        page, reviewer = request.path_params["page"] or "index", self._reviewer(request)
        if request.method != "POST":
            given = {key: value for key, value in request.query_params.items() if value}
            return await self._guarded(lambda: self._get(page, given, reviewer))
        length = request.headers.get("content-length", "")
        if not length.isdigit() or int(length) > _MAX_FORM_BYTES:
            return self._error(403, "This form is too large.")
        form = await request.form(max_files=0)
        return await self._guarded(lambda: self._post(page, form, reviewer))

    def _reviewer(self, request: Request) -> str:
        """Return the name of the person who sent the request.

        With a token, anyone may be at the other end, so the server's own user is never assumed.
        """
        if self._user_header:
            names = request.headers.getlist(self._user_header)
            name = names[0].strip() if len(names) == 1 else ""
            return name.encode("latin-1").decode(errors="backslashreplace")  # proxies send UTF-8
        return _credentials(request)[0].strip() if self._token else self._actor or system_user()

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
        if page in VIEWS:
            return HTMLResponse(
                self._pages.render(page, Query.model_validate(given), reviewer=reviewer)
            )
        if page == "changes.csv":
            chunks = changes_as_csv(self._store, Query.model_validate(given).wanted_changes)
            saved = {"Content-Disposition": 'attachment; filename="changes.csv"'}
            return StreamingResponse(chunks, media_type="text/csv; charset=utf-8", headers=saved)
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
        if page not in (*_DECISIONS, "alike"):
            return self._error(404 if is_ours else 403, "There is no such page.")
        if self._read_only:
            return self._error(403, "This server is read-only.")

        sent = _Form(form, reviewer)
        if not is_ours:
            return self._again(sent, 403, problem=_OUT_OF_DATE)
        if not sent.ids:
            return self._again(sent, 400, problem="Tick a repair or an edit first.")
        return self._tick_alike(sent) if page == "alike" else self._decide(_DECISIONS[page], sent)

    def _tick_alike(self, form: "_Form") -> Response:
        """Show the form again, with the same change in other programs ticked too.

        This decides nothing, so a decision only ever covers what its form has listed.
        """
        read = self._store.read
        others = (other for id in form.ids for other in read(alike_to, read(run_of, id)))
        added = {each.held_id: each for each in others if each.held_id not in form.ids}
        if not added:
            return self._again(form, 200, problem="No other program has the same change.")
        return self._again(form, 200, added=list(added.values()), ticked=[*form.ids, *added])

    def _decide(self, decision: Decision, form: "_Form") -> Response:
        if not form.actor:
            return self._again(form, 400, problem="Give your name, for the history.")
        if form.wrong and decision == "approved":
            return self._again(
                form, 400, problem="A repair is ticked as wrong, so nothing was approved."
            )
        try:
            by = stamp(form.actor, str(form.data.get("reason", "")))
            if decision == "approved":
                runs = self._store.write(approve_all, form.ids, by, alike=False)
            else:
                runs = self._store.write(reject_all, form.ids, by, alike=False, steps=form.wrong)
        except ProgramError as error:
            if error.is_the_stores or error.code == Code.UNKNOWN:
                raise
            runs = [self._store.read(run_of, each) for each in form.ids]
            is_a_double_click = all(_was_decided(each, decision, form.actor) for each in runs)
            spared = {each.step_index for each in runs[0].repairs if each.spared}
            if not is_a_double_click or form.wrong & spared:
                problem = f"Nothing was changed. {error.message}"
                return self._again(form, _status_of(error), problem=problem)

        page, place = form.page
        if page == "review" or len(runs) > 1:
            place["decided"] = " ".join(each.record.run_id for each in runs[:_MAX_NAMED])
        return RedirectResponse(link(page, **place), 303)

    def _again(self, form: "_Form", status: int, **shown: Any) -> Response:
        """Show the form's page again, up to date, and keep what was typed and ticked."""
        page, place = form.page
        kept: dict[str, Any] = {
            "reviewer": form.reviewer,
            "form": dict(form.data),
            "ticked": form.ids,
        }
        kept["wrong"] = form.wrong
        return HTMLResponse(self._pages.render(page, Query(**place), **kept | shown), status)

    def _error(self, status: int, message: str) -> Response:
        message = message.replace(self._store.location, "this store")
        return HTMLResponse(self._pages.render("error", Query(), message=message), status)


class _Form:
    """A decision as it was sent. `wrong` has the indexes of the steps whose repairs are wrong."""

    def __init__(self, data: FormData, reviewer: str) -> None:
        self.data, self.reviewer = data, reviewer
        self.actor = reviewer or str(data.get("actor", "")).strip()
        self.ids = [str(each) for each in data.getlist("id")]
        self.wrong = _STEPS.validate_python(data.getlist("wrong"))

    @property
    def page(self) -> tuple[str, dict[str, Any]]:
        """The page that the form came from, and that page's parameters.

        On the page of a repair or an edit, the first id in the form is that page's own.
        """
        data = self.data
        if not self.ids or "queue" in data:
            return "review", {key: data[key] for key in ("name", "before") if data.get(key)}
        return ("edit", {"run": self.ids[0]}) if "edit" in data else ("repair", {"id": self.ids[0]})


def _was_decided(run: Run, decision: Decision, actor: str) -> bool:
    return run.review is not None and (run.review.decision, run.review.actor) == (decision, actor)


def _status_of(error: ProgramError) -> int:
    return 503 if error.is_the_stores else _STATUS.get(error.code, 409)


def _credentials(request: Request) -> tuple[str, str]:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return user, password
    return "", value


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
