"""The ledger, on SQLite and PostgreSQL. `Repository` is the way in.

A repair becomes a version in `_commit.archive_run`, and nowhere else but on a person's approval.
"""

from store.repository._admission import stamp as stamp
from store.repository._erasure import Choice as Choice
from store.repository._erasure import Erased as Erased
from store.repository._health import Health as Health
from store.repository._internal import Addition as Addition
from store.repository._internal import add_all as add_all
from store.repository._internal import alike_in as alike_in
from store.repository._internal import decide_in as decide_in
from store.repository._internal import earlier_targets_of as earlier_targets_of
from store.repository._internal import erase_in as erase_in
from store.repository._internal import file_of as file_of
from store.repository._internal import find_run as find_run
from store.repository._internal import identity_of as identity_of
from store.repository._internal import overview_of as overview_of
from store.repository._internal import queue_of as queue_of
from store.repository._internal import queue_tables as queue_tables
from store.repository._internal import records_before as records_before
from store.repository._internal import repairs_among as repairs_among
from store.repository._internal import retirement_of as retirement_of
from store.repository._internal import rollback_of as rollback_of
from store.repository._internal import standings_in as standings_in
from store.repository._internal import start_of as start_of
from store.repository._internal import was_imported_from as was_imported_from
from store.repository._listings import Paging as Paging
from store.repository._location import names_a_file as names_a_file
from store.repository._repository import Repository as Repository
from store.repository._repository import verify_bag as verify_bag
from store.repository._reviews import Decision as Decision
from store.repository._verify import verified_in_words as verified_in_words
from store.repository._views import Repair as Repair
from store.repository._views import Run as Run
from store.repository._views import Version as Version
from store.repository._views import fate_of as fate_of
from store.repository._views import own_repairs as own_repairs
