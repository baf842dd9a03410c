"""Reading a recording, in whichever format it is."""

import os
from pathlib import Path

from pydantic import ValidationError

from store.formats import invalid, parse_json, read_bytes
from store.importers._draft import Recording
from store.importers._recorder import RecorderFile
from store.importers._side import SideFile


def read_recordings(path: str | os.PathLike[str]) -> list[Recording]:
    """Each test of a Chrome DevTools Recorder file or a Selenium IDE project. Nothing is run."""
    file = Path(path)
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
