import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store import ProgramError
from store.files.formats._rows import read_rows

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
        ("who,what\n", "has no rows"),
        ("who\nJürgen".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, told):
    with pytest.raises(ProgramError) as raised:
        read(content)
    assert told in raised.value.message


def test_a_last_row_of_totals_is_no_run():
    Path("rows.csv").write_text("who,count\nAnn,1\nBo,2\nTotal,3\n")
    with pytest.raises(ProgramError, match="row 4 seems to hold totals"):
        read_rows(Path("rows.csv"), ["who", "count"])
