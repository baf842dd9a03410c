"""What a run is given. None of it changes while the run goes on."""

import threading
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from store.program import (
    Attempt,
    Fingerprint,
    Program,
    RunRecord,
    Secrets,
    StepResult,
    Target,
    Values,
)
from store.repository import ApprovedFix
from store.rules import BlockedChange
from store.run._changed import ChangedRequest
from store.run._inputs import RunOptions
from store.run._log import Journal
from store.run._protocols import Driver, Match, RepairRequest

Progress = Callable[[Program, StepResult | Attempt], None]


@dataclass(frozen=True, kw_only=True)
class History:
    """What the store remembers for a run of one version. Steps are counted in that version."""

    fingerprints: Mapping[int, Fingerprint] = field(default_factory=dict)
    salt: str = ""  # for the digests of a baseline; the same for all of a store's programs
    blocked: Sequence[BlockedChange] = ()
    # Why the gate stopped each guess of an earlier run, by the key of its target.
    stopped_guesses: Mapping[str, str] = field(default_factory=dict)
    earlier_targets: Callable[[int], Sequence[Target]] = lambda index: ()
    renames: Callable[[Target], Sequence[Target]] = lambda old: ()  # committed in other programs
    approved_fixes: Callable[[], Sequence[ApprovedFix]] = tuple


@dataclass(frozen=True, kw_only=True)
class Setup:
    program: Program
    header: RunRecord
    options: RunOptions
    values: Values
    secrets: Secrets
    driver: Driver
    journal: Journal
    history: History
    rank: Callable[[RepairRequest], Sequence[Match]]
    may_edit: bool = False  # a fix session takes over at a stop
    asks: Callable[[ChangedRequest], bool] | None = None  # asks a person to allow a request
    # For a row of a batch, the parameters that its file gives. Each write of such a run is in the
    # journal before it leaves.
    row_columns: Set[str] | None = None
    progress: Progress | None = None
    narrate: Callable[[str], None] = lambda words: None  # for what a search is trying
    cancel: threading.Event = field(default_factory=threading.Event)
