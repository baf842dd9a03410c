"""The records of a batch of rows. docs/storage.md says in which order they may come."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from store.program import Count, Digest, Label, Model, Time

RowNumber = Annotated[int, Field(ge=1, le=10_000_000)]
Ranges = tuple[tuple[RowNumber, RowNumber], ...]  # the first and last number of each


def as_ranges(numbers: Iterable[int]) -> Ranges:
    """Turn ascending numbers into ranges: 3, 17, 18, 19 gives ((3, 3), (17, 19))."""
    ranges = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        neighbours = [number for _, number in pairs]
        ranges.append((neighbours[0], neighbours[-1]))
    return tuple(ranges)


def numbers_in(ranges: Ranges) -> Iterator[int]:
    for first, last in ranges:
        yield from range(first, last + 1)


def ranges_in_words(ranges: Ranges, limit: int | None = 200) -> str:
    """Write row numbers as --only-rows takes them, such as 3,17-20, in `limit` characters."""
    text = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in ranges)
    if limit is None or len(text) <= limit:
        return text
    return text[:limit].rpartition(",")[0] + " and more"


def count_of(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


class _OfABatch(Model):
    at: Time
    rules: Count = 1
    batch: Label


class BatchEntry(_OfABatch):
    """A new batch of `size` rows. `columns` and `separator` are those of its file.

    With `omits_defaults`, its rows lack each value that was its parameter's default. Schema 0005
    stored rows in that way.
    """

    type: Literal["batch"]
    program: Label
    size: Count
    columns: tuple[str, ...] = ()
    separator: str = ","
    omits_defaults: bool = False
    actor: Label
    reason: str = ""


class RowsEntry(_OfABatch):
    """Some rows of the batch: the number of each, and the digest of its `RowValues`."""

    type: Literal["rows"]
    rows: Annotated[tuple[tuple[RowNumber, Digest], ...], Field(min_length=1)]


class ChoiceEntry(_OfABatch):
    """From here on, each of `rows` may start once, and no other row may.

    `named` has the rows that a person asked for by number.
    """

    type: Literal["choice"]
    rows: Ranges = ()
    named: Ranges = ()
    actor: Label
    reason: str = ""


class StartEntry(_OfABatch):
    """The run `run_id` is about to do this row. Only an upgrade sets `wrote`."""

    type: Literal["start"]
    row: RowNumber
    run_id: str
    wrote: bool = False


class EndEntry(_OfABatch):
    """Every chosen row has started, or else the batch was `abandoned`."""

    type: Literal["end"]
    abandoned: bool = False
    actor: Label
    reason: str = ""


class RowValues(Model):
    """A row's parameters, which can be erased. The `salt` hides them once they are.

    `key` is the digest of the values as they were given, by which a file is recognised. If they are
    `cleaned`, a token or a secret was taken out, so the row can run only from its file.
    """

    salt: str
    key: Digest
    values: dict[str, str] = Field(default_factory=dict)
    cleaned: bool = False


BatchRecord = BatchEntry | RowsEntry | ChoiceEntry | StartEntry | EndEntry
