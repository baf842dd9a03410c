"""What a failed run keeps of the page, and what it says was the cause."""

import shlex
from typing import Literal

from store.program._model import Digest, Model

Cause = Literal[
    "site_error",
    "other_page",
    "role_changed",
    "hidden",
    "covered",
    "ambiguous",
    "removed",
    "renamed",
    "dialog",
    "request_changed",
    "form_error",
    "condition_failed",
    "other",
]

_ADVICE: dict[Cause, str] = {
    "site_error": "Check the site. The program may be right as it is.",
    "other_page": "If that is a login, check the account. If the way has changed, use {fix}.",
    "role_changed": "A role is never repaired. If it is the same control, choose it in {fix}.",
    "hidden": "Insert the step that shows it, with {fix}.",
    "covered": "Insert a step that closes that, with {fix}.",
    "ambiguous": "Choose the right one in {fix}.",
    "removed": "Choose another control, or skip the step, in {fix}.",
    "renamed": "If it is the same control, choose it in {fix}.",
    "dialog": "If it asks for a confirmation, insert that with {fix}.",
    "request_changed": (
        "If the new request is right, allow it in `store fix {name} --mend`. On a test site, "
        "`--disposable ORIGIN` lets it leave."
    ),
    "form_error": "Check the parameters. If the form asks for more now, use {fix}.",
    "condition_failed": "If the task worked, replace the condition in {fix}.",
    "other": "",
}


_MENDABLE = ("role_changed", "hidden", "covered", "removed", "renamed", "dialog")


class Control(Model):
    role: str
    name: str


class Scene(Model):
    """The page at a stop. `url` keeps a fragment that is a route."""

    url: str = ""
    title: str = ""
    text: str = ""
    controls: tuple[Control, ...] = ()
    picture: Digest | None = None


class Diagnosis(Model):
    kind: Cause
    message: str = ""


def advice_on(cause: Cause, program: str, *, tried_to_mend: bool = False) -> str:
    name = shlex.quote(program)
    advice = _ADVICE[cause].format(name=name, fix=f"`store fix {name}`")
    if cause in _MENDABLE and not tried_to_mend:
        advice += f" Or let `store run {name} --mend` look for the edit."
    return advice
