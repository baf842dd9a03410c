"""Problems that can be found in a program without running it."""

import re
from collections.abc import Iterator
from typing import Literal

from store.program import (
    Enter,
    Goto,
    Model,
    Program,
    Step,
    names_a_secret,
    parse_selector,
    placeholders,
    strings,
    target_of,
    why_malformed,
)
from store.rules import postconditions_of, why_unrepairable

_SECRET_VALUE = re.compile(
    r"(?<!\w)(sk-[\w-]{16}|[sr]k_(live|test)_\w{12}|gh[pousr]_\w{20}|github_pat_\w{20}|xox[a-z]-\S{10}"
    r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{10,}\.eyJ|-----BEGIN [A-Z ]*PRIVATE KEY)|://[^/\s:@]*:[^/\s@{]+@"
)


class Finding(Model):
    kind: Literal["unrepairable", "always held", "secret", "bad selector"]
    step_index: int | None
    message: str


def findings(program: Program) -> Iterator[Finding]:
    """Yield the program's likely secrets, bad selectors, and steps that a repair cannot commit.

    No message quotes a value that may be a secret.
    """
    advice = "Declare it as {secret: true} under params."
    for name, param in program.params.items():
        if param.default and (names_a_secret(name) or _SECRET_VALUE.search(param.default)):
            message = f"The default of '{name}' looks like a secret. {advice}"
            yield Finding(kind="secret", step_index=None, message=message)
    yield from _bad_selectors(program.expect, None)
    for index, step in enumerate(program.steps):
        yield from _bad_selectors(step, index)
        if _holds_a_secret(step):
            message = f"It has a literal value that looks like a secret. {advice}"
            yield Finding(kind="secret", step_index=index, message=message)
        if target_of(step) and not program.runner:
            if breach := why_unrepairable(program, index):
                yield Finding(kind="unrepairable", step_index=index, message=breach[1])
            elif not postconditions_of(program, index):
                message = "A goto comes before the next condition, so a repair would need review."
                yield Finding(kind="always held", step_index=index, message=message)


def _bad_selectors(part: object, index: int | None) -> Iterator[Finding]:
    for path, text in strings(part):
        if path[-1] in ("selector", "or_selector") and (why := why_malformed(parse_selector(text))):
            yield Finding(kind="bad selector", step_index=index, message=why)


def _holds_a_secret(step: Step) -> bool:
    if isinstance(step, Enter) and step.value and not placeholders(step.value):
        target = step.target
        if names_a_secret(f"{target.name} {target.selector} {target.test_id}"):
            return True
    pairs = re.findall(r"[?&]([^?&=]+)=[^&{]", step.url) if isinstance(step, Goto) else []
    return any(map(names_a_secret, pairs)) or any(
        _SECRET_VALUE.search(text) for _, text in strings(step)
    )
