"""What a step sent, remembered without its values, and what the gate said about a guess.

A value is remembered as its *readings*. The amount 1 may be a parameter or a constant, so it has
both readings until another passing run tells them apart.
"""

from typing import Literal

from store.program._model import Count, Model

SlotShape = Literal["number", "time", "uuid", "code"]


class Slot(Model):
    """A number, a time or a code inside a value. With no `digest`, any of its shape will do.

    One that is `on_trial` may vary too, until two passing runs agree on it.
    """

    shape: SlotShape
    digest: str = ""
    on_trial: bool = False

    @property
    def varies(self) -> bool:
        return self.on_trial or not self.digest


class Reading(Model):
    """One way to read a value. `frame` is the digest of the text around its `slots`.

    A `given` frame has placeholders where the run's own values stood. The `label` is that of the
    control. A `token`, a `word` and `prose` have no frame: any value of that shape will do.
    """

    kind: Literal["constant", "given", "label", "token", "word", "prose"] = "constant"
    frame: str = ""
    slots: tuple[Slot, ...] = ()


Readings = tuple[Reading, ...]


class Effect(Model):
    """One request. A `page` is a navigation, a `read` any other read, and a `write` all else.

    `shown` is its method and the plain words of its path. `salt` is for its digests.
    """

    kind: Literal["write", "page", "read"]
    method: str
    shown: str = ""
    salt: str = ""
    origin: Readings = ()
    path: tuple[Readings, ...] = ()
    fields: dict[str, Readings] = {}
    usual_headers: tuple[str, ...] = ()  # the page sent them with other requests too
    by_the_button: tuple[str, ...] = ()  # the fields that a submit button added
    own: bool = False  # the page sent it before any action on it
    late: bool = False  # it left a while after the action
    repeats: bool = False  # the passing run sent it again, unchanged
    optional: bool = False  # only some passing runs sent it
    incidental: bool = False  # it looks like a poll, a heartbeat, or analytics for another site
    opaque: bool = False  # it names its handler only by position or by label
    toggles: bool = False  # its address says that it switches something

    @property
    def is_the_actions(self) -> bool:
        """Whether it says something about the control that was acted on."""
        return not (self.own or self.incidental)

    @property
    def is_required(self) -> bool:
        return self.kind == "write" and self.is_the_actions and not self.optional

    @property
    def has_a_varying_id(self) -> bool:
        """Then it may not say which record it is about."""
        parts = (*self.path, *(v for k, v in self.fields.items() if not k.startswith("header ")))
        slots = (slot for readings in parts for each in readings for slot in each.slots)
        return any(slot.varies and slot.shape != "time" for slot in slots)


EffectVerdict = Literal["same", "drifted", "unseen", "opaque", "blocked"]


class GateReport(Model):
    """The gate's verdict in words, which follow "It". `stopped` is the request that it dropped."""

    words: str
    stopped: str = ""


class Write(Model):
    """A write of the task that left the browser: its method, and the plain words of its path.

    `params` names the parameters whose values it carried.
    """

    step_index: Count
    request: str = ""
    params: tuple[str, ...] = ()


# On whose word a request left that nothing proved: a person's, that of `--disposable`, or an
# earlier decision on the same step of another program.
Leave = Literal["allowed", "disposable", "decided"]


class Difference(Model):
    """A request that was not the remembered one. `step_index` counts in the stored program.

    `old` is empty if nothing like it was remembered. `changes` has the new values, without secrets.
    """

    step_index: Count
    fate: Leave | Literal["stopped", "dropped"]
    old: str = ""
    new: str = ""
    changes: tuple[str, ...] = ()

    def __str__(self) -> str:
        was = f"in place of {self.old}" if self.old != self.new else "as before"
        request = f"{self.new} {was}" if self.old else self.new
        return f"{request}, but {'; '.join(self.changes)}" if self.changes else request
