"""An archive as a bag of plain JSON, and back. `bag_readme.md` describes the files."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import rfc8785
from sqlalchemy.exc import DBAPIError, IntegrityError

from store.program import (
    PRODUCT_VERSION,
    Code,
    Fingerprints,
    Model,
    Program,
    ProgramError,
    digest_of,
    timestamp,
)
from store.repository.archive._bagit import BagWriter, damaged_bag, validate
from store.repository.archive._checkpoint import read_checkpoint
from store.repository.archive._proofs import checkpoint_of
from store.repository.archive._verify import Progress
from store.repository.database._database import Damaged
from store.repository.ledger._batch_entries import RowValues
from store.repository.ledger._blobs import each_picture, put_picture
from store.repository.ledger._entries import (
    Entry,
    Evidence,
    VersionEntry,
    entry_adapter,
    named_content,
    parse_entry,
)
from store.repository.ledger._ledger import PAGE, Ledger

T = TypeVar("T")

_FORMATS = ("1", "2")
# Content is kept as lines in a few large files, since a million small files would be slow.
_MODELS: dict[str, type[Model]] = {
    "definitions": Program,
    "fingerprints": Fingerprints,
    "evidence": Evidence,
    "rows": RowValues,
}
_RECORDS_PER_FILE = 20 * PAGE


def write_bag(ledger: Ledger, folder: Path, progress: Progress | None) -> None:
    """Write the bag in a draft folder, and give it its name only once it is complete."""
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.part")
    bag = BagWriter(draft)
    try:
        bag.add("README.md", [(Path(__file__).parent / "bag_readme.md").read_bytes()])
        bag.add("checkpoint.txt", [checkpoint_of(ledger).note().encode()])
        schemas = {
            kind.replace("definitions", "definition"): model.model_json_schema()
            for kind, model in _MODELS.items()
        }
        for name, schema in (schemas | {"record": entry_adapter().json_schema()}).items():
            bag.add(f"schemas/{name}.json", [json.dumps(schema, indent=2).encode()])
        bodies = ledger.every_body()
        for first in range(0, ledger.size, _RECORDS_PER_FILE):
            seqs = range(first, min(first + _RECORDS_PER_FILE, ledger.size))
            _write_records(ledger, bag, seqs, islice(bodies, len(seqs)))
            if progress:
                progress(seqs.stop, ledger.size)
        for digest, png in each_picture(ledger.connection):
            bag.add(f"pictures/{digest[:2]}/{digest}.png", [png])
        bag.seal(
            {
                "Bag-Software-Agent": f"program-store {PRODUCT_VERSION}",
                "Bagging-Date": timestamp()[:10],
                "Program-Store-Format": _FORMATS[-1],
            }
        )
        draft.replace(folder)
    finally:
        bag.close()
        shutil.rmtree(draft, ignore_errors=True)


def _write_records(ledger: Ledger, bag: BagWriter, seqs: range, bodies: Iterator[bytes]) -> None:
    named: dict[str, str] = {}

    def lines() -> Iterator[bytes]:
        for seq, body in zip(seqs, bodies, strict=True):
            named.update(named_content(parse_entry(seq, body)))
            yield body + b"\n"

    bag.add(f"records/{seqs.start:012}.jsonl", lines())
    for kind in _MODELS:
        digests = [digest for digest, its in named.items() if its == kind]
        bag.add(f"{kind}/{seqs.start:012}.jsonl", _content_lines(ledger, digests))


def _content_lines(ledger: Ledger, digests: list[str]) -> Iterator[bytes]:
    for page in _pages(digests):
        with ledger.blobs.fetched(page):
            contents = [(digest, ledger.blobs.find(digest)) for digest in page]
        yield from (_line(digest, content) for digest, content in contents if content)


def load_bag(ledger: Ledger, folder: Path, progress: Progress | None) -> None:
    """Append the bag's records to an empty ledger. The caller verifies before it commits."""
    validate(folder)
    try:
        info = (folder / "bag-info.txt").read_bytes().splitlines()
        if not any(f"Program-Store-Format: {each}".encode() in info for each in _FORMATS):
            message = f"{folder} is not from `store export`, or is from a newer release."
            raise ProgramError(Code.STORE_TOO_NEW, message)
        head = read_checkpoint((folder / "data/checkpoint.txt").read_text(encoding="utf-8"))
        latest: dict[str, str] = {}
        for file in sorted((folder / "data/records").glob("*.jsonl")):
            _load_records(ledger, file, latest)
            if progress:
                progress(ledger.size, head.size)
        for file in folder.glob("data/pictures/*/*.png"):
            put_picture(ledger.connection, file.read_bytes())
    except OSError as error:
        raise damaged_bag(f"{error.filename}: {error.strerror}") from None
    except (ValueError, Damaged):
        raise damaged_bag("its checkpoint or a picture cannot be read") from None
    except DBAPIError as error:
        if not isinstance(error, IntegrityError) and "history only grows" not in str(error):
            raise
        raise damaged_bag(f"a record before {ledger.size} repeats an earlier one") from None
    if head[1:] != (ledger.size, ledger.frontier.root()):
        raise damaged_bag("its records are not those of its own checkpoint")


def _load_records(ledger: Ledger, file: Path, latest: dict[str, str]) -> None:
    """Append one file of records, and store the content that they name.

    `latest` has each program's last definition, against which its next one is compressed.
    """
    named: dict[str, str] = {}
    programs: dict[str, str] = {}
    for page in _pages(_lines(file)):
        records = [
            (_canonical_entry(seq, body), body) for seq, body in enumerate(page, ledger.size)
        ]
        for entry, _ in records:
            named |= named_content(entry)
            if isinstance(entry, VersionEntry):
                programs[entry.digest] = entry.program
        ledger.append_all(records)
    for kind in _MODELS:
        path = file.parent.parent / kind / file.name
        for page in _pages(_lines(path) if path.exists() else ()):
            contents = []
            for line in page:
                content = line.partition(b'"value":')[2][:-1]
                digest = digest_of(content)
                if line + b"\n" != _line(digest, content) or named.pop(digest, None) != kind:
                    raise damaged_bag(f"{kind}/{file.name} has a line that no record names")
                contents.append((content, latest.get(programs.get(digest, ""))))
                if digest in programs:
                    latest[programs[digest]] = digest
            ledger.blobs.put_all(contents)


def _canonical_entry(seq: int, body: bytes) -> Entry:
    """Parse a record, and raise unless its bytes are canonical.

    Other bytes, such as JSON with a repeated key, could be read in two ways.
    """
    with contextlib.suppress(ValueError, RecursionError, Damaged):
        entry = parse_entry(seq, body)
        if entry.canonical() == body or rfc8785.dumps(json.loads(body)) == body:
            return entry
    raise damaged_bag(f"record {seq} is not a canonical record")


def _pages(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, PAGE)):
        yield page


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (line.removesuffix(b"\n") for line in file)


def _line(digest: str, content: bytes) -> bytes:
    return b'{"digest":"%b","value":%b}\n' % (digest.encode(), content)
