"""Rule 13: from a guess on, a write leaves only on proof. Nothing here does I/O.

_request.py    a request as the driver sees it
_fields.py     its query, headers and body, opened without loss
_graphql.py    whether a GraphQL request only reads
_shapes.py     the numbers, times and codes in a value, apart from the text around them
_protocols.py  what is known of standards and frameworks, as data
_seen.py       a request of this run, beside what the run has given to the site
_digests.py    what is stored in place of a text
_comparing.py  whether a request is a remembered one, and how it differs
_judge.py      the six rows, as a pure function
_account.py    one run's requests: which are still due, and which have come
_learning.py   what a passing run remembers
"""

from store.run.gate._account import Account as Account
from store.run.gate._account import Passage as Passage
from store.run.gate._comparing import carries as carries
from store.run.gate._comparing import carries_its_values as carries_its_values
from store.run.gate._comparing import differences as differences
from store.run.gate._comparing import has_its_address as has_its_address
from store.run.gate._comparing import keeps_its_keys as keeps_its_keys
from store.run.gate._comparing import only_gains_or_loses as only_gains_or_loses
from store.run.gate._comparing import says_the_same as says_the_same
from store.run.gate._judge import Due as Due
from store.run.gate._judge import Fate as Fate
from store.run.gate._judge import Hands as Hands
from store.run.gate._judge import Moment as Moment
from store.run.gate._judge import Ruling as Ruling
from store.run.gate._judge import rule_on as rule_on
from store.run.gate._learning import remembered as remembered
from store.run.gate._request import Form as Form
from store.run.gate._request import Request as Request
from store.run.gate._request import Source as Source
from store.run.gate._seen import Given as Given
from store.run.gate._seen import Seen as Seen
