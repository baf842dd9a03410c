"""A test's run as a record, which the store judges by the same rules as any other."""

from functools import cached_property

from store.front.healing._changes import LocatorChange
from store.front.healing._pages import NO_ELEMENT, TracePages
from store.front.healing._tests import PlayedTest
from store.front.healing._writes import compare_writes, proving_step
from store.gate import learn
from store.program import (
    Attempt,
    Code,
    Difference,
    EffectVerdict,
    Failure,
    Fingerprint,
    GateReport,
    Move,
    ProgramError,
    RunRecord,
    StepResult,
    Write,
)
from store.repository import ProgramSource, Repository, Run, keep_sources, start_of
from store.rules import candidate_of, judge

_NOT_AT_A_LOCATOR = Failure(
    code=Code.EXPECT_FAILED, message="It failed, but not at a locator that once passed."
)
_WORDS = {
    "same": "led to the same write as before",
    "drifted": "led to other writes than before",
    "unseen": "sent no request that could prove it",
}


class Findings:
    """What one run of a test shows about the changes it used. Step positions refer to that run."""

    def __init__(self, test: PlayedTest, pages: TracePages, failure: Failure | None) -> None:
        self.test, self._failure = test, failure or _NOT_AT_A_LOCATOR
        steps = test.steps
        self._guesses = {
            position: pages.guess(test, step)
            for position, step in enumerate(steps)
            if step.change and not step.is_behind and step is not test.broken
        }
        self._seen = [
            pages.fingerprint(test, step) if test.result.passed or step.change else step.fingerprint
            for step in steps[: len(steps) - bool(test.broken)]
        ]
        elements = [(each or NO_ELEMENT).element for each in (*self._seen, None)]
        unsure = [position for position, each in self._guesses.items() if each.is_unsure]
        self._writes = compare_writes(test, elements, unsure)

    @property
    def differences(self) -> list[Difference]:
        return self._writes.differences

    @property
    def disproved(self) -> set[LocatorChange]:
        """The changes whose control is excluded or blocked, or that led to a different write."""
        return {
            step.change
            for position, step in enumerate(self.test.steps)
            if step.change and self._is_disproved(position)
        }

    @cached_property
    def is_a_proof(self) -> bool:
        """Whether the store would commit this run's repairs."""
        if not self.test.result.passed or self.differences:
            return False
        record = self._passed(version=1, review=False)
        try:
            return not record.edited and not (record.repairs and judge(self.test.program(), record))
        except ProgramError:
            return False

    def store(self, repository: Repository, *, review: bool, actor: str, reason: str) -> Run | None:
        """Archives the run. With `review`, its changes are held even if it proves them."""
        test, start, by = self.test, self.test.start, {"actor": actor, "reason": reason}
        if not test.result.passed:
            if not start:
                message = "It has not passed under `store heal` yet, so it has no baseline."
                raise ProgramError(Code.UNVERIFIABLE, message)
            return repository.archive(self._failed().copy_with(**by))
        if not test.steps:
            return None
        is_behind = any(each.change and each.is_behind for each in test.steps)
        if self.differences and not self._guesses:
            message = f"With the store's own repair, its writes differ: {self.differences[0]}."
            raise ProgramError(Code.EFFECT_CHANGED, message)

        version = repository.add(
            test.program(),
            base=start.version.version if start else 0,
            reason=reason or "as its test is written",
            actor=actor,
        ).version
        if not is_behind:
            lines = [step.line.copy_with(step_index=n) for n, step in enumerate(test.steps)]
            repository.write(keep_sources, ProgramSource(test.name, version, lines))
        salt = (start or repository.read(start_of, test.name)).salt
        record = self._passed(version, review=review).copy_with(**by)
        return repository.archive(record, fingerprints=self._fingerprints(salt))

    def _passed(self, version: int, *, review: bool) -> RunRecord:
        """The record of a passing run. If a role changed, all its changes become one edit."""
        base, guesses = self.test.program(), self._guesses
        attempts = tuple(map(self._attempt, guesses))
        record = RunRecord.of(
            base,
            version,
            task="passed",
            steps=[_passed_step(n) for n in range(len(base.steps))],
            repairs=attempts,
            review=bool(guesses)
            and (review or not all(each.proposal for each in guesses.values())),
            differences=self.differences,
            writes=[
                Write(step_index=position, request=each.request.label)
                for position, sent in sorted(self._writes.sent.items())
                for each in sent
                if not each.is_background
            ],
            **self._facts(),
        )
        candidate = candidate_of(base, record)
        if any(
            e.old_element and e.element and e.old_element.role != e.element.role for e in attempts
        ):
            moves = tuple(map(_as_a_move, attempts))
            record = record.copy_with(
                repairs=(), edited=candidate, moves=moves, mend=True, review=False
            )
        return record.copy_with(candidate_digest=candidate.digest)

    def _failed(self) -> RunRecord:
        """The record of a failed run, with step indexes that refer to the stored program."""
        test = self.test
        assert test.start
        stored = {position: e.old.number for position, e in enumerate(test.steps) if e.old}
        steps = [_passed_step(index) for index in stored.values()]
        error = self._failure if test.broken else _NOT_AT_A_LOCATOR
        if test.broken:
            error = error.copy_with(step_index=steps[-1].step_index)
            steps[-1] = steps[-1].copy_with(status="failed", dispatched=False)
        return RunRecord.of(
            test.start.version.definition,
            test.start.version.version,
            task="failed",
            error=error,
            steps=steps,
            repairs=[self._attempt(n).copy_with(step_index=stored[n]) for n in self._guesses],
            differences=[
                each.copy_with(step_index=stored[each.step_index])
                for each in self.differences
                if each.step_index in stored
            ],
            **self._facts(),
        )

    def _facts(self) -> dict[str, object]:
        return {"executor": self.test.result.runner, "params": self.test.sites}

    def _attempt(self, position: int) -> Attempt:
        step, guess = self.test.steps[position], self._guesses[position]
        assert step.old and step.fingerprint
        effect: EffectVerdict = "unseen"
        if self._has_another_write(position):
            effect = "drifted"
        elif proving_step(self.test, position) in self._writes.matched:
            effect = "same"
        return Attempt(
            step_index=position,
            proposer="built-in",
            old_target=step.old.written,
            new_target=guess.target,
            old_element=step.fingerprint.element,
            element=guess.element,
            matches=guess.matches,
            proposal=guess.proposal,
            effect=effect,
            gate=GateReport(words=_WORDS[effect]),
        )

    def _is_disproved(self, position: int) -> bool:
        guess = self._guesses.get(position)
        if guess and (
            guess.is_excluded or self.test.block_of(self.test.steps[position], guess.target)
        ):
            return True
        return self._has_another_write(position)

    def _has_another_write(self, position: int) -> bool:
        """Whether a write differs between this guess and the first write that could prove it.

        As at the gate, an unsure guess is checked to the end of the test.
        """
        guess = self._guesses.get(position)
        last = (
            len(self.test.steps) if guess and guess.is_unsure else proving_step(self.test, position)
        )
        return any(position <= each.step_index <= last for each in self.differences)

    def _fingerprints(self, salt: str) -> dict[int, Fingerprint]:
        found = {}
        for position, (step, seen) in enumerate(zip(self.test.steps, self._seen, strict=True)):
            before = (
                step.fingerprint.baseline if step.fingerprint and not self.differences else None
            )
            baseline = learn(self._writes.sent[position], before, salt)
            found[position] = (seen or NO_ELEMENT).copy_with(baseline=baseline)
        return found


def _passed_step(index: int) -> StepResult:
    return StepResult(step_index=index, status="passed", dispatched=True)


def _as_a_move(attempt: Attempt) -> Move:
    return Move(
        kind="use",
        step_index=attempt.step_index,
        origin=attempt.step_index,
        target=attempt.new_target,
        effect=attempt.effect,
        gate=attempt.gate,
        by=attempt.proposer,
    )
