"""Text that is safe to show. It needs no pydantic, so a browser can launch before that loads."""

import re

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NEGATIVE_NUMBER = re.compile(r" *-[.,]?[0-9]+([.,' \u00a0][0-9]+)*([eE][-+]?[0-9]+)? *%?")


def printable(text: str) -> str:
    """Escape the characters with which text could control a terminal or reorder what it shows."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def inert(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula.

    A negative number is left as it is.
    """
    starts_like_one = cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return "'" + cell if starts_like_one and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
