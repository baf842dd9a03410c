"""Version 1 of the rules. FROZEN: archives hold verdicts that this code must give again.

It reads stored JSON, in which a field at its default is left out, and imports only the standard
library. So no change to the rest of the product can alter a verdict. Its faults stay too.
"""

from store.rules._v1._history import barred as barred
from store.rules._v1._history import changes_expect as changes_expect
from store.rules._v1._verdict import decide as decide
