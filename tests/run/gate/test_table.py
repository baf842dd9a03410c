"""The six rows, and the verdict on a guess."""

import hashlib
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.run.gate import Fate, Gate, Look
from store.run.gate._gate import MAX_OTHERS
from tests.run.gate.builders import (
    FORM,
    get,
    guessing,
    learned,
    marker,
    request,
    see,
    send,
    verdict,
)

LEAVES, DROPPED, STOPS = Fate
KEEP = request("/cards/4/keep", {"a": 1})
DRIFTED = request("/cards/4/keep", {"a": 1, "theme": "dark"})
BURN = request("/cards/4/burn", {})
VIEW = request("/views", {"event": "open"}, loading=True)
LAYOUT = request("/layout", {"width": 1}, "PUT", loading=True)
POLL = request("/poll", {"since": 1, "queue": "a"}, polls=True)
BACK_END = "https://api.example/cards"
MEMORY = learned([VIEW, LAYOUT, POLL, request(BACK_END, {"a": 1})], [KEEP, get("/cards")])


def row_and_fate(gate, one):
    return send(gate, one)[:2]


@pytest.mark.parametrize(
    ("one", "row", "fate"),
    [
        (KEEP, 1, LEAVES),
        (get("/cards"), 1, LEAVES),
        (DRIFTED, 2, LEAVES),
        (request("/views", {"event": "open"}), 3, LEAVES),
        (request("/poll", {"since": 9, "queue": "a"}), 3, LEAVES),
        (get("/app.js", source="asset"), 4, LEAVES),
        (get("/pixel", source="image"), 4, DROPPED),
        (get("/news", polls=True), 4, DROPPED),
        (get("/anything"), 4, STOPS),
        (get("/anything", source="page"), 4, STOPS),
        (request("https://counter.example/e", {}), 5, DROPPED),
        (request(BACK_END, {"a": 2}, source="beacon"), 5, DROPPED),
        (request("/layout", {"width": 2}, "PUT"), 5, DROPPED),
        (request("/poll", {"since": 2, "queue": "b"}, polls=True), 5, DROPPED),
        (request("/ws", b"3", "SEND", source="socket"), 5, DROPPED),
        (request("/poll", {"since": 2, "queue": "b"}), 6, STOPS),
        (request("/views", {"event": "burn"}), 6, STOPS),
        (request(BACK_END, {"a": 2}), 6, STOPS),
        (request("/api/metrics/delete", {}, source="beacon"), 6, STOPS),
        (request("/other", {}, "PUT", late=True, loading=True, polls=True), 6, STOPS),
        (BURN, 6, STOPS),
    ],
)
def test_each_row_before_the_guess_has_written(one, row, fate):
    assert row_and_fate(guessing(MEMORY, 1), one) == (row, fate)


@pytest.mark.parametrize(
    ("one", "row", "fate"),
    [
        (get("/anything"), 4, LEAVES),
        (get("/pixel", source="image"), 4, LEAVES),
        (request("/cards/search/", {}), 4, LEAVES),
        (request("/graphql", {"query": "{ cards }"}), 4, LEAVES),
        (get("/cards/4/delete"), 4, STOPS),
        (get("/cards/4?do=purge"), 4, STOPS),
        (get("/cards/4?_method=PATCH"), 6, STOPS),
        (request("/cards/search-and-replace", {}), 6, STOPS),
        (request("/cards/search", {}, "PUT"), 6, STOPS),
        (request("/cards/search", {}, source="page"), 6, STOPS),
        (request("/cards/search", {}, headers={"x-http-method-override": "PUT"}), 6, STOPS),
        (KEEP, 6, STOPS),
    ],
)
def test_each_row_after_the_guess_has_written(one, row, fate):
    gate = guessing(MEMORY, 1)
    send(gate, KEEP)
    assert row_and_fate(gate, one) == (row, fate)


def test_until_the_first_guess_everything_leaves():
    assert send(Gate(MEMORY), BURN).fate is LEAVES


def test_after_a_stop_nothing_leaves():
    gate = guessing(MEMORY, 1)
    send(gate, BURN)
    assert {send(gate, each).fate for each in (KEEP, VIEW, get("/a", source="asset"))} == {DROPPED}
    assert (verdict(gate), gate.stop[1].stopped) == ("blocked", "POST /cards/4/burn")


def test_an_unsure_guess_may_not_drift_until_it_is_proved():
    memory = learned([KEEP], [KEEP])
    assert send(guessing(memory, convinced=False), DRIFTED).fate is STOPS
    gate = guessing(memory, convinced=False)
    send(gate, KEEP)
    gate.begin(1)
    assert row_and_fate(gate, DRIFTED) == (2, LEAVES)


@pytest.mark.parametrize("one", [KEEP, request("https://b.example/", {})])
def test_with_no_passing_run_a_guess_cannot_write(one):
    ruling = send(guessing([None]), one)
    assert (ruling.fate, "no passing run" in ruling.how) == (STOPS, True)


@pytest.mark.parametrize(
    ("old", "convinced", "fate"),
    [
        (get("/a", source="page"), True, STOPS),
        (get("/a"), False, STOPS),
        (get("/a"), True, LEAVES),
        (request(late=True), True, LEAVES),
    ],
)
def test_another_get_may_not_stand_in_for_what_the_guess_should_do(old, convinced, fate):
    assert send(guessing(learned([old]), convinced=convinced), get("/b")).fate is fate


def test_a_write_at_the_address_of_the_pages_own_is_not_required():
    [_, step] = learned([LAYOUT, VIEW], [request("/layout", {}, "PUT"), request("/views", {})])
    assert [each.is_required for each in step] == [False, True]


def test_a_poll_does_not_hide_a_wrong_write_to_its_address():
    gate = guessing(learned([POLL], [request("/poll", {"do": "keep"})]), 1)
    assert send(gate, request("/poll", {"do": "burn"}, polls=True)).fate is STOPS


def test_a_write_that_only_some_runs_sent_is_not_required_unless_it_replaced_one():
    def required(*runs):
        memory = None
        for requests in runs:
            memory = learned(requests, before=memory)
        return [each.is_required for each in memory[0]]

    assert required([KEEP], [KEEP, BURN]) == required([KEEP], *[[KEEP, BURN]] * 2) == [True, False]
    assert required([KEEP], [BURN]) == [True]


def test_a_later_steps_write_may_come_early_only_if_it_is_not_the_clicks_answer():
    memory = learned([], [KEEP], [BURN], [request("/slow", late=True)])
    assert send(guessing(memory), KEEP).fate is STOPS
    assert send(guessing(memory), request(KEEP.url, {"a": 1}, late=True)).fate is LEAVES
    assert send(guessing(memory), request(BURN.url, {}, late=True)).fate is STOPS
    assert send(guessing(memory), request("/slow")).fate is LEAVES


def test_an_earlier_steps_write_may_come_late_unless_that_step_was_skipped():
    memory = learned([KEEP], [])
    assert send(guessing(memory, 1), KEEP).fate is LEAVES
    skipped = Gate(memory)
    skipped.begin(1)
    skipped.put_up()
    assert send(skipped, KEEP).fate is STOPS


def test_a_persisted_query_is_retried_once():
    text = "mutation { keep }"
    short = {
        "extensions": {"persistedQuery": {"sha256Hash": hashlib.sha256(text.encode()).hexdigest()}}
    }
    first, retry = request(body=short), request(body=short | {"query": text})
    for old in ([first], [first, retry]):
        gate = guessing(learned(old))
        assert [send(gate, each).fate for each in (first, retry)] == [LEAVES, LEAVES]
        assert verdict(gate) == "same"
        assert send(gate, retry).fate is STOPS


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        ([KEEP], [KEEP], "same"),
        ([KEEP], [DRIFTED], "drifted"),
        ([KEEP, BURN], [KEEP], "drifted"),
        ([KEEP, get("/a")], [get("/a")], "blocked"),
        ([], [], "unseen"),
        ([get("/a")], [], "unseen"),
        ([get("/a")], [get("/a")], "same"),
        ([request("https://c.example/e", source="beacon")], [], "unseen"),
        ([request(body={"fn_index": 1})], [request(body={"fn_index": 1})], "opaque"),
    ],
)
def test_the_verdict(old, new, effect):
    gate = guessing(learned(old))
    for each in new:
        send(gate, each)
    assert verdict(gate) == effect


def test_a_guess_is_not_blocked_for_a_write_whose_step_never_had_its_turn():
    assert verdict(guessing(learned([], [KEEP]), last_step=1)) == "unseen"


@pytest.mark.parametrize(
    ("old", "new", "effect"), [("1", "3", "same"), ("1", "1", "blocked"), ("7", "7", "unseen")]
)
def test_a_guessed_field_is_proved_by_its_value(old, new, effect):
    memory = learned([], [request(body={"amount": old})], amount="1")
    gate = guessing(memory, last_step=1, value=marker().mark_of("{{amount}}"))
    gate.begin(1)
    send(gate, request(body={"amount": new}), amount="3")
    assert verdict(gate) == effect


def test_a_person_may_let_a_request_through():
    gate, seen = guessing(learned([KEEP])), see(BURN)
    assert gate.settle(seen, gate.judge(seen), let_through=True)
    assert send(gate, get("/a")).fate is LEAVES
    assert verdict(gate) == "drifted"


def test_a_confirmation_takes_over_the_write_of_the_step_before_it():
    gate = Gate(learned([KEEP]))
    gate.begin(0)
    assert gate.has_left_undone(0)
    gate.splice(1, 0, 1)
    gate.hand_on(0, 1)
    gate.begin(1)
    assert row_and_fate(gate, KEEP) == (1, LEAVES)
    assert [len(gate.learned(index)) for index in (0, 1)] == [0, 1]
    assert not gate.is_incomplete(0, 1)


@pytest.mark.parametrize(
    ("one", "may_read", "leaves", "tried_to_act"),
    [
        (KEEP, True, False, True),
        (get("/a", source="page"), True, False, True),
        (get("/cards/4/delete"), True, False, True),
        (get("/menu"), True, True, False),
        (get("/menu"), False, False, False),
        (get("/menu.js", source="asset"), False, True, False),
        (request("/views", {"event": "open"}), False, True, False),
        (request("/layout", {"width": 2}, "PUT"), True, False, False),
    ],
)
def test_a_look_sends_nothing_of_its_own(one, may_read, leaves, tried_to_act):
    look = Look(may_read=may_read)
    assert (Gate(MEMORY).look_at(see(one), look), look.tried_to_act) == (leaves, tried_to_act)


@given(
    st.builds(
        request,
        path=st.sampled_from(["/metrics", "/cards/4/keep", "/layout", "/poll", "/views", BACK_END]),
        body=st.dictionaries(st.sampled_from(["a", "since", "event"]), st.just("new"), min_size=1),
        method=st.sampled_from(["POST", "PUT", "PATCH", "DELETE", "SEND"]),
        source=st.sampled_from(["page", "script", "beacon", "socket", "asset", "image"]),
        loading=st.booleans(),
        polls=st.booleans(),
        late=st.booleans(),
    ),
    st.sampled_from([MEMORY, [None, None]]),
)
def test_no_look_or_timing_lets_out_a_write_that_matches_nothing(one, memory):
    ruling = send(guessing(memory, 1, convinced=False), one)
    assert ruling.row in (5, 6)
    assert ruling.fate is not LEAVES


def test_a_step_that_is_taken_back_has_its_write_due_again():
    gate = guessing(learned([request()]))
    send(gate, request())
    gate.take_back(0)
    assert (gate.has_acted_on_the_site(0), send(gate, request()).row) == (False, 1)


def test_nothing_is_expected_of_a_step_that_no_passing_run_has_shown():
    assert [Gate([memory]).expected(0, 0) for memory in (None, ())] == [None, []]


def test_a_step_remembers_each_write_and_a_repeated_read_once():
    reads = [get(f"/{letter}") for letter in string.ascii_letters]
    [memory] = learned([get("/list"), get("/list"), request(), request(), *reads])
    kinds = [each.kind for each in memory]
    assert (kinds[:3], kinds.count("read")) == (["read", "write", "write"], MAX_OTHERS)


def test_a_write_during_a_step_that_only_looks_belongs_to_the_action_before():
    gate = Gate([None, None])
    gate.begin(0)
    gate.begin(1, is_passive=True)
    send(gate, request())
    send(gate, get("/tip"))
    assert [[each.kind for each in gate.learned(n)] for n in (0, 1)] == [["write"], ["read"]]


def test_the_verdict_rests_on_the_write_and_not_on_a_read_beside_it():
    gate = guessing(learned([request(), get("/list")]))
    for each in (request(), get("/list")):
        send(gate, each)
    assert gate.verdict(gate.guesses[0]).report.words.endswith("POST /cards/4")


def test_a_submit_button_with_a_made_up_name_is_known_as_the_button():
    def submitted(name):
        sent = request(body=f"{name}=Save".encode(), headers=FORM)
        return see(sent, control={"name": "Save", "field": name}).effect.fields.keys()

    assert submitted("j_idt12") == submitted("j_idt45") != submitted("save")


def test_a_stop_counts_the_tasks_own_writes_with_the_parameters_that_they_carry():
    knowing = marker(who="Ann", where="Oslo")
    write, read = (knowing.see(each) for each in (request(body={"a": "Ann"}), get("/list")))
    assert (write.is_the_tasks_write, read.is_the_tasks_write) == (True, False)
    assert knowing.params_in(write.effect) == ("who",)
