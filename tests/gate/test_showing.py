"""What a reviewer is shown of a changed request."""

from store.gate import address_in_words, fields_to_show, in_words
from tests.gate.builders import get, learned, parse, request

SECRET = "plover-quartz"


def shown(old, new, **run):
    before, now = (request("/pay", each) for each in (old, new))
    fields = fields_to_show(learned(parse(before, **run)), parse(now, **run))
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
        fields = fields_to_show(old and learned(old), parse(new))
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
    [field] = fields_to_show(learned(request(body=body)), parse(request(body=body)))
    assert (len(field.value), field.cut) == (200, 50)


def test_a_change_of_address_is_told_in_words():
    def words(old, new):
        return in_words(old and learned(old), parse(new))

    assert words(request("/a"), request("https://b.example/a")) == ["it goes to https://b.example"]
    assert words(get("/a"), get("/a", source="page")) == ["only one of the two opens a page"]
    assert words(request("/a/x1?q=1"), request("/a/x2?q=1")) == [
        'its path is another, with the parts "a", "x2"'
    ]
    assert words(request("/a"), request("/b")) == address_in_words(None, parse(request("/b"))) == []
    assert address_in_words(None, parse(request("https://b.example/")))


def test_a_token_is_not_kept_under_any_name_or_as_a_number():
    jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP"
    new = {"a": jwt, "b": f"Bearer {jwt}", "sid": "q8Zr41LkP0aa", "otp": 4815, "c": f"as {jwt}"}
    assert [each[-1] for each in shown({"k": 1}, new)][:5] == ["a token"] * 4 + ["as (a token)"]


def test_everyday_words_are_shown_under_a_name_that_a_token_could_have():
    new = {"session": "morning", "signature": "Best regards, Ann", "plan": "Basic membership"}
    assert [each[-1] for each in shown(dict.fromkeys(new, "x"), new)] == list(new.values())
