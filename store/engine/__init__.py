"""The run loop, behind the Driver and Repairer protocols."""

from store.engine._asking import ask as ask
from store.engine._context import Context as Context
from store.engine._context import Progress as Progress
from store.engine._editing import Editor as Editor
from store.engine._inputs import RunOptions as RunOptions
from store.engine._inputs import secrets_of as secrets_of
from store.engine._inputs import values_for as values_for
from store.engine._inputs import variable_for as variable_for
from store.engine._loop import INTERRUPTED as INTERRUPTED
from store.engine._loop import run_steps as run_steps
from store.engine._protocols import Driver as Driver
from store.engine._protocols import Lookup as Lookup
from store.engine._protocols import NotDispatched as NotDispatched
from store.engine._protocols import Observation as Observation
from store.engine._protocols import Repairer as Repairer
from store.engine._protocols import RepairRequest as RepairRequest
from store.engine._protocols import Request as Request
from store.engine._protocols import Sight as Sight
from store.engine._protocols import proposal_for as proposal_for
from store.engine._stops import Stop as Stop
