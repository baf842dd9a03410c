"""What a run finds. This is the one owner of each part of its record."""

import contextlib

from store.program import (
    Attempt,
    Check,
    Decline,
    Declined,
    Fingerprint,
    Move,
    ProgramError,
    Rows,
    RunRecord,
    StepResult,
    Write,
    digest_of,
)
from store.run._setup import Journal
from store.run.gate import Verdict

_MAX_WRITES = 200


class Findings:
    def __init__(self, header: RunRecord, journal: Journal) -> None:
        self.header = header
        self._journal = journal
        self.steps: dict[int, StepResult] = {}
        self.attempts: dict[int, Attempt] = {}
        self.moves: list[Move] = []
        self.checks: list[Check] = []
        self.declines: list[Declined] = []
        self.writes: list[Write] = []
        self.outputs: dict[str, str | Rows] = {}
        self.fingerprints: dict[int, Fingerprint] = {}
        self.pictures: list[bytes] = []
        self.shown_before_guess: frozenset[str] = frozenset()  # by `look_of`

    def has_acted(self, index: int) -> bool:
        return index in self.steps and self.steps[index].dispatched

    def keep(self, part: StepResult | Attempt) -> None:
        """What has happened stays true, also if the journal has no room for it."""
        with contextlib.suppress(ProgramError):
            self._journal.note(part)
        self._hold(part)

    def announce(self, part: StepResult | Attempt, *, flush: bool) -> None:
        """What is about to happen must be in the journal first."""
        self._journal.note(part, flush=flush)
        self._hold(part)

    def change_header(self, **fields: object) -> None:
        header = self.header.copy_with(**fields)
        self._journal.note(header)
        self.header = header

    def note_write(self, write: Write) -> None:
        """A batch goes by this after a crash, so a row's first write reaches the disk."""
        if len(self.writes) < _MAX_WRITES:
            is_a_rows_first = self.header.row is not None and not self.writes
            with contextlib.suppress(ProgramError):
                self._journal.note(write, flush=is_a_rows_first)
            self.writes.append(write)

    def note_verdict(self, index: int, verdict: Verdict) -> None:
        judged = {"effect": verdict.effect, "gate": verdict.report}
        if attempt := self.attempts.get(index):
            self.keep(attempt.copy_with(**judged))
        self.moves = [m.copy_with(**judged) if m.acts_at(index) else m for m in self.moves]

    def note_picture(self, png: bytes) -> str | None:
        try:
            self._journal.note(png)
        except ProgramError:
            return None
        self.pictures.append(png)
        return digest_of(png)

    def take_back(self, index: int) -> None:
        """The step starts afresh. Its repair, if it had one, stays on record as a decline."""
        self.steps = {at: each for at, each in self.steps.items() if at < index}
        self.checks = [c for c in self.checks if c.step_index is not None and c.step_index < index]
        self.fingerprints.pop(index, None)
        if attempt := self.attempts.pop(index, None):
            why = "it could not be acted on"
            if attempt.refusal:
                why = attempt.refusal.message
            elif attempt.gate:
                why = f"it {attempt.gate.words}"
            decline = Decline(proposer=attempt.proposer, reasons=(f"{attempt.new_target}: {why}",))
            self.declines.append(Declined(step_index=index, decline=decline))

    def record(self) -> RunRecord:
        """The record as it stands."""
        return self.header.copy_with(
            steps=tuple(self.steps.values()),
            checks=tuple(self.checks),
            outputs=self.outputs,
            repairs=tuple(self.attempts.values()),
            moves=tuple(self.moves),
            declines=tuple(self.declines),
            writes=tuple(self.writes),
        )

    def _hold(self, part: StepResult | Attempt) -> None:
        if isinstance(part, Attempt):
            self.attempts[part.step_index] = part
        else:
            self.steps[part.step_index] = part
