"""A program as a Playwright script. Users' text enters it only as Python string literals."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from store.program import ANY_NUMBER, Program, Step, pieces, strings

_CALLS = {
    "click": "find({target}).click()",
    "double_click": "find({target}).dblclick()",
    "right_click": "find({target}).click(button='right')",
    "hover": "find({target}).hover()",
    "check": "check(find({target}), True)",
    "uncheck": "check(find({target}), False)",
    "download": "download(find({target}))",
    "fill": "fill(find({target}), {value})",
    "type": "append(find({target}), {value})",
    "select": "find({target}).select_option(label={value})",
    "press": "find({target}).press({key})",
    "upload": "upload(find({target}), {file})",
    "read": "values[{into}] = outputs[{into}] = value_of(find({target}))",
    "drag": "find({target}).drag_to(find({to}))",
    "goto": "page().goto({url})",
    "reload": "page().reload()",
    "close_tab": "page().close()",
}


def as_playwright(program: Program, selector_engine: str) -> str:
    """The engine is the driver's own, so that a selector means in the script what it does here."""
    size = program.viewport
    head = {
        "NAME": program.name,
        "PARAMS": {name: p.default for name, p in program.params.items() if not p.secret},
        "SECRETS": [name for name, param in program.params.items() if param.secret],
        "CODES": [name for name, param in program.params.items() if param.totp],
        "VIEWPORT": size.plain() if size else {"width": 1280, "height": 720},
        "LOCALE": program.locale,
        "TIMEZONE": program.timezone_id,
    }
    lines = [f"{key} = {value!r}" for key, value in head.items()] + ["", "", "def task():"]
    if program.headers:
        pairs = (f"{name!r}: {_code(value)}" for name, value in program.headers.items())
        lines.append(f"    context.set_extra_http_headers({{{', '.join(pairs)}}})")
    lines += [f"    {line}" for step in program.steps for line in _lines(step)]
    lines += [f"    expect({_arguments(each.plain())})" for each in program.expect]
    frame = (Path(__file__).parent / "script.py.txt").read_text(encoding="utf-8")
    has_selectors = any(path[-1] in ("selector", "or_selector") for path, _ in strings(program))
    frame = frame.replace("# ENGINE", f"ENGINE = {selector_engine * has_selectors!r}", 1)
    return frame.replace("# TASK", "\n".join(lines), 1)


def _lines(step: Step) -> Iterator[str]:
    fields = step.plain()
    if step.action == "switch_tab":
        where: dict[str, Any] = {
            key: fields[key] for key in ("url", "title", "index") if key in fields
        }
        call = f"switch_tab({_arguments(where)})"
    elif fields.get("as") == "rows":
        call = f"outputs[{fields['into']!r}] = rows_of(find({_arguments(fields['target'])}))"
    elif step.action == "press" and "target" not in fields:
        call = f"page().keyboard.press({_code(fields['key'])})"
    else:
        parts = {key: _code(value) for key, value in fields.items() if isinstance(value, str)}
        parts |= {key: _arguments(fields.get(key, {})) for key in ("target", "to")}
        call = _CALLS[step.action].format(**parts)
    lines = [f"plan_dialog({_arguments(fields['dialog'])})"] if step.dialog else []
    lines.append(call)
    if step.optional:
        yield f"if turns_up({_arguments(fields['target'])}):"
    yield from ("    " * step.optional + line for line in lines)
    yield from (f"expect({_arguments(each)})" for each in fields.get("expect", ()))


def _arguments(fields: dict[str, Any]) -> str:
    """The script has a NUL for {{#}}, so that no parameter's value can bring one."""
    counted = {
        key: value.replace(ANY_NUMBER, "\0") if key in ("name", "text") else value
        for key, value in fields.items()
    }
    return ", ".join(f"{key}={_code(value)}" for key, value in counted.items())


def _code(value: Any) -> str:
    if isinstance(value, dict):
        return f"dict({_arguments(value)})"
    if not isinstance(value, str):
        return repr(value)
    parts = ((text and repr(text), name and f"values[{name!r}]") for text, name in pieces(value))
    return " + ".join(part for pair in parts for part in pair if part) or "''"
