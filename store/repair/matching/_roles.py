"""The kinds of control, and what some of their names say."""

from store.program import Element
from store.repair.matching._change import FIELDS, actions
from store.repair.matching._words import lexicon, tokens, words

TEXT_FIELDS = frozenset({"textbox", "searchbox", "combobox", "spinbutton"})
SWITCHES = frozenset({"checkbox", "switch", "radio", "menuitemcheckbox", "menuitemradio"})
COMMANDS = frozenset({"button", "link", "tab", "menuitem", "option", "treeitem", "generic"})
CONTROLS = FIELDS | SWITCHES | (COMMANDS - {"generic"})


def says(name: str, kind: str) -> bool:
    """Whether the name has one of the lexicon's phrases of this kind."""
    spaced = f" {' '.join(tokens(name))} "
    return any(f" {' '.join(tokens(phrase))} " in spaced for phrase in lexicon()["phrases"][kind])


def declines(element: Element) -> bool:
    name = element.name if tokens(element.name) else element.title
    return says(name, "declines") or bool(actions(words(name)) & {"close", "cancel"})


def only_agrees(name: str) -> bool:
    """Whether the name only agrees, as "Yes" and "OK" do, and names no action of its own."""
    return says(name, "agrees") and actions(words(name)) <= {"confirm", "accept", "next"}
