"""The six rows, as the pure judge gives them."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.run.gate import Due, Fate, Form, Hands, Moment, rule_on
from tests.run.gate.builders import FORM, get, learned, request, see

LEAVES, DROPPED, STOPS = Fate
SAVE, LAYOUT = request("/cards/4", {"a": 1}), request("/layout", {"w": 1}, "PUT", loading=True)
ELSEWHERE = "https://counter.example/e"


def moment(*old, **facts):
    due = [Due(1, place, learned(each)) for place, each in enumerate(old)]
    known = {"due": due, "own": [learned(LAYOUT)], "writes": [each.effect for each in due]}
    return Moment(**known | {"guessing": True} | facts)


@pytest.mark.parametrize(
    ("one", "row", "fate"),
    [
        (SAVE, 1, LEAVES),
        (request("/layout", {"w": 1}, "PUT"), 3, LEAVES),
        (get("/cards"), 4, LEAVES),
        (request("/dav", b"<propfind/>", "PROPFIND"), 4, LEAVES),
        (request("/graphql", {"query": "{ cards }"}), 4, LEAVES),
        (request(ELSEWHERE), 5, DROPPED),
        (request("/layout", {"w": 2}, "PUT"), 5, DROPPED),
        (request("/ws", b"anything", "SEND", source="socket"), 5, DROPPED),
        (request("/news", polls=True), 5, DROPPED),
        (request("/cards/4", {"a": 2}, polls=True), 6, STOPS),
        (request("/cards/4", {"a": 1, "b": 1}), 6, STOPS),
        (request("/cards/search", {}), 6, STOPS),
        (request("/metrics", {}), 6, STOPS),
        (get("/cards?_method=DELETE"), 6, STOPS),
        (get("/Cards/Delete/4"), 6, STOPS),
    ],
)
def test_each_row_once_the_guess_has_sent_what_it_should(one, row, fate):
    assert rule_on(see(one), moment(SAVE))[:2] == (row, fate)


@pytest.mark.parametrize("first", [SAVE, get("/cards/4"), get("/cards/4", source="page")])
@pytest.mark.parametrize(
    ("one", "fate"),
    [
        (get("/app.js", source="asset"), LEAVES),
        (get("/a.png", source="image"), DROPPED),
        (get("/other"), STOPS),
        (get("/other", source="page"), STOPS),
    ],
)
def test_until_then_only_scripts_styles_and_fonts_load(first, one, fate):
    now = moment(first)
    assert rule_on(see(one), moment(first, awaited=now.due)).fate == fate


@pytest.mark.parametrize(("may_read", "fate"), [(True, LEAVES), (False, STOPS)])
def test_a_look_reads_only_if_it_is_an_opener_and_never_leaves_the_page(may_read, fate):
    looking = moment(stays=True, may_read=may_read)
    assert rule_on(see(get("/menu")), looking).fate == fate
    assert rule_on(see(get("/menu", source="page")), looking).fate == STOPS


def test_with_no_passing_run_a_guess_cannot_write():
    for one in (SAVE, request(ELSEWHERE)):
        assert rule_on(see(one), Moment(guessing=True)).fate == STOPS


def test_a_persisted_query_may_be_sent_again_with_its_own_text():
    text = "mutation { keep }"
    known = {"persistedQuery": {"sha256Hash": hashlib.sha256(text.encode()).hexdigest()}}
    first, retry = (see(request(body={"extensions": known} | e)) for e in ({}, {"query": text}))
    assert rule_on(retry, moment(retriable=[first])).fate == LEAVES
    assert rule_on(retry, moment()).fate == STOPS


TYPED = {"entered": [("{{who}}", "Ann")], "who": "Ann"}


@pytest.mark.parametrize(
    ("new", "guessing", "fate"),
    [
        (request("/v2/parcels", {"to": "Ann", "rush": True}), False, LEAVES),
        (request("/parcels", {"to": "", "town": "Ann"}), False, STOPS),
        (request("/v2/parcels", {"to": "Ann"}), True, STOPS),
    ],
)
def test_a_guessed_field_has_no_hand_in_what_the_steps_own_target_sends(new, guessing, fate):
    old = see(request("/parcels", {"to": "Ann"}), **TYPED)
    now = moment(old, hands=Hands(("{{who}}",)), guessing=guessing)
    assert rule_on(see(new, **TYPED), now).fate == fate


def submitted(text, names, button="", path="/tickets/4", source="page"):
    one = request(path, text.encode(), headers=FORM, source=source, form=Form(names))
    return see(one, control={"name": "Save", "field": button}, **TYPED)


@pytest.mark.parametrize(
    ("new", "fate"),
    [
        (submitted("to=Ann&old=1&queue=2", ["to", "old", "queue"]), LEAVES),
        (submitted("to=Ann", ["to"]), LEAVES),
        (submitted("to=Ann&old=2", ["to", "old"]), STOPS),
        (submitted("old=1", ["old"]), STOPS),
        (submitted("to=Ann&old=1&close=1", ["to", "old"]), STOPS),  # its script added that
        (submitted("to=Ann", ["to", "old"]), STOPS),  # and took this away
        (submitted("to=Ann&old=1&close=1", ["to", "old"], button="close"), STOPS),
        (submitted("to=Ann&old=1&old=2", ["to", "old"]), STOPS),
        (submitted("to=Ann", ["to"], path="/tickets/4/close"), STOPS),
        (submitted("to=Ann", ["to"], source="script"), STOPS),
    ],
)
def test_a_submit_button_has_no_hand_in_the_fields_of_the_filled_form(new, fate):
    old = submitted("to=Ann&old=1", ["to", "old"])
    assert rule_on(new, moment(old, hands=Hands(submit=True))).fate == fate
    assert rule_on(new, moment(old)).fate == STOPS


@given(
    st.sampled_from(["/cards/4/burn", "/search", "/metrics", "/layout", ELSEWHERE]),
    st.sampled_from(["POST", "PUT", "DELETE", "SEND"]),
    st.sampled_from(["page", "script", "beacon", "socket"]),
    st.fixed_dictionaries(dict.fromkeys(["loading", "polls", "late"], st.booleans())),
    st.fixed_dictionaries(dict.fromkeys(["guessing", "may_read", "stays"], st.booleans())),
    st.sampled_from([None, Hands(), Hands(submit=True), Hands(("{{who}}",))]),
)
def test_no_word_or_timing_lets_out_a_write_that_matches_nothing(
    path, method, source, timing, facts, hands
):
    one = request(path, {"new": True}, method, source=source, **timing)
    assert rule_on(see(one), moment(SAVE, hands=hands, **facts)).fate != LEAVES


@pytest.mark.parametrize(
    ("more", "narrows", "row"),
    [
        ({"topics": ""}, True, 2),
        ({"topics": ""}, False, 6),
        ({"topics": "all"}, True, 6),
        ({"force": ""}, True, 6),
    ],
)
def test_a_twins_blank_fields_may_come_along_only_if_the_guess_narrowed(more, narrows, row):
    old = request("/profile", {"typed": {"bio": ""}})
    new = request("/profile", {"typed": {"bio": ""} | more}, form=Form(blanks=["bio", "topics"]))
    assert rule_on(see(new), moment(old, hands=Hands(narrows=narrows))).row == row


def test_a_poll_of_the_passing_run_is_dropped_though_it_follows_the_action_at_once():
    beat = request("/presence", {"at": "list"}, "PUT")
    assert rule_on(see(beat), moment(SAVE)).fate == STOPS
    assert rule_on(see(beat), moment(SAVE, background=[learned(beat)])).fate == DROPPED


@pytest.mark.parametrize(
    ("more", "row"), [({"profile": ""}, 2), ({"profile": "a"}, 6), ({"all": ""}, 6)]
)
def test_a_script_may_send_the_filled_forms_new_empty_field(more, row):
    new = request("/cards/4", {"a": 1} | more, form=Form(presets=["a", "profile"]))
    assert rule_on(see(new), moment(SAVE, hands=Hands(submit=True))).row == row


def test_a_changed_message_is_dropped_and_held_against_the_one_that_is_due():
    old, new = (request("/ws", {"run": each}, "SEND", source="socket") for each in (1, 2))
    due = moment(old).due
    assert rule_on(see(new), moment(old, unsent=due)) == (5, DROPPED, due[0])
