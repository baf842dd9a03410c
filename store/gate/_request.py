"""A request and a response as the driver sees them, with their values. They are never stored."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from store.gate._protocols import LOGIN_PAGES

# A `script` is a request that a script made. An `asset` is a script, style or font that the page
# loads, and an `image` anything else that is only shown or fetched ahead.
Source = Literal["page", "script", "beacon", "socket", "asset", "image"]


@dataclass(frozen=True)
class Form:
    """The form around the control of the last action, as it was just before that action."""

    presets: Sequence[str] = ()  # the names of the fields that it would send
    unticked: Sequence[str] = ()  # the names of the checkboxes that it would not send
    buttons: Sequence[str] = ()  # the name of each of its submit buttons
    is_filled: bool = False  # a step has entered something in it
    meta: Mapping[str, str] = field(default_factory=dict)  # the page's <meta> values, by name


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """A request that the browser is about to send.

    A message on a socket has the method SEND. Header names are in lower case. `body` is None if the
    browser does not show it, as for a stream. The driver infers the last three flags from timing.
    """

    id: int = field(default_factory=itertools.count().__next__)
    method: str
    url: str
    source: Source = "script"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = b""
    form: Form = Form()
    at: float = field(default_factory=time.time)
    loading: bool = False  # a page sends it as it loads
    polls: bool = False  # it comes again and again, whatever the user does
    late: bool = False  # it comes a while after the action


@dataclass(frozen=True)
class Response:
    """The answer to a write. The status is 0 if there was none. A large `body` is left empty."""

    status: int
    location: str = ""
    body: bytes = b""

    @property
    def is_a_refusal(self) -> bool:
        """Whether the site answered with an error, redirected to a login, or did not answer."""
        path = self.location.partition("?")[0]
        asks_for_a_login = self.status >= 300 and LOGIN_PAGES.search(path)
        return self.status == 0 or self.status >= 400 or bool(asks_for_a_login)
