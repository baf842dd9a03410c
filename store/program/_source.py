"""Where a step came from, in the source of a Playwright test."""

from store.program._model import Count, Model


class SourceLine(Model, extra="ignore"):
    """`locator` has a key for each part of the test's locator. It is empty if one has a secret."""

    step_index: Count
    file: str
    line: Count
    language: str
    locator: tuple[str, ...] = ()
