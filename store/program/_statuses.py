"""The statuses of a repair. They are kept apart so that `--help` need not load pydantic."""

from typing import Literal

Status = Literal[
    "committed",
    "held",
    "rejected",
    "failed",
    "refused",
    "duplicate",
    "conflict",
    "known",
    "superseded",
]
