"""What a run's record says about its requests: the writes, and what the gate made of a guess."""

from typing import Literal

from store.program._model import Count, Model

EffectVerdict = Literal["same", "drifted", "unseen", "opaque", "blocked"]

# Why a changed request could leave: a person allowed it, its origin is disposable, or it is what
# an approved fix of the same step sent in another program.
Override = Literal["allowed", "disposable", "decided"]


class GateReport(Model):
    """The gate's verdict in words, which follow "It". `stopped` is the request that it dropped."""

    words: str
    stopped: str = ""


class Write(Model):
    """A write of the task that left the browser: its method, and the plain words of its path.

    `params` names the parameters whose values it carried. A `login` is safe to send again.
    """

    step_index: Count
    request: str = ""
    params: tuple[str, ...] = ()
    login: bool = False


class Difference(Model):
    """A request that did not match the baseline. `step_index` counts in the stored program.

    `old` is empty if the baseline has nothing like it. `new` is empty if the fate is `missing`:
    the old write never left. `changes` has the new values, without secrets.
    """

    step_index: Count
    fate: Override | Literal["stopped", "dropped", "missing"]
    old: str = ""
    new: str = ""
    changes: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.fate == "missing":
            return self.old
        was = f"in place of {self.old}" if self.old != self.new else "as before"
        request = f"{self.new} {was}" if self.old else self.new
        return f"{request}, but {'; '.join(self.changes)}" if self.changes else request
