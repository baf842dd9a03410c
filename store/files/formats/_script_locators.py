"""A program's texts and targets as Python expressions, for an exported script."""

import json
import re
from collections.abc import Collection

from store.program import ANY_NUMBER, HasText, NoText, Target, pieces, placeholders

_PART = re.compile(
    r"(role|name|text|label|has-text|has-not-text|has|has-not|and|or|nth|visible)=(.*)", re.DOTALL
)
_INTO_A_FRAME = " >> frame >> "
_FLAGS = {"i": "re.IGNORECASE", "m": "re.MULTILINE", "s": "re.DOTALL", "g": ""}


class NoPlaywrightForm(Exception):
    """Its text names the part of a program that a script could not do faithfully."""


def quoted(text: str) -> str:
    """A string literal. Users' and sites' text enters a script in no other way."""
    return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text) + '"'


class Expressions:
    """`params` are the names in `values`, and `codes` those of them that are one-time codes.

    In what it writes, `page` is the tab. Playwright reads a locator that begins with `page`, and is
    an argument of `and_`, `or_` or `has`, from the frame or element that it is applied to.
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
        """The arguments of a helper that takes texts and NUMBERs."""
        parts = re.split(f"({re.escape(ANY_NUMBER)})", template)
        return ", ".join("NUMBER" if p == ANY_NUMBER else self.text(p) for p in parts if p)

    def container(self, owner: Target | HasText | NoText, root: str) -> str:
        """For its `within`. Without one, that is the root."""
        if not (within := owner.within):
            return root
        role = quoted(within.role)
        name = f", name=exactly({self.counted(within.name)})" if within.name else ""
        if within.has_text:
            return _inside(root, f"showing(page, {role}, {self.counted(within.has_text)}{name})")
        return f"{root}.get_by_role({role}{name})"

    def locators(self, target: Target, root: str, *, hidden_too: bool = False) -> list[str]:
        """One for the target's own fields, and one for its `or_selector` if it has one."""
        if target.in_viewport:
            raise NoPlaywrightForm("`in_viewport`, which depends on how the store scrolls")
        targets = [target]
        if target.or_selector:
            targets.append(Target(selector=target.or_selector, within=target.within))
        return [self._locator(each, root, hidden_too) for each in targets]

    def _locator(self, target: Target, root: str, hidden_too: bool) -> str:
        selector = target.selector or ""
        if selector.startswith("page >> "):
            root = "in_scope(page, frames=False)" if root == "site" else "page"
        frames, _, selector = selector.removeprefix("page >> ").rpartition(_INTO_A_FRAME)
        for frame in frames.split(_INTO_A_FRAME) if frames else ():
            root = f"{_inside(root, self._selected(frame))}.content_frame"
        if selector.endswith(" >> *") and target.role and not target.within:
            root, selector = _inside(root, self._selected(selector.removesuffix(" >> *"))), ""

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
        if target.within and selector:  # a selector starts at the document
            others.append(f'{self.container(target, "page")}.locator("*")')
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

    def _selected(self, selector: str) -> str:
        """One call for each part of a selector. docs/format.md lists the parts."""
        code, parts = "page", re.split(r"\s+>>\s+", selector.strip())
        while parts:
            part = parts.pop(0)
            kind, value = found.groups() if (found := _PART.fullmatch(part)) else (part, "")
            if kind == "role" and parts and parts[0].startswith("name="):
                name = self._text_test(parts.pop(0).removeprefix("name="))
                code += f".get_by_role({self._role(value)}, name={name})"
            else:
                code += self._call(kind, value, is_first=code == "page")
        return code

    def _call(self, kind: str, value: str, *, is_first: bool) -> str:
        """A part that is no KIND=VALUE is CSS or XPath, and is all in `kind`."""
        if kind in ("page", "frame"):
            raise NoPlaywrightForm(f"`{kind}` inside a part of a selector")
        if kind == "role":
            return f".get_by_role({self._role(value)})"
        if kind in ("text", "label"):
            return f".get_by_{kind}({self._text_test(value)})"
        if not value:
            is_from_the_root = re.match(r"(xpath=)?\(*/", kind)
            if is_from_the_root and not is_first:
                raise NoPlaywrightForm(f"`{kind}` inside a selector, as it starts at the document")
            if is_from_the_root:
                kind = f"xpath={kind.removeprefix('xpath=')}"
            return f".locator({self.text(kind)})"
        if is_first:
            raise NoPlaywrightForm(f"a selector that begins with `{kind}=`")
        if kind == "name":
            return f".and_(named(page, {self._text_test(value)}))"
        if kind in ("has-text", "has-not-text"):
            return f".filter({kind.replace('-', '_')}={self._text_test(value)})"
        if kind == "visible":
            return f".filter(visible={value == 'true'})"
        if kind == "nth":
            if not re.fullmatch(r"-?\d+", value) and not placeholders(value):
                raise NoPlaywrightForm(f"`nth={value}`, which is no position")
            return (
                f".nth(int({self.text(value)}))" if placeholders(value) else f".nth({int(value)})"
            )
        inner = self._selected(_json_text(value))
        if kind in ("and", "or"):
            return f".{kind}_({inner})"
        return f".filter({kind.replace('-', '_')}={inner})"

    def _role(self, role: str) -> str:
        if role == "generic":
            raise NoPlaywrightForm("`role=generic`, which Playwright gives to no element")
        return self.text(role)

    def _text_test(self, written: str) -> str:
        """For `"the whole text"`, `"a part in any case"i` or `/a pattern/flags`."""
        if written.endswith('"i'):
            return self.text(_json_text(written[:-1]))
        if not written.startswith("/"):
            return f"exactly({self.text(_json_text(written))})"
        source, _, flags = written[1:].rpartition("/")
        try:
            re.compile(source)  # Playwright hands the pattern's text to JavaScript as it is
            names = " | ".join(filter(None, (_FLAGS[flag] for flag in flags)))
        except (re.error, KeyError):
            raise NoPlaywrightForm(f"the pattern {written}, which Python cannot read") from None
        return f"re.compile({self.text(source)}{f', {names}' if names else ''})"


def _inside(root: str, found: str) -> str:
    """`found` begins with `page` or with a helper. An `or_` would look outside a bare chain."""
    if root == "page":
        return found
    is_a_chain = found.startswith("page.") and ".or_(" not in found
    return root + found.removeprefix("page") if is_a_chain else f"{root}.locator({found})"


def _json_text(written: str) -> str:
    try:
        text = json.loads(written)
    except ValueError:
        text = None
    if not isinstance(text, str):
        raise NoPlaywrightForm(f"the selector's part {written}, which is no text in quotes")
    return text
