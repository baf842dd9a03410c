"""A versioned store of browser programs, with their repair history.

The names here are the public API, and every other module is private. They load on first use, so
that reading an archive never pays for a browser.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from store.engine._inputs import RunOptions as RunOptions
    from store.engine._protocols import Driver as Driver
    from store.engine._protocols import Lookup as Lookup
    from store.engine._protocols import NotDispatched as NotDispatched
    from store.engine._protocols import Observation as Observation
    from store.engine._protocols import Repairer as Repairer
    from store.engine._protocols import RepairRequest as RepairRequest
    from store.formats._reader import load_program as load_program
    from store.importers._files import read_recordings as read_recordings
    from store.program._definition import Program as Program
    from store.program._diff import diff as diff
    from store.program._element import Element as Element
    from store.program._element import Fingerprint as Fingerprint
    from store.program._errors import ProgramError as ProgramError
    from store.program._guard import assert_target_repair as assert_target_repair
    from store.program._guard import patch_target as patch_target
    from store.program._record import Candidate as Candidate
    from store.program._record import Decline as Decline
    from store.program._record import RepairProposal as RepairProposal
    from store.program._record import RunRecord as RunRecord
    from store.program._steps import Step as Step
    from store.program._target import Target as Target
    from store.repairers._builtin import built_in as built_in
    from store.repairers._chain import chain as chain
    from store.repairers._model import ask_a_model as ask_a_model
    from store.repairers._person import ask_a_person as ask_a_person
    from store.repository._checkpoint import verify_proof as verify_proof
    from store.repository._custody import verify_bag as verify_bag
    from store.repository._repository import Repository as Repository
    from store.repository._views import Repair as Repair
    from store.repository._views import Run as Run
    from store.repository._views import Version as Version
    from store.service._journal import recover as recover
    from store.service._running import RunResult as RunResult
    from store.service._running import run_program as run_program

_MODULES = {
    "engine._inputs": "RunOptions",
    "engine._protocols": "Driver Lookup NotDispatched Observation RepairRequest Repairer",
    "formats._reader": "load_program",
    "importers._files": "read_recordings",
    "program._definition": "Program",
    "program._diff": "diff",
    "program._element": "Element Fingerprint",
    "program._errors": "ProgramError",
    "program._guard": "assert_target_repair patch_target",
    "program._record": "Candidate Decline RepairProposal RunRecord",
    "program._steps": "Step",
    "program._target": "Target",
    "repairers._builtin": "built_in",
    "repairers._chain": "chain",
    "repairers._model": "ask_a_model",
    "repairers._person": "ask_a_person",
    "repository._checkpoint": "verify_proof",
    "repository._custody": "verify_bag",
    "repository._repository": "Repository",
    "repository._views": "Repair Run Version",
    "service._journal": "recover",
    "service._running": "RunResult run_program",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'store' has no attribute '{name}'")
        return getattr(importlib.import_module(f"store.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
