"""What a reviewer is shown of a changed request."""

from store.gate import fields_to_show
from tests.gate.builders import learned, parse, request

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
