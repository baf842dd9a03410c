"""Repairers by the names that people give on a command line."""

import importlib
import sys
from collections.abc import Sequence

from store.program import Code, ProgramError
from store.run import Repairer

_KNOWN = {
    "built-in": "store.repair:built_in",
    "builtin": "store.repair:built_in",
    "ask": "store.repair:ask_a_person",
}


def load_repairers(specs: Sequence[str], model_seconds: float = 60) -> Repairer | None:
    """Load the named repairers as one chain. Returns None, for the default, if none is named."""
    repairers = [_load(spec, model_seconds) for spec in specs]
    if len(repairers) < 2:
        return repairers[0] if repairers else None
    from store.repair import chain

    return chain(*repairers)


def _load(spec: str, model_seconds: float) -> Repairer:
    if spec.startswith("model:"):
        from store.repair import ask_a_model

        return ask_a_model(spec.removeprefix("model:"), timeout_seconds=model_seconds)
    module, _, name = _KNOWN.get(spec, spec).partition(":")
    if "" not in sys.path:
        sys.path.append("")  # a module in the current folder
    try:
        repairer: Repairer = getattr(importlib.import_module(module), name)
        if not callable(repairer):
            raise TypeError("it is not callable")
    except Exception as error:
        raise ProgramError(
            Code.INVALID,
            f"Cannot load the repairer '{spec}': {error}. "
            "Use built-in, ask, model:PROVIDER:NAME or MODULE:CALLABLE.",
        ) from None
    return repairer
