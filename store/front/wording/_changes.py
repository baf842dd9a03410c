"""The columns of the list of changes, for the terminal and for CSV."""

from collections.abc import Callable

from store.repository import Changed

CHANGE_COLUMNS: dict[str, Callable[[Changed], object]] = {
    "when (UTC)": lambda c: c.at[:19].replace("T", " "),
    "version": lambda c: f"{c.program}@{c.version}" if c.version else c.program,
    "kind": lambda c: c.kind,
    "by": lambda c: c.by,
    "what": lambda c: c.what,
    "proposed by": lambda c: c.proposed_by,
    "decided by": lambda c: c.decided_by or "(the rules)",
    "why": lambda c: c.reason,
    "expect": lambda c: "changed" if c.changes_expect else "",
    "request": lambda c: "changed" if c.changes_request else "",
    "undone in": lambda c: f"{c.program}@{c.undone_in}" if c.undone_in else "",
    "evidence (run)": lambda c: c.run_id or "",
    "evidence erased": lambda c: "erased" if c.erased else "",
}
