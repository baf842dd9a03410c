"""A program as text that reads back to the same digest."""

import json
from typing import Any

import yaml

from store.program import Program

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


def _in_reading_order(program: Program) -> dict[str, Any]:
    data = program.plain()
    data["steps"] = [dict(sorted(s.items(), key=lambda kv: kv[0] in _LAST)) for s in data["steps"]]
    return data
