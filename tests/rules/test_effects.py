import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.program._effect import Effect
from store.program._errors import ProgramError
from store.rules._effects import weigh
from store.rules._verdict import judge
from tests.builders import program, repaired


def write(path="word:a word:b", method="POST", **fields):
    return Effect(step_index=1, kind="write", method=method, path=path.split(), fields=fields)


def trial(expected, *sent, unsure=False, effect="unseen"):
    """The fields of an attempt that was behind the gate."""
    proposal = {"step_index": 1, "tab_id": "", "ref": "", "unsure": unsure}
    sent = [{"effect": each, "shown": "POST /a/b"} for each in sent]
    return {"trial": {"expected": expected, "sent": sent}, "proposal": proposal, "effect": effect}


OLD = write(mode="word:x", row="number:7", token="any", text="given:t")
OLD_FIELDS = OLD.fields
SENT = {
    "the same": ([OLD], "same"),
    "a new token": ([write(**OLD_FIELDS | {"token": "id"})], "same"),
    "a new empty field": ([write(**OLD_FIELDS, note="empty")], "same"),
    "its own label": ([write(**OLD_FIELDS, commit="label|word:y")], "same"),
    "a read that follows": ([OLD, Effect(step_index=1, kind="read", method="GET")], "same"),
    "a new constant": ([write(**OLD_FIELDS, theme="word:y")], "drifted"),
    "a harmless part": ([write("word:a aside:e word:b", **OLD_FIELDS)], "drifted"),
    "a new operation": ([write(**OLD_FIELDS, _method="word:y")], "blocked"),
    "another constant": ([write(**OLD_FIELDS | {"mode": "word:y"})], "blocked"),
    "another record": ([write(**OLD_FIELDS | {"row": "number:8"})], "blocked"),
    "a value in another field": (
        [write(**OLD_FIELDS | {"text": "empty"}, to="given:t")],
        "blocked",
    ),
    "another address": ([write("word:a word:c", **OLD_FIELDS)], "blocked"),
    "another method": ([write(method="DELETE", **OLD_FIELDS)], "blocked"),
    "the same twice": ([OLD, OLD], "blocked"),
    "nothing": ([], "unseen"),
}


def verdict(*arguments, **options):
    return weigh(repaired(program(), attempt=trial(*arguments, **options))[1].repairs[0]).effect


@pytest.mark.parametrize("name", SENT)
def test_a_request_is_weighed_against_the_old_one(name):
    sent, effect = SENT[name]
    assert verdict([OLD], *sent) == effect
    assert verdict([OLD], *sent, unsure=True) == effect.replace("drifted", "blocked")


def test_where_the_old_control_sent_nothing_only_convincing_names_may_send():
    assert [verdict([], OLD, unsure=unsure) for unsure in (False, True)] == ["unseen", "blocked"]


@pytest.mark.parametrize("name", ["another record", "a new constant", "nothing"])
def test_a_record_cannot_call_its_requests_the_same(name):
    _, run = repaired(program(), attempt=trial([OLD], *SENT[name][0], effect="same"))
    with pytest.raises(ProgramError, match=r"something else|they are not"):
        judge(program(), run)


MARKS = st.sampled_from(["word:x", "word:y", "number:1", "number:2", "given:t", "given:u"])


@given(
    st.dictionaries(st.sampled_from("abc"), MARKS), st.dictionaries(st.sampled_from("abc"), MARKS)
)
def test_an_unsure_guess_gets_through_only_with_the_very_same_constants(old, new):
    assert (verdict([write(**old)], write(**new), unsure=True) == "same") == (old == new)
