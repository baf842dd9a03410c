import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store import Element
from store.program._secrets import Secrets

SPELLINGS = [
    str,
    str.upper,
    str.title,
    " ".join,
    "\u200b".join,
    quote,
    quote_plus,
    html.escape,
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: json.dumps(text)[1:-1],
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
]


@given(st.text("ab1 &<'\"\\/%+é한😀", min_size=1, max_size=8), st.sampled_from(SPELLINGS))
def test_rule_12_a_secret_is_removed_in_every_spelling(middle, spell):
    secret = f"ke{middle}z"
    assert Secrets([secret]).scrub(f"({spell(secret)})") == "([redacted])"


def test_rule_12_a_secret_that_was_cut_in_half_is_removed():
    assert Secrets(["correct-horse"]).scrub("key: correct-ho…") == "key: [redacted]…"


@given(
    st.text("Zq7#?&=/@ -é", max_size=6),
    st.sampled_from(["/key/{}", "/key/{}/next?a=b", "/?key={}&a=b", "/#/key/{}"]),
    st.sampled_from([str, quote]),
)
def test_rule_12_no_part_of_a_secret_stays_in_a_url(middle, path, spell):
    secret = f"Xjk{middle}Wvy"
    url = "https://a.example" + path.format(spell(secret))
    for shown in (Element(role="link", url=url).url, f"Go to {url}"):
        assert not re.search("Xjk|Wvy", Secrets([secret]).scrub(shown))


def test_rule_12_a_url_in_any_text_loses_its_tokens():
    text = "Open https://ann:pw@a.example/reset?token=T1#T2 or a.example/r?key=T3. Why?x"
    assert Secrets().scrub(text) == "Open https://a.example/reset?token= or a.example/r?key= Why?x"


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("1", "Order 1 of 10417", "Order 1 of 10417"),
        (
            "4821",
            "PIN 4821, order 948213 and 77-4821-3",
            "PIN [redacted], order 948213 and 77-4821-3",
        ),
        ("demo", "A demonstration for demo", "A demonstration for [redacted]"),
        ("admin", "Welcome, admin", "Welcome, admin"),
    ],
)
def test_a_short_or_public_secret_garbles_nothing(secret, text, shown):
    assert Secrets([secret], public=["admin"]).scrub(text) == shown


def test_a_secret_leaves_roles_refs_and_the_marker_alone():
    secrets = Secrets(["link", "redacted"])
    once = secrets.scrub(Element(ref="link", role="link", name="A link"))
    assert (once.ref, once.role, once.name) == ("link", "link", "A [redacted]")
    assert secrets.scrub(once) == once
