"""From what a person does in a browser to a program."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from store.browser import Browser, Deed, Watcher
from store.engine import RunOptions
from store.importers import Draft, Recording, Unsupported
from store.mending import as_template
from store.program import Param, Program, Step, literal, stored_url
from store.rules import by_position

_PLAIN_ACTIONS = ("click", "right_click", "check", "uncheck")


def record(
    name: str,
    url: str,
    browser: Browser,
    options: RunOptions,
    *,
    tell: Callable[[str], None],
) -> Recording:
    """Until the person closes the last tab, or presses Ctrl-C."""
    draft = Draft(name)
    left: list[Deed] = []  # closed tabs: they are steps only if more is done afterwards

    def on_deed(deed: Deed) -> None:
        if deed.action == "point":
            return
        count = len(draft.steps)
        left.append(deed)
        while deed.action != "close_tab" and left:
            try:
                _take(draft, left.pop(0))
            except Unsupported as cause:
                draft.note(f"Something is left out: {cause}.")
        if deed.action == "note":
            tell(f"     not recorded: {deed.value}")
        elif deed.action == "expect":
            tell("     expect the text that you pointed at")
        elif len(draft.steps) > count:  # no value is shown: it may turn out to be a secret
            subject = deed.targets[0] if deed.targets else stored_url(deed.url)
            tell(f"  {len(draft.steps)}. {deed.action} {subject}")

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
    """Steps for a program that is running, the secrets that they add, and notes on them.

    What was typed as a parameter has it becomes that parameter.
    """
    draft, names = (
        Draft(program.name),
        {value: "{{" + k + "}}" for k, value in values.items() if value},
    )
    for name, param in program.params.items():
        draft.new_name(name)
        draft.params[name] = param.plain()
    draft.add("goto", url="http://localhost")  # a draft begins with one
    for deed in (each for each in deeds if each.action != "point"):
        try:
            _take(draft, deed, names.get(deed.value or ""))
        except Unsupported as cause:
            draft.note(f"Something is left out: {cause}.")
    made = draft.finish()
    if not made.program:
        return (), {}, (made.reason,)
    params = {
        name: param for name, param in made.program.params.items() if name not in program.params
    }
    if not all(param.secret for param in params.values()):
        return (), {}, ("An upload or an address cannot be recorded here. Write it with `insert`.",)
    return made.program.steps[1:], params, made.notes


def _take(draft: Draft, deed: Deed, template: str | None = None) -> None:
    action, value = deed.action, template or literal(deed.value or "")
    target = as_template(deed.targets[0]).plain() if deed.targets else {}
    last = draft.steps[-1] if draft.steps else {}
    if action == "goto":
        draft.goto(literal(deed.url))
    elif action == "note":
        raise Unsupported(deed.value)
    elif action == "expect":
        draft.expect({"text": value})
    elif action in ("accept", "dismiss"):
        last["dialog"] = {"answer": action} | ({"value": value} if deed.value is not None else {})
    elif action == "download" and last.get("action") == "click":
        last["action"] = action
    elif action == "switch_tab":
        draft.add(action, index=value)
    elif action == "close_tab" and last.get("action") != "click":  # else the page closed itself
        draft.add(action)
    elif action == "press":
        draft.add(action, target, key=value)
    elif target:
        draft.allow(deed.url)
        _act(draft, action, target, value, deed)
        if by_position(target.get("selector", "")):
            draft.note(f"Only its position identifies {deed.targets[0]}, which is fragile.")


def _act(draft: Draft, action: str, target: dict[str, str], value: str, deed: Deed) -> None:
    if action in _PLAIN_ACTIONS:
        draft.add(action, target)
    elif action == "double_click":
        draft.take_back("click", target)
        draft.take_back("click", target)
        draft.add(action, target)
    elif action == "upload":
        draft.upload(target, "")
    elif action in ("fill", "type", "select"):
        while any(draft.take_back(each, target) for each in ("click", "fill", "type", "select")):
            pass  # a click to focus the field, and each earlier state of its value
        if deed.cleared:
            draft.add("fill", target, value="")
        if deed.sensitive and value:
            value = draft.as_secret(value, deed.sensitive)
        draft.enter(action, target, value, "" if action == "select" else str(target))
