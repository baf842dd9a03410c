"""What can become of a repair. This needs no pydantic, so the command can list them at once."""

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
