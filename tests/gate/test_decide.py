"""What becomes of one request, in each mode of the gate."""

import hashlib

import pytest

from store.gate import Action, Entry, Form, GateState, Mode, Overrides, Reads, decide
from tests.builders import SITE
from tests.gate.builders import FORM, get, learned, parse, request

SEND, DROP, STOP = Action.SEND, Action.DROP, Action.STOP
KEEP, BURN, LATER = (request(f"/cards/4/{word}") for word in ("keep", "burn", "later"))
OTHER_SITE = "https://other.example"
STRICT = (Mode.CONVINCING, Mode.UNSURE)


def entry(one, step=1, place=0, **fields):
    return Entry(step, place, learned(one).copy_with(**fields))


def decided(one, *unused, mode=Mode.CONVINCING, own=(), reading=(), **more):
    """Step 1 is acting, and step 2 has not begun."""
    repeatable = [entry(each, 0, background=True) for each in own] + list(map(entry, reading))
    entries = [each if isinstance(each, Entry) else entry(each) for each in unused]
    fields = {"step": 1, "begun": {0, 1}, "write_origins": {e.request.origin for e in entries}}
    state = GateState(mode=mode, unused=entries, **fields | {"repeatable": repeatable} | more)
    return decide(parse(one), state)


@pytest.mark.parametrize("mode", STRICT)
def test_only_a_write_that_is_due_leaves_after_a_guess(mode):
    same = decided(KEEP, KEEP, mode=mode)
    assert (same.action, same.entry, same.is_a_match, same.is_background) == (
        SEND,
        entry(KEEP),
        True,
        False,
    )
    other = decided(BURN, KEEP, mode=mode)
    assert (other.action, other.entry, other.is_a_match) == (STOP, entry(KEEP), False)
    assert decided(KEEP, mode=mode).action is STOP
    assert decided(LATER, entry(LATER, step=2), mode=mode).action is STOP


@pytest.mark.parametrize("one", [KEEP, get("/a"), get("/a.js", source="asset")])
def test_nothing_leaves_after_a_stop_whatever_overrides_there_are(one):
    overrides = Overrides(allowed=True, disposable={SITE})
    decision = decided(one, KEEP, mode=Mode.STOPPED, overrides=overrides)
    assert (decision.action, decision.is_background) == (DROP, True)


def test_a_reload_reads_and_writes_only_what_the_page_always_does():
    poll = request("/poll")
    assert decided(KEEP, KEEP, mode=Mode.RELOAD).action is DROP
    assert decided(poll, own=[poll], mode=Mode.RELOAD).action is SEND
    assert (
        decided(get("/a", source="page"), mode=Mode.RELOAD, reads=Reads.STOP_OTHERS).action is SEND
    )


def test_a_watched_write_uses_up_the_one_that_it_stands_for():
    def used(one, *unused):
        decision = decided(one, *unused, mode=Mode.WATCH)
        assert decision.action is SEND
        return decision.entry, decision.is_background

    keep, later = entry(KEEP), entry(LATER, step=2)
    assert used(LATER, keep, later) == (later, False)
    assert used(request("/cards/4/later", {"new": 1}), keep, later) == (later, False)
    assert used(request("/keep/cards/4"), later, keep) == (keep, False)
    note = entry(parse(request("/notes", {"text": "Leak"}), text="Leak"))
    assert used(parse(request("/v2", {"body": "Leak"}), text="Leak"), note) == (note, False)
    assert used(parse(request("/errors"), text="Leak"), note) == (None, False)
    assert used(KEEP, entry(KEEP, step=2), keep) == (keep, False)
    assert used(BURN, later) == (None, False)
    assert used(BURN, entry(KEEP, optional=True)) == (None, False)
    assert used(request("/poll", polls=True), keep) == (None, True)
    assert used(request("/seen", loading=True), keep) == (None, True)
    assert used(request("/cards/4/keep", {"new": 1}, source="page", loading=True), keep) == (
        keep,
        False,
    )


def submitted(text, presets, *, source="page", path="/tickets", is_filled=True, **known):
    facts = Form(presets=presets.split(), is_filled=is_filled)
    one = request(path, text.encode(), headers=FORM, source=source, form=facts)
    return parse(one, known={"entered": {("Leak", "Leak")}, "form_names": {"title", "go"}} | known)


OLD_FORM = submitted("title=Leak&queue=1&go=", "title queue")


@pytest.mark.parametrize(
    ("new", "leaves"),
    [
        (submitted("title=Leak&queue=1&team=2&go=", "title queue team"), True),
        (submitted("title=Leak&go=", "title"), True),
        (submitted("title=Leak&queue=2&go=", "title queue"), False),
        (submitted("title=Leak&queue=1&queue=2&go=", "title queue"), False),
        (submitted("title=Leak&queue=1&close=1&go=", "title queue"), False),
        (submitted("title=Leak&go=", "title queue"), False),
        (submitted("title=Leak&queue=1", "title queue"), False),
        (submitted("queue=1&go=", "queue"), False),
        (submitted("title=Leak&queue=1&b=&go=", "title queue b", form_names={"b"}), False),
        (submitted("title=Leak&go=", "title", source="script"), False),
        (submitted("title=Leak&go=", "title", is_filled=False), False),
        (submitted("title=Leak&go=", "title", path="/other"), False),
        (submitted("title=Leak&queue=1&go=", "title queue x", path="/tickets?x=1"), False),
    ],
)
def test_the_one_allowed_difference_is_a_submitted_form_that_gains_or_loses_fields(new, leaves):
    decision = decided(new, OLD_FORM)
    assert (decision.action is SEND, decision.is_a_match) == (leaves, leaves)
    assert decision.changes
    assert decided(new, OLD_FORM, mode=Mode.UNSURE).action is STOP


@pytest.mark.parametrize(
    ("old", "new", "leaves"),
    [
        ("/accounts/login/?next=/inbox", "/accounts/login/?next=/", True),
        ("/sign_in?return_to=/a", "/sign_in?return_to=/b/c", True),
        ("/tickets?next=/inbox", "/tickets?next=/", False),
        ("/login?realm=/staff", "/login?realm=/admins", False),
        ("/login?next=/inbox", "/login?next=//other.example", False),
        ("/login?next=/inbox", "/login?next=/inbox/purge", False),
        ("/login?next=Leak", "/login?next=/", False),
        ("/login?next=/boats/4", "/login?next=/boats/7", False),
    ],
)
def test_a_login_form_may_name_another_page_to_show_next(old, new, leaves):
    old, new = (submitted("title=Leak", "title", path=each) for each in (old, new))
    assert (decided(new, old).action is SEND) == leaves
    assert decided(new, old, mode=Mode.UNSURE).action is STOP


@pytest.mark.parametrize(
    ("one", "action"),
    [
        (request("/layout", {"panes": 1}, "PUT"), SEND),
        (request("/layout", {"panes": 2}, "PUT"), DROP),
        (request("/layout", {"public": True}, "PUT"), STOP),
        (request("/seen", {"page": 2}), STOP),
        (request("/poll", polls=True), DROP),
        (request("/cards/4/keep", {"n": 1}, polls=True), STOP),
        (request("/new", loading=True), STOP),
        (request("/ws", b"ping", "SEND", source="socket"), DROP),
        (request("/ws", b"burn", "SEND", source="socket"), DROP),
        (request(OTHER_SITE + "/anything"), DROP),
        (request(OTHER_SITE + "/pay", source="page"), STOP),
        (request("/analytics/collect"), STOP),
        (request("/e", source="beacon"), STOP),
    ],
)
def test_what_the_page_sends_by_itself_leaves_unchanged_or_is_dropped(one, action):
    own = [request("/layout", {"panes": 1}, "PUT"), request("/seen", {"page": 1})]
    assert decided(one, KEEP, own=own).action is action


def test_another_origin_is_a_third_party_only_if_the_task_never_wrote_there():
    api = request(OTHER_SITE + "/batch", {"id": 1})
    assert decided(request(OTHER_SITE + "/track"), api).action is STOP
    assert decided(request(OTHER_SITE + "/e", source="beacon"), api).action is DROP
    assert decided(request(OTHER_SITE + "/track"), write_origins=None).action is STOP
    report = request(OTHER_SITE + "/report", {"event": "view"})
    assert decided(request(report.url, {"event": "click"}), api, own=[report]).action is DROP


def test_a_persisted_query_may_be_sent_again_with_its_own_text():
    text = "mutation { keep }"
    known = {"persistedQuery": {"sha256Hash": hashlib.sha256(text.encode()).hexdigest()}}
    first = parse(request(body={"extensions": known}))
    again = request(body={"extensions": known, "query": text})
    assert decided(again, recent_writes=[first]).action is SEND
    assert decided(again).action is STOP
    assert decided(first, recent_writes=[first]).action is STOP
    other = request(body={"extensions": known, "query": text, "variables": {"a": 1}})
    assert decided(other, recent_writes=[first]).action is STOP


READS = {
    "asset": get("/new.js", source="asset"),
    "baseline": get("/list"),
    "on load": get("/new", loading=True),
    "script": get("/new"),
    "page": get("/new", source="page"),
    "delete": get("/cards/4/delete"),
    "image": get("/new.png", source="image"),
    "poll": get("/new", polls=True),
}


@pytest.mark.parametrize(
    ("reads", "actions"),
    [
        (Reads.ALL, "SEND SEND SEND SEND SEND SEND SEND SEND"),
        (Reads.HARMLESS, "SEND SEND SEND SEND SEND STOP SEND SEND"),
        (Reads.SAME_PAGE, "SEND SEND SEND SEND STOP STOP SEND SEND"),
        (Reads.KNOWN, "SEND SEND SEND DROP STOP DROP DROP DROP"),
        (Reads.DROP_OTHERS, "SEND SEND SEND DROP STOP DROP DROP DROP"),
        (Reads.STOP_OTHERS, "SEND SEND SEND STOP STOP STOP DROP DROP"),
    ],
)
def test_which_reads_load(reads, actions):
    decisions = [decided(each, reading=[get("/list")], reads=reads) for each in READS.values()]
    assert [each.action.name for each in decisions] == actions.split()
    assert [each.is_a_match for each in decisions] == [name == "baseline" for name in READS]


def test_a_person_can_allow_any_request():
    for one in (BURN, READS["delete"]):
        decision = decided(one, KEEP, reads=Reads.STOP_OTHERS, overrides=Overrides(allowed=True))
        assert (decision.action, decision.override, decision.is_a_match) == (SEND, "allowed", False)


def test_an_approved_fixs_request_leaves_in_the_place_of_the_baselines():
    decision = decided(BURN, KEEP, entry(BURN)._replace(approved=True))
    assert (decision.action, decision.override, decision.is_a_match) == (SEND, "decided", True)


def article(path="/v1/books/7", **changes):
    fields = {"title": "Dune", "author": 2, "next": "/a"} | changes
    body = {name: value for name, value in fields.items() if value is not None}
    return parse(request(path, body), known={"entered": {("Dune", "Dune")}})


@pytest.mark.parametrize(
    ("new", "convincing", "unsure"),
    [
        (article(shelf="new"), True, True),
        (article("/v2/books/edit/7"), True, True),
        (article("/v2/books", id="7"), True, True),
        (article(next="/b"), True, True),
        (article("/chat/7", title=None, message="Dune"), True, False),
        (article("/v1/books/8"), False, False),
        (article(author=1), False, False),
        (article(title="Other"), False, False),
        (article(title=None), False, False),
    ],
)
def test_on_a_disposable_origin_the_search_keeps_the_tasks_values_and_choices(
    new, convincing, unsure
):
    def leaves(mode, **overrides):
        decision = decided(new, article(), mode=mode, overrides=Overrides(**overrides))
        return decision.action is SEND and decision.override == "disposable"

    assert [leaves(mode, disposable={SITE}) for mode in STRICT] == [convincing, unsure]
    assert leaves(Mode.UNSURE, disposable={SITE}, is_unattended=False)
    assert not leaves(Mode.CONVINCING, disposable={OTHER_SITE}, is_unattended=False)


def test_on_a_disposable_origin_an_unsure_guess_itself_sends_no_unrelated_write():
    def action(one, mode, reads):
        overrides = Overrides(disposable={SITE})
        return decided(one, article(), mode=mode, reads=reads, overrides=overrides).action

    assert action(BURN, Mode.UNSURE, Reads.STOP_OTHERS) is STOP
    assert action(BURN, Mode.UNSURE, Reads.ALL) is SEND
    assert action(BURN, Mode.CONVINCING, Reads.STOP_OTHERS) is SEND
    assert action(READS["page"], Mode.UNSURE, Reads.STOP_OTHERS) is SEND
    assert action(READS["delete"], Mode.UNSURE, Reads.STOP_OTHERS) is STOP
    assert action(READS["image"], Mode.UNSURE, Reads.STOP_OTHERS) is DROP


def test_a_stop_names_the_write_that_the_request_would_replace():
    near, far = entry(request("/cards/4/keep", {"a": 1}), 0), entry(LATER)
    assert decided(request("/cards/4/keep", {"a": 2}), far, near).entry == near
    assert decided(BURN, near).entry is None
    assert decided(get("/b", source="page"), KEEP, reads=Reads.STOP_OTHERS).entry == entry(KEEP)


@pytest.mark.parametrize("was_ticked", [True, False])
def test_a_checkbox_that_stays_in_its_form_may_not_change(was_ticked):
    def form(is_ticked):
        facts = Form(presets=["all"] * is_ticked, unticked=["all"] * (not is_ticked))
        body = b"title=Leak" + b"&all=on" * is_ticked
        return request("/tickets", body, headers=FORM, source="page", form=facts)

    assert decided(form(not was_ticked), form(was_ticked)).action is STOP


@pytest.mark.parametrize(
    ("body", "action"),
    [
        ({"method": "view", "text": "home"}, DROP),
        ({"method": "pay", "text": "start"}, STOP),
        ({"method": "view", "text": "Oslo"}, STOP),
    ],
)
def test_a_write_is_the_pages_own_only_with_its_operation_and_none_of_the_tasks_values(
    body, action
):
    own = request("/state", {"method": "view", "text": "start"}, "PUT")
    assert decided(parse(request("/state", body, "PUT"), city="Oslo"), own=[own]).action is action


@pytest.mark.parametrize(("site", "action"), [(SITE, SEND), (OTHER_SITE, STOP)])
def test_after_a_guess_no_read_takes_a_secret_out_of_scope(site, action):
    read = parse(get(f"{site}/help?key=plover81", source="page"), secret="plover81")
    assert decided(read, reads=Reads.HARMLESS).action is action


def test_no_piece_of_a_secret_that_a_page_did_not_escape_is_stored_as_a_name():
    login = request("/login", b"key=Salt&Pepperpot", headers=FORM)
    assert "Pepperpot" not in learned(parse(login, secret="Salt&Pepperpot")).model_dump_json()


def test_a_nested_token_and_a_tracing_header_may_differ():
    def sent(code):
        headers = FORM | {"baggage": f"release={code}", "sentry-trace": code}
        return request("/tasks", f"task[_token]={code}".encode(), headers=headers)

    assert decided(sent("a"), sent("b")).action is SEND


@pytest.mark.parametrize(("mode", "action"), [(Mode.CONVINCING, SEND), (Mode.UNSURE, DROP)])
def test_a_read_that_the_page_made_before_the_guess_stops_no_run(mode, action):
    def listing(folder, at):
        return parse(get(f"/files?in={folder}&_={at}000", at=at))

    state = {"reads": Reads.STOP_OTHERS, "earlier_reads": {listing("a", 1900000000).content}}
    assert decided(listing("a", 1900000010), mode=mode, **state).action is action
    assert decided(listing("b", 1900000010), mode=mode, **state).action is STOP


@pytest.mark.parametrize(
    ("query", "body", "action"),
    [
        ("do=drop&view=3&shelf=8", {"ids": [5]}, SEND),
        ("do=drop&view=3&shelf=9", {"ids": [5]}, STOP),
        ("do=burn&view=2&shelf=8", {"ids": [5]}, STOP),
        ("do=drop&view=3&shelf=8", {"ids": [5], "all": True}, STOP),
    ],
)
def test_on_a_disposable_origin_one_counter_may_differ_beside_the_same_body(query, body, action):
    old, overrides = (
        request("/act?do=drop&view=2&shelf=8", {"ids": [5]}),
        Overrides(disposable={SITE}),
    )
    assert decided(request(f"/act?{query}", body), old, overrides=overrides).action is action


@pytest.mark.parametrize(("reads", "action"), [(Reads.ALL, SEND), (Reads.HARMLESS, STOP)])
def test_on_a_disposable_origin_a_page_may_save_a_draft_but_no_guess_may(reads, action):
    state = {"reads": reads, "overrides": Overrides(disposable={SITE})}
    assert decided(article(title=None), entry(article(), step=2), **state).action is action


@pytest.mark.parametrize("body", [{"op": "seen", "id": 4}, {"op": "approve", "id": 5}])
def test_a_watched_write_uses_up_no_other_write_of_a_later_step(body):
    later = entry(request("/rpc", {"op": "approve", "id": 4}), step=2)
    assert decided(request("/rpc", body), later, mode=Mode.WATCH).entry is None


def test_the_search_repeats_no_write_on_a_disposable_origin():
    state = {"overrides": Overrides(disposable={SITE})}
    assert decided(BURN, **state).action is SEND
    assert decided(BURN, recent_writes=[parse(BURN)], **state).action is STOP


@pytest.mark.parametrize(
    ("url", "action"),
    [
        (f"{OTHER_SITE}/suggest.js?q=plover", DROP),
        (f"{OTHER_SITE}/plover/theme.js?v=2", SEND),
        ("/suggest.js?q=plover", SEND),
    ],
)
def test_an_asset_gives_no_secret_to_another_site_in_its_query(url, action):
    assert decided(parse(get(url, source="asset"), secret="plover")).action is action
