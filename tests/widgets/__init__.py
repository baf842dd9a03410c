"""Real libraries from npm. `make test` installs and builds them."""

from pathlib import Path

BUILD = Path(__file__).parent / "build"
MODULES = Path(__file__).parent / "node_modules"
