"""A step's baseline: the requests that it sent on passing runs, stored without their values."""

from typing import Literal

from store.program._model import Model

RequestKind = Literal["write", "page", "read"]


class ValuePattern(Model):
    """A text as digests: a `frame` of fixed words, with a slot for each number or code in it.

    A slot that differed between passing runs holds its shape, such as "number", and no digest.
    """

    frame: str
    slots: tuple[str, ...] = ()

    @property
    def varies(self) -> bool:
        return any(each in ("number", "code") for each in self.slots)


class BaselineValue(Model):
    """One value of a request. A new value matches if it has one of the sources or patterns.

    The amount 1 may be a parameter or a constant. So it has both a source and a pattern, until a
    passing run with another amount rules one out.
    """

    sources: tuple[str, ...] = ()  # where the whole value came from, such as "{{amount}}"
    patterns: tuple[ValuePattern, ...] = ()
    uses: tuple[str, ...] = ()  # the run's own values that it is, or contains
    is_any_text: bool = False  # the last two passing runs sent different words
    is_from_a_step: bool = False  # it is the form field of a control that a step acted on

    @property
    def varies(self) -> bool:
        return self.is_any_text or any(each.varies for each in self.patterns)


class BaselineRequest(Model):
    """One request. A `page` is a navigation, a `read` any other read, and a `write` all else."""

    kind: RequestKind
    method: str
    origin: str  # in scope it is a template, so that {{site}} is the same site on staging
    label: str = ""  # the method and the plain words of the path
    salt: str = ""
    values: dict[str, BaselineValue] = {}  # the parts of the path, query, headers and body
    unticked: tuple[str, ...] = ()  # the checkboxes that its form had, and did not send
    background: bool = False  # the page sends it without any action
    late: bool = False  # it left a while after the action
    optional: bool = False  # the last passing run sent it, and the one before did not
    refused: bool = False  # the site answered with an error, and the task passed all the same
    opaque: bool = False  # it names its handler only by position or by label
    toggles: bool = False  # its address says that it switches something

    @property
    def is_required(self) -> bool:
        return self.kind == "write" and not (self.background or self.optional)

    @property
    def is_weak(self) -> bool:
        """Whether a match with it proves little: another control or record could send the same."""
        compared = (value for name, value in self.values.items() if not name.startswith("cookie "))
        return self.opaque or self.toggles or any(each.varies for each in compared)

    @property
    def uses(self) -> set[str]:
        return {source for value in self.values.values() for source in value.uses}
