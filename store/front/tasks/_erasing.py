"""Erasing from a store, and from the journals beside it."""

import glob
from collections.abc import Collection
from datetime import datetime

from store.program import Code, ProgramError, tidy
from store.repository import Choice, Erased, Repository, stamp
from store.run import journals_with, recover


def erase(
    repository: Repository,
    *,
    runs: Collection[str] = (),
    containing: str | None = None,
    before: datetime | None = None,
    dry_run: bool = False,
    reason: str = "",
    actor: str | None = None,
) -> Erased:
    """Drop what runs took from their parameters and from pages. Every checkpoint still verifies.

    It takes the runs that meet all that is given, apart from those that wait for review. Runs that
    were left in journals are stored first, so that they are erased too. Queued jobs that match
    are cancelled. Unless the result `is_complete`, something that it names still has the content.
    """
    if not (runs or containing or before) or (containing is not None and not tidy(containing)):
        raise ProgramError(Code.INVALID, "Say what to erase: a run, some text, or a date.")
    by = None if dry_run else stamp(actor, reason)
    if by:
        recover(repository)
    run_ids = {runs} if isinstance(runs, str) else set(runs)
    choice = Choice(run_ids, containing, before)
    # Search the journals first, or a run could move from its journal into the store between the two
    # searches.
    journals = journals_with(repository, choice)
    erased = repository.erase(choice, by)
    file = repository.file
    backups = file.parent.glob(f"{glob.escape(file.name)}.*.backup*") if file else ()
    return erased.copy_with(
        journals=tuple(map(str, journals)), files=tuple(map(str, sorted(backups)))
    )
