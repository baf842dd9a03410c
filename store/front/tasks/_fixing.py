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
    Diagnosis,
    Element,
    Model,
    ProgramError,
    Step,
    Target,
    as_text,
    literal,
    split_version,
    tidy,
)
from store.repository import Repository
from store.run import Context, Editor, Mender, Progress, RunOptions, Stop, look_of
from store.run.ranking import likely_control, namesakes_of
from store.run.search import Options, Pick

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
        result = execute(repository, name, options, driver=driver, progress=progress, mender=desk)
    if result.task == "failed" and desk.choices:
        tell("Your choices were not stored. To make them again, paste these lines:")
        tell("\n".join(desk.choices))
    return result


class _Desk(Mender):
    def __init__(
        self, driver: MendingDriver, read: Callable[[], str | None], tell: Callable[[str], None]
    ) -> None:
        self._driver = driver
        self._read = read
        self._tell = tell
        self._help = HELP
        self._offers: list[Pick] = []
        self._opener: Pick | None = None  # a guess that turned out to open something
        self.choices: list[str] = []  # as lines that need no numbers

    def start(self, run: Context) -> None:
        self._run = run
        run.gate.ask_a_person = self._allows

    def mend(self, stop: Stop, diagnosis: Diagnosis, editor: Editor) -> bool:
        self._editor = editor
        self._offers = []
        self._opener = None
        self._tell(diagnosis.message)
        was_stopped = self._run.gate.reopen()
        confirmation = None if was_stopped else Options(self._run, editor.index).confirmation()
        if not confirmation:
            self._take_back_a_guess(stop, was_stopped=was_stopped)
        if editor.has_acted and not editor.missed and not confirmation:
            self._tell("The step has acted, and is never repeated, so this run must end.")
            return False
        if self._help:
            self._tell(self._help)
            self._help = ""
        self._suggest(stop, confirmation)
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

    def _allows(self, difference: str) -> bool:
        """The repairer's guesses are simply stopped, until a person has chosen something."""
        if not self.choices:
            return False
        self._tell(
            f"The page {difference}.\nType `allow` to let it leave. Any other line drops it."
        )
        is_allowed = (self._read() or "").strip().lower() == "allow"
        self.choices.append("allow" if is_allowed else "no")
        return is_allowed

    def _take_back_a_guess(self, stop: Stop, *, was_stopped: bool) -> None:
        """If nothing left because of it, the person may still choose for its step."""
        run, editor = self._run, self._editor
        index = editor.guess_to_take_back()
        if index is None:
            return
        attempt = run.found.attempts.get(index)
        if attempt and attempt.element and attempt.new_target and not was_stopped:
            options = Options(run, index)
            before = run.found.shown_before_guess
            revealed = options.own_control() or options.stand_in(shown_before=before, anywhere=True)
            if revealed:
                self._opener = Pick(attempt.element, attempt.new_target)
                self._offers = [revealed]
                self._tell(
                    f"The guess {attempt.new_target} only opened something. It sent nothing."
                )
        failed_for_its_request = was_stopped or run.gate.has_left_undone(index)
        if self._opener or (index == stop.failure.step_index and failed_for_its_request):
            editor.take_back(index)

    def _suggest(self, stop: Stop, confirmation: Pick | None) -> None:
        """The moves of `store run --mend`, in its order. Here nothing is clicked unasked."""
        options = self._options()
        if self._offers:
            self._likely("use 1", self._offers)
        elif confirmation:
            self._likely("insert 1", [confirmation])
        elif stop.lookup and stop.matches > 1:
            refs = self._run.find(options.target or stop.lookup.target, self._action).refs
            self._offer([each for each in stop.lookup.observation.elements if each.ref in refs])
            self._tell("Choose with: use N")
        elif stop.lookup and options.is_covered() and (picks := options.dismissers()):
            step = Click(action="click", target=picks[0].target, optional=True)
            self._tell(f"Likely: insert {_as_line(step)}")
        elif stop.lookup and not stop.matches:
            self._suggest_for_a_lost_target(stop, options)
        elif stop.missed and stop.sight and stop.sight.news and not stop.sight.alerts:
            text = as_text(literal(stop.sight.news[0][:100]))
            self._tell(f"If the task has worked: expect {{text: {text}}}")

    def _suggest_for_a_lost_target(self, stop: Stop, options: Options) -> None:
        namesakes = namesakes_of(stop.lookup) if stop.lookup else []
        likely = likely_control(stop.lookup) if stop.lookup else None
        candidates = [likely[0]] if likely else []
        openers = options.likely(options.openers())
        is_hidden = bool(stop.lookup and stop.lookup.observation.target_hidden)
        worth_opening = [each.element for each in openers if each.declared or is_hidden]
        if len(namesakes) > 1:
            self._offer(namesakes)
            self._tell("Choose with: use N")
        elif pick := options.stand_in():
            self._likely("use 1", [pick])
        elif options.only_opened_something():
            self._tell("Likely: skip")
        elif not namesakes and worth_opening:
            self._likely("insert 1", self._picks(worth_opening[:5], "click"))
        else:
            self._likely("use 1", self._picks(namesakes or candidates))

    def _likely(self, line: str, picks: list[Pick]) -> None:
        if picks:
            self._list(picks)
            self._tell(f"Likely: {line}")

    def _obey(self, word: str, rest: str) -> bool:
        """Whether the program has changed."""
        if word == "use":
            self._use(self._offered(rest) or parse_part(Target, rest))
        elif word == "insert":
            target = self._offered(rest)
            self._insert(Click(action="click", target=target) if target else parse_part(Step, rest))
        elif word == "skip":
            self._editor.drop()
            self.choices.append("skip")
        elif word == "expect":
            condition = parse_part(Condition, rest)
            self._editor.expect(condition)
            self.choices.append(f"expect {_as_line(condition)}")
        elif word == "record":
            self._record()
        elif word == "find":
            self._offer(self._matching(rest), f'No control on the page has the text "{rest}".')
        elif word == "point":
            self._point()
        else:
            self._tell(HELP)
        return word in ("use", "insert", "skip", "expect", "record")

    def _use(self, target: Target) -> None:
        """A control that the guess revealed needs that guess as a step before it."""
        run = self._run
        seen = run.find(target, self._action).fingerprint
        was_revealed = seen and look_of(seen.element) not in run.found.shown_before_guess
        if self._opener and was_revealed:
            self._editor.insert([Click(action="click", target=self._opener.target)], done=True)
            self._opener = None
        self._editor.use(target)
        self.choices.append(f"use {_as_line(target)}")

    def _insert(self, step: Step) -> None:
        opener = self._opener
        clicks = self._run.find(step.target, "click").refs if isinstance(step, Click) else ()
        is_done = opener is not None and clicks == (opener.element.ref,) and step.action == "click"
        self._editor.insert([step], done=is_done)
        self.choices.append(f"insert {_as_line(step)}")

    def _options(self) -> Options:
        return Options(self._run, self._editor.index)

    @property
    def _action(self) -> str:
        editor = self._editor
        return "click" if editor.has_acted else self._run.plan.program.steps[editor.index].action

    def _matching(self, text: str) -> list[Element]:
        """Whole names before parts of names, and controls before plain text."""
        wanted = tidy(text.strip("\"'")).casefold()
        asked = [Target(text=wanted), Target(role="button")] if wanted else [Target(role="button")]
        seen = {e.ref: e for each in asked for e in self._run.page.observe(each).elements}

        def order(element: Element) -> tuple[bool, bool]:
            is_plain_text = element.role in ("generic", "heading", "paragraph")
            return element.name.casefold() != wanted, is_plain_text

        return sorted((e for e in seen.values() if wanted in e.name.casefold()), key=order)

    def _offer(self, elements: list[Element], otherwise: str = "") -> None:
        if picks := self._picks(elements[:_LISTED]):
            self._list(picks)
        elif otherwise:
            self._tell(otherwise)
        if len(elements) > _LISTED:
            self._tell(f"  and {len(elements) - _LISTED} more")

    def _picks(self, elements: list[Element], action: str | None = None) -> list[Pick]:
        """A person may choose any control, also one that only its position identifies."""
        run, options, action = self._run, self._options(), action or self._action
        picks: dict[Target, Pick] = {}
        for element in elements:
            targets = map(options.with_parameters, run.page.targets_for(element.ref, action))
            if target := next((t for t in targets if len(run.find(t, action).refs) == 1), None):
                picks.setdefault(target, Pick(element, target))
        return list(picks.values())

    def _list(self, picks: list[Pick]) -> None:
        self._offers = picks
        self._driver.highlight([each.element.ref for each in picks])
        for number, pick in enumerate(picks, 1):
            self._tell(f"  {number}. {pick.target}")

    def _offered(self, text: str) -> Target | None:
        if not text.isdecimal():
            return None
        if not 0 < int(text[:9]) <= len(self._offers):
            raise _invalid(f"No control has the number {text}. `find TEXT` lists some.")
        return self._offers[int(text) - 1].target

    def _point(self) -> None:
        deeds = self._in_the_window("Alt+click the control in the window")
        for deed in [each for each in deeds if each.action == "point"][-1:]:
            target = self._options().with_parameters(deed.targets[0])
            self._list([Pick(Element(role=target.role or "generic"), target)])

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
        self._editor.insert(steps, done=True, params=params)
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
