"""A locator that several tests share."""

from types import SimpleNamespace

import pytest

from store.front.healing._keeping import proved_changes


def ran(changes, *, passed=True, proves=True, disproves="", name="broken"):
    """Each letter is one change."""
    test = SimpleNamespace(changes=set(changes), result=SimpleNamespace(name=name, passed=passed))
    return SimpleNamespace(test=test, is_a_proof=passed and proves, disproved=set(disproves))


@pytest.mark.parametrize(
    ("other", "kept"),
    [
        (ran("ab"), "ab"),
        (ran("ab", passed=False), "a"),
        (ran("ab", proves=False, disproves="b"), "a"),
        (ran("ab", proves=False, disproves="a"), ""),
        (ran("a", passed=False, disproves="a"), ""),
        (ran("a", passed=False, name="green"), ""),
    ],
)
def test_it_stays_if_one_test_proves_it_and_none_speaks_against_it(other, kept):
    assert proved_changes([ran("a"), other], {"green"}, set()) == set(kept)


def test_a_change_is_not_proved_by_a_test_that_needs_one_in_doubt():
    assert proved_changes([ran("ab")], set(), in_doubt={"a"}) == set()
