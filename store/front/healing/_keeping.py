"""Which changes the last run of a suite has proved. Only those stay in its source."""

from collections.abc import Collection, Sequence

from store.front.healing._changes import LocatorChange
from store.front.healing._records import Findings


def proved_changes(
    findings: Sequence[Findings], were_green: Collection[str], in_doubt: set[LocatorChange]
) -> set[LocatorChange]:
    """The changes that a passing test proves, and that no test disproves.

    A test counts as proof only if none of the changes that it used is disproved. It disproves a
    change by sending a different write, or by failing where it passed before. The changes
    `in_doubt` count as disproved: they alter an assertion, may have made a test skip, or were used
    by a test that could not be judged.
    """
    disproved = set(in_doubt)
    for each in findings:
        is_a_regression = each.test.result.name in were_green and not each.test.result.passed
        disproved |= each.test.changes if is_a_regression else each.disproved

    proofs = (each.test.changes for each in findings if each.test.changes and each.is_a_proof)
    return {change for changes in proofs if not changes & disproved for change in changes}
