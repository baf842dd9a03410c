"""Origins, and the form in which URLs are stored."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

_DEFAULT_PORTS = {"http": 80, "https": 443}
_USER_INFO = re.compile(r"^((?:[a-zA-Z][\w+.-]*:)?//)[^/?#]*@")
_URL_IN_TEXT = re.compile(r"""https?://[^\s"'<>]+|(?<=[\w/])\?[\w%.\[\]-]+=[^\s"'<>]+""", re.I)


def origin_of(url: str) -> str | None:
    """The origin as a browser writes it; None unless the URL is http or https with a host."""
    try:
        # Browsers read a backslash as a slash, which decides where the host ends.
        parts = urlsplit(url.strip().replace("\\", "/"))
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not host:
        return None
    host = f"[{host}]" if ":" in host else host
    suffix = "" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{host}{suffix}"


def in_scope(url: str, scope: Iterable[str]) -> bool:
    """Whether a URL, as a browser wrote it, is on one of these origins.

    It is compared as text, which still works after a secret was removed from it.
    """
    return any(url == origin or url.startswith(origin + "/") for origin in scope)


@lru_cache(maxsize=256)  # every element of a page has the same one
def stored_url(url: str) -> str:
    """Return the URL without user info, query values and fragment, where tokens may be."""
    address, _, query = url.partition("#")[0].partition("?")
    keys = [pair.partition("=")[0] + "=" for pair in query.split("&") if "=" in pair]
    return _USER_INFO.sub(r"\1", address) + ("?" + "&".join(keys) if keys else "")


def route_of(url: str) -> str:
    """Return the fragment if it is a route such as "#/orders", without its values. Else ""."""
    fragment = url.partition("#")[2]
    is_a_route = fragment.startswith(("/", "!/"))
    return "#" + re.sub(r"=[^&/]*", "=", stored_url(fragment)) if is_a_route else ""


def with_stored_urls(text: str) -> str:
    """The text with each URL in it, and each query after a bare path, in its stored form."""
    if "?" not in text and "://" not in text:
        return text
    return _URL_IN_TEXT.sub(lambda match: stored_url(match[0]), text)


StoredUrl = Annotated[str, AfterValidator(stored_url)]
