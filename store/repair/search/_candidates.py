"""Listing the fixes that could get past a stop. Nothing here acts on the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from store.gate import Entry
from store.program import (
    Click,
    Dialog,
    Element,
    Enter,
    Goto,
    Press,
    Reload,
    Step,
    Target,
    in_scope,
    is_in_a_dialog,
    literal,
    origin_of,
    origin_template,
    parameters_in,
    target_of,
)
from store.repair._limits import is_a_login
from store.repair._replay import approved_fixes
from store.repair._targets import Targets, names_a_row
from store.repair.matching import SWITCHES, old_control, only_agrees
from store.repair.search._controls import confirmers, dismissers, likely_openers, suits
from store.repair.search._pages import goto_instead_of_a_link, goto_the_usual_page
from store.rules import target_key
from store.run import (
    DialogMissing,
    DownloadMissing,
    Guess,
    Match,
    NotDispatched,
    Opener,
    RepairRequest,
    Stop,
    baseline_of,
    can_prove,
    key_of,
    missing_writes,
    requests_that_prove,
    why_blocked,
)

# The cheapest fix is tried first. Fixes of one kind are tried in the order of their evidence.
COSTS = {
    "approved elsewhere": 0,  # a person has decided this very step
    "answer the browser": 1,  # the browser's own question has come or gone
    "already sent": 1,  # the step before has sent this step's write
    "dismiss": 2,  # something lies over the control
    "confirm": 2,  # the write did not come, and a new control says yes
    "convincing control": 3,
    "open its place": 4,  # the old control is in the page, behind this opener
    "submit the field": 5,
    "not needed": 5,  # the step only led to the next control, which is there
    "other action": 6,
    "unsure control": 7,
    "open a menu": 8,  # only the opener's name or markup speaks for it
    "go to the page": 9,  # it skips the site's own way there
}
MAX_OF_A_KIND = 4
MAX_INSERTED = 3  # steps for one stored step


class CandidateFix(NamedTuple):
    """Guesses to try together.

    `approved` has requests that may be sent instead of the baseline's.
    """

    kind: str
    guesses: Sequence[Guess]
    approved: Sequence[Entry] = ()

    def __str__(self) -> str:
        return ", then ".join(map(str, self.guesses))


def candidates(stop: Stop) -> list[CandidateFix]:
    """Return the fixes to try at this stop, the cheapest first.

    An unsure fix is included only if a request could prove it. On a disposable site, a weak request
    is enough for trying another control.
    """
    found = list(_approved(stop))
    acted = stop.last_acted
    is_known = acted in stop.run.state.seen  # not if a person did it by hand
    if not stop.run.state.stop and acted is not None and is_known:
        found += _AfterAnAction(stop, acted).fixes()
    if not stop.run.state.stop and stop.step is not None and stop.lookup:
        found += _BeforeAnAction(stop, stop.step, stop.lookup).fixes()

    is_disposable = origin_of(stop.run.page.address()) in stop.run.options.disposable_origins

    def may_be_tried(guess: Guess) -> bool:
        proofs = requests_that_prove(stop.run.state, guess.at)
        is_enough = can_prove(proofs)
        if is_disposable and guess.kind == "use":
            is_enough = bool(proofs) or _leads_to_a_download(stop, guess.at)
        return not guess.unsure or is_enough

    usable = [each for each in found if all(map(may_be_tried, each.guesses))]
    return sorted(usable, key=lambda each: COSTS[each.kind])


def likely_fix(stop: Stop) -> tuple[CandidateFix | None, str]:
    """The fix to offer to a person or an agent, or else why the first one is not offered."""
    for fix in candidates(stop) if len(stop.matches) < 2 else ():
        if why := why_ruled_out(stop, fix):
            return None, f"Not suggested: {fix}. {why}."
        return fix, ""
    return None, ""


def why_ruled_out(stop: Stop, fix: CandidateFix) -> str | None:
    """Return why a fix is not offered: a person rejected it, or the gate stopped its control."""
    run = stop.run
    for guess in fix.guesses:
        if why := why_blocked(run, stop.plan.origin(guess.at), key_of(guess), guess.element):
            return f"It is blocked: {why}"
        target = target_of(guess.step) if guess.step else None
        if target and (words := run.setup.history.stopped_guesses.get(target_key(target))):
            return f"On an earlier run it {words}"
        if guess.element and _was_stopped(stop, guess.element):
            return "The gate has stopped that control"
    return None


def _approved(stop: Stop) -> Iterator[CandidateFix]:
    plan = stop.plan
    at_issue = [stop.step, stop.last_acted if stop.has_acted or stop.is_undone else None]
    for id in dict.fromkeys(each for each in at_issue if each is not None):
        is_untouched = not any(e.origin == id and not e.is_a_repair for e in plan.guesses)
        if is_untouched and not plan.insertion(id):
            for guesses, requests in approved_fixes(stop.run, id):
                yield CandidateFix("approved elsewhere", guesses, requests)
                return


class _AfterAnAction:
    """Finds fixes for an action that did not do all that it did on the last passing run."""

    def __init__(self, stop: Stop, id: int) -> None:
        self.stop = stop
        self.run = stop.run
        self.id = id
        self.step = stop.plan.step(id)
        self.targets = Targets(stop.run, stop.plan.origin(id))

    def fixes(self) -> Iterator[CandidateFix]:
        stop, is_undone = self.stop, self.stop.is_undone
        first = list(self._what_it_no_longer_does())
        if first and not is_undone:
            yield CandidateFix("answer the browser", first)

        if is_undone and stop.sight and stop.sight.dismissed and not self.step.dialog:
            question = literal(stop.sight.dismissed[0][:200]) or None
            answered = self.step.copy_with(dialog=Dialog(answer="accept", message=question))
            yield CandidateFix(
                "answer the browser", [Guess(kind="accept", at=self.id, step=answered)]
            )
        elif is_undone and _may_insert(stop, self.id):
            yield from (CandidateFix("confirm", [*first, *each]) for each in self._confirmations())

        if is_undone or stop.missed or (stop.lookup and not stop.matches):
            yield from self._submitting()
        if is_undone or stop.missed:
            yield from self._other_action()
        if stop.missed and not is_undone and is_a_login(stop, self.id):
            yield from _going(goto_the_usual_page(stop), self.id, follows=True)

    def _what_it_no_longer_does(self) -> Iterator[Guess]:
        if isinstance(self.stop.error, DialogMissing):
            yield Guess(kind="unask", at=self.id, step=self.step.copy_with(dialog=None))
        elif isinstance(self.stop.error, DownloadMissing):
            yield Guess(kind="use", at=self.id, step=self.step.copy_with(action="click"))

    def _confirmations(self) -> Iterator[list[Guess]]:
        run, plan = self.run, self.stop.plan
        new = [each for each in run.page.observe(Target(role="button")).elements if each.is_new]
        clicked = run.state.seen[self.id].element
        remembered = run.remembered(plan.origin(self.id))
        names = [(remembered.element if remembered else clicked).name, clicked.name]

        action = "download" if isinstance(self.stop.error, DownloadMissing) else "click"
        for element, unsure in confirmers(names, new)[:MAX_OF_A_KIND]:
            if target := self.targets.of(element, action):
                click = Step(action=action, target=target)  # type: ignore[call-arg]
                last = Guess(kind="confirm", at=self.id, step=click, element=element, follows=True)
                last = last.copy_with(unsure=unsure)
                yield from ([*each, last] for each in _preparations(self.targets, new, last))

    def _submitting(self) -> Iterator[CandidateFix]:
        """Try pressing Enter in a field that used to submit as it was typed in."""
        control, target = self.run.state.seen[self.id].element, self.stop.plan.target(self.id)
        is_a_text_field = control.tag == "input" and control.role in ("textbox", "searchbox")
        has_sent = bool(self.run.state.sent(self.id))
        # If a later step sends the field's value, the form is not ready yet.
        later = (each.request for each in self.run.state.unused if each.step != self.id)
        is_too_early = any(vars(self.step).get("value") in each.uses for each in later)
        if isinstance(self.step, Enter) and is_a_text_field and not (has_sent or is_too_early):
            enter = Press(action="press", key="Enter", target=target)
            guess = Guess(kind="confirm", at=self.id, step=enter, follows=True)
            yield CandidateFix("submit the field", [guess])

    def _other_action(self) -> Iterator[CandidateFix]:
        """Try another action on the same control: swap click and double click, or type for fill."""
        state, target = self.run.state, self.stop.plan.target(self.id)
        control = state.seen[self.id].element
        is_a_row = control.role not in ("button", "link", "menuitem", "tab", *SWITCHES)
        other = {"click": "double_click" if is_a_row else None, "double_click": "click"}.get(
            self.step.action
        )
        if self.step.action == "fill" and control.is_blank:
            other = "type"
        stored = self.run.setup.program.steps[self.stop.plan.origin(self.id)]
        is_untried = self.step.action == stored.action and not self.stop.plan.insertion(self.id)
        if other and target and is_untried and not state.writes(self.id):
            guess = self.stop.plan.control_guess(self.id)
            step = self.step.with_target(target).copy_with(action=other)
            unsure = bool(guess and guess.unsure)
            yield CandidateFix(
                "other action", [Guess(kind="use", at=self.id, step=step, unsure=unsure)]
            )


class _BeforeAnAction:
    """Finds fixes for a step that cannot find or reach its control."""

    def __init__(self, stop: Stop, id: int, request: RepairRequest) -> None:
        self.stop = stop
        self.run = stop.run
        self.id = id
        self.request = request
        self.step = stop.plan.step(id)
        self.old = old_control(request)
        self.targets = Targets(stop.run, stop.plan.origin(id))
        # After a click that opened a menu, consider only the controls that it revealed.
        before = None if stop.last_acted is None else stop.plan.insertion(stop.last_acted)
        self.has_opened = bool(before and before.kind == "open" and before.origin == id)

    def fixes(self) -> Iterator[CandidateFix]:
        stop, error = self.stop, self.stop.error
        is_out_of_reach = isinstance(error, NotDispatched) and error.may_pass
        around = self.run.page.surroundings(self.run.filled(stop.target))
        may_insert = _may_insert(stop, self.id)

        is_its_dialog = is_in_a_dialog(self.old) and not is_out_of_reach
        if around.is_covered and may_insert and not (self.has_opened or is_its_dialog):
            yield from self._dismissals(around.in_cover)
        if is_out_of_reach:
            yield from self._enabling()
        if is_out_of_reach or stop.plan.control_guess(self.id):
            return

        yield from self._other_controls()
        if len(stop.matches) > 1:
            return
        if may_insert:
            yield from self._openings(around.openers)
        if not self.has_opened:
            yield from self._plain_text()
            yield from self._dropping()
            yield from _going(goto_the_usual_page(stop), self.id, follows=False)
            if goto := goto_instead_of_a_link(stop, self.id):
                guesses = [
                    Guess(kind="goto", at=self.id, step=goto),
                    Guess(kind="drop", at=self.id),
                ]
                yield CandidateFix("go to the page", guesses)

    def _other_controls(self) -> Iterator[CandidateFix]:
        usable = [each for each in self.stop.ranking if self._may_be_used(each)]
        for match in usable[:MAX_OF_A_KIND]:
            unsure = match.grade == "unsure" or len(self.stop.matches) > 1
            kind = "unsure control" if unsure else "convincing control"
            yield from (CandidateFix(kind, each) for each in self._using(match.element, unsure))

    def _may_be_used(self, match: Match) -> bool:
        element, matches = match.element, self.stop.matches
        if len(matches) > 1:  # only the request can say which of them it is
            return element.ref in matches and match.grade != "excluded"
        if not match.is_a_candidate or not suits(self.step.action, self.old, element):
            return False
        if element.ref in matches or _was_tried(self.stop, self.id, element):
            return False
        if element.href and not in_scope(element.href, self.run.setup.header.scope):
            return False
        if self.has_opened:
            return element.is_new
        if any(each.in_container for each in self.request.observation.elements):
            return element.in_container or bool(element.row)
        return bool(element.row) or not names_a_row(self.request.target)

    def _using(self, element: Element, unsure: bool) -> Iterator[list[Guess]]:
        step = self.step
        is_drawn = step.action == "select" and element.tag != "select"
        target = self.targets.of(element, "click" if is_drawn else step.action)
        if not target or not self._keeps_its_parameters(target):
            return
        target = target.copy_with(in_viewport=self.request.target.in_viewport)
        use = Guess(kind="use", at=self.id, step=step.with_target(target), element=element)
        use = use.copy_with(unsure=unsure)
        if is_drawn and isinstance(step, Enter):
            yield from _choosing(step, use, target)
        else:
            shown = self.request.observation.elements
            asks = only_agrees(self.old.name)
            yield from ([*each, use] for each in _preparations(self.targets, shown, use, asks=asks))

    def _keeps_its_parameters(self, target: Target) -> bool:
        """Whether the steps follow every parameter that the stored target did, but the site's."""
        plan = self.stop.plan
        serving = (plan.step(e) for e in plan.ids if e != self.id and plan.origin(e) == self.id)
        gotos = (each for each in plan.program.steps if isinstance(each, Goto))
        sites = parameters_in([origin_template(each.url) for each in gotos])
        return parameters_in(self.targets.old) - sites <= parameters_in((target, *serving))

    def _plain_text(self) -> Iterator[CandidateFix]:
        """Try clicking plain text with the old name, since a link may have become a row."""
        old = self.targets.old
        if self.step.action != "click" or not old or not old.name:
            return
        target = Target(text=old.name, within=old.within)
        refs = self.run.find(target, "click").refs
        is_a_control = any(e.ref in refs for e in self.request.observation.elements)
        if len(refs) == 1 and not is_a_control:
            use = Guess(kind="use", at=self.id, step=self.step.with_target(target), unsure=True)
            yield CandidateFix("unsure control", [use])

    def _enabling(self) -> Iterator[CandidateFix]:
        """Find fixes for a control that is there but cannot be used.

        It may be disabled until a word is typed or a box is ticked, or be a custom dropdown that
        has replaced a `<select>`.
        """
        shown, step, target = self.request.observation.elements, self.step, self.stop.target
        for element in (each for each in shown if each.ref in self.stop.matches):
            own = Guess(kind="use", at=self.id, element=element)
            if (
                isinstance(step, Enter)
                and step.action == "select"
                and element.tag != "select"
                and target
            ):
                yield from (CandidateFix("other action", e) for e in _choosing(step, own, target))
            elif element.disabled:
                ways = _preparations(self.targets, shown, own, asks=True)
                yield from (CandidateFix("confirm", each) for each in ways if each)

    def _openings(self, openers: Sequence[Opener]) -> Iterator[CandidateFix]:
        usable = [each for each in openers if each.element.is_new or not self.has_opened]
        for opener in likely_openers(self.request, usable)[:MAX_OF_A_KIND]:
            action = "hover" if opener.by_hover else "click"
            if target := self.targets.of(opener.element, action):
                step = Step(action=action, target=target)  # type: ignore[call-arg]
                guess = Guess(kind="open", at=self.id, step=step, element=opener.element)
                guess = guess.copy_with(unsure=not (opener.declared or opener.holds_target))
                yield CandidateFix(
                    "open its place" if opener.holds_target else "open a menu", [guess]
                )

    def _dismissals(self, controls: Sequence[Element]) -> Iterator[CandidateFix]:
        for element in dismissers(controls)[:MAX_OF_A_KIND]:
            if target := self.targets.of(element, "click"):
                step = Click(action="click", target=target, optional=True)
                guess = Guess(kind="dismiss", at=self.id, step=step, element=element)
                yield CandidateFix("dismiss", [guess])

    def _dropping(self) -> Iterator[CandidateFix]:
        """Try dropping a step that only led to the next control, or whose write is already sent."""
        run, plan, step = self.run, self.stop.plan, self.step
        only_points = step.action in ("click", "hover") and self.old.role not in (
            *SWITCHES,
            "option",
        )
        if not only_points or parameters_in(self.targets.old) or self.request.baseline is None:
            return

        drop = [Guess(kind="drop", at=self.id)]
        if any(each.request.is_required for each in baseline_of(run.state, self.id)):
            if not missing_writes(run.state, self.id):
                yield CandidateFix("already sent", drop)
            return
        following = plan.after(self.id)
        # Without the step that picks a row, the later ones could act on any other.
        if following is None or step.expect or names_a_row(self.request.target):
            return
        target = plan.target(following)
        if target and len(run.find(target, plan.step(following).action).refs) == 1:
            yield CandidateFix("not needed", drop)


def _preparations(
    targets: Targets, around: Sequence[Element], then: Guess, *, asks: bool = True
) -> Iterator[list[Guess]]:
    """Yield each way to prepare for a control's action: do nothing, type a word, or tick a box.

    A box is ticked only if the control is disabled, since ticking could also change the task.
    """
    is_disabled = bool(then.element and then.element.disabled)
    if not is_disabled:
        yield []
    if not (is_disabled or asks):
        return

    def guess(step: Step, element: Element) -> Guess:
        return Guess(kind="confirm", at=then.at, step=step, element=element, follows=then.follows)

    blanks = [each for each in around if each.is_blank and not each.sensitive]
    for field in [each for each in blanks if each.asks_for][:1]:
        if target := targets.of(field, "fill"):
            for word in field.asks_for[:2]:
                yield [
                    guess(Enter(action="fill", target=target, value=targets.template(word)), field)
                ]
    boxes = [each for each in blanks if each.role in SWITCHES and each.is_new and is_disabled]
    if len(boxes) == 1 and (target := targets.of(boxes[0], "check")):
        yield [guess(Click(action="check", target=target), boxes[0])]


def _choosing(step: Enter, use: Guess, target: Target) -> Iterator[list[Guess]]:
    """Replace a `select` with two clicks: one opens a custom dropdown, and one picks the option."""
    opening = Click(action="click", target=target, expect=step.expect, dialog=step.dialog)
    for option in (Target(role="option", name=step.value), Target(text=step.value)):
        choose = Guess(kind="choose", at=use.at, step=Click(action="click", target=option))
        yield [use.copy_with(step=opening), choose.copy_with(follows=True)]


def _going(goto: Goto | None, at: int, *, follows: bool) -> Iterator[CandidateFix]:
    if goto:
        yield CandidateFix(
            "go to the page", [Guess(kind="goto", at=at, step=goto, follows=follows)]
        )


def _leads_to_a_download(stop: Stop, id: int) -> bool:
    """Whether a download follows on this page, and has a request that the gate can compare."""
    plan = stop.plan
    for later in plan.ids[plan.index(id) :]:
        step = plan.step(later)
        if isinstance(step, Goto | Reload):
            break
        if step.action == "download" and baseline_of(stop.run.state, later):
            return True
    return False


def _may_insert(stop: Stop, id: int) -> bool:
    origin = stop.plan.origin(id)
    return sum(each.inserts and each.origin == origin for each in stop.plan.guesses) < MAX_INSERTED


def _was_tried(stop: Stop, id: int, element: Element) -> bool:
    """Whether a repairer has already acted on this control for this step."""
    state = stop.run.state
    tried = (state.guesses[each] for each in state.acted_on)
    repairs = (each.element for each in tried if each.kind == "repair" and each.at == id)
    return any(each and (str(each), each.path) == (str(element), element.path) for each in repairs)


def _was_stopped(stop: Stop, element: Element) -> bool:
    attempts = (each.attempt for each in stop.run.state.guesses.values())
    return any(
        each.gate and each.gate.stopped and str(each.element) == str(element) for each in attempts
    )
