"""A request that differs from the baseline, and the stop that it can cause."""

from typing import NamedTuple

from store.gate import Decision, ParsedRequest
from store.program import Code, Difference, GateReport, ProgramError, counted
from store.run._plan import Guess

_CHANGES_NAMED = 8


class ChangedRequest(NamedTuple):
    """A request that the gate does not send by itself. `changes` has each difference in words."""

    request: ParsedRequest
    decision: Decision
    difference: Difference
    changes: tuple[str, ...] = ()

    def __str__(self) -> str:
        """For a message, which names only the first changes. The run's record has every field."""
        changes = self.changes[:_CHANGES_NAMED]
        if rest := len(self.changes) - len(changes):
            changes += (f"and {counted(rest, 'more difference')}",)
        return str(self.difference.copy_with(changes=changes))

    def lines(self) -> list[str]:
        """For whoever decides: both requests, the new values, and what the steps entered."""
        difference, run = self.difference, self.request.run
        lines = [
            f"The page is about to send: {difference.new}",
            f"The last passing run sent: {difference.old or 'nothing like it'}",
            *(f"  - {each}" for each in self.changes),
        ]
        entered = dict.fromkeys(
            "a secret" if run.is_a_secret(template) else f'"{text[:100]}"'
            for template, text in sorted(run.entered)
        )
        if entered:
            lines.append(f"The steps entered: {', '.join(entered)}")
        return [run.secrets.scrub(each) for each in lines]


class GateStop(ProgramError):
    """The gate has stopped a request, or a write of the baseline has not left."""

    def __init__(
        self, guess: Guess | None, words: str, changed: ChangedRequest | None = None
    ) -> None:
        who = "The task"
        if guess and guess.attempt.new_target:
            what = "choice" if guess.by_a_person else "guess"
            which = f"{what} {guess.attempt.new_target} for step {guess.origin + 1}"
            who = f"The {which}"
            if changed and changed.difference.step_index != guess.origin:
                who = f"After the {which}, step {changed.difference.step_index + 1}"
        super().__init__(Code.EFFECT_CHANGED, f"{who} {words}.")
        self.guess = guess
        self.changed = changed
        self.report = GateReport(words=words, stopped=changed.difference.new if changed else "")
