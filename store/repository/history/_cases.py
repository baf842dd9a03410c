"""What the rules are given to judge a run, read from the ledger."""

from store.program import Code, ProgramError, RunRecord
from store.repository.history._blocking import blocked_changes, past_of
from store.repository.ledger._ledger import Ledger
from store.repository.ledger._versions import Found, version_of
from store.rules import Case, Head, Past, Traits


def case_of(
    ledger: Ledger, record: RunRecord, head: Found, rules: int, *, has_blocks: bool = True
) -> Case:
    """All that this version of the rules needs to judge a run."""
    base = head
    if head.entry.version != record.base_version:
        base = version_of(ledger, record.program, record.base_version)
    if (base.entry.program, base.entry.digest) != (record.program, record.base_digest):
        message = f"The run is bound to another definition than version {record.base_version}."
        raise ProgramError(Code.UNVERIFIABLE, message)
    past = Past()
    could_be_blocked = has_blocks and (record.repairs or record.moves)
    if could_be_blocked and not Traits.BLOCKS_FOLLOW_THEIR_STEP.under(rules):
        past = past_of(ledger, record.program)
    elif could_be_blocked:
        past = Past(blocked=tuple(blocked_changes(ledger, record.program, record.base_version)))
    now = Head(head.entry.version, head.entry.digest, head.retired)
    return Case(base.definition, record, now, past)
