"""A program as text that reads back to the same digest."""

import json
from typing import Any

import yaml

from store.program import Program, Step

_LAST = ("dialog", "pinned", "optional", "expect")


def as_json(program: Program) -> str:
    return json.dumps(_in_reading_order(program), ensure_ascii=False, indent=2) + "\n"


def as_yaml(program: Program) -> str:
    return yaml.dump(
        _in_reading_order(program),
        Dumper=yaml.CSafeDumper,
        allow_unicode=True,
        sort_keys=False,
        default_flow_style=None,
        width=1000,
    )


def step_in_reading_order(step: Step) -> dict[str, Any]:
    return dict(sorted(step.plain().items(), key=lambda item: item[0] in _LAST))


def _in_reading_order(program: Program) -> dict[str, Any]:
    data = program.plain()
    data["steps"] = [step_in_reading_order(step) for step in program.steps]
    return data
