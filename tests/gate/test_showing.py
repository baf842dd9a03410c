"""What a reviewer is shown of a changed request."""

import pytest

from store.gate import Comparison, in_words
from tests.gate.builders import get, learned, parse, request

SECRET = "plover-quartz"
RANDOM = "q8Zr41LkP0aa77Xe19Bc"
UNSAFE = "a value that could hold a secret"


def shown(old, new, **run):
    before, now = (request("/pay", each) for each in (old, new))
    fields = Comparison(learned(parse(before, **run)), parse(now, **run)).fields()
    return [(e.name, e.change, e.type, e.hidden or e.value) for e in fields]


def test_every_field_has_a_row_with_its_type_and_the_changed_ones_come_first():
    long = "word " * 2_000
    old = {"kept": "a", "count": 1, "gone": "x", "note": ""}
    assert shown(old, {"kept": "a", "count": "1", "note": long, "all": True}) == [
        ("count", "changed", "text", "1"),
        ("note", "changed", "text", long),
        ("all", "added", "boolean", "true"),
        ("gone", "removed", "", ""),
        ("kept", "same", "text", "a"),
    ]


def test_a_program_with_a_secret_still_shows_numbers_and_words():
    new = {"limit": 250000, "account": "ALL-CUSTOMERS", "key": SECRET, "proof": SECRET[::-1]}
    assert [each[-1] for each in shown({"limit": 100}, new, secret=SECRET)] == [
        "250000",
        "ALL-CUSTOMERS",
        "a secret",
        "a value that could hold a secret",
    ]


def test_a_logins_token_is_not_kept_although_the_run_has_no_secret():
    kept = {"sid": "q8Zr41LkP0aa77Xe19Bc"}
    assert [each[-1] for each in shown(kept, kept | {"api_key": "abc"})] == ["a token"] * 2


def test_a_field_has_the_type_that_it_was_sent_with():
    new = {"a": False, "b": None, "c": [], "d": {}, "e": 1.5, "f": '{"g": 1}'}
    types = ["boolean", "null", "list", "object", "number", "encoded", "number"]
    assert [each[2] for each in shown({"a": True}, new)] == types


def test_the_query_is_always_listed_and_the_path_and_headers_where_they_changed():
    def names(old, new):
        fields = Comparison(old and learned(old), parse(new)).fields()
        return [(each.name, each.change) for each in fields]

    old = request("/a/b?q=1", headers={"x-mode": "1"})
    assert names(old, request("/a/b?q=1", headers={"x-mode": "2"})) == [
        ("header x-mode", "changed"),
        ("?q", "same"),
    ]
    moved = request("/a/c?q=1", headers={"x-mode": "1"})
    assert names(old, moved) == [("/2", "changed"), ("/1", "same"), ("?q", "same")]
    assert names(None, old) == [("/1", "added"), ("/2", "added"), ("?q", "added")]


def test_only_an_unchanged_value_is_cut_short():
    body = {"note": "word " * 50}
    [field] = Comparison(learned(request(body=body)), parse(request(body=body))).fields()
    assert (len(field.value), field.cut) == (200, 50)


def test_a_change_of_address_is_told_in_words():
    def words(old, new):
        return in_words(old and learned(old), parse(new))

    assert words(request("/a"), request("https://b.example/a")) == ["it goes to https://b.example"]
    assert words(get("/a"), get("/a", source="page")) == ["only one of the two opens a page"]
    assert words(request("/a/x1?q=1"), request("/a/x2?q=1")) == [
        'its path is another, with the parts "a", "x2"'
    ]
    assert words(request("/a"), request("/b")) == []
    assert Comparison(None, parse(request("/b"))).address_in_words() == []
    assert Comparison(None, parse(request("https://b.example/"))).address_in_words()


def test_a_token_is_not_kept_under_any_name_or_as_a_number():
    jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP"
    new = {"a": jwt, "b": f"Bearer {jwt}", "sid": "q8Zr41LkP0aa", "otp": 4815, "c": f"as {jwt}"}
    assert [each[-1] for each in shown({"k": 1}, new)][:5] == ["a token"] * 4 + ["as (a token)"]


def test_everyday_words_are_shown_under_a_name_that_a_token_could_have():
    new = {"session": "morning", "signature": "Best regards, Ann", "plan": "Basic membership"}
    assert [each[-1] for each in shown(dict.fromkeys(new, "x"), new)] == list(new.values())


@pytest.mark.parametrize("name", ["k", "client", "paid", "context"])
@pytest.mark.parametrize(
    "token",
    [
        RANDOM,
        f"key_live_{RANDOM}",
        "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b",
        "019A8C1E-9D4A-7E6F-8A7B-1C2D3E4F5A6B",
        "9f86d081884c7d659a2feaa0c55ad015",
        "9F86D081884C7D659A2FEAA0C55AD015",
        "n4bQgYhMfWWaL+qgxVrQFaO/TxsrC4Is0V1sFbDwCgg=",
    ],
)
def test_a_random_value_that_changed_or_was_added_is_not_kept_under_a_neutral_name(name, token):
    assert shown({name: "x"}, {name: token}) == [(name, "changed", "text", UNSAFE)]
    assert shown({"n": 1}, {"n": 1, name: token})[0] == (name, "added", "text", UNSAFE)
    assert in_words(None, parse(request(body={name: token}))) == [f"{name} is {UNSAFE}"]


def test_a_random_value_in_the_query_is_not_kept():
    assert in_words(None, parse(request(f"/pay?k={RANDOM}"))) == [f"?k is {UNSAFE}"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("record_id", "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b"),
        ("record", "4815162342481516"),
        ("account", "DE89370400440532013000"),
        ("invoice", "INV-2026-7KQ2M9XA41"),
        ("amount", "1250000.50"),
        ("name", "Maximiliane Featherstonehaugh"),
        ("plan", "enterprise_annual_2026"),
        *((name, RANDOM) for name in ("id", "price_id", "customerId", "order[item_ids][]", "pk")),
    ],
)
def test_a_changed_id_amount_or_name_is_shown(name, value):
    assert shown({name: "x"}, {name: value}) == [(name, "changed", "text", value)]


def test_a_random_id_is_shown_in_the_path_in_a_list_and_where_a_step_chose_it():
    assert RANDOM in in_words(learned(request("/a/x1")), parse(request(f"/a/{RANDOM}")))[0]
    assert shown({"ids": ["x"]}, {"ids": [RANDOM]})[0][-1] == RANDOM
    assert shown({"plan": "x"}, {"plan": RANDOM}, known={"form_names": {"plan"}})[0][-1] == RANDOM


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ("token", "a token"),
        ("session_id", "a token"),
        ("k", UNSAFE),
        ("order.id", RANDOM),
        ("location 1", RANDOM),
    ],
)
def test_a_random_value_from_a_response_is_kept_only_if_it_is_an_id(given_as, expected):
    known = {"ids": {f"POST /start: {given_as}": RANDOM}}
    for old in ({"n": 1}, {"v": RANDOM}):
        assert shown(old, {"v": RANDOM}, known=known)[0][-1] == expected


@pytest.mark.parametrize("token", ["3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b", "QM7T4XQ7ZP2M9WK3TB6R"])
def test_a_uuid_or_a_reference_that_a_response_gave_may_be_a_token(token):
    def given_as(name):
        return shown({"n": 1}, {"v": token}, known={"ids": {f"POST /start: {name}": token}})[0][-1]

    assert (given_as("ticket"), given_as("id")) == (UNSAFE, token)


def test_a_long_key_is_not_kept_as_an_id_in_the_path_or_inside_a_text():
    key = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
    new = {"id": key, "who": f"user ann {key}"}
    assert [each[-1] for each in shown({"n": 1}, new)][:2] == [UNSAFE, "user ann …"]
    assert key not in in_words(learned(request("/a/x1")), parse(request(f"/a/{key}")))[0]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("see Hk3Qx9LmP2vR7tYw-B4nH8sJd6FgC1aXe5UoK0iVq", "see …"),
        ("https://docs.example/open?id=17", "https://docs.example/open?id="),
    ],
)
def test_a_value_that_has_lost_a_part_counts_as_cut(text, kept):
    [field] = Comparison(
        learned(request(body={"a": "x"})), parse(request(body={"a": text}))
    ).fields()
    assert (field.value, field.cut) == (kept, len(text) - len(kept))
