"""The pages as files that open from disk."""

from pathlib import Path
from typing import Any

from store.program._errors import ProgramError, writing_to
from store.program._model import digest_of, timestamp
from store.repository._repository import Repository
from store.web._pages import TEMPLATES, Pages, Query

_MARK = ".store-report"  # lists the files, so that a later report replaces them and no others


def write_report(repository: Repository, folder: Path) -> int:
    """Follow every link from the first page. Returns how many files that gives."""
    queue: list[tuple[str, str, dict[str, Any]]] = []
    seen: set[str] = set()

    def link(page: str, **given: Any) -> str:
        given = {key: value for key, value in sorted(given.items()) if value}
        # A program's name never becomes a file's.
        key = given.get("id") or (given and digest_of(ascii(given).encode())[:20])
        suffix = {"style": "css", "picture": "png"}.get(page, "html")
        file = f"{page}-{key}.{suffix}" if key else f"{page}.{suffix}"
        if file not in seen:
            seen.add(file)
            queue.append((file, page, given))
        return file

    pages = Pages(repository, link, live=False, csrf=None, written=timestamp())
    with writing_to(folder):
        _clear(folder)
        link("index")
        with (folder / _MARK).open("w", encoding="utf-8") as mark:
            while queue:
                file, page, given = queue.pop()
                print(file, file=mark)
                (folder / file).write_bytes(_content(repository, pages, page, given))
    return len(seen)


def verdict_of(repository: Repository) -> tuple[bool, str]:
    try:
        return True, f"All {repository.verify():,} records were verified."
    except ProgramError as error:
        return False, error.message


def _content(repository: Repository, pages: Pages, page: str, given: dict[str, Any]) -> bytes:
    if page == "style":
        return (TEMPLATES / "style.css").read_bytes()
    if page == "picture":
        return repository.picture(given["digest"]) or b""
    extra = {"verdict": verdict_of(repository)} if page == "ledger" and not given else {}
    return pages.render(page, Query(**given), **extra).encode()


def _clear(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / _MARK).exists():
        for name in (folder / _MARK).read_text(encoding="utf-8").split():
            (folder / Path(name).name).unlink(missing_ok=True)
    elif any(folder.iterdir()):
        raise ProgramError("PROGRAM_INVALID", f"{folder} is not empty. Name a new folder.")
