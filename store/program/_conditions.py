"""The conditions that an `expect` can list. A condition's key, such as `text`, gives its kind."""

import re
from typing import Annotated, Any, Self

from pydantic import AliasChoices, Discriminator, Field, Tag, model_validator

from store.program._model import Count, Model
from store.program._target import Target, Text, Within
from store.program._text import placeholders

MAX_CONDITION_WAIT_MS = 3_600_000


class _Condition(Model):
    """`wait_ms` is how long it may take to become true, if that is longer than the run allows."""

    wait_ms: int | None = Field(
        None, ge=0, le=MAX_CONDITION_WAIT_MS, validation_alias=AliasChoices("wait_ms", "waitMs")
    )


class _MayBeAPattern(_Condition):
    """With `pattern`, its text is a regular expression that must match somewhere."""

    pattern: bool = False

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        text = next(vars(self).get(key) for key in ("url", "title", "value") if key in vars(self))
        if self.pattern and placeholders(text or ""):
            raise ValueError("a pattern cannot have a placeholder")
        try:
            re.compile(text if self.pattern and text else "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return self

    def _verb(self, *, exact: bool) -> str:
        return "matches" if self.pattern else "is" if exact else "contains"


class HasText(_Condition):
    text: Text
    within: Within | None = None

    def __str__(self) -> str:
        return f'text "{self.text}"' + (f" in {self.within}" if self.within else "")


class NoText(_Condition):
    no_text: Text = Field(validation_alias=AliasChoices("no_text", "noText"))
    within: Within | None = None

    def __str__(self) -> str:
        return f'no text "{self.no_text}"' + (f" in {self.within}" if self.within else "")


class UrlHas(_MayBeAPattern):
    url: Text
    exact: bool = False

    def __str__(self) -> str:
        return f'URL {self._verb(exact=self.exact)} "{self.url}"'


class TitleHas(_MayBeAPattern):
    title: Text
    exact: bool = False

    def __str__(self) -> str:
        return f'title {self._verb(exact=self.exact)} "{self.title}"'


class Visible(_Condition):
    visible: Target

    def __str__(self) -> str:
        return f"{self.visible} is visible"


class Hidden(_Condition):
    hidden: Target

    def __str__(self) -> str:
        return f"{self.hidden} is hidden"


class HasValue(_MayBeAPattern):
    value: str
    target: Target

    def __str__(self) -> str:
        return f'{self.target} {"matches" if self.pattern else "has the value"} "{self.value}"'


class HasCount(_Condition):
    count: Count
    target: Target

    def __str__(self) -> str:
        return f"{self.target} appears {self.count} times"


class IsChecked(_Condition):
    checked: bool
    target: Target

    def __str__(self) -> str:
        return f"{self.target} is {'checked' if self.checked else 'not checked'}"


class IsEditable(_Condition):
    editable: bool
    target: Target

    def __str__(self) -> str:
        return f"{self.target} is {'editable' if self.editable else 'not editable'}"


class Downloaded(_Condition):
    downloaded: Text

    def __str__(self) -> str:
        return f'a file named like "{self.downloaded}" was downloaded'


CONDITION_KEYS = (
    "text", "no_text", "url", "title", "visible", "hidden",
    "value", "count", "checked", "editable", "downloaded",
)  # fmt: skip


def _kind(condition: Any) -> str | None:
    fields = vars(condition) if isinstance(condition, Model) else condition
    if isinstance(fields, dict):
        for key in CONDITION_KEYS:
            if key in fields:
                return key
        if "noText" in fields:
            return "no_text"
    return None


Condition = Annotated[
    Annotated[HasText, Tag("text")]
    | Annotated[NoText, Tag("no_text")]
    | Annotated[UrlHas, Tag("url")]
    | Annotated[TitleHas, Tag("title")]
    | Annotated[Visible, Tag("visible")]
    | Annotated[Hidden, Tag("hidden")]
    | Annotated[HasValue, Tag("value")]
    | Annotated[HasCount, Tag("count")]
    | Annotated[IsChecked, Tag("checked")]
    | Annotated[IsEditable, Tag("editable")]
    | Annotated[Downloaded, Tag("downloaded")],
    Discriminator(
        _kind,
        custom_error_type="condition",
        custom_error_message=f"a condition needs one of these keys: {', '.join(CONDITION_KEYS)}",
    ),
]
