"""What can be told about a program without running it."""

import re
from collections.abc import Iterator
from typing import Literal

from store.program._definition import Program
from store.program._errors import ProgramError
from store.program._guard import assert_repairable
from store.program._model import Model
from store.program._steps import Enter, Goto, Step, target_of
from store.program._text import placeholders, strings
from store.program._verdict import witnesses

_SECRET_FIELD = re.compile(
    r"pass(word|wort|wd|phrase|code)|(?<![a-z])(pass|pwd?|pin|t?otp|cv[cv]|token|secret)(?![a-z])"
    r"|pwd|api.?key|(card|cc).?num|one.?time.?code|kennwort|mot.de.passe|contrase[nñ]a|senha"
    r"|wachtwoord|hasło|пароль|비밀번호|암호|パスワード|暗証番号|密码|密碼"
)
_SECRET_VALUE = re.compile(
    r"(?<!\w)(sk-[\w-]{16}|[sr]k_(live|test)_\w{12}|gh[pousr]_\w{20}|github_pat_\w{20}|xox[a-z]-\S{10}"
    r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{10,}\.eyJ|-----BEGIN [A-Z ]*PRIVATE KEY)|://[^/\s:@]*:[^/\s@{]+@"
)


class Finding(Model):
    kind: Literal["unrepairable", "always held", "secret"]
    step_index: int | None
    message: str


def names_a_secret(text: str) -> bool:
    """Whether a field's name or selector, or a variable's name, suggests that it holds a secret."""
    return bool(_SECRET_FIELD.search(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text).lower()))


def findings(program: Program) -> Iterator[Finding]:
    """No message repeats a value that may be a secret."""
    advice = "Declare it as {secret: true} under params."
    for name, param in program.params.items():
        if param.default and (names_a_secret(name) or _SECRET_VALUE.search(param.default)):
            message = f"The default of '{name}' looks like a secret. {advice}"
            yield Finding(kind="secret", step_index=None, message=message)
    for index, step in enumerate(program.steps):
        if _holds_a_secret(step):
            message = f"It has a literal value that looks like a secret. {advice}"
            yield Finding(kind="secret", step_index=index, message=message)
        if target_of(step):
            try:
                assert_repairable(program, index)
            except ProgramError as bar:
                message = bar.message.partition(" If the task")[0]
                yield Finding(kind="unrepairable", step_index=index, message=message)
                continue
            if not witnesses(program, index):
                message = "A goto comes before the next condition, so a repair would need review."
                yield Finding(kind="always held", step_index=index, message=message)


def _holds_a_secret(step: Step) -> bool:
    if isinstance(step, Enter) and step.value and not placeholders(step.value):
        target = step.target
        if names_a_secret(f"{target.name} {target.selector} {target.test_id}"):
            return True
    pairs = re.findall(r"[?&]([^?&=]+)=[^&{]", step.url) if isinstance(step, Goto) else []
    return any(map(names_a_secret, pairs)) or any(
        _SECRET_VALUE.search(text) for _, text in strings(step)
    )
