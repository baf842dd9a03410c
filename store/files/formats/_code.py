"""The locators in a test's source, as tree-sitter reads it, in any of Playwright's languages."""

import ast
import importlib
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from store.files.formats._locators import Link, Pattern, Value

# By a file's suffix: the module of its grammar, and the function that gives it.
_GRAMMARS = {
    ".py": ("python", "language"),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), ("typescript", "language_tsx")),
    ".java": ("java", "language"),
    ".cs": ("c_sharp", "language"),
}
SOURCE_SUFFIXES = tuple(_GRAMMARS)
_FINDS = re.compile(r"get_by_\w+|locator|frame_locator|content_frame|filter|nth|first|last|and_")
# `page.click("#save")` finds and acts in one call.
_TAKES_A_VALUE = re.compile(
    r"fill|type|press(_sequentially)?|set_checked|select_option|set_input_files"
)
_ACTS = re.compile(rf"(dbl)?click|hover|(un)?check|focus|blur|clear|{_TAKES_A_VALUE.pattern}")
# Each grammar's node for `object.name`, and its fields for the two.
_MEMBERS = {
    "attribute": ("object", "attribute"),
    "member_expression": ("object", "property"),
    "member_access_expression": ("expression", "name"),
    "method_invocation": ("object", "name"),
}
_CALLS = ("call", "call_expression", "invocation_expression")
_PAIRS = ("keyword_argument", "pair", "assignment_expression")
_STRINGS = ("string", "template_string", "string_literal")
_DEFINITIONS = re.compile(r"assignment|declarat|definition|pair")
_FUNCTIONS = re.compile(r"(function|method)_(definition|declaration|expression)|arrow_function")
_ASSERTS = re.compile(rb"assert\s|([aA]ssert\w*|[eE]xpect)(\.\w+)?\(")
_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{0*(?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4}\}"
    r"|U00(?:10|0[0-9a-fA-F])[0-9a-fA-F]{4}|.)"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
Span = tuple[int, int]  # of bytes


class Written(NamedTuple):
    """One call in the source. `span` runs from the method's name to the end of the call.

    `strings` has the span of each string literal, by option name, or by "" for the positional
    argument. `acts` is set for a call such as `page.click("#save")`: it has the method's name, and
    the offset of the remaining arguments.
    """

    link: Link
    span: Span
    strings: dict[str, Span]
    acts: tuple[str, int] | None = None


class Chain(NamedTuple):
    """A locator whose arguments are all literals. `root` is the code that it is called on.

    `name` is the variable that it is assigned to, or the function that returns it. `lines` are
    those of the whole expression, and `function` those of the enclosing function or file, counted
    from 1. `is_asserted` says that it is inside an assertion.
    """

    links: list[Written]
    root: str
    lines: range
    is_acted_on: bool
    name: str
    is_asserted: bool
    function: range


class Use(NamedTuple):
    """An action in the source. `name` is that of its locator, if that is defined elsewhere."""

    name: str
    lines: range


class Source:
    def __init__(self, content: bytes, suffix: str) -> None:
        self.content = content
        self.chains: list[Chain] = []
        self.uses: list[Use] = []
        self.computed: set[str] = set()  # the names of locators with computed arguments
        tree = _parser(suffix).parse(content)
        self.is_sound = not tree.root_node.has_error

        taken: set[int] = set()  # the nodes that are a part of a chain already
        for node in _walk(tree.root_node):
            call = _call(node)
            if not call or node.id in taken:
                continue
            if _ACTS.fullmatch(call.method):
                self.uses.append(Use(_name_of(call.receiver), _lines(node)))
            if chain := _chain(node, taken):
                self.chains.append(chain)
            elif _FINDS.fullmatch(call.method) and not _next_method(node):
                self.computed.add(_defined_as(node))


class _Call(NamedTuple):
    receiver: Node
    method: str
    start: int
    arguments: list[Node]


@cache
def _parser(suffix: str) -> Parser:
    module, function = _GRAMMARS[suffix]
    return Parser(Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)()))


def _walk(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogateescape")


def _snake(name: str) -> str:
    """`getByRole`, `GetByRole` and `ClickAsync`, as Python has them."""
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removesuffix("Async")).lower()
    return "and_" if snake == "and" else snake


def _lines(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def _call(node: Node) -> _Call | None:
    """The node as a method call or a property access, or None if it is neither."""
    member = node.child_by_field_name("function") if node.type in _CALLS else node
    is_only_called = node.parent and node.parent.child_by_field_name("function") == node
    if not member or member.type not in _MEMBERS or (is_only_called and member is node):
        return None
    receiver, name = map(member.child_by_field_name, _MEMBERS[member.type])
    given = node.child_by_field_name("arguments")
    arguments = [e for e in given.named_children if "comment" not in e.type] if given else []
    if not receiver or not name:
        return None
    return _Call(receiver, _snake(_text(name)), name.start_byte, arguments)


def _name_of(node: Node) -> str:
    """Returns "save" for `save`, `self.save` or `this.save()`, and "" for an inline locator."""
    call = _call(node)
    if call:
        return "" if _FINDS.fullmatch(call.method) else call.method
    function = node.child_by_field_name("function") if node.type in _CALLS else node
    return _snake(_text(function)) if function and function.type == "identifier" else ""


def _chain(outermost: Node, taken: set[int]) -> Chain | None:
    links: list[Written] = []
    node = outermost
    while (call := _call(node)) and (written := _written(node, call)):
        links.insert(0, written)
        taken.update(each.id for part in call.arguments for each in _walk(part))
        taken.add(node.id)
        node = call.receiver
    if not links:
        return None

    whole, following = [outermost, *_calls_on(outermost)][-1], _next_method(outermost)
    if _FINDS.fullmatch(following) or following in ("or", "or_"):
        return None  # the chain continues with a computed argument
    is_acted_on = bool(following or links[-1].acts)
    name, function = _defined_as(whole), _lines(_function_around(whole))
    return Chain(
        links, _text(node), _lines(whole), is_acted_on, name, _is_asserted(whole), function
    )


def _function_around(node: Node) -> Node:
    while node.parent and not _FUNCTIONS.fullmatch(node.type):
        node = node.parent
    return node


def _calls_on(node: Node) -> Iterator[Node]:
    """The rest of the expression that begins with this node, from the inside out."""
    while node.parent and (node.parent.type in _MEMBERS or node.parent.type in _CALLS):
        yield (node := node.parent)


def _next_method(node: Node) -> str:
    return next((call.method for call in map(_call, _calls_on(node)) if call), "")


def _is_asserted(node: Node | None) -> bool:
    """Whether the node is inside an `assert`, or in the arguments of an `expect`."""
    while node and "statement" not in node.type:
        node = node.parent
        if node and _ASSERTS.match(node.text or b""):
            return True
    return False


def _defined_as(node: Node | None) -> str:
    while node and not _DEFINITIONS.search(node.type):
        node = node.parent
    names = map(node.child_by_field_name, ("left", "name", "key")) if node else ()
    return next((_name_of(each) or _snake(_text(each)) for each in names if each), "")


def _written(node: Node, call: _Call) -> Written | None:
    """The call as a link, or None unless it finds elements and has only literal arguments."""
    span = call.start, node.end_byte
    arguments = [e.named_children[-1] if e.type == "argument" else e for e in call.arguments]
    if _ACTS.fullmatch(call.method):
        # On a page, an action takes one more argument than on a locator: the selector.
        plain = [each for each in arguments if next(_options(each), ("",))[0] == ""]
        is_on_a_page = len(plain) > bool(_TAKES_A_VALUE.fullmatch(call.method))
        css = _value(arguments[0]) if arguments and is_on_a_page else None
        if type(css) is not str:
            return None
        rest = call.arguments[1].start_byte if arguments[1:] else node.end_byte - 1
        method = (node.text or b"")[call.start - node.start_byte :].partition(b"(")[0].decode()
        return Written(Link("locator", css), span, {"": arguments[0].byte_range}, (method, rest))
    if call.method == "and_":
        inner = _chain(arguments[0], set()) if arguments else None
        return inner and Written(Link("and_", tuple(each.link for each in inner.links)), span, {})
    if not _FINDS.fullmatch(call.method):
        return None

    nodes = {key: each for argument in arguments for key, each in _options(argument)}
    values = {key: value for key, each in nodes.items() if (value := _value(each)) is not None}
    if len(values) < len(nodes):
        return None
    strings = {key: each.byte_range for key, each in nodes.items() if each.type in _STRINGS}
    return Written(Link(call.method, values.pop("", None), values), span, strings)


def _options(argument: Node) -> Iterator[tuple[str, Node]]:
    """Each option that an argument sets, or else the argument itself under no name."""
    children = [each for each in argument.named_children if "comment" not in each.type]
    if argument.type in _PAIRS:
        yield _snake(_text(children[0]).strip("'\"")), children[-1]
    elif argument.type in ("object", "initializer_expression"):
        yield from (option for each in children for option in _options(each))
    elif argument.type.endswith("object_creation_expression"):
        parts = (each for each in children if each.type == "initializer_expression")
        yield from (option for each in parts for option in _options(each))
    elif (call := _call(argument)) and call.method.startswith("set_") and call.arguments:
        yield from _options(call.receiver)
        yield call.method.removeprefix("set_"), call.arguments[0]
    else:
        yield "", argument


def _value(node: Node) -> Value | None:
    text = _text(node)
    if re.fullmatch(r"-?\d{1,9}", text):
        return int(text)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.startswith("AriaRole."):
        return text.removeprefix("AriaRole.").lower()
    if node.type == "regex" or re.match(r"(re|Pattern)\.compile\(|new Reg[eE]xp?\(", text):
        return Pattern(text)
    if node.type not in _STRINGS or (text.startswith("`") and "${" in text.replace("\\$", "")):
        return None
    if not text.startswith("`") and any(e.type == "string_start" for e in node.children):
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):  # an f-string
            return None
        return value if isinstance(value, str) else None
    return unescaped(text[1:-1])


def unescaped(code: str) -> str:
    """The text with its backslash escapes resolved, as any of the four languages writes them."""

    def character(escape: re.Match[str]) -> str:
        body = escape[1]
        return chr(int(body[1:].strip("{}"), 16)) if body[1:] else _CONTROLS.get(body, body)

    # JavaScript, Java and C# write a character above U+FFFF as two escapes, which this joins.
    halves = _ESCAPE.sub(character, code).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "surrogatepass")
