"""Telling a row of totals or of units from a row that is meant to run."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal

# What suggests that a row is a total: a word such as "Total" in it, or a label for its group.
_Hint = Literal["word", "label"] | None

_TOTAL = re.compile(
    r"\b((grand[ -]|sub[ -]?)?tota(ls?|le|al|ux)|sum|(zwischen)?summe|gesamt\w*|ergebnis"
    r"|합계|총계|소계|合計|小計|合计|小计|итого)\b",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"\W*((grand[ -]|sub[ -]?)total|zwischensumme|소계|小計|小计)\b", re.I)
_GROUP_STARTS = 4
_CENT = Decimal("0.01")
_MOST_ROUNDING = Decimal("0.05")  # as a share of the total, so that 1 is not taken for 1 + 1
_NO_VALUE = re.compile(r"([(\[].*[)\]])?")  # an empty cell, or a hint such as "(name)"
# A number, perhaps with a sign, brackets for a minus, a currency or a unit around it.
_AMOUNT = re.compile(
    r"(?P<before>[^\w]{0,4}|([A-Z]{3} |-?[A-Z]{1,2}\$ ?|(kr|Rs|Fr)\.? ?)[-(]?)"
    r"(?P<digits>\d[\d.,' \u00a0]{0,30})\D{0,6}"
)


def why_it_holds_totals(rows: Sequence[Mapping[str, str]]) -> str | None:
    """The reason why the last row looks like a row of totals, or None."""
    label = _label_of(rows[-1])
    words = re.sub(r"^\W+|\W+$", "", label)
    is_named = any(each.start() == 0 or each.end() == len(words) for each in _TOTAL.finditer(words))
    if len(rows) > 1 and is_named:
        return f"it begins with '{label[:40]}'"
    return _why_it_is_a_sum(rows, None)


def find_a_subtotal(rows: Sequence[Mapping[str, str]]) -> tuple[int, str] | None:
    """Return the index of the first row that seems to be a subtotal, and the reason.

    A word such as "Subtotal" is enough if it begins the row or fills a cell. A real row can have
    the word "Total", as "Total Wine" does, so such a row must also have the sum of a group.
    """
    # A group begins at the top or after a "Total". The last of those may have been a real row, so
    # a few earlier ones are tried too.
    starts = deque([0], maxlen=_GROUP_STARTS)
    for place, row in enumerate(rows):
        label = next(filter(_TOTAL.search, row.values()), "").strip()
        if not label:
            continue
        says = f"it says '{label[:40]}'"
        if _SUBTOTAL.match(_label_of(row)) or _SUBTOTAL.fullmatch(re.sub(r"\W+$", "", label)):
            return place, says
        for start in starts:
            # A total in the first row sums the rows below it.
            group = [*(rows[start:place] if place else rows[1:]), row]
            is_labelled = start == starts[-1] and _labels_its_group(label, group)
            if reason := _why_it_is_a_sum(group, "label" if is_labelled else "word"):
                return place, f"{says}, and {reason}"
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


def _labels_its_group(label: str, group: Sequence[Mapping[str, str]]) -> bool:
    """Whether the label is a "Total" that begins its row, or an "Acme Total" below "Acme"."""
    rest = _TOTAL.sub("", label)
    if not re.search(r"\w", rest):
        return label == _label_of(group[-1])
    above = (cell.strip() for row in group[-2:-1] for cell in row.values())
    return any(len(cell) > 1 and cell in rest for cell in above)


def _label_of(row: Mapping[str, str]) -> str:
    return next(cell.strip() for cell in row.values() if cell.strip())


def _why_it_is_a_sum(rows: Sequence[Mapping[str, str]], hint: _Hint) -> str | None:
    for name in rows[-1]:
        cells = [row[name] for row in rows]
        if any(_ends_with_its_sum(cells, mark, hint) for mark in ".,"):
            return f"its '{name}' is the sum of that column, or within rounding of it"
    return None


def _ends_with_its_sum(cells: list[str], decimal_mark: str, hint: _Hint) -> bool:
    """Without a label that says so, a sum that could well be chance does not count."""
    total = _amount(cells[-1], decimal_mark)
    if total is None:
        return False
    amounts = [e for cell in cells[:-1] if (e := _amount(cell, decimal_mark)) is not None]
    if not amounts:
        return False
    counts_up = [each.strip() for each in cells] == ["1", "2", "3"]  # as ids do
    may_be_chance = not total or counts_up or sum(map(bool, amounts)) < 2
    if may_be_chance and hint != "label":
        return False

    # Each cell may have been rounded by half of its last digit. With no hint, only cents may.
    last_digit = Decimal(1).scaleb(min(int(each.as_tuple().exponent) for each in (total, *amounts)))
    if total.as_tuple().exponent == -2:  # a total in cents may sum cells with more digits
        last_digit = _CENT
    may_be_rounded = hint is not None or last_digit == _CENT
    slack = last_digit / 2 * (len(amounts) + 1) if may_be_rounded else 0
    return abs(sum(amounts) - total) <= min(slack, abs(total) * _MOST_ROUNDING + _CENT)


def _amount(cell: str, decimal_mark: str) -> Decimal | None:
    found = _AMOUNT.fullmatch(cell.strip())
    if not found or found["digits"].count(decimal_mark) > 1:
        return None
    whole, _, fraction = (
        re.sub(r"\D", "", each) for each in found["digits"].partition(decimal_mark)
    )
    sign = "-" if re.search("[-(−]", found["before"]) or re.search(r"\d-$", cell.strip()) else ""
    return Decimal(f"{sign}{whole}.{fraction}")
