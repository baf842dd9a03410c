"""A program's definition."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from store.program._conditions import Condition
from store.program._errors import Code, ProgramError, did_you_mean
from store.program._model import Label, Model, digest_of
from store.program._steps import Goto, Read, Step
from store.program._target import Text
from store.program._text import PARAM_NAME, fill_url, placeholders, strings
from store.program._urls import origin_of

MAX_BYTES = 5_000_000
MAX_STEPS = 5_000
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")]
_HeaderValue = Annotated[str, Field(pattern=r"^[^\x00\r\n]*$")]


class Param(Model):
    """With `totp`, the secret is a key for one-time codes, and the placeholder is the code."""

    default: str | None = None
    secret: bool = False
    totp: bool = False

    @model_validator(mode="after")
    def _secret_has_no_default(self) -> Self:
        if self.secret and self.default is not None:
            raise ValueError("a secret has no default; it comes from the environment")
        if self.totp and not self.secret:
            raise ValueError("the key for one-time codes is a secret; add secret: true")
        return self


class Viewport(Model):
    width: int = Field(ge=100, le=10_000)
    height: int = Field(ge=100, le=10_000)


class Program(Model):
    """A saved browser task: steps, inputs, and the conditions that say it worked."""

    format: Literal[1] = 1
    name: Label
    description: str = ""
    params: dict[str, Param] = {}
    scope: tuple[Text, ...] = ()
    viewport: Viewport | None = None
    locale: str | None = Field(None, pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$")
    timezone_id: str | None = Field(
        None,
        pattern=r"^[A-Za-z][A-Za-z0-9_+-]*(/[A-Za-z0-9_+-]+)*$",
        validation_alias=AliasChoices("timezone_id", "timezoneId"),
    )
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict)
    logged_out: bool = False  # a run's saved login is not for it
    runner: str = ""  # set for a test of a suite, which only that runner can run
    steps: tuple[Step, ...] = Field(min_length=1, max_length=MAX_STEPS)
    expect: tuple[Condition, ...] = ()

    @property
    def digest(self) -> str:
        """SHA-256 of the RFC 8785 bytes, with defaults left out."""
        return digest_of(self.canonical())

    def with_step(self, index: int, step: Step) -> "Program":
        steps = (*self.steps[:index], step, *self.steps[index + 1 :])
        return self.copy_with(steps=steps)

    @model_validator(mode="after")
    def _holds_together(self, info: ValidationInfo) -> Self:
        # If the stored bytes are given, they need not be made again.
        stored = (info.context or {}).get("canonical")
        text = stored.decode() if stored else self.model_dump_json(exclude_defaults=True)
        for path, problem in _problems(self, text):
            raise PydanticCustomError("program", "{problem}", {"problem": problem, "path": path})
        return self


def _problems(program: Program, text: str) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if re.search(r"^\s|\s$|@\d+$", program.name):
        yield ("name",), "a name cannot have spaces around it, or end like a version (@2)"
    for name in program.params:
        if not re.fullmatch(PARAM_NAME, name):
            yield ("params", name), "a parameter's name is a letter, then letters, digits, _ or -"
    declared = set(program.params)
    for index, origin in enumerate(program.scope):
        yield from _undeclared(origin, declared, ("scope", index))
        if not _may_be_http(origin):
            yield ("scope", index), "a scope lists origins, such as https://example.com"
    if program.headers:
        yield from _undeclared(program.headers, declared, ("headers",))
    # Finding a placeholder's place is slow, so first see whether one could be undeclared at all.
    suspect = placeholders(text) - declared or re.search(r"\{\{[^}{]*\\", text)
    for index, step in enumerate(program.steps):
        if type(step) is Read:
            if step.into in program.params or not re.fullmatch(PARAM_NAME, step.into):
                yield ("steps", index, "into"), "an output needs a plain name that no parameter has"
            yield from _undeclared(step.target, declared, ("steps", index, "target"))
            (declared.add if step.shape == "text" else declared.discard)(step.into)
        elif type(step) is Goto and not _may_be_http(step.url):
            yield ("steps", index, "url"), "goto takes a whole http or https URL"
        if suspect:
            yield from _undeclared(step, declared, ("steps", index))
    if suspect:
        yield from _undeclared(program.expect, declared, ("expect",))


def _undeclared(
    part: object, declared: set[str], path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for place, text in strings(part, path):
        for name in sorted(placeholders(text) - declared):
            yield (
                place,
                f"{{{{{name}}}}} is not declared under params.{did_you_mean(name, declared)}",
            )


def _may_be_http(template: str) -> bool:
    if placeholders(template):
        return template.lower().startswith(("{{", "http://", "https://", "http{{"))
    return origin_of(template) is not None


def split_version(name: str) -> tuple[str, int | None]:
    """Split "NAME@N" into its name and number. The number is None for a plain "NAME"."""
    match = re.fullmatch(r"(.+)@([0-9]{1,9})", name)
    return (match[1], int(match[2])) if match else (name, None)


def conditions_of(program: Program) -> list[tuple[int | None, Condition]]:
    """Return every condition in the order of checking, each with the index of its step.

    The index is None for the program's final conditions.
    """
    of_steps = [(i, each) for i, step in enumerate(program.steps) for each in step.expect]
    return [*of_steps, *((None, each) for each in program.expect)]


def scope_of(program: Program, values: Mapping[str, str]) -> tuple[str, ...]:
    """The origins that a run with these values may act on."""
    origins = set()
    for template in scope_templates(program):
        if origin := known_origin(template, values):
            origins.add(origin)
        elif placeholders(template) <= values.keys():
            raise ProgramError(
                Code.PARAM_INVALID,
                f"{template} does not fill in to an http or https URL. Check its parameters.",
            )
    return tuple(sorted(origins))


def scope_templates(program: Program) -> tuple[str, ...]:
    return program.scope or tuple(step.url for step in program.steps if isinstance(step, Goto))


def known_origin(template: str, values: Mapping[str, str]) -> str | None:
    # An output is not known before the run, so a page can never widen the scope.
    origin = origin_of(fill_url(template, values))
    return None if origin is None or "{{" in origin else origin


def origin_template(url: str) -> str:
    """The part of a `goto` that names its site, such as {{site}}."""
    head, slashes, rest = url.partition("://")
    return f"{head}://{rest.partition('/')[0]}" if slashes else head.partition("/")[0]
