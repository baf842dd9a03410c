"""The ledger, on SQLite and PostgreSQL. `Repository` is the one way in.

The functions here that take a ledger are run through `Repository.read` and `Repository.write`. A
repair becomes a version in `_commit.archive_run`, and nowhere else but on a person's approval.
"""

from store.repository._repository import Repository as Repository
from store.repository._repository import verify_bag as verify_bag
from store.repository._reviews import Decision as Decision
from store.repository._reviews import alike_to as alike_to
from store.repository._reviews import decide_all as decide_all
from store.repository._reviews import run_of as run_of
from store.repository.archive._checkpoint import b64 as b64
from store.repository.archive._checkpoint import read_checkpoint as read_checkpoint
from store.repository.archive._checkpoint import verify_proof as verify_proof
from store.repository.archive._erasure import Choice as Choice
from store.repository.archive._erasure import Erased as Erased
from store.repository.archive._proofs import identity_of as identity_of
from store.repository.archive._pruning import picture_of as picture_of
from store.repository.archive._timestamps import time_of as time_of
from store.repository.archive._timestamps import timestamp_for as timestamp_for
from store.repository.archive._verify import Verified as Verified
from store.repository.archive._verify import verified_in_words as verified_in_words
from store.repository.database._location import names_a_file as names_a_file
from store.repository.history._batches import Batch as Batch
from store.repository.history._batches import BatchRow as BatchRow
from store.repository.history._batches import RowState as RowState
from store.repository.history._batches import find_batch as find_batch
from store.repository.history._batches import has_rows_to_come as has_rows_to_come
from store.repository.history._batches import join_batch as join_batch
from store.repository.history._batches import last_results as last_results
from store.repository.history._batches import leave_batch as leave_batch
from store.repository.history._batches import list_batches as list_batches
from store.repository.history._batches import mark_written as mark_written
from store.repository.history._batches import row_as_it_is as row_as_it_is
from store.repository.history._batches import rows_of_batch as rows_of_batch
from store.repository.history._batches import take_row as take_row
from store.repository.history._health import overview as overview
from store.repository.history._health import standings as standings
from store.repository.history._listings import Paging as Paging
from store.repository.history._listings import list_repairs as list_repairs
from store.repository.history._listings import list_single_runs as list_single_runs
from store.repository.history._listings import records_before as records_before
from store.repository.history._past import earlier_targets as earlier_targets
from store.repository.history._past import start_of as start_of
from store.repository.history._precedents import Precedent as Precedent
from store.repository.history._precedents import precedents as precedents
from store.repository.history._runs import find_run as find_run
from store.repository.history._runs import origin_of_edit as origin_of_edit
from store.repository.history._sources import Sources as Sources
from store.repository.history._sources import all_sources as all_sources
from store.repository.history._sources import keep_sources as keep_sources
from store.repository.history._waiting import waiting as waiting
from store.repository.ledger._admission import stamp as stamp
from store.repository.ledger._retirements import retirement_of as retirement_of
from store.repository.ledger._versions import Addition as Addition
from store.repository.ledger._versions import add_all as add_all
from store.repository.ledger._versions import rollback_of as rollback_of
from store.repository.ledger._views import Health as Health
from store.repository.ledger._views import Repair as Repair
from store.repository.ledger._views import Run as Run
from store.repository.ledger._views import Version as Version
from store.repository.ledger._views import own_repairs as own_repairs
