import datetime
from pathlib import Path

import openpyxl
import pytest

from store.files.formats._cell_formats import UnknownFormat, as_shown
from store.files.formats._rows import read_rows
from tests.builders import refused

MOMENT = datetime.datetime(2026, 3, 7, 14, 5, 9)
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"_);_(@_)'


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1200.0, "General", "1200"),
        (4006381333931, "General", "4006381333931"),
        (123, "00000", "00123"),
        (12.5, "0.00", "12.50"),
        (2.675, "0.00", "2.68"),
        (2.5, "0", "3"),
        (-1234567.891, "#,##0.00", "-1,234,567.89"),
        (-0.001, "0.00", "0.00"),
        (0.075, "0.0%", "7.5%"),
        (9.9, "#,##0.00\\ [$€-407]", "9.90 €"),
        (-5, "#,##0_);[Red](#,##0)", "(5)"),
        (1234.5, ACCOUNTING, "$1,234.50"),
        (0, ACCOUNTING, "$-"),
        ("0042", '"INV-"@', "INV-0042"),
        (" as typed ", ACCOUNTING, " as typed "),
        (MOMENT, "[$-409]h:mm\\ AM/PM;@", "2:05 PM"),
        (True, "General", "TRUE"),
        ("1 High St_x000D_\nLeeds", "General", "1 High St\nLeeds"),
        (MOMENT, "yyyy\\-mm\\-dd", "2026-03-07"),
        (MOMENT, "d.m.yy;@", "7.3.26"),
        (MOMENT, "dd/mm/yyyy hh:mm:ss", "07/03/2026 14:05:09"),
        (MOMENT.time(), "h:mm AM/PM", "2:05 PM"),
    ],
)
def test_a_cell_is_the_text_that_it_shows(value, number_format, shown):
    assert as_shown(value, number_format) == shown


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        (MOMENT, "mm-dd-yy"),
        (MOMENT, "d-mmm-yy"),
        (MOMENT, "[$-F800]dddd"),
        (1234567890123456, "General"),
        (-12.5, "0.00;[Red]0.00"),
        (1500, "0.00E+00"),
        (1500, "#,##0,"),
        (1500, "0.0,"),
        (1.5, "# ?/?"),
        (5551234, "000-0000"),
        (5, "[>100]0;0.0"),
    ],
)
def test_a_format_that_could_be_misread_is_refused(value, number_format):
    with pytest.raises(UnknownFormat):
        as_shown(value, number_format)


def read(change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "on another sheet"])
    sheet = book.create_sheet("March")
    for row in (["Orders of", MOMENT], [], ["Who", "what"], ["Ann", 7], ["007", 12.5]):
        sheet.append(row)
    sheet["B1"].number_format, sheet["B5"].number_format = "mm-dd-yy", "0.00"
    change(sheet)
    book.save("rows.xlsx")
    return read_rows(Path("rows.xlsx"), ["who", "what"]).rows


def test_the_sheet_with_the_header_is_read_below_its_title():
    assert read() == {4: {"who": "Ann", "what": "7"}, 5: {"who": "007", "what": "12.50"}}


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda sheet: sheet.append(["Cy", "=B4*2"]), "B6 has a formula, and no saved result"),
        (lambda sheet: sheet.append(["Cy", "#N/A"]), "B6 shows the error"),
        (lambda sheet: sheet.append(["All", 19.5]), "row 6 seems to hold totals"),
        (lambda sheet: setattr(sheet.row_dimensions[4], "hidden", True), "row 4 is hidden"),
        (lambda sheet: sheet.column_dimensions.group("B", "D", hidden=True), "column B is hidden"),
        (lambda sheet: sheet.merge_cells("B4:B5"), "B4:B5 are merged"),
        (
            lambda sheet: [sheet.append(row) for row in (["Subtotal", 19.5], ["Cy", 4])],
            "row 6 seems to hold a subtotal",
        ),
        (lambda sheet: sheet.parent.copy_worksheet(sheet), "both have rows"),
    ],
)
def test_a_workbook_that_could_be_misread_is_refused(change, told):
    with refused("PROGRAM_INVALID") as caught:
        read(change)
    assert told in caught.value.message


def test_a_damaged_workbook_is_refused():
    Path("rows.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with refused("PROGRAM_INVALID"):
        read_rows(Path("rows.xlsx"), ["who"])
