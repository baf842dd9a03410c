"""One case for each clause of the gate that the broader tests would not miss if it were gone."""

import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from store.gate import (
    Form,
    Mode,
    Overrides,
    Reads,
    Request,
    Response,
    as_baseline,
    could_be_one,
    diff,
    emptied_field,
    ids_in,
    is_same_operation,
)
from store.gate._fields import fields_of, form_name, top_level_name
from store.gate._moved import keeps_the_task
from store.gate._shapes import is_plain_text, looks_random, without_the_time
from tests.builders import SITE
from tests.gate.builders import FORM, get, learned, parse, request
from tests.gate.test_decide import DROP, KEEP, OTHER_SITE, SEND, STOP, decided, entry

POLL = request("/poll")
PING = Request(method="SEND", url="wss://notes.example/live", source="socket", body=b"ping")
CODE = "q8Zr41LkP0aa77Xe19Bc"
DISPOSABLE = Overrides(disposable={SITE})


def told(decision):
    return decision.action, decision.is_background


def message(text):
    return Request(method="SEND", url=PING.url, source="socket", body=text.encode())


def submitted(text, presets=(), is_filled=False, **more):
    facts = Form(presets=presets, is_filled=is_filled, **more)
    return request(body=text.encode(), headers=FORM, source="page", form=facts)


# ---- Writes


def test_what_the_page_sends_by_itself_counts_as_background_whatever_becomes_of_it():
    assert told(decided(POLL, KEEP, own=[POLL])) == (SEND, True)
    assert told(decided(POLL, KEEP, own=[POLL], begun={1})) == (STOP, False)
    assert told(decided(request("/other", polls=True), KEEP)) == (DROP, True)
    assert told(decided(request("/other", polls=True, loading=True), KEEP)) == (DROP, True)
    assert told(decided(PING, message("save"))) == (DROP, True)
    assert told(decided(PING, mode=Mode.WATCH)) == (SEND, True)


def test_a_poll_at_the_address_of_a_write_is_dropped_only_if_that_write_is_optional():
    one = request("/cards/4/keep", {"n": 1}, polls=True)
    assert decided(one, KEEP).action is STOP
    assert decided(one, entry(KEEP, optional=True)).action is DROP


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_the_pages_state_has_the_address_and_the_keys_that_it_had(method):
    def layout(path="/layout/1", **fields):
        return request(path, fields, method=method)

    own = [layout(panes=[1])]
    assert told(decided(layout(panes=[2, 3]), own=own)) == (DROP, True)
    assert told(decided(layout("/layout/1?t=x", panes=[2]), own=own)) == (DROP, True)
    assert told(decided(layout(panes=[2], loading=1), own=own, mode=Mode.WATCH)) == (SEND, False)
    assert told(decided(layout(panes=[2]), own=own, mode=Mode.WATCH)) == (SEND, True)
    assert decided(layout("/layout/2", panes=[2]), own=own).action is STOP


def test_only_an_approved_write_is_an_override_and_it_must_match_exactly():
    old = submitted("a=1")
    assert decided(old, old).override is None
    gains = submitted("a=1&b=2", presets=["a", "b"])
    assert decided(gains, old).action is SEND
    assert decided(gains, entry(old)._replace(approved=True)).action is STOP


def test_watching_uses_up_this_steps_write_first_and_lists_what_changed():
    earlier, own = entry(KEEP, step=0), entry(KEEP, step=1)
    assert decided(KEEP, earlier, own, mode=Mode.WATCH).entry == own
    other, same = entry(request("/a", {"n": "x"})), entry(request("/a", {"n": "y"}), place=1)
    assert decided(request("/a", {"n": "y"}), other, same, mode=Mode.WATCH).entry == same
    changed = decided(request("/a", {"n": "y"}), other._replace(step=0), mode=Mode.WATCH)
    assert list(changed.changes) == [("n", "changed")]


@pytest.mark.parametrize(
    "one", [request("/a/2", {"do": "keep"}), request("/a/1", {"do": "burn"})], ids=["id", "verb"]
)
def test_a_write_to_another_record_or_operation_does_not_use_up_an_earlier_steps(one):
    earlier = entry(request("/a/1", {"do": "keep"}), step=0)
    assert decided(one, earlier, mode=Mode.WATCH).entry is None


def test_a_form_may_not_lose_a_value_of_the_task_nor_gain_a_field_without_a_name():
    old = parse(submitted("who=Annabel&note=x"), who="Annabel")
    assert decided(parse(submitted("note=x"), who="Annabel"), old).action is STOP
    assert decided(parse(submitted("who=Annabel"), who="Annabel"), old).action is SEND


def test_only_a_form_that_a_step_had_filled_must_be_filled_again():
    def action(known, **values):
        old = parse(submitted("who=Annabel"), known=known, **values)
        new = parse(submitted("who=Annabel&b=1", presets=["who", "b"]), known=known, **values)
        return decided(new, old).action

    by_a_step = {"form_names": {"who"}}
    assert action(by_a_step, who="Annabel") is STOP
    assert action(by_a_step) is action(None, who="Annabel") is SEND


def test_a_changed_write_replaces_only_a_required_write_whose_turn_it_is():
    moved, strict = request("/v2/keep"), {"reads": Reads.STOP_OTHERS}
    assert decided(moved, KEEP, **strict).entry == entry(KEEP)
    assert decided(moved, entry(KEEP, optional=True), **strict).entry is None
    assert decided(moved, entry(KEEP)._replace(approved=True), **strict).entry is None
    assert decided(message("burn"), KEEP, **strict).entry is None
    assert decided(moved, entry(KEEP, step=2), reads=Reads.ALL).entry is None

    old, new = (parse(request(path, {"who": "Annabel"}), who="Annabel") for path in ("/a", "/b"))
    assert decided(new, entry(old, step=2), **strict).entry is None
    lacking = parse(request("/b"), who="Annabel")
    assert decided(lacking, entry(old), **strict).entry is None
    attended = Overrides(is_unattended=False)
    assert decided(lacking, entry(old), overrides=attended, **strict).entry == entry(old)


def test_the_nearest_write_has_the_same_address_and_then_the_fewest_changes():
    far = entry(request("/b", {"x": "p", "y": "q"}))
    near = entry(request("/a", {"x": "m", "y": "n"}), place=1)
    nearest = entry(request("/a", {"x": "p", "y": "n"}), place=2)
    one = request("/a", {"x": "p", "y": "q"})
    assert decided(one, far, near).entry == near
    assert decided(one, far, near, nearest).entry == nearest


# ---- Reads


@pytest.mark.parametrize("flag", ["loading", "polls"])
@pytest.mark.parametrize("mode", [Mode.WATCH, Mode.CONVINCING])
def test_a_read_that_the_page_makes_by_itself_is_background(flag, mode):
    one = get("/data", **{flag: True})
    assert told(decided(one, mode=mode)) == (SEND, True)
    assert told(decided(one, mode=mode, reading=[get("/data")])) == (SEND, True)
    assert told(decided(get("/data"), mode=mode)) == (SEND, False)


def test_a_read_that_may_not_load_is_dropped_or_overridden_as_what_it_is():
    poll, strict = get("/data", polls=True), {"reads": Reads.STOP_OTHERS}
    assert told(decided(poll, **strict)) == (DROP, True)
    assert told(decided(poll, overrides=DISPOSABLE, **strict)) == (SEND, True)
    assert told(decided(get("/data"), reads=Reads.DROP_OTHERS)) == (DROP, False)
    assert decided(get("/data"), **strict).keeps_the_task is True
    assert decided(get("/delete"), **strict).keeps_the_task is False


def test_a_read_matches_a_step_that_has_begun_and_its_own_step_first():
    def matched(*entries, **more):
        return decided(get("/data"), repeatable=entries, reads=Reads.STOP_OTHERS, **more)

    earlier, own, later = (entry(get("/data"), step) for step in (0, 1, 2))
    assert (matched(earlier, own).entry, matched(earlier, own).override) == (own, None)
    assert matched(later).action is STOP
    assert matched(own._replace(approved=True)).override == "decided"


def test_a_navigation_is_neither_a_repeat_nor_a_part_of_loading():
    page = get("/next", source="page", loading=True)
    known = {parse(page).content}
    assert decided(page, reads=Reads.STOP_OTHERS, earlier_reads=known).action is STOP


@pytest.mark.parametrize(
    ("url", "action"),
    [(f"{OTHER_SITE}/?k=tulip-77", STOP), (f"{OTHER_SITE}/?k=1", SEND), ("/?k=tulip-77", SEND)],
)
def test_no_read_takes_a_secret_out_of_scope(url, action):
    assert decided(parse(get(url), secret="tulip-77")).action is action


def test_a_changed_read_is_shown_beside_this_steps_own_request_of_its_kind():
    def beside(*entries):
        one = get("/new", source="page")
        return decided(one, repeatable=entries, reads=Reads.STOP_OTHERS).entry

    page, data = entry(get("/a/b/c", source="page")), entry(get("/new"), place=1)
    assert beside(data, page) == page
    assert beside(data) == data
    others = page._replace(step=0), page._replace(approved=True), entry(KEEP, background=True)
    assert [beside(each) for each in others] == [None] * 3


# ---- Comparing and learning


@pytest.mark.parametrize(
    ("new", "changes"),
    [
        (request("/a/b", method="PUT"), [("(method)", "changed")]),
        (request("/a"), [("/2", "removed")]),
        (request("/a/b/c"), [("/3", "added")]),
        (request("/a/c"), [("/2", "changed")]),
    ],
)
def test_a_change_of_address_is_named(new, changes):
    assert diff(learned(request("/a/b")), parse(new)) == changes


def test_a_cookie_counts_only_if_a_guess_has_set_it():
    def sent(cookie, **known):
        return parse(request(body={"n": "1"}, headers={"cookie": cookie}), known=known)

    old = learned(sent("team=red"))
    assert diff(old, sent("")) == diff(old, sent("team=blue")) == []
    assert could_be_one(old, learned(sent("")))
    assert diff(old, sent(f"team=red; sid={CODE}", cookies={"team": "red"})) == []
    assert diff(old, sent("team=blue", cookies={})) == [("cookie team", "changed")]


def test_two_requests_with_different_parameters_could_not_be_one():
    a, b = (learned(parse(request(body={"n": v}), **{v: v})) for v in ("first", "second"))
    assert not could_be_one(a, b)


@pytest.mark.parametrize(
    ("new", "is_same"),
    [
        (request("/cards/5", {"action": "keep", "n": 2}), True),
        (request("/cards/4", {}), True),
        (request("/cards/4", {"action": "keep", "op": "x"}), True),
        (request("/cards/4", {"action": "burn"}), False),
        (request("/cards/4", {"action": "keep"}, method="PUT"), False),
        (request("/lists/4", {"action": "keep"}), False),
        (request("/cards", {"action": "keep"}), False),
        (request("/cards/4/x", {"action": "keep"}), False),
    ],
)
def test_the_same_operation_has_the_same_words(new, is_same):
    old = learned(request("/cards/4", {"action": "keep"}))
    assert is_same_operation(old, parse(new)) is is_same


def value_after(*runs):
    """Each run is a value of the field n, and the run's parameters."""
    return learned(*(parse(request(body={"n": n}), **given) for n, given in runs)).values["n"]


def test_two_runs_keep_only_what_holds_for_both():
    follows = value_after(("north", {"p": "north"}), ("south", {"p": "south"}))
    assert (follows.sources, follows.patterns, follows.uses) == (("{{p}}",), (), ("{{p}}",))
    constant = value_after(("north", {"p": "north"}), ("north", {"p": "south"}))
    assert (constant.sources, len(constant.patterns), constant.uses) == ((), 1, ())
    was_a_constant = value_after(("north", {}), ("north", {"p": "north"}))
    assert (was_a_constant.sources, len(was_a_constant.patterns)) == ((), 1)


@pytest.mark.parametrize(
    ("first", "second", "varies"),
    [
        (("north", {}), ("south", {}), True),
        (("north", {"p": "north"}), ("south", {}), False),
        (("north", {}), ("south", {"p": "south"}), False),
        (("to north", {"p": "north"}), ("south", {}), False),
        (("to north", {"p": "north"}), ("from south", {"p": "south"}), False),
        (("north", {}), ("a=b;", {}), False),
        (("north", {}), (True, {}), False),
    ],
)
def test_only_plain_words_that_no_parameter_explains_come_to_vary(first, second, varies):
    assert value_after(first, second).is_any_text is varies


def test_any_text_is_neither_empty_nor_another_type():
    old = learned(request(body={"n": "north"}), request(body={"n": "south"}))
    assert [bool(diff(old, parse(request(body={"n": n})))) for n in ("west", "", True)] == [0, 1, 1]
    assert not is_plain_text("")


def test_a_baseline_for_one_run_is_background_and_has_no_slow_digest():
    one = parse(request(body={"proof": CODE}), secret="tulip-77")
    quick = as_baseline(one)
    assert quick.background and not diff(quick, one) and "~" not in quick.model_dump_json()


@pytest.mark.parametrize(
    ("name", "text", "control", "buttons", "is_the_label"),
    [
        ("go", "Keep", {}, ["go"], True),
        ("go", "Keep", {}, ["go", "go"], False),
        ("go", "Burn", {}, ["go"], False),
        ("other", "Keep", {}, ["go"], False),
        ("go", "Keep", {"tag": "button"}, ["go"], False),
    ],
)
def test_a_value_is_the_buttons_label_only_in_its_own_field(
    name, text, control, buttons, is_the_label
):
    button = {"tag": "input", "type": "submit", "field": "go", "name": "Keep"} | control
    one = parse(submitted(f"{name}={text}", buttons=buttons), control=button)
    assert (one.values[name].role == "(label)") is is_the_label


# ---- A changed write that is still the task's


def keeps(old, new, *, is_sure=True, known=None, **values):
    before, now = learned(parse(old, **values)), parse(new, known=known, **values)
    return keeps_the_task(before, now, diff(before, now), is_sure=is_sure)


def test_an_address_or_a_new_id_is_no_choice():
    old = request(body={"to": "a"})
    assert keeps(old, request(body={"to": "https://notes.example/list"}))
    assert keeps(old, request(body={"to": "d17"}), known={"ids": {"draft": "d17"}})
    assert not keeps(old, request(body={"to": "d17"}, form=Form(presets=["to"])))


def test_a_scripts_constant_is_no_choice_unless_it_names_a_record_or_the_guess_is_unsure():
    def changes(name, **how):
        return keeps(request(body={name: 1}), request(body={name: 2}), **how)

    assert changes("limit")
    assert not any([changes("limit", is_sure=False), changes("author_id"), changes("rowIds")])
    assert not keeps(submitted("author=1"), submitted("author=2"))


def test_a_counter_is_one_number_in_the_query_beside_a_body_with_an_id():
    assert keeps(request("/a?n=1", {"id": "7"}), request("/a?n=2", {"id": "7"}))
    assert not keeps(request("/a?n=1", {"id": "x"}), request("/a?n=2", {"id": "x"}))


@pytest.mark.parametrize(
    ("old", "new", "is_the_old_form"),
    [
        (("/cards/keep", None), ("/v2/cards/keep", None), True),
        (("/cards/keep", None), ("/keep", None), False),
        (("/", None), ("/keep", None), False),
        (("/cards/keep", {"who": "Annabel"}), ("/other", {"who": "Annabel"}), True),
        (("/cards/keep", {"who": "Annabel"}), ("/keep", {"name": "Annabel"}), False),
        (("/cards/all/keep", {"mode": "x"}), ("/keep", {"mode": "x"}), True),
        (("/cards/all/keep", {"mode": "x"}), ("/cards/all/burn", {"mode": "x"}), False),
    ],
)
def test_after_an_unsure_guess_the_request_must_show_that_it_is_the_old_form(
    old, new, is_the_old_form
):
    assert keeps(request(*old), request(*new), is_sure=False, who="Annabel") is is_the_old_form


@pytest.mark.parametrize(
    ("new", "given", "emptied"),
    [
        ({"who": "", "note": ""}, "Annabel", "who"),
        ({"who": "", "note": ""}, "", None),
        ({"who": "", "note": "Annabel"}, "Annabel", None),
        ({"who": "other", "note": ""}, "Annabel", None),
        ({"note": ""}, "Annabel", None),
    ],
)
def test_a_field_is_emptied_if_the_tasks_value_is_nowhere_now(new, given, emptied):
    old = learned(parse(request(body={"note": "x", "who": "Annabel"}), who="Annabel"))
    assert emptied_field(old, parse(request(body=new), first="filler", who=given)) == emptied


# ---- Reading values


def test_names_lose_their_place_in_a_list_or_an_encoding():
    assert [form_name(each) for each in ("?tag#2", "data>id", "f (file name)")] == [
        "tag",
        "data",
        "f",
    ]
    assert [top_level_name(each) for each in ("a.b", "a#2", "a>b")] == ["a"] * 3


def test_a_multipart_body_is_opened_only_if_it_is_whole():
    def names(before, head="Content-Type: application/json"):
        body = f'{before}--b\r\n{head}\r\n\r\n{{"n":\r\n\r\n1}}\r\n--b--'.encode()
        one = request(body=body, headers={"content-type": "multipart/mixed; boundary=b"})
        return list(fields_of(one, lambda text: False))[1:]

    assert names("") == names("", "X-Part: 1") == ["(part 0)", "(part 0)>n"]
    assert names("preamble\r\n") == ["(body)"]


@pytest.mark.parametrize(
    ("text", "is_random"),
    [
        (CODE[:16], True),
        (CODE[:15], False),
        (f"{CODE} {CODE}", False),
        (f"é{CODE}", False),
        ("1234567890123456789", False),
        (f"some-long-plain-words-here-then-{CODE}", False),
    ],
)
def test_a_token_is_long_and_mostly_a_code(text, is_random):
    assert looks_random(text) is is_random


def test_the_time_of_sending_is_known_in_any_zone_and_for_two_minutes():
    now = float(int(time.time()))

    def is_now(written):
        return without_the_time(written, now) != written

    in_seoul = datetime.fromtimestamp(now, timezone(timedelta(hours=9)))
    assert is_now(in_seoul.isoformat()) and is_now(str(int(now) - 120))
    assert not is_now(datetime.fromtimestamp(now, UTC).isoformat().replace("+00", "+09"))
    assert not is_now(str(int(now) - 121)) and not is_now("0001-01-01T00:00")


def test_a_response_gives_at_most_twenty_ids():
    body = ",".join(f'"{"k" * n}": {n}' for n in range(1, 30))
    assert len(ids_in(Response(200, body=f"{{{body}}}".encode()))) == 20
    assert ids_in(Response(200, body=b'"X17X"')) == {"body": "X17X"}
