"""The names of a suite's secrets. One variable stands for one value, in every program."""

import dataclasses
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from store.files.imports._draft import Recording
from store.program import Program, map_text, variable_for


def with_distinct_secret_names(
    recordings: Sequence[Recording], stored: Mapping[str, Program]
) -> list[Recording]:
    """Renames secrets, so that two tests share a name exactly when they typed the same value.

    The store keeps no values, so a `stored` program's secret name is reused only if its environment
    variable has this value now. A test that was imported before keeps its names.
    """
    users = defaultdict[str, list[tuple[Recording, str]]](list)
    for recording in recordings:
        for name, value in recording.secrets.items():
            users[value].append((recording, name))
    imported = {each.name for each in recordings}
    of_others = {name for k, v in stored.items() if k not in imported for name in _secrets_of(v)}

    names: dict[str, str] = {}
    for value in sorted(users, key=lambda each: -len(users[each])):
        earlier = [old for each in users[value] if (old := _earlier_name(*each, stored))]
        base = re.sub(r"_\d+$", "", users[value][0][1])
        numbered = (f"{base}_{number}" for number in itertools.count(2))
        for name in itertools.chain(earlier, [base], numbered):
            given = os.environ.get(variable_for(name))
            is_free = given == value if given else name in earlier or name not in of_others
            is_a_parameter = any(_is_plain(name, recording) for recording, _ in users[value])
            if is_free and not is_a_parameter and name not in names.values():
                names[value] = name
                break
    return [_renamed(each, names) for each in recordings]


def _secrets_of(program: Program) -> list[str]:
    return [name for name, param in program.params.items() if param.secret]


def _is_plain(name: str, recording: Recording) -> bool:
    params = recording.program.params if recording.program else {}
    return name in params and name not in recording.secrets


def _earlier_name(recording: Recording, name: str, stored: Mapping[str, Program]) -> str | None:
    """The name that the secret in this position had when the test was last imported."""
    old, new = stored.get(recording.name), recording.program
    if not old or not new:
        return None
    was, now = _secrets_in_order(old), _secrets_in_order(new)
    return was[now.index(name)] if len(was) == len(now) else None


def _secrets_in_order(program: Program) -> list[str]:
    text = program.model_dump_json(include={"headers", "steps"})
    return sorted(_secrets_of(program), key=lambda name: text.find("{{" + name + "}}"))


def _renamed(recording: Recording, names: Mapping[str, str]) -> Recording:
    """`names` has the new name of each value."""
    if not recording.program or not recording.secrets:
        return recording
    new = {name: names[value] for name, value in recording.secrets.items()}

    def rename(text: str) -> str:
        return re.sub(r"(?<=\{\{)[\w-]+(?=\}\})", lambda name: new.get(name[0], name[0]), text)

    params = {new.get(name, name): param for name, param in recording.program.params.items()}
    return dataclasses.replace(
        recording,
        program=map_text(recording.program, rename).copy_with(params=params),
        notes=map_text(recording.notes, rename),
        secrets={new[name]: value for name, value in recording.secrets.items()},
    )
