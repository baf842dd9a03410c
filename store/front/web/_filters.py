"""What the templates need beyond Jinja's own."""

import re
from collections.abc import Sequence
from itertools import cycle

from markupsafe import Markup, escape

from store.program import Step, as_text


def labelled(rows: Markup, headers: Sequence[str]) -> Markup:
    """Each cell gets its column's name, which a narrow screen shows in the place of the head."""
    names = cycle(headers)
    return Markup(re.sub("<td", lambda _: f'<td data-label="{escape(next(names))}"', rows))


def in_full(step: Step) -> str:
    """A step with its values."""
    shown = ("action", "key", "target", "url", "title", "expect")
    rest = (f"{key}: {as_text(value)}" for key, value in step.plain().items() if key not in shown)
    return ", ".join([str(step), *rest])
