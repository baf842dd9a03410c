"""Where a store is, from what a person typed. No part of a password is ever shown."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlalchemy import URL

from store.program import Code, ProgramError, needs_extra

_SERVER = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
_KEYWORDS = re.compile(r"(?:^|\s)(?:host|hostaddr|port|dbname|user|password|service)\s*=")


class Location(NamedTuple):
    """A SQLite file's `path`, or libpq's `settings` for a server."""

    label: str
    path: Path | None
    settings: dict[str, Any]


def names_a_file(location: str | None) -> bool:
    return read_location(location).path is not None


def share_like(store: Path, copy: Path) -> None:
    """Give a file that holds some of the store's content the store's owner, group and mode."""
    model = store.stat()
    with contextlib.suppress(OSError):  # only root may name an owner, and only a member a group
        if os.name == "posix":
            os.chown(copy, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)
    has_its_group = copy.stat().st_gid == model.st_gid
    with contextlib.suppress(PermissionError):  # some file systems have no modes
        copy.chmod(model.st_mode & (0o666 if has_its_group else 0o606))


def read_location(location: str | os.PathLike[str] | None) -> Location:
    text = os.fspath(location or os.environ.get("STORE_DB") or "store.db")
    if _SERVER.match(text.strip()) or (_KEYWORDS.search(text) and not Path(text).is_file()):
        return _server(text.strip())
    name = re.sub(r"^sqlite(\+\w+)?:///([^?]*).*", r"\2", text)
    like_a_url = re.search(r"://|:[^/\\]*@", name) and not Path(name).is_file()
    if name in ("", ":memory:") or like_a_url:
        raise _unreadable("The database must be a SQLite file or a postgresql:// URL.")
    path = Path(name).expanduser().absolute()
    return Location(str(path), path, {})


def _server(text: str) -> Location:
    with needs_extra("postgres"):
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict

    password = None
    if scheme := _SERVER.match(text):
        # libpq ends a password at its first @ or /, and would print the rest as a host's name.
        address, *query = re.split(r"\?(?=\w+=)", text[scheme.end() :], maxsplit=1)
        if login := re.fullmatch(r"([^:/]*):(.*)@([^@]*)", address):
            password, address = unquote(login[2]), f"{login[1].replace('@', '%40')}@{login[3]}"
        text = "?".join([f"postgresql://{address}", *query])
    try:
        settings: dict[str, Any] = conninfo_to_dict(text, password=password)
    except ProgrammingError:  # its message quotes the text
        settings = {"port": "unreadable"}
    if not re.fullmatch(r"[\d,]*", settings.get("port", "")):
        raise _unreadable(
            "The database's address cannot be read. Write it as postgresql://USER:PASSWORD@HOST:"
            "PORT/NAME, with any special character in the password percent-encoded."
        )
    port = settings.get("port", "")
    label = URL.create(
        "postgresql+psycopg",
        username=settings.get("user"),
        password=password,
        host=settings.get("host"),
        port=int(port) if port.isdigit() else None,
        database=settings.get("dbname"),
    )
    return Location(label.render_as_string(hide_password=True), None, settings)


def _unreadable(message: str) -> ProgramError:
    return ProgramError(Code.STORE_UNAVAILABLE, message)
