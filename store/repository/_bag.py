"""An archive as a bag of plain JSON, and back. `bag_readme.md` describes the files."""

import json
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from store.program._definition import Program
from store.program._element import Fingerprints
from store.program._errors import ProgramError
from store.program._model import PRODUCT_VERSION, Model, digest_of, timestamp
from store.repository import _blobs
from store.repository._bagit import BagWriter, damaged_bag, validate
from store.repository._checkpoint import Checkpoint, read_checkpoint
from store.repository._database import Session
from store.repository._entries import (
    Entry,
    RepairEntry,
    RunEntry,
    VersionEntry,
    entry_adapter,
    pictures_of,
)
from store.repository._ledger import PAGE, Writer, body_of, read_range
from store.repository._verify import Progress

_FORMAT = "1"
# Lines of a few large files: a million small ones are slow to write, read and keep.
_MODELS: dict[str, type[Model]] = {"definitions": Program, "fingerprints": Fingerprints}
_RECORDS_PER_FILE = 20 * PAGE


def write_bag(session: Session, folder: Path, head: Checkpoint, progress: Progress | None) -> None:
    """The bag appears under its name only once it is whole."""
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.part")
    bag = BagWriter(draft)
    try:
        bag.add("README.md", [(Path(__file__).parent / "bag_readme.md").read_bytes()])
        bag.add("checkpoint.txt", [head.note().encode()])
        schemas = {
            "record": entry_adapter().json_schema(),
            "definition": Program.model_json_schema(),
            "fingerprints": Fingerprints.model_json_schema(),
        }
        for name, schema in schemas.items():
            bag.add(f"schemas/{name}.json", [json.dumps(schema, indent=2).encode()])
        for first in range(0, head.size, _RECORDS_PER_FILE):
            end = min(first + _RECORDS_PER_FILE, head.size)
            named: dict[str, dict[str, None]] = defaultdict(dict)
            bag.add(f"records/{first:012}.jsonl", _record_lines(session, first, end, named))
            for kind in _MODELS:
                lines = (_line(digest, _blobs.get(session, digest)) for digest in named[kind])
                bag.add(f"{kind}/{first:012}.jsonl", lines)
            for name, digest in ((_picture_name(each), each) for each in named["pictures"]):
                if not bag.has(name) and (png := _blobs.get_picture(session, digest)) is not None:
                    bag.add(name, [png])
            if progress:
                progress(end, head.size)
        bag.seal(
            {
                "Bag-Software-Agent": f"program-store {PRODUCT_VERSION}",
                "Bagging-Date": timestamp()[:10],
                "Program-Store-Format": _FORMAT,
            }
        )
        draft.replace(folder)
    finally:
        bag.close()
        shutil.rmtree(draft, ignore_errors=True)


def _record_lines(
    session: Session, first: int, end: int, named: dict[str, dict[str, None]]
) -> Iterator[bytes]:
    """Fills `named` with the digests of each kind, in the order in which they first come."""
    for start in range(first, end, PAGE):
        for row in read_range(session, start, min(start + PAGE, end) - 1):
            body = body_of(*row[:3])
            for kind, digest, _ in _named_content(entry_adapter().validate_json(body)):
                named[kind][digest] = None
            yield body + b"\n"


def _line(digest: str, content: bytes) -> bytes:
    return b'{"digest":"%b","value":%b}\n' % (digest.encode(), content)


def load_bag(writer: Writer, folder: Path, progress: Progress | None) -> None:
    """Append the bag's records to an empty ledger. The caller verifies before it commits."""
    validate(folder)
    try:
        info = (folder / "bag-info.txt").read_bytes().splitlines()
        if f"Program-Store-Format: {_FORMAT}".encode() not in info:
            raise ProgramError(
                "STORE_TOO_NEW",
                f"{folder} is not from `store export`, or is from a newer release.",
            )
        head = read_checkpoint((folder / "data/checkpoint.txt").read_text(encoding="utf-8"))
        latest: dict[tuple[str, str], str] = {}
        for file in sorted((folder / "data/records").glob("*.jsonl")):
            _load_records(writer, file, latest)
            if progress:
                progress(writer.frontier.size, head.size)
    except OSError as error:
        raise damaged_bag(f"{error.filename}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise damaged_bag(f"record {writer.frontier.size} is not a canonical record") from None
    except writer.session.database.engine.dialect.loaded_dbapi.IntegrityError:
        raise damaged_bag(f"record {writer.frontier.size - 1} repeats an earlier one") from None
    if head[1:] != (writer.frontier.size, writer.frontier.root()):
        raise damaged_bag("its records are not those of its own checkpoint")
    writer.finish()


def _load_records(writer: Writer, file: Path, latest: dict[tuple[str, str], str]) -> None:
    """`latest` holds each program's last content of each kind, which the next one will be like."""
    import rfc8785

    data, session, seen = file.parent.parent, writer.session, set[tuple[str, str]]()
    with ExitStack() as stack:
        records, *others = (
            stack.enter_context((data / kind / file.name).open("rb"))
            for kind in ("records", *_MODELS)
        )
        lines = dict(zip(_MODELS, others, strict=True))
        for body in (line.removesuffix(b"\n") for line in records):
            # Bytes that are not canonical, with a repeated key say, could mean two things.
            if rfc8785.dumps(json.loads(body)) != body:
                raise ValueError
            entry = entry_adapter().validate_json(body)
            for kind, digest, program in _named_content(entry):
                if kind == "pictures":
                    _load_picture(session, data / _picture_name(digest))
                elif (kind, digest) not in seen:
                    seen.add((kind, digest))
                    content = _content(lines[kind].readline(), kind, digest)
                    last = latest.get((kind, program))
                    like = _blobs.load(session, last) if last else None
                    latest[kind, program] = _blobs.put(session, content, like)
            writer.append(entry, body)
        if any(each.readline() for each in others):
            raise damaged_bag(f"content beside {file.name} is named by no record")


def _content(line: bytes, kind: str, digest: str) -> bytes:
    content = line.partition(b'"value":')[2][:-2]
    if line != _line(digest, content) or digest_of(content) != digest:
        raise damaged_bag(f"{digest} is missing or altered in {kind}")
    _MODELS[kind].model_validate_json(content)
    return content


def _load_picture(session: Session, path: Path) -> None:
    if path.exists():  # if not, verification asks whether it was pruned
        if digest_of(png := path.read_bytes()) != path.stem:
            raise damaged_bag(f"{path.name} does not match its digest")
        _blobs.put_picture(session, png)


def _named_content(entry: Entry) -> list[tuple[str, str, str]]:
    if isinstance(entry, VersionEntry):
        return [("definitions", entry.digest, entry.program)]
    if isinstance(entry, RunEntry) and entry.fingerprints:
        return [("fingerprints", entry.fingerprints, entry.run.program)]
    if isinstance(entry, RepairEntry):
        return [("pictures", digest, entry.program) for digest in pictures_of(entry.repair)]
    return []


def _picture_name(digest: str) -> str:
    return f"pictures/{digest[:2]}/{digest}.png"
