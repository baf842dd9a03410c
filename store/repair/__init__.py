"""Finding the control that a step has lost, and fixing a run that has stopped.

matching/      how a control compares with the old one: `grade`
repairers/     who chooses a new target in a plain run
_session.py    the fix session, which holds a stopped run
search/        the strategy of `--mend`
_agent.py      the moves and the view of a stop, for MCP clients and models
_model.py      the strategy of `--agent`
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
