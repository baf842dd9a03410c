"""`store fix` for an agent: the same stop, the same moves and the same gate, without `allow`."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

from store.files.formats import parse_part
from store.front.agents._paused import Json, PausedRun
from store.program import Click, Code, ProgramError, Step, Target, Upload, parameters_in
from store.run.search import Attended, Desk, Offer, Way

MoveName = Literal["likely", "find", "use", "insert", "skip", "back", "quit"]
_LISTED = 20


class AgentsMove(NamedTuple):
    name: MoveName
    control: int | None
    target: Json | None
    step: Json | None
    text: str
    step_number: int | None


class AgentAtTheDesk(Attended):
    """`require(permission, deed)` raises unless the store's owner has given that permission."""

    def __init__(self, paused: PausedRun, require: Callable[[str, str], None]) -> None:
        super().__init__(ask=None)
        self._paused = paused
        self._require = require
        self._notes: list[str] = []
        self._offers: list[Offer] = []
        self._likely: Way | None = None

    def attend(self, desk: Desk) -> bool:
        self._desk = desk
        self._likely, passed_over = desk.likely()
        self._offers = desk.candidates(_LISTED)
        self._notes += passed_over
        while desk.has_a_way_on:
            move = self._paused.ask(self._the_stop(), AgentsMove)
            self._notes = []
            if move is None or move.name == "quit":
                break
            try:
                if self._obey(move):
                    return True
            except ProgramError as error:
                self._notes.append(f"Nothing was done. {error}")
        return False

    def tell_of_an_idle_click(self, target: Target) -> None:
        self._notes.append(f"The click on {target} did nothing, so it is not kept.")

    def _the_stop(self) -> Json:
        desk = self._desk
        ending, step = desk.stop.ending, desk.waiting_step
        index = ending.error.step_index
        controls = [
            {"control": number, "target": target.plain(), "is": str(element), "near": element.label}
            for number, (element, target) in enumerate(self._offers, 1)
        ]
        return {
            "step_number": None if index is None else index + 1,
            "step": step and step.plain(),
            "diagnosis": desk.stop.diagnosis.model_dump(),
            "stopped_request": desk.stopped_request,
            "scene": ending.scene and ending.scene.model_dump(mode="json", exclude={"picture"}),
            "likely": self._likely and str(self._likely),
            "controls": controls,
            "notes": self._notes,
        }

    def _obey(self, move: AgentsMove) -> bool:
        """Whether the run is to go on."""
        desk = self._desk
        if move.name == "find":
            self._offers = desk.offers(desk.find(move.text)[:_LISTED])
            return False

        if move.name == "likely" and self._likely:
            desk.take(self._likely.changes)
        elif move.name == "use":
            self._assert_within_reach(desk.waiting_step)
            desk.use(self._target_of(move))
        elif move.name == "insert":
            desk.insert(self._step_of(move))
        elif move.name == "skip":
            desk.skip()
        elif move.name == "back" and move.step_number:
            desk.back(move.step_number)
        else:
            raise _invalid("`likely` needs a likely move, and `back` a step_number.")
        return True

    def _target_of(self, move: AgentsMove) -> Target:
        if move.target:
            target: Target = parse_part(Target, json.dumps(move.target))
            return target
        if not move.control or not 0 < move.control <= len(self._offers):
            raise _invalid("Give the number of a listed `control`, or a `target`.")
        return self._offers[move.control - 1].target

    def _step_of(self, move: AgentsMove) -> Step:
        if not move.step:
            return Click(action="click", target=self._target_of(move))
        step: Step = parse_part(Step, json.dumps(move.step))
        if step.expect or step.pinned:
            message = "Only a person may add a condition or pin a step."
            raise ProgramError(Code.STORE_NOT_ALLOWED, message)
        self._assert_within_reach(step)
        return step

    def _assert_within_reach(self, step: Step | None) -> None:
        secrets = {name for name, param in self._run.plan.program.params.items() if param.secret}
        if isinstance(step, Upload) or parameters_in(step) & secrets:
            self._require("secrets", "choose where a secret or a local file goes")


def _invalid(message: str) -> ProgramError:
    return ProgramError(Code.INVALID, message)
