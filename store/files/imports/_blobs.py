"""A blob report of @playwright/test: a zip with each test's trace, and how that test ended."""

import json
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from store.files.formats import invalid
from store.files.imports._trace import DAMAGE, MALFORMED, lines_of

_REPORT = "report.jsonl"
MAX_TRACE_BYTES = 2_000_000_000  # with its pictures


def is_a_blob_report(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return _REPORT in archive.namelist()
    except DAMAGE:
        return False


def traces_in(file: Path) -> Iterator[tuple[Path, str]]:
    """Yields each trace as a temporary file, valid until the next one, with its test's status."""
    try:
        with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as private:
            for name, status in _traces_named(archive, str(file)):
                if archive.getinfo(name).file_size > MAX_TRACE_BYTES:
                    raise invalid(str(file), f"has a trace above {MAX_TRACE_BYTES:,} bytes")
                unpacked = Path(archive.extract(name, private))
                yield unpacked, status
                unpacked.unlink()
    except (OSError, *MALFORMED, *DAMAGE):
        raise invalid(str(file), "is a damaged blob report") from None


def _traces_named(archive: zipfile.ZipFile, source: str) -> list[tuple[str, str]]:
    traces: dict[str, str] = {}  # by the id of their result
    statuses: dict[str, str] = {}
    for event in map(json.loads, lines_of(archive, _REPORT, source)):
        params = event["params"] if event["method"] in ("onAttach", "onTestEnd") else {}
        result = params.get("result", params)
        id = result.get("id") or result.get("resultId")
        attached = (each for each in result.get("attachments", ()) if each["name"] == "trace")
        for each in attached:
            traces[id] = each["path"].replace("\\", "/")
        statuses[id] = result.get("status") or statuses.get(id, "")
    return [(name, statuses[id]) for id, name in traces.items()]
