"""FROZEN. Text, placeholders, origins and digests, as version 1 reads them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

REDACTED = "[redacted]"
_NAME = r"(?:[^\W\d\U00010000-\U0010ffff])(?:[^\W\U00010000-\U0010ffff]|-){0,99}"
_PLACEHOLDER = re.compile(r"\{\{\s*(" + _NAME + r")\s*\}\}|" + re.escape("{{'{{'}}"))
_UNSEEN = re.compile("[\ue000-\uf8ff\u00ad\u200b\ufeff]")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def digest(definition: Json) -> str:
    text = json.dumps(definition, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def tidy(text: str) -> str:
    return " ".join(_UNSEEN.sub("", unicodedata.normalize("NFC", text)).split())


def placeholders(text: str) -> set[str]:
    return {name for name in _PLACEHOLDER.findall(text) if name}


def fill(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda m: values.get(m[1], m[0]) if m[1] else "{{", template)


def strings(part: Json, path: str = "") -> Iterator[tuple[str, str]]:
    for key, item in part.items():
        if isinstance(item, str):
            yield f"{path}/{key}", item
        elif isinstance(item, dict):
            yield from strings(item, f"{path}/{key}")


def origin(template: str, values: dict[str, str]) -> str | None:
    try:
        parts = urlsplit(fill(template, values).strip().replace("\\", "/"))
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not host or "{{" in host:
        return None
    host = f"[{host}]" if ":" in host else host
    suffix = "" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{host}{suffix}"


def in_scope(url: str, scope: list[str]) -> bool:
    return any(url == each or url.startswith(each + "/") for each in scope)
