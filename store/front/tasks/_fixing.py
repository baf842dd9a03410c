"""`store fix`: a run that waits at each stop for a person's change, and stores one edit."""

import contextlib
from collections.abc import Callable

from store.browser import Browser, Deed, MendingDriver
from store.files.formats import parse_part
from store.front.tasks._recording import steps_from
from store.front.tasks._running import RunResult, execute
from store.program import (
    Click,
    Code,
    Condition,
    Element,
    Model,
    ProgramError,
    Step,
    Target,
    as_text,
    split_version,
    target_of,
)
from store.repository import Repository
from store.run import Progress, Question, RunOptions
from store.run.search import Attended, Desk, Offer, Way

HELP = """\
  find TEXT          list the controls that have this text, label, id or form name
  use N | TARGET     give the step that target, and go on
  insert N | STEP    run this step first; a number is a click on that control
  skip               drop the step
  back N             go back to step N, if no write lies between, to use or insert there
  expect CONDITION   replace the condition that failed
  point, record      with --headed: show a control, or do the missing steps, in the window
  quit               store no version"""

_LISTED = 20
_NEAREST = 5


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
        prompt = _Prompt(driver, read, tell)
        result = execute(
            repository,
            name,
            options,
            driver=driver,
            progress=progress,
            narrate=lambda words: tell(f"       {words}"),
            mender=prompt,
        )
    if result.task == "failed" and prompt.choices:
        tell("Your choices were not stored. To make them again, paste these lines:")
        tell("\n".join(prompt.choices))
    return result


class _Prompt(Attended):
    def __init__(
        self, driver: MendingDriver, read: Callable[[], str | None], tell: Callable[[str], None]
    ) -> None:
        super().__init__(ask=self._allows)
        self._driver = driver
        self._read = read
        self._tell = tell
        self._help = HELP
        self._offers: list[Offer] = []
        self._likely: Way | None = None
        self.choices: list[str] = []  # as lines that need no numbers

    def attend(self, desk: Desk) -> bool:
        self._desk = desk
        self._tell(desk.stop.diagnosis.message)
        if not desk.has_a_way_on:
            self._tell("The step has acted, and is never repeated, so this run must end.")
            return False
        if self._help:
            self._tell(self._help)
            self._help = ""
        self._suggest()
        return self._takes_a_move()

    def tell_of_an_idle_click(self, target: Target) -> None:
        self._tell(f"The click on {target} did nothing, so it is not kept.")
        self.choices.pop()

    def _takes_a_move(self) -> bool:
        while (line := self._read()) is not None:
            word, _, rest = line.strip().partition(" ")
            if word.lower() == "quit":
                break
            try:
                if self._obey(word.lower(), rest.strip()):
                    self._driver.highlight([])
                    return True
            except ProgramError as error:
                self._tell(error.message)
        return False

    def _allows(self, question: Question) -> bool:
        self._tell("\n".join(question.lines()))
        self._tell("Type `allow` to let it leave. Any other line drops it.")
        is_allowed = (self._read() or "").strip().lower() == "allow"
        self.choices.append("allow" if is_allowed else "no")
        return is_allowed

    def _suggest(self) -> None:
        """The first way of `store run --mend`. Here nothing is clicked unasked."""
        desk = self._desk
        self._offers = []
        self._likely, passed_over = desk.likely()
        for line in passed_over:
            self._tell(line)
        if self._likely:
            self._tell(f"Likely: {self._as_a_line(self._likely)}")
            self._tell("An empty line takes it.")
        elif condition := desk.condition_to_suggest():
            self._tell(
                f"If the task has worked: expect {{text: {as_text(vars(condition)['text'])}}}"
            )
        elif not desk.stop.missed or passed_over:
            self._list(desk.candidates(_LISTED if len(desk.stop.matches) > 1 else _NEAREST))
            if self._offers:
                self._tell("Choose with: use N")

    def _as_a_line(self, way: Way) -> str:
        """What a person would type for it, where that is one line."""
        change, *more = way.changes
        target = target_of(change.step) if change.step else None
        if change.kind == "drop":
            return "skip"
        is_a_click = change.step == (target and Click(action="click", target=target))
        if more or not (change.element and target and (change.kind == "use" or is_a_click)):
            return str(way)
        self._list([Offer(change.element, target)])
        return "use 1" if change.kind == "use" else "insert 1"

    def _obey(self, word: str, rest: str) -> bool:
        """Whether the run is to go on."""
        desk = self._desk
        if not word and self._likely:
            desk.take(self._likely.changes)
            self.choices.append("")
        elif word == "use":
            target = self._offered(rest) or parse_part(Target, rest)
            desk.use(target)
            self.choices.append(f"use {_as_line(target)}")
        elif word == "insert":
            offered = self._offered(rest)
            step = Click(action="click", target=offered) if offered else parse_part(Step, rest)
            desk.insert(step)
            self.choices.append(f"insert {_as_line(step)}")
        elif word == "skip":
            desk.skip()
            self.choices.append("skip")
        elif word == "back" and rest.isdecimal():
            desk.back(int(rest[:9]))
            self.choices.append(f"back {rest}")
        elif word == "expect":
            condition = parse_part(Condition, rest)
            desk.expect(condition)
            self.choices.append(f"expect {_as_line(condition)}")
        elif word == "record":
            self._record()
        else:
            self._answer(word, rest)
            return False
        return True

    def _answer(self, word: str, rest: str) -> None:
        if word == "find":
            found = self._desk.find(rest)
            self._list(self._desk.offers(found[:_LISTED]))
            if not self._offers:
                self._tell(f'No control on the page has the text "{rest}".')
            if len(found) > _LISTED:
                self._tell(f"  and {len(found) - _LISTED} more")
        elif word == "point":
            self._point()
        elif word:
            self._tell(HELP)

    def _list(self, offers: list[Offer]) -> None:
        self._offers = offers
        self._driver.highlight([each.element.ref for each in offers])
        for number, (element, target) in enumerate(offers, 1):
            beside = f'  (after "{element.label}")' if element.label else ""
            self._tell(f"  {number}. {target}{beside}")

    def _offered(self, text: str) -> Target | None:
        if not text.isdecimal():
            return None
        if not 0 < int(text[:9]) <= len(self._offers):
            raise _invalid(f"No control has the number {text}. `find TEXT` lists some.")
        return self._offers[int(text) - 1].target

    def _point(self) -> None:
        deeds = self._in_the_window("Alt+click the control in the window")
        for deed in [each for each in deeds if each.action == "point"][-1:]:
            target = self._desk.targets.with_parameters(deed.targets[0])
            self._list([Offer(Element(role=target.role or "generic"), target)])

    def _record(self) -> None:
        run = self._run
        deeds = self._in_the_window("Do the missing steps in the window")
        for deed in deeds:
            if deed.sensitive and deed.value:
                run.setup.secrets.add(deed.value)
        steps, params, notes = steps_from(deeds, run.plan.program, run.values)
        for note in notes:
            self._tell(note)
        if not steps:
            raise _invalid("Nothing was recorded.")
        self._desk.insert_done(steps, params)
        self.choices += [f"insert {_as_line(step)}" for step in steps]

    def _in_the_window(self, request: str) -> list[Deed]:
        if not self._run.options.headed:
            raise _invalid("That needs a window. Start `store fix` with --headed.")
        with self._run.gate.by_hand():
            self._driver.hand_over()
            self._tell(f"{request}, then press Enter here.")
            self._read()
            return self._driver.take_back()


def _as_line(part: Model) -> str:
    return as_text(part.plain())


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
