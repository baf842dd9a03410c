"""One way past a stop, and what it costs."""

from typing import NamedTuple

from store.program import (
    INSERTING,
)
from store.run._guessing import Intent
from store.run._plan import Plan
from store.run.ranking import (
    Grade,
)

# What a way costs. The cheapest is tried first, and above `A_LONG_SHOT` nobody would suggest it.
BY_GRADE = {Grade.CONVINCING: 1.0, Grade.LIKELY: 3.0, Grade.POSSIBLE: 6.5}
CERTAIN, PLAIN, DECLARED, UNDECLARED = 0.5, 2.0, 5.0, 8.5
A_LONG_SHOT = 6.0

MAX_OF_A_GRADE = 5
MAX_DEPTH = 3  # of steps that are inserted for one stored step


class Way(NamedTuple):
    """Changes to the plan as it stood at a stop.

    With `reconsiders`, the run goes back to that step, which stops to look for another control.
    """

    cost: float
    changes: tuple[Intent, ...] = ()
    reconsiders: int | None = None

    def __str__(self) -> str:
        return ", then ".join(map(str, self.changes))


def inserted_for(plan: Plan, step: int) -> int:
    origin = plan.origin(step)
    return sum(each.origin == origin and each.kind in INSERTING for each in plan.guesses)
