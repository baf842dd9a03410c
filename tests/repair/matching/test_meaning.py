import pytest

from store.repair.matching._meaning import compare


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Start", "Start over"),
        ("Zoom in", "Zoom out"),
        ("Back", "Back up"),
        ("Allow", "Allow once"),
        ("Send", "Send money"),
        ("Add", "Add admin"),
        ("Assign", "Assign to me"),
        ("Restore", "Restore defaults"),
        ("Restart", "Restart cluster"),
        ("Stop export", "Start export"),
        ("Add user", "New group"),
        ("Mute notifications", "Mute"),
        ("Move to trash", "Purge"),
        ("Accept required cookies", "Accept optional cookies"),
        ("Upload profile photo", "Upload photo"),
    ],
)
def test_a_small_word_can_change_what_a_button_does(old, new):
    assert compare(old, new, "button").grade != "convincing"


@pytest.mark.parametrize(
    ("old", "new", "context"),
    [
        ("Add user", "New user", ""),
        ("Export", "Start export", ""),
        ("Add", "Add admin", "The admin was added"),
        ("Restart", "Restart cluster", "Cluster settings"),
    ],
)
def test_an_implied_verb_or_an_object_that_the_page_named_changes_nothing(old, new, context):
    assert compare(old, new, "button", context).grade == "convincing"


@pytest.mark.parametrize(
    ("new", "is_convincing"),
    [
        ("Access code *", True),
        ("* Access code", True),
        ("Access code Do not share it with anyone.", True),
        ("Access code (you will not see it again)", True),
        ("Access code of another user", False),
        ("Access code Line 2", False),
    ],
)
def test_a_label_may_gain_a_star_or_a_hint_and_nothing_else(new, is_convincing):
    assert (compare("Access code", new, "textbox").grade == "convincing") == is_convincing
