"""Telling a row of totals or of units from a row that is meant to run."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

_LABEL = re.compile(
    r"\W*((grand[ -]|sub[ -]?)?tota(ls?|le|al|ux)|sum|summe|gesamt\w*|합계|총계|合計|合计|итого)\b",
    re.IGNORECASE,
)
# A number, perhaps with a sign, brackets for a minus, a currency or a unit around it.
_AMOUNT = re.compile(
    r"(?P<before>[^\w]{0,4}|[A-Z]{3} [-(]?)(?P<digits>\d[\d.,' \u00a0]{0,30})\D{0,6}"
)


def why_it_holds_totals(rows: Sequence[Mapping[str, str]]) -> str | None:
    """The reason why the last row looks like a row of totals, or None."""
    label = _label_of(rows[-1])
    if len(rows) > 1 and _LABEL.match(label):
        return f"it begins with '{label[:40]}'"
    return _why_it_is_a_sum(rows)


def place_of_a_subtotal(rows: Sequence[Mapping[str, str]]) -> int | None:
    """The index of the first row with a word such as "Total", if it also sums the rows above."""
    place = next((at for at, row in enumerate(rows) if _LABEL.match(_label_of(row))), None)
    return place if place and _why_it_is_a_sum(rows[: place + 1]) else None


def why_it_holds_units(rows: Sequence[Mapping[str, str]]) -> str | None:
    """Why the first row seems to be a second line of the header, such as "kg" over the weights."""
    first, *rest = rows
    if len(rest) < 2 or any(_AMOUNT.fullmatch(cell.strip()) for cell in first.values()):
        return None
    for name, cell in first.items():
        if cell.strip() and all(_AMOUNT.fullmatch(row[name].strip()) for row in rest):
            return f"its '{name}' is '{cell.strip()[:40]}', where every other row has a number"
    return None


def _label_of(row: Mapping[str, str]) -> str:
    return next(cell.strip() for cell in row.values() if cell.strip())


def _why_it_is_a_sum(rows: Sequence[Mapping[str, str]]) -> str | None:
    for name in rows[-1]:
        if any(_ends_with_its_sum([row[name] for row in rows], mark) for mark in ".,"):
            return f"its '{name}' is the sum of that column"
    return None


def _ends_with_its_sum(cells: list[str], decimal_mark: str) -> bool:
    total = _amount(cells[-1], decimal_mark)
    if not total:
        return False
    amounts = [each for cell in cells[:-1] if (each := _amount(cell, decimal_mark))]
    counts_up = [each.strip() for each in cells] == ["1", "2", "3"]  # as ids do
    if len(amounts) < 2 or counts_up:
        return False
    # Each cell that shows cents may have been rounded by half of one.
    is_rounded = total.as_tuple().exponent == -2
    return abs(sum(amounts) - total) <= (Decimal("0.005") * (len(amounts) + 1) if is_rounded else 0)


def _amount(cell: str, decimal_mark: str) -> Decimal | None:
    found = _AMOUNT.fullmatch(cell.strip())
    if not found or found["digits"].count(decimal_mark) > 1:
        return None
    whole, _, fraction = (
        re.sub(r"\D", "", each) for each in found["digits"].partition(decimal_mark)
    )
    sign = "-" if re.search("[-(−]", found["before"]) else ""
    return Decimal(f"{sign}{whole}.{fraction}")
