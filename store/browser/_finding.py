"""Where Chromium or Chrome is installed."""

import os
import shutil
from pathlib import Path

_ON_THE_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_ON_MACOS = (
    "Google Chrome.app/Contents/MacOS/Google Chrome",
    "Chromium.app/Contents/MacOS/Chromium",
)
_ON_WINDOWS = ("Google/Chrome/Application/chrome.exe", "Chromium/Application/chrome.exe")
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")


def find_chromium() -> str | None:
    if setting := os.environ.get("STORE_BROWSER"):
        return shutil.which(setting) or setting
    # Unlike `Path.expanduser`, this does not raise for a user who has no home folder.
    applications = (Path("/Applications"), Path(os.path.expanduser("~/Applications")))  # noqa: PTH111
    programs = [Path(os.environ[name]) for name in _WINDOWS_FOLDERS if name in os.environ]
    places = [
        *_ON_THE_PATH,
        *(str(folder / name) for folder in applications for name in _ON_MACOS),
        *(str(folder / name) for folder in programs for name in _ON_WINDOWS),
    ]
    return next(filter(None, map(shutil.which, places)), None)
