"""Which changes the last run of a suite has proved. Only those stay in its source."""

from collections.abc import Collection, Sequence

from store.front.healing._changes import LocatorChange
from store.front.healing._records import Findings


def proved_changes(
    findings: Sequence[Findings], were_green: Collection[str], in_doubt: set[LocatorChange]
) -> set[LocatorChange]:
    """A change needs one test that proves it, with no other changes than proved ones.

    No test may speak against it: by another write, or by failing where it passed before.
    `in_doubt` are the changes that alter an assertion or may have made a test skip, and those
    whose test could not be judged.
    """
    disproved = set(in_doubt)
    for each in findings:
        is_a_regression = each.test.result.name in were_green and not each.test.result.passed
        disproved |= each.test.changes if is_a_regression else each.disproved

    proofs = (each.test.changes for each in findings if each.test.changes and each.is_a_proof)
    return {change for changes in proofs if not changes & disproved for change in changes}
