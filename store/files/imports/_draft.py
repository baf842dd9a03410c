"""A program that is being built from a recording of any kind."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from store.files.formats import program_from
from store.program import (
    MADE_UP_ID,
    MAX_CONDITION_WAIT_MS,
    MAX_STEPS,
    MAX_WAIT_MS,
    REDACTED,
    Program,
    ProgramError,
    Secrets,
    SourceLine,
    as_name,
    literal,
    names_a_secret,
    origin_of,
    placeholders,
    printable,
    tidy,
)
from store.rules import by_position

Plain = dict[str, Any]

_URL = re.compile(r"([a-zA-Z][\w+.-]*://)(?:([^/?#]*)@)?([^/?#]*)(.*)", re.DOTALL)
_USUAL_WAIT_MS = 10_000
_USER_NAME_FIELD = re.compile(r"user|login|mail|name|account", re.IGNORECASE)


class Unsupported(Exception):
    """The recording does something that no program can."""


@dataclass(frozen=True)
class Recording:
    """One imported test: its program, or the `reason` why it has none.

    `notes` lists everything that was left out or changed. A traced test also has a `source` that
    identifies it across imports, the `lines` of its steps, and the values of its `secrets`, which
    are never stored.
    """

    name: str
    program: Program | None = None
    reason: str = ""
    notes: tuple[str, ...] = ()
    source: str = ""
    lines: tuple[SourceLine, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


class Draft:
    """Collects a program's parts. Texts are templates, so pass a site's text through `literal`."""

    def __init__(self, name: str) -> None:
        self.name = re.sub(r"@(\d+)$", r" \1", tidy(printable(name))[:190].strip()) or "untitled"
        self.params: dict[str, Plain] = {}
        self.steps: list[Plain] = []
        self.viewport: Plain | None = None
        self.settings: Plain = {}  # locale, timezone_id, headers and logged_out
        self.wait_ms = 0  # for the next target
        self._notes: dict[str, None] = {}
        self._secrets: dict[str, str] = {}  # each value, and its parameter
        self._scope: dict[str, bool] = {}  # each origin, and whether a goto names it
        self._site = ""
        self._taken, self._repeats = {"site"}, Counter[str]()

    def note(self, text: str) -> None:
        self._notes[text[:300]] = None

    def new_name(self, wanted: str) -> str:
        """An unused parameter name. Case is ignored, since a secret's variable is in upper case."""
        name = base = as_name(wanted)
        while name.lower() in self._taken:
            self._repeats[base.lower()] += 1
            name = f"{base}_{self._repeats[base.lower()] + 1}"
        self._taken.add(name.lower())
        return name

    def param(self, wanted: str, **fields: Any) -> str:
        name = self.new_name(wanted)
        self.params[name] = fields
        return "{{" + name + "}}"

    def secret(self, value: str, wanted: str = "password") -> str:
        if value not in self._secrets:
            if len(self._secrets) == 100:
                raise Unsupported("it has more than 100 secrets")
            self._secrets[value] = self.param(wanted, secret=True)
        return self._secrets[value]

    def add(self, action: str, target: Plain | None = None, **fields: Any) -> None:
        if len(self.steps) == MAX_STEPS:
            raise Unsupported(f"it has more than the limit of {MAX_STEPS:,} steps")
        if target and self.wait_ms:
            target, self.wait_ms = target | {"lookup_wait_ms": min(self.wait_ms, MAX_WAIT_MS)}, 0
        self.steps.append({"action": action, **({"target": target} if target else {}), **fields})

    def enter(self, action: str, target: Plain, value: str, clues: str) -> None:
        """Adds a step that enters a value, as a secret if the `clues` about its field say so."""
        if value and names_a_secret(clues):
            value = self.as_secret(value)
        self.add(action, target, value=value)

    def upload(self, target: Plain, path: str) -> None:
        """Adds an upload. If the browser hid the file's real path, the path becomes a parameter."""
        if not path or "fakepath" in path.lower():
            path = self.param("file")
            self.note("A browser does not tell where a file is, so its path is a parameter.")
        self.add("upload", target, file=path)

    def take_back(self, action: str, target: Plain) -> bool:
        """Drop the last step if it is just this action on this target."""
        last = self.steps[-1] if self.steps else {}
        if last.keys() - {"value"} != {"action", "target"}:
            return False
        if (last["action"], last["target"]) != (action, target):
            return False
        value = self.steps.pop().get("value", "")
        if value == next(reversed(self._secrets.values()), None) and value not in self._values():
            self._secrets.popitem()
            del self.params[value.strip("{}")]
            self._taken.discard(value.strip("{}").lower())
            self._repeats.clear()
        return True

    def is_at_a_secret(self) -> bool:
        last = next((step for step in reversed(self.steps[-50:]) if "target" in step), {})
        return (
            names_a_secret(str(last.get("target"))) or last.get("value") in self._secrets.values()
        )

    def goto(self, url: str) -> None:
        parts = _URL.fullmatch(url.strip())
        if not parts and url.startswith("{{"):
            self.add("goto", url=url)
        elif not parts or url.startswith("chrome://new"):
            self.note("A visit to a blank or built-in page is left out.")
        else:
            origin = self.allow(parts[1] + parts[3], by_goto=True)
            if parts[2]:
                login = self.secret(unquote(parts[2]), "login")
                self.note(f"The user:password in a URL is now the secret {login}.")
                origin = f"{parts[1]}{login}@{parts[3]}"
            self.add("goto", url=origin + re.sub(r"([?&#][^?&=]+=)([^&]+)", self._query, parts[4]))

    def allow(self, url: str, *, by_goto: bool = False) -> str:
        """Put a URL's origin in scope, and return its template. The first becomes {{site}}."""
        origin = origin_of(url) or url
        if by_goto and not self._site:
            self._site = origin
            self.params["site"] = {"default": origin} if origin_of(url) else {}
            if not origin_of(url):
                self.note(f"{origin} is not http or https. Give an address with -p site=URL.")
        template = self.template_of(origin)
        if by_goto or origin_of(url):
            self._scope[template] = by_goto or self._scope.get(template, False)
        return template

    def with_the_site(self, template: str) -> str:
        """The template with the site's origin replaced by {{site}}."""
        origin = rf"{re.escape(self._site)}(?![\w:-]|\.\w)"
        return re.sub(origin, "{{site}}", template) if origin_of(self._site) else template

    def template_of(self, origin: str) -> str:
        return "{{site}}" if origin == self._site else origin

    def expect(self, condition: Plain, wait_ms: float = 0) -> None:
        """Adds a condition to the last step. A pause before the check lengthens its wait."""
        if (wait_ms := max(wait_ms, self.wait_ms)) > _USUAL_WAIT_MS:
            condition = condition | {"wait_ms": min(int(wait_ms), MAX_CONDITION_WAIT_MS)}
        if not self.steps:
            raise Unsupported("it checks a page before it opens one")
        conditions = self.steps[-1].setdefault("expect", [])
        if len(conditions) == 100:
            raise Unsupported("it has more than 100 checks in a row")
        for earlier in [each for each in conditions if _subject(each) == _subject(condition)]:
            conditions.remove(earlier)
            if earlier != condition:  # a step's conditions must hold together
                self.note(f"Step {len(self.steps)}: a wait for a temporary state is left out.")
        conditions.append(condition)

    def finish(self) -> Recording:
        if not any(step["action"] == "goto" for step in self.steps):
            return self.skipped("it opens no page")
        data: Plain = {"name": self.name, "params": self.params, "steps": self.steps}
        data |= {"viewport": self.viewport, "scope": list(self._scope), **self.settings}
        if all(self._scope.values()) and not any("@" in s.get("url", "") for s in self.steps):
            del data["scope"]
        try:
            program = program_from(self._with_placeholders(data), "the imported program is invalid")
        except ProgramError as error:
            return self.skipped(error.message)
        return Recording(
            self.name, program, notes=Secrets(self._secrets).remove(tuple(self._notes))
        )

    @property
    def secrets(self) -> dict[str, str]:
        """The value of each secret, by its name."""
        return {placeholder.strip("{}"): value for value, placeholder in self._secrets.items()}

    def skipped(self, reason: str) -> Recording:
        return Recording(self.name, reason=reason)

    def without_secrets(self, lines: list[SourceLine]) -> tuple[SourceLine, ...]:
        """The lines, with each locator that contains a secret removed."""
        secrets = Secrets(self._secrets)
        return tuple(
            each if secrets.remove(each.locator) == each.locator else each.copy_with(locator=())
            for each in lines
        )

    def _values(self) -> str:
        return " ".join(step.get("value") or step.get("url", "") for step in self.steps)

    def as_secret(self, value: str, wanted: str = "password") -> str:
        if not placeholders(value):
            return self.secret(value.replace(literal("{{"), "{{"), wanted)
        for name in placeholders(value) & self.params.keys():
            if default := self.params[name].get("default"):
                self._secrets[default] = "{{" + name + "}}"
            self.params[name] = {"secret": True}
        return value

    def _query(self, pair: re.Match[str]) -> str:
        if names_a_secret(pair[1]) and not placeholders(pair[2]):
            return pair[1] + self.secret(pair[2], pair[1])
        return pair[0]

    def _with_placeholders(self, data: Plain) -> Plain:
        """Replaces other occurrences of each secret, as in a second field or in the page's text.

        A short secret such as "admin" is replaced only where it is a field's whole value.
        """
        for each in (part for step in self.steps for part in (step, *step.get("expect", ()))):
            if each.get("value") in self._secrets and not _USER_NAME_FIELD.search(
                str(each["target"])
            ):
                each["value"] = self._secrets[each["value"]]
                each.pop("pattern", None)
        for value, placeholder in self._secrets.items():
            if len(value) >= (12 if value.isalpha() else 6):
                for name, param in self.params.items():
                    if value in param.get("default", ""):
                        self.params[name] = {"secret": True}
                data["steps"] = _replaced(data["steps"], _redactor_of(value), placeholder)
        return data


def fragility(selector: str) -> int:
    """Ranks a selector: 2 if it has a generated id, 1 if it goes by position, and otherwise 0."""
    ids = re.findall(r"""#((?:[\w-]|\\.)+)|id=["']([^"']+)""", selector)
    made_up = any(MADE_UP_ID.search((a or b).replace("\\", "")) for a, b in ids)
    return 2 if made_up else int(by_position(selector))


def _subject(condition: Plain) -> object:
    """What a condition is about. Of two with the same subject, only the later one can hold."""
    shown = condition.get("visible") or condition.get("hidden")
    text = condition.get("text") or condition.get("no_text")
    return (
        shown
        or text
        or (
            condition.keys() - {"wait_ms", "exact", "pattern"},
            condition.get("pattern") and str(condition),
            condition.get("target"),
        )
    )


def _redactor_of(value: str) -> Callable[[str], str]:
    """A function that redacts the secret. A one-word secret is not matched across two words."""
    remove = Secrets([value]).remove
    if len(value.split()) > 1:
        return remove
    return lambda text: re.sub(r"\S+", lambda word: remove(word[0]), text)


def _replaced(part: Any, redact: Callable[[str], str], placeholder: str) -> Any:
    if isinstance(part, dict):
        return {key: _replaced(item, redact, placeholder) for key, item in part.items()}
    if isinstance(part, list):
        return [_replaced(item, redact, placeholder) for item in part]
    if isinstance(part, str) and part != placeholder and (scrubbed := redact(part)) != part:
        return scrubbed.replace(REDACTED, placeholder)
    return part
