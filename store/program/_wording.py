"""One move in words: the same while a search tries it, in a run's record and in the queue."""

from store.program._steps import Enter, Goto, Step
from store.program._target import Target


def move_in_words(kind: str, target: Target | None, step: Step | None = None) -> str:
    """`step` is the one that the move made, if that is known."""
    control = target or "a target that was erased"
    action = step.action if step else "click"
    if isinstance(step, Enter) and kind == "confirm":
        return f'confirm by typing "{step.value}" into {control}'
    if kind == "confirm" and action == "press":
        return f"press Enter in {control}"
    if kind == "use" and action in ("double_click", "right_click", "type"):
        return f"use {control}, with {action}"
    question = f' "{step.dialog.message}"' if step and step.dialog and step.dialog.message else ""
    page = step.url if isinstance(step, Goto) else "the page of the last passing run"
    return {
        "open": f"first {action} {control}",
        "dismiss": f"close a cover with {control}, if it is there",
        "confirm": f"confirm {'by ticking' if action == 'check' else 'with'} {control}",
        "choose": f"choose {control}",
        "goto": f"go to {page}",
        "accept": f"accept the browser's own question{question}",
        "unask": "no longer wait for the browser's own question",
        "drop": f"drop the step on {target}" if target else "drop the step",
        "replace": f"replace the step with {step or f'one on {control}'}",
        "insert": f"insert {step or f'a step on {control}'}",
    }.get(kind, f"use {control}")
