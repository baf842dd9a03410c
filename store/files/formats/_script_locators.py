"""A program's texts and targets as Python expressions, for an exported script."""

import re
from collections.abc import Collection

from store.program import (
    ANY_NUMBER,
    PAGE,
    ByRole,
    ByText,
    ByVisibility,
    Css,
    HasText,
    InDocument,
    Malformed,
    Nested,
    NoText,
    Nth,
    Selector,
    SelectorPart,
    Target,
    TextMatch,
    XPath,
    container_of,
    parse_selector,
    pieces,
    placeholders,
    split_at_last_frame,
    split_at_quotes,
)

# Such as "(//a)[1]", which Playwright looks for outside the parts before it.
_FROM_THE_ROOT = re.compile(r"(^\(|\|)[\s(]*/")
_FLAGS = {"i": "re.IGNORECASE", "m": "re.MULTILINE", "s": "re.DOTALL", "g": ""}


class NoPlaywrightForm(Exception):
    """A script cannot do this part of a program faithfully. The message names the part."""


def quoted(text: str) -> str:
    """A string literal. Users' and sites' text enters a script in no other way."""
    return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text) + '"'


class Expressions:
    """`params` are the parameters' names, and `codes` those that are one-time codes.

    In the generated code, `page` is the current tab. When a locator that begins with `page` is an
    argument of `and_`, `or_` or `has`, Playwright resolves it relative to the outer locator.
    """

    def __init__(self, params: Collection[str], codes: Collection[str]) -> None:
        self._params = params
        self._codes = codes

    def text(self, template: str, wrap: str = "{}", *, may_wait: bool = True) -> str:
        """`wrap` is put around each placeholder's value."""

        def value(name: str) -> str:
            found = f"{'values' if name in self._params else 'outputs'}[{name!r}]"
            if name in self._codes:
                found = f"one_time_code({found}{'' if may_wait else ', wait=False'})"
            return wrap.format(found)

        parts = list(pieces(template))
        if not any(name for _, name in parts):
            return quoted("".join(text for text, _ in parts))
        if len(parts) == 2 and parts[0][1] and not (parts[0][0] or parts[1][0]):
            return value(parts[0][1]).replace("'", '"')
        body = "".join(
            re.sub("[{}]", r"\g<0>\g<0>", quoted(text)[1:-1])
            + (f"{{{value(name)}}}" if name else "")
            for text, name in parts
        )
        return f'f"{body}"'

    def counted(self, template: str) -> str:
        """The arguments for a helper such as `exactly`: the texts, and NUMBER for each {{#}}."""
        parts = re.split(f"({re.escape(ANY_NUMBER)})", template)
        return ", ".join("NUMBER" if p == ANY_NUMBER else self.text(p) for p in parts if p)

    def container(self, owner: Target | HasText | NoText, root: str) -> str:
        """The code for the owner's `within`, or `root` if it has none."""
        if not (within := owner.within):
            return root
        role = quoted(within.role)
        name = f", name=exactly({self.counted(within.name)})" if within.name else ""
        if within.has_text:
            return _inside(root, f"showing(page, {role}, {self.counted(within.has_text)}{name})")
        return f"{root}.get_by_role({role}{name})"

    def locators(self, target: Target, root: str, *, hidden_too: bool = False) -> list[str]:
        """The code for the target's own fields, and for its `or_selector` if it has one."""
        if target.in_viewport:
            raise NoPlaywrightForm("`in_viewport`, which depends on how the store scrolls")
        targets = [target]
        if target.or_selector:
            targets.append(Target(selector=target.or_selector, within=target.within))
        return [self._locator(each, root, hidden_too) for each in targets]

    def _locator(self, target: Target, root: str, hidden_too: bool) -> str:
        selector = parse_selector(target.selector)
        if selector[1:] and selector[0] == PAGE:
            root = "in_scope(page, frames=False)" if root == "site" else "page"
            selector = selector[1:]
        root, selector = self._enter_frames(root, selector)
        if (container := container_of(selector)) and target.role and not target.within:
            root, selector = _inside(root, self._selected(container)), ()

        tests = [self._selected(selector)] if selector else []
        tests += self._by_role_and_name(target, hidden_too)
        if target.test_id:
            tests.append(f"page.locator(with_test_id({self.text(target.test_id)}))")
        text = f"exactly({self.counted(target.text)})" if target.text else ""
        if text and not tests:
            tests, text = [f"page.get_by_text({text})"], ""
        if not tests and not target.href:
            raise NoPlaywrightForm("a target with only the role `generic`")
        first, *others = tests or ['page.locator("[href]")']
        if target.within and selector:  # a selector starts at the document, or at the container
            box = self.container(target, "page")
            others.append(f'{box}.locator("*")')
            if _depends_on_its_start(selector):
                first = f"{first}.or_({_inside(box, first)})"
        else:
            root = self.container(target, root)

        found = _inside(root, first) + "".join(f".and_({each})" for each in others)
        if text:
            found += f".filter(has_text={text})"
        if target.href:
            found += f".locator(leading_to({self.text(target.href)}))"
        has_a_role = target.role not in (None, "generic")  # `get_by_role` omits what is hidden
        return found if hidden_too or has_a_role else f"{found}.visible"

    def _by_role_and_name(self, target: Target, hidden_too: bool) -> list[str]:
        name = f"exactly({self.counted(target.name)})" if target.name else ""
        if target.role and target.role != "generic":
            options = f", name={name}" * bool(name) + ", include_hidden=True" * hidden_too
            return [f"page.get_by_role({quoted(target.role)}{options})"]
        if name and target.role:
            return [f"page.get_by_text({name}).or_(page.get_by_label({name}))"]
        return [f"named(page, {name})"] if name else []

    def _enter_frames(self, root: str, selector: Selector) -> tuple[str, Selector]:
        """The code for the frame that the selector leads into, and the parts inside that frame."""
        path, rest = split_at_last_frame(selector)
        if path:
            root, frame = self._enter_frames(root, path)
            root = f"{_inside(root, self._selected(frame))}.content_frame"
        return root, rest

    def _selected(self, selector: Selector) -> str:
        """One call for each part, except that a role and the name after it share one."""
        code, parts = "page", list(selector)
        while parts:
            match parts:
                case [ByRole(role), ByText("name", name), *parts]:
                    code += f".get_by_role({self._role(role)}, name={self._text_test(name)})"
                case [part, *parts]:
                    code += self._call(part, is_first=code == "page")
        return code

    def _call(self, part: SelectorPart, *, is_first: bool) -> str:
        match part:
            case Malformed(written):
                raise NoPlaywrightForm(f"the selector's part `{written}`, which is malformed")
            case InDocument():
                raise NoPlaywrightForm(f"`{part.kind}` inside a part of a selector")
            case XPath(path) if _FROM_THE_ROOT.search(path) and not is_first:
                raise NoPlaywrightForm(f"`{path}` inside a selector, as it starts at the document")
            case Css() | XPath():
                return f".locator({self._written(part)})"
            case ByRole(role):
                return f".get_by_role({self._role(role)})"
            case ByText("text" | "label", text):
                return f".get_by_{part.kind}({self._text_test(text)})"
            case _ if is_first:  # the remaining kinds filter what earlier parts have found
                raise NoPlaywrightForm(f"a selector that begins with `{part.kind}=`")
            case ByText("name", text):
                return f".and_(named(page, {self._text_test(text)}))"
            case ByText():
                return f".filter({part.kind.replace('-', '_')}={self._text_test(part.match)})"
            case ByVisibility(is_visible):
                return f".filter(visible={is_visible})"
            case Nth(at):
                return f".nth({at})" if isinstance(at, int) else f".nth(int({self.text(at)}))"
            case Nested("and" | "or", inner):
                return f".{part.kind}_({self._selected(inner)})"
            case _:
                return f".filter({part.kind.replace('-', '_')}={self._selected(part.selector)})"

    def _written(self, part: Css | XPath) -> str:
        """The code for the part's text. A parameter's value inside its quotes is escaped."""
        found = split_at_quotes(part)
        if not any(map(placeholders, found[1::2])):
            return self.text("".join(found))

        def string(written: str) -> str:
            if isinstance(part, Css):
                return self.text(written, "css_escaped({})")
            return f"xpath_string({self.text(written[1:-1])})"

        code = (string(each) if at % 2 else self.text(each) for at, each in enumerate(found))
        return " + ".join(each for each in code if each != '""')

    def _role(self, role: str) -> str:
        if role == "generic":
            raise NoPlaywrightForm("`role=generic`, which Playwright gives to no element")
        return self.text(role)

    def _text_test(self, asked: TextMatch) -> str:
        source, flags = asked.text, asked.flags
        if flags is None:
            return f"exactly({self.text(source)})" if asked.is_whole else self.text(source)
        try:
            re.compile(source)  # Playwright hands the pattern's text to JavaScript as it is
            names = " | ".join(filter(None, (_FLAGS[flag] for flag in flags)))
        except (re.error, KeyError):
            raise NoPlaywrightForm(f"the pattern {asked}, which Python cannot read") from None
        return f"re.compile({self.text(source)}{f', {names}' if names else ''})"


def _inside(root: str, found: str) -> str:
    """The code for `found` inside `root`.

    A plain chain is appended. One with `or_` is wrapped, or the alternative would match outside
    `root`.
    """
    if root == "page":
        return found
    is_a_chain = found.startswith("page.") and ".or_(" not in found
    return root + found.removeprefix("page") if is_a_chain else f"{root}.locator({found})"


def _depends_on_its_start(selector: Selector) -> bool:
    """Whether it could find more in a container by starting there, as `a >> nth=0` does."""
    has_a_scope = any(isinstance(each, Css) and ":scope" in each.css for each in selector)
    return has_a_scope or any(isinstance(each, Nth | XPath) for each in selector)
