"""The fix session as an agent sees it: one JSON view of a stop, and one tool that makes a move.

An MCP client and a model get the same. Neither can allow a request or change a condition.
"""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from store.program import Click, Code, Drag, ProgramError, Step, Target, Upload, parameters_in
from store.repair._moves import Moves, may_edit_text
from store.repair._session import FixSession, Offer
from store.repair.search import CandidateFix, likely_fix
from store.run import GateStop, baseline_of

Json = dict[str, Any]
MoveName = Literal[
    "likely", "use", "insert", "replace", "skip", "back", "undo", "wait",
    "find", "screenshot", "quit"
]  # fmt: skip

_LISTED = 12
_FOUND = 20
_STEPS_AROUND = 15  # that a view lists before the stop, and after it


class AgentMove(BaseModel):
    """Make one move at the stop of a fix. It returns at the next stop, or at the run's end.

    likely: take the fix that the stop calls likely.
    use: give the stopped step a listed `control` or a `target`, and perhaps another `action`.
    insert: first click a listed `control`, or do a whole `step`. After an action that has not yet
    had its effect, the new step comes after that action, as a confirmation does.
    replace: put a whole `step` in the place of the stopped one. skip: drop that step.
    back: return to `step_number`, if no write lies between. undo: take your last move back.
    wait: give a slow page its full time. find: list the controls that have this `text`.
    screenshot: see the page. quit: end the fix.

    Only a person can change a condition or a value of the task, or allow a stopped request.
    """

    model_config = ConfigDict(extra="forbid")

    move: MoveName
    reason: str = Field("", description="One sentence for the reviewer")
    control: int | None = None
    target: Json | None = Field(None, description='Such as {"role": "button", "name": "Save"}')
    action: str | None = Field(None, description="Such as click, double_click, check or type")
    step: Json | None = Field(
        None, description='Such as {"action": "press", "key": "Enter", "target": {...}}'
    )
    text: str = ""
    step_number: int | None = None


class AgentTools:
    """Shows an agent the stop of a fix session, and makes its moves.

    `require_secrets` raises unless the agent may choose where a secret or a local file goes.
    """

    def __init__(self, session: FixSession, name: str, require_secrets: Callable[[], None]) -> None:
        self.picture: bytes | None = None  # if the last move asked for one
        self._session = session
        self._run = session.run
        self._moves = Moves(session, f"agent:{name}", is_a_person=False)
        self._require_secrets = require_secrets
        self._notes: list[str] = []
        self._offers: list[Offer] = []
        self._likely: CandidateFix | None = None
        self._listed_for: object = None

    def view(self) -> Json:
        """The current stop. Nothing in it holds a secret."""
        session, stop = self._session, self._session.current
        if self._listed_for is not stop:
            self._listed_for = stop
            self._offers = session.controls(_LISTED)
            self._likely, passed_over = likely_fix(stop)
            self._notes += filter(None, [passed_over])

        index, step, scene = stop.failure.step_index, session.waiting_step, stop.scene
        changed = stop.error.changed if isinstance(stop.error, GateStop) else None
        view = {
            "step_number": None if index is None else index + 1,
            "step": step and step.plain(),
            "diagnosis": stop.diagnosis.model_dump(),
            "stopped_request": changed.lines() if changed else [],
            "task": self._task(),
            "scene": scene and scene.model_dump(mode="json", exclude={"picture"}),
            "likely": self._likely and str(self._likely),
            "controls": [_described(number, each) for number, each in enumerate(self._offers, 1)],
            "notes": self._notes,
        }
        self._notes = []
        return view

    def make(self, move: AgentMove) -> None:
        """Make the move. If it cannot be made, nothing changes, and the next view says why."""
        self.picture = None
        self._moves.reason = move.reason
        try:
            self._make(move)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            self._notes.append(f"Nothing was done. {place}: {problem['msg']}.")
        except ProgramError as error:
            self._notes.append(f"Nothing was done. {error}")

    def _make(self, move: AgentMove) -> None:
        session, moves = self._session, self._moves
        match move.move:
            case "likely" if self._likely:
                moves.take(self._likely.guesses)
            case "use":
                self._assert_within_reach(session.waiting_step, move)
                moves.use(self._target_of(move), move.action)
            case "insert":
                if idle := moves.insert(self._step_of(move)):
                    self._notes.append(f"The click on {idle} did nothing, so it is not kept.")
            case "replace":
                moves.replace(self._step_of(move))
            case "skip":
                moves.skip()
            case "back" if move.step_number:
                session.back(move.step_number - 1)
            case "undo":
                session.undo()
            case "wait":
                session.wait()
            case "find":
                self._offers = session.offers(session.find(move.text)[:_FOUND])
            case "screenshot" if self._run.options.pictures:
                self.picture = self._run.page.picture(None)
            case _:
                needs = (
                    "`likely` needs a likely fix, `back` a step_number, and `screenshot` pictures."
                )
                raise ProgramError(Code.INVALID, needs)

    def _task(self) -> list[str]:
        """The steps around the stop, with their conditions and what they sent before."""
        run, plan, here = self._run, self._run.plan, self._session.current.step
        index = len(plan.ids) if here is None else plan.index(here)
        lines = []
        for id in plan.ids[max(index - _STEPS_AROUND, 0) : index + _STEPS_AROUND]:
            step = plan.step(id)
            parts = [f"{'+' if plan.insertion(id) else id + 1}. {step}"]
            parts += [f'value "{each}"' for each in [vars(step).get("value")] if each is not None]
            parts += [f"expect {each}" for each in step.expect]
            sent = [e.request.label for e in baseline_of(run.state, id) if e.request.kind != "read"]
            parts += [f"sent {each} before" for each in sent[:3]]
            if run.state.is_finished(id):
                parts.append("DONE")
            if id == here:
                parts.append("STOPPED HERE")
            lines.append("; ".join(parts))
        lines += [f"at the end, expect {each}" for each in plan.program.expect]
        given = (f'{{{{{name}}}}} is "{value}"' for name, value in run.setup.header.params.items())
        return [*lines, *given]

    def _target_of(self, move: AgentMove) -> Target:
        waiting = self._session.waiting_step
        if move.target:
            return Target.model_validate(move.target)
        if move.control and 0 < move.control <= len(self._offers):
            return self._offers[move.control - 1].target
        if move.action and not move.control and (own := waiting and vars(waiting).get("target")):
            return Target.model_validate(own)
        raise ProgramError(Code.INVALID, "Give the number of a listed `control`, or a `target`.")

    def _step_of(self, move: AgentMove) -> Step:
        if not move.step:
            click = Click(action="click", target=self._target_of(move))
            return TypeAdapter(Step).validate_python(
                click.plain() | {"action": move.action or "click"}
            )
        step: Step = TypeAdapter(Step).validate_python(move.step)
        if step.expect or step.pinned:
            message = "Only a person may add a condition or pin a step."
            raise ProgramError(Code.STORE_NOT_ALLOWED, message)
        # Keys or a drag could cut a secret short, and redaction does not recognize a part of one.
        may_cut_a_secret = self._run.setup.secrets and (
            may_edit_text(step) or isinstance(step, Drag)
        )
        if isinstance(step, Upload) or self._uses_a_secret(step) or may_cut_a_secret:
            self._require_secrets()
        return step

    def _uses_a_secret(self, part: Step | Target | None) -> bool:
        """Whether `part` uses a secret parameter, or a value that was read and holds one."""
        run, names = self._run, parameters_in(part)
        values = tuple(run.values.get(name, "") for name in names)
        has_one_in_a_value = run.setup.secrets.remove(values) != values
        return bool(names & run.state.sources.secret_names) or has_one_in_a_value

    def _assert_within_reach(self, step: Step | None, move: AgentMove) -> None:
        """Call `require_secrets` if the move puts a secret in a target or an ordinary field."""
        target = self._target_of(move)
        element = self._session.element_of(target, step.action) if step else None
        goes_elsewhere = self._uses_a_secret(step) and not (element and element.sensitive)
        if goes_elsewhere or self._uses_a_secret(target):
            self._require_secrets()


def _described(number: int, offer: Offer) -> Json:
    element = offer.element
    near = element.label or element.record or element.heading
    return {"control": number, "target": offer.target.plain(), "is": str(element), "near": near}
