"""What a step sent, remembered without its values, and what the gate said about a guess.

Each value of a request is kept as its *marks*: every way in which it can be read. The amount 1 may
be a parameter or a constant, so it has both marks until another passing run tells them apart.
"""

from typing import Literal

from store.program._model import Count, Model


class Given(Model):
    """It came from a parameter or a step. The digest is that of the template, not of the value."""

    given: str


class OwnLabel(Model):
    """It is the label of the control that was acted on."""

    label: Literal[True]


class Untouched(Model):
    """The site filled it into a visible field, and no step has touched that."""

    untouched: Literal[True]


class Volatile(Model):
    """It differs from run to run. `any` and `number` were seen to differ; the others look so."""

    volatile: Literal["any", "number", "generated", "token"]


class Constant(Model):
    """A salted digest, or nothing for an empty value.

    A `filler` is a part of a path that says nothing of its own, such as `api`. A `handler` is a
    digest by which a protocol names what to run, and never counts as volatile.
    """

    constant: str
    sort: Literal["text", "number", "filler", "handler"] = "text"


Mark = Given | OwnLabel | Untouched | Volatile | Constant
Marks = tuple[Mark, ...]


class Effect(Model):
    """One request. A `page` is a navigation, a `read` any other read, and a `write` all else."""

    kind: Literal["write", "page", "read"]
    method: str
    origin: Marks = ()
    path: tuple[Marks, ...] = ()
    fields: dict[str, Marks] = {}
    outside: bool = False  # its origin is out of the program's scope
    own: bool = False  # the page sends it with no action
    late: bool = False  # it left a while after the action
    optional: bool = False  # only some passing runs sent it
    incidental: bool = False  # it looks like analytics for another site, or like a heartbeat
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
    def marks(self) -> set[Mark]:
        return {mark for marks in (*self.path, *self.fields.values()) for mark in marks}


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
