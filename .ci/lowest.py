"""Prints constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
optional = project["optional-dependencies"]
extras = (each for name, each in optional.items() if name not in ("test", "dev"))
for requirement in [*project["dependencies"], *(each for extra in extras for each in extra)]:
    if lowest := re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement):
        print(f"{lowest[1]}=={lowest[2]}")
