"""`store fix`: a run that waits at each stop for a person's change, and stores one edit."""

import contextlib
from collections.abc import Callable

from store.browser import Browser, Deed, MendingDriver
from store.engine import Editor, Mender, Progress, RunOptions, Stop
from store.formats import parse_part
from store.program import (
    Click,
    Condition,
    Diagnosis,
    Element,
    ProgramError,
    Step,
    Target,
    as_text,
    literal,
    map_text,
    placeholders,
    split_version,
    strings,
    target_of,
    templated,
    tidy,
)
from store.repairers import likely_heir, namesakes_of
from store.repository import Repository
from store.service._recording import as_template, steps_from
from store.service._running import RunResult, execute

HELP = """\
  find TEXT          list the page's controls that have this text, by number
  use N | TARGET     give the step that target, and go on
  insert N | STEP    run this step first; a number is a click on that control
  skip               drop the step
  expect CONDITION   replace the condition that failed
  point, record      with --headed: show a control, or do the missing steps, in the window
  quit               store no version"""
_LISTED = 20


def fix(
    repository: Repository,
    name: str,
    options: RunOptions,
    browser: Browser,
    *,
    read: Callable[[], str | None],
    tell: Callable[[str], None],
    progress: Progress | None = None,
) -> RunResult:
    """`read` gives the person's next line, or None at the end of their input."""
    if split_version(name)[1] is not None:
        raise _invalid("Only the head can be mended. Leave out the @N.")
    with contextlib.closing(MendingDriver(browser, options)) as driver:
        desk = _Desk(driver, read, tell)
        return execute(repository, name, options, driver=driver, progress=progress, mender=desk)


class _Desk(Mender):
    _editor: Editor
    _stop: Stop

    def __init__(
        self, driver: MendingDriver, read: Callable[[], str | None], tell: Callable[[str], None]
    ) -> None:
        self._driver, self._read, self._tell = driver, read, tell
        self._offers: list[Target] = []
        self._help = HELP

    def mend(self, stop: Stop, diagnosis: Diagnosis, editor: Editor) -> bool:
        """Whether the run is to go on."""
        self._stop, self._editor, self._offers = stop, editor, []
        self._tell(diagnosis.message)
        if editor.has_acted and not editor.missed:
            again = " Run `store fix` again to choose the control." * (diagnosis.kind == "renamed")
            self._tell(f"The step has acted, and is never repeated, so this run must end.{again}")
            return False
        if self._help:
            self._tell(self._help)
            self._help = ""
        self._suggest()
        while (line := self._read()) is not None:
            word, _, rest = line.strip().partition(" ")
            if word.lower() == "quit":
                break
            try:
                if word and self._obey(word.lower(), rest.strip()):
                    self._driver.highlight([])
                    return True
            except ProgramError as error:
                self._tell(error.message)
        return False

    def _obey(self, word: str, rest: str) -> bool:
        """Whether the program has changed."""
        editor = self._editor
        if word == "use":
            editor.use(self._offered(rest) or parse_part(Target, rest))
        elif word == "insert":
            target = self._offered(rest)
            editor.insert(
                [Click(action="click", target=target) if target else parse_part(Step, rest)]
            )
        elif word == "skip":
            editor.drop()
        elif word == "expect":
            editor.expect(parse_part(Condition, rest))
        elif word == "record":
            self._record()
        elif word == "find":
            self._offer(self._matching(rest), f'No control on the page has the text "{rest}".')
        elif word == "point":
            deeds = self._in_the_window("Alt+click the control in the window")
            self._list([each.targets[0] for each in deeds if each.action == "point"][-1:])
        else:
            self._tell(HELP)
        return word in ("use", "insert", "skip", "expect", "record")

    def _suggest(self) -> None:
        stop = self._stop
        if stop.lookup and stop.matches > 1:
            refs = self._driver.find(stop.lookup.target, self._action).refs
            self._offer([each for each in stop.lookup.observation.elements if each.ref in refs])
        elif stop.lookup and not stop.matches:
            heir = likely_heir(stop.lookup)
            self._offer(namesakes_of(stop.lookup) or ([heir[0]] if heir else []))
        if self._offers:
            self._tell("Likely: use 1" if len(self._offers) == 1 else "Choose with: use N")
        elif stop.missed and stop.sight and stop.sight.news and not stop.sight.alerts:
            text = as_text(literal(stop.sight.news[0][:100]))
            self._tell(f"If the task has worked: expect {{text: {text}}}")

    @property
    def _action(self) -> str:
        return self._stop.step.action if self._stop.step and self._stop.lookup else "click"

    def _matching(self, text: str) -> list[Element]:
        """Whole names before parts of names, and controls before plain text."""
        wanted = tidy(text.strip("\"'")).casefold()
        asked = [Target(role="button"), *([Target(text=wanted)] if wanted else [])]
        seen = {e.ref: e for each in reversed(asked) for e in self._driver.observe(each).elements}
        found = [each for each in seen.values() if wanted in each.name.casefold()]
        return sorted(
            found,
            key=lambda e: (
                e.name.casefold() != wanted,
                e.role in ("generic", "heading", "paragraph"),
            ),
        )

    def _offer(self, elements: list[Element], otherwise: str = "") -> None:
        driver, action, found = self._driver, self._action, dict[Target, str]()
        for element in elements[:_LISTED]:
            for target in driver.targets_for(element.ref, action):
                if len(driver.find(target, action).refs) == 1:
                    found.setdefault(target, element.ref)
                    break
        secrets = self._editor.run.setup.secrets
        found = {target: ref for target, ref in found.items() if secrets.remove(target) == target}
        if found:
            driver.highlight(list(found.values()))
            self._list(list(found))
        elif otherwise:
            self._tell(otherwise)
        if len(elements) > _LISTED:
            self._tell(f"  and {len(elements) - _LISTED} more")

    def _list(self, targets: list[Target]) -> None:
        self._offers = [self._with_parameters(as_template(each)) for each in targets]
        for number, target in enumerate(self._offers, 1):
            self._tell(f"  {number}. {target}")

    def _with_parameters(self, target: Target) -> Target:
        """A target that followed a parameter goes on doing so."""
        run, index = self._editor.run, self._stop.failure.step_index
        old = None if index is None else target_of(run.plan.program.steps[index])
        names = {name for _, text in strings(old) for name in placeholders(text)}
        values = {name: run.values[name] for name in names}
        return (
            map_text(target, lambda text: templated(text, values), {"role"}) if values else target
        )

    def _offered(self, text: str) -> Target | None:
        if not text.isdecimal():
            return None
        if not 0 < int(text[:9]) <= len(self._offers):
            raise _invalid(f"No control has the number {text}. `find TEXT` lists some.")
        return self._offers[int(text) - 1]

    def _record(self) -> None:
        run = self._editor.run
        deeds = self._in_the_window("Do the missing steps in the window")
        for deed in deeds:
            if deed.sensitive and deed.value:
                run.setup.secrets.add(deed.value)
        steps, params, notes = steps_from(deeds, run.plan.program, run.values)
        for note in notes:
            self._tell(note)
        if not steps:
            raise _invalid("Nothing was recorded.")
        self._editor.insert(steps, done=True, params=params)

    def _in_the_window(self, request: str) -> list[Deed]:
        if not self._editor.run.options.headed:
            raise _invalid("That needs a window. Start `store fix` with --headed.")
        self._driver.hand_over()
        self._tell(f"{request}, then press Enter here.")
        self._read()
        return self._driver.take_back()


def _invalid(message: str) -> ProgramError:
    return ProgramError("PROGRAM_INVALID", message)
