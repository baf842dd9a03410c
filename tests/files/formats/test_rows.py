import csv
import io
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from store import ProgramError
from store.files.formats._rows import read_rows
from store.files.formats._totals import why_it_holds_units

NAMES = ("who", "what")
CELLS = st.text("a0 ,;\t\"'\n=é한", min_size=1).filter(str.strip)


def read(content):
    Path("rows.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_rows(Path("rows.csv"), NAMES).rows


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_come_back_as_they_were_saved(rows, separator, newline, encoding, quoting):
    assume(not why_it_holds_units([dict(zip(NAMES, row, strict=True)) for row in rows]))
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(
        [NAMES, *rows]
    )
    found = read(file.getvalue().encode(encoding))
    assert found == {n: dict(zip(NAMES, row, strict=True)) for n, row in enumerate(rows, 2)}


@pytest.mark.parametrize(
    "text",
    [
        "Who , WHAT\nAnn, 007\n",
        "who,what,,\nAnn,007,,\n,,,\n\n",
        "sep=;\r\nwho;what\rAnn;007",
        "what|who\n007|Ann",
    ],
)
def test_a_file_as_people_type_it_is_the_same(text):
    assert read(text) == {2: {"who": "Ann", "what": "007"}}


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("who,waht\na,b", "Did you mean 'what'"),
        ("who,Who\na,b", "there twice"),
        ("who,what\na,b\nc", "row 3 has 1 cells"),
        ("who\nLee, Bo", "under no header"),
        ('who,what\n"a,b\nc,d', "Check its quotes"),
        ("Who\nwho\nAnn", "repeats the header"),
        ("who,what\n", "has no rows"),
        ("who\nJürgen".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, told):
    with pytest.raises(ProgramError) as raised:
        read(content)
    assert told in raised.value.message


@pytest.mark.parametrize(
    "rows",
    [
        "Ann;1\nTotal amount;5",
        "Ann;10\nBo;20\nEveryone;30",
        "Ann;1.200,50 €\nBo;-0,25 €\n;1.200,25 €",
        "Ann;$1,000\nBo;$20.50\nCy;\nAll;$1,020.50",
        "Ann;0.33\nBo;0.33\nCy;0.33\nAll;1.00",
    ],
)
def test_a_last_row_of_totals_is_no_run(rows):
    with pytest.raises(ProgramError, match=f"row {rows.count(chr(10)) + 2} seems to hold totals"):
        read("who;what\n" + rows)


@pytest.mark.parametrize("rows", ["a,1\nb,2\nc,3", "a,5\nb,5", "a,0\nb,0\nc,0", "a,1\nSummers,7"])
def test_an_ordinary_last_row_runs(rows):
    assert len(read("who,what\n" + rows)) == rows.count("\n") + 1


@pytest.mark.parametrize("units", ["(name),kg", ",EUR", "text,m2"])
def test_a_row_of_units_under_the_header_is_no_run(units):
    with pytest.raises(ProgramError, match="row 2 seems to hold units"):
        read(f"who,what\n{units}\nAnn,4\nBo,12.5")


@pytest.mark.parametrize("rows", ["(name),EUR\nAnn,4", ",kg\nAnn,4", "text,EUR\nAnn,4\nBo,\nCy,7"])
def test_units_are_known_above_one_row_and_above_empty_cells(rows):
    with pytest.raises(ProgramError, match="row 2 seems to hold units"):
        read("who,what\n" + rows)


@pytest.mark.parametrize(
    ("rows", "number"),
    [
        ("Ann,10\nAnn,20\nAnn Total,30\nBo,5", 4),
        ("Ann,10\nAnn Total,10\nBo,5", 3),
        ("Ann,10\nSubtotal,10\nBo,5\nBo,7\nSubtotal,12\nCy,4", 3),
        ("Ann,10\nTotal for Ann,10.00\nBo,5", 3),
        ("Ann,1\nBo,2\nSubtotal,3\nCy,9", 4),
        ("Ann,5\nAnn,-5\nSubtotal,0\nCy,9", 4),
        ("Ann,10\nTotal,10\nBo,5\nBo,7\nTotal,12\nCy,4", 3),
        ("Ann,1\nBo,2\nTotal,3\nCy,9", 4),
        ("Ann,5\nAnn,-5\nTotal,0\nCy,9", 4),
        ("10,Ann\n20,Bo\n30,Total\n7,Cy", 4),
        ("Ann,1.2\nAnn,2.2\nAnn Total,3.5\nBo,5.0", 4),
        ("Ann,10\nBo,25\nMarch total,36\nCy,4", 4),
        ("Total,65\nAnn,10\nBo,25\nCy,30", 2),
        ("Ann,1:00\nSubtotal week 1,1:00\nBo,2:00", 3),
        ("10,Ann\n20,Bo\n30,Subtotal\n7,Cy", 4),
        ("Ann,10:00\nSubtotal,10:00\nBo,1:00", 3),
        ("Ann,R$ 10\nBo,R$ 20\nTotal,R$ 30\nCy,R$ 7", 4),
        ("Total Care,10\nTotal Gym,25\nAnn,5\nTotal,40\nBo,7", 5),
        ("Total Care,10\nAnn,20\nSubtotal,30\nBo,7", 4),
    ],
)
def test_a_subtotal_is_no_run(rows, number):
    with pytest.raises(ProgramError, match=f"row {number} seems to hold a subtotal"):
        read("who,what\n" + rows)


@pytest.mark.parametrize(
    "rows", ["Ann,1\nTotal Care,1\nBo,1", "4,part\n4,total\n5,part", "Ann,4\nCare Total,7\nBo,5"]
)
def test_a_name_with_the_word_total_runs(rows):
    assert len(read("who,what\n" + rows)) == 3


@pytest.mark.parametrize("rows", ["Ann,\nBo,4\nCy,9", "7,none\n8,4\n9,9", "Ann,x\nBo,4\nCy,y"])
def test_an_ordinary_first_row_runs(rows):
    assert len(read("who,what\n" + rows)) == 3


@pytest.mark.parametrize("title", ["Orders, March\n", "Orders;;\n;;\nBy;Bo;\n"])
def test_a_title_above_the_header_is_passed_over(title):
    number = title.count("\n") + 2
    assert read(title + "who;what\nAnn;1,50") == {number: {"who": "Ann", "what": "1,50"}}


@pytest.mark.parametrize(
    "rows", ["Ann,1:30\nBo,2:45\nHours total:,4:15", "Ann,35.00\nBo,5.00-\nBalance,30.00"]
)
def test_a_last_row_of_totals_is_known_by_its_last_word_or_a_trailing_minus(rows):
    with pytest.raises(ProgramError, match="row 4 seems to hold totals"):
        read("who,what\n" + rows)


def test_a_small_quantity_is_no_rounded_sum():
    assert len(read("who,what\nAnn,1\nBo,1\nTotal Care,1\nCy,1")) == 4


def test_a_remark_about_a_subtotal_runs():
    assert len(read("who,what\nAnn,Subtotal was wrong in May\nBo,Thanks")) == 2


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ("1:00,Ann\n2:00,Bo\n3:00,(Subtotal)\n4:00,Cy", "a subtotal"),
        ("Ann,1.234\nBo,2.345\nAll,3.58", "totals"),
    ],
)
def test_a_subtotal_in_brackets_and_a_sum_that_is_rounded_to_cents_are_no_runs(rows, kind):
    with pytest.raises(ProgramError, match=f"row 4 seems to hold {kind}"):
        read("who,what\n" + rows)
