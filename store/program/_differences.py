"""What a run's record says about its requests: the writes, and the gate's verdict on a guess."""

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


class RequestField(Model):
    """A field of a changed request. A baseline has no values, so there is only the new one.

    `hidden` says why there is none: it is a secret, say. `cut` counts the characters left out.
    """

    name: str
    change: Literal["added", "changed", "removed", "same"]
    type: str = ""
    value: str = ""
    hidden: str = ""
    cut: Count = 0

    @property
    def label(self) -> str:
        return f"part {self.name[1:]} of the path" if self.name.startswith("/") else self.name


class Difference(Model):
    """A request that did not match the baseline. `step_index` counts in the stored program.

    `old` is empty if the baseline has nothing like it. `new` is empty if the fate is `missing`:
    the old write never left. `changes` has in words what the `fields` do not show. Before version
    5 of the rules there are no `fields`.
    """

    step_index: Count
    fate: Override | Literal["stopped", "dropped", "missing"]
    old: str = ""
    new: str = ""
    changes: tuple[str, ...] = ()
    fields: tuple[RequestField, ...] = ()

    def __str__(self) -> str:
        if self.fate == "missing":
            return self.old
        changes = "; ".join(self.changes)
        if self.old == self.new:
            return f"a changed {self.new}: {changes}" if changes else f"a changed {self.new}"
        request = f"{self.new} in place of {self.old}" if self.old else self.new
        return f"{request}, but {changes}" if changes else request
