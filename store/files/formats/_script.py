"""A program as a Playwright script: one statement for each step and each condition.

script.py.txt has the script's helpers. A script gets only those that it uses.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from store.files.formats._script_locators import Expressions, NoPlaywrightForm, quoted
from store.program import (
    FRAME,
    Code,
    Condition,
    Downloaded,
    Drag,
    Enter,
    Goto,
    HasCount,
    HasText,
    HasValue,
    Hidden,
    IsChecked,
    NoText,
    Press,
    Program,
    ProgramError,
    Read,
    Step,
    SwitchTab,
    Target,
    TitleHas,
    Upload,
    UrlHas,
    Visible,
    conditions_of,
    origin_template,
    parse_selector,
    placeholders,
    scope_templates,
    target_of,
)

_WAIT_MS = 10_000  # as in script.py.txt
_OPTIONAL_MS = 2_000
_CLICKS = {
    "click": "{}.click()",
    "double_click": "{}.dblclick()",
    "right_click": '{}.click(button="right")',
    "hover": "{}.hover()",
    "blur": "{}.blur()",
    "check": "{}.check()",
    "uncheck": "{}.uncheck()",
    "download": "download({})",
}
_TEXT_ROLES = ("textbox", "searchbox", "spinbutton", "slider")
_CARET_KEY = re.compile(  # as in entries.js
    r"(^|\+)(Home|End|Arrow\w+|Page(Up|Down))$|^(Control|Meta|ControlOrMeta)\+(a|KeyA)$", re.I
)
_LOGIN = re.compile(r"(https?://)([^/?#@]*)@(.*)", re.IGNORECASE | re.DOTALL)
# Each selector engine's name and source, by the helper that needs it.
_ENGINES = {
    "in_scope": ("scope", "SCOPE_ENGINE"),
    "leading_to": ("href", "HREF_ENGINE"),
    "showing": ("text-shown", "TEXT_ENGINE"),
}
# Where locators start. An action must stay in scope, but a condition may read any page.
_ROOTS = {"site": "in_scope(page)", "seen": "in_scope(page, or_top=True)"}


def as_playwright(program: Program) -> str:
    """Raises `ProgramError` for a part that no Playwright statement does faithfully."""
    settings = {
        "viewport": program.viewport and program.viewport.plain(),
        "locale": program.locale,
        "timezone_id": program.timezone_id,
    }
    constants = {
        "NAME": program.name,
        "PARAMS": {name: p.default for name, p in program.params.items() if not p.secret},
        "SECRETS": [name for name, param in program.params.items() if param.secret],
        "SETTINGS": {key: value for key, value in settings.items() if value},
    }
    head = "\n".join(f"{name} = {value!r}" for name, value in constants.items())
    body = "".join(f"\n    {line}" for line in _Task(program).lines())
    return _with_helpers(f"{head}\n\n\ndef task(page, values):{body}")


def _with_helpers(task: str) -> str:
    template = (Path(__file__).parent / "script.py.txt").read_text(encoding="utf-8")
    head, _, rest = template.partition("\n\n\n# Helpers\n\n")
    helpers = {_name_of(each): each.strip() for each in rest.split("\n\n\n")}
    used = _names_in(task)
    engines = dict(_ENGINES[name] for name in _ENGINES if name in used | {"in_scope"})
    used |= {"main", *engines.values()}
    while more := {n for name in used & helpers.keys() for n in _names_in(helpers[name])} - used:
        used |= more
    table = ", ".join(f"{quoted(name)}: {source}" for name, source in engines.items())
    parts = [
        "\n".join(_used_imports(head, used)),
        task,
        *(source for name, source in helpers.items() if name in used),
        f"ENGINES = {{{table}}}",
        'if __name__ == "__main__":\n    main()\n',
    ]
    return "\n\n\n".join(parts)


def _name_of(source: str) -> str:
    """The name that a helper's source defines."""
    [node] = ast.parse(source).body
    return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else str(vars(node)["name"])


def _names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _used_imports(head: str, used: set[str]) -> Iterator[str]:
    for line in head.splitlines():
        start, is_an_import, names = line.partition("import ")
        if kept := [name for name in names.split(", ") if name in used]:
            yield f"{start}import {', '.join(kept)}"
        elif not is_an_import:
            yield line


class _Task:
    """The body of the script's `task` function."""

    def __init__(self, program: Program) -> None:
        self._program = program
        codes = [name for name, param in program.params.items() if param.totp]
        self._code = Expressions(program.params, codes)
        self._roots: set[str] = set()  # those that are defined for the current tab
        self._caret_in: Target | None = None  # the field in which a key has placed the caret

    def lines(self) -> Iterator[str]:
        program = self._program
        yield from self._preparations()
        for number, step in enumerate(program.steps, 1):
            try:
                yield from self._with_roots(self._step(step))
                if step.action in ("switch_tab", "close_tab"):
                    self._roots.clear()
                yield from self._conditions(step.expect)
            except NoPlaywrightForm as part:
                raise _refusal(f"Step {number}", part) from None
        try:
            yield from self._conditions(program.expect)
        except NoPlaywrightForm as part:
            raise _refusal("The final `expect`", part) from None
        yield "return outputs"

    def _preparations(self) -> Iterator[str]:
        program, text = self._program, self._code.text
        # A page's output never widens the scope.
        sites = (re.split("[?#]", origin_template(each))[0] for each in scope_templates(program))
        known = (_LOGIN.sub(r"\1\3", e) for e in sites if placeholders(e) <= program.params.keys())
        origins = ", ".join(f"origin({text(each)})" for each in dict.fromkeys(known))
        yield f"SCOPE.extend([{origins}])"
        if program.headers:
            pairs = (f"{quoted(k)}: {text(v, may_wait=False)}" for k, v in program.headers.items())
            yield f"send_headers(page, lambda: {{{', '.join(pairs)}}})"
        if any(step.action in ("switch_tab", "close_tab") for step in program.steps):
            yield "tabs = [page]"
        if any(isinstance(each, Downloaded) for _, each in conditions_of(program)):
            yield "downloads = []"
            yield 'page.context.on("download", lambda each: downloads.append(each))'
        yield "outputs = {}"

    def _with_roots(self, lines: list[str]) -> Iterator[str]:
        """Yields the lines, preceded by a definition of each root that they use first."""
        for name in sorted((_names_in("\n".join(lines)) & _ROOTS.keys()) - self._roots):
            self._roots.add(name)
            yield f"{name} = {_ROOTS[name]}"
        yield from lines

    def _step(self, step: Step) -> list[str]:
        lines, text, target = self._action(step), self._code.text, target_of(step)
        if dialog := step.dialog:
            given = {"message": dialog.message, "value": dialog.value}
            more = "".join(f", {k}={text(v)}" for k, v in given.items() if v is not None)
            lines = _block(f"with answering(page, accept={dialog.answer == 'accept'}{more})", lines)
        if step.optional and target:
            wait = target.lookup_wait_ms or 0
            arguments = self._code.locators(target, "site") + [f"timeout={wait}"] * (
                wait > _OPTIONAL_MS
            )
            lines = _block(f"if appears({', '.join(arguments)})", lines)
        if isinstance(step, Press) and _CARET_KEY.search(step.key):
            self._caret_in = target or self._caret_in
        elif step.action not in ("press", "type") or target not in (None, self._caret_in):
            self._caret_in = None
        return lines

    def _action(self, step: Step) -> list[str]:
        text, target = self._code.text, target_of(step)
        if isinstance(step, Goto):
            return self._goto(step.url)
        if isinstance(step, SwitchTab):
            given = {"url": step.url, "title": step.title}
            where = "".join(f", {key}={text(value)}" for key, value in given.items() if value)
            where += "" if step.index is None else f", index={step.index}"
            return [f"page = switch_tab(tabs{where})"]
        if step.action == "close_tab":
            return ["page.close()", "page = current_tab(tabs)"]
        if target:
            return [self._on_element(step, target)]
        return [
            f"page.keyboard.press({text(step.key)})" if isinstance(step, Press) else "page.reload()"
        ]

    def _goto(self, url: str) -> list[str]:
        text = self._code.text
        if not (parts := _LOGIN.fullmatch(url)):
            return [f"page.goto({text(url)})"]
        address, login = text(parts[1] + parts[3]), text(parts[2], "quote({}, safe=':%')")
        return [f"log_in(page, {login}, {address})", f"page.goto({address})"]

    def _on_element(self, step: Step, target: Target) -> str:
        text = self._code.text
        element = self._element(target, "site", hidden_too=isinstance(step, Upload))
        if isinstance(step, Enter):
            value = text(step.value)
            if step.action == "select":
                return f"{element}.select_option(label={value})"
            if step.action == "type" and target == self._caret_in:
                return f"{element}.press_sequentially({value})"
            if step.action == "fill" and target.role in _TEXT_ROLES:
                return f"{element}.fill({value})"
            return f"{'fill' if step.action == 'fill' else 'append'}({element}, {value})"
        if isinstance(step, Press):
            return f"{element}.press({text(step.key)})"
        if isinstance(step, Upload):
            return f"upload({element}, {text(step.file)})"
        if isinstance(step, Drag):
            return f"{element}.drag_to({self._element(step.to, 'site')}, steps=8)"
        if isinstance(step, Read):
            helper = "rows_of" if step.shape == "rows" else "value_of"
            return f"outputs[{quoted(step.into)}] = {helper}({element})"
        if step.action in ("check", "uncheck") and target.role in (None, "option"):
            return f"choose({element}, {step.action == 'check'})"
        return _CLICKS[step.action].format(element)

    def _element(self, target: Target, root: str, *, hidden_too: bool = False) -> str:
        found = self._code.locators(target, root, hidden_too=hidden_too)
        return found[0] if len(found) == 1 else f"either({', '.join(found)})"

    def _conditions(self, conditions: Sequence[Condition]) -> Iterator[str]:
        """Absence is checked last, or it would hold before the page has answered."""
        for each in sorted(conditions, key=lambda each: isinstance(each, NoText | Hidden)):
            yield from self._with_roots(self._condition(each))

    def _condition(self, condition: Condition) -> list[str]:
        wait = [f"timeout={condition.wait_ms}"] * ((condition.wait_ms or 0) > _WAIT_MS)

        def call(function: str, *arguments: str) -> str:
            return f"{function}({', '.join([*arguments, *wait])})"

        code = self._code
        if isinstance(condition, HasText | NoText):
            is_absent = isinstance(condition, NoText)
            given = [code.counted(vars(condition)["no_text" if is_absent else "text"])]
            if condition.within:
                given.append(f"within={code.container(condition, 'seen')}")
            return [call("expect_text", "page", *given, *["shown=False"] * is_absent)]
        if isinstance(condition, UrlHas | TitleHas):
            test, what = self._page_test(condition)
            return [call("wait_until", "page", f"lambda: {test}", quoted(what))]
        if isinstance(condition, Downloaded):
            return [call("expect_download", "page", "downloads", code.text(condition.downloaded))]
        if isinstance(condition, Hidden):
            found = code.locators(condition.hidden, "seen")
            return [call(f"expect({each}).to_have_count", "0") for each in found]
        if isinstance(condition, Visible):
            return [call(f"expect({self._any_of(condition.visible)}.first).to_be_visible")]
        if isinstance(condition, HasCount):
            if condition.target.or_selector:
                raise NoPlaywrightForm("`count` on a target with an `or_selector`")
            element = self._element(condition.target, "seen")
            return [call(f"expect({element}).to_have_count", str(condition.count))]
        element = self._element(condition.target, "seen")
        if isinstance(condition, HasValue):
            value = code.text(condition.value)
            return [
                call(
                    "expect_value", element, f"re.compile({value})" if condition.pattern else value
                )
            ]
        if isinstance(condition, IsChecked):
            return [call(*_is_checked(condition, element))]
        return [call(f"expect({element}).{'' if condition.editable else 'not_'}to_be_editable")]

    def _any_of(self, target: Target) -> str:
        """The code for all of a target's matches. Playwright's `or_` cannot enter frames."""
        selectors = map(parse_selector, (target.selector, target.or_selector))
        if not target.or_selector or any(FRAME in each for each in selectors):
            return self._element(target, "seen")
        first, second = self._code.locators(target, "page")
        return f"seen.locator({first}.or_({second}))"

    def _page_test(self, condition: UrlHas | TitleHas) -> tuple[str, str]:
        """A Python test for the condition, and its description. JavaScript's patterns differ."""
        if isinstance(condition, UrlHas):
            wanted, what = self._code.text(condition.url), "the address"
            forms = ["page.url", "unquote(page.url)"]
        else:
            wanted, what, forms = self._code.text(condition.title), "the title", ["page.title()"]
        if condition.pattern:
            return f"re.search({wanted}, {forms[0]})", what
        return " or ".join(f"{wanted} {'==' if condition.exact else 'in'} {e}" for e in forms), what


def _is_checked(condition: IsChecked, element: str) -> tuple[str, ...]:
    """The assertion, and its arguments."""
    start = f"expect({element}).{'' if condition.checked else 'not_'}"
    if condition.target.role == "button":
        return f"{start}to_have_attribute", '"aria-pressed"', '"true"'
    return (f"{start}to_be_checked",)


def _block(head: str, lines: list[str]) -> list[str]:
    return [f"{head}:", *(f"    {line}" for line in lines)]


def _refusal(place: str, part: NoPlaywrightForm) -> ProgramError:
    message = f"{place} has no faithful form in Playwright: it has {part}. Edit it, and try again."
    return ProgramError(Code.INVALID, message)
