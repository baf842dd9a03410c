"""Telling a row of totals or of units from a row that is meant to run."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

_TOTAL = re.compile(
    r"\b((grand[ -]|sub[ -]?)?tota(ls?|le|al|ux)|sum|(zwischen)?summe|gesamt\w*|ergebnis"
    r"|합계|총계|소계|合計|小計|合计|小计|итого)\b",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"([(\[].*[)\]])?")  # an empty cell, or a hint such as "(name)"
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
        if label := next(filter(_TOTAL.search, row.values()), None):
            group, longer = (rows[start : place + 1] for start in (starts[-1], starts[-2:][0]))
            if _why_it_is_a_sum(group, is_labelled=_names_its_group(label, group[:-1])):
                return place
            if _why_it_is_a_sum(longer):
                return place
            starts.append(place + 1)
    return None


def why_it_holds_units(rows: Sequence[Mapping[str, str]]) -> str | None:
    """Why the first row seems to be a second line of the header, such as "kg" over the weights."""
    first, *rest = rows
    if any(_AMOUNT.fullmatch(cell.strip()) for cell in first.values()):
        return None
    has_no_value = any(_NO_VALUE.fullmatch(cell.strip()) for cell in first.values())
    for name, cell in first.items():
        below = [text for row in rest if (text := row[name].strip())]
        is_a_column = len(below) >= (1 if has_no_value else 2)
        if cell.strip() and is_a_column and all(map(_AMOUNT.fullmatch, below)):
            return f"its '{name}' is '{cell.strip()[:40]}', where the other rows have numbers"
    return None


def _names_its_group(label: str, above: Sequence[Mapping[str, str]]) -> bool:
    """Whether the label is only a word such as "Subtotal", or adds a cell of the row above."""
    rest = _TOTAL.sub("", label)
    names = (cell.strip() for row in above[-1:] for cell in row.values())
    return not re.search(r"\w", rest) or any(len(name) > 1 and name in rest for name in names)


def _label_of(row: Mapping[str, str]) -> str:
    return next(cell.strip() for cell in row.values() if cell.strip())


def _why_it_is_a_sum(rows: Sequence[Mapping[str, str]], *, is_labelled: bool = False) -> str | None:
    for name in rows[-1]:
        cells = [row[name] for row in rows]
        if any(_ends_with_its_sum(cells, mark, is_labelled=is_labelled) for mark in ".,"):
            return f"its '{name}' is the sum of that column"
    return None


def _ends_with_its_sum(cells: list[str], decimal_mark: str, *, is_labelled: bool) -> bool:
    """Without a label that says so, a sum that could well be chance does not count."""
    total = _amount(cells[-1], decimal_mark)
    amounts = [e for cell in cells[:-1] if (e := _amount(cell, decimal_mark)) is not None]
    if total is None or not amounts:
        return False
    counts_up = [each.strip() for each in cells] == ["1", "2", "3"]  # as ids do
    may_be_chance = not total or counts_up or sum(map(bool, amounts)) < 2
    if may_be_chance and not is_labelled:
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
