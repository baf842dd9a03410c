import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from store import Element
from store.program._secrets import Secrets

SPELLINGS = [
    str,
    str.upper,
    quote,
    quote_plus,
    html.escape,
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: json.dumps(text)[1:-1],
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
]


@given(st.text("ab1 &<'\"\\/%+é한😀", min_size=1, max_size=8), st.sampled_from(SPELLINGS))
def test_rule_12_a_secret_is_removed_in_every_spelling(middle, spell):
    secret = f"k{middle}z"
    assert Secrets([secret]).scrub(f"({spell(secret)})") == "([redacted])"


def test_rule_12_a_secret_that_was_cut_in_half_is_removed():
    assert Secrets(["correct-horse"]).scrub("key: correct-ho…") == "key: [redacted]…"


def test_a_short_secret_leaves_roles_refs_and_the_marker_alone():
    element = Element(ref="e1", role="textbox", name="Next")
    once = Secrets(["e"]).scrub(element)
    assert (once.ref, once.role, once.name) == ("e1", "textbox", "N[redacted]xt")
    assert Secrets(["e"]).scrub(once) == once
