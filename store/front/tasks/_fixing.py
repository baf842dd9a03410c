"""`store fix`: a run that waits at each stop for a person's change, and stores one edit."""

import contextlib
import dataclasses
import shlex
from collections.abc import Callable

from store.browser import Browser, Deed, MendingDriver
from store.files.formats import parse_part
from store.front.tasks._recording import steps_from
from store.front.tasks._run_result import RunResult
from store.front.tasks._running import execute
from store.front.tasks._strategies import Attendant
from store.program import (
    REDACTED,
    Click,
    Code,
    Condition,
    Element,
    ProgramError,
    Step,
    Target,
    as_text,
    literal,
    split_version,
    target_of,
)
from store.repair import CandidateFix, FixSession, Moves, Offer, is_a_person, likely_fix
from store.repository import Repository, unfinished_fix
from store.run import ChangedRequest, Progress, RunOptions, Stop

HELP = """\
  find TEXT          list the controls that have this text, label, id or form name
  use N | TARGET     give the step that target, and go on
  insert N | STEP    run this step first; a number is a click on that control
  replace STEP       put another step in its place; its conditions stay
  skip               drop the step
  back N             go back to step N, if no write lies between
  undo               take the last move back
  wait               give a slow page its full time
  expect CONDITION   replace the condition that failed
  point, record      with --headed: show a control, or do the missing steps, in the window
  quit               store no version; `store fix NAME --resume` goes on from here"""

_MOVES = ("use", "insert", "replace", "skip", "back", "undo", "wait", "expect", "record")
_LEAST_CONDITION = 4  # the fewest letters and digits in a suggested condition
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
    resume: bool = False,
) -> RunResult:
    """Run the program, and prompt a person at each stop.

    `read` returns their next line, or None at the end of their input.
    """
    if split_version(name)[1] is not None:
        raise _invalid("Only the head can be mended. Leave out the @N.")
    unfinished = repository.read(unfinished_fix, repository.get(name)) if resume else None
    if resume and not unfinished:
        raise _invalid(f"'{name}' has no unfinished fix of its newest version.")
    if unfinished and not all(is_a_person(move.by) for move in unfinished.moves):
        options = dataclasses.replace(options, review=True)  # this person has not seen those moves

    with contextlib.closing(MendingDriver(browser, options)) as driver:
        prompt = _Prompt(driver, read, tell)
        result = execute(
            repository,
            name,
            options,
            driver=driver,
            progress=progress,
            narrate=lambda words: tell(f"       {words}"),
            attendant=Attendant(loop=prompt.loop, asks=prompt.allows, resumes=unfinished),
        )
    if result.task == "failed" and result.record.edited:
        tell(f"Your moves are kept. To go on from them: store fix {shlex.quote(name)} --resume")
    return result


class _Prompt:
    """The strategy of a person at a terminal."""

    def __init__(
        self, driver: MendingDriver, read: Callable[[], str | None], tell: Callable[[str], None]
    ) -> None:
        self._driver = driver
        self._read = read
        self._tell = tell
        self._help = HELP
        self._offers: list[Offer] = []
        self._likely: CandidateFix | None = None
        self._has_the_window = False

    def loop(self, session: FixSession, search: Callable[[], None]) -> None:
        self._session = session
        self._moves = Moves(session, f"person:{session.run.setup.header.actor}", is_a_person=True)
        search()
        while session.stop:
            self._tell(session.stop.diagnosis.message)
            if why := session.why_over:
                self._tell(why)
                return
            if self._help:
                self._tell(self._help)
                self._help = ""
            self._suggest()
            if not self._takes_a_move():
                return
            search()

    def allows(self, changed: ChangedRequest) -> bool:
        if self._has_the_window:
            return True  # what a person does by hand is no guess
        self._tell("\n".join(changed.lines()))
        self._tell("Type `allow` to let it leave. Any other line drops it.")
        return (self._read() or "").strip().lower() == "allow"

    def _takes_a_move(self) -> bool:
        while (line := self._read()) is not None:
            word, _, rest = line.strip().partition(" ")
            if word.lower() == "quit":
                break
            try:
                if self._obey(word.lower(), rest.strip()):
                    return True
            except ProgramError as error:
                self._tell(error.message)
        return False

    def _suggest(self) -> None:
        """Show the first fix that `store run --mend` would try, without trying it."""
        session, stop = self._session, self._session.current
        self._offers = []
        self._likely, passed_over = likely_fix(stop)
        if passed_over:
            self._tell(passed_over)

        if self._likely:
            self._tell(f"Likely: {self._as_a_line(self._likely)}")
            self._tell("An empty line takes it.")
        elif text := _new_text(stop):
            self._tell(f"If the task has worked: expect {{text: {as_text(literal(text))}}}")
        elif not stop.missed or passed_over:
            self._list(session.controls(_LISTED if len(stop.matches) > 1 else _NEAREST))
            if self._offers:
                self._tell("Choose with: use N")

    def _as_a_line(self, fix: CandidateFix) -> str:
        """Return the command that a person would type for the fix, or else a description of it."""
        change, *more = fix.guesses
        target = target_of(change.step) if change.step else None
        if change.kind == "drop":
            return "skip"
        is_a_click = change.step == (target and Click(action="click", target=target))
        if more or not (change.element and target and (change.kind == "use" or is_a_click)):
            return str(fix)
        self._list([Offer(change.element, target)])
        return "use 1" if change.kind == "use" else "insert 1"

    def _obey(self, word: str, rest: str) -> bool:
        """Carry out one command, and return whether it was a move that let the run go on."""
        session, moves = self._session, self._moves
        if word in ("find", "point") or (word not in _MOVES and (word or not self._likely)):
            self._answer(word, rest)
            return False

        self._driver.highlight([])
        match word:
            case "" if self._likely:
                moves.take(self._likely.guesses)
            case "use":
                moves.use(self._offered(rest) or parse_part(Target, rest))
            case "insert":
                if idle := moves.insert(self._step(rest)):
                    self._tell(f"The click on {idle} did nothing, so it is not kept.")
            case "replace":
                moves.replace(self._step(rest))
            case "skip":
                moves.skip()
            case "back":
                session.back(int(rest[:9]) - 1 if rest.isdecimal() else -1)
            case "undo":
                session.undo()
            case "wait":
                session.wait()
            case "expect":
                session.expect(parse_part(Condition, rest))
            case "record":
                self._record()
        return True

    def _step(self, text: str) -> Step:
        offered = self._offered(text)
        return Click(action="click", target=offered) if offered else parse_part(Step, text)

    def _answer(self, word: str, rest: str) -> None:
        if word == "find":
            found = self._session.find(rest)
            self._list(self._session.offers(found[:_LISTED]))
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
        if len(text) > 9 or not 0 < int(text) <= len(self._offers):
            raise _invalid(f"No control has the number {text}. `find TEXT` lists some.")
        return self._offers[int(text) - 1].target

    def _point(self) -> None:
        deeds = self._in_the_window("Alt+click the control in the window")
        for deed in [each for each in deeds if each.action == "point"][-1:]:
            target = self._session.targets.with_parameters(deed.targets[0])
            self._list([Offer(Element(role=target.role or "generic"), target)])

    def _record(self) -> None:
        run = self._session.run
        deeds = self._in_the_window("Do the missing steps in the window")
        for deed in deeds:
            if deed.sensitive and deed.value:
                run.setup.secrets.add(deed.value)
        steps, params, notes = steps_from(deeds, run.plan.program, run.values)
        for note in notes:
            self._tell(note)
        if not steps:
            raise _invalid("Nothing was recorded.")
        self._moves.insert_done(steps, params)

    def _in_the_window(self, request: str) -> list[Deed]:
        if not self._session.run.options.headed:
            raise _invalid("That needs a window. Start `store fix` with --headed.")
        self._has_the_window = True
        try:
            self._driver.hand_over()
            self._tell(f"{request}, then press Enter here.")
            self._read()
            return self._driver.take_back()
        finally:
            self._has_the_window = False


def _new_text(stop: Stop) -> str | None:
    """Return text that could be the reworded success message: it is new, and appears only once."""
    sight = stop.sight
    if not sight or not stop.missed or sight.alerts:
        return None
    for text in (each[:100] for each in sight.news):
        is_telling = sum(map(str.isalnum, text)) >= _LEAST_CONDITION and REDACTED not in text
        if is_telling and sight.text.casefold().count(text.casefold()) == 1:
            return text
    return None


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
