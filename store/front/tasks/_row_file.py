"""A file of rows for one program. Every row is checked before the first one runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import rfc8785

from store.program import (
    Code,
    Program,
    ProgramError,
    Secrets,
    digest_of,
    new_salt,
    scope_of,
    secrets_of,
    values_for,
)
from store.repository import GivenRows, RowValues

_EMPTY_CELL = (
    "'{}' is empty, and the program requires it. Fill it in, or remove the row if it holds totals "
    'or notes. If it may be empty, give the parameter `default: ""`.'
)


class RowFile(NamedTuple):
    """The rows of a file.

    `given` has their values with secrets and query values removed. `uncleaned` has the original
    values of the rows that this changed, by each row's `key`.
    """

    given: GivenRows
    uncleaned: dict[str, dict[str, str]]


def read_row_file(
    path: Path, program: Program, params: Mapping[str, str], environment: Mapping[str, str]
) -> RowFile:
    """Read the file and check every row. `params` has the values that all rows share."""
    from store.files.formats import read_rows

    sheet = read_rows(path, program.params)
    columns = tuple(next(iter(sheet.rows.values())))
    for name in set(columns) & params.keys():
        raise ProgramError(Code.PARAM_INVALID, f"'{name}' is given twice. Leave out -p.")

    rows, short_keys, uncleaned, secrets = {}, {}, {}, None
    for number in list(sheet.rows):
        cells = sheet.rows.pop(number)
        given = {**params, **cells}
        try:
            _assert_filled(program, cells)
            values = checked_values(program, given, environment)
        except ProgramError as error:
            raise ProgramError(error.code, f"{path}, row {number}: {error.message}") from None

        secrets = secrets_of(program, values) if secrets is None else secrets
        key = _key_of(given, secrets)
        own = {name: each for name, each in given.items() if each != program.params[name].default}
        if own != given:
            short_keys[number] = _key_of(own, secrets)
        stored = {name: secrets.scrub(each) for name, each in given.items()}
        rows[number] = RowValues(salt=new_salt(), key=key, values=stored, cleaned=stored != given)
        if stored != given:
            uncleaned[key] = uncleaned[short_keys.get(number, key)] = given
    return RowFile(GivenRows(columns, sheet.separator, rows, short_keys), uncleaned)


def _key_of(values: Mapping[str, str], secrets: Secrets) -> str:
    return digest_of(rfc8785.dumps({name: secrets.remove(each) for name, each in values.items()}))


def checked_values(
    program: Program, given: Mapping[str, str], environment: Mapping[str, str]
) -> dict[str, str]:
    """Return the values for a run, or raise if a run could not start with them."""
    values = values_for(program, given, environment)
    scope_of(program, values)
    return values


def _assert_filled(program: Program, cells: Mapping[str, str]) -> None:
    for name, cell in cells.items():
        if not cell.strip() and program.params[name].default is None:
            raise ProgramError(Code.PARAM_MISSING, _EMPTY_CELL.format(name))
