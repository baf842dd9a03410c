"""A file of rows for one program. Every row is checked before the first one runs."""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from store.program import (
    Code,
    ProgramError,
    scope_of,
    secrets_of,
    split_version,
    values_for,
)
from store.repository import BatchRow, Repository, join_batch, stamp
from store.run import RunOptions

_EMPTY_CELL = (
    "'{}' is empty, and the program requires it. Fill it in, or remove the row if it holds totals "
    'or notes. If it may be empty, give the parameter `default: ""`.'
)


class RowFile:
    """`cells` and `keys` are by the numbers that a spreadsheet gives the rows."""

    def __init__(
        self,
        repository: Repository,
        name: str,
        options: RunOptions,
        file: Path,
        environment: Mapping[str, str],
    ) -> None:
        from store.files.formats import read_rows

        self.name = name
        self.program = repository.start(*split_version(name)).version.definition
        self.cells, self.separator = read_rows(file, self.program.params)
        self.columns = list(next(iter(self.cells.values())))
        self.actor = stamp(options.actor, "")["actor"]
        self.keys: dict[int, str] = {}
        self._repository = repository
        self._options = options
        self._file = file

        seen = Counter[str]()  # rows with the same values are each meant to be sent
        for number in self.cells:
            try:
                values = self._checked_values(number, environment)
            except ProgramError as error:
                raise ProgramError(error.code, f"{file}, row {number}: {error.message}") from None
            seen[values] += 1
            self.keys[number] = f"[{seen[values]}, {values}]"

    def options_of(self, number: int) -> RunOptions:
        params = {**self._options.params, **self.cells[number]}
        return dataclasses.replace(self._options, params=params)

    def join(self, only: Collection[int] | None, *, restart: bool) -> dict[int, BatchRow]:
        """The place of each chosen row in a batch of the store."""
        for number in sorted(set(only or ()) - self.keys.keys()):
            message = f"{self._file} has no row {number} to run. The header is row 1."
            raise ProgramError(Code.INVALID, message)
        keys = {n: key for n, key in self.keys.items() if only is None or n in only}
        how = {"is_a_part": only is not None, "restart": restart}
        return self._repository.write(join_batch, self.program.name, keys, self.actor, **how)

    def _checked_values(self, number: int, environment: Mapping[str, str]) -> str:
        """Defaults are left out, so that a new parameter does not make it another row."""
        program, params = self.program, self.options_of(number).params
        for name, cell in self.cells[number].items():
            if name in self._options.params:
                raise ProgramError(Code.PARAM_INVALID, f"'{name}' is given twice. Leave out -p.")
            if not cell.strip() and program.params[name].default is None:
                raise ProgramError(Code.PARAM_MISSING, _EMPTY_CELL.format(name))
        values = values_for(program, params, environment)
        scope_of(program, values)

        own = {k: v for k, v in params.items() if v != program.params[k].default}
        if len(values) > len(params):
            own = secrets_of(program, values).remove(own)
        return json.dumps(own, sort_keys=True)


def as_ranges(numbers: Sequence[int]) -> str:
    """Such as 3,17-20."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs)
