"""Repairers by the names that people give on a command line."""

import importlib
import sys
from collections.abc import Sequence

from store.engine import Repairer
from store.program import ProgramError

_KNOWN = {
    "built-in": "store.repairers._builtin:built_in",
    "builtin": "store.repairers._builtin:built_in",
    "ask": "store.repairers._person:ask_a_person",
}


def load_repairers(specs: Sequence[str]) -> Repairer | None:
    """One repairer or a chain of them; None stands for the default."""
    if len(specs) < 2:
        return _load(specs[0]) if specs else None
    from store.repairers import chain

    return chain(*map(_load, specs))


def _load(spec: str) -> Repairer:
    if spec.startswith("model:"):
        from store.repairers import ask_a_model

        return ask_a_model(spec.removeprefix("model:"))
    module, _, name = _KNOWN.get(spec, spec).partition(":")
    if "" not in sys.path:
        sys.path.append("")  # a module in the current folder
    try:
        repairer: Repairer = getattr(importlib.import_module(module), name)
        if not callable(repairer):
            raise TypeError("it is not callable")
    except Exception as error:
        raise ProgramError(
            "PROGRAM_INVALID",
            f"Cannot load the repairer '{spec}': {error}. "
            "Use built-in, ask, model:PROVIDER:NAME or MODULE:CALLABLE.",
        ) from None
    return repairer
