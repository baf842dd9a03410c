"""What a run is given. None of it changes while the run goes on."""

import threading
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from store.program import (
    Attempt,
    Fingerprint,
    Program,
    RunRecord,
    Secrets,
    StepResult,
    Target,
)
from store.repository import Precedent
from store.rules import Barred
from store.run._inputs import RunOptions
from store.run._protocols import Driver
from store.run._story import Journal

Progress = Callable[[Program, StepResult | Attempt], None]


@dataclass(frozen=True, kw_only=True)
class History:
    """What the store remembers for a run of one version. Steps are counted in that version.

    `blocked` says, for the key of each guess that the gate has stopped, what that guess did.
    `precedents` gives what people have decided for steps on these origins.
    """

    fingerprints: Mapping[int, Fingerprint] = field(default_factory=dict)
    barred: Sequence[Barred] = ()
    blocked: Mapping[str, str] = field(default_factory=dict)
    earlier_targets: Callable[[int], Sequence[Target]] = lambda index: ()
    precedents: Callable[[Sequence[str]], Sequence[Precedent]] = lambda scope: ()


class RowWatch(NamedTuple):
    """For a run that is a row of a batch.

    `mark` is called before the row's first write leaves, and if it raises, that write does not. A
    write that comes before any step has used one of the `columns` is a login, and not the row's.
    """

    columns: Set[str]
    mark: Callable[[], None]


@dataclass(frozen=True, kw_only=True)
class Setup:
    program: Program
    header: RunRecord
    options: RunOptions
    params: Mapping[str, str]
    secrets: Secrets
    driver: Driver
    journal: Journal
    history: History
    row: RowWatch | None = None
    progress: Progress | None = None
    narrate: Callable[[str], None] = lambda words: None  # for what a search is trying
    cancel: threading.Event = field(default_factory=threading.Event)
