"""Rendering the pages. The server and the static report both come through here."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

import jinja2
from markupsafe import Markup

from store.front import wording
from store.front.web import _details as details
from store.front.web import _lists as lists
from store.front.web._filters import folded, labelled, with_code
from store.front.web._query import Query
from store.front.web._verifying import NOT_YET, Verification, as_of_now, shows_damage
from store.program import ProgramError, Status, counted, diagnosis_of, printable, timestamp
from store.repository import (
    ChangeKind,
    Health,
    Repository,
    own_repairs,
    snapshot_of,
    verified_in_words,
)

TEMPLATES = Path(__file__).parent / "templates"

Link = Callable[..., str]

VIEWS: dict[str, Callable[[Repository, Query], lists.Facts]] = {
    "index": lists.index,
    "review": lists.review,
    "changes": lists.changes,
    "runs": lists.runs,
    "batches": lists.batches,
    "batch": lists.batch,
    "repairs": lists.repairs,
    "promises": lists.promises,
    "erasures": lists.erasures,
    "ledger": lists.ledger,
    "program": details.program,
    "compare": details.compare,
    "run": details.run,
    "edit": details.edit,
    "repair": details.repair,
    "erasure": details.erasure,
}
_WORDING = (
    "batch_in_words", "drifts", "effect_in_words", "field_value", "in_full",
    "request_heading", "status_of", "told_move", "with_control",
)  # fmt: skip


class Pages:
    """Renders the pages of one store.

    `link(page, **parameters)` returns a page's address. `shared` is passed to every template.
    """

    def __init__(self, repository: Repository, link: Link, **shared: Any) -> None:
        self._store = repository
        self.verification = NOT_YET
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda v: v if isinstance(v, Markup) else printable(str(v)),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals.update(
            shared | {name: getattr(wording, name) for name in _WORDING},
            link=link,
            healths=get_args(Health),
            statuses=get_args(Status),
            kinds=get_args(ChangeKind),
            counted=counted,
            diagnosis_of=diagnosis_of,
            own_repairs=own_repairs,
            view_of=partial(wording.view_of, repository),
        )
        self._templates.filters.update(
            labelled=labelled, folded=folded, with_code=with_code, quoted=shlex.quote
        )

    def render(self, page: str, query: Query, **extra: Any) -> str:
        facts: dict[str, Any] = {"problem": "", "reviewer": "", "form": {}, "ticked": ()}
        facts |= {"wrong": (), "added": []}
        facts["decided"] = [self._store.get_run(each) for each in query.decided.split()]
        since, until = query.since, query.until
        if page in ("changes", "runs", "repairs") and since and until and since > until:
            facts["problem"] = f"The period ends on {until}, before it begins on {since}."
            facts |= {"items": [], "older": None, "exact": False, "batches": []}
        elif page in VIEWS:
            facts |= VIEWS[page](self._store, query)

        # Check this after the data was read, so that a change in the meantime is noticed.
        verification = as_of_now(self.verification, self._store)
        template = self._templates.get_template(f"{page}.html")
        return template.render(facts | extra, page=page, query=query, verification=verification)

    def verify(self) -> None:
        """Verify the store in this process, for a static report. Raise if it fails."""
        snapshot = self._store.read(snapshot_of)
        message = verified_in_words(self._store.verify())
        self.verification = Verification("verified", message, timestamp(), snapshot)

    def note(self, error: ProgramError) -> None:
        """From now on every page warns, if this error shows that the store was altered."""
        if shows_damage(error.code):
            self.verification = Verification.failed(error.message)
