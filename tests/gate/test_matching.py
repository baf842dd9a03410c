"""Learning and comparing: when is a request the one in the baseline?"""

import base64
import codecs
import hashlib
import itertools
import json
import time
import uuid
from datetime import UTC, datetime
from urllib.parse import urlencode
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.gate import (
    Form,
    Request,
    Response,
    SentRequest,
    could_be_one,
    diff,
    ids_in,
    in_words,
    learn,
)
from store.gate._digests import digest
from store.program import strings
from tests.builders import SITE
from tests.gate.builders import FORM, get, learned, parse, request


def matches(*passing, new):
    return not diff(learned(*passing), parse(new))


def body(**fields):
    return request(body=fields)


def form(text, meta=None, buttons=(), **more):
    facts = Form(buttons=buttons, meta=meta or {})
    return request(body=text.encode(), headers=FORM, form=facts, **more)


def mutation(text):
    return body(query=f"mutation M($id: ID) {{ {text} }}")


def guarded(token):
    return form(f"guard={token}", meta={"guard": token})


ID, OTHER_ID, THIRD_ID = (str(uuid.UUID(int=n * 7**44)) for n in (1, 2, 3))
TOKEN, OTHER_TOKEN = "hT4qZ0mXw9Lr2VbN7cKp", "2|1111aaaa|33334444b5556666c777|1798605086"
NOW = int(time.time() * 1000)  # the requests below are made at once, and carry this time

SAME = {
    "equal": (body(a=1), body(a=1)),
    "the time": (body(at=NOW), body(at=NOW + 5)),
    "the time as a date": tuple(
        body(at=datetime.now(UTC).replace(microsecond=n).isoformat()) for n in (1, 2)
    ),
    "a framework's token field": (form("_token=abc"), form("_token=xyz")),
    "a UUID in a cookie that is named as a token": tuple(
        request(headers={"x-guard": each, "cookie": f"XSRF-TOKEN={each}"})
        for each in (ID, OTHER_ID)
    ),
    "a cookie that no unsure guess has set": tuple(
        request(headers={"cookie": f"team={each}"}) for each in ("red", "blue")
    ),
    "a token from a meta tag": (guarded(TOKEN), guarded(OTHER_TOKEN)),
    "a token from a cookie": tuple(
        request(headers={"x-guard": each, "cookie": f"a=b; guard={each}"})
        for each in (TOKEN, OTHER_TOKEN)
    ),
    "a charset": tuple(
        request(body=b"a", headers={"content-type": "text/plain" + each})
        for each in ("", "; charset=UTF-8")
    ),
}
OTHER = {
    "another constant": (body(a="x"), body(a="y")),
    "a number and its text": (body(a=1), body(a="1")),
    **{
        f"the key {key}": (body(**{key: "a"}), body(**{key: "b"}))
        for key in ("verification_status", "pin", "csrf", "nonce", "address1.line2")
    },
    "a UUID": (body(a=ID), body(a=OTHER_ID)),
    "a UUID in the path": (request(f"/p/{ID}"), request(f"/p/{OTHER_ID}")),
    "a UUID as a key": (body(**{ID: 1}), body(**{OTHER_ID: 1})),
    "a UUID that a cookie has": tuple(
        request(body={"p": each}, headers={"cookie": f"last={each}"}) for each in (ID, OTHER_ID)
    ),
    "a random id that a meta tag has": tuple(
        form(f"p={each}", meta={"product-id": each}) for each in (TOKEN, TOKEN[::-1])
    ),
    "a hidden field that looks random": (form(f"price={TOKEN}"), form(f"price={TOKEN[::-1]}")),
    "a time that is minutes away": (body(at=NOW + 300_000), body(at=NOW + 400_000)),
    "a later time for the time": (body(at=NOW), body(at=NOW + 400_000)),
    "a lost header": (request(headers={"x-team": "red"}), request()),
    "a word for a UUID": (body(a=ID), body(a="all")),
    "the text around a UUID": (body(a=f"keep {ID}"), body(a=f"burn {OTHER_ID}")),
    "the value under a UUID": (body(**{ID: 1}), body(**{OTHER_ID: 2})),
    "another day": (body(due="2011-03-25T10:00"), body(due="2011-03-26T10:00")),
    "a digest": (request("/fn/" + "ab12" * 16), request("/fn/" + "cd34" * 16)),
    "a long name": (request("/v2.todo.markToDoAsDone"), request("/v2.todo.deleteToDoById")),
    "a token that is not hidden": (body(csrf=TOKEN), body(csrf=OTHER_TOKEN)),
    "a hidden word": (guarded("approved"), guarded("rejected")),
    "a word for a hidden token": (guarded(TOKEN), guarded("delete")),
    "a server action's field": (form("$ACTION_ID_ab=&n="), form("$ACTION_ID_cd=&n=")),
    "a header": (request(headers={"x-do": "a"}), request(headers={"x-do": "b"})),
    "a new header": (request(), request(headers={"x-client": "web"})),
    "a new field": (body(a=1), body(a=1, theme="dark")),
    "a new empty field": (body(a=1), body(a=1, note="")),
    "a lost field": (body(a=1, dry=True), body(a=1)),
    "a longer list": (body(cards=[1]), body(cards=[1, 2])),
    "a repeated field": (form("card=1"), form("card=1&card=2")),
    "a body where there was none": (request(), request(body=b"purge")),
    "another encoding": (form("a=x"), body(a="x")),
    "another record": (request("/cards/4"), request("/cards/5")),
    "a new prefix": (request("/cards/4"), request("/v2/cards/4")),
    "a longer path": (request("/cards"), request("/cards/admin")),
    "another method": (request(), request(method="DELETE")),
    "another site": (request(), request("https://b.example/cards/4")),
    "a fetch for a page": (get("/a", source="page"), get("/a")),
    "an inner call": (mutation("card { keep { a } }"), mutation("card { burn { a } }")),
    "a second call": (mutation("keep { a }"), mutation("keep { a } burn { a }")),
}


@pytest.mark.parametrize("name", SAME | OTHER)
def test_after_one_passing_run(name):
    old, new = (SAME | OTHER)[name]
    assert matches(old, new=new) == (name in SAME)


def test_what_was_given_follows_the_parameters():
    old = parse(request("/people/Ann", {"to": "ann", "text": "Dear Ann"}), who="Ann")
    new = request("/people/Bob", {"to": "Bob", "text": "Dear Bob"})
    assert matches(old, new=parse(new, who="Bob"))
    assert not matches(old, new=parse(new, who="Cy"))


def test_a_given_text_is_one_value_even_if_it_looks_like_json():
    old, new = (parse(body(config=each), config=each) for each in ('{"a": 1}', "[1, 2]"))
    assert matches(old, new=new)


def test_a_value_that_equals_a_parameter_may_be_either_until_a_run_tells():
    first, second = (parse(body(shop=1, amount=n), amount=str(n)) for n in (1, 2))
    assert matches(first, new=parse(body(shop=1, amount=3), amount="3"))
    assert not matches(first, new=parse(body(shop=1, amount=1), amount="3"))
    assert matches(first, second, new=parse(body(shop=1, amount=3), amount="3"))
    assert not matches(first, second, new=parse(body(shop=3, amount=3), amount="3"))
    assert not matches(first, second, new=parse(body(shop=1, amount=1), amount="3"))


@pytest.mark.parametrize(
    ("values", "new", "expected"),
    [
        (["one", "two"], "three", True),
        (["one", "two"], "three; drop", False),
        (["one", "two", "two"], "three", False),
        ([1, 2], 3, True),
        ([1, 2], "all", False),
        ([ID, ID], OTHER_ID, False),
        ([ID, OTHER_ID], THIRD_ID, True),
        ([ID, ID, OTHER_ID], THIRD_ID, True),
        ([ID, ID, OTHER_ID], "all", False),
        ([TOKEN, TOKEN[::-1]], TOKEN.swapcase(), True),
        (["", "one"], "two", False),
        (["card 4, try 1", "card 4, try 2"], "card 4, try 3", True),
        (["card 4, try 1", "card 4, try 2"], "card 5, try 3", False),
        (["do=keep;n=abc", "do=keep;n=def"], "do=burn;n=ghi", False),
    ],
)
def test_what_differed_between_passing_runs_varies_in_its_old_shape(values, new, expected):
    assert matches(*(body(a=each) for each in values), new=body(a=new)) == expected


@pytest.mark.parametrize("key", ["action", "operationName", "sha256Hash"])
def test_an_operation_never_comes_to_vary(key):
    assert not matches(body(**{key: "a"}), body(**{key: "b"}), new=body(**{key: "c"}))


def test_a_part_of_the_path_that_differed_between_passing_runs_varies():
    assert matches(request("/cards/4"), request("/cards/5"), new=request("/cards/6"))
    assert not matches(request("/cards/4"), request("/cards/4"), new=request("/cards/6"))


def test_a_header_varies_with_the_release_only_if_the_page_has_sent_it_before():
    def versioned(value, first):
        return parse(request(headers={"x-app": value}), known={"headers": {"header x-app": first}})

    assert matches(versioned("1", "1"), new=versioned("2", "2"))
    assert matches(request(), new=versioned("2", "2"))
    assert not matches(versioned("1", "1"), new=versioned("2", "1"))
    assert not matches(versioned("chosen", "default"), new=versioned("default", "default"))


def test_a_cookie_is_compared_once_an_unsure_guess_has_set_it():
    def in_team(name, before):
        return parse(request(headers={"cookie": f"team={name}"}), known={"cookies": before})

    assert matches(in_team("red", None), new=in_team("red", {}))
    assert matches(in_team("red", None), new=in_team("blue", {"team": "blue"}))
    assert not matches(in_team("red", None), new=in_team("blue", {"team": "red"}))
    assert not matches(request(), new=in_team("blue", {}))


def test_an_id_from_a_response_is_compared_with_this_runs_response():
    def line_of(order, made):
        return parse(request(f"/orders/{order}/lines"), known={"ids": {"POST /orders 1: id": made}})

    assert matches(line_of("41", "41"), new=line_of("42", "42"))
    assert not matches(line_of("41", "41"), new=line_of("41", "42"))
    assert not matches(line_of("41", "41"), new=line_of("7", "42"))
    assert not learned(line_of("41", "41"), line_of("42", "42")).is_weak


@pytest.mark.parametrize(
    ("response", "ids"),
    [
        (Response(201, body=b'{"order": {"id": 41, "state": "new"}}'), {"order.id": "41"}),
        (Response(200, body=b'"41"\n'), {"body": "41"}),
        (Response(303, "/orders/41/?tab=2&by=me"), {"location 1": "41", "tab": "2"}),
        (Response(200, body=b'{"found": [{"id": 41}]}'), {}),
        (Response(200, body=b"<p>Order 41</p>"), {}),
    ],
)
def test_a_response_gives_ids_but_not_those_in_a_list(response, ids):
    assert ids_in(response) == ids


def test_a_request_is_weak_if_it_varies_toggles_or_is_opaque():
    assert not learned(body(a=1), body(a=1)).is_weak
    assert not learned(*(parse(body(a=each), who=each) for each in ("Ann", "Bob"))).is_weak
    assert not learned(*(request(headers={"cookie": f"n={n}"}) for n in (1, 2))).is_weak
    assert learned(body(a=1), body(a=2)).is_weak
    assert learned(body(a="one"), body(a="two")).is_weak
    assert not learned(body(a="one"), body(a="two"), body(a="two")).is_weak
    assert learned(request("/cards/4/toggle")).is_weak
    assert learned(body(fn_index=0)).is_weak


def test_a_write_is_required_unless_it_came_on_top_of_an_earlier_baseline():
    def after(before, *paths, **flags):
        return learn([SentRequest(parse(request(each)), **flags) for each in paths], before, "s")

    first = after(None, "/keep")
    assert [each.is_required for each in after(first, "/keep", "/more")] == [True, False]
    assert [each.is_required for each in after(after(first, "/keep", "/more"), "/more")] == [True]
    assert [each.is_required for each in after(first, "/other")] == [True]
    assert [each.is_required for each in after((), "/new", replaces=True)] == [True]
    assert [each.is_required for each in after(None, "/poll", "/poll", is_background=True)] == [
        False
    ]
    assert len(after(None, "/keep", "/keep")) == 2


def test_two_programs_have_the_same_baseline_only_for_the_same_record():
    def archive(name, **values):
        return learned(parse(body(project=name), **values))

    assert could_be_one(archive("apollo"), archive("apollo"))
    assert could_be_one(archive("apollo", p="apollo"), archive("zephyr", p="zephyr"))
    assert not could_be_one(archive("apollo"), archive("zephyr"))
    assert not could_be_one(archive("apollo"), learned(body(project="apollo", more=1)))
    assert not could_be_one(learned(request()), learned(request(method="PUT")))


def pressed(name, label, others=(), tag="input"):
    one = form(f"a=1&{name}={label}", buttons=(name, *others))
    return parse(one, control={"name": label, "field": name, "tag": tag, "type": "submit"})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (pressed("commit", "Keep"), pressed("commit", "Hold"), True),
        (pressed("commit", "Keep", ["commit"]), pressed("commit", "Hold", ["commit"]), False),
        (pressed("_keep", "Keep"), pressed("_burn", "Hold"), False),
        (pressed("b", "Keep", tag="button"), pressed("b", "Hold", tag="button"), False),
    ],
)
def test_only_the_label_that_the_browser_sends_may_follow_the_button(old, new, expected):
    assert matches(old, new=new) == expected


def test_every_difference_is_put_in_words():
    old = learned(request("/cards/4", {"keep": 1, "lose": 2, **{f"f{n}": n for n in range(40)}}))
    new = request("/cards/4", {"keep": 1, "gain": "x", **{f"f{n}": "z" for n in range(40)}})
    words = in_words(old, parse(new))
    assert len(words) == 42
    assert {'it gains gain with "x"', "it loses lose", 'f39 is now "z"'} <= set(words)
    assert in_words(None, parse(request("/a?q=1", {"b": 2}))) == ['?q is "1"', 'b is "2"']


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
    assert parse(one).is_opaque == opaque


def test_a_whole_body_that_differed_never_comes_to_vary():
    assert not matches(request(body=b"one"), request(body=b"two"), new=request(body=b"burn"))


def test_a_secret_itself_leaves_nothing():
    def kept(secret):
        encoded = base64.b64encode(f"ann:{secret}".encode()).decode()
        fields = {"p": secret, "in": f"a {secret}", "b": f"Basic {encoded}", secret: 1}
        return learned(parse(request(f"/log/{secret}", fields), secret=secret))

    assert kept("plover-quartz") == kept("heron-basalts")


SECRET = "plover-quartz"
DERIVED = {
    "a hash": hashlib.sha256(SECRET.encode()).hexdigest(),
    "a short hash": hashlib.md5(SECRET.encode()).hexdigest()[:8],
    "a checksum": "3735928559",
    "hex": SECRET.encode().hex(),
    "reversed": SECRET[::-1],
    "shifted": codecs.encode(SECRET, "rot13"),
    "bytes": list(SECRET.encode()),
}


@pytest.mark.parametrize("how", DERIVED)
def test_what_a_page_derived_from_a_secret_has_no_quick_digest_and_is_not_shown(how):
    def digests(value):
        effect = learned(parse(body(proof=value), secret=SECRET))
        return {text for _, text in strings(effect.values["proof"])}

    seen = parse(body(proof=DERIVED[how]), secret=SECRET)
    spelling = seen.values["proof"].spellings[0]
    telling = [each.text for each in spelling.slots] or [spelling.frame]
    assert not {digest(each, "salt", slow=False) for each in telling} & digests(DERIVED[how])
    assert matches(seen, new=seen)
    assert in_words(learned(body(proof="a")), seen) == [
        "proof is now a value that could hold a secret"
    ]


def test_a_persisted_query_is_the_same_with_its_own_text_and_no_other():
    text = "mutation { keep }"
    known = {"persistedQuery": {"sha256Hash": hashlib.sha256(text.encode()).hexdigest()}}
    assert matches(body(extensions=known), new=body(extensions=known, query=text))
    assert not matches(body(extensions=known), new=body(extensions=known, query="mutation { a }"))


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
    assert matches(old, new=on_the_socket(framed(b"1")))
    assert not matches(old, new=on_the_socket(framed(b"2")))
    assert not matches(old, new=on_the_socket(framed(b"1") + b"more"))


# Each puts a text into an encoding, beside a value that differs from run to run.
ENCODINGS = {
    "json": lambda text, n: json.dumps({"a": [text], "n": n}),
    "xml": lambda text, n: f'<call n="{n}"><a>{escape(text)}</a></call>',
    "form": lambda text, n: urlencode({"a": text, "n": n}),
    "text": lambda text, n: f"{text}, try {n}",
    "graphql": lambda text, n: f"mutation {{ a(n: {n}) {{ b(c: {json.dumps(text)}) }} }}",
}
CONSTANTS = st.sampled_from(["keep", "burn", "1", "2", "", "null", TOKEN, "ab12" * 8, "cd34" * 8])


def nested(text, encodings, n, carrier):
    for each in encodings:
        text = ENCODINGS[each](text, n)
    if carrier == "multipart":
        line = f"batch_{uuid.UUID(int=n * 7**42)}"
        content = f"--{line}\r\nContent-Type: text/plain\r\n\r\n{text}\r\n--{line}--\r\n"
        kind = {"content-type": f"multipart/mixed; boundary={line}"}
        return request(body=content.encode(), headers=kind)
    return {
        "body": request(body=text.encode()),
        "field": request(body=urlencode({"data": text}).encode(), headers=FORM),
        "query": request("/?" + urlencode({"data": text})),
        "header": request(headers={"x-data": text}),
    }[carrier]


@given(
    CONSTANTS,
    CONSTANTS,
    st.lists(st.sampled_from(sorted(ENCODINGS)), min_size=1, max_size=3),
    st.sampled_from(["body", "field", "query", "header", "multipart"]),
    st.integers(1, 2),
)
def test_any_change_to_a_constant_part_is_another_request(old, new, encodings, carrier, runs):
    passing = [nested(old, encodings, 10 + n, carrier) for n in range(runs)]
    assert matches(*passing, new=passing[-1])
    if old != new:
        assert not matches(*passing, new=nested(new, encodings, 10 + runs - 1, carrier))
        assert not matches(*passing, new=nested(new, encodings, 77, carrier))
