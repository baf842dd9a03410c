"""The kinds of step. `Step` stands for their union: `Step(action="click", ...)` is a `Click`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema

from store.program._conditions import Condition
from store.program._model import Count, Model
from store.program._target import Target, Text


class Dialog(Model):
    """The alert, confirm or prompt that a step opens, and how to answer it."""

    answer: Literal["accept", "dismiss"]
    message: Text | None = None
    value: str | None = None


class Step(Model):
    """One action, and the conditions that must hold after it."""

    action: str
    expect: tuple[Condition, ...] = ()
    dialog: Dialog | None = None
    pinned: bool = False
    optional: bool = False

    if not TYPE_CHECKING:

        def __new__(cls, /, **fields: Any) -> Any:
            kind = ACTIONS.get(str(fields.get("action")), cls) if cls is Step else cls
            return super().__new__(kind)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return handler.generate_schema(_AnyStep) if cls is Step else handler(source)

    @model_validator(mode="after")
    def _optional_means_skippable(self) -> Self:
        if self.optional and (self.expect or not target_of(self)):
            raise ValueError("an optional step needs a target, and has no expect")
        return self

    def with_target(self, target: Target) -> Self:
        return self.copy_with(target=target)

    def __str__(self) -> str:
        fields = vars(self)
        subject = [fields.get(key) for key in ("key", "target", "url", "title")]
        return " ".join([self.action, *(str(part) for part in subject if part)])


class Goto(Step):
    action: Literal["goto"]
    url: Text


class Click(Step):
    """An action that needs nothing but its target."""

    action: Literal[
        "click", "double_click", "right_click", "hover", "check", "uncheck", "download", "blur"
    ]
    target: Target


class Enter(Step):
    """`fill` replaces a field's text, `type` adds to it key by key, `select` picks by label."""

    action: Literal["fill", "type", "select"]
    target: Target
    value: str


class Press(Step):
    action: Literal["press"]
    key: Annotated[str, Field(min_length=1)]
    target: Target | None = None


class Drag(Step):
    """Drags `target` onto `to`, which is never repaired."""

    action: Literal["drag"]
    target: Target
    to: Target

    def __str__(self) -> str:
        return f"drag {self.target} to {self.to}"


class Upload(Step):
    action: Literal["upload"]
    target: Target
    file: Text


class Read(Step):
    """Puts a field's value, an element's text, or with `as: rows` a table, into the outputs."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    action: Literal["read"]
    target: Target
    into: str
    shape: Literal["text", "rows"] = Field("text", alias="as")


class SwitchTab(Step):
    """With nothing else given: the newest tab that the run has not been in."""

    action: Literal["switch_tab"]
    url: Text | None = None
    title: Text | None = None
    index: Count | None = None


class Reload(Step):
    action: Literal["reload"]


class CloseTab(Step):
    action: Literal["close_tab"]


_Kinds = Goto | Reload | Click | Enter | Press | Drag | Upload | Read | SwitchTab | CloseTab
_AnyStep = Annotated[_Kinds, Field(discriminator="action")]
ACTIONS: dict[str, type[Step]] = {
    action: kind for kind in get_args(_Kinds) for action in get_args(kind.__annotations__["action"])
}


def target_of(step: Step) -> Target | None:
    return vars(step).get("target")
