"""The built-in search of `--mend`. It tries only moves that have evidence.

_controls.py    which controls open, dismiss or confirm
_candidates.py  the fixes that could get past a stop, and the table of their costs
_loop.py        trying them, the cheapest first
"""

from store.repair.search._candidates import CandidateFix as CandidateFix
from store.repair.search._candidates import candidates as candidates
from store.repair.search._candidates import likely_fix as likely_fix
from store.repair.search._loop import Search as Search
