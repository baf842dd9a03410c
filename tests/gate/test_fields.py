import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.gate import _fields
from store.gate._fields import BODY, MAX_FIELDS, MAX_PARSED_BYTES, REST, Value
from store.gate._graphql import only_reads
from store.gate._shapes import split
from tests.gate.builders import FORM, JSON, request

NAMES = st.text('a0."#? ()', max_size=3)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "1", "null", "[]", "é"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


def fields_of(one):
    return _fields.fields_of(one, is_given=lambda text: False)


def of_body(body, **headers):
    return fields_of(request(body=body, headers=headers))


@given(DATA, DATA)
def test_two_json_bodies_have_the_same_fields_only_if_they_are_equal(a, b):
    texts = [json.dumps([each], sort_keys=True) for each in (a, b)]
    assert (of_body(texts[0].encode()) == of_body(texts[1].encode())) == (texts[0] == texts[1])


@given(st.binary(max_size=4), st.binary(max_size=4))
def test_bytes_that_are_not_text_stay_apart(a, b):
    a, b = b"\xff" + a, b"\xff" + b
    assert (of_body(a) == of_body(b)) == (a == b)
    escaped = [b"do=" + b"".join(b"%%%02X" % byte for byte in each) for each in (a, b)]
    assert (of_body(escaped[0], **FORM) == of_body(escaped[1], **FORM)) == (a == b)


def test_each_part_of_a_request_has_a_name_of_its_own():
    headers = {"x-mode": "h", "user-agent": "any", "cookie": "s=1"} | JSON
    body = b'42{"a": {"b": 1.0, "b": [true]}, "a.b": {}}'
    assert fields_of(request("/?tag=x&tag=y", body, headers=headers)) == {
        "?tag": Value("x"),
        "?tag#2": Value("y"),
        "header content-type": Value("application/json"),
        "header x-mode": Value("h"),
        "(prefix)": Value("42"),
        "a.b": Value("1.0", "literal"),
        "a.b.0": Value("true", "literal"),
        '"a.b"': Value("{}", "literal"),
    }


def multipart(boundary, *parts):
    body = b"".join(
        b"--%b\r\nContent-Disposition: form-data; %b\r\n" % (boundary, p) for p in parts
    )
    kind = {"content-type": f"multipart/form-data; boundary={boundary.decode()}"}
    return of_body(body + b"--%b--\r\n" % boundary, **kind)


def test_a_multipart_form_is_read_whatever_its_boundary():
    parts = b'name="a"\r\n\r\n\xff', b'name="f"; filename="x.txt"\r\nContent-Type: a/b\r\n\r\nhi'
    assert multipart(b"one", *parts) == multipart(b"two", *parts)
    assert multipart(b"one", *parts) == {
        "header content-type": Value("multipart/form-data"),
        "a": Value("\udcff"),
        "f (file name)": Value("x.txt"),
        "f": Value("hi"),
    }
    odd = multipart(b"one", b'name="a"\r\nX-More: 1\r\n\r\nb')
    assert "X-More: 1" in odd["(part 0)"].text


def test_what_is_past_the_limits_still_counts():
    a, b = (of_body(["a"] * MAX_FIELDS + [last]) for last in (1, 2))
    assert a[REST] != b[REST]
    assert list(of_body(json.dumps(["x" * MAX_PARSED_BYTES]).encode())) == [BODY]
    assert list(of_body(b"[" * 100_000)) == [BODY]


@pytest.mark.parametrize(
    ("body", "reads"),
    [
        ({"query": "query Cards($n: Int = 1) { cards { id } }", "variables": {"n": 2}}, True),
        ({"query": '# mutation\n{ find(text: "mutation") { mutation } }'}, True),
        ([{"query": "{ a }"}, {"query": "query { b }"}], True),
        ([{"query": "{ a }"}, {"query": "mutation { b }"}], False),
        ([{"query": "{ a }"}, {"variables": {"id": 1}}], False),
        ({"query": "query A { a } mutation B { b }", "operationName": "B"}, False),
        ({"query": "{ a }", "then": "delete"}, False),
        ({"query": '{"match_all": {}}'}, False),
        ({"query": "DELETE FROM cards WHERE x = '{ a }'"}, False),
        ({}, False),
    ],
)
def test_only_graphql_queries_read(body, reads):
    assert only_reads(fields_of(request(body=body))) == reads


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("0b9f6c1e-52aa-4c0d-9e57-0d3c1f6a7b22", ["code"]),
        ("0.8414709848078965", ["number"]),
        ("9f86d081884c7d65", ["code"]),
        ("keep/hT4qZ0mX-w9Lr2VbN7cKp", ["code"]),
        ("2027-01-15T10:30:00Z", ["code"]),
        ("1800000123456", ["number"]),
        ("1234567890", ["number"]),
        ("/api/v1/cards/12/delete", ["number", "number"]),
        ("archiveAllTheItemsInTheBox", []),
    ],
)
def test_the_slots_of_a_value(text, shapes):
    assert [each.shape for each in split(text).slots] == shapes


@given(*[st.text("a1-Z. \0", max_size=8)] * 2)
def test_splitting_loses_nothing(a, b):
    assert (split(a) == split(b)) == (a == b)
