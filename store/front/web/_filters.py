"""What the templates need beyond Jinja's own."""

import re
from collections.abc import Sequence
from itertools import cycle, groupby

from markupsafe import Markup, escape

from store.front.wording import DiffLine

_CONTEXT = 2  # unchanged steps that are shown beside a change


def labelled(rows: Markup, headers: Sequence[str]) -> Markup:
    """Give each cell its column's name, which a narrow screen shows instead of the header row."""
    names = cycle(headers)
    return Markup(re.sub("<td", lambda _: f'<td data-label="{escape(next(names))}"', rows))


def with_code(text: str) -> Markup:
    """Turn the commands between backticks into <code>. Use it only on our own advice."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)


def folded(lines: Sequence[DiffLine]) -> list[tuple[bool, list[DiffLine]]]:
    """The lines in groups. A group is folded if it is long, and far from any change."""
    changed = [index for index, line in enumerate(lines) if line.sign != " "]
    near = {index + step for index in changed for step in range(-_CONTEXT, _CONTEXT + 1)}
    groups = groupby(enumerate(lines), lambda each: bool(changed) and each[0] not in near)
    found = [(is_far, [line for _, line in group]) for is_far, group in groups]
    return [(is_far and len(group) > _CONTEXT, group) for is_far, group in found]
