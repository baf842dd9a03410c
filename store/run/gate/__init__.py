"""Rule 13: from a guess on, only a request that matches may write. Nothing here does I/O.

_request.py    a request as the driver sees it
_fields.py     its query, headers and body, parsed without loss
_graphql.py    whether a GraphQL request reads, and what it calls
_shapes.py     what looks like a time or a generated id
_protocols.py  what is known of particular protocols, as data
_marking.py    from a request to an effect, which has marks in place of values
_likeness.py   how one effect compares with a remembered one
_table.py      the six rows that decide whether it leaves
_gate.py       one run: which writes are still due, and the verdict on each guess
_learning.py   what a passing run remembers
"""

from store.run.gate._gate import Gate as Gate
from store.run.gate._gate import Guess as Guess
from store.run.gate._gate import Look as Look
from store.run.gate._gate import Verdict as Verdict
from store.run.gate._marking import Marker as Marker
from store.run.gate._request import Form as Form
from store.run.gate._request import Preset as Preset
from store.run.gate._request import Request as Request
from store.run.gate._request import Source as Source
from store.run.gate._shapes import is_made_up as is_made_up
from store.run.gate._table import Fate as Fate
from store.run.gate._table import Ruling as Ruling
from store.run.gate._table import Seen as Seen
