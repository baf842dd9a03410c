"""A run's options, checked before anything is done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from store.program import (
    MAX_WAIT_MS,
    Code,
    ProgramError,
    origin_of,
)
from store.run._protocols import Repairer

if TYPE_CHECKING:
    from pydantic_ai.models import Model


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run. Without a `repairer`, the built-in one is asked."""

    params: Mapping[str, str] = field(default_factory=dict)
    repair: bool = True
    repairer: Repairer | None = None
    mend: bool = False
    agent: "str | Model | None" = None  # a pydantic-ai model, for the stops that `mend` leaves
    agent_timeout_seconds: float = 60  # for each of its answers
    disposable: Sequence[str] = ()  # origins whose data a search may spoil
    review: bool = False
    propose_only: bool = False
    lookup_wait_ms: int = 2_000
    max_lookup_wait_ms: int = 10_000
    expect_wait_ms: int = 10_000
    pictures: bool = True
    headed: bool = False
    ignore_certificate_errors: bool = False
    storage_state: Path | None = None
    downloads: Path | None = None
    trace: Path | None = None  # a folder for Playwright's trace of each run that fails
    actor: str | None = None
    reason: str = ""

    @property
    def disposable_origins(self) -> set[str]:
        """The `disposable` origins, normalized as a browser writes them."""
        return {origin for each in self.disposable if (origin := origin_of(each))}

    def __post_init__(self) -> None:
        for each in self.disposable:
            if isinstance(self.disposable, str) or not origin_of(each):
                message = "A disposable site is named by its origin, such as https://test.example."
                raise ProgramError(Code.INVALID, message)
        if self.mend and not self.repair:
            message = "A run that may not repair makes no guess, so it cannot mend. Leave one out."
            raise ProgramError(Code.INVALID, message)
        if self.agent and not self.mend:
            raise ProgramError(
                Code.INVALID, "An agent gets the stops that mending leaves. Add --mend."
            )
        lookups = (self.lookup_wait_ms, self.max_lookup_wait_ms)
        if min(*lookups, self.expect_wait_ms) < 0 or max(lookups) > MAX_WAIT_MS:
            raise ProgramError(
                Code.INVALID,
                f"No wait is negative, and no lookup's is above {MAX_WAIT_MS} ms.",
            )
