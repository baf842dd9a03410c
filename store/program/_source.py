"""Where a step came from, in the source of a Playwright test."""

from store.program._model import Count, Model


class SourceLine(Model):
    """`string` is the one in the locator that finds the element, and `by` says as what.

    That is `name`, `label`, `text`, `css` or an attribute. Both are empty if no one string does.
    """

    step_index: Count
    file: str
    line: Count
    language: str
    by: str = ""
    string: str = ""
