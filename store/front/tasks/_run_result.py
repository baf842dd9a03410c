"""What a run came to, whoever executed it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from store.program import Code, Failure, RunRecord, diagnosis_of
from store.repository import Repair, Run
from store.rules import Archive


@dataclass(frozen=True)
class RunResult:
    """Rule 10: `task` says whether the task passed, and `archive` what the store made of it."""

    record: RunRecord
    stored: Run | None
    archive_error: Failure | None = None
    trace: Path | None = None

    @property
    def program(self) -> str:
        return self.record.program

    @property
    def task(self) -> Literal["passed", "failed"]:
        return self.record.task

    @property
    def archive(self) -> Archive:
        return self.stored.archive if self.stored else "failed"

    @property
    def was_interrupted(self) -> bool:
        return self.record.error is not None and self.record.error.code == Code.INTERRUPTED

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return self.stored.repairs if self.stored else ()

    def plain(self) -> dict[str, Any]:
        record, stored = self.record, self.stored
        unstored = [{"id": None, "status": None, **each.plain()} for each in record.repairs]
        return {
            "run_id": record.run_id,
            "program": record.program,
            "task": self.task,
            "archive": self.archive,
            "version": stored.version if stored else record.base_version,
            "error": record.error and record.error.model_dump(),
            "diagnosis": (diagnosis := diagnosis_of(record)) and diagnosis.model_dump(),
            "archive_error": self.archive_error and self.archive_error.model_dump(),
            "held_because": list(stored.held_because) if stored else [],
            "last_dispatched_step": record.last_dispatched_step,
            "writes": [each.model_dump() for each in record.writes],
            "outputs": record.model_dump(mode="json", include={"outputs"})["outputs"],
            "repairs": [each.plain() for each in self.repairs] or unstored,
            "differences": [each.model_dump() for each in record.differences],
            "tried": list(record.tried),
            "moves": [each.plain() for each in record.moves],
            "agent": record.agent,
            "tokens": record.tokens,
            "replayed": record.replayed,
            "row": record.row,
            "batch": stored and stored.batch,
            "trace": self.trace and str(self.trace),
            "declines": [each.plain() for each in record.declines],
        }
