"""The program as it is being run. Only the `Editor` changes it."""

from dataclasses import dataclass
from typing import Literal

from store.program import Fingerprint, Program
from store.rules import Barred
from store.run._setup import History


@dataclass
class Planned:
    """What goes with one step, wherever an edit moves it.

    `origin` is its index in the stored version, or None if it was inserted. `chosen` is set if an
    edit of this run gave it its target, and `done` if it was carried out before it was inserted.
    """

    origin: int | None = None
    remembered: Fingerprint | None = None
    chosen: Literal["", "convinced", "unsure"] = ""
    done: bool = False


class Plan:
    def __init__(self, program: Program, history: History) -> None:
        self.program = program
        self.steps = [Planned(n, history.fingerprints.get(n)) for n in range(len(program.steps))]
        self._barred = history.barred

    def barred_at(self, index: int) -> list[Barred]:
        origin = self.steps[index].origin
        own = (each for each in self._barred if each.step_index == origin)
        return [each._replace(step_index=index) for each in own]
