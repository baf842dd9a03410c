"""Marking, learning and comparing: when is a request the remembered one?"""

import base64
import hashlib
import itertools
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.run.gate import Form, Preset, Request
from store.run.gate._likeness import Level, likeness
from tests.builders import SITE
from tests.run.gate.builders import FORM, get, learned, request, see

SAME, DRIFTED, CONTRADICTS, UNRELATED = Level


def level(*passing, new, then={}, now=None):  # noqa: B006
    """How `new` compares after passing runs, each of which sent one request."""
    memory = None
    for each in passing:
        one, knowledge = each if isinstance(each, tuple) else (each, then)
        memory = learned([one], before=memory, **knowledge)
    return likeness(memory[0][0], see(new, **then if now is None else now).effect).level


def body(**fields):
    return request(body=fields)


def form(text, presets={}, buttons=(), **more):  # noqa: B006
    return request(body=text.encode(), headers=FORM, form=Form(presets, buttons), **more)


def mutation(text):
    return body(query=f"mutation M($id: ID) {{ {text} }}")


ID, OTHER_ID, THIRD_ID = (str(uuid.UUID(int=n * 7**44)) for n in (1, 2, 3))
PAIRS = {
    "equal": (body(a=1), body(a=1), SAME),
    "another constant": (body(a="x"), body(a="y"), CONTRADICTS),
    "a number and its text": (body(a=1), body(a="1"), CONTRADICTS),
    **{
        f"the key {key}": (body(**{key: "a"}), body(**{key: "b"}), CONTRADICTS)
        for key in ("verification_status", "pin", "csrf", "nonce", "address1.line2")
    },
    "a generated id": (body(a=ID), body(a=OTHER_ID), SAME),
    "a word for a generated id": (body(a=ID), body(a="all"), CONTRADICTS),
    "a generated key": (body(**{ID: 1}), body(**{OTHER_ID: 1}), SAME),
    "the value of a generated key": (body(**{ID: 1}), body(**{OTHER_ID: 2}), CONTRADICTS),
    "a query's digest": (body(sha256Hash="ab12" * 16), body(sha256Hash="cd34" * 16), CONTRADICTS),
    "a server action": (
        request(headers={"next-action": "ab12" * 10}),
        request(headers={"next-action": "cd34" * 10}),
        CONTRADICTS,
    ),
    "a server action's field": (form("$ACTION_ID_ab=&n="), form("$ACTION_ID_cd=&n="), CONTRADICTS),
    "a header": (request(headers={"x-do": "a"}), request(headers={"x-do": "b"}), CONTRADICTS),
    "a new header": (request(), request(headers={"x-client": "web"}), DRIFTED),
    "a client's version": (*(request(headers={"x-app": f"1.{n}.0"}) for n in (1, 2)), SAME),
    "a new operation": (body(a=1), body(a=1, force=True), CONTRADICTS),
    "a new field": (body(a=1), body(a=1, theme="dark"), DRIFTED),
    "a new empty field": (body(a=1), body(a=1, note=""), DRIFTED),
    "a lost field": (body(a=1, theme="dark"), body(a=1), DRIFTED),
    "a lost record": (body(a=1, card_id=4), body(a=1), CONTRADICTS),
    "one flag for another": (body(archived=True), body(deleted=True), CONTRADICTS),
    "a longer list": (body(cards=[1]), body(cards=[1, 2]), CONTRADICTS),
    "a repeated field": (form("card=1"), form("card=1&card=2"), CONTRADICTS),
    "a body where there was none": (request(), request(body=b"purge"), CONTRADICTS),
    "another encoding": (form("a=x"), body(a="x"), DRIFTED),
    "another record": (request("/cards/4"), request("/cards/5"), CONTRADICTS),
    "a filler": (request("/cards/4"), request("/v2/cards/edit/4"), DRIFTED),
    "another filler": (request("/admin/cards"), request("/api/cards"), UNRELATED),
    "another path": (request("/cards/keep"), request("/cards/burn"), UNRELATED),
    "a longer path": (request("/cards"), request("/cards/burn"), UNRELATED),
    "another method": (request(), request(method="DELETE"), UNRELATED),
    "another site": (request(), request("https://b.example/cards/4"), UNRELATED),
    "a fetch for a page": (get("/a", source="page"), get("/a"), DRIFTED),
    "another selection": (
        mutation("keep(id: $id) { a }"),
        mutation("keep(id: $id) { b }"),
        DRIFTED,
    ),
    "another call": (mutation("keep(id: $id) { a }"), mutation("burn(id: $id) { a }"), CONTRADICTS),
    "a second call": (mutation("keep { a }"), mutation("keep { a } burn { a }"), CONTRADICTS),
    "a call in a fragment": (
        mutation("... on M { keep }"),
        mutation("... on M { x }"),
        CONTRADICTS,
    ),
    "a hidden token": (*(form(f"csrf={t}", {"csrf": Preset(t, True)}) for t in "ab"), SAME),
    "a hidden record": (*(form(f"card={t}", {"card": Preset(t, True)}) for t in "45"), CONTRADICTS),
    "a default": (*(form(f"a_rate={t}", {"aRate": Preset(t, False)}) for t in "45"), DRIFTED),
    "a default operation": (
        *(form(f"do={t}", {"do": Preset(t, False)}) for t in "ab"),
        CONTRADICTS,
    ),
    "a protocol's session": (request("/io?EIO=4&t=a"), request("/io?EIO=4&t=b"), SAME),
    "that name elsewhere": (request("/io?t=a"), request("/io?t=b"), CONTRADICTS),
}


@pytest.mark.parametrize("name", PAIRS)
def test_after_one_passing_run(name):
    old, new, expected = PAIRS[name]
    assert level(old, new=new) == expected


def test_what_was_given_follows_the_parameters():
    old = request("/people/Ann", {"to": "ann", "text": "Dear Ann"})
    new = request("/people/Bob", {"to": "Bob", "text": "Dear Bob"})
    assert level(old, new=new, then={"who": "Ann"}, now={"who": "Bob"}) == SAME
    assert level(old, new=new, then={"who": "Ann"}, now={"who": "Cy"}) == CONTRADICTS


def test_a_value_that_equals_a_parameter_may_be_either_until_a_run_tells():
    first = body(shop=1, amount=1), {"amount": "1"}
    second = body(shop=1, amount=2), {"amount": "2"}
    three = {"amount": "3"}
    assert level(first, new=body(shop=1, amount=3), now=three) == SAME
    assert level(first, second, new=body(shop=1, amount=3), now=three) == SAME
    assert level(first, second, new=body(shop=3, amount=3), now=three) == CONTRADICTS
    assert level(first, second, new=body(shop=1, amount=1), now=three) == CONTRADICTS


def test_a_given_value_may_move_to_another_name_but_not_go():
    runs = [(body(to=who, a=1), {"who": who}) for who in ("Ann", "Bob")]
    assert level(*runs, new=body(recipient="Cy", a=1), now={"who": "Cy"}) == DRIFTED
    assert level(*runs, new=body(a=1), now={"who": "Cy"}) == CONTRADICTS


@pytest.mark.parametrize(
    ("values", "new", "expected"),
    [
        (["one", "two"], "three", SAME),
        ([1, 2], 3, SAME),
        ([1, 2], "all", CONTRADICTS),
        ([ID, ID], OTHER_ID, CONTRADICTS),
        ([ID, OTHER_ID], THIRD_ID, SAME),
        ([ID, ID, OTHER_ID], THIRD_ID, SAME),
        ([ID, ID, OTHER_ID], "all", CONTRADICTS),
        (["", "one"], "two", CONTRADICTS),
    ],
)
def test_what_differed_between_passing_runs_is_volatile(values, new, expected):
    assert level(*(body(a=each) for each in values), new=body(a=new)) == expected


@pytest.mark.parametrize("key", ["action", "operationName", "sha256Hash"])
def test_an_operation_never_becomes_volatile(key):
    assert level(body(**{key: "a"}), body(**{key: "b"}), new=body(**{key: "c"})) == CONTRADICTS


def test_a_default_that_differed_is_volatile_only_as_a_default():
    def sending(rate, preset):
        return form(f"rate={rate}", {"rate": Preset(preset, False)})

    assert level(sending("1", "1"), sending("2", "2"), new=sending("3", "3")) == SAME
    assert level(sending("1", "1"), sending("2", "2"), new=sending("4", "3")) == CONTRADICTS


def pressed(name, label, value=None, others=()):
    one = form(f"a=1&{name}={label if value is None else value}", buttons=(name, *others))
    return one, {"control": {"name": label, "field": name}}


@pytest.mark.parametrize(
    ("old", "new", "expected", "opaque"),
    [
        (pressed("commit", "Keep"), pressed("commit", "Hold"), SAME, False),
        (pressed("commit", "Keep", others=["commit"]), pressed("commit", "Hold"), SAME, True),
        (pressed("_keep", "Keep", ""), pressed("_burn", "Hold", ""), CONTRADICTS, False),
        (pressed("b", "Keep", "keep"), pressed("b", "Hold", "burn"), CONTRADICTS, False),
        (pressed("j_idt1", "Keep"), pressed("j_idt2", "Hold"), SAME, False),
        (pressed("j_idt1", "Keep", others=["j_idt2"]), pressed("j_idt2", "Hold"), SAME, True),
    ],
)
def test_a_submit_button(old, new, expected, opaque):
    assert level(old, new=new[0], now=new[1]) == expected
    assert see(old[0], **old[1]).effect.opaque == opaque


@pytest.mark.parametrize(
    ("one", "opaque"),
    [
        (request("/queue/join", {"fn_index": 0}), True),
        (request("/_stcore/stream", b"a", "SEND", source="socket"), True),
        (request("/ws", b'42["event", {"listener_id": "a"}]', "SEND", source="socket"), True),
        (request("/ws", b"\x01\x02", "SEND", source="socket"), True),
        (Request(method="POST", url=SITE, body=None), True),
        (request("/ws", b"restart", "SEND", source="socket"), False),
        (request("/rpc", b"\x01\x02"), False),
    ],
)
def test_what_does_not_name_its_handler_is_opaque(one, opaque):
    assert see(one).effect.opaque == opaque


def test_a_whole_body_that_differed_is_opaque():
    first = learned([request(body=b"\x01")])
    assert learned([request(body=b"\x02")], before=first)[0][0].opaque


def test_a_secret_leaves_nothing_by_which_it_could_be_guessed():
    def kept(secret):
        fields = {"p": secret, "in": f"a {secret}", "b": base64.b64encode(secret.encode()).decode()}
        return see(request(f"/log/{secret}", fields | {secret: 1}), secret=secret)

    assert kept("plover-quartz") == kept("heron-basalt")


def test_a_persisted_query_is_the_same_with_its_own_text_and_no_other():
    text = "mutation { keep }"
    digest = {"persistedQuery": {"sha256Hash": hashlib.sha256(text.encode()).hexdigest()}}
    assert level(body(extensions=digest), new=body(extensions=digest, query=text)) == SAME
    other = body(extensions=digest, query="mutation { burn }")
    assert level(body(extensions=digest), new=other) == CONTRADICTS


WORDS = st.sampled_from(["keep", "burn", "1", "2", "", "null"])
KEYS = st.sampled_from(["a", "token", "pin", "id", "t", "csrf", "label"])
REQUESTS = st.tuples(
    st.sampled_from(["POST", "PUT"]),
    st.lists(WORDS.filter(bool), max_size=2),
    st.dictionaries(KEYS, WORDS, max_size=2),
    st.dictionaries(KEYS, WORDS, max_size=1),
)


@given(REQUESTS, REQUESTS, st.lists(st.booleans(), min_size=4, max_size=4))
def test_requests_that_differ_outside_their_varying_parts_never_match(old, other, taken):
    def built(method, path, fields, headers, nonce):
        return request("/" + "/".join(path), fields | {"n": nonce}, method, headers=headers)

    new = tuple(b if take else a for a, b, take in zip(old, other, taken, strict=True))
    assert (level(built(*old, ID), new=built(*new, OTHER_ID)) == SAME) == (old == new)


def test_a_part_of_the_path_that_differed_between_passing_runs_varies():
    assert level(request("/cards/4"), request("/cards/5"), new=request("/cards/6")) == SAME
    assert level(request("/cards/4"), request("/cards/4"), new=request("/cards/6")) == CONTRADICTS


def test_a_form_may_repeat_its_token_and_not_its_records():
    def form(text):
        hidden = Form({"csrf": Preset("a", hidden=True)})
        return request(body=text.encode(), headers=FORM, form=hidden)

    assert level(form("csrf=a&id=1"), new=form("csrf=a&csrf=a&id=1")) == DRIFTED
    assert level(form("csrf=a&id=1"), new=form("csrf=a&id=1&id=2")) == CONTRADICTS


def test_a_kernels_message_is_the_same_in_either_framing():
    def on_the_socket(content):
        return request("/api/kernels/k/channels", content, "SEND", source="socket")

    def framed(code):
        parts = [b"shell", b'{"msg_type":"run"}', b"{}", b"{}", b'{"code":"%s"}' % code]
        offsets = itertools.accumulate(map(len, parts), initial=56)
        return b"".join([*(each.to_bytes(8, "little") for each in (6, *offsets)), *parts])

    old = on_the_socket(
        b'{"buffers":[],"channel":"shell","content":{"code":"1"},"header":{"msg_type":"run"},'
        b'"metadata":{},"parent_header":{}}'
    )
    assert level(old, new=on_the_socket(framed(b"1"))) == SAME
    assert level(old, new=on_the_socket(framed(b"2"))) == CONTRADICTS
    assert level(old, new=on_the_socket(framed(b"1") + b"more")) == CONTRADICTS


def test_a_token_varies_also_when_it_happens_to_look_orderly():
    def guarded(token):
        return request(headers={"x-xsrftoken": token})

    orderly = "2|11112222|333344445555666677778888aaaabbbb|1798605086"
    assert level(guarded(orderly), new=guarded(orderly.replace("3", "9"))) == SAME
    assert level(guarded("keep"), new=guarded("drop")) == CONTRADICTS
