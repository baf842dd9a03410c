"""The moves that could mend a stop, each with its cost. Nothing here acts on the page.

use      another control, of any role
open     first click or hover over something
dismiss  a cover, in a frame too
confirm  after the action, with a word to type or a box to tick; or accept the browser's question
choose   in a list that the page draws itself
goto     the page where the last passing run was
drop     a step that is no longer needed
"""

from collections.abc import Iterator

from store.program import (
    Click,
    Dialog,
    Target,
    literal,
    target_of,
)
from store.run._gatekeeper import Stopped
from store.run._guessing import Intent
from store.run._protocols import DialogMissing
from store.run._retracing import first_open_index
from store.run._stops import Stop
from store.run.ranking import (
    Grade,
    confirmers,
)
from store.run.search._detours import going_to, preparations
from store.run.search._reaching import ForATarget
from store.run.search._targets import Targets
from store.run.search._way import (
    BY_GRADE,
    CERTAIN,
    DECLARED,
    MAX_DEPTH,
    MAX_OF_A_GRADE,
    PLAIN,
    Way,
    inserted_for,
)


def ways_at(stop: Stop) -> list[Way]:
    """The cheapest first."""
    return sorted(_Finder(stop).ways(), key=lambda each: each.cost)


class _Finder:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._run = stop.run
        self._plan = stop.plan

    def ways(self) -> Iterator[Way]:
        stop, acted = self._stop, self._stop.last_acted
        was_stopped = isinstance(stop.error, Stopped) and stop.error.question is not None
        if acted is not None and not was_stopped:
            yield from self._after_the_action(acted)
        if stop.step is not None and stop.lookup and not was_stopped:
            yield from ForATarget(stop, stop.step, stop.lookup).ways()
        yield from self._second_thoughts()

    def _after_the_action(self, acted: int) -> Iterator[Way]:
        stop, run, step = self._stop, self._run, self._plan.step(acted)
        with run.gate.proof() as proof:
            is_undone = proof.has_left_undone(acted)
        first: tuple[Intent, ...] = ()
        if isinstance(stop.error, DialogMissing):
            first = (Intent(kind="unask", at=acted, step=step.copy_with(dialog=None)),)
            if not is_undone:
                yield Way(CERTAIN, first)
        if is_undone and stop.sight and stop.sight.dismissed and not step.dialog:
            question = literal(stop.sight.dismissed[0][:200]) or None
            answered = step.copy_with(dialog=Dialog(answer="accept", message=question))
            yield Way(CERTAIN, (Intent(kind="accept", at=acted, step=answered),))
        elif is_undone and inserted_for(self._plan, acted) < MAX_DEPTH:
            for way in self._confirmations(acted):
                yield way._replace(changes=(*first, *way.changes))
        elif not is_undone and stop.missed:
            yield from going_to(stop, acted, follows=True)

    def _confirmations(self, acted: int) -> Iterator[Way]:
        run = self._run
        targets = Targets(run, self._plan.origin(acted))
        shown = run.page.observe(Target(role="button")).elements
        new = [each for each in shown if each.is_new]
        asked = run.seen[acted].element.name if acted in run.seen else ""
        guess = self._plan.control_guess(acted)
        remembered = run.remembered(self._plan.origin(acted))
        meant = remembered.element.name if remembered else asked
        for element, grade in confirmers(asked, meant, new)[:MAX_OF_A_GRADE]:
            if not (target := targets.of(element, "click")):
                continue
            click = Intent(
                kind="confirm",
                at=acted,
                step=Click(action="click", target=target),
                element=element,
                convinced=grade == Grade.CONVINCING or (grade == Grade.LIKELY and element.is_main),
                follows=True,
                is_a_long_shot=grade == Grade.POSSIBLE,
            )
            # After an unsure guess, it is likelier that this control only opened something.
            cost = BY_GRADE[grade] + DECLARED * bool(guess and not guess.convinced)
            for more, before in preparations(run, targets, element, new, click):
                yield Way(cost + more, (*before, click))

    def _second_thoughts(self) -> Iterator[Way]:
        """A repairer's guess may have been wrong, and a step's own target may find a namesake."""
        plan, acted = self._plan, self._stop.last_acted
        open_steps = plan.ids[first_open_index(self._run) :]
        for guess in (e for e in plan.guesses if e.kind == "repair" and e.step in open_steps):
            is_beyond_doubt = guess.convinced and guess.step != self._stop.step
            yield Way(DECLARED if is_beyond_doubt else PLAIN, reconsiders=guess.step)
        if acted in open_steps and acted is not None and not plan.control_guess(acted):
            with self._run.gate.proof() as proof:
                if proof.has_left_undone(acted) and target_of(plan.step(acted)):
                    yield Way(DECLARED, reconsiders=acted)
