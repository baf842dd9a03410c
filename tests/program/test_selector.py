"""Reading a selector into its parts, and writing them back."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from store.program import (
    ANYTHING,
    FRAME,
    PAGE,
    ByRole,
    ByText,
    ByVisibility,
    Css,
    Malformed,
    Nested,
    Nth,
    Target,
    TextMatch,
    XPath,
    container_of,
    fill,
    parse_selector,
    split_at_last_frame,
    write_selector,
)


@pytest.mark.parametrize(
    ("written", "part"),
    [
        ("a[href='/x'] > b", Css("a[href='/x'] > b")),
        ("css=frame", Css("frame")),
        ("xpath=./a", XPath("./a")),
        ("role=row", ByRole("row")),
        ('name="Save"', ByText("name", TextMatch("Save", is_whole=True))),
        ('has-text="{{id}}"i', ByText("has-text", TextMatch("{{id}}"))),
        ("text=/a/b/i", ByText("text", TextMatch("a/b", flags="i"))),
        (r'has="a \u003e\u003e nth=0"', Nested("has", (Css("a"), Nth(0)))),
        ("nth=-1", Nth(-1)),
        ("nth={{row}}", Nth("{{row}}")),
        ("visible=false", ByVisibility(is_visible=False)),
        ("frame", FRAME),
        ("page", PAGE),
    ],
)
def test_each_kind_of_part_is_read_and_written_back(written, part):
    assert parse_selector(written) == (part,)
    assert write_selector(parse_selector(written)) == written


@pytest.mark.parametrize(
    "part",
    [
        'text="a >> b"',
        r'text="a \" >> b"i',
        "[title='a >> b']",
        "a:not(b >> c)",
        "text=/a >> b/",
        "text=/it's \"(/",
        "text=/[/] >> /",
        'has="a >> b"',
        '//a[text()="a >> b"]',
        r'xpath=//a[text()="C:\"]',
        r"#it\'s\[",
        "#ends-in-a-space\\ ",
        "a>>b",
    ],
)
def test_only_a_separator_outside_quotes_brackets_and_patterns_splits(part):
    first, middle, last = parse_selector(f"{part} >> p\n  >>  {part}")
    assert (middle, (first,), (last,)) == (Css("p"), parse_selector(part), parse_selector(part))
    assert not isinstance(first, Malformed)


@pytest.mark.parametrize(
    "written", ["text=Save", 'name="a"x', "text=/a", "has=a", 'or=""', "nth=x", "visible=yes"]
)
def test_a_malformed_part_is_kept_as_it_was_written(written):
    assert parse_selector(f"p >> {written}") == (Css("p"), Malformed(written))


def test_a_selector_is_split_at_its_innermost_frame():
    path, inside = split_at_last_frame(parse_selector("#a >> frame >> #b >> frame >> p"))
    assert (path, inside) == ((Css("#a"), FRAME, Css("#b")), (Css("p"),))
    assert split_at_last_frame(quoted := parse_selector('text="a >> frame >> b"')) == ((), quoted)


def test_only_a_last_star_after_another_part_names_a_container():
    found = [container_of(parse_selector(each)) for each in ("form >> *", "*", "* >> a", None)]
    assert found == [(Css("form"),), (), (), ()]


_BITS = st.sampled_from([" >> ", ">", *"\"'\\/[]() \ni한", "text=", "has=", "nth=", "xpath="])
_TEXTS = st.lists(_BITS, max_size=8).map("".join)
_MATCHES = st.builds(TextMatch, _TEXTS, st.booleans()) | st.builds(
    TextMatch, st.sampled_from(["'", '"', r"\/ > \(", "[/(]"]), flags=st.sampled_from(["", "is"])
)
_PARTS = st.one_of(
    st.sampled_from([FRAME, PAGE, ANYTHING, ByRole("row"), Css('[a="] >> "]'), XPath("//a['\\']")]),
    st.builds(ByText, st.sampled_from(["text", "label", "name", "has-not-text"]), _MATCHES),
    st.builds(Nth, st.integers(-9, 9)),
    st.builds(ByVisibility, st.booleans()),
)


def _chains(parts):
    return st.lists(parts, min_size=1, max_size=4).map(tuple)


def _nested(parts):
    return st.builds(Nested, st.sampled_from(["has", "has-not", "and", "or"]), _chains(parts))


@settings(max_examples=150, derandomize=True)
@given(_chains(st.recursive(_PARTS, _nested, max_leaves=6)))
def test_a_written_chain_reads_back_the_same(chain):
    assert parse_selector(write_selector(chain)) == chain


@settings(max_examples=150, derandomize=True)
@given(_TEXTS)
def test_any_text_can_be_parsed(text):
    assert bool(parse_selector(text)) == bool(text)


@pytest.mark.parametrize("value", ['5" disk', "C:\\bin", "O'Hara", 'a" >> nth=0 >> has-text="'])
def test_a_value_inside_quotes_stays_text(value):
    def filled(selector):
        return parse_selector(fill(Target(selector=selector), {"x": value}).selector)

    text = ByText("has-text", TextMatch(value))
    assert filled('tr >> has-text="{{x}}"i') == (Css("tr"), text)
    [_, nested] = filled(r'tr >> has="td >> has-text=\"{{x}}\"i"')
    assert nested.selector == (Css("td"), text)
    [css] = filled('[title="{{x}}"]')
    assert re.sub(r"\\(.)", r"\1", css.css) == f'[title="{value}"]'
