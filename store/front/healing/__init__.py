"""`store heal`: repairing a suite's locators, with its own runner as the judge. Start with `heal`.

_loop.py       run the suite, try a locator for each break, run it again, keep what is proved
_runner.py     the team's command, with tracing on; its plug-ins are in scripts/
_tests.py      one run of a test, with each action paired with its stored step
_generated.py  the words that a test makes up for each run
_pages.py      what a trace's page shows: a step's element, or the control that has replaced it
_changes.py    the new locators that are being tried in the source
_assertions.py the assertions that a change to a shared locator would alter
_writes.py     a test's writes, compared with those of its last passing run
_records.py    a test's run as a record for the store
_keeping.py    which changes the last run has proved
"""

from store.front.healing._loop import Healed as Healed
from store.front.healing._loop import heal as heal
