"""Edits for where no repair helps. `--mend` tries them, and `store fix` offers them.

_targets.py     the target that a program would have for a control
_ways.py        the moves that could mend a stop, each with its cost
_precedents.py  the same change, as a person decided it for another program
_search.py      trying the ways, going back, and the counterpart of a changed request
_desk.py        the same moves, made by a person or an agent
_attended.py    a run that waits for them at each stop
"""

from store.run.search._attended import Attended as Attended
from store.run.search._desk import Desk as Desk
from store.run.search._desk import Offer as Offer
from store.run.search._search import Search as Search
from store.run.search._targets import Targets as Targets
from store.run.search._targets import as_template as as_template
from store.run.search._way import Way as Way
from store.run.search._ways import ways_at as ways_at
