"""Reading a recording, in whichever format it is."""

import os
from pathlib import Path

from pydantic import ValidationError

from store.files.formats import invalid, parse_json, read_bytes
from store.files.imports._blobs import is_a_blob_report
from store.files.imports._draft import Recording
from store.files.imports._recorder import RecorderFile
from store.files.imports._side import SideFile
from store.files.imports._suites import HOW_TO_TRACE, recording_of, recordings_in

_SCRIPTS = (".py", ".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cjs", ".java", ".cs")


def read_recordings(path: str | os.PathLike[str]) -> list[Recording]:
    """Each test of a Playwright trace or a folder of them, of a Recorder file or of a Selenium IDE
    project. Nothing is run.
    """
    file = Path(path)
    if file.is_dir() or is_a_blob_report(file):
        return recordings_in(file)
    if file.suffix.lower() == ".zip":
        return [recording_of([file], file)]
    if file.suffix.lower() in _SCRIPTS:
        raise invalid(str(file), f"is a script. {HOW_TO_TRACE}")
    data = parse_json(read_bytes(file), str(file))
    if not isinstance(data, dict) or not data.keys() & {"tests", "steps"}:
        raise invalid(str(file), "is neither a Recorder file nor a Selenium IDE project")
    if "name" in data and "tests" not in data and "title" not in data:
        raise invalid(str(file), "looks like a program. Use `store add`.")
    try:
        parsed = (SideFile if "tests" in data else RecorderFile).model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(p + 1) if isinstance(p, int) else p for p in first["loc"][:5])
        raise invalid(str(file), f"{place}: {first['msg']}") from None
    return parsed.recordings(file.stem)
