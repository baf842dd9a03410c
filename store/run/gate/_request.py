"""A request as the driver sees it, with its values. It is never stored."""

import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal

# A `script` is a request that a script made. An `asset` is a script, style or font that the page
# loads, and an `image` anything else that is only shown or fetched ahead.
Source = Literal["page", "script", "beacon", "socket", "asset", "image"]


@dataclass(frozen=True)
class Form:
    """The page's form fields at the last action.

    `presets` has the names of what the control's form would send, and `buttons` the `name` of
    each of its submit buttons. `hidden` has the values of the page's hidden fields and meta tags.
    The form `is_redirected` if the control has an address of its own for it. `blanks` names the
    page's shown fields that are empty.
    """

    presets: Sequence[str] = ()
    buttons: Sequence[str] = ()
    hidden: Sequence[str] = ()
    is_redirected: bool = False
    blanks: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Request:
    """A message on a socket has the method SEND. Header names are in lower case.

    `body` is None if the browser does not show it, as for a stream. `documents` names the pages
    that could have sent it, as `Lookup.document` does, and is None if the driver cannot tell. The
    last three flags are the driver's guesses from timing.
    """

    method: str
    url: str
    source: Source = "script"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = b""
    form: Form = Form()
    at: float = field(default_factory=time.time)
    documents: Set[str] | None = None
    loading: bool = False  # a page sends it as it loads
    polls: bool = False  # it comes again and again, whatever the user does
    late: bool = False  # it comes a while after the action
