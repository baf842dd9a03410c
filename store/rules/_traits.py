"""What differs between the versions of the rules. Other code asks here, and compares no numbers."""

from typing import NamedTuple


class _Since(NamedTuple):
    first: int

    def under(self, rules: int) -> bool:
        """Whether it is so under this version of the rules."""
        return rules >= self.first


class Traits:
    """Each trait, with the first version of the rules that has it. Released ones never change."""

    # Runs are judged by the modules of this package, and not by the frozen `_v1`.
    SHARES_TODAYS_CODE = _Since(2)
    # The ledger holds a run's outline, and the whole record is erasable evidence.
    STORES_OUTLINES = _Since(2)
    # An edit may come from a run, which has then verified it.
    HAS_VERIFIED_EDITS = _Since(2)
    # A version is marked if it changes a parameter that a condition uses.
    MARKS_CHANGED_PARAMS = _Since(2)
    # An imported version names its file in `source`, and not only in its reason.
    IMPORTS_NAME_THEIR_FILE = _Since(2)

    # An outline has no digest of the candidate or of a new target.
    OUTLINES_HIDE_TARGETS = _Since(3)
    # A rejected target stays blocked through edits of other steps.
    BLOCKS_FOLLOW_THEIR_STEP = _Since(3)
    # A step's earlier target need not keep the limits of its present one.
    TRUSTS_EARLIER_TARGETS = _Since(3)
    # A run may propose an edit, and an edit can be held for review.
    HOLDS_EDITS = _Since(3)

    # The step index of an error or a decline refers to the stored program, not the edited one.
    STOPS_COUNT_STORED_STEPS = _Since(4)
    # A proposed edit may also hover, type a confirmation, choose, go to a page or drop a dialog.
    HAS_MORE_MOVES = _Since(4)
    # A rollback blocks every move of the edit that it takes back.
    ROLLBACKS_BLOCK_MOVES = _Since(4)
    # Every version that was added from a file names that file.
    ADDS_NAME_THEIR_FILE = _Since(4)

    # A proposed edit may insert or replace any step, if no value or condition changes.
    HAS_GENERAL_MOVES = _Since(5)
    # An agent's edit has the limits of a proposed one.
    LIMITS_AGENTS_EDITS = _Since(5)
    # The index lists a run under the time at which it began, not the time at which it was stored.
    DATES_RUNS_BY_THEIR_START = _Since(5)
    # A run says which of its writes were logins, so it shows whether its row has written.
    MARKS_LOGINS = _Since(5)
