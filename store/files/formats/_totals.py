"""Telling a row of totals or of units from a row that is meant to run."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

_TOTAL = re.compile(
    r"\b((grand[ -]|sub[ -]?)?tota(ls?|le|al|ux)|sum|(zwischen)?summe|gesamt\w*"
    r"|합계|총계|소계|合計|小計|合计|小计|итого)\b",
    re.IGNORECASE,
)
_IN_BRACKETS = re.compile(r"[(\[].*[)\]]")
# A number, perhaps with a sign, brackets for a minus, a currency or a unit around it.
_AMOUNT = re.compile(
    r"(?P<before>[^\w]{0,4}|[A-Z]{3} [-(]?)(?P<digits>\d[\d.,' \u00a0]{0,30})\D{0,6}"
)


def why_it_holds_totals(rows: Sequence[Mapping[str, str]]) -> str | None:
    """The reason why the last row looks like a row of totals, or None."""
    label = _label_of(rows[-1])
    if len(rows) > 1 and _TOTAL.match(re.sub(r"^\W+", "", label)):
        return f"it begins with '{label[:40]}'"
    return _why_it_is_a_sum(rows)


def place_of_a_subtotal(rows: Sequence[Mapping[str, str]]) -> int | None:
    """The index of the first row that has a word such as "Total", and sums its group of rows.

    A group begins after the last such word. It may also begin after the one before that, since a
    real row can have the word, as "Total Wine" does.
    """
    starts = [0]
    for place, row in enumerate(rows):
        if _TOTAL.search(_label_of(row)):
            groups = (rows[start : place + 1] for start in starts[-2:])
            if any(_why_it_is_a_sum(each) or _is_the_total_of_one(each) for each in groups):
                return place
            starts.append(place + 1)
    return None


def why_it_holds_units(rows: Sequence[Mapping[str, str]]) -> str | None:
    """Why the first row seems to be a second line of the header, such as "kg" over the weights."""
    first, *rest = rows
    if any(_AMOUNT.fullmatch(cell.strip()) for cell in first.values()):
        return None
    has_brackets = any(_IN_BRACKETS.fullmatch(cell.strip()) for cell in first.values())
    for name, cell in first.items():
        below = [text for row in rest if (text := row[name].strip())]
        is_a_column = len(below) >= (1 if has_brackets else 2)
        if cell.strip() and is_a_column and all(map(_AMOUNT.fullmatch, below)):
            return f"its '{name}' is '{cell.strip()[:40]}', where the other rows have numbers"
    return None


def _is_the_total_of_one(group: Sequence[Mapping[str, str]]) -> bool:
    """Whether the second of two rows repeats an amount of the first, as "Acme Total" or "Total"."""
    if len(group) != 2:
        return False
    row, total = group
    rest_of_the_label = _TOTAL.sub("", _label_of(total)).strip(" :-")
    repeats = any(_AMOUNT.fullmatch(cell) and cell == row[name] for name, cell in total.items())
    return repeats and rest_of_the_label in ("", _label_of(row))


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
