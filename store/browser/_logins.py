"""Logins for HTTP authentication: a site's from a `goto`, and a proxy's from the environment."""

import urllib.request
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Login(NamedTuple):
    username: str
    password: str


def split_login(url: str) -> tuple[str, Login | None]:
    """Split a URL into the address and its login.

    A page whose address has a login cannot `fetch`.
    """
    parts = urlsplit(url.strip())
    written, at, host = parts.netloc.rpartition("@")
    if not at:
        return url, None
    username, _, password = written.partition(":")
    return parts._replace(netloc=host).geturl(), Login(unquote(username), unquote(password))


def proxy_login(origin: str) -> Login | None:
    """Return this proxy's login from `http_proxy` or the like. Chromium ignores that part."""
    asking = urlsplit(origin)
    for setting in urllib.request.getproxies_environment().values():
        address, login = split_login(setting if "://" in setting else f"http://{setting}")
        if login and urlsplit(address).netloc.rstrip("/").removesuffix(":80") == asking.netloc:
            return login
    return None
