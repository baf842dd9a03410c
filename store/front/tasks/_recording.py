"""From what a person does in a browser to a program."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from store.browser import Browser, Deed, Watcher
from store.files.imports import Draft, Recording
from store.front.tasks._transcript import Transcript
from store.program import Param, Program, Step, stored_url
from store.run import RunOptions


def record(
    name: str,
    url: str,
    browser: Browser,
    options: RunOptions,
    *,
    tell: Callable[[str], None],
) -> Recording:
    """Record a program until the person closes the last tab, or presses Ctrl-C."""
    draft = Draft(name)
    transcript = Transcript(draft)

    def on_deed(deed: Deed) -> None:
        count = len(draft.steps)
        transcript.take(deed)
        if deed.action == "note":
            tell(f"     not recorded: {deed.value}")
        elif deed.action == "expect":
            tell("     expect the text that you pointed at")
        elif len(draft.steps) > count:  # no value is shown: it may turn out to be a secret
            subject = deed.targets[0] if deed.targets else stored_url(deed.url)
            tell(f"  {len(draft.steps)}. {draft.steps[-1]['action']} {subject}")

    def ready() -> None:
        tell("Recording. To expect some text, Alt+click it, or select it and press F8.")
        tell("Hovering is not recorded. Close the window or press Ctrl-C when the task is done.")

    with contextlib.suppress(KeyboardInterrupt):
        browser.wait(Watcher(on_deed).watch(browser, url, options, ready), None)
    browser.close()
    return draft.finish()


def steps_from(
    deeds: Sequence[Deed], program: Program, values: Mapping[str, str]
) -> tuple[tuple[Step, ...], dict[str, Param], tuple[str, ...]]:
    """Turn recorded actions into steps for a running program.

    Returns the steps, the secret parameters that they add, and notes for the person. Typed text
    that equals a parameter's value becomes that parameter's placeholder.
    """
    draft = Draft(program.name)
    for name, param in program.params.items():
        draft.new_name(name)
        draft.params[name] = param.plain()
    draft.add("goto", url="http://localhost")  # every draft begins with a goto
    templates = {value: "{{" + name + "}}" for name, value in values.items() if value}
    transcript = Transcript(draft, templates)
    for deed in deeds:
        transcript.take(deed)
    made = draft.finish()
    if not made.program:
        return (), {}, (made.reason,)
    params = {k: param for k, param in made.program.params.items() if k not in program.params}
    if not all(param.secret for param in params.values()):
        return (), {}, ("An upload or an address cannot be recorded here. Write it with `insert`.",)
    return made.program.steps[1:], params, made.notes
