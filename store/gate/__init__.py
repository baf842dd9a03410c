"""Rule 13: after a guess, the server receives the writes of the last passing run, and no others.

Nothing here does I/O. Start with `decide`, which calls `diff`.

_request.py    a request and a response, as a driver sees them
_fields.py     a request's query, headers and body, opened into named fields
_graphql.py    whether a GraphQL request only reads
_protocols.py  what is known of standards and frameworks, as data
_shapes.py     splits a value into its numbers and codes, and the words around them
_sources.py    the values that a run has given to the site, or received from it
_parsed.py     a request with the source of each value
_digests.py    what is stored in place of a value
_diff.py       how a request differs from one in the baseline
_showing.py    a changed request as a person sees it
_moved.py      whether a changed write still does the same task
_decide.py     whether a request is sent, is dropped, or stops the run
_learning.py   builds the baseline from the requests of a passing run
"""

from store.gate._decide import Action as Action
from store.gate._decide import Decision as Decision
from store.gate._decide import Entry as Entry
from store.gate._decide import GateState as GateState
from store.gate._decide import Mode as Mode
from store.gate._decide import Overrides as Overrides
from store.gate._decide import Reads as Reads
from store.gate._decide import decide as decide
from store.gate._diff import FieldChange as FieldChange
from store.gate._diff import could_be_one as could_be_one
from store.gate._diff import diff as diff
from store.gate._diff import has_same_address as has_same_address
from store.gate._diff import is_same_operation as is_same_operation
from store.gate._learning import SentRequest as SentRequest
from store.gate._learning import as_baseline as as_baseline
from store.gate._learning import learn as learn
from store.gate._moved import emptied_field as emptied_field
from store.gate._parsed import ParsedRequest as ParsedRequest
from store.gate._request import Form as Form
from store.gate._request import Request as Request
from store.gate._request import Response as Response
from store.gate._request import Source as Source
from store.gate._showing import Comparison as Comparison
from store.gate._showing import in_words as in_words
from store.gate._sources import Sources as Sources
from store.gate._sources import ids_in as ids_in
