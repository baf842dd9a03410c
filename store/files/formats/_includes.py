"""Expanding `{include: FILE}`, so that a stored version depends on no other file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from store.files.formats._document import Blank, Document, Place, read_document
from store.program import MAX_STEPS

MAX_INCLUDE_DEPTH = 20
_IN_A_PART = {"steps", "params", "description", "format", "$schema"}

Origin = tuple[Document, Place]


class Whole(NamedTuple):
    """A document with its includes expanded. `origins` says where each step and parameter is."""

    document: Document
    origins: Mapping[Place, Origin]


def written_out(top: Document, drafts: Mapping[Path, bytes] = {}) -> Whole:
    if not isinstance(top.data, dict) or not isinstance(top.data.get("steps"), list):
        return Whole(top, {})
    writer = _Writer(top, drafts)
    steps = list(writer.steps_of([top]))
    data = top.data | {"steps": [each.data["steps"][place[1]] for each, place in steps]}
    if writer.params:
        data["params"] = {name: _params(each)[name] for name, each in writer.params.items()}
    origins: dict[Place, Origin] = {("steps", n): each for n, each in enumerate(steps)}
    origins |= {("params", name): (each, ("params", name)) for name, each in writer.params.items()}
    return Whole(Document(top.source, data, top.content), origins)


class _Writer:
    def __init__(self, top: Document, drafts: Mapping[Path, bytes]) -> None:
        self._drafts = drafts
        self._folder = Path(top.source).parent.resolve()
        self._read, self._count = {Path(top.source).resolve(): top}, 0
        self.params = dict.fromkeys(_params(top), top)

    def steps_of(self, chain: list[Document]) -> Iterator[Origin]:
        """`chain` leads from the program's own file to the one that is being read."""
        document = chain[-1]
        for index, step in enumerate(document.data["steps"]):
            self._count += 1
            if len(chain) > 1 and self._count > 2 * MAX_STEPS:
                cause = f"with its includes, this exceeds the limit of {MAX_STEPS:,} steps"
                raise chain[0].error(("steps",), cause)
            if isinstance(step, dict) and "include" in step:
                yield from self.steps_of([*chain, self._included(chain, index, step)])
            else:
                yield document, ("steps", index)

    def _included(self, chain: list[Document], index: int, step: dict[str, Any]) -> Document:
        def refuse(cause: str) -> Exception:
            return chain[-1].error(("steps", index), f"step {index + 1}: {cause}")

        name = step["include"]
        if len(step) > 1 or not isinstance(name, str) or not name.strip() or "\0" in name:
            raise refuse("write an include as {include: FILE}, with no other key")
        path = Path(chain[-1].source).parent / name.replace("\\", "/")
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._folder):
            raise refuse(f"{name} is outside the program's folder")
        if not os.path.isfile(real):  # noqa: PTH113
            raise refuse(f"there is no file {path} to include")
        part = self._read[real] = self._read.get(real) or read_document(path, self._drafts)
        if part in chain:
            raise refuse(f"{name} includes itself, by way of {chain[-1].source}")
        if len(chain) > MAX_INCLUDE_DEPTH:
            raise refuse(f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}")
        _assert_includable(part)
        for key, param in _params(part).items():
            first = self.params.setdefault(key, part)
            if first not in chain and (_params(first)[key] or {}) != (param or {}):
                raise refuse(
                    f"{name} and {first.source} declare '{key}' differently. Declare it here."
                )
        return part


def _assert_includable(part: Document) -> None:
    if not isinstance(part.data, dict) or not isinstance(part.data.get("steps"), list):
        raise part.error((), "an included file needs a list of steps")
    for key in () if "name" in part.data else sorted(part.data.keys() - _IN_A_PART):
        raise part.error((key,), f"only steps and params are included, so '{key}' would be lost")


def _params(document: Document) -> dict[str, Any]:
    params = document.data.get("params")
    if not isinstance(params, dict | Blank | None):
        raise document.error(("params",), "params: must be a mapping of keys to values")
    return params if isinstance(params, dict) else {}
