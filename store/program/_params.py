"""The values of a program's parameters, checked before a run does anything."""

from collections.abc import Mapping

from store.program._conditions import Condition
from store.program._definition import Program, conditions_of
from store.program._errors import Code, ProgramError, did_you_mean
from store.program._one_time_codes import assert_keys
from store.program._secrets import Secrets
from store.program._text import fill_text, pieces, strings


def variable_for(name: str) -> str:
    return "STORE_PARAM_" + name.upper().replace("-", "_")


def values_for(
    program: Program, given: Mapping[str, str], environment: Mapping[str, str]
) -> dict[str, str]:
    """Return each parameter's value: the one given, or else its default.

    A secret's value comes only from the environment.
    """
    for name in given:
        if name not in program.params:
            hint = did_you_mean(name, program.params)
            raise _invalid(f"'{program.name}' has no parameter '{name}'.{hint}")
        if program.params[name].secret:
            raise _invalid(f"'{name}' is a secret. Set {variable_for(name)} in the environment.")
    values = {}
    for name, param in program.params.items():
        secret = environment.get(variable_for(name)) or None
        value = secret if param.secret else given.get(name, param.default)
        if value is None:
            advice = f"Set {variable_for(name)}" if param.secret else f"Pass -p {name}=VALUE"
            raise ProgramError(Code.PARAM_MISSING, f"'{name}' has no value. {advice}.")
        if not isinstance(value, str) or any("\ud800" <= char <= "\udfff" for char in value):
            raise _invalid(f"The value of '{name}' is not Unicode text.")
        values[name] = value
    assert_keys(program, values)
    for _, condition in conditions_of(program):
        if fills_in_empty(condition, values):
            raise _invalid(f"The condition {condition} fills in to empty text. Give it a value.")
    return values


def secrets_of(program: Program, values: Mapping[str, str]) -> Secrets:
    texts = (text for path, text in strings(program.plain()) if path[-1] not in ("action", "role"))
    public = (piece for text in texts for piece, _ in pieces(text))
    return Secrets((values[name] for name, param in program.params.items() if param.secret), public)


def fills_in_empty(condition: Condition, values: Mapping[str, str]) -> bool:
    """Whether a text of the condition is empty once its placeholders are filled in.

    Empty text is found on every page, so such a condition could never fail.
    """
    return any(t.strip() and not fill_text(t, values).strip() for _, t in strings(condition))


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.PARAM_INVALID, message)
