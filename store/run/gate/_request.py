"""A request as the driver sees it, with its values. It is never stored."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# A `script` is a request that a script made. An `asset` is a script, style or font that the page
# loads, and an `image` anything else that is only shown or fetched ahead.
Source = Literal["page", "script", "beacon", "socket", "asset", "image"]


class Preset(NamedTuple):
    value: str
    hidden: bool


@dataclass(frozen=True)
class Form:
    """The page's form fields at the last action.

    `presets` are those that the site filled in and no step touched. `buttons` has the `name` of
    each submit button in the control's form.
    """

    presets: Mapping[str, Preset] = field(default_factory=dict)
    buttons: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Request:
    """A message on a socket has the method SEND. Header names are in lower case.

    `body` is None if the browser does not show it, as for a stream. The last three flags are the
    driver's guesses from timing.
    """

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
