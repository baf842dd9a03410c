"""A changed request in words: a heading, and one row for each field."""

from collections.abc import Iterator

from store.program import Difference, RequestField, as_text

_FATES = {
    "allowed": "sent another request, which a person allowed",
    "disposable": "sent another request, to a disposable site",
    "decided": "sent another request, as was decided for another program",
    "dropped": "tried to send a request that was dropped",
    "stopped": "tried to send a request that was stopped",
    "missing": "did not send a write of the last passing run",
}
_SIGNS = {"added": "+", "removed": "-", "changed": "~", "same": " "}


def request_heading(difference: Difference) -> str:
    step = f"Step {difference.step_index + 1}"
    request = str(difference) if difference.new or difference.old else "a request that was erased"
    return f"{step} {_FATES[difference.fate]}: {request}."


def field_value(field: RequestField) -> str:
    if field.change == "removed":
        return "no longer sent"
    if field.hidden:
        return f"not shown: {field.hidden}"
    text = as_text(field.value) if field.type == "text" else field.value
    return text + (f" and {field.cut:,} more characters" if field.cut else "")


def request_lines(difference: Difference, *, unchanged_too: bool) -> Iterator[str]:
    yield request_heading(difference)
    for field in difference.fields:
        if unchanged_too or field.change != "same":
            kind = f" ({field.type})" if field.type else ""
            yield f"  {_SIGNS[field.change]} {field.label}: {field_value(field)}{kind}"
