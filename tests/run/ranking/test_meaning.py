import pytest

from store.run.ranking._meaning import Level, compare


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
    assert compare(old, new, "button").level < Level.NEAR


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
    assert compare(old, new, "button", context).level >= Level.NEAR
