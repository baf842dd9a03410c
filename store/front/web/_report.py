"""The pages as files that open from disk."""

import tempfile
from pathlib import Path
from typing import Any

from store.front.web._csv import changes_as_csv
from store.front.web._pages import TEMPLATES, Pages
from store.front.web._query import Query
from store.program import Code, ProgramError, digest_of, timestamp, writing_to
from store.repository import Repository

_MARK = ".store-report"  # lists the files, so that a later report replaces them and no others
_FILES = {
    "style": ("style", "css"),
    "picture": ("picture", "png"),
    "changes.csv": ("changes", "csv"),
}


def write_pages(repository: Repository, folder: Path) -> int:
    """Verify the store, then follow every link from the first page. Returns how many files.

    An earlier report in the folder is replaced only once the new one is whole.
    """
    queue: list[tuple[str, str, dict[str, Any]]] = []
    seen: set[str] = set()

    def link(page: str, **given: Any) -> str:
        given = {key: value for key, value in sorted(given.items()) if value}
        # File names use a digest, because a program's name may not be safe in a path.
        key = given.get("id") or (given and digest_of(ascii(given).encode())[:20])
        stem, suffix = _FILES.get(page, (page, "html"))
        file = f"{stem}-{key}.{suffix}" if key else f"{stem}.{suffix}"
        if file not in seen:
            seen.add(file)
            queue.append((file, page, given))
        return file

    pages = Pages(repository, link, live=False, csrf=None, written=timestamp())
    with writing_to(folder):
        earlier = _earlier_files(folder)
        pages.verify()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_MARK) as draft:
            link("index")
            while queue:
                file, page, given = queue.pop()
                Path(draft, file).write_bytes(_content(repository, pages, page, given))
            (folder / _MARK).write_text("\n".join(sorted(earlier | seen)), encoding="utf-8")
            for file in seen:
                Path(draft, file).replace(folder / file)
        for file in earlier - seen:
            (folder / file).unlink(missing_ok=True)
    return len(seen)


def _content(repository: Repository, pages: Pages, page: str, given: dict[str, Any]) -> bytes:
    if page == "style":
        return (TEMPLATES / "style.css").read_bytes()
    if page == "picture":
        return repository.picture(given["digest"]) or b""
    if page == "changes.csv":
        return b"".join(changes_as_csv(repository, Query(**given).wanted_changes))
    return pages.render(page, Query(**given)).encode()


def _earlier_files(folder: Path) -> set[str]:
    if (folder / _MARK).exists():
        return {Path(name).name for name in (folder / _MARK).read_text(encoding="utf-8").split()}
    if folder.exists() and any(not each.name.startswith(_MARK) for each in folder.iterdir()):
        raise ProgramError(Code.INVALID, f"{folder} is not empty. Name a new folder.")
    return set()
